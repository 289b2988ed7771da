//! Sorted sets: a listpack while small, then a hash index beside a counted B+tree.
//!
//! Every query by score or by name first becomes a range of ranks, and ranks are all that reading
//! and removal know. A score is never NaN, and -0 is stored as 0.

mod build;
mod compact;
mod indexed;
mod iter;
mod range;
#[cfg(test)]
mod tests;
mod tree;

use std::ops::Range;

use holdfast_format::listpack::{Listpack, ListpackRef};

pub use self::build::{SortedSetBuilder, SortedSetError, Tally};
use self::compact::Pairs;
pub(crate) use self::compact::with_score_element;
pub(crate) use self::indexed::indexed_footprint;
use self::indexed::{Indexed, score_of};
pub use self::iter::{Iter, Pair};
use self::iter::{Score, Source};
pub use self::range::{End, LexCut, ScoreBound};
use crate::{Collection, Dict, Entry, Thresholds};

/// What a listpack needs for a pair besides the member's bytes, at most.
const PAIR_OVERHEAD: usize = 48;

#[derive(Clone)]
pub struct SortedSet(Encoding);

#[derive(Clone)]
enum Encoding {
    Compact(Listpack),
    Indexed(Box<Indexed>),
}

/// What an update did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Nothing,
    Added,
    Rescored,
}

#[inline]
fn without_negative_zero(score: f64) -> f64 {
    score + 0.0
}

/// The score to store in place of `held`, if there is to be a change.
#[inline]
fn settle(held: Option<f64>, decide: impl FnOnce(Option<f64>) -> Option<f64>) -> Option<f64> {
    let wanted = decide(held).filter(|&score| !score.is_nan() && held != Some(score));
    wanted.map(without_negative_zero)
}

pub(crate) fn fits_listpack(len: usize, longest_member: usize, thresholds: &Thresholds) -> bool {
    len <= thresholds.zset_max_listpack_entries
        && longest_member <= thresholds.zset_max_listpack_value
}

#[inline]
fn pair_of(entry: &Entry) -> Pair<'_> {
    Pair::new(entry.key(), score_of(entry))
}

impl SortedSet {
    /// The bytes of a small set, as RDB stores them.
    pub fn as_listpack(&self) -> Option<ListpackRef<'_>> {
        match &self.0 {
            Encoding::Compact(listpack) => Some(listpack.view()),
            Encoding::Indexed(_) => None,
        }
    }

    /// The index of a large set, in which each member is a key.
    #[inline]
    pub fn as_table(&self) -> Option<&Dict> {
        match &self.0 {
            Encoding::Compact(_) => None,
            Encoding::Indexed(indexed) => Some(indexed.index()),
        }
    }

    #[inline]
    pub fn get(&self, member: &[u8]) -> Option<Pair<'_>> {
        match &self.0 {
            Encoding::Compact(listpack) => compact::find(listpack, member).map(|(_, pair)| pair),
            Encoding::Indexed(indexed) => indexed.index().get(member).map(pair_of),
        }
    }

    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        self.get(member).map(|pair| pair.score())
    }

    /// How many members come before `member`, and its score.
    #[inline]
    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        match &self.0 {
            Encoding::Compact(listpack) => compact::rank(listpack, member),
            Encoding::Indexed(indexed) => indexed.rank(member),
        }
    }

    /// Starts fetching the first few of `members`, which are about to be looked up.
    #[inline]
    pub fn prefetch(&self, members: impl Iterator<Item: AsRef<[u8]>>) {
        if let Some(table) = self.as_table() {
            table.prefetch(members);
        }
    }

    pub fn iter(&self) -> Iter<'_> {
        self.range(0..self.len())
    }

    /// The pairs at `ranks`, which must lie within the set.
    #[inline]
    pub fn range(&self, ranks: Range<usize>) -> Iter<'_> {
        Iter(match &self.0 {
            Encoding::Compact(listpack) => Source::Compact(Pairs::at(listpack, ranks)),
            Encoding::Indexed(indexed) => Source::Indexed(indexed.range(ranks)),
        })
    }

    /// One step of a scan, as [`Dict::scan`] describes. A small set takes one step.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(Pair<'a>)) -> u64 {
        let Encoding::Indexed(indexed) = &self.0 else {
            self.iter().for_each(visit);
            return 0;
        };
        (indexed.index()).scan(cursor, count, |entry| visit(pair_of(entry)))
    }

    /// A pair at random, unless that would take a walk.
    pub fn quick_random(&self) -> Option<Pair<'_>> {
        self.as_table()?.random().map(pair_of)
    }

    /// Shows `decide` the member's score, and stores the one it returns. `None` and NaN change
    /// nothing.
    #[inline]
    pub fn update(
        &mut self,
        member: &[u8],
        thresholds: &Thresholds,
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> Change {
        let listpack = match &mut self.0 {
            Encoding::Compact(listpack) => listpack,
            Encoding::Indexed(indexed) => return indexed.update(member, decide),
        };
        let held = compact::find(listpack, member);
        let Some(score) = settle(held.map(|(_, pair)| pair.score()), decide) else {
            return Change::Nothing;
        };
        if let Some((at, _)) = held {
            compact::rescore(listpack, at, member, score);
            return Change::Rescored;
        }
        if fits_listpack(listpack.len() / 2 + 1, member.len(), thresholds)
            && listpack.has_room_for(member.len() + PAIR_OVERHEAD)
        {
            compact::insert(listpack, member, score);
        } else {
            self.make_indexed(0);
            self.insert(member, score, thresholds);
        }
        Change::Added
    }

    /// Adds a member or changes its score.
    pub fn insert(&mut self, member: &[u8], score: f64, thresholds: &Thresholds) -> Change {
        self.update(member, thresholds, |_| Some(score))
    }

    /// Leaves the small encoding at once if `incoming` members could not fit in it.
    #[inline]
    pub fn prepare_for(&mut self, incoming: usize, thresholds: &Thresholds) {
        if incoming > thresholds.zset_max_listpack_entries {
            self.make_indexed(incoming);
        }
    }

    #[inline]
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Encoding::Compact(listpack) => {
                let found = listpack.find(member, 2);
                found.inspect(|&at| listpack.remove(at, 2)).is_some()
            }
            Encoding::Indexed(indexed) => indexed.remove(member),
        }
    }

    /// Removes the members at `ranks`, which must lie within the set.
    pub fn remove_ranks(&mut self, ranks: Range<usize>) {
        match &mut self.0 {
            Encoding::Compact(listpack) => compact::remove_ranks(listpack, ranks),
            Encoding::Indexed(indexed) => indexed.remove_ranks(ranks),
        }
    }
}

impl Default for SortedSet {
    fn default() -> Self {
        Self(Encoding::Compact(Listpack::new()))
    }
}

impl Collection for SortedSet {
    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Encoding::Compact(listpack) => listpack.len() / 2,
            Encoding::Indexed(indexed) => indexed.len(),
        }
    }

    /// The large encoding goes by Redis's name, which clients and their tests expect.
    fn encoding(&self) -> &'static str {
        match &self.0 {
            Encoding::Compact(_) => "listpack",
            Encoding::Indexed(_) => "skiplist",
        }
    }

    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Encoding::Compact(listpack) => listpack.heap_bytes(),
            Encoding::Indexed(indexed) => indexed.heap_bytes(),
        }
    }
}
