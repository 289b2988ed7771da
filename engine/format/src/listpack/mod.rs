//! Listpacks: a sequence of strings and integers in one run of bytes, the same in memory as in RDB.
//!
//! A listpack is a 32-bit total size, a 16-bit element count, the entries, and a terminator.
//!
//! Invariant: an owned [`Listpack`] is canonical, so two elements are equal exactly when their
//! entries are, and a search never decodes. A foreign listpack that is not canonical (`"12"` held
//! as a string, say) is re-encoded on its way in.

mod builder;
mod element;
mod entry;
mod iter;
#[cfg(test)]
mod tests;
mod view;

use byteorder::{ByteOrder, LittleEndian};

pub use self::builder::ListpackBuilder;
pub use self::element::{Element, Text};
pub use self::entry::Encoded;
pub use self::iter::{Iter, Position};
pub use self::view::{ListpackError, ListpackRef};
use crate::slack;

const HEADER_SIZE: usize = 6;
const TERMINATOR: u8 = 0xFF;
/// The count field sticks here, meaning "walk to count".
const UNKNOWN_COUNT: usize = 0xFFFF;
/// The size of an empty listpack.
pub const OVERHEAD: usize = HEADER_SIZE + 1;
/// Collections leave this encoding at this size whatever their thresholds, well short of the
/// 4 GiB that the header can express.
pub const MAX_SIZE: usize = 1 << 30;
/// A listpack of up to this size has no room for an entry on which servers disagree.
pub const ALWAYS_PORTABLE_SIZE: usize = 0x3FFF;

#[inline]
fn write_header(bytes: &mut [u8], size: usize, count: usize) {
    let size = u32::try_from(size).expect("callers keep a listpack below 4 GiB");
    LittleEndian::write_u32(bytes, size);
    LittleEndian::write_u16(&mut bytes[4..], count.min(UNKNOWN_COUNT) as u16);
}

/// An owned, canonical listpack.
#[derive(Clone)]
pub struct Listpack {
    /// The listpack, then slack.
    buffer: Box<[u8]>,
}

impl Listpack {
    pub fn new() -> Self {
        Self {
            buffer: slack::copy_of(&[OVERHEAD as u8, 0, 0, 0, 0, 0, TERMINATOR]),
        }
    }

    #[inline]
    pub fn view(&self) -> ListpackRef<'_> {
        ListpackRef {
            bytes: self.as_bytes(),
            canonical: true,
        }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer[..LittleEndian::read_u32(&self.buffer) as usize]
    }

    pub fn heap_bytes(&self) -> usize {
        self.buffer.len()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.view().len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.view().is_empty()
    }

    /// Whether about `bytes` more would keep it within [`MAX_SIZE`].
    #[inline]
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.as_bytes().len().saturating_add(bytes) <= MAX_SIZE
    }

    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        self.view().iter()
    }

    #[inline]
    pub fn iter_from(&self, from: Position) -> Iter<'_> {
        self.iter_between(from, self.end())
    }

    #[inline]
    pub fn iter_between(&self, from: Position, to: Position) -> Iter<'_> {
        Iter::between(self.view().entries(), from, to)
    }

    /// After the last entry.
    #[inline]
    pub fn end(&self) -> Position {
        Position(self.as_bytes().len() - OVERHEAD)
    }

    /// Just before element `index`, or the end if there is none. Walks from the nearer end.
    #[inline]
    pub fn position_of(&self, index: usize) -> Position {
        self.iter().position_of(index, self.len())
    }

    /// `count` elements on from `from`, or the end.
    #[inline]
    pub fn advance(&self, from: Position, count: usize) -> Position {
        let mut iter = self.iter_from(from);
        iter.advance(count);
        iter.front_position()
    }

    /// The element just after `at`.
    #[inline]
    pub fn get(&self, at: Position) -> Option<Element<'_>> {
        self.iter_from(at).next()
    }

    /// Finds `needle` among elements 0, `stride`, 2 × `stride` and so on.
    #[inline]
    pub fn find<'a>(&self, needle: impl Into<Element<'a>>, stride: usize) -> Option<Position> {
        let mut iter = self.iter();
        iter.seek(&Encoded::new(needle), stride)
            .then(|| iter.front_position())
    }

    #[inline]
    pub fn push<'a>(&mut self, element: impl Into<Element<'a>>) {
        self.insert(self.end(), [element.into()]);
    }

    /// Appends several elements, growing once.
    #[inline]
    pub fn extend<'a>(&mut self, elements: impl Iterator<Item = Element<'a>> + Clone) {
        let encoded = elements.map(Encoded::new);
        let added = encoded.clone().map(|entry| entry.size()).sum();
        let used = self.as_bytes().len();
        let (mut cursor, mut count) = (used - 1, self.stated_count());
        let size = slack::resize_span(&mut self.buffer, used, cursor..cursor, added);
        encoded.for_each(|entry| {
            entry.write(&mut self.buffer[cursor..][..entry.size()]);
            cursor += entry.size();
            count += 1;
        });
        write_header(&mut self.buffer, size, count);
    }

    /// The header's count, which is as good as the true one for an edit that cannot lower it.
    #[inline]
    fn stated_count(&self) -> usize {
        LittleEndian::read_u16(&self.buffer[4..]).into()
    }

    #[inline]
    pub fn insert<const N: usize>(&mut self, at: Position, elements: [Element<'_>; N]) {
        self.splice(at, 0, &elements.map(Encoded::new));
    }

    #[inline]
    pub fn replace<'a>(&mut self, at: Position, element: impl Into<Element<'a>>) {
        self.splice(at, 1, &[Encoded::new(element)]);
    }

    #[inline]
    pub fn remove(&mut self, at: Position, count: usize) {
        self.splice(at, count, &[]);
    }

    /// Puts `inserted` in place of the `removed` elements after `at`, which must exist.
    pub fn splice(&mut self, at: Position, removed: usize, inserted: &[Encoded<'_>]) {
        let count = match inserted.len().checked_sub(removed) {
            Some(gained) => self.stated_count() + gained,
            None => self.len() - removed + inserted.len(),
        };
        let span = HEADER_SIZE + at.0..HEADER_SIZE + self.advance(at, removed).0;
        let mut cursor = span.start;
        let used = self.as_bytes().len();
        let new_len = inserted.iter().map(Encoded::size).sum();
        let size = slack::resize_span(&mut self.buffer, used, span, new_len);
        for encoded in inserted {
            encoded.write(&mut self.buffer[cursor..][..encoded.size()]);
            cursor += encoded.size();
        }
        write_header(&mut self.buffer, size, count);
    }

    /// Keeps the elements that `keep` accepts, in one pass.
    pub fn retain(&mut self, mut keep: impl FnMut(Element<'_>) -> bool) {
        let used = self.as_bytes().len();
        let (mut read, mut written, mut count) = (HEADER_SIZE, HEADER_SIZE, 0);
        while let Some((element, content_size)) = entry::decode(&self.buffer[read..used - 1]) {
            let size = entry::with_back_length(&self.buffer[read..], content_size);
            if keep(element) {
                self.buffer.copy_within(read..read + size, written);
                written += size;
                count += 1;
            }
            read += size;
        }
        let size = slack::resize_span(&mut self.buffer, used, written..read, 0);
        write_header(&mut self.buffer, size, count);
    }
}

impl Default for Listpack {
    fn default() -> Self {
        Self::new()
    }
}

impl From<ListpackRef<'_>> for Listpack {
    /// One copy, unless the bytes need to be made canonical.
    #[inline]
    fn from(view: ListpackRef<'_>) -> Self {
        if view.canonical {
            Self {
                buffer: slack::copy_of(view.bytes),
            }
        } else {
            view.iter().collect()
        }
    }
}

impl std::fmt::Debug for Listpack {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
