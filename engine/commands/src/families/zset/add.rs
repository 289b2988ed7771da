//! `ZADD` and `ZINCRBY`.

use bitflags::bitflags;
use holdfast_format::number::is_plain_decimal;
use holdfast_store::zset::{Change, SortedSet};
use smallvec::SmallVec;

use super::output::{BATCH, logged_number, reply_score};
use crate::args::{Args, FromArg};
use crate::call::Call;
use crate::error::{CommandError, CommandResult};
use crate::event::EventClass;

const NX_WITH_XX: CommandError =
    CommandError::fixed("ERR XX and NX options at the same time are not compatible");
const CLASHING_CONDITIONS: CommandError =
    CommandError::fixed("ERR GT, LT, and/or NX options at the same time are not compatible");
const SEVERAL_INCREMENTS: CommandError =
    CommandError::fixed("ERR INCR option supports a single increment-element pair");
const NAN_RESULT: CommandError = CommandError::fixed("ERR resulting score is not a number (NaN)");

bitflags! {
    /// Named as the client spells them.
    #[derive(Clone, Copy)]
    struct Options: u8 {
        const NX = 1;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
        const CH = 1 << 4;
        const INCR = 1 << 5;
    }
}

impl Options {
    /// Takes the options, and checks them and that only pairs follow.
    #[inline]
    fn parse(mut self, args: &mut Args<'_>) -> CommandResult<Self> {
        // Scores seldom start with a letter, so the common case tries no name.
        while let [[b'A'..=b'z', ..], ..] = args.rest()
            && let Some((_, option)) = Self::all().iter_names().find(|(name, _)| args.accept(name))
        {
            self |= option;
        }
        if args.is_empty() || !args.len().is_multiple_of(2) {
            Err(CommandError::SYNTAX)
        } else if self.contains(Self::NX | Self::XX) {
            Err(NX_WITH_XX)
        } else if (self & (Self::NX | Self::GT | Self::LT))
            .bits()
            .count_ones()
            > 1
        {
            Err(CLASHING_CONDITIONS)
        } else if self.contains(Self::INCR) && args.len() > 2 {
            Err(SEVERAL_INCREMENTS)
        } else {
            Ok(self)
        }
    }

    /// The score that a member should have, or `None` if a condition fails. NaN fails none.
    #[inline]
    fn new_score(self, held: Option<f64>, given: f64) -> Option<f64> {
        let Some(held) = held else {
            return (!self.contains(Self::XX)).then_some(given);
        };
        let score = if self.contains(Self::INCR) {
            held + given
        } else {
            given
        };
        let refused = self.contains(Self::NX)
            || (self.contains(Self::GT) && score <= held)
            || (self.contains(Self::LT) && score >= held);
        (!refused).then_some(score)
    }
}

/// `ZADD key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]`
pub fn zadd(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    add(call, args, Options::empty())
}

/// `ZINCRBY key increment member`
pub fn zincrby(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    add(call, args, Options::INCR)
}

fn add(call: &mut Call<'_>, mut args: Args<'_>, implied: Options) -> CommandResult {
    let key = args.bytes()?;
    let options = implied.parse(&mut args)?;
    let mut pairs = SmallVec::<[(f64, &[u8]); 16]>::new();
    for &[score, member] in args.rest().as_chunks().0 {
        pairs.push((f64::from_arg(score)?, member));
    }

    // Without XX the first member always enters a new set, which so is never left empty.
    let set = match options.contains(Options::XX) {
        true => call.db.get_mut::<SortedSet>(key)?,
        false => Some(call.db.get_or_create(key)?),
    };
    let (mut added, mut rescored, mut last_score) = (0, 0, None);
    if let Some(set) = set {
        set.prepare_for(pairs.len(), call.thresholds);
        for batch in pairs.chunks(BATCH) {
            if batch.len() > 1 {
                set.prefetch(batch.iter().map(|(_, member)| member));
            }
            for &(given, member) in batch {
                let change = set.update(member, call.thresholds, |held| {
                    last_score = options.new_score(held, given);
                    last_score
                });
                added += usize::from(change == Change::Added);
                rescored += usize::from(change == Change::Rescored);
            }
        }
    }

    let increments = options.contains(Options::INCR);
    if added + rescored > 0 {
        let name = if increments { "zincr" } else { "zadd" };
        call.changed(key, EventClass::SortedSet.event(name));
        if !(args.rest().iter().step_by(2)).all(|score| is_plain_decimal(score)) {
            record_respelled(call, key, options, &pairs);
        }
    }
    if !increments {
        let counted = if options.contains(Options::CH) {
            rescored
        } else {
            0
        };
        call.reply.count(added + counted);
    } else if last_score.is_some_and(f64::is_nan) {
        // An increment has only one member, and the set has refused its NaN.
        return Err(NAN_RESULT);
    } else {
        reply_score(call.reply, last_score);
    }
    Ok(())
}

#[cold]
fn record_respelled(call: &mut Call<'_>, key: &[u8], options: Options, pairs: &[(f64, &[u8])]) {
    let spelled: Vec<_> = pairs
        .iter()
        .map(|&(score, member)| (logged_number(score), member))
        .collect();
    let mut argv = vec![b"ZADD", key];
    argv.extend(options.iter_names().map(|(name, _)| name.as_bytes()));
    argv.extend(
        spelled
            .iter()
            .flat_map(|(score, member)| [score.as_bytes(), member]),
    );
    call.record(&argv);
}
