//! Streams in the layout, and with the back-lengths, that a target reads.
//!
//! Every server loads the older layouts, so a stream only ever goes down.

use super::{begin, is_portable};
use crate::listpack::{Element, ListpackRef};
use crate::rdb::reader::Reader;
use crate::rdb::stream::{self, DEFAULT_IDEMPOTENCY, Node, Part};
use crate::rdb::{Cause, Encoder, Encoding, Feature, Features, RawString, Sink, Target, Value};

/// Where a target has no XNACK, released entries stay pending, with a consumer of this name.
const ADOPTIVE_CONSUMER: &[u8] = b"xnack-released";

pub(super) fn needs(value: &Value<'_>, buffer: &mut Vec<u8>) -> Result<Features, Cause> {
    let mut needs = Features::default();
    value.for_each_stream_part(|part| {
        let (is_needed, feature) = match part {
            Part::Node(node) => (!is_portable(node.listpack, buffer)?, Feature::BoundaryEntry),
            Part::Totals { history, .. } => (history.is_some(), Feature::StreamCounters),
            Part::Released(_) => (true, Feature::ReleasedEntries),
            Part::Produced { .. } => (true, Feature::Idempotency),
            Part::Idempotency { seconds, max_size } => (
                (seconds, max_size) != DEFAULT_IDEMPOTENCY,
                Feature::Idempotency,
            ),
            _ => return Ok(()),
        };
        needs.insert_if(is_needed, feature);
        Ok::<_, Cause>(())
    })?;
    Ok(needs)
}

pub(super) fn write<S: Sink>(
    key: Option<RawString<'_>>,
    value: &Value<'_>,
    target: Target,
    buffer: &mut Vec<u8>,
    out: &mut Encoder<S>,
) -> Result<(), Cause> {
    let from = value.encoding();
    let to = ([from, Encoding::Stream3].into_iter())
        .find(|&layout| target.reads(layout))
        .unwrap_or(Encoding::Stream1);
    begin(to, key, out);
    let mut reader = Reader(value.as_bytes());
    out.length({ reader }.length()?);
    let mut live = 0;
    stream::read_entries(from, &mut reader, |part| {
        match part {
            Part::Node(node) => live += write_node(node, target, buffer, out)?,
            // Redis 8.8 refuses the stale length that some old servers left.
            Part::Totals {
                last_id, history, ..
            } => {
                out.length(live);
                out.stream_id_as_lengths(last_id);
                if let Some(history) = history.filter(|_| to != Encoding::Stream1) {
                    out.stream_id_as_lengths(history.first_id);
                    out.stream_id_as_lengths(history.max_deleted_id);
                    out.length(history.entries_added.max(live));
                }
            }
            _ => {}
        }
        Ok::<_, Cause>(())
    })?;
    if from == to {
        out.encoded(reader.0);
        return Ok(());
    }
    write_groups(from, reader, to == Encoding::Stream3, out)
}

/// Gives the number of its live entries.
fn write_node<S: Sink>(
    node: Node<'_>,
    target: Target,
    buffer: &mut Vec<u8>,
    out: &mut Encoder<S>,
) -> Result<u64, Cause> {
    let listpack = ListpackRef::validate(node.listpack.bytes(buffer)?)?;
    out.stored_string(node.master);
    match listpack.is_portable() {
        true => out.stored_string(node.listpack),
        false => out.string(&listpack.with_back_lengths(target.pads_back_lengths())),
    }
    let live = listpack.iter().next().and_then(Element::as_int);
    (live.and_then(|live| live.try_into().ok())).ok_or(Cause::Invalid("stream node"))
}

/// The counts that go before a group's lists.
#[derive(Default)]
struct Shape {
    pending: u64,
    /// How many entries each consumer owns.
    owned: Vec<u64>,
    released: u64,
    /// How long a name must be for no consumer that starts like the adoptive one to have it.
    free_name_bytes: usize,
}

fn shapes(from: Encoding, mut reader: Reader<'_>) -> Result<Vec<Shape>, Cause> {
    let (mut shapes, mut buffer) = (Vec::<Shape>::new(), Vec::new());
    stream::read_groups(from, &mut reader, |part| {
        match (part, shapes.last_mut()) {
            (Part::Group { .. }, _) => shapes.push(Shape::default()),
            (Part::Pending { .. }, Some(shape)) => shape.pending += 1,
            (Part::Consumer { name, .. }, Some(shape)) => {
                shape.owned.push(0);
                if name.bytes(&mut buffer)?.starts_with(ADOPTIVE_CONSUMER) {
                    shape.free_name_bytes = shape.free_name_bytes.max(name.plain_len() + 1);
                }
            }
            (Part::Owned(_), Some(Shape { owned, .. })) => {
                *owned.last_mut().expect("a consumer comes first") += 1;
            }
            (Part::Released(_), Some(shape)) => shape.released += 1,
            _ => {}
        }
        Ok::<_, Cause>(())
    })?;
    Ok(shapes)
}

/// Writes the groups in the third layout if it `has_counters`, and otherwise in the first.
fn write_groups<S: Sink>(
    from: Encoding,
    mut reader: Reader<'_>,
    has_counters: bool,
    out: &mut Encoder<S>,
) -> Result<(), Cause> {
    let mut shapes = shapes(from, reader)?.into_iter();
    out.length(shapes.len() as u64);
    let (mut shape, mut consumers_written) = (Shape::default(), 0);
    let consumer = |out: &mut Encoder<S>, name: RawString<'_>, times: [i64; 2], owned| {
        out.stored_string(name);
        (times[..1 + usize::from(has_counters)].iter()).for_each(|&time| out.time(time));
        out.length(owned);
    };
    stream::read_groups(from, &mut reader, |part| {
        match part {
            Part::Group {
                name,
                last_delivered,
                entries_read,
            } => {
                (shape, consumers_written) = (shapes.next().unwrap_or_default(), 0);
                out.stored_string(name);
                out.stream_id_as_lengths(last_delivered);
                if has_counters {
                    out.length(entries_read.unwrap_or(u64::MAX));
                }
                out.length(shape.pending);
            }
            Part::Pending {
                id,
                delivered_at,
                deliveries,
            } => {
                out.stream_id(id);
                out.time(delivered_at);
                out.length(deliveries);
                shape.pending -= 1;
            }
            Part::Consumer {
                name,
                seen_at,
                active_at,
            } => {
                let times = [seen_at, active_at.unwrap_or(seen_at)];
                consumer(out, name, times, shape.owned[consumers_written]);
                consumers_written += 1;
            }
            Part::Released(id) if shape.released > 0 => {
                let mut name = ADOPTIVE_CONSUMER.to_vec();
                name.resize(name.len().max(shape.free_name_bytes), b'_');
                let owned = std::mem::take(&mut shape.released);
                consumer(out, RawString::Plain(&name), [0, -1], owned);
                out.stream_id(id);
            }
            Part::Owned(id) | Part::Released(id) => out.stream_id(id),
            _ => {}
        }
        if matches!(part, Part::Group { .. } | Part::Pending { .. }) && shape.pending == 0 {
            out.length(shape.owned.len() as u64 + u64::from(shape.released > 0));
        }
        Ok(())
    })
}
