//! Writes a stream in the layout of Redis 7.2, with its nodes as they are held.

use holdfast_format::rdb::{Encoder, Encoding, Sink};

use super::NEVER_ACTIVE;
use crate::stream::{Group, Groups, Messages};

pub fn write_stream<S: Sink>(
    key: Option<&[u8]>,
    messages: &Messages,
    groups: &Groups,
    encoder: &mut Encoder<S>,
) {
    encoder.begin_value(Encoding::Stream3, key);
    encoder.length(messages.nodes().len() as u64);
    for (master, listpack) in messages.nodes() {
        encoder.string(&master.to_bytes());
        encoder.string(listpack.as_bytes());
    }
    let counters = messages.counters();
    encoder.length(messages.len() as u64);
    for id in [
        counters.last_id,
        messages.first_id(),
        counters.max_deleted_id,
    ] {
        encoder.stream_id_as_lengths(id);
    }
    encoder.length(counters.entries_added);
    encoder.length(groups.len() as u64);
    for (name, group) in groups {
        encoder.string(name);
        write_group(group, encoder);
    }
}

fn write_group<S: Sink>(group: &Group, encoder: &mut Encoder<S>) {
    encoder.stream_id_as_lengths(group.last_delivered);
    encoder.length(group.entries_read.unwrap_or(u64::MAX));
    encoder.length(group.pending().len() as u64);
    for (&id, pending) in group.pending() {
        encoder.stream_id(id);
        encoder.time(pending.delivered_at);
        encoder.length(pending.deliveries);
    }
    encoder.length(group.consumers().len() as u64);
    for consumer in group.consumers() {
        encoder.string(consumer.name());
        encoder.time(consumer.seen_at);
        encoder.time(consumer.active_at.unwrap_or(NEVER_ACTIVE));
        encoder.length(consumer.owned().len() as u64);
        (consumer.owned().iter()).for_each(|&id| encoder.stream_id(id));
    }
}
