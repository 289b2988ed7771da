//! The small encoding: a listpack of member, score, member, score, in order.
//!
//! A score is an integer entry when it can be, and otherwise text. Reading text is what costs, so
//! searches skip over most pairs unread.

use std::ops::Range;

use holdfast_format::listpack::{self, Element, Listpack, Position};
use holdfast_format::number::{FloatText, exact_integer, parse_f64_lenient};

use super::{Pair, Score};

/// The score that a listpack entry spells.
#[inline]
pub fn read_score(element: Element<'_>) -> Option<f64> {
    match element {
        Element::Int(value) => Some(value as f64),
        Element::Bytes(text) => parse_f64_lenient(text).map(super::without_negative_zero),
    }
}

#[inline]
pub fn with_score_element<R>(score: f64, then: impl FnOnce(Element<'_>) -> R) -> R {
    match exact_integer(score) {
        Some(integer) => then(Element::Int(integer)),
        None => then(Element::Bytes(FloatText::new(score).as_bytes())),
    }
}

#[derive(Clone)]
pub struct Pairs<'a>(listpack::Iter<'a>);

impl<'a> Pairs<'a> {
    #[inline]
    pub fn of(listpack: &'a Listpack) -> Self {
        Self(listpack.iter())
    }

    #[inline]
    pub fn at(listpack: &'a Listpack, ranks: Range<usize>) -> Self {
        let span = span_of(listpack, ranks);
        Self(listpack.iter_between(span.start, span.end))
    }

    /// Passes over the leading pairs that pass `test`, if no later one does, and counts them.
    #[inline]
    pub fn skip_sorted(&mut self, test: impl Fn(Pair<'a>) -> bool) -> usize {
        let mut skipped = 0;
        for stride in [16, 4, 1] {
            loop {
                let mut ahead = self.clone();
                ahead.0.advance(2 * (stride - 1));
                if !ahead.next().is_some_and(&test) {
                    break;
                }
                *self = ahead;
                skipped += stride;
            }
        }
        skipped
    }
}

impl<'a> Iterator for Pairs<'a> {
    type Item = Pair<'a>;

    #[inline]
    fn next(&mut self) -> Option<Pair<'a>> {
        let member = self.0.next()?;
        let score = Score::Spelled(self.0.next()?);
        Some(Pair { member, score })
    }
}

impl<'a> DoubleEndedIterator for Pairs<'a> {
    #[inline]
    fn next_back(&mut self) -> Option<Pair<'a>> {
        let score = Score::Spelled(self.0.next_back()?);
        let member = self.0.next_back()?;
        Some(Pair { member, score })
    }
}

#[inline]
fn span_of(listpack: &Listpack, ranks: Range<usize>) -> Range<Position> {
    let start = listpack.position_of(2 * ranks.start);
    let after_start = listpack.len() - 2 * ranks.start;
    start..(listpack.iter_from(start)).position_of(2 * ranks.len(), after_start)
}

#[inline]
pub fn find<'a>(listpack: &'a Listpack, member: &[u8]) -> Option<(Position, Pair<'a>)> {
    let at = listpack.find(member, 2)?;
    Some((at, Pairs(listpack.iter_from(at)).next()?))
}

pub fn rank(listpack: &Listpack, member: &[u8]) -> Option<(usize, f64)> {
    let (at, pair) = find(listpack, member)?;
    let mut before = listpack.iter_between(Position::START, at);
    let mut rank = 0;
    while before.front_position() < at {
        before.advance(2);
        rank += 1;
    }
    Some((rank, pair.score()))
}

/// Adds a member that is not there.
pub fn insert(listpack: &mut Listpack, member: &[u8], score: f64) {
    let mut pairs = Pairs::of(listpack);
    let goes_before = |held: Pair<'_>| held.order_against(score, member).is_lt();
    let at = if pairs.clone().next_back().is_none_or(goes_before) {
        listpack.end()
    } else {
        pairs.skip_sorted(goes_before);
        pairs.0.front_position()
    };
    with_score_element(score, |score| listpack.insert(at, [member.into(), score]));
}

/// Changes the score of the member at `at`, in place when its neighbours stay its neighbours.
pub fn rescore(listpack: &mut Listpack, at: Position, member: &[u8], score: f64) {
    let order = |held: Pair<'_>| held.order_against(score, member);
    let before = Pairs(listpack.iter_between(Position::START, at)).next_back();
    let after = Pairs(listpack.iter_from(at)).nth(1);
    if after.is_none_or(|held| order(held).is_gt()) && before.is_none_or(|held| order(held).is_lt())
    {
        let score_at = listpack.advance(at, 1);
        with_score_element(score, |score| listpack.replace(score_at, score));
    } else {
        listpack.remove(at, 2);
        insert(listpack, member, score);
    }
}

pub fn remove_ranks(listpack: &mut Listpack, ranks: Range<usize>) {
    listpack.remove(listpack.position_of(2 * ranks.start), 2 * ranks.len());
}
