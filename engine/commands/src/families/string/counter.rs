//! Strings as numbers.

use holdfast_format::number::{IntText, LongDouble};
use holdfast_store::Entry;

use crate::{Args, Call, CommandError, CommandResult, EventClass, FromArg};

/// `INCR key` and `INCRBY key amount`
pub fn increment(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let (key, amount) = (args.bytes()?, args.optional()?.unwrap_or(1));
    add(call, key, amount)
}

/// `DECR key` and `DECRBY key amount`
pub fn decrement(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    const UNNEGATABLE: CommandError = CommandError::fixed("ERR decrement would overflow");

    let (key, amount) = (args.bytes()?, args.optional::<i64>()?.unwrap_or(1));
    add(call, key, amount.checked_neg().ok_or(UNNEGATABLE)?)
}

#[inline]
fn add(call: &mut Call<'_>, key: &[u8], amount: i64) -> CommandResult {
    let mut spot = call.db.open(key);
    let current = spot.string()?.map_or(Ok(0), i64::from_arg)?;
    let sum = current.checked_add(amount).ok_or(CommandError::OVERFLOW)?;
    let expiry = spot.entry().and_then(Entry::expiry);
    spot.put_string(key, IntText::new(sum).as_bytes(), expiry);
    call.changed(key, EventClass::String.event("incrby"));
    call.reply.int(sum);
    Ok(())
}

/// `INCRBYFLOAT key amount`
pub fn incrbyfloat(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let parse = |text| LongDouble::parse(text).ok_or(CommandError::NOT_A_FLOAT);

    let (key, amount) = (args.bytes()?, args.bytes()?);
    let mut spot = call.db.open(key);
    let current = spot.string()?.map_or(Ok(LongDouble::ZERO), parse)?;
    let sum = current
        .checked_add(parse(amount)?)
        .ok_or(CommandError::NOT_FINITE)?
        .to_string();
    let expiry = spot.entry().and_then(Entry::expiry);
    spot.put_string(key, sum.as_bytes(), expiry);
    call.changed(key, EventClass::String.event("incrbyfloat"));
    // A server on another processor would round the sum differently.
    call.record(&[b"SET", key, sum.as_bytes(), b"KEEPTTL"]);
    call.reply.bulk(sum.as_bytes());
    Ok(())
}
