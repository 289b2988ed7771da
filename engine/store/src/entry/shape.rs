//! Where the parts of an entry lie, and how its first bytes say so.
//!
//! ```text
//! short: code (1) | access (3) | key | [expiry (8)] | string | [padding, ending in its own length]
//! long:  code (1) | access (3) | payload (2) | key length (1) | [long key length (4)]
//!        | key | [expiry (8)] | string, or padding and a `Value`
//! ```
//!
//! The short form is for small keys with small strings, where each byte of header is 2% of a
//! server's memory. Its code holds the key's length, how many more words the string needs, and
//! whether it leaves padding. Whether there is an expiry is known from the entry's word.

use std::alloc::Layout;

use crate::value::Value;

pub(super) const ALIGN: usize = 8;
pub(super) const ACCESS_AT: usize = 1;
/// Longer strings get their own allocation, so that RENAME and EXPIRE do not copy them.
pub(super) const INLINE_LIMIT: usize = 4096;

const SHORT_HEADER_LEN: usize = 4;
const LONGEST_SHORT_KEY: usize = 30;
const KEY_LEN_SHIFT: u32 = 3;
const WORDS_MASK: u8 = 0b11;
const IS_PADDED: u8 = 0b100;

const LONG_FORM: u8 = u8::MAX;
const PAYLOAD_AT: usize = 4;
const HOLDS_VALUE: u16 = u16::MAX;
const KEY_LEN_AT: usize = 6;
const LONG_HEADER_LEN: usize = 7;
const LONG_KEY: u8 = u8::MAX;

const _: () = assert!(align_of::<Value>() <= ALIGN && size_of::<Value>() <= 32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub key_at: usize,
    pub key_len: usize,
    /// After the key and any expiry.
    pub payload_at: usize,
    /// `None` for a `Value`.
    pub inline_len: Option<usize>,
}

/// The words that `len` bytes from `at` on need beyond the one that they start in.
#[inline]
fn words_added(at: usize, len: usize) -> usize {
    (at + len).div_ceil(ALIGN) - at.div_ceil(ALIGN)
}

impl Shape {
    /// `inline_len` is at most `INLINE_LIMIT`.
    #[inline]
    pub fn new(key_len: usize, has_expiry: bool, inline_len: Option<usize>) -> Self {
        let is_small = |len| words_added(SHORT_HEADER_LEN + key_len, len) <= WORDS_MASK.into();
        let key_at = match key_len {
            ..=LONGEST_SHORT_KEY if inline_len.is_some_and(is_small) => SHORT_HEADER_LEN,
            _ => LONG_HEADER_LEN + 4 * usize::from(key_len >= LONG_KEY.into()),
        };
        Self {
            key_at,
            key_len,
            payload_at: key_at + key_len + 8 * usize::from(has_expiry),
            inline_len,
        }
    }

    /// Where the key starts, and its length.
    ///
    /// # Safety
    /// `start` must be a live allocation on which `write` has been called.
    #[inline]
    pub unsafe fn key_at(start: *const u8) -> (usize, usize) {
        // SAFETY: each read is of a field that the one before it says is there.
        unsafe {
            match start.read() {
                LONG_FORM => match start.add(KEY_LEN_AT).read() {
                    LONG_KEY => {
                        let len = start.add(LONG_HEADER_LEN).cast::<u32>().read_unaligned();
                        (LONG_HEADER_LEN + 4, len as usize)
                    }
                    len => (LONG_HEADER_LEN, len.into()),
                },
                code => (SHORT_HEADER_LEN, usize::from(code >> KEY_LEN_SHIFT)),
            }
        }
    }

    /// # Safety
    /// As for `key_at`, and `has_expiry` must be what the shape was made with.
    #[inline]
    pub unsafe fn read(start: *const u8, has_expiry: bool) -> Self {
        // SAFETY: the code says which fields were written, and how long the allocation is.
        unsafe {
            let (key_at, key_len) = Self::key_at(start);
            let payload_at = key_at + key_len + 8 * usize::from(has_expiry);
            let inline_len = match start.read() {
                LONG_FORM => match start.add(PAYLOAD_AT).cast::<u16>().read() {
                    HOLDS_VALUE => None,
                    len => Some(len.into()),
                },
                code => {
                    let end = (payload_at.div_ceil(ALIGN) + usize::from(code & WORDS_MASK)) * ALIGN;
                    let padding = start.add(end - 1).read() * u8::from(code & IS_PADDED != 0);
                    Some(end - usize::from(padding) - payload_at)
                }
            };
            Self {
                key_at,
                key_len,
                payload_at,
                inline_len,
            }
        }
    }

    /// Writes what `read` reads, and an access field of zero. The key and the payload come after.
    ///
    /// # Safety
    /// `start` must be an allocation of `layout()`, and the key shorter than 4 GiB.
    #[inline]
    pub unsafe fn write(self, start: *mut u8) {
        // SAFETY: each write stays within the part that the layout reserves for it.
        unsafe {
            let code = if let (SHORT_HEADER_LEN, Some(len)) = (self.key_at, self.inline_len) {
                let end = self.layout().size();
                let padding = (end - self.payload_at - len) as u8;
                // With no padding, this byte is written again as part of something else.
                start.add(end - 1).write(padding);
                (self.key_len as u8) << KEY_LEN_SHIFT
                    | if padding > 0 { IS_PADDED } else { 0 }
                    | words_added(self.payload_at, len) as u8
            } else {
                let payload = self.inline_len.map_or(HOLDS_VALUE, |len| len as u16);
                start.add(PAYLOAD_AT).cast::<u16>().write(payload);
                let key_len = self.key_len.min(LONG_KEY.into()) as u8;
                start.add(KEY_LEN_AT).write(key_len);
                if key_len == LONG_KEY {
                    let place = start.add(LONG_HEADER_LEN).cast::<u32>();
                    place.write_unaligned(self.key_len as u32);
                }
                LONG_FORM
            };
            start.cast::<[u8; 4]>().write([code, 0, 0, 0]);
        }
    }

    #[inline]
    pub fn value_at(self) -> usize {
        self.payload_at.next_multiple_of(ALIGN)
    }

    #[inline]
    pub fn layout(self) -> Layout {
        let size = match self.inline_len {
            Some(len) => self.payload_at + len,
            None => self.value_at() + size_of::<Value>(),
        };
        Layout::from_size_align(size.next_multiple_of(ALIGN), ALIGN)
            .expect("a key is shorter than 4 GiB")
    }
}
