//! Walks and searches a run of entries.

use memchr::arch::all::packedpair::HeuristicFrequencyRank;
use memchr::memmem::{Finder, FinderBuilder};

use super::{Element, Encoded, entry};

/// Below this many bytes, walking is quicker than setting up a vector search.
const SEARCH_MIN_BYTES: usize = 768;
const SEARCH_MAX_NEEDLE: usize = 96;

/// A boundary between entries. An edit invalidates the positions after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub(super) usize);

impl Position {
    /// Before the first entry.
    pub const START: Self = Self(0);

    /// The bytes of the entries before this position.
    #[inline]
    pub fn offset(self) -> usize {
        self.0
    }
}

/// The elements between two positions. `nth` and `nth_back` skip without decoding.
#[derive(Clone, Debug, Default)]
pub struct Iter<'a> {
    rest: &'a [u8],
    front: usize,
}

impl<'a> Iter<'a> {
    /// Walks bare entries, with no header or terminator. It may panic unless they are whole
    /// entries, out of a valid listpack or written by [`Encoded`].
    #[inline]
    pub fn over(entries: &'a [u8]) -> Self {
        Self {
            rest: entries,
            front: 0,
        }
    }

    #[inline]
    pub(super) fn between(entries: &'a [u8], from: Position, to: Position) -> Self {
        Self {
            rest: &entries[from.0..to.0],
            front: from.0,
        }
    }

    /// Just before the element that `next` would give.
    #[inline]
    pub fn front_position(&self) -> Position {
        Position(self.front)
    }

    /// Just after the element that `next_back` would give.
    #[inline]
    pub fn back_position(&self) -> Position {
        Position(self.front + self.rest.len())
    }

    /// Just before element `index` of the `len` that remain, reached from the nearer end.
    #[inline]
    pub fn position_of(mut self, index: usize, len: usize) -> Position {
        if index <= len / 2 {
            self.advance(index);
            self.front_position()
        } else {
            self.advance_back(len.saturating_sub(index));
            self.back_position()
        }
    }

    /// The elements two at a time.
    #[inline]
    pub fn pairs(mut self) -> impl Iterator<Item = (Element<'a>, Element<'a>)> + Clone {
        std::iter::from_fn(move || Some((self.next()?, self.next()?)))
    }

    /// Passes over up to `count` elements at the front.
    #[inline]
    pub fn advance(&mut self, count: usize) {
        for _ in 0..count {
            if self.rest.is_empty() {
                break;
            }
            self.consume(entry::first_size(self.rest));
        }
    }

    /// Passes over up to `count` elements at the back.
    #[inline]
    pub fn advance_back(&mut self, count: usize) {
        for _ in 0..count {
            if self.rest.is_empty() {
                break;
            }
            self.rest = &self.rest[..self.rest.len() - entry::last_size(self.rest)];
        }
    }

    #[inline]
    fn consume(&mut self, size: usize) {
        self.rest = &self.rest[size..];
        self.front += size;
    }

    /// Advances in steps of `stride` elements until just before `needle`, and says whether it is
    /// there. It compares encoded bytes, so the entries must be canonical.
    #[inline]
    pub fn seek(&mut self, needle: &Encoded<'_>, stride: usize) -> bool {
        if self.suits_search(needle) {
            return self.seek_by_search(needle, stride);
        }
        while !self.rest.is_empty() {
            if needle.starts(self.rest) {
                return true;
            }
            self.advance(stride);
        }
        false
    }

    /// False only if `needle` is certainly absent from these canonical entries. Never walks.
    pub fn may_hold(&self, needle: &Encoded<'_>) -> bool {
        !self.suits_search(needle)
            || finder_for(needle, &mut [0; SEARCH_MAX_NEEDLE])
                .find(self.rest)
                .is_some()
    }

    #[inline]
    fn suits_search(&self, needle: &Encoded<'_>) -> bool {
        self.rest.len() >= SEARCH_MIN_BYTES && needle.size() <= SEARCH_MAX_NEEDLE
    }

    /// A vector search proves absence without a walk. A hit may lie inside another entry or
    /// between strides, so it counts only if the walk lands on it.
    fn seek_by_search(&mut self, needle: &Encoded<'_>, stride: usize) -> bool {
        let mut pattern = [0; SEARCH_MAX_NEEDLE];
        let finder = finder_for(needle, &mut pattern);
        while let Some(distance) = finder.find(self.rest) {
            let hit = self.front + distance;
            while self.front < hit {
                self.advance(stride);
            }
            if self.front == hit {
                return true;
            }
        }
        self.consume(self.rest.len());
        false
    }
}

fn finder_for<'a>(needle: &Encoded<'_>, space: &'a mut [u8; SEARCH_MAX_NEEDLE]) -> Finder<'a> {
    let pattern = &mut space[..needle.size()];
    needle.write(pattern);
    let content = &pattern[..pattern.len() - 1];
    let ending = Ending(&content[content.len().saturating_sub(2)..]);
    FinderBuilder::new().build_forward_with_ranker(ending, &*pattern)
}

/// Steers the search to an element's last bytes. Tags and back-lengths are rare in text, so the
/// default ranking would choose them, but here they recur in every entry of the same size.
struct Ending<'a>(&'a [u8]);

impl HeuristicFrequencyRank for Ending<'_> {
    fn rank(&self, byte: u8) -> u8 {
        if self.0.contains(&byte) { 0 } else { 128 }
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = Element<'a>;

    #[inline]
    fn next(&mut self) -> Option<Element<'a>> {
        let (element, content_size) = entry::decode(self.rest)?;
        self.consume(entry::with_back_length(self.rest, content_size));
        Some(element)
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<Element<'a>> {
        self.advance(skipped);
        self.next()
    }
}

impl<'a> DoubleEndedIterator for Iter<'a> {
    #[inline]
    fn next_back(&mut self) -> Option<Element<'a>> {
        let before = self.rest;
        self.advance_back(1);
        entry::decode(&before[self.rest.len()..]).map(|(element, _)| element)
    }

    #[inline]
    fn nth_back(&mut self, skipped: usize) -> Option<Element<'a>> {
        self.advance_back(skipped);
        self.next_back()
    }
}
