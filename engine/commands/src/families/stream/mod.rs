//! Streams and their consumer groups.

mod add;
mod claim;
mod delete;
mod group;
mod ids;
mod info;
mod log;
mod member;
mod pending;
mod range;
mod read;
#[cfg(test)]
mod tests;
mod trim;

use std::borrow::Cow;

use holdfast_store::stream::{Group, Messages, Stream};

use super::collection::{EDIT, MEASURE, READ, TRIM, length};
use crate::{Access, Categories, CommandError, KeySpec, Spec, echo};

const AFTER_STREAMS: &[KeySpec] = &[KeySpec::parsed(read::key_positions, Access::READ)];
const EDIT_TRIM: &[KeySpec] = &[KeySpec::at(1, Access::EDIT.union(Access::TRIM))];
const GROUP_ADD: &[KeySpec] = &[KeySpec::at(2, Access::ADD)];
const GROUP_EDIT: &[KeySpec] = &[KeySpec::at(2, Access::EDIT)];
const GROUP_TRIM: &[KeySpec] = &[KeySpec::at(2, Access::TRIM)];
const DESCRIBE: &[KeySpec] = &[KeySpec::at(2, Access::READ)];

const STREAM: Categories = Categories::STREAM;

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    Spec::keyed(STREAM, "xack", -4, delete::xack, EDIT).write().fast(),
    Spec::keyed(STREAM, "xackdel", -6, delete::xackdel, EDIT_TRIM).write().fast(),
    Spec::keyed(STREAM, "xadd", -5, add::xadd, EDIT).grow().fast(),
    Spec::keyed(STREAM, "xautoclaim", -6, claim::xautoclaim, TRIM).write().fast(),
    Spec::keyed(STREAM, "xclaim", -6, claim::xclaim, EDIT).write().fast(),
    Spec::keyed(STREAM, "xdel", -3, delete::xdel, TRIM).write().fast(),
    Spec::keyed(STREAM, "xdelex", -5, delete::xdelex, TRIM).write().fast(),
    Spec::container("xgroup", XGROUP),
    Spec::container("xinfo", XINFO),
    Spec::keyed(STREAM, "xlen", 2, length::<Stream>, MEASURE).read().fast(),
    Spec::keyed(STREAM, "xpending", -3, pending::xpending, READ).read(),
    Spec::keyed(STREAM, "xrange", -4, range::xrange, READ).read(),
    Spec::keyed(STREAM, "xread", -4, read::xread, AFTER_STREAMS).read().blocking(),
    Spec::keyed(STREAM, "xreadgroup", -7, read::xreadgroup, AFTER_STREAMS).write().blocking(),
    Spec::keyed(STREAM, "xrevrange", -4, range::xrevrange, READ).read(),
    Spec::keyed(STREAM, "xsetid", -3, add::xsetid, EDIT).grow().fast(),
    Spec::keyed(STREAM, "xtrim", -4, trim::xtrim, TRIM).write(),
];

#[rustfmt::skip]
const XGROUP: &[Spec] = &[
    Spec::keyed(STREAM, "xgroup|create", -5, group::create, GROUP_ADD).grow(),
    Spec::keyed(STREAM, "xgroup|createconsumer", 5, group::enroll, GROUP_ADD).grow(),
    Spec::keyed(STREAM, "xgroup|delconsumer", 5, group::dismiss, GROUP_TRIM).write(),
    Spec::keyed(STREAM, "xgroup|destroy", 4, group::destroy, GROUP_TRIM).write(),
    Spec::keyed(STREAM, "xgroup|help", 2, group::help, &[]).anytime(),
    Spec::keyed(STREAM, "xgroup|setid", -5, group::set_id, GROUP_EDIT).write(),
];

#[rustfmt::skip]
const XINFO: &[Spec] = &[
    Spec::keyed(STREAM, "xinfo|consumers", 4, info::consumers, DESCRIBE).read(),
    Spec::keyed(STREAM, "xinfo|groups", 3, info::groups, DESCRIBE).read(),
    Spec::keyed(STREAM, "xinfo|help", 2, info::help, &[]).anytime(),
    Spec::keyed(STREAM, "xinfo|stream", -3, info::stream, DESCRIBE).read(),
];

/// A group and the entries that it reads, if both the stream and the group exist.
fn find_group<'a>(
    stream: Option<&'a mut Stream>,
    name: &[u8],
) -> Option<(&'a Messages, &'a mut Group)> {
    let (messages, groups) = stream?.parts_mut();
    Some((messages, groups.get_mut(name)?))
}

/// A name as Redis's errors repeat it: up to its first NUL.
fn shown(name: &[u8]) -> Cow<'_, str> {
    echo(name.split(|&byte| byte == 0).next().unwrap_or_default())
}

fn no_key_or_group(key: &[u8], group: &[u8], context: &str) -> CommandError {
    let (key, group) = (shown(key), shown(group));
    CommandError::new(format!(
        "NOGROUP No such key '{key}' or consumer group '{group}'{context}"
    ))
}

fn no_group(key: &[u8], group: &[u8]) -> CommandError {
    let (key, group) = (shown(key), shown(group));
    CommandError::new(format!(
        "NOGROUP No such consumer group '{group}' for key name '{key}'"
    ))
}

/// For options that the subcommand with this table name does not take.
fn bad_subcommand(name: &str) -> CommandError {
    let name = name.to_ascii_uppercase();
    let (parent, child) = name.split_once('|').unwrap_or_default();
    CommandError::subcommand(parent, child)
}
