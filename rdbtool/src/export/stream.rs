//! A stream as a JSON object, written as its parts go by.

use std::collections::HashSet;

use holdfast_format::listpack::Element;
use holdfast_format::rdb::Value;
use holdfast_format::rdb::stream::{DEFAULT_IDEMPOTENCY, Entry, Id, Part};
use holdfast_toolkit::dump::Stop;
use holdfast_toolkit::json_text::Line;

/// The innermost array that is open.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Entries,
    Groups,
    Pending,
    Consumers,
    Owned,
    Released,
    Producers,
    Produced,
    Nothing,
}

impl Within {
    /// What ends the array, and the one that is then open.
    fn exit(self) -> (&'static str, Self) {
        match self {
            Self::Pending => (r#"],"consumers":["#, Self::Consumers),
            Self::Owned => ("]}", Self::Consumers),
            Self::Consumers | Self::Released => ("]}", Self::Groups),
            Self::Produced => ("]}", Self::Producers),
            Self::Entries | Self::Groups | Self::Producers | Self::Nothing => ("]", Self::Nothing),
        }
    }
}

struct Writer<'w, 'l, 's> {
    line: &'w mut Line<'l, 's>,
    within: Within,
    is_first: bool,
    /// Held back until the stream turns out to use idempotent adds.
    idempotency: Option<(u64, u64)>,
    buffer: Vec<u8>,
}

pub fn write_stream(value: &Value<'_>, line: &mut Line<'_, '_>) -> Result<(), Stop> {
    let mut writer = Writer {
        line: line.raw(r#"{"entries":["#),
        within: Within::Entries,
        is_first: true,
        idempotency: None,
        buffer: Vec::new(),
    };
    value.for_each_stream_part(|part| writer.write(part))?;
    writer.leave_for(Within::Nothing);
    line.raw("}");
    Ok(())
}

impl<'l, 's> Writer<'_, 'l, 's> {
    /// The order of a stream's parts makes `wanted` one that exits lead to.
    fn leave_for(&mut self, wanted: Within) {
        while self.within != wanted {
            let (ending, outer) = self.within.exit();
            self.line.raw(ending);
            self.is_first = self.within == Within::Pending;
            self.within = outer;
        }
    }

    fn enter(&mut self, opening: &str, within: Within) {
        self.line.raw(opening);
        (self.within, self.is_first) = (within, true);
    }

    fn item_of(&mut self, within: Within) -> &mut Line<'l, 's> {
        self.leave_for(within);
        self.line.separate(&mut self.is_first)
    }

    fn id(&mut self, before: &str, id: Id) {
        self.line.raw(before).quoted(&*id.text());
    }

    fn write(&mut self, part: Part<'_>) -> Result<(), Stop> {
        match part {
            Part::Node(node) => {
                node.for_each_entry(&mut self.buffer, |entry| match entry.deleted {
                    true => Ok(()),
                    false => write_entry(&entry, self.line.separate(&mut self.is_first)),
                })?
            }
            Part::Totals {
                last_id, history, ..
            } => {
                self.leave_for(Within::Nothing);
                self.id(r#","last_id":"#, last_id);
                if let Some(history) = history {
                    self.id(r#","max_deleted_id":"#, history.max_deleted_id);
                    (self.line.raw(r#","entries_added":"#)).number(history.entries_added);
                }
                self.enter(r#","groups":["#, Within::Groups);
            }
            Part::Group {
                name,
                last_delivered,
                entries_read,
            } => {
                self.item_of(Within::Groups).raw(r#"{"name":"#);
                self.line.bytes(name.bytes(&mut self.buffer)?)?;
                self.id(r#","last_delivered_id":"#, last_delivered);
                if let Some(count) = entries_read {
                    self.line.raw(r#","entries_read":"#).number(count);
                }
                self.enter(r#","pending":["#, Within::Pending);
            }
            Part::Pending {
                id,
                delivered_at,
                deliveries,
            } => {
                let line = self.item_of(Within::Pending);
                line.raw(r#"{"id":"#).quoted(&*id.text());
                line.raw(r#","delivered_at":"#).number(delivered_at);
                line.raw(r#","deliveries":"#).number(deliveries).raw("}");
            }
            Part::Consumer {
                name,
                seen_at,
                active_at,
            } => {
                self.item_of(Within::Consumers).raw(r#"{"name":"#);
                self.line.bytes(name.bytes(&mut self.buffer)?)?;
                self.line.raw(r#","seen_at":"#).number(seen_at);
                if let Some(time) = active_at {
                    self.line.raw(r#","active_at":"#).number(time);
                }
                self.enter(r#","pending":["#, Within::Owned);
            }
            Part::Owned(id) => drop(self.item_of(Within::Owned).quoted(&*id.text())),
            Part::Released(id) => {
                if self.within != Within::Released {
                    self.leave_for(Within::Consumers);
                    self.enter(r#"],"released":["#, Within::Released);
                }
                self.item_of(Within::Released).quoted(&*id.text());
            }
            Part::Idempotency { seconds, max_size } => self.idempotency = Some((seconds, max_size)),
            Part::Producer(name) => {
                self.open_idempotency();
                self.item_of(Within::Producers).raw(r#"{"name":"#);
                self.line.bytes(name.bytes(&mut self.buffer)?)?;
                self.enter(r#","messages":["#, Within::Produced);
            }
            Part::Produced { message, id } => {
                self.item_of(Within::Produced).raw(r#"{"name":"#);
                self.line.bytes(message.bytes(&mut self.buffer)?)?;
                self.id(r#","id":"#, id);
                self.line.raw("}");
            }
            Part::IdempotencyTotals { added, duplicates } => {
                if (self.idempotency, added, duplicates) != (Some(DEFAULT_IDEMPOTENCY), 0, 0) {
                    self.open_idempotency();
                    self.leave_for(Within::Nothing);
                    self.line.raw(r#","added":"#).number(added);
                    (self.line.raw(r#","duplicates":"#).number(duplicates)).raw("}");
                }
            }
        }
        Ok(())
    }

    fn open_idempotency(&mut self) {
        if let Some((seconds, max_size)) = self.idempotency.take() {
            self.leave_for(Within::Nothing);
            (self.line.raw(r#","idempotency":{"seconds":"#)).number(seconds);
            self.line.raw(r#","max_size":"#).number(max_size);
            self.enter(r#","producers":["#, Within::Producers);
        }
    }
}

/// A reader of JSON keeps one of two members with the same name, so such fields are an array.
fn write_entry(entry: &Entry<'_>, line: &mut Line<'_, '_>) -> Result<(), Stop> {
    let mut is_first = true;
    line.raw(r#"{"id":"#).quoted(&*entry.id.text());
    if has_repeated_name(entry.fields) {
        line.raw(r#","fields":["#);
        for element in entry.fields.iter().flat_map(|&(name, value)| [name, value]) {
            line.separate(&mut is_first).element(element)?;
        }
        line.raw("]}");
    } else {
        line.raw(r#","fields":{"#);
        for &(name, value) in entry.fields {
            line.separate(&mut is_first).name(name)?.element(value)?;
        }
        line.raw("}}");
    }
    Ok(())
}

fn has_repeated_name(fields: &[(Element<'_>, Element<'_>)]) -> bool {
    const MOST_COMPARED_IN_PAIRS: usize = 32;
    let mut names = fields.iter().map(|&(name, _)| name);
    if fields.len() > MOST_COMPARED_IN_PAIRS {
        return names.collect::<HashSet<_>>().len() < fields.len();
    }
    while let Some(name) = names.next() {
        if names.clone().any(|later| later == name) {
            return true;
        }
    }
    false
}
