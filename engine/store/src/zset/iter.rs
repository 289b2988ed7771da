//! Walks a sorted set in order, whatever its encoding.

use std::cmp::Ordering;

use either::Either;
use holdfast_format::listpack::Element;
use holdfast_format::number::FloatText;

use super::{compact, indexed};

/// A member and its score.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    pub member: Element<'a>,
    pub(super) score: Score<'a>,
}

/// A listpack's score stays as text until someone asks for it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Score<'a> {
    Exact(f64),
    Spelled(Element<'a>),
}

impl<'a> Pair<'a> {
    #[inline]
    pub fn new(member: impl Into<Element<'a>>, score: f64) -> Self {
        Self {
            member: member.into(),
            score: Score::Exact(score),
        }
    }

    #[inline]
    pub fn score(&self) -> f64 {
        match self.score {
            Score::Exact(score) => score,
            Score::Spelled(element) => compact::read_score(element).expect("scores were validated"),
        }
    }

    /// The score as it is held, if that is as text, and otherwise as a reply spells it.
    #[inline]
    pub fn score_text(&self) -> impl AsRef<[u8]> + use<'a> {
        match self.score {
            Score::Spelled(Element::Bytes(text)) => Either::Left(text),
            _ => Either::Right(FloatText::new(self.score())),
        }
    }

    /// The order of a sorted set: by score, then by the member's bytes.
    #[inline]
    pub fn order(&self, other: &Self) -> Ordering {
        let by_member = || self.member.text().cmp(&other.member.text());
        self.score().total_cmp(&other.score()).then_with(by_member)
    }

    #[inline]
    pub(super) fn order_against(&self, score: f64, member: &[u8]) -> Ordering {
        (self.score().total_cmp(&score)).then_with(|| (*self.member.text()).cmp(member))
    }
}

/// Pairs in rising order.
#[derive(Clone)]
pub struct Iter<'a>(pub(super) Source<'a>);

#[derive(Clone)]
pub(super) enum Source<'a> {
    Compact(compact::Pairs<'a>),
    Indexed(indexed::Iter<'a>),
}

impl<'a> Iterator for Iter<'a> {
    type Item = Pair<'a>;

    #[inline]
    fn next(&mut self) -> Option<Pair<'a>> {
        match &mut self.0 {
            Source::Compact(pairs) => pairs.next(),
            Source::Indexed(items) => items.next().map(|(member, score)| Pair::new(member, score)),
        }
    }
}

impl<'a> DoubleEndedIterator for Iter<'a> {
    #[inline]
    fn next_back(&mut self) -> Option<Pair<'a>> {
        match &mut self.0 {
            Source::Compact(pairs) => pairs.next_back(),
            Source::Indexed(items) => {
                (items.next_back()).map(|(member, score)| Pair::new(member, score))
            }
        }
    }
}
