//! The hash commands that change nothing.

use holdfast_format::listpack::Element;
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::hash::{Hash, Pair};
use holdfast_store::{Collection, Db, with_prefetch};

use super::read_fields;
use crate::sample::Population;
use crate::scan::{Scanning, scan_collection};
use crate::{Args, Call, CommandResult};

/// Looks up `key field`.
#[inline]
fn value<'a>(db: &'a mut Db<'_>, mut args: Args<'_>) -> CommandResult<Option<Element<'a>>> {
    let (key, field) = (args.bytes()?, args.bytes()?);
    Ok(read_fields(db, key, &[field])?.and_then(|hash| hash.get(field)))
}

/// `HGET key field`
pub fn hget(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    call.reply.element_or_null(value(&mut call.db, args)?);
    Ok(())
}

/// `HEXISTS key field`
pub fn hexists(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    call.reply.flag(value(&mut call.db, args)?.is_some());
    Ok(())
}

/// `HSTRLEN key field`
pub fn hstrlen(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    call.reply
        .count(value(&mut call.db, args)?.map_or(0, Element::text_len));
    Ok(())
}

/// `HMGET key field [field ...]`
pub fn hmget(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let hash = read_fields(&mut call.db, args.bytes()?, args.rest())?;
    call.reply.array(args.len());
    for field in with_prefetch(hash.and_then(Hash::as_table), args.rest()) {
        call.reply
            .element_or_null(hash.and_then(|hash| hash.get(field)));
    }
    Ok(())
}

/// `HGETALL key`
pub fn hgetall(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    reply_with_each(call, args, ReplyBuffer::map, |reply, (field, value)| {
        reply.element(field);
        reply.element(value);
    })
}

/// `HKEYS key`
pub fn hkeys(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    reply_with_each(call, args, ReplyBuffer::array, |reply, (field, _)| {
        reply.element(field)
    })
}

/// `HVALS key`
pub fn hvals(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    reply_with_each(call, args, ReplyBuffer::array, |reply, (_, value)| {
        reply.element(value)
    })
}

fn reply_with_each(
    call: &mut Call<'_>,
    mut args: Args<'_>,
    header: fn(&mut ReplyBuffer, usize),
    write: impl Fn(&mut ReplyBuffer, Pair<'_>),
) -> CommandResult {
    let hash = call.db.get::<Hash>(args.bytes()?)?;
    header(call.reply, hash.map_or(0, Hash::len));
    if let Some(hash) = hash {
        hash.iter().for_each(|pair| write(call.reply, pair));
    }
    Ok(())
}

/// `HSCAN key cursor [MATCH pattern] [COUNT count] [NOVALUES]`
pub fn hscan(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    scan_collection(
        call,
        args,
        Scanning::Fields,
        |hash: &Hash, cursor, count, page| {
            hash.scan(cursor, count, |(field, value)| {
                page.offer_pair(&field.text(), || value.text())
            })
        },
    )
}

impl Population for Hash {
    const WITH_VALUES: Option<&'static str> = Some("withvalues");
    type Pick<'a> = Pair<'a>;

    fn picks(&self) -> impl Iterator<Item = Pair<'_>> {
        self.iter()
    }

    fn quick_pick(&self) -> Option<Pair<'_>> {
        self.quick_random()
    }

    fn name((field, _): Self::Pick<'_>) -> Element<'_> {
        field
    }

    fn write_value((_, value): Pair<'_>, reply: &mut ReplyBuffer) {
        reply.element(value);
    }
}
