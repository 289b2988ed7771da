//! Unions, intersections and differences of sorted sets and plain sets.
//!
//! Invariant: a member's scores are combined in an order that depends only on the sizes of the
//! inputs and their places in the command, never on hashes or encodings. Floating-point sums
//! depend on their order, and these commands are logged as they were sent. The order is Redis's:
//! smallest input first, and ties as given.

use std::ops::ControlFlow;

use either::Either;
use holdfast_format::listpack::Element;
use holdfast_store::set::Set;
use holdfast_store::zset::{Pair, SortedSet, Tally};
use holdfast_store::{Collection, Entry, WrongType};
use smallvec::SmallVec;

use super::super::output::BATCH;

#[derive(Clone, Copy)]
pub enum Aggregate {
    Sum,
    Min,
    Max,
}

impl Aggregate {
    /// `score` may be NaN, as zero times infinity is, but the result never is.
    #[inline]
    fn apply(self, held: f64, score: f64) -> f64 {
        match self {
            Self::Sum => tidy(held + score),
            Self::Min => tidy(held.min(score)),
            Self::Max => tidy(held.max(score)),
        }
    }
}

/// Turns NaN and -0 into 0.
#[inline]
fn tidy(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score + 0.0 }
}

#[derive(Clone, Copy)]
enum Members<'a> {
    Absent,
    /// Each member has a score of 1.
    Plain(&'a Set),
    Sorted(&'a SortedSet),
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    members: Members<'a>,
    pub weight: f64,
    /// Whether each member has a score of 1, whatever the set says.
    pub counted: bool,
}

type Batch<'a> = SmallVec<[Pair<'a>; BATCH]>;

impl<'a> Input<'a> {
    pub fn new(entry: Option<&'a Entry>) -> Result<Self, WrongType> {
        let members = match entry {
            None => Members::Absent,
            Some(entry) => (entry.get().map(Members::Sorted))
                .or_else(|| entry.get().map(Members::Plain))
                .ok_or(WrongType)?,
        };
        Ok(Self {
            members,
            weight: 1.0,
            counted: false,
        })
    }

    fn len(&self) -> usize {
        match self.members {
            Members::Absent => 0,
            Members::Plain(set) => set.len(),
            Members::Sorted(set) => set.len(),
        }
    }

    fn is_same_set(&self, other: &Self) -> bool {
        match (self.members, other.members) {
            (Members::Plain(one), Members::Plain(other)) => std::ptr::eq(one, other),
            (Members::Sorted(one), Members::Sorted(other)) => std::ptr::eq(one, other),
            _ => false,
        }
    }

    #[inline]
    fn weighted(&self, score: impl FnOnce() -> f64) -> f64 {
        if self.counted {
            self.weight
        } else {
            score() * self.weight
        }
    }

    #[inline]
    fn weighted_score(&self, member: Element<'_>) -> Option<f64> {
        match self.members {
            Members::Absent => None,
            Members::Plain(set) => set.contains(member).then_some(self.weight),
            Members::Sorted(set) => {
                let held = set.get(&member.text())?;
                Some(self.weighted(|| held.score()))
            }
        }
    }

    fn prefetch(&self, batch: &Batch<'_>) {
        match self.members {
            Members::Plain(set) if let Some(table) = set.as_table() => table.prefetch(names(batch)),
            Members::Sorted(set) => set.prefetch(names(batch)),
            _ => {}
        }
    }

    /// Shows `visit` every member with its weighted score, a batch at a time, until it breaks.
    fn in_batches(&self, mut visit: impl FnMut(&mut Batch<'a>) -> ControlFlow<()>) {
        let pairs = match self.members {
            Members::Absent => return,
            Members::Plain(set) => Either::Left(set.iter().map(|member| Pair::new(member, 1.0))),
            Members::Sorted(set) => Either::Right(set.iter()),
        };
        let mut pairs =
            pairs.map(|pair| Pair::new(pair.member, tidy(self.weighted(|| pair.score()))));
        let mut batch = Batch::new();
        loop {
            batch.clear();
            batch.extend(pairs.by_ref().take(BATCH));
            if batch.is_empty() || visit(&mut batch).is_break() {
                return;
            }
        }
    }
}

fn names<'b>(batch: &'b Batch<'_>) -> impl Iterator<Item: AsRef<[u8]>> + 'b {
    batch.iter().map(|pair| pair.member.text())
}

pub fn union(inputs: &mut [Input<'_>], aggregate: Aggregate) -> Tally {
    inputs.sort_by_key(Input::len);
    let mut tally = Tally::with_capacity(inputs.last().map_or(0, Input::len));
    for input in inputs {
        input.in_batches(|batch| {
            tally.prefetch(names(batch));
            for pair in batch {
                tally.add(&pair.member.text(), pair.score(), |held, score| {
                    aggregate.apply(held, score)
                });
            }
            ControlFlow::Continue(())
        });
    }
    tally
}

/// Shows `visit` the pairs of the intersection, a few at a time, until it breaks.
pub fn intersection<'a>(
    inputs: &mut [Input<'a>],
    aggregate: Aggregate,
    mut visit: impl FnMut(&[Pair<'a>]) -> ControlFlow<()>,
) {
    inputs.sort_by_key(Input::len);
    let [smallest, others @ ..] = &*inputs else {
        return;
    };
    smallest.in_batches(|batch| {
        sift(batch, others, |pair, score| {
            let combined = score.map(|score| aggregate.apply(pair.score(), score));
            combined.map(|score| Pair::new(pair.member, score))
        });
        visit(batch)
    });
}

/// How many members the inputs share, up to `limit`.
pub fn intersection_size(inputs: &mut [Input<'_>], limit: usize) -> usize {
    if let [first, others @ ..] = inputs
        && others.iter().all(|other| other.is_same_set(first))
    {
        return first.len().min(limit);
    }
    // Scores do not matter here, and reading them is most of the work on a small set.
    inputs.iter_mut().for_each(|input| input.counted = true);
    let mut count = 0;
    intersection(inputs, Aggregate::Max, |found| {
        count += found.len();
        match count < limit {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    });
    count.min(limit)
}

/// The pairs of the first input whose members are in no other.
pub fn difference<'a>(inputs: &mut [Input<'a>]) -> Vec<Pair<'a>> {
    let mut kept = Vec::new();
    let [first, others @ ..] = inputs else {
        return kept;
    };
    // Asking each of many small inputs about every member would take quadratic time.
    let lookups = first.len().saturating_mul(others.len().saturating_sub(1));
    let worth_merging = lookups / 4 > others.iter().map(Input::len).sum();
    let merged = worth_merging.then(|| union(others, Aggregate::Max));
    // The largest input is likeliest to rule a member out.
    others.sort_by_key(|input| std::cmp::Reverse(input.len()));
    first.in_batches(|batch| {
        match &merged {
            Some(merged) => batch.retain(|pair| !merged.contains(&pair.member.text())),
            None => sift(batch, others, |pair, score| score.is_none().then_some(pair)),
        }
        kept.extend_from_slice(batch);
        ControlFlow::Continue(())
    });
    kept
}

/// Looks the batch up in each of `others`, and lets `decide` change or drop each pair.
fn sift<'a>(
    batch: &mut Batch<'a>,
    others: &[Input<'_>],
    decide: impl Fn(Pair<'a>, Option<f64>) -> Option<Pair<'a>>,
) {
    for other in others {
        if batch.is_empty() {
            return;
        }
        other.prefetch(batch);
        batch.retain(|pair| {
            let decided = decide(*pair, other.weighted_score(pair.member));
            decided.map(|kept| *pair = kept).is_some()
        });
    }
}
