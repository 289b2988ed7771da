//! A stream as commands: first its groups, on a stream with no entries, then entries, then counters.
//!
//! The groups go by `RESTORE`, as in a server's own log. Where that cannot be, commands make all of
//! them but the times at which consumers were last seen.

use holdfast_format::number::IntText;
use holdfast_format::rdb::stream::Part;
use holdfast_format::rdb::{Cause, Sink, Value};
use holdfast_format::resp::{write_array_header, write_bulk};
use holdfast_store::records::{groups_payload, read_outline, set_counters};
use holdfast_store::stream::{Groups, MAX_COUNT};

use super::{Abilities, emit};

pub(super) fn write(
    key: &[u8],
    value: &Value<'_>,
    abilities: &Abilities,
    out: &mut impl Sink,
) -> Result<(), Cause> {
    let outline = read_outline(value)?;
    let mut groups_lack_counters = false;
    if outline.is_empty || !outline.groups.is_empty() {
        match abilities
            .restores_groups
            .then(|| groups_payload(&outline.groups))
        {
            Some(payload) if payload.len() <= abilities.longest_argument => {
                emit(out, &[b"RESTORE", key, b"0", &payload]);
            }
            _ => {
                write_groups(key, &outline.groups, out);
                groups_lack_counters = true;
            }
        }
    }
    write_entries(key, value, out)?;
    if !abilities.stream_counters {
        emit(out, &[b"XSETID", key, &outline.counters.last_id.text()]);
        return Ok(());
    }
    set_counters(key, outline.counters, |command| emit(out, command));
    // Only now, since a server may hold this count to that of the entries added.
    for (name, group) in outline.groups.iter().filter(|_| groups_lack_counters) {
        if let Some(read) = group.entries_read {
            let (id, read) = (group.last_delivered.text(), IntText::new(read as i64));
            emit(
                out,
                &[
                    b"XGROUP",
                    b"SETID",
                    key,
                    name,
                    &id,
                    b"ENTRIESREAD",
                    read.as_bytes(),
                ],
            );
        }
    }
    Ok(())
}

fn write_entries(key: &[u8], value: &Value<'_>, out: &mut impl Sink) -> Result<(), Cause> {
    let mut unpacked = Vec::new();
    value.for_each_stream_part(|part| match part {
        Part::Node(node) => node.for_each_entry(&mut unpacked, |entry| {
            if !entry.deleted {
                let buffer = out.buffer();
                write_array_header(buffer, 3 + 2 * entry.fields.len());
                for word in [b"XADD", key, &entry.id.text()] {
                    write_bulk(buffer, word);
                }
                for (name, value) in entry.fields {
                    write_bulk(buffer, &name.text());
                    write_bulk(buffer, &value.text());
                }
                out.relieve();
            }
            Ok(())
        }),
        _ => Ok(()),
    })
}

/// Only an entry that exists can be claimed, and the real one may have been deleted. So each is
/// claimed as a stand-in. Trimming removes those without a trace, and leaves them pending.
fn write_groups<S: Sink>(key: &[u8], groups: &Groups, out: &mut S) {
    let add_stand_in = |id: &[u8], out: &mut S| {
        emit(out, &[b"XADD", key, b"MAXLEN", b"1", id, b"", b""]);
    };
    let rewind = |out: &mut S| {
        emit(out, &[b"XTRIM", key, b"MAXLEN", b"0"]);
        emit(out, &[b"XSETID", key, b"0-0"]);
    };
    add_stand_in(b"0-1", out);
    rewind(out);
    for (name, group) in groups {
        emit(
            out,
            &[
                b"XGROUP",
                b"CREATE",
                key,
                name,
                &group.last_delivered.text(),
            ],
        );
        for consumer in group.consumers() {
            let owner = consumer.name();
            if consumer.owned().is_empty() {
                // Reading its empty history makes a consumer, even where CREATECONSUMER is unknown.
                emit(
                    out,
                    &[b"XREADGROUP", b"GROUP", name, owner, b"STREAMS", key, b"0"],
                );
                continue;
            }
            for id in consumer.owned() {
                let (pending, id) = (&group.pending()[id], id.text());
                let time = IntText::new(pending.delivered_at);
                let count = IntText::new(pending.deliveries.min(MAX_COUNT) as i64);
                add_stand_in(&id, out);
                let claim: [&[u8]; _] = [b"XCLAIM", key, name, owner, b"0", &id];
                let how: [&[u8]; _] = [
                    b"TIME",
                    time.as_bytes(),
                    b"RETRYCOUNT",
                    count.as_bytes(),
                    b"FORCE",
                    b"JUSTID",
                ];
                emit(out, &[claim, how].concat());
            }
            rewind(out);
        }
    }
}
