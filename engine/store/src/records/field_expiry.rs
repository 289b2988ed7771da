//! Hashes whose fields expire, in the ways that files can hold them.
//!
//! Redis 7.4 and later have an RDB type for them, and Valkey another. Only commands reach both.

use holdfast_format::listpack::Element;
use holdfast_format::number::IntText;
use holdfast_format::rdb::{Encoder, Encoding, Sink};

use crate::ValueRef;
use crate::hash::Hash;

const FIELDS_PER_COMMAND: usize = 256;

/// The value as a hash, if it is one and some field has an expiry.
#[inline]
pub(super) fn expiring(value: ValueRef<'_>) -> Option<&Hash> {
    match value {
        ValueRef::Hash(hash) if hash.earliest_expiry().is_some() => Some(hash),
        _ => None,
    }
}

pub(super) fn write_expiring<S: Sink>(key: Option<&[u8]>, hash: &Hash, encoder: &mut Encoder<S>) {
    let earliest = hash.records().filter_map(|(_, at)| at).min().unwrap_or(0);
    encoder.begin_value(Encoding::ExpiringHash, key);
    encoder.time(earliest);
    encoder.length(hash.record_count() as u64);
    for ((field, value), expiry) in hash.records() {
        encoder.length(expiry.map_or(0, |at| at.abs_diff(earliest) + 1));
        encoder.element(field);
        encoder.element(value);
    }
}

pub(super) fn write_expiring_for_valkey<S: Sink>(
    key: Option<&[u8]>,
    hash: &Hash,
    encoder: &mut Encoder<S>,
) {
    encoder.begin_value(Encoding::ExpiringHashValkey, key);
    encoder.length(hash.record_count() as u64);
    for ((field, value), expiry) in hash.records() {
        encoder.element(field);
        encoder.element(value);
        encoder.time(expiry.unwrap_or(-1));
    }
}

/// Gives `emit` the commands that set whatever field expiries `value` has.
pub fn for_each_expiry_command<E>(
    key: &[u8],
    value: ValueRef<'_>,
    emit: impl FnMut(&[&[u8]]) -> Result<(), E>,
) -> Result<(), E> {
    let records = expiring(value).into_iter().flat_map(Hash::records);
    let mut timed: Vec<_> = records
        .filter_map(|((field, _), expiry)| Some((expiry?, Element::text(field))))
        .collect();
    expire_fields(key, &mut timed, emit)
}

/// Gives `emit` the commands that make each field expire at the time beside it.
pub fn expire_fields<E>(
    key: &[u8],
    timed: &mut [(i64, impl AsRef<[u8]>)],
    mut emit: impl FnMut(&[&[u8]]) -> Result<(), E>,
) -> Result<(), E> {
    timed.sort_by_key(|&(at, _)| at);
    let together = timed.chunk_by(|left, right| left.0 == right.0);
    for batch in together.flat_map(|fields| fields.chunks(FIELDS_PER_COMMAND)) {
        let (at, count) = (IntText::new(batch[0].0), IntText::new(batch.len() as i64));
        let mut argv = vec![
            b"HPEXPIREAT",
            key,
            at.as_bytes(),
            b"FIELDS",
            count.as_bytes(),
        ];
        argv.extend(batch.iter().map(|(_, field)| field.as_ref()));
        emit(&argv)?;
    }
    Ok(())
}
