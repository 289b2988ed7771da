//! A key and what it holds, in one allocation behind one machine word.
//!
//! Invariant: the low 45 bits of the word, times eight, are the address of a live allocation that
//! this entry alone owns, laid out exactly as its `Shape` says. The bits above belong to
//! the table that holds the entry, so that a probe or a resize need not follow the pointer.
//!
//! Tested by `behaves_like_a_plain_struct`.

#![allow(unsafe_code)]

mod shape;

use std::alloc;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::{ptr, slice};

use crate::footprint::allocation;
use crate::value::{RawString, Stored, Value, ValueRef};
use shape::{ACCESS_AT, ALIGN, INLINE_LIMIT, Shape};

/// The width of the hash fragment that a table keeps in the word.
pub(crate) const TAG_BITS: u32 = 18;
pub(crate) const TAG_SHIFT: u32 = u64::BITS - TAG_BITS;
/// Says that the entry has an expiry. It is in the word so that a sweep skips the others unread.
const VOLATILE: u64 = 1 << (TAG_SHIFT - 1);
const ADDRESS_MASK: u64 = VOLATILE - 1;

/// A key with its value and expiry. Large hashes, sets and sorted sets keep their elements in
/// entries too.
pub struct Entry {
    word: NonZeroU64,
}

/// Where an entry lies, without owning it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address(NonZeroU64);

impl Address {
    fn pointer(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.0.get() as usize)
    }

    /// The entry's key.
    ///
    /// # Safety
    /// The entry must stay alive at this address for `'a`. An entry moves only when it is
    /// renamed, gains or loses its expiry, or its string changes length or is made raw.
    #[inline]
    pub unsafe fn key<'a>(self) -> &'a [u8] {
        // SAFETY: the caller keeps the entry alive, and a key is never written after creation.
        unsafe {
            let (at, len) = Shape::key_at(self.pointer());
            slice::from_raw_parts(self.pointer().add(at), len)
        }
    }

    /// Starts fetching the entry into the cache.
    #[inline]
    pub fn prefetch(self) {
        prefetch(self.pointer());
        // Entries are not aligned to cache lines, so even a small one often spans two.
        prefetch(self.pointer().wrapping_add(40));
    }
}

/// Starts fetching a cache line. Any address is allowed.
#[inline]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and has no visible effect.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults and has no visible effect.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
}

impl Entry {
    /// What an entry would take with a string of `string_len` bytes, or else with a bare `Value`.
    #[inline]
    pub(crate) fn footprint(key_len: usize, string_len: Option<usize>, expires: bool) -> usize {
        let inline_len = string_len.filter(|&len| len <= INLINE_LIMIT);
        let outside = string_len.unwrap_or(0) - inline_len.unwrap_or(0);
        allocation(Shape::new(key_len, expires, inline_len).layout().size()) + allocation(outside)
    }

    /// An entry that holds a copy of `bytes`.
    #[inline]
    pub fn string(key: &[u8], bytes: &[u8], expiry: Option<i64>) -> Self {
        if bytes.len() > INLINE_LIMIT {
            return Self::with_value(key, RawString::from(bytes.to_vec()), expiry);
        }
        let (entry, shape) = Self::allocate(key, expiry, Some(bytes.len()));
        // SAFETY: the shape reserves `bytes.len()` bytes there.
        unsafe {
            let inline = entry.pointer().add(shape.payload_at);
            ptr::copy_nonoverlapping(bytes.as_ptr(), inline, bytes.len());
        }
        ManuallyDrop::into_inner(entry)
    }

    /// Like `string`, but a long string keeps its allocation.
    pub fn owned_string(key: &[u8], bytes: Vec<u8>, expiry: Option<i64>) -> Self {
        if bytes.len() > INLINE_LIMIT {
            Self::with_value(key, RawString::from(bytes), expiry)
        } else {
            Self::string(key, &bytes, expiry)
        }
    }

    pub fn with_value(key: &[u8], value: impl Into<Value>, expiry: Option<i64>) -> Self {
        let value = value.into();
        let (entry, shape) = Self::allocate(key, expiry, None);
        // SAFETY: the shape reserves aligned room for a `Value` there.
        unsafe { entry.value_pointer(shape).write(value) };
        ManuallyDrop::into_inner(entry)
    }

    /// Writes everything but the payload, which the caller must write before the entry may drop.
    #[inline]
    fn allocate(
        key: &[u8],
        expiry: Option<i64>,
        inline_len: Option<usize>,
    ) -> (ManuallyDrop<Self>, Shape) {
        assert!(
            u32::try_from(key.len()).is_ok(),
            "parsers refuse keys of 4 GiB"
        );
        let shape = Shape::new(key.len(), expiry.is_some(), inline_len);
        let layout = shape.layout();
        // SAFETY: the layout is not empty, and each write stays within the part that it reserves.
        let start = unsafe {
            let start = alloc::alloc(layout);
            if start.is_null() {
                alloc::handle_alloc_error(layout);
            }
            shape.write(start);
            ptr::copy_nonoverlapping(key.as_ptr(), start.add(shape.key_at), key.len());
            if let Some(at) = expiry {
                let place = start.add(shape.key_at + key.len()).cast::<i64>();
                place.write_unaligned(at);
            }
            start
        };
        let packed = start.expose_provenance() as u64 / ALIGN as u64;
        assert!(packed <= ADDRESS_MASK, "addresses fit in 48 bits");
        let volatile = if expiry.is_some() { VOLATILE } else { 0 };
        let word = NonZeroU64::new(packed | volatile).expect("the allocation is not null");
        (ManuallyDrop::new(Self { word }), shape)
    }

    #[inline]
    pub fn address(&self) -> Address {
        let address = (self.word.get() & ADDRESS_MASK) * ALIGN as u64;
        // SAFETY: the word always holds the address of an allocation.
        Address(unsafe { NonZeroU64::new_unchecked(address) })
    }

    #[inline]
    fn pointer(&self) -> *mut u8 {
        self.address().pointer()
    }

    #[inline]
    fn shape(&self) -> Shape {
        // SAFETY: `self` keeps the allocation alive, and the word says whether it has an expiry.
        unsafe { Shape::read(self.pointer(), self.is_volatile()) }
    }

    /// Where the expiry is, if there is one.
    #[inline]
    fn expiry_pointer(&self) -> *mut i64 {
        // SAFETY: `self` keeps the allocation alive.
        let (key_at, key_len) = unsafe { Shape::key_at(self.pointer()) };
        self.pointer().wrapping_add(key_at + key_len).cast()
    }

    #[inline]
    fn value_pointer(&self, shape: Shape) -> *mut Value {
        self.pointer().wrapping_add(shape.value_at()).cast()
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        // SAFETY: the borrow of `self` keeps the entry alive and in place.
        unsafe { self.address().key() }
    }

    /// When the entry expires, in Unix milliseconds.
    #[inline]
    pub fn expiry(&self) -> Option<i64> {
        self.is_volatile().then(|| {
            // SAFETY: the volatile bit is set exactly when the shape has an expiry.
            unsafe { self.expiry_pointer().read_unaligned() }
        })
    }

    /// Whether the entry has an expiry. Does not follow the pointer.
    #[inline]
    pub fn is_volatile(&self) -> bool {
        self.word.get() & VOLATILE != 0
    }

    /// Whether the expiry lies before `now_ms`. An entry lives through its last millisecond.
    #[inline]
    pub fn is_expired(&self, now_ms: i64) -> bool {
        self.expiry().is_some_and(|at| at < now_ms)
    }

    #[inline]
    fn payload(&self) -> Result<&[u8], &Value> {
        let shape = self.shape();
        // SAFETY: the shape says which payload was written, and `self` keeps it alive.
        unsafe {
            match shape.inline_len {
                Some(len) => Ok(slice::from_raw_parts(
                    self.pointer().add(shape.payload_at),
                    len,
                )),
                None => Err(&*self.value_pointer(shape)),
            }
        }
    }

    #[inline]
    pub fn value(&self) -> ValueRef<'_> {
        self.payload().map_or_else(Value::as_ref, ValueRef::Inline)
    }

    #[inline]
    pub fn as_string(&self) -> Option<&[u8]> {
        match self.payload() {
            Ok(inline) => Some(inline),
            Err(value) => RawString::within(value).map(|raw| &**raw),
        }
    }

    /// The value, if it is a `T`. Use `as_string` for strings, which are mostly inline.
    #[inline]
    pub fn get<T: Stored>(&self) -> Option<&T> {
        self.payload().err().and_then(T::within)
    }

    #[inline]
    fn value_mut(&mut self) -> Option<&mut Value> {
        let shape = self.shape();
        // SAFETY: the shape says that a `Value` was written, and `self` is borrowed uniquely.
        (shape.inline_len.is_none()).then(|| unsafe { &mut *self.value_pointer(shape) })
    }

    /// The value, if it is a `T`. Asking for a `RawString` makes an inline string raw.
    #[inline]
    pub fn get_mut<T: Stored>(&mut self) -> Option<&mut T> {
        if let Some(value) = self.payload().ok().and_then(T::from_inline) {
            self.swap_in(Self::with_value(self.key(), value, self.expiry()));
        }
        self.value_mut().and_then(T::within_mut)
    }

    /// Makes the value a copy of `bytes`, keeping the expiry. An inline string of the same length
    /// is overwritten in place; otherwise the old entry is returned for the caller to drop.
    #[inline]
    pub fn set_string(&mut self, bytes: &[u8]) -> Option<Self> {
        let shape = self.shape();
        if shape.inline_len != Some(bytes.len()) {
            return Some(self.swap_in(Self::string(self.key(), bytes, self.expiry())));
        }
        // SAFETY: the lengths are equal, and `bytes` cannot borrow from a unique `self`.
        unsafe {
            let inline = self.pointer().add(shape.payload_at);
            ptr::copy_nonoverlapping(bytes.as_ptr(), inline, bytes.len());
        }
        None
    }

    pub fn set_expiry(&mut self, expiry: Option<i64>) {
        match expiry {
            None if !self.is_volatile() => {}
            Some(at) if self.is_volatile() => {
                // SAFETY: the shape has an expiry, and `self` is borrowed uniquely.
                unsafe { self.expiry_pointer().write_unaligned(at) };
            }
            _ => {
                let taken = self.take_value();
                self.swap_in(self.rebuilt(self.key(), taken, expiry));
            }
        }
    }

    /// The same value and expiry under another key.
    pub fn renamed(mut self, key: &[u8]) -> Self {
        let taken = self.take_value();
        self.rebuilt(key, taken, self.expiry())
    }

    /// A deep copy of the value and expiry under another key.
    pub fn copied_to(&self, key: &[u8]) -> Self {
        self.rebuilt(key, self.payload().err().cloned(), self.expiry())
    }

    fn take_value(&mut self) -> Option<Value> {
        self.value_mut()
            .map(|value| std::mem::replace(value, RawString::default().into()))
    }

    /// A new entry with `value`, or else with this one's inline string.
    fn rebuilt(&self, key: &[u8], value: Option<Value>, expiry: Option<i64>) -> Self {
        let mut entry = match value {
            Some(value) => Self::with_value(key, value, expiry),
            None => Self::string(key, self.payload().unwrap_or_default(), expiry),
        };
        entry.set_access(self.access());
        entry
    }

    /// Swaps in a new allocation for the same key, and returns the old one.
    #[inline]
    fn swap_in(&mut self, mut next: Self) -> Self {
        next.set_tag(self.tag());
        next.set_access(self.access());
        std::mem::replace(self, next)
    }

    /// 24 bits that say when or how often the key was used.
    #[inline]
    pub fn access(&self) -> u32 {
        // SAFETY: the code and the access field are the first four bytes.
        u32::from_le_bytes(unsafe { self.pointer().cast::<[u8; 4]>().read() }) >> 8
    }

    #[inline]
    pub fn set_access(&mut self, access: u32) {
        let [bytes @ .., _] = access.to_le_bytes();
        // SAFETY: the field is in the header, and `self` is borrowed uniquely.
        unsafe { self.pointer().add(ACCESS_AT).cast::<[u8; 3]>().write(bytes) };
    }

    /// The size of the entry's own allocation, without what its value owns.
    pub fn own_bytes(&self) -> usize {
        self.shape().layout().size()
    }

    #[inline]
    pub fn prefetch(&self) {
        self.address().prefetch();
    }

    #[inline]
    pub(crate) fn tag(&self) -> u32 {
        (self.word.get() >> TAG_SHIFT) as u32
    }

    #[inline]
    pub(crate) fn set_tag(&mut self, tag: u32) {
        let own = self.word.get() & (VOLATILE | ADDRESS_MASK);
        // SAFETY: `own` includes the address, which is not zero.
        self.word = unsafe { NonZeroU64::new_unchecked(own | u64::from(tag) << TAG_SHIFT) };
    }
}

impl Clone for Entry {
    fn clone(&self) -> Self {
        let mut copy = self.copied_to(self.key());
        copy.set_tag(self.tag());
        copy
    }
}

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        let shape = self.shape();
        // SAFETY: the entry owns the allocation, which was made with this shape's layout.
        unsafe {
            if shape.inline_len.is_none() {
                self.value_pointer(shape).drop_in_place();
            }
            alloc::dealloc(self.pointer(), shape.layout());
        }
    }
}

#[cfg(test)]
mod tests;
