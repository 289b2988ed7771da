//! The list commands that take elements off an end, at once or by waiting for one.
//!
//! A form that blocks or chooses among keys is logged as the plain command on the key that it took.

use holdfast_store::Collection;
use holdfast_store::list::{End, List};

use crate::multi_pop::MultiPop;
use crate::{Args, Call, CommandError, CommandResult, Event, EventClass};

pub(super) fn pop_event(end: End) -> Event {
    EventClass::List.event(if end == End::Head { "lpop" } else { "rpop" })
}

fn pop_command(end: End) -> &'static [u8] {
    if end == End::Head { b"LPOP" } else { b"RPOP" }
}

/// Pops one bare element, or an array of up to `count`, and says how many. The reply starts with
/// the key if `named`. A missing key gives `None` and no reply.
#[inline]
fn pop_from(
    call: &mut Call<'_>,
    key: &[u8],
    end: End,
    count: Option<usize>,
    named: bool,
) -> CommandResult<Option<usize>> {
    let Some(list) = call.db.get_mut::<List>(key)? else {
        return Ok(None);
    };
    let len = list.len();
    let popped = count.unwrap_or(1).min(len);
    if named {
        call.reply.array(2);
        call.reply.bulk(key);
    }
    if count.is_some() {
        call.reply.array(popped);
    }
    for element in list.walk(end, 0).take(popped) {
        call.reply.element(element);
    }
    if popped > 0 {
        if popped < len {
            list.discard(end, popped, call.thresholds);
        }
        call.shrunk(key, pop_event(end), popped == len);
    }
    Ok(Some(popped))
}

/// `LPOP key [count]`
pub fn lpop(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    pop(call, args, End::Head)
}

/// `RPOP key [count]`
pub fn rpop(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    pop(call, args, End::Tail)
}

#[inline]
fn pop(call: &mut Call<'_>, mut args: Args<'_>, end: End) -> CommandResult {
    let key = args.bytes()?;
    let count = match args.len() {
        0 => None,
        1 => Some(args.at_least(0, CommandError::NOT_POSITIVE)?),
        _ => return Err(CommandError::arity(call.name)),
    };
    match (pop_from(call, key, end, count, false)?, count) {
        (Some(_), _) => {}
        (None, Some(_)) => call.reply.null_array(),
        (None, None) => call.reply.null(),
    }
    Ok(())
}

/// `BLPOP key [key ...] timeout`
pub fn blpop(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    pop_first(call, &MultiPop::parse_single(args, End::Head)?)
}

/// `BRPOP key [key ...] timeout`
pub fn brpop(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    pop_first(call, &MultiPop::parse_single(args, End::Tail)?)
}

/// `LMPOP numkeys key [key ...] LEFT|RIGHT [COUNT count]`
pub fn lmpop(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    pop_first(call, &MultiPop::parse(args)?)
}

/// `BLMPOP timeout numkeys key [key ...] LEFT|RIGHT [COUNT count]`
pub fn blmpop(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    pop_first(call, &MultiPop::parse_blocking(args)?)
}

fn pop_first(call: &mut Call<'_>, request: &MultiPop<'_, End>) -> CommandResult {
    request.run(call, "list", pop_command(request.end), |call, key| {
        pop_from(call, key, request.end, request.count, true)
    })
}
