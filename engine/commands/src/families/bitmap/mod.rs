//! Strings as arrays of bits. Bit 0 is the most significant bit of the first byte.

mod combine;
mod field;
mod search;
#[cfg(test)]
mod tests;

use holdfast_format::number::parse_i64;
use holdfast_store::RawString;

use super::collection::{READ, READ_EDIT};
use crate::{
    Access, Args, Call, Categories, CommandError, CommandResult, Event, EventClass, KeySpec, Spec,
};

const SETBIT: Event = EventClass::String.event("setbit");

const BITMAP: Categories = Categories::BITMAP;

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    Spec::keyed(BITMAP, "setbit", 4, setbit, READ_EDIT).grow(),
    Spec::keyed(BITMAP, "getbit", 3, getbit, READ).read().fast(),
    Spec::keyed(BITMAP, "bitcount", -2, search::bitcount, READ).read(),
    Spec::keyed(BITMAP, "bitpos", -3, search::bitpos, READ).read(),
    Spec::keyed(BITMAP, "bitop", -4, combine::bitop, &[KeySpec::at(2, Access::REPLACE), KeySpec::range(3, -1, 1, Access::READ)]).grow(),
    Spec::keyed(BITMAP, "bitfield", -2, field::bitfield, &[KeySpec::at(1, Access::READ_EDIT).varying(bitfield_access)]).grow(),
    Spec::keyed(BITMAP, "bitfield_ro", -2, field::bitfield_ro, READ).read().fast(),
];

/// A BITFIELD that has only GET operations changes nothing.
fn bitfield_access(argv: &[&[u8]]) -> Access {
    let mut rest = argv.get(2..).unwrap_or_default();
    loop {
        rest = match rest {
            [] => return Access::READ,
            [word, _, _, rest @ ..] if word.eq_ignore_ascii_case(b"get") => rest,
            [word, _, rest @ ..] if word.eq_ignore_ascii_case(b"overflow") => rest,
            _ => return Access::READ_EDIT,
        };
    }
}

/// The bit that lies `text` steps of `stride` bits into a string.
#[inline]
fn bit_offset(call: &Call<'_>, text: &[u8], stride: usize) -> CommandResult<usize> {
    const BAD: CommandError =
        CommandError::fixed("ERR bit offset is not an integer or out of range");
    let steps = parse_i64(text).and_then(|steps| usize::try_from(steps).ok());
    (steps.and_then(|steps| steps.checked_mul(stride)))
        .filter(|offset| offset / 8 < call.longest_string())
        .ok_or(BAD)
}

/// The bit at `offset`, within its byte.
fn mask(offset: usize) -> u8 {
    0x80 >> (offset % 8)
}

/// `GETBIT key offset`
fn getbit(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let (key, offset) = (args.bytes()?, bit_offset(call, args.bytes()?, 1)?);
    let byte = call.db.string(key)?.and_then(|bytes| bytes.get(offset / 8));
    call.reply
        .flag(byte.is_some_and(|byte| byte & mask(offset) != 0));
    Ok(())
}

/// `SETBIT key offset 0|1`
fn setbit(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let (key, offset) = (args.bytes()?, bit_offset(call, args.bytes()?, 1)?);
    let wanted = match args.bytes()? {
        b"0" => false,
        b"1" => true,
        _ => {
            return Err(CommandError::fixed(
                "ERR bit is not an integer or out of range",
            ));
        }
    };
    let bytes = call.db.get_or_create::<RawString>(key)?;
    let grew = bytes.len() <= offset / 8;
    bytes.pad_to(offset / 8 + 1);
    let held = bytes[offset / 8] & mask(offset) != 0;
    if held != wanted {
        bytes[offset / 8] ^= mask(offset);
    }
    if grew || held != wanted {
        call.changed(key, SETBIT);
    }
    call.reply.flag(held);
    Ok(())
}
