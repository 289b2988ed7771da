//! Writing whole strings.

use std::mem::discriminant;

use holdfast_format::number::IntText;
use holdfast_store::{Entry, PREFETCH_DISTANCE};

use super::compare::Test;
use super::get::reply_with_value;
use crate::families::deadline::{Clock, delete};
use crate::{Args, Call, CommandError, CommandResult, Event, EventClass};

const SET: Event = EventClass::String.event("set");

/// What SET or GETEX is told to do with a key's expiry.
#[derive(Clone, Copy)]
pub enum Lifetime<'a> {
    Endless,
    Kept,
    /// The amount is not yet parsed, since a syntax error in a later option comes first.
    Timed(Clock, &'a [u8]),
}

impl<'a> Lifetime<'a> {
    /// From the option `name` and the argument after it.
    #[inline]
    pub fn timed(name: &[u8], args: &mut Args<'a>) -> CommandResult<Self> {
        let clock = Clock::named(name).ok_or(CommandError::SYNTAX)?;
        Ok(Self::Timed(clock, args.bytes()?))
    }

    /// Puts this choice in `slot`. An option may be repeated, but not contradicted.
    #[inline]
    pub fn choose(self, slot: &mut Option<Self>) -> CommandResult {
        let agrees = match (slot.replace(self), self) {
            (None, _) => true,
            (Some(Self::Timed(earlier, _)), Self::Timed(clock, _)) => earlier == clock,
            (Some(earlier), _) => discriminant(&earlier) == discriminant(&self),
        };
        agrees.then_some(()).ok_or(CommandError::SYNTAX)
    }
}

#[derive(Clone, Copy, Default)]
struct Options<'a> {
    /// XX or NX.
    must_exist: Option<bool>,
    /// IFEQ or one of its kin, and what to compare with.
    test: Option<(Test, &'a [u8])>,
    get: bool,
    lifetime: Option<Lifetime<'a>>,
}

impl<'a> Options<'a> {
    fn parse(mut args: Args<'a>) -> CommandResult<Self> {
        let mut options = Self::default();
        while let Some(option) = args.keyword() {
            match option.name() {
                b"nx" if options.must_exist != Some(true) => options.must_exist = Some(false),
                b"xx" if options.must_exist != Some(false) => options.must_exist = Some(true),
                b"get" => options.get = true,
                b"keepttl" => Lifetime::Kept.choose(&mut options.lifetime)?,
                // Redis takes NX and XX after a test, though not before one.
                name if let Some(test) = Test::named(name)
                    && options.must_exist.is_none()
                    && options.test.is_none_or(|(earlier, _)| earlier == test) =>
                {
                    options.test = Some((test, args.bytes()?));
                }
                other => Lifetime::timed(other, &mut args)?.choose(&mut options.lifetime)?,
            }
        }
        Ok(options)
    }

    #[inline]
    fn deadline(&self, call: &Call<'_>) -> CommandResult<Option<i64>> {
        match self.lifetime {
            Some(Lifetime::Timed(clock, amount)) => clock.positive_deadline(call, amount).map(Some),
            _ => Ok(None),
        }
    }
}

/// `SET key value [NX | XX | IFEQ value | IFNE value | IFDEQ digest | IFDNE digest] [GET]
/// [EX seconds | PX ms | EXAT time | PXAT time | KEEPTTL]`
pub fn set(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let (key, value) = (args.bytes()?, args.bytes()?);
    if !args.is_empty() {
        return set_with(call, key, value, Options::parse(args)?);
    }
    overwrite(call, key, value);
    call.reply.ok();
    Ok(())
}

/// `SETEX key seconds value`
pub fn setex(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    set_for(call, args, Clock::Ex)
}

/// `PSETEX key ms value`
pub fn psetex(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    set_for(call, args, Clock::Px)
}

fn set_for(call: &mut Call<'_>, mut args: Args<'_>, clock: Clock) -> CommandResult {
    let (key, amount, value) = (args.bytes()?, args.bytes()?, args.bytes()?);
    let lifetime = Some(Lifetime::Timed(clock, amount));
    set_with(
        call,
        key,
        value,
        Options {
            lifetime,
            ..Options::default()
        },
    )
}

/// `GETSET key value`
pub fn getset(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let (key, value) = (args.bytes()?, args.bytes()?);
    set_with(
        call,
        key,
        value,
        Options {
            get: true,
            ..Options::default()
        },
    )
}

/// The log gets the outcome: no condition, no GET, and an absolute time.
fn set_with(call: &mut Call<'_>, key: &[u8], value: &[u8], options: Options<'_>) -> CommandResult {
    let deadline = options.deadline(call)?;
    if options.get {
        reply_with_value(call, key)?;
    }
    let overdue = deadline.is_some_and(|deadline| call.db.has_come(deadline));
    let mut spot = call.db.open(key);
    let mut allowed = (options.must_exist).is_none_or(|wanted| wanted == spot.entry().is_some());
    if allowed && let Some((test, given)) = options.test {
        allowed = test.passes(spot.string()?, given)?;
    }
    match (options.get, allowed) {
        (true, _) => {}
        (false, true) => call.reply.ok(),
        (false, false) => call.reply.null(),
    }
    if !allowed {
        return Ok(());
    }
    if overdue {
        delete(call, key);
        return Ok(());
    }

    let expiry = match options.lifetime {
        Some(Lifetime::Kept) => spot.entry().and_then(Entry::expiry),
        _ => deadline,
    };
    spot.put_string(key, value, expiry);
    call.changed(key, SET);
    if deadline.is_some() {
        call.announce(key, Event::EXPIRE);
    }
    match (deadline, expiry) {
        (Some(at), _) => call.record(&[b"SET", key, value, b"PXAT", IntText::new(at).as_bytes()]),
        (None, Some(_)) => call.record(&[b"SET", key, value, b"KEEPTTL"]),
        (None, None) => call.record(&[b"SET", key, value]),
    }
    Ok(())
}

#[inline]
fn overwrite(call: &mut Call<'_>, key: &[u8], value: &[u8]) {
    call.db.open(key).put_string(key, value, None);
    call.changed(key, SET);
}

/// `MSET key value...`
pub fn mset(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    overwrite_all(call, pairs(call, args)?);
    call.reply.ok();
    Ok(())
}

/// `MSETNX key value...` and `SETNX key value`: all are set, or none.
pub fn msetnx(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    let pairs = pairs(call, args)?;
    let vacant = pairs
        .iter()
        .all(|[key, _]| call.db.open(key).entry().is_none());
    if vacant {
        overwrite_all(call, pairs);
    }
    call.reply.flag(vacant);
    Ok(())
}

/// `MSETEX count key value... [NX | XX] [EX seconds | PX ms | EXAT time | PXAT time | KEEPTTL]`,
/// which is logged as a SET of each key.
pub fn msetex(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    const MISCOUNTED: CommandError = CommandError::fixed("ERR wrong number of key-value pairs");
    const BAD_COUNT: CommandError = CommandError::fixed("ERR invalid numkeys value");
    let count = i32::try_from(args.at_least(1, BAD_COUNT)?).or(Err(BAD_COUNT))?;
    let pairs = args
        .several(2 * count as usize)
        .ok_or(MISCOUNTED)?
        .as_chunks::<2>()
        .0;
    let mut options = Options::parse(args)?;
    if options.get || options.test.is_some() {
        return Err(CommandError::SYNTAX);
    }
    options.deadline(call)?;
    call.db.prefetch(pairs.iter().map(|&[key, _]| key));
    let allowed = options.must_exist.take().is_none_or(|wanted| {
        (pairs.iter()).all(|[key, _]| call.db.open(key).entry().is_some() == wanted)
    });
    if allowed {
        let reply_start = call.reply.len();
        for [key, value] in pairs {
            set_with(call, key, value, options)?;
        }
        call.reply.truncate(reply_start);
    }
    call.reply.flag(allowed);
    Ok(())
}

fn pairs<'a>(call: &Call<'_>, args: Args<'a>) -> CommandResult<&'a [[&'a [u8]; 2]]> {
    match args.rest().as_chunks() {
        (pairs, []) => Ok(pairs),
        _ => Err(CommandError::arity(call.name)),
    }
}

fn overwrite_all(call: &mut Call<'_>, pairs: &[[&[u8]; 2]]) {
    for batch in pairs.chunks(PREFETCH_DISTANCE) {
        call.db.prefetch(batch.iter().map(|&[key, _]| key));
        for [key, value] in batch {
            overwrite(call, key, value);
        }
    }
}
