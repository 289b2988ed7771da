//! Writes values in RDB's encodings. Compact values go out as they are held.

use holdfast_format::listpack::ListpackRef;
use holdfast_format::rdb::{Encoder, Encoding, Family, Sink, Version, dump};

use super::field_expiry::{expiring, write_expiring, write_expiring_for_valkey};
use super::stream::write_stream;
use crate::list::Node;
use crate::{Collection, ValueRef};

/// Writes the type byte, the key if there is one, and the value, for a file of this family whose
/// version holds it: field expiry needs `Version::FIELD_EXPIRY` in Redis's, and a stream that is
/// not portable `Version::SHORT_BACK_LENGTHS`.
#[inline]
pub fn write_value<S: Sink>(
    key: Option<&[u8]>,
    value: ValueRef<'_>,
    family: Family,
    encoder: &mut Encoder<S>,
) {
    match (expiring(value), family) {
        (Some(hash), Family::Redis) => write_expiring(key, hash, encoder),
        (Some(hash), Family::Valkey) => write_expiring_for_valkey(key, hash, encoder),
        (None, _) => write_portable_value(key, value, encoder),
    }
}

/// Like `write_value`, but leaves field expiry for `for_each_expiry_command` to give.
#[inline]
pub fn write_portable_value<S: Sink>(
    key: Option<&[u8]>,
    value: ValueRef<'_>,
    encoder: &mut Encoder<S>,
) {
    if let Some((encoding, bytes)) = as_one_string(value) {
        encoder.begin_value(encoding, key);
        encoder.string(bytes);
    } else {
        write_rows(key, value, encoder);
    }
}

/// What `DUMP` gives for `value`.
pub fn dump_payload(value: ValueRef<'_>) -> Vec<u8> {
    match expiring(value) {
        Some(hash) => payload(Version::FIELD_EXPIRY, |encoder| {
            write_expiring(None, hash, encoder)
        }),
        None => portable_payload(value),
    }
}

/// Like `dump_payload`, but leaves field expiry for `for_each_expiry_command` to give.
pub fn portable_payload(value: ValueRef<'_>) -> Vec<u8> {
    let version = match value {
        ValueRef::Stream(stream) if !stream.is_portable() => Version::SHORT_BACK_LENGTHS,
        _ => Version::PORTABLE,
    };
    payload(version, |encoder| {
        write_portable_value(None, value, encoder)
    })
}

fn payload(version: Version, write: impl FnOnce(&mut Encoder<Vec<u8>>)) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new(), true);
    write(&mut encoder);
    dump::seal(&mut encoder.sink, version);
    encoder.sink
}

#[inline]
fn as_one_string(value: ValueRef<'_>) -> Option<(Encoding, &[u8])> {
    fn portable(encoding: Encoding, listpack: ListpackRef<'_>) -> Option<(Encoding, &[u8])> {
        listpack
            .is_portable()
            .then(|| (encoding, listpack.as_bytes()))
    }
    match value {
        ValueRef::Inline(bytes) | ValueRef::Raw(bytes) => Some((Encoding::String, bytes)),
        ValueRef::List(_) | ValueRef::Stream(_) => None,
        ValueRef::Hash(hash) => portable(Encoding::HashListpack, hash.as_listpack()?),
        ValueRef::Set(set) => match set.as_intset() {
            Some(intset) => Some((Encoding::SetIntset, intset.as_bytes())),
            None => portable(Encoding::SetListpack, set.as_listpack()?),
        },
        ValueRef::SortedSet(zset) => portable(Encoding::SortedSetListpack, zset.as_listpack()?),
    }
}

fn write_rows<S: Sink>(key: Option<&[u8]>, value: ValueRef<'_>, encoder: &mut Encoder<S>) {
    let mut begin = |encoding, rows: usize| {
        encoder.begin_value(encoding, key);
        encoder.length(rows as u64);
    };
    match value {
        ValueRef::Inline(_) | ValueRef::Raw(_) => unreachable!("a string is always one string"),
        ValueRef::List(list) => {
            let nodes = list.nodes();
            begin(Encoding::ListNodes, nodes.count());
            nodes.for_each(|node| match node {
                Node::Packed(listpack) => encoder.listpack_node(listpack.as_bytes()),
                Node::Bare(element) => encoder.bare_node(element),
            });
        }
        ValueRef::Hash(hash) => {
            begin(Encoding::Hash, hash.record_count());
            hash.records().for_each(|((field, value), _)| {
                encoder.element(field);
                encoder.element(value);
            });
        }
        ValueRef::Stream(stream) => write_stream(key, stream.messages(), stream.groups(), encoder),
        ValueRef::Set(set) => {
            begin(Encoding::Set, set.len());
            set.iter().for_each(|member| encoder.element(member));
        }
        ValueRef::SortedSet(zset) => {
            begin(Encoding::SortedSet, zset.len());
            // Highest first, the order in which a stock server's skip list is quickest to build.
            zset.iter().rev().for_each(|pair| {
                encoder.element(pair.member);
                encoder.score(pair.score());
            });
        }
    }
}
