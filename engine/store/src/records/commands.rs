//! Writes an entry as the commands that rebuild it.

use holdfast_format::number::{FloatText, IntText};
use holdfast_format::resp::write_command;

use super::{Batch, for_each_stream_command};
use crate::{Entry, ValueRef};

/// Appends commands that create `entry` where its key is absent. `after_command` may empty `out`.
pub fn write_commands<E>(
    entry: &Entry,
    out: &mut Vec<u8>,
    mut after_command: impl FnMut(&mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    let key = entry.key();
    let mut batches = Batches {
        key,
        out,
        after_command: &mut after_command,
    };
    match entry.value() {
        // SET refuses a time that is not positive, which a foreign file may hold.
        ValueRef::Inline(bytes) | ValueRef::Raw(bytes) if let Some(at @ 1..) = entry.expiry() => {
            write_command(
                out,
                &[b"SET", key, bytes, b"PXAT", IntText::new(at).as_bytes()],
            );
            return after_command(out);
        }
        ValueRef::Inline(bytes) | ValueRef::Raw(bytes) => {
            write_command(out, &[b"SET", key, bytes]);
            after_command(out)?;
        }
        ValueRef::List(list) => batches.write("RPUSH", list.iter(), |batch, element| {
            batch.push([&element.text()])
        })?,
        ValueRef::Set(set) => batches.write("SADD", set.iter(), |batch, member| {
            batch.push([&member.text()])
        })?,
        ValueRef::Hash(hash) => {
            batches.write("HSET", hash.records(), |batch, ((field, value), _)| {
                batch.push([&field.text(), &value.text()])
            })?
        }
        ValueRef::SortedSet(zset) => batches.write("ZADD", zset.iter(), |batch, pair| {
            batch.push([FloatText::new(pair.score()).as_bytes(), &pair.member.text()])
        })?,
        ValueRef::Stream(stream) => for_each_stream_command(key, stream, |argv| {
            write_command(out, argv);
            after_command(out)
        })?,
    }
    write_expiry_commands(entry, out, &mut after_command)?;
    if let Some(at) = entry.expiry() {
        write_command(out, &[b"PEXPIREAT", key, IntText::new(at).as_bytes()]);
        after_command(out)?;
    }
    Ok(())
}

/// Like `write_commands`, for only the expiries of a hash's fields.
pub fn write_expiry_commands<E>(
    entry: &Entry,
    out: &mut Vec<u8>,
    mut after_command: impl FnMut(&mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    super::for_each_expiry_command(entry.key(), entry.value(), |argv| {
        write_command(out, argv);
        after_command(out)
    })
}

struct Batches<'a, F> {
    key: &'a [u8],
    out: &'a mut Vec<u8>,
    after_command: F,
}

impl<E, F: FnMut(&mut Vec<u8>) -> Result<(), E>> Batches<'_, F> {
    fn write<T>(
        &mut self,
        command: &str,
        mut elements: impl Iterator<Item = T>,
        push: impl Fn(&mut Batch, T),
    ) -> Result<(), E> {
        let mut batch = Batch::default();
        loop {
            for element in elements.by_ref() {
                push(&mut batch, element);
                if batch.is_full() {
                    break;
                }
            }
            if batch.is_empty() {
                return Ok(());
            }
            batch.drain_into(self.out, &[command.as_bytes(), self.key]);
            (self.after_command)(self.out)?;
        }
    }
}
