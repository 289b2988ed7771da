//! Encodes a stream, in the oldest layout that holds all that its JSON gives.
//!
//! What spans its parts, such as who owns each pending entry, is left for the validator.

use std::borrow::Cow;

use holdfast_format::listpack::{self, Element, ListpackBuilder};
use holdfast_format::rdb::stream::{DEFAULT_IDEMPOTENCY, FLAG_SAME_FIELDS, Id};
use holdfast_format::rdb::{Encoder, Encoding, Sink};

use super::json::{Json, Member, Outcome};

/// The defaults at which servers start a new node.
const NODE_ENTRIES: usize = 100;
const NODE_BYTES: usize = 4096;

const GROUP: [&str; 6] = [
    "name",
    "last_delivered_id",
    "entries_read",
    "pending",
    "consumers",
    "released",
];
const CONSUMER: [&str; 4] = ["name", "seen_at", "active_at", "pending"];

/// What each layout adds to the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layout {
    Basic,
    Counters,
    Activity,
    Idempotency,
    Released,
}

struct Entry<'a> {
    id: Id,
    /// Names and values in turn.
    fields: Vec<Cow<'a, [u8]>>,
}

pub fn write_stream(key: &[u8], json: Json<'_>, encoder: &mut Encoder<impl Sink>) -> Outcome {
    let [
        entries,
        last_id,
        max_deleted_id,
        entries_added,
        groups,
        idempotency,
    ] = json.members([
        "entries",
        "last_id",
        "max_deleted_id",
        "entries_added",
        "groups",
        "idempotency",
    ])?;
    let mut layout = layout_of_groups(groups)?;
    layout.raise(Layout::Counters, [max_deleted_id, entries_added]);
    layout.raise(Layout::Idempotency, [idempotency]);

    let (mut nodes, mut length, mut first, mut newest) = (0, 0, None, Id::ZERO);
    for_each_node(entries, |node| {
        (nodes, length) = (nodes + 1, length + node.len() as u64);
        first.get_or_insert(node[0].id);
        newest = node[node.len() - 1].id;
    })?;
    let max_deleted_id = optional_id(max_deleted_id)?.unwrap_or(Id::ZERO);
    let highest = newest.max(max_deleted_id);
    let last_id = optional_id(last_id)?.unwrap_or(highest);
    if last_id < highest {
        return Err(json.fault(format!(
            "\"last_id\" is below {highest}, which the stream has had"
        )));
    }
    let entries_added = entries_added.integer()?.unwrap_or(length);
    if entries_added < length {
        return Err(json.fault(format!(
            "\"entries_added\" is below {length}, the stream's length"
        )));
    }

    encoder.begin_value(layout.encoding(), Some(key));
    encoder.length(nodes);
    let mut listpack = ListpackBuilder::new();
    for_each_node(entries, |node| {
        build_node(node, &mut listpack);
        encoder.string(&node[0].id.to_bytes());
        encoder.string(listpack.view().as_bytes());
    })?;
    encoder.length(length);
    encoder.stream_id_as_lengths(last_id);
    if layout >= Layout::Counters {
        encoder.stream_id_as_lengths(first.unwrap_or(Id::ZERO));
        encoder.stream_id_as_lengths(max_deleted_id);
        encoder.length(entries_added);
    }
    write_counted(groups, encoder, |group, encoder| {
        write_group(group, layout, encoder)
    })?;
    if layout >= Layout::Idempotency {
        write_idempotency(idempotency.value.unwrap_or(Json("{}")), encoder)?;
    }
    Ok(())
}

impl Layout {
    fn raise<const N: usize>(&mut self, to: Self, if_any_of: [Member<'_>; N]) {
        if if_any_of.iter().any(|member| member.value.is_some()) {
            *self = to.max(*self);
        }
    }

    fn encoding(self) -> Encoding {
        match self {
            Self::Basic => Encoding::Stream1,
            Self::Counters => Encoding::Stream2,
            Self::Activity => Encoding::Stream3,
            Self::Idempotency => Encoding::Stream4,
            Self::Released => Encoding::Stream5,
        }
    }
}

fn layout_of_groups(groups: Member<'_>) -> Outcome<Layout> {
    let mut layout = Layout::Basic;
    groups.for_each_element(|group| {
        let [_, _, entries_read, _, consumers, released] = group.members(GROUP)?;
        layout.raise(Layout::Counters, [entries_read]);
        layout.raise(Layout::Released, [released]);
        consumers.for_each_element(|consumer| {
            let [_, _, active_at, _] = consumer.members(CONSUMER)?;
            layout.raise(Layout::Activity, [active_at]);
            Ok(())
        })
    })?;
    Ok(layout)
}

/// Shows `visit` the entries in runs that each make one node. No run is empty.
fn for_each_node<'a>(entries: Member<'a>, mut visit: impl FnMut(&[Entry<'a>])) -> Outcome {
    let (mut node, mut node_bytes, mut previous) = (Vec::new(), 0, Id::ZERO);
    entries.for_each_element(|json| {
        let entry = read_entry(json)?;
        if entry.id <= previous {
            let id = entry.id;
            return Err(json.fault(format!("the entry ID {id} is not above {previous}")));
        }
        previous = entry.id;
        let bytes: usize = entry.fields.iter().map(|text| text.len() + 2).sum();
        if bytes > listpack::MAX_SIZE {
            return Err(json.fault("a stream entry is larger than 1 GiB"));
        }
        if node.len() == NODE_ENTRIES || (!node.is_empty() && node_bytes + bytes > NODE_BYTES) {
            visit(&node);
            node.clear();
            node_bytes = 0;
        }
        node_bytes += bytes;
        node.push(entry);
        Ok(())
    })?;
    if !node.is_empty() {
        visit(&node);
    }
    Ok(())
}

fn read_entry(json: Json<'_>) -> Outcome<Entry<'_>> {
    let [id, given] = json.members(["id", "fields"])?;
    let (id, given, mut fields) = (read_id(id.required()?)?, given.required()?, Vec::new());
    match given.is_array() {
        true => given.for_each_element(|text| text.bytes().map(|text| fields.push(text))),
        false => given.for_each_member(|name, value| {
            fields.extend([name.name_bytes()?, value.bytes()?]);
            Ok(())
        }),
    }?;
    if fields.is_empty() || fields.len() % 2 == 1 {
        return Err(given.expected("one field or more, each with a value"));
    }
    Ok(Entry { id, fields })
}

fn build_node(entries: &[Entry<'_>], listpack: &mut ListpackBuilder) {
    let master = &entries[0];
    let names = || master.fields.iter().step_by(2);
    listpack.clear();
    for count in [entries.len(), 0, names().len()] {
        listpack.push(count as i64);
    }
    names().for_each(|name| listpack.push(Element::Bytes(name)));
    listpack.push(0_i64);
    for Entry { id, fields } in entries {
        let shares_names = fields.iter().step_by(2).eq(names());
        let before = listpack.len();
        listpack.push(if shares_names { FLAG_SAME_FIELDS } else { 0 });
        listpack.push(id.ms.wrapping_sub(master.id.ms).cast_signed());
        listpack.push(id.sequence.wrapping_sub(master.id.sequence).cast_signed());
        if !shares_names {
            listpack.push(fields.len() as i64 / 2);
        }
        for field in fields.chunks(2) {
            let stored = &field[usize::from(shares_names)..];
            (stored.iter()).for_each(|text| listpack.push(Element::Bytes(text)));
        }
        listpack.push((listpack.len() - before) as i64);
    }
}

fn write_group<S: Sink>(json: Json<'_>, layout: Layout, encoder: &mut Encoder<S>) -> Outcome {
    let [
        name,
        last_delivered,
        entries_read,
        pending,
        consumers,
        released,
    ] = json.members(GROUP)?;
    let write_id = |id, encoder: &mut Encoder<S>| read_id(id).map(|id| encoder.stream_id(id));
    encoder.string(&name.bytes()?);
    encoder.stream_id_as_lengths(optional_id(last_delivered)?.unwrap_or(Id::ZERO));
    if layout >= Layout::Counters {
        encoder.length(entries_read.integer()?.unwrap_or(u64::MAX));
    }
    write_counted(pending, encoder, |entry, encoder| {
        let [id, delivered_at, deliveries] = entry.members(["id", "delivered_at", "deliveries"])?;
        write_id(id.required()?, encoder)?;
        encoder.time(delivered_at.integer()?.unwrap_or(0));
        encoder.length(deliveries.integer()?.unwrap_or(1));
        Ok(())
    })?;
    write_counted(consumers, encoder, |consumer, encoder| {
        let [name, seen_at, active_at, owned] = consumer.members(CONSUMER)?;
        let seen_at = seen_at.integer()?.unwrap_or(0);
        encoder.string(&name.bytes()?);
        encoder.time(seen_at);
        if layout >= Layout::Activity {
            encoder.time(active_at.integer()?.unwrap_or(seen_at));
        }
        write_counted(owned, encoder, write_id)
    })?;
    if layout >= Layout::Released {
        write_counted(released, encoder, write_id)?;
    }
    Ok(())
}

fn write_idempotency(json: Json<'_>, encoder: &mut Encoder<impl Sink>) -> Outcome {
    let [seconds, max_size, producers, added, duplicates] =
        json.members(["seconds", "max_size", "producers", "added", "duplicates"])?;
    encoder.length(seconds.integer()?.unwrap_or(DEFAULT_IDEMPOTENCY.0));
    encoder.length(max_size.integer()?.unwrap_or(DEFAULT_IDEMPOTENCY.1));
    write_counted(producers, encoder, |producer, encoder| {
        let [name, messages] = producer.members(["name", "messages"])?;
        encoder.string(&name.bytes()?);
        write_counted(messages, encoder, |message, encoder| {
            let [name, id] = message.members(["name", "id"])?;
            encoder.string(&name.bytes()?);
            read_id(id.required()?).map(|id| encoder.stream_id_as_lengths(id))
        })
    })?;
    for count in [added, duplicates] {
        encoder.length(count.integer()?.unwrap_or(0));
    }
    Ok(())
}

fn write_counted<'a, S: Sink>(
    array: Member<'a>,
    encoder: &mut Encoder<S>,
    write: impl Fn(Json<'a>, &mut Encoder<S>) -> Outcome,
) -> Outcome {
    encoder.length(array.count_elements()?);
    array.for_each_element(|element| write(element, encoder))
}

fn read_id(json: Json<'_>) -> Outcome<Id> {
    let id = (json.text().ok()).and_then(|text| Id::parse(text.as_bytes(), 0));
    id.ok_or_else(|| json.expected(r#"a stream ID such as "1700000000000-0""#))
}

fn optional_id(member: Member<'_>) -> Outcome<Option<Id>> {
    member.value.map(read_id).transpose()
}
