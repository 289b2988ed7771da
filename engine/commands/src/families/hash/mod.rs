//! Hashes.

mod expiry;
mod read;
#[cfg(test)]
mod tests;
mod write;

use holdfast_store::hash::Hash;
use holdfast_store::{Db, Need, WrongType};

use super::collection::{ADD, EDIT, MEASURE, POP, READ, READ_EDIT, TRIM, length};
use super::deadline::Clock::{Ex, ExAt, Px, PxAt};
use crate::sample::random_elements;
use crate::{Categories, Spec};

const HASH: Categories = Categories::HASH;

// The lookups of commands that name their fields. Others in the hash may be overdue.

#[inline]
fn read_fields<'a>(
    db: &'a mut Db<'_>,
    key: &[u8],
    fields: &[&[u8]],
) -> Result<Option<&'a Hash>, WrongType> {
    db.open_for(key, Need::Fields(fields)).into_read(key)
}

#[inline]
fn edit_fields<'a>(
    db: &'a mut Db<'_>,
    key: &[u8],
    fields: &[&[u8]],
) -> Result<Option<&'a mut Hash>, WrongType> {
    db.open_for(key, Need::Fields(fields)).into_mut()
}

/// Creates a missing key. Every other one of `words`, from the first, is a field.
#[inline]
fn add_fields<'a>(
    db: &'a mut Db<'_>,
    key: &[u8],
    words: &[&[u8]],
) -> Result<&'a mut Hash, WrongType> {
    db.open_for(key, Need::Pairs(words)).or_create(key)
}

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    Spec::keyed(HASH, "hdel", -3, write::hdel, TRIM).write().fast(),
    Spec::keyed(HASH, "hexists", 3, read::hexists, MEASURE).read().fast(),
    Spec::keyed(HASH, "hget", 3, read::hget, READ).read().fast(),
    Spec::keyed(HASH, "hgetall", 2, read::hgetall, READ).read(),
    Spec::keyed(HASH, "hincrby", 4, write::hincrby, READ_EDIT).grow().fast(),
    Spec::keyed(HASH, "hincrbyfloat", 4, write::hincrbyfloat, READ_EDIT).grow().fast(),
    Spec::keyed(HASH, "hkeys", 2, read::hkeys, READ).read(),
    Spec::keyed(HASH, "hlen", 2, length::<Hash>, MEASURE).read().fast(),
    Spec::keyed(HASH, "hmget", -3, read::hmget, READ).read().fast(),
    Spec::keyed(HASH, "hmset", -4, write::hmset, EDIT).grow().fast(),
    Spec::keyed(HASH, "hrandfield", -2, random_elements::<Hash>, READ).read(),
    Spec::keyed(HASH, "hscan", -3, read::hscan, READ).read(),
    Spec::keyed(HASH, "hset", -4, write::hset, EDIT).grow().fast(),
    Spec::keyed(HASH, "hsetnx", 4, write::hsetnx, ADD).grow().fast(),
    Spec::keyed(HASH, "hstrlen", 3, read::hstrlen, MEASURE).read().fast(),
    Spec::keyed(HASH, "hvals", 2, read::hvals, READ).read(),

    Spec::keyed(HASH, "hexpire", -6, |call, args| expiry::expire(call, args, Ex), EDIT).write().fast(),
    Spec::keyed(HASH, "hpexpire", -6, |call, args| expiry::expire(call, args, Px), EDIT).write().fast(),
    Spec::keyed(HASH, "hexpireat", -6, |call, args| expiry::expire(call, args, ExAt), EDIT).write().fast(),
    Spec::keyed(HASH, "hpexpireat", -6, |call, args| expiry::expire(call, args, PxAt), EDIT).write().fast(),
    Spec::keyed(HASH, "httl", -5, |call, args| expiry::time_of(call, args, Ex), READ).read().fast(),
    Spec::keyed(HASH, "hpttl", -5, |call, args| expiry::time_of(call, args, Px), READ).read().fast(),
    Spec::keyed(HASH, "hexpiretime", -5, |call, args| expiry::time_of(call, args, ExAt), READ).read().fast(),
    Spec::keyed(HASH, "hpexpiretime", -5, |call, args| expiry::time_of(call, args, PxAt), READ).read().fast(),
    Spec::keyed(HASH, "hpersist", -5, expiry::hpersist, EDIT).write().fast(),
    Spec::keyed(HASH, "hgetdel", -5, expiry::hgetdel, POP).write().fast(),
    Spec::keyed(HASH, "hgetex", -5, expiry::hgetex, READ_EDIT).write().fast(),
    Spec::keyed(HASH, "hsetex", -6, expiry::hsetex, EDIT).grow().fast(),
];
