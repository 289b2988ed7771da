//! A stream as the commands that rebuild it exactly, here and on stock servers.
//!
//! No stream command can set a consumer's times, or make a deleted entry pending. So the groups
//! travel in the `RESTORE` of a stream with no entries. The entries follow as `XADD`s, which keeps
//! each command small and leaves the listpacks to the server that reads them.

use holdfast_format::number::IntText;
use holdfast_format::rdb::{Encoder, Version, dump};

use super::write_stream;
use crate::stream::{Counters, Groups, Messages, Stream};

/// Gives `emit` each of the commands that create `stream` where `key` is absent.
pub fn for_each_stream_command<E>(
    key: &[u8],
    stream: &Stream,
    mut emit: impl FnMut(&[&[u8]]) -> Result<(), E>,
) -> Result<(), E> {
    let (messages, groups) = (stream.messages(), stream.groups());
    if messages.is_empty() || !groups.is_empty() {
        emit(&[b"RESTORE", key, b"0", &groups_payload(groups)])?;
    }
    let mut texts = Vec::new();
    for message in messages.iter() {
        let id = message.id.text();
        texts.clear();
        texts.extend((message.fields()).flat_map(|(name, value)| [name.text(), value.text()]));
        let fields = texts.iter().map(|text| &**text);
        emit(&Vec::from_iter(
            [b"XADD", key, &id].into_iter().chain(fields),
        ))?;
    }
    set_counters(key, messages.counters(), emit)
}

/// What `RESTORE` takes to make a stream with these groups and no entries.
pub fn groups_payload(groups: &Groups) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new(), true);
    write_stream(None, &Messages::default(), groups, &mut encoder);
    dump::seal(&mut encoder.sink, Version::PORTABLE);
    encoder.sink
}

/// Gives `emit` the command that follows a stream's last entry.
pub fn set_counters<T>(key: &[u8], counters: Counters, emit: impl FnOnce(&[&[u8]]) -> T) -> T {
    emit(&[
        b"XSETID",
        key,
        &counters.last_id.text(),
        b"ENTRIESADDED",
        IntText::new(counters.entries_added as i64).as_bytes(),
        b"MAXDELETEDID",
        &counters.max_deleted_id.text(),
    ])
}
