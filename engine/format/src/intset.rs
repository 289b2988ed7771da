//! Intsets: distinct integers in rising order, the same in memory as in RDB.
//!
//! An intset is a 32-bit width (2, 4 or 8), a 32-bit count, and the members, all little-endian.

use std::cmp::Ordering;

use byteorder::{ByteOrder, LittleEndian};

use crate::slack;

pub const HEADER_SIZE: usize = 8;

/// Why some bytes are not an intset.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IntsetError {
    #[error("intset of {size} bytes is too short for a header")]
    TooShort { size: usize },
    #[error("intset members cannot be {width} bytes wide")]
    BadWidth { width: usize },
    #[error("intset header gives {declared} bytes of members, but there are {actual}")]
    WrongSize { declared: usize, actual: usize },
    #[error("intset members are repeated or out of order")]
    Unordered,
}

/// A valid intset.
#[derive(Clone, Copy, Debug)]
pub struct IntsetRef<'a> {
    bytes: &'a [u8],
}

impl<'a> IntsetRef<'a> {
    /// Checks the header and the order of the members. An empty intset passes.
    pub fn validate(bytes: &'a [u8]) -> Result<Self, IntsetError> {
        let too_short = IntsetError::TooShort { size: bytes.len() };
        let actual = bytes.len().checked_sub(HEADER_SIZE).ok_or(too_short)?;
        let view = Self { bytes };
        let width = view.width();
        if !matches!(width, 2 | 4 | 8) {
            return Err(IntsetError::BadWidth { width });
        }
        let declared = view.len().saturating_mul(width);
        if declared != actual {
            return Err(IntsetError::WrongSize { declared, actual });
        }
        if !view.iter().is_sorted_by(|left, right| left < right) {
            return Err(IntsetError::Unordered);
        }
        Ok(view)
    }

    pub fn as_bytes(self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    fn width(self) -> usize {
        LittleEndian::read_u32(self.bytes) as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        LittleEndian::read_u32(&self.bytes[4..]) as usize
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn iter(self) -> Iter<'a> {
        Iter(self.bytes[HEADER_SIZE..].chunks_exact(self.width()))
    }

    /// The index of `value`, or the one at which it belongs.
    #[inline]
    fn search(self, value: i64) -> Result<usize, usize> {
        let members = &self.bytes[HEADER_SIZE..];
        let order = |member: &[u8]| -> Ordering { read_member(member).cmp(&value) };
        match self.width() {
            2 => members
                .as_chunks::<2>()
                .0
                .binary_search_by(|member| order(member)),
            4 => members
                .as_chunks::<4>()
                .0
                .binary_search_by(|member| order(member)),
            _ => members
                .as_chunks::<8>()
                .0
                .binary_search_by(|member| order(member)),
        }
    }
}

#[inline]
fn read_member(member: &[u8]) -> i64 {
    match member.len() {
        2 => LittleEndian::read_i16(member).into(),
        4 => LittleEndian::read_i32(member).into(),
        _ => LittleEndian::read_i64(member),
    }
}

fn width_of(value: i64) -> usize {
    match value {
        -0x8000..=0x7FFF => 2,
        -0x8000_0000..=0x7FFF_FFFF => 4,
        _ => 8,
    }
}

/// The members of an intset, in rising order.
#[derive(Clone, Debug)]
pub struct Iter<'a>(std::slice::ChunksExact<'a, u8>);

impl Iterator for Iter<'_> {
    type Item = i64;

    #[inline]
    fn next(&mut self) -> Option<i64> {
        self.0.next().map(read_member)
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<i64> {
        self.0.nth(skipped).map(read_member)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Iter<'_> {}

/// An owned intset. The caller keeps it below 2³² members.
#[derive(Clone, Debug)]
pub struct Intset {
    /// The intset, then slack.
    buffer: Box<[u8]>,
}

impl Intset {
    pub fn new() -> Self {
        Self::from_sorted(&[])
    }

    fn from_sorted(members: &[i64]) -> Self {
        let extremes = members.first().into_iter().chain(members.last());
        let width = extremes.map(|&member| width_of(member)).max().unwrap_or(2);
        let capacity = slack::size_class(HEADER_SIZE + members.len() * width);
        let mut intset = Self {
            buffer: vec![0; capacity].into(),
        };
        LittleEndian::write_u32(&mut intset.buffer, width as u32);
        intset.set_len(members.len());
        for (slot, &member) in intset.buffer[HEADER_SIZE..]
            .chunks_exact_mut(width)
            .zip(members)
        {
            LittleEndian::write_int(slot, member, width);
        }
        intset
    }

    fn set_len(&mut self, len: usize) {
        let len = u32::try_from(len).expect("callers bound the size of an intset");
        LittleEndian::write_u32(&mut self.buffer[4..], len);
    }

    #[inline]
    pub fn view(&self) -> IntsetRef<'_> {
        let header = IntsetRef {
            bytes: &self.buffer,
        };
        IntsetRef {
            bytes: &self.buffer[..HEADER_SIZE + header.len() * header.width()],
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.view().bytes
    }

    pub fn heap_bytes(&self) -> usize {
        self.buffer.len()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.view().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        self.view().iter()
    }

    #[inline]
    pub fn contains(&self, value: i64) -> bool {
        self.view().search(value).is_ok()
    }

    /// Whether `value` was new.
    pub fn insert(&mut self, value: i64) -> bool {
        let view = self.view();
        let Err(index) = view.search(value) else {
            return false;
        };
        let (len, width, used) = (view.len(), view.width(), view.bytes.len());
        if width_of(value) > width {
            *self = self.iter().chain([value]).collect();
            return true;
        }
        let start = HEADER_SIZE + index * width;
        slack::resize_span(&mut self.buffer, used, start..start, width);
        LittleEndian::write_int(&mut self.buffer[start..], value, width);
        self.set_len(len + 1);
        true
    }

    /// Whether `value` was there.
    pub fn remove(&mut self, value: i64) -> bool {
        let view = self.view();
        let Ok(index) = view.search(value) else {
            return false;
        };
        let (len, width, used) = (view.len(), view.width(), view.bytes.len());
        let start = HEADER_SIZE + index * width;
        slack::resize_span(&mut self.buffer, used, start..start + width, 0);
        self.set_len(len - 1);
        true
    }
}

impl Default for Intset {
    fn default() -> Self {
        Self::new()
    }
}

impl From<IntsetRef<'_>> for Intset {
    fn from(view: IntsetRef<'_>) -> Self {
        Self {
            buffer: slack::copy_of(view.bytes),
        }
    }
}

impl FromIterator<i64> for Intset {
    /// Takes values in any order, and drops repeats.
    fn from_iter<I: IntoIterator<Item = i64>>(values: I) -> Self {
        let mut members: Vec<i64> = values.into_iter().collect();
        members.sort_unstable();
        members.dedup();
        Self::from_sorted(&members)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn edits_agree_with_an_ordered_set() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut intset = Intset::new();
        let mut model = BTreeSet::new();
        for step in 0..3000 {
            let value = rng.i64(-20..20) << [0, 20, 50][rng.usize(..=step / 1000)];
            assert_eq!(intset.contains(value), model.contains(&value));
            if rng.bool() {
                assert_eq!(intset.insert(value), model.insert(value));
            } else {
                assert_eq!(intset.remove(value), model.remove(&value));
            }
            let view = IntsetRef::validate(intset.as_bytes()).unwrap();
            assert!(view.iter().eq(model.iter().copied()));
        }
    }

    #[test]
    fn damage_is_refused_by_cause() {
        let refusal = |bytes: &[u8]| IntsetRef::validate(bytes).unwrap_err();
        assert_eq!(refusal(b"\x02\0\0"), IntsetError::TooShort { size: 3 });
        assert_eq!(
            refusal(b"\0\0\0\0\0\0\0\0"),
            IntsetError::BadWidth { width: 0 }
        );
        let wrong_size = IntsetError::WrongSize {
            declared: 4,
            actual: 2,
        };
        assert_eq!(refusal(b"\x02\0\0\0\x02\0\0\0\x01\0"), wrong_size);
        assert_eq!(
            refusal(b"\x02\0\0\0\x02\0\0\0\x01\0\x01\0"),
            IntsetError::Unordered
        );
    }
}
