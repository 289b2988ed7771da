//! Where pairs end up: in a reply, or in a new sorted set.

use std::ops::Range;

use holdfast_format::number::FloatText;
use holdfast_format::resp::{Protocol, ReplyBuffer};
use holdfast_store::zset::{End, Pair, SortedSet, SortedSetBuilder};
use holdfast_store::{Collection, Entry, Thresholds};

use crate::families::deadline::delete;
use crate::{Call, EventClass};

/// How many members are looked up together, so that their cache misses overlap.
pub const BATCH: usize = 32;

/// How the pairs of a reply are laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Members,
    /// Member, score, member, score.
    Flat,
    /// An array for each pair.
    Nested,
}

impl Layout {
    /// What `WITHSCORES`, or its absence, means to this client.
    pub fn of(reply: &ReplyBuffer, with_scores: bool) -> Self {
        match reply.protocol() {
            _ if !with_scores => Self::Members,
            Protocol::Resp2 => Self::Flat,
            Protocol::Resp3 => Self::Nested,
        }
    }

    /// Starts an array of this many pairs.
    pub fn open(self, reply: &mut ReplyBuffer, pairs: usize) -> Self {
        reply.array(if self == Self::Flat { 2 * pairs } else { pairs });
        self
    }

    #[inline]
    pub fn write(self, reply: &mut ReplyBuffer, pair: Pair<'_>) {
        if self == Self::Nested {
            reply.array(2);
        }
        reply.element(pair.member);
        if self != Self::Members {
            reply.double(pair.score());
        }
    }

    /// Writes the pairs at `ranks`, starting `from` one end.
    pub fn write_range(
        self,
        reply: &mut ReplyBuffer,
        set: &SortedSet,
        ranks: Range<usize>,
        from: End,
    ) {
        let pairs = set.range(ranks);
        match from {
            End::Min => pairs.for_each(|pair| self.write(reply, pair)),
            End::Max => pairs.rev().for_each(|pair| self.write(reply, pair)),
        }
    }
}

pub fn reply_score(reply: &mut ReplyBuffer, score: Option<f64>) {
    match score {
        Some(score) => reply.double(score),
        None => reply.null(),
    }
}

/// How a score or a weight goes into the log, unless it came as `is_plain_decimal`.
pub fn logged_number(value: f64) -> FloatText {
    // Adding zero turns -0 into 0.
    FloatText::new(value + 0.0)
}

/// A set of about `len` pairs, which come out of one other set.
pub fn collect<'a>(
    len: usize,
    pairs: impl Iterator<Item = Pair<'a>>,
    thresholds: &Thresholds,
) -> SortedSet {
    let mut builder = SortedSetBuilder::with_capacity(len);
    pairs.for_each(|pair| builder.push(&pair.member.text(), pair.score()));
    (builder.finish(thresholds)).expect("members are distinct, and scores are numbers")
}

/// Like `store_result`, but logs the members themselves, where the command could not be replayed.
pub fn store_spelled_out(
    call: &mut Call<'_>,
    destination: &[u8],
    result: SortedSet,
    event: &'static str,
) {
    const PAIRS_PER_COMMAND: usize = 256;
    call.reply.count(result.len());
    if result.is_empty() {
        return delete(call, destination);
    }
    call.record(&[b"DEL", destination]);
    if call.effects.is_wanted() {
        for start in (0..result.len()).step_by(PAIRS_PER_COMMAND) {
            let pairs = result.range(start..result.len().min(start + PAIRS_PER_COMMAND));
            let texts: Vec<_> = pairs
                .map(|pair| (FloatText::new(pair.score()), pair.member.text()))
                .collect();
            let mut argv = vec![b"ZADD", destination];
            argv.extend(
                texts
                    .iter()
                    .flat_map(|(score, member)| [score.as_bytes(), member]),
            );
            call.record(&argv);
        }
    }
    call.db.put(Entry::with_value(destination, result, None));
    call.changed(destination, EventClass::SortedSet.event(event));
}
