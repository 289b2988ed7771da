//! Takes the lowest or highest members, at once or by waiting for some.
//!
//! A form that blocks or chooses among keys is logged as the plain pop on the key that it took.

use holdfast_format::resp::ReplyBuffer;
use holdfast_store::Collection;
use holdfast_store::zset::{End, SortedSet};

use super::output::Layout;
use super::range::trim;
use super::selection::counted_from;
use crate::multi_pop::MultiPop;
use crate::{Args, Call, CommandError, CommandResult, EventClass, FromArg, Keyword};

impl FromArg<'_> for End {
    fn from_arg(arg: &[u8]) -> CommandResult<Self> {
        match Keyword::new(arg).name() {
            b"min" => Ok(Self::Min),
            b"max" => Ok(Self::Max),
            _ => Err(CommandError::SYNTAX),
        }
    }
}

/// Pops up to `count` pairs, and says how many. `open` starts the reply for that number, and gives
/// the layout of the pairs. A missing key gives `None` and no reply.
#[inline]
fn pop_from(
    call: &mut Call<'_>,
    key: &[u8],
    end: End,
    count: usize,
    open: impl FnOnce(&mut ReplyBuffer, usize) -> Layout,
) -> CommandResult<Option<usize>> {
    let Some(set) = call.db.get_mut::<SortedSet>(key)? else {
        return Ok(None);
    };
    let popped = count.min(set.len());
    let ranks = counted_from(end, 0..set.len(), 0..popped);
    open(call.reply, popped).write_range(call.reply, set, ranks.clone(), end);
    if popped > 0 {
        let emptied = trim(set, ranks);
        let name = if end == End::Min {
            "zpopmin"
        } else {
            "zpopmax"
        };
        call.shrunk(key, EventClass::SortedSet.event(name), emptied);
    }
    Ok(Some(popped))
}

/// `ZPOPMIN key [count]` and `ZPOPMAX`
pub fn pop(call: &mut Call<'_>, mut args: Args<'_>, end: End) -> CommandResult {
    let key = args.bytes()?;
    let (count, layout) = match args.len() {
        0 => (1, Layout::Flat),
        1 => (
            args.at_least(0, CommandError::NOT_POSITIVE)?,
            Layout::of(call.reply, true),
        ),
        _ => return Err(CommandError::SYNTAX),
    };
    if pop_from(call, key, end, count, |reply, popped| {
        layout.open(reply, popped)
    })?
    .is_none()
    {
        call.reply.array(0);
    }
    Ok(())
}

/// `BZPOPMIN key [key ...] timeout` and `BZPOPMAX`
pub fn pop_or_wait(call: &mut Call<'_>, args: Args<'_>, end: End) -> CommandResult {
    pop_first(call, &MultiPop::parse_single(args, end)?)
}

/// `ZMPOP numkeys key [key ...] MIN|MAX [COUNT count]`
pub fn zmpop(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    pop_first(call, &MultiPop::parse(args)?)
}

/// `BZMPOP timeout numkeys key [key ...] MIN|MAX [COUNT count]`
pub fn bzmpop(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    pop_first(call, &MultiPop::parse_blocking(args)?)
}

/// The reply is the key and then one bare pair or, with a count, an array of pairs.
fn pop_first(call: &mut Call<'_>, request: &MultiPop<'_, End>) -> CommandResult {
    let MultiPop { end, count, .. } = *request;
    let plain = if end == End::Min {
        b"ZPOPMIN"
    } else {
        b"ZPOPMAX"
    };
    request.run(call, "zset", plain, |call, key| {
        pop_from(call, key, end, count.unwrap_or(1), |reply, popped| {
            reply.array(if count.is_some() { 2 } else { 3 });
            reply.bulk(key);
            count.map_or(Layout::Flat, |_| Layout::Nested.open(reply, popped))
        })
    })
}
