//! The hash commands that change data.
//!
//! Those that create a missing key can fail only on a field that exists, so a failure never
//! leaves an empty hash behind.

use holdfast_format::number::{IntText, LongDouble};
use holdfast_store::Need;
use holdfast_store::hash::Hash;

use super::add_fields;
use super::expiry::record_expiry;
use crate::families::collection::remove_some;
use crate::{Args, Call, CommandError, CommandResult, Event, EventClass};

pub const HSET: Event = EventClass::Hash.event("hset");

/// `HSET key field value [field value ...]`
pub fn hset(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    let added = set_pairs(call, args)?;
    call.reply.count(added);
    Ok(())
}

/// `HMSET key field value [field value ...]`
pub fn hmset(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    set_pairs(call, args)?;
    call.reply.ok();
    Ok(())
}

#[inline]
fn set_pairs(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult<usize> {
    let key = args.bytes()?;
    let (pairs, []) = args.rest().as_chunks() else {
        return Err(CommandError::arity(call.name));
    };
    let hash = add_fields(&mut call.db, key, args.rest())?;
    let added = hash.insert_all(pairs, call.thresholds);
    call.changed(key, HSET);
    Ok(added)
}

/// `HSETNX key field value`
pub fn hsetnx(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let (key, field, value) = (args.bytes()?, args.bytes()?, args.bytes()?);
    let hash = add_fields(&mut call.db, key, &[field])?;
    let added = hash
        .update(field, call.thresholds, |old| {
            old.map_or(Ok(value), |_| Err(()))
        })
        .is_ok();
    if added {
        call.changed(key, HSET);
    }
    call.reply.flag(added);
    Ok(())
}

/// `HDEL key field [field ...]`
pub fn hdel(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    remove_some(
        call,
        args.bytes()?,
        Need::Fields(args.rest()),
        EventClass::Hash.event("hdel"),
        |hash: &mut Hash, _| {
            args.rest()
                .iter()
                .filter(|field| hash.remove(field))
                .count()
        },
    )
}

/// `HINCRBY key field increment`
pub fn hincrby(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    const NOT_AN_INTEGER: CommandError = CommandError::fixed("ERR hash value is not an integer");
    let (key, field, increment) = (args.bytes()?, args.bytes()?, args.take::<i64>()?);
    let mut sum = increment;
    add_fields(&mut call.db, key, &[field])?.update(field, call.thresholds, |old| {
        if let Some(old) = old {
            let old = old.as_int().ok_or(NOT_AN_INTEGER)?;
            sum = old.checked_add(increment).ok_or(CommandError::OVERFLOW)?;
        }
        CommandResult::Ok(IntText::new(sum))
    })?;
    call.changed(key, EventClass::Hash.event("hincrby"));
    call.reply.int(sum);
    Ok(())
}

/// `HINCRBYFLOAT key field increment`
pub fn hincrbyfloat(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    const NOT_A_FLOAT: CommandError = CommandError::fixed("ERR hash value is not a float");
    let (key, field) = (args.bytes()?, args.bytes()?);
    let increment = LongDouble::parse(args.bytes()?).ok_or(CommandError::NOT_A_FLOAT)?;
    if !increment.is_finite() {
        return Err(CommandError::fixed("ERR value is NaN or Infinity"));
    }
    let hash = add_fields(&mut call.db, key, &[field])?;
    let expiry = hash.earliest_expiry().and_then(|_| hash.expiry_of(field)?);
    let (sum, _) = hash.update(field, call.thresholds, |old| {
        let old = old.map_or(Some(LongDouble::ZERO), |old| LongDouble::parse(&old.text()));
        let sum = old
            .ok_or(NOT_A_FLOAT)?
            .checked_add(increment)
            .ok_or(CommandError::NOT_FINITE)?;
        CommandResult::Ok(sum.to_string())
    })?;
    call.changed(key, EventClass::Hash.event("hincrbyfloat"));
    // Another machine's floating point might round differently.
    call.record(&[b"HSET", key, field, sum.as_bytes()]);
    if let Some(at) = expiry {
        record_expiry(call, key, at, &[field]);
    }
    call.reply.bulk(sum.as_bytes());
    Ok(())
}
