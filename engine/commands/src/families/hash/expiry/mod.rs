//! The commands for fields that expire.
//!
//! The log gets only outcomes, as HSET, HDEL, HPERSIST and HPEXPIREAT, which Redis 7.4 and later
//! and Valkey all replay alike.

mod syntax;
#[cfg(test)]
mod tests;

use holdfast_format::number::IntText;
use holdfast_store::Collection;
use holdfast_store::hash::Hash;
use smallvec::SmallVec;

use self::syntax::{Expire, Lifetime, Options, counted_fields};
use super::write::HSET;
use super::{add_fields, edit_fields, read_fields};
use crate::families::deadline::Clock;
use crate::{Args, Call, CommandResult, Event, EventClass};

const NO_FIELD: i64 = -2;
const NO_EXPIRY: i64 = -1;
const HEXPIRE: Event = EventClass::Hash.event("hexpire");

type Words<'a> = SmallVec<[&'a [u8]; 16]>;

/// What a command does to the fields that it names.
#[derive(Clone, Copy)]
enum Fate {
    Expire(i64),
    Persist,
    Remove,
}

impl Fate {
    fn at(call: &Call<'_>, deadline: i64) -> Self {
        match call.db.has_come(deadline) {
            true => Self::Remove,
            false => Self::Expire(deadline),
        }
    }

    /// Says whether it changed the field, which must be there.
    #[inline]
    fn apply(self, hash: &mut Hash, field: &[u8]) -> bool {
        match self {
            Self::Expire(at) => hash.set_expiry(field, Some(at)),
            Self::Persist if hash.expiry_of(field).flatten().is_none() => return false,
            Self::Persist => hash.set_expiry(field, None),
            Self::Remove => return hash.remove(field),
        }
        true
    }

    /// Reports and logs that it has been applied to `fields`.
    fn report(self, call: &mut Call<'_>, key: &[u8], fields: &[&[u8]], emptied: bool) {
        if fields.is_empty() {
            return;
        }
        let count = IntText::new(fields.len() as i64);
        match self {
            Self::Expire(at) => {
                call.db.note_field_expiry(key, at);
                call.changed(key, HEXPIRE);
                record_expiry(call, key, at, fields);
            }
            Self::Persist => {
                call.changed(key, EventClass::Hash.event("hpersist"));
                record(
                    call,
                    &[b"HPERSIST", key, b"FIELDS", count.as_bytes()],
                    fields,
                );
            }
            Self::Remove => {
                call.shrunk(key, EventClass::Hash.event("hdel"), emptied);
                record(call, &[b"HDEL", key], fields);
            }
        }
    }
}

fn record(call: &mut Call<'_>, head: &[&[u8]], tail: &[&[u8]]) {
    let mut argv = Words::from_slice(head);
    argv.extend_from_slice(tail);
    call.record(&argv);
}

pub fn record_expiry(call: &mut Call<'_>, key: &[u8], at: i64, fields: &[&[u8]]) {
    let (at, count) = (IntText::new(at), IntText::new(fields.len() as i64));
    record(
        call,
        &[
            b"HPEXPIREAT",
            key,
            at.as_bytes(),
            b"FIELDS",
            count.as_bytes(),
        ],
        fields,
    );
}

/// Takes the key. Redis refuses its type before it looks at any other argument.
fn hash_key<'a>(call: &mut Call<'_>, args: &mut Args<'a>) -> CommandResult<&'a [u8]> {
    let key = args.bytes()?;
    edit_fields(&mut call.db, key, &[])?;
    Ok(key)
}

/// Replies with a number for each field. `decide` is shown the expiry of each one that is there,
/// and gives the number, which is positive if the field is to meet its `fate`.
#[inline]
fn settle_each(
    call: &mut Call<'_>,
    key: &[u8],
    fields: &[&[u8]],
    fate: Fate,
    decide: impl Fn(Option<i64>) -> i64,
) -> CommandResult {
    let (mut hash, mut changed) = (edit_fields(&mut call.db, key, fields)?, Words::new());
    call.reply.array(fields.len());
    for field in fields {
        let outcome =
            (hash.as_ref().and_then(|hash| hash.expiry_of(field))).map_or(NO_FIELD, &decide);
        if outcome > 0 && hash.as_mut().is_some_and(|hash| fate.apply(hash, field)) {
            changed.push(field);
        }
        call.reply.int(outcome);
    }
    let emptied = hash.is_some_and(|hash| hash.is_empty());
    fate.report(call, key, &changed, emptied);
    Ok(())
}

/// `HEXPIRE key time [NX | XX | GT | LT] FIELDS count field...` and its kin.
pub fn expire(call: &mut Call<'_>, mut args: Args<'_>, clock: Clock) -> CommandResult {
    let key = hash_key(call, &mut args)?;
    let request = Expire::parse(call, args, clock)?;
    let fate = Fate::at(call, request.deadline);
    let done = if matches!(fate, Fate::Remove) { 2 } else { 1 };
    settle_each(call, key, request.fields, fate, |held| {
        if request.allows(held) { done } else { 0 }
    })
}

/// `HPERSIST key FIELDS count field...`
pub fn hpersist(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let key = hash_key(call, &mut args)?;
    let fields = counted_fields(call.origin, args)?;
    settle_each(call, key, fields, Fate::Persist, |held| {
        held.map_or(NO_EXPIRY, |_| 1)
    })
}

/// `HTTL key FIELDS count field...` and its kin. Unlike TTL, they round up.
pub fn time_of(call: &mut Call<'_>, mut args: Args<'_>, clock: Clock) -> CommandResult {
    let now_ms = call.db.now_ms();
    let (key, fields) = (args.bytes()?, counted_fields(call.origin, args));
    // A wrong type is reported ahead of wrong arguments.
    let hash = read_fields(&mut call.db, key, fields.as_deref().unwrap_or_default())?;
    let fields = fields?;
    call.reply.array(fields.len());
    for field in fields {
        call.reply
            .int(match hash.and_then(|hash| hash.expiry_of(field)) {
                None => NO_FIELD,
                Some(None) => NO_EXPIRY,
                Some(Some(at)) => clock.amount_rounded_up(now_ms, at),
            });
    }
    Ok(())
}

/// Replies with each field's value, and then gives it its `fate`.
fn get_each(
    call: &mut Call<'_>,
    key: &[u8],
    fields: &[&[u8]],
    fate: Option<Fate>,
) -> CommandResult {
    let (mut hash, mut changed) = (edit_fields(&mut call.db, key, fields)?, Words::new());
    call.reply.array(fields.len());
    for field in fields {
        let value = hash.as_ref().and_then(|hash| hash.get(field));
        call.reply.element_or_null(value);
        if value.is_some()
            && (hash.as_mut().zip(fate)).is_some_and(|(hash, fate)| fate.apply(hash, field))
        {
            changed.push(field);
        }
    }
    let emptied = hash.is_some_and(|hash| hash.is_empty());
    if let Some(fate) = fate {
        fate.report(call, key, &changed, emptied);
    }
    Ok(())
}

/// `HGETDEL key FIELDS count field...`
pub fn hgetdel(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let key = hash_key(call, &mut args)?;
    get_each(
        call,
        key,
        counted_fields(call.origin, args)?,
        Some(Fate::Remove),
    )
}

/// `HGETEX key [EX seconds | PX ms | EXAT time | PXAT time | PERSIST] FIELDS count field...`
pub fn hgetex(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let key = hash_key(call, &mut args)?;
    let options = Options::of_hgetex(call, args)?;
    let fate = options.lifetime.map(|lifetime| match lifetime {
        Lifetime::Until(deadline) => Fate::at(call, deadline),
        Lifetime::Untimed => Fate::Persist,
    });
    get_each(call, key, options.words, fate)
}

/// `HSETEX key [FNX | FXX] [EX seconds | PX ms | EXAT time | PXAT time | KEEPTTL]
/// FIELDS count field value...`
pub fn hsetex(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let key = args.bytes()?;
    let Options {
        must_exist,
        lifetime,
        words,
    } = Options::of_hsetex(call, args)?;
    let pairs = words.as_chunks::<2>().0;
    let fields: Words<'_> = pairs.iter().map(|&[field, _]| field).collect();
    if let Some(wanted) = must_exist {
        let hash = edit_fields(&mut call.db, key, &fields)?;
        let exists = |field| hash.as_ref().is_some_and(|hash| hash.get(field).is_some());
        if fields.iter().any(|field| exists(field) != wanted) {
            call.reply.flag(false);
            return Ok(());
        }
    }
    call.reply.flag(true);
    if let Some(Lifetime::Until(deadline)) = lifetime
        && call.db.has_come(deadline)
    {
        if let Some(hash) = edit_fields(&mut call.db, key, &fields)? {
            let removed: Words<'_> = fields
                .into_iter()
                .filter(|field| hash.remove(field))
                .collect();
            let emptied = hash.is_empty();
            Fate::Remove.report(call, key, &removed, emptied);
        }
        return Ok(());
    }

    let hash = add_fields(&mut call.db, key, words)?;
    hash.expect(pairs.len(), call.thresholds);
    let mut kept = SmallVec::<[_; 8]>::new();
    for &[field, value] in pairs {
        let expiry = match lifetime {
            None => None,
            Some(Lifetime::Until(deadline)) => Some(deadline),
            Some(Lifetime::Untimed) => hash
                .expiry_of(field)
                .flatten()
                .inspect(|&at| kept.push((at, field))),
        };
        match expiry {
            Some(at) => hash.insert_until(field, value, at),
            None => _ = hash.insert(field, value, call.thresholds),
        }
    }
    call.changed(key, HSET);
    record(call, &[b"HSET", key], words);
    if let Some(Lifetime::Until(deadline)) = lifetime {
        Fate::Expire(deadline).report(call, key, &fields, false);
    }
    for (at, field) in kept {
        record_expiry(call, key, at, &[field]);
    }
    Ok(())
}
