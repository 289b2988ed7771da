//! Borrowed listpacks, and the validation that untrusted bytes pass to become one.

use byteorder::{ByteOrder, LittleEndian};

use super::{
    ALWAYS_PORTABLE_SIZE, Encoded, HEADER_SIZE, Iter, OVERHEAD, TERMINATOR, UNKNOWN_COUNT, entry,
};

/// Why some bytes are not a listpack. Offsets count from its first byte.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListpackError {
    #[error("listpack of {size} bytes is too short for a header and a terminator")]
    TooShort { size: usize },
    #[error("listpack header gives {declared} bytes, but there are {actual}")]
    WrongSize { declared: usize, actual: usize },
    #[error("listpack does not end with a terminator")]
    Unterminated,
    #[error("listpack entry at byte {offset} has an unknown encoding or runs past the end")]
    BadEntry { offset: usize },
    #[error("listpack entry at byte {offset} has a wrong back-length")]
    BadBackLength { offset: usize },
    #[error("listpack header gives {declared} elements, but there are {actual}")]
    WrongCount { declared: usize, actual: usize },
}

/// A valid listpack, which may be encoded in ways that we would not write.
#[derive(Clone, Copy, Debug)]
pub struct ListpackRef<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) canonical: bool,
}

impl<'a> ListpackRef<'a> {
    /// Checks the header and every entry, so that no later walk can fail.
    pub fn validate(bytes: &'a [u8]) -> Result<Self, ListpackError> {
        let size = bytes.len();
        if size < OVERHEAD {
            return Err(ListpackError::TooShort { size });
        }
        let declared = LittleEndian::read_u32(bytes) as usize;
        if declared != size {
            return Err(ListpackError::WrongSize {
                declared,
                actual: size,
            });
        }
        if bytes[size - 1] != TERMINATOR {
            return Err(ListpackError::Unterminated);
        }

        let mut rest = &bytes[HEADER_SIZE..size - 1];
        let mut actual = 0;
        let mut canonical = true;
        while !rest.is_empty() {
            let offset = size - 1 - rest.len();
            let (element, content_size) =
                entry::decode(rest).ok_or(ListpackError::BadEntry { offset })?;
            let (after, shortest) = pass_back_length(&rest[content_size..], content_size)
                .ok_or(ListpackError::BadBackLength { offset })?;
            canonical &= shortest && Encoded::new(element).has_tag_and_size(rest[0], content_size);
            rest = after;
            actual += 1;
        }

        let declared = usize::from(LittleEndian::read_u16(&bytes[4..]));
        if declared != actual && declared != UNKNOWN_COUNT {
            return Err(ListpackError::WrongCount { declared, actual });
        }
        canonical &= declared == actual.min(UNKNOWN_COUNT);
        Ok(Self { bytes, canonical })
    }

    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// The bytes between the header and the terminator.
    #[inline]
    pub fn entries(self) -> &'a [u8] {
        &self.bytes[HEADER_SIZE..self.bytes.len() - 1]
    }

    /// The number of elements. From 65,535 on, this walks them.
    #[inline]
    pub fn len(self) -> usize {
        match usize::from(LittleEndian::read_u16(&self.bytes[4..])) {
            UNKNOWN_COUNT => self.iter().count(),
            count => count,
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.bytes.len() == OVERHEAD
    }

    #[inline]
    pub fn iter(self) -> Iter<'a> {
        Iter::over(self.entries())
    }

    /// Whether no element's text is longer than `limit`.
    pub fn all_fit(self, limit: usize) -> bool {
        self.iter().all(|element| element.fits(limit))
    }

    /// Whether these are exactly the bytes that we would write for these elements.
    pub fn is_canonical(self) -> bool {
        self.canonical
    }

    /// Whether every server can read it. For entries of three exact sizes, Redis up to 7.4 and
    /// later servers disagree on the back-length, and each aborts on the other's form.
    pub fn is_portable(self) -> bool {
        let mut rest = self.entries();
        while rest.len() > ALWAYS_PORTABLE_SIZE
            && let Some((_, content_size)) = entry::decode(rest)
        {
            if entry::has_two_forms(content_size) {
                return false;
            }
            rest = &rest[entry::with_back_length(rest, content_size)..];
        }
        true
    }

    /// A copy for the servers whose back-lengths are `padded` at those sizes, or for the others.
    pub fn with_back_lengths(self, padded: bool) -> Vec<u8> {
        let mut copy = self.bytes[..HEADER_SIZE].to_vec();
        let mut rest = self.entries();
        while let Some((_, content_size)) = entry::decode(rest) {
            copy.extend_from_slice(&rest[..content_size]);
            let is_padded = padded && entry::has_two_forms(content_size);
            copy.extend(is_padded.then_some(0));
            let continued = if is_padded { 0x80 } else { 0 };
            copy.extend(entry::back_length_of(content_size).map(|digit| digit | continued));
            rest = &rest[entry::with_back_length(rest, content_size)..];
        }
        copy.push(TERMINATOR);
        let size = copy.len();
        super::write_header(&mut copy, size, self.len());
        copy
    }
}

/// Gives what follows the back-length that starts `bytes`, and whether it had the shortest form.
#[inline]
fn pass_back_length(bytes: &[u8], content_size: usize) -> Option<(&[u8], bool)> {
    let (&first, after) = bytes.split_first()?;
    if content_size < 128 {
        return (usize::from(first) == content_size).then_some((after, true));
    }
    let padded = first == 0 && entry::has_two_forms(content_size);
    let expected = entry::back_length_of(content_size);
    let (found, after) = if padded { after } else { bytes }.split_at_checked(expected.len())?;
    let continued = if padded { 0x80 } else { 0 };
    let matches = expected
        .map(|digit| digit | continued)
        .eq(found.iter().copied());
    matches.then_some((after, !padded))
}
