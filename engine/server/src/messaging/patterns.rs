//! What subscriptions to patterns cost publishers, and the limits on that.
//!
//! A message is tried against each pattern whose text before the first wildcard starts its channel.
//! Most take time in proportion to their own length. One that searches between two stars takes time
//! in proportion to the channel's too.

use holdfast_commands::{CommandError, CommandResult};

use super::Map;

const MOST_BYTES: usize = 1 << 20;
/// Patterns with the same start are tried against the same messages.
const MOST_WEIGHT_OF_A_START: usize = 16 << 10;
/// Trying a pattern costs something, however short it is.
const LEAST_WEIGHT: usize = 16;
/// Up to this length, a channel is kept cheap by the limits on each connection.
const LONGEST_UNCHECKED_CHANNEL: usize = 1 << 10;
/// For a longer channel: its length times the weight of the patterns that would search it.
const MOST_SEARCH_WORK: usize = 1 << 29;

pub fn literal_start(pattern: &[u8]) -> &[u8] {
    let end = pattern.iter().position(|byte| b"*?[\\".contains(byte));
    &pattern[..end.unwrap_or(pattern.len())]
}

fn weight(pattern: &[u8]) -> usize {
    (pattern.len() - literal_start(pattern).len()).max(LEAST_WEIGHT)
}

/// Whether the pattern may have something between two stars.
pub fn searches(pattern: &[u8]) -> bool {
    let mut pieces = pattern.split(|&byte| byte == b'*');
    let _ends = (pieces.next(), pieces.next_back());
    pieces.any(|piece| !piece.is_empty())
}

/// Whether the searches among `patterns` would take too long on this channel.
#[inline]
pub fn is_too_long<'p>(channel: &[u8], patterns: impl Iterator<Item = &'p [u8]>) -> bool {
    let searching = patterns.filter(|pattern| searches(pattern));
    channel.len() > LONGEST_UNCHECKED_CHANNEL
        && searching.map(weight).sum::<usize>() > MOST_SEARCH_WORK / channel.len()
}

/// The cost of one connection's patterns.
#[derive(Default)]
pub struct PatternLoad {
    bytes: usize,
    weight_by_start: Map<Box<[u8]>, usize>,
}

impl PatternLoad {
    pub fn add(&mut self, pattern: &[u8]) {
        self.bytes += pattern.len();
        let start = self.weight_by_start.entry(literal_start(pattern).into());
        *start.or_default() += weight(pattern);
    }

    pub fn remove(&mut self, pattern: &[u8]) {
        self.bytes -= pattern.len();
        let start = literal_start(pattern);
        self.weight_by_start[start] -= weight(pattern);
        if self.weight_by_start[start] == 0 {
            self.weight_by_start.swap_remove(start);
        }
    }

    /// Fails unless there is room for all of `patterns`.
    pub fn admit<'p>(&self, patterns: impl Iterator<Item = &'p [u8]> + Clone) -> CommandResult {
        if self.bytes + patterns.clone().map(<[u8]>::len).sum::<usize>() > MOST_BYTES {
            return Err(CommandError::new(format!(
                "ERR the patterns of one connection may total at most {MOST_BYTES} bytes"
            )));
        }
        let mut totals = Map::default();
        for pattern in patterns {
            let start = literal_start(pattern);
            let held = self.weight_by_start.get(start).copied().unwrap_or(0);
            let total = totals.entry(start).or_insert(held);
            *total += weight(pattern);
            if *total > MOST_WEIGHT_OF_A_START {
                let most = MOST_WEIGHT_OF_A_START / LEAST_WEIGHT;
                return Err(CommandError::new(format!(
                    "ERR one connection may have at most {most} patterns, or \
                     {MOST_WEIGHT_OF_A_START} bytes of them, with the same text before the first wildcard"
                )));
            }
        }
        Ok(())
    }
}
