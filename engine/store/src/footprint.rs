//! What the store would allocate for a value that is still encoded, worked out without loading it.
//!
//! It makes the choices that `records::read_entry` makes, and each structure states its own size.
//! The interop tests hold the totals against a running server.

use holdfast_format::intset;
use holdfast_format::listpack::{self, Element, Encoded};
use holdfast_format::rdb::{self, Cause, Encoding, Item, Kind, Scratch};
use holdfast_format::slack::size_class;

use crate::hash::Hash;
use crate::{Dict, Entry, Thresholds, list, set, stream, zset};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub bytes: usize,
    /// The elements of a collection, or the bytes of a string. Zero for a module's value or an array.
    pub len: usize,
}

/// What the allocator hands out for `size` bytes: steps of 8, then four classes to each doubling.
#[inline]
pub(crate) fn allocation(size: usize) -> usize {
    match size {
        ..=64 => size.next_multiple_of(8),
        _ => size_class(size),
    }
}

/// How many nodes a tree needs above its `leaves`.
pub(crate) fn branches_over(leaves: usize, fan_out: usize) -> usize {
    let above = |&nodes: &usize| (nodes > 1).then(|| nodes.div_ceil(fan_out));
    std::iter::successors(Some(leaves), above).skip(1).sum()
}

/// A key and its value, without its share of the keyspace's table: see [`Dict::footprint`].
///
/// `None` is for an empty collection, which is not loaded. A value that the store cannot hold
/// counts at its size in the file.
#[inline]
pub fn of_key(
    key_len: usize,
    value: &rdb::Value<'_>,
    expires: bool,
    thresholds: &Thresholds,
    scratch: &mut Scratch,
) -> Result<Option<Footprint>, Cause> {
    let kind = value.kind();
    let mut footprint = match kind {
        Kind::String => {
            // Unpacking it checks the length that it states.
            let len = value.string(scratch)?.len();
            let bytes = Entry::footprint(key_len, Some(len), expires);
            return Ok(Some(Footprint { bytes, len }));
        }
        Kind::List => list::footprint(value, thresholds, scratch)?,
        Kind::Set | Kind::SortedSet | Kind::Hash => of_members(value, thresholds, scratch)?,
        Kind::Stream => stream::footprint(value)?,
        Kind::Array | Kind::Module => Footprint {
            bytes: value.as_bytes().len(),
            len: 0,
        },
    };
    footprint.bytes += Entry::footprint(key_len, None, expires);
    let may_be_empty = matches!(kind, Kind::Stream | Kind::Array | Kind::Module);
    Ok((footprint.len > 0 || may_be_empty).then_some(footprint))
}

/// The sizes of some members in every encoding, since only the last member settles which it is.
#[derive(Default)]
struct Members {
    len: usize,
    longest: usize,
    any_expires: bool,
    any_text: bool,
    integer_bytes: usize,
    listpack_bytes: usize,
    entry_bytes: usize,
}

impl Members {
    #[inline]
    fn add(&mut self, item: Item<'_>, thresholds: &Thresholds) {
        self.len += 1;
        let name_len = self.pack(item.name());
        let (payload, expires) = match item {
            Item::Single(member) => {
                match member.as_int() {
                    Some(integer) => self.integer_bytes = self.integer_bytes.max(width_of(integer)),
                    None => self.any_text = true,
                }
                (0, false)
            }
            Item::Scored { score, .. } => {
                if self.len <= thresholds.zset_max_listpack_entries {
                    self.listpack_bytes +=
                        zset::with_score_element(score, |score| Encoded::new(score).size());
                }
                (size_of_val(&score), false)
            }
            Item::Field {
                value, expires_at, ..
            } => (self.pack(value), expires_at.is_some()),
        };
        self.any_expires |= expires;
        self.entry_bytes += Entry::footprint(name_len, Some(payload), expires);
    }

    /// Gives the length of the element's text.
    #[inline]
    fn pack(&mut self, element: Element<'_>) -> usize {
        let len = element.text_len();
        self.longest = self.longest.max(len);
        self.listpack_bytes += Encoded::new(element).size();
        len
    }
}

fn width_of(integer: i64) -> usize {
    match (i16::try_from(integer), i32::try_from(integer)) {
        (Ok(narrow), _) => size_of_val(&narrow),
        (_, Ok(medium)) => size_of_val(&medium),
        _ => size_of_val(&integer),
    }
}

fn of_members(
    value: &rdb::Value<'_>,
    thresholds: &Thresholds,
    scratch: &mut Scratch,
) -> Result<Footprint, Cause> {
    let mut members = Members::default();
    value.for_each_item(scratch, |item| {
        members.add(item, thresholds);
        Ok::<_, Cause>(())
    })?;
    let Members { len, longest, .. } = members;
    let within = |most: usize, longest_allowed: usize| len <= most && longest <= longest_allowed;
    let compact = size_class(members.listpack_bytes + listpack::OVERHEAD);
    let table = |boxed: usize| allocation(boxed) + Dict::footprint(len) + members.entry_bytes;
    let limits = thresholds;
    let bytes = match value.kind() {
        Kind::Set
            if !members.any_text
                && len <= set::max_intset_len(limits)
                && value.encoding() != Encoding::SetListpack =>
        {
            size_class(intset::HEADER_SIZE + len * members.integer_bytes)
        }
        Kind::Set
            if within(
                limits.set_max_listpack_entries,
                limits.set_max_listpack_value,
            ) =>
        {
            compact
        }
        Kind::Set => table(size_of::<Dict>()),
        Kind::SortedSet if zset::fits_listpack(len, longest, limits) => compact,
        Kind::SortedSet => zset::indexed_footprint(len) + members.entry_bytes,
        _ if !members.any_expires
            && within(
                limits.hash_max_listpack_entries,
                limits.hash_max_listpack_value,
            ) =>
        {
            compact
        }
        _ => table(Hash::TABLE_BOX_BYTES),
    };
    Ok(Footprint { bytes, len })
}
