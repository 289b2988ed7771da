//! The list commands that move an element from an end of one list to an end of another.
//!
//! A form that blocks is logged as the plain command.

use holdfast_store::Collection;
use holdfast_store::list::{End, List};

use super::edit::push_event;
use super::pop::pop_event;
use crate::{Args, Call, CommandResult, Timeout};

fn side(end: End) -> &'static [u8] {
    if end == End::Head { b"LEFT" } else { b"RIGHT" }
}

/// `LMOVE source destination LEFT|RIGHT LEFT|RIGHT`
pub fn lmove(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    Move::parse(&mut args)?.run(call, None)?;
    Ok(())
}

/// `RPOPLPUSH source destination`
pub fn rpoplpush(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    Move::parse_tail_to_head(&mut args)?.run(call, None)?;
    Ok(())
}

/// `BLMOVE source destination LEFT|RIGHT LEFT|RIGHT timeout`
pub fn blmove(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let step = Move::parse(&mut args)?;
    if step.run(call, Some(args.take()?))? {
        call.record(&[
            b"LMOVE",
            step.source,
            step.destination,
            side(step.from),
            side(step.to),
        ]);
    }
    Ok(())
}

/// `BRPOPLPUSH source destination timeout`
pub fn brpoplpush(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let step = Move::parse_tail_to_head(&mut args)?;
    if step.run(call, Some(args.take()?))? {
        call.record(&[b"RPOPLPUSH", step.source, step.destination]);
    }
    Ok(())
}

struct Move<'a> {
    source: &'a [u8],
    destination: &'a [u8],
    from: End,
    to: End,
}

impl<'a> Move<'a> {
    fn parse_tail_to_head(args: &mut Args<'a>) -> CommandResult<Self> {
        Ok(Self {
            source: args.bytes()?,
            destination: args.bytes()?,
            from: End::Tail,
            to: End::Head,
        })
    }

    fn parse(args: &mut Args<'a>) -> CommandResult<Self> {
        Ok(Self {
            source: args.bytes()?,
            destination: args.bytes()?,
            from: args.take()?,
            to: args.take()?,
        })
    }

    /// Says whether an element moved.
    fn run(&self, call: &mut Call<'_>, wait: Option<Timeout>) -> CommandResult<bool> {
        let source = call.db.get_mut::<List>(self.source)?;
        let Some(element) = source.and_then(|source| source.walk(self.from, 0).next()) else {
            if !wait.is_some_and(|timeout| call.block(&[self.source], "list", timeout)) {
                call.reply.null();
            }
            return Ok(false);
        };
        // The reply doubles as the copy that outlives the borrow of the source. If the destination
        // has the wrong type, the error replaces it.
        let len = element.text_len();
        call.reply.element(element);
        let value_end = call.reply.len() - b"\r\n".len();
        let value = &call.reply.as_bytes()[value_end - len..value_end];

        let destination = call.db.get_or_create::<List>(self.destination)?;
        let emptied = if self.source == self.destination {
            destination.discard(self.from, 1, call.thresholds);
            destination.push(self.to, &[value], call.thresholds);
            false
        } else {
            destination.push(self.to, &[value], call.thresholds);
            call.db.get_mut::<List>(self.source)?.is_some_and(|source| {
                source.discard(self.from, 1, call.thresholds);
                source.is_empty()
            })
        };
        call.changed(self.destination, push_event(self.to));
        call.shrunk(self.source, pop_event(self.from), emptied);
        Ok(true)
    }
}
