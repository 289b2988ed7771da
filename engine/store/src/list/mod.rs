//! Lists: one listpack while small, then a deque of chunks.

mod chunk;
mod chunked;
mod footprint;
mod limit;
mod nodes;
#[cfg(test)]
mod tests;
mod walk;

use holdfast_format::listpack::{Element, Listpack, Position};

use self::chunked::Chunked;
pub(crate) use self::footprint::footprint;
use self::limit::Limit;
pub use self::nodes::{ListBuilder, Node, Nodes};
use self::walk::Needle;
pub use self::walk::Walk;
use crate::{Collection, Thresholds};

/// One end of a list. Commands call the head "left".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Head,
    Tail,
}

impl End {
    #[inline]
    fn next_of<I: DoubleEndedIterator>(self, items: &mut I) -> Option<I::Item> {
        match self {
            Self::Head => items.next(),
            Self::Tail => items.next_back(),
        }
    }
}

/// A sequence of strings.
#[derive(Clone, Debug)]
pub struct List(Form);

#[derive(Clone, Debug)]
enum Form {
    Compact(Listpack),
    Chunked(Box<Chunked>),
}

impl List {
    /// From head to tail.
    #[inline]
    pub fn iter(&self) -> Walk<'_> {
        self.walk(End::Head, 0)
    }

    /// Walks inwards from `end`, after passing over `skipped` elements.
    #[inline]
    pub fn walk(&self, end: End, skipped: usize) -> Walk<'_> {
        let len = self.len();
        let entries = match (&self.0, end) {
            _ if skipped >= len => Default::default(),
            (Form::Chunked(chunked), _) => return chunked.walk(end, skipped),
            (Form::Compact(listpack), End::Head) => {
                listpack.iter_from(listpack.position_of(skipped))
            }
            (Form::Compact(listpack), End::Tail) => {
                listpack.iter_between(Position::START, listpack.position_of(len - skipped))
            }
        };
        Walk::new(end, entries, Default::default())
    }

    pub fn get(&self, index: usize) -> Option<Element<'_>> {
        self.walk(End::Head, index).next()
    }

    /// Pushes each of `values` in turn.
    #[inline]
    pub fn push(&mut self, end: End, values: &[&[u8]], thresholds: &Thresholds) {
        let limit = Limit::new(thresholds);
        self.make_room(values, limit);
        let values = values.iter().map(|&value| value.into());
        match (&mut self.0, end) {
            (Form::Compact(listpack), End::Head) => {
                values.for_each(|value| listpack.insert(Position::START, [value]));
            }
            (Form::Compact(listpack), End::Tail) => listpack.extend(values),
            (Form::Chunked(chunked), _) => values.for_each(|value| chunked.push(end, value, limit)),
        }
    }

    /// Drops up to `count` elements at `end`.
    #[inline]
    pub fn discard(&mut self, end: End, count: usize, thresholds: &Thresholds) {
        match &mut self.0 {
            Form::Compact(listpack) => {
                let count = count.min(listpack.len());
                let first = if end == End::Head {
                    0
                } else {
                    listpack.len() - count
                };
                listpack.remove(listpack.position_of(first), count);
            }
            Form::Chunked(chunked) => chunked.discard(end, count),
        }
        self.compact_if_small(Limit::new(thresholds));
    }

    /// Inserts before element `index`, or at the tail if there is none.
    pub fn insert(&mut self, index: usize, value: &[u8], thresholds: &Thresholds) {
        if index >= self.len() {
            return self.push(End::Tail, &[value], thresholds);
        }
        let limit = Limit::new(thresholds);
        self.make_room(&[value], limit);
        match &mut self.0 {
            Form::Compact(listpack) => listpack.insert(listpack.position_of(index), [value.into()]),
            Form::Chunked(chunked) => chunked.insert(index, value.into(), limit),
        }
    }

    /// Replaces element `index`, which must exist.
    pub fn set(&mut self, index: usize, value: &[u8], thresholds: &Thresholds) {
        let limit = Limit::new(thresholds);
        self.make_room(&[value], limit);
        match &mut self.0 {
            Form::Compact(listpack) => listpack.replace(listpack.position_of(index), value),
            Form::Chunked(chunked) => chunked.set(index, value.into(), limit),
        }
        self.compact_if_small(limit);
    }

    /// Removes up to `most` elements equal to `value`, those nearest `end` first, and counts them.
    pub fn remove_equal(
        &mut self,
        value: &[u8],
        end: End,
        most: usize,
        thresholds: &Thresholds,
    ) -> usize {
        let limit = Limit::new(thresholds);
        let needle = Needle::new(value);
        let removed = match &mut self.0 {
            _ if most == 0 => 0,
            Form::Compact(listpack) => {
                let mut positions = Vec::new();
                needle.positions_last_first(listpack.iter(), end, most, &mut positions);
                positions
                    .iter()
                    .for_each(|&position| listpack.remove(position, 1));
                positions.len()
            }
            Form::Chunked(chunked) => chunked.remove_equal(&needle, end, most, limit),
        };
        self.compact_if_small(limit);
        removed
    }

    #[inline]
    fn make_room(&mut self, values: &[&[u8]], limit: Limit) {
        let Form::Compact(listpack) = &self.0 else {
            return;
        };
        let added: usize = values.iter().map(|value| value.len()).sum();
        if !limit.admits(
            listpack.len() + values.len(),
            listpack.view().entries().len() + added,
        ) {
            let mut chunked = Box::<Chunked>::default();
            chunked.append(listpack.view(), limit);
            self.0 = Form::Chunked(chunked);
        }
    }

    #[inline]
    fn compact_if_small(&mut self, limit: Limit) {
        if let Form::Chunked(chunked) = &self.0
            && let Some(listpack) =
                chunked.to_listpack_if(|count, bytes| limit.is_well_within(count, bytes))
        {
            self.0 = Form::Compact(listpack);
        }
    }
}

impl Default for List {
    fn default() -> Self {
        Self(Form::Compact(Listpack::new()))
    }
}

impl Collection for List {
    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Form::Compact(listpack) => listpack.len(),
            Form::Chunked(chunked) => chunked.len(),
        }
    }

    fn encoding(&self) -> &'static str {
        match &self.0 {
            Form::Compact(_) => "listpack",
            Form::Chunked(_) => "quicklist",
        }
    }

    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Compact(listpack) => listpack.heap_bytes(),
            Form::Chunked(chunked) => chunked.heap_bytes(),
        }
    }
}
