//! Matches a Lua pattern, by backtracking that can be interrupted.
//!
//! Invariant: all work is reported to a `Meter`, which may end the search. Untried choices are kept
//! in a bounded list, so the machine's stack does not grow. As in Lua, a malformed part of a pattern
//! is an error only once a search reaches it.

use std::ops::Range;

use arrayvec::ArrayVec;
use smallvec::SmallVec;

use super::class::Class;
use crate::scripting::fault::{Fault, LuaResult};

const MAX_CAPTURES: usize = 32;
const MAX_CHOICES: usize = 100_000;

/// Is told how many steps have been taken since it was last told.
pub trait Meter: FnMut(usize) -> LuaResult {}
impl<F: FnMut(usize) -> LuaResult> Meter for F {}

pub enum Capture<'a> {
    Text(&'a [u8]),
    /// What `()` captures, counted from 1.
    Position(usize),
}

/// Where a capture starts and, unless it is of a position, where it ends.
type Bounds = (usize, Option<usize>);

/// How far a match has come.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// What is left of it.
    pattern: &'a [u8],
    at: usize,
    /// One bit for each capture that has yet to be closed.
    unclosed: u32,
}

/// A repetition that could have taken another number of bytes.
struct Choice<'a> {
    /// Just after the repetition, as it was last tried.
    place: Place<'a>,
    captures: usize,
    retry: Retry<'a>,
}

enum Retry<'a> {
    ShorterDownTo(usize),
    LongerBy(Class<'a>),
}

pub struct Matcher<'a> {
    pattern: &'a [u8],
    text: &'a [u8],
    pub is_anchored: bool,
    captures: ArrayVec<Bounds, MAX_CAPTURES>,
    unclosed: u32,
    choices: SmallVec<[Choice<'a>; 8]>,
}

/// Lua 5.1 reads a pattern as a C string.
#[inline]
pub fn until_nul(pattern: &[u8]) -> &[u8] {
    &pattern[..memchr::memchr(0, pattern).unwrap_or(pattern.len())]
}

impl<'a> Matcher<'a> {
    /// Unless it `may_anchor`, a leading `^` stands for itself.
    #[inline]
    pub fn new(pattern: &'a [u8], text: &'a [u8], may_anchor: bool) -> Self {
        let is_anchored = may_anchor && pattern.starts_with(b"^");
        Self {
            pattern: until_nul(&pattern[usize::from(is_anchored)..]),
            text,
            is_anchored,
            captures: ArrayVec::new(),
            unclosed: 0,
            choices: SmallVec::new(),
        }
    }

    /// The first match that starts at `from` or later.
    pub fn search(
        &mut self,
        mut from: usize,
        meter: &mut impl Meter,
    ) -> LuaResult<Option<Range<usize>>> {
        let first = self.first_class().filter(|_| !self.is_anchored);
        while from <= self.text.len() {
            if let Some(class) = first {
                from += self.span(class, from, false, meter)?;
            }
            if let Some(end) = self.match_at(from, meter)? {
                return Ok(Some(from..end));
            }
            if self.is_anchored {
                break;
            }
            from += 1;
        }
        Ok(None)
    }

    /// How many captures the last match made.
    #[inline]
    pub fn capture_count(&self) -> usize {
        self.captures.len()
    }

    /// A capture of the last match, which was `whole`. That stands in for the first if there is none.
    #[inline]
    pub fn capture(&self, index: usize, whole: &Range<usize>) -> LuaResult<Capture<'a>> {
        match self.captures.get(index) {
            None if index == 0 => Ok(Capture::Text(&self.text[whole.clone()])),
            None => Err(Fault::located("invalid capture index")),
            Some(_) if self.unclosed >> index & 1 == 1 => Err(Fault::located("unfinished capture")),
            Some(&(start, Some(end))) => Ok(Capture::Text(&self.text[start..end])),
            Some(&(start, None)) => Ok(Capture::Position(start + 1)),
        }
    }

    /// The class of the byte that every match starts with, if that is plain to see.
    #[inline]
    fn first_class(&self) -> Option<Class<'a>> {
        match self.pattern.strip_prefix(b"(").unwrap_or(self.pattern) {
            [] | [b'(' | b')' | b'$', ..] | [b'%', b'b' | b'f' | b'0'..=b'9', ..] => None,
            pattern => match Class::take(pattern).ok()? {
                (_, [b'*' | b'?' | b'-', ..]) => None,
                (class, _) => Some(class),
            },
        }
    }

    /// `Class::span` from `at`, in stretches short enough to stop between.
    #[inline(always)]
    fn span(
        &self,
        class: Class<'_>,
        at: usize,
        accepted: bool,
        meter: &mut impl Meter,
    ) -> LuaResult<usize> {
        let stretch = if class.cost() < 256 { 4096 } else { 1 };
        let mut total = 0;
        for chunk in self.text[at..].chunks(stretch) {
            let len = class.span(chunk, accepted);
            total += len;
            meter(len * class.cost())?;
            if len < chunk.len() {
                break;
            }
        }
        Ok(total)
    }

    /// The end of the match that starts at `at`.
    #[inline]
    fn match_at(&mut self, at: usize, meter: &mut impl Meter) -> LuaResult<Option<usize>> {
        self.captures.clear();
        self.choices.clear();
        let mut place = Place {
            pattern: self.pattern,
            at,
            unclosed: 0,
        };
        while !place.pattern.is_empty() {
            let left = place.pattern.len();
            let is_matched = self.advance(&mut place, meter)?;
            meter(1 + left - place.pattern.len())?;
            if !is_matched {
                match self.backtrack(meter)? {
                    Some(earlier) => place = earlier,
                    None => return Ok(None),
                }
            }
        }
        self.unclosed = place.unclosed;
        Ok(Some(place.at))
    }

    /// Takes the next item off the pattern, and says whether the text matches it.
    #[inline(always)]
    fn advance(&mut self, place: &mut Place<'a>, meter: &mut impl Meter) -> LuaResult<bool> {
        let (at, ahead) = (place.at, &self.text[place.at..]);
        let (width, rest) = match place.pattern {
            [b'(', b')', rest @ ..] => (self.open((at, None)).map(|_| Some(0))?, rest),
            [b'(', rest @ ..] => {
                place.unclosed |= 1 << self.open((at, Some(at)))?;
                (Some(0), rest)
            }
            [b')', rest @ ..] => {
                let innermost = (place.unclosed.checked_ilog2())
                    .ok_or_else(|| Fault::located("invalid pattern capture"))?;
                place.unclosed ^= 1 << innermost;
                self.captures[innermost as usize].1 = Some(at);
                (Some(0), rest)
            }
            [b'$'] => (ahead.is_empty().then_some(0), &[][..]),
            [b'%', b'b', opener, closer, rest @ ..] => {
                (balanced(ahead, *opener, *closer, meter)?, rest)
            }
            [b'%', b'b', ..] => return Err(Fault::located("unbalanced pattern")),
            [b'%', b'f', b'[', ..] => {
                let (class, rest) = Class::take(&place.pattern[2..])?;
                let holds = |byte: Option<&u8>| class.accepts(byte.map_or(0, |&byte| byte));
                let is_frontier = !holds(self.text[..at].last()) && holds(ahead.first());
                (is_frontier.then_some(0), rest)
            }
            [b'%', b'f', ..] => return Err(Fault::located("missing '[' after '%f' in pattern")),
            [b'%', digit @ b'0'..=b'9', rest @ ..] => {
                let earlier = self.closed_capture(*digit, place.unclosed)?;
                meter(earlier.map_or(0, <[u8]>::len))?;
                let repeated = earlier.filter(|earlier| ahead.starts_with(earlier));
                (repeated.map(<[u8]>::len), rest)
            }
            _ => return self.advance_by_class(place, meter),
        };
        place.pattern = rest;
        place.at += width.unwrap_or(0);
        Ok(width.is_some())
    }

    #[inline(always)]
    fn advance_by_class(
        &mut self,
        place: &mut Place<'a>,
        meter: &mut impl Meter,
    ) -> LuaResult<bool> {
        let (class, rest) = Class::take(place.pattern)?;
        let start = place.at;
        let once = usize::from((self.text.get(start)).is_some_and(|&byte| class.accepts(byte)));
        let [mark @ (b'?' | b'*' | b'+' | b'-'), after @ ..] = rest else {
            (place.pattern, place.at) = (rest, start + once);
            return Ok(once == 1);
        };
        place.pattern = after;
        if once == 0 {
            return Ok(*mark != b'+');
        }
        if *mark == b'-' {
            return self.offer(*place, Retry::LongerBy(class)).map(|()| true);
        }
        place.at += 1;
        if *mark != b'?' {
            place.at += self.span(class, place.at, true, meter)?;
        }
        let shortest = start + usize::from(*mark == b'+');
        if place.at > shortest {
            self.offer(*place, Retry::ShorterDownTo(shortest))?;
        }
        Ok(true)
    }

    #[inline(always)]
    fn offer(&mut self, place: Place<'a>, retry: Retry<'a>) -> LuaResult {
        if self.choices.len() == MAX_CHOICES {
            return Err(Fault::located("pattern too complex"));
        }
        self.choices.push(Choice {
            place,
            captures: self.captures.len(),
            retry,
        });
        Ok(())
    }

    /// Takes the latest choice another way.
    #[inline(always)]
    fn backtrack(&mut self, meter: &mut impl Meter) -> LuaResult<Option<Place<'a>>> {
        while let Some(choice) = self.choices.last_mut() {
            let at = &mut choice.place.at;
            match choice.retry {
                Retry::ShorterDownTo(shortest) if *at > shortest => *at -= 1,
                Retry::LongerBy(class)
                    if self.text.get(*at).is_some_and(|&byte| class.accepts(byte)) =>
                {
                    meter(class.cost())?;
                    *at += 1;
                }
                _ => {
                    self.choices.pop();
                    continue;
                }
            }
            self.captures.truncate(choice.captures);
            return Ok(Some(choice.place));
        }
        Ok(None)
    }

    /// Starts a capture, and gives its index.
    #[inline]
    fn open(&mut self, bounds: Bounds) -> LuaResult<usize> {
        match self.captures.try_push(bounds) {
            Ok(()) => Ok(self.captures.len() - 1),
            Err(_) => Err(Fault::located("too many captures")),
        }
    }

    /// The text that `%1` and its kin repeat. A position has none, and never matches.
    fn closed_capture(&self, digit: u8, unclosed: u32) -> LuaResult<Option<&'a [u8]>> {
        let index = usize::from(digit.wrapping_sub(b'1'));
        match self.captures.get(index) {
            Some(&(start, end)) if unclosed >> index & 1 == 0 => {
                Ok(end.map(|end| &self.text[start..end]))
            }
            _ => Err(Fault::located("invalid capture index")),
        }
    }
}

/// The length of the bracketed stretch that `text` starts with.
fn balanced(
    text: &[u8],
    opener: u8,
    closer: u8,
    meter: &mut impl Meter,
) -> LuaResult<Option<usize>> {
    let Some(inside) = text.strip_prefix(&[opener]) else {
        return Ok(None);
    };
    let mut depth = 1_usize;
    let end = inside.iter().position(|&byte| {
        match byte == closer {
            true => depth -= 1,
            false => depth += usize::from(byte == opener),
        }
        depth == 0
    });
    meter(end.unwrap_or(inside.len()))?;
    Ok(end.map(|end| end + 2))
}
