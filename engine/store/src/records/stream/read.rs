//! Makes a stream of an RDB value in any of its five layouts. Nodes are checked and copied.

use std::collections::BTreeMap;

use holdfast_format::rdb::stream::{self, History, Part};
use holdfast_format::rdb::{self, Cause, EntryCheck};

use super::NEVER_ACTIVE;
use crate::records::Refusal;
use crate::stream::{ConsumerId, Counters, Group, Groups, Id, MAX_COUNT, Pending, Stream};

pub fn read_stream(value: &rdb::Value<'_>) -> Result<Stream, Refusal> {
    let mut loader = Loader::default();
    let unsupported = |what: &str| Err(Refusal::Unsupported(what.into()));
    value.for_each_stream_part(|part| match part {
        Part::Released(_) => unsupported("stream entries released by XNACK"),
        Part::Produced { .. } => unsupported("stream idempotency records"),
        _ => Ok(loader.take(part)?),
    })?;
    loader.close_group()?;
    Ok(loader.stream)
}

/// All of a stream but its entries.
pub struct Outline {
    pub is_empty: bool,
    pub counters: Counters,
    pub groups: Groups,
}

/// Keeps no entry, and passes over what a `Stream` cannot hold. The value must have been verified.
pub fn read_outline(value: &rdb::Value<'_>) -> Result<Outline, Cause> {
    let mut loader = Loader::default();
    value.for_each_stream_part(|part| match part {
        Part::Node(node) => node.for_each_entry(&mut loader.buffer, |entry| {
            if !entry.deleted {
                loader.passed_over.get_or_insert((0, entry.id)).0 += 1;
            }
            Ok(())
        }),
        _ => loader.take(part),
    })?;
    loader.close_group()?;
    Ok(Outline {
        is_empty: loader.passed_over.is_none(),
        counters: loader.stream.messages().counters(),
        groups: std::mem::take(loader.stream.parts_mut().1),
    })
}

fn require(condition: bool, what: &'static str) -> Result<(), Cause> {
    condition.then_some(()).ok_or(Cause::Invalid(what))
}

#[derive(Default)]
struct Loader {
    stream: Stream,
    buffer: Vec<u8>,
    entries: EntryCheck,
    /// The number of entries that were not kept, and the ID of the first.
    passed_over: Option<(usize, Id)>,
    /// Whether groups come without their count of entries read, as before Redis 7.0.
    lacks_counters: bool,
    /// The name of the group being read.
    name: Option<Box<[u8]>>,
    group: Group,
    /// Times and counts of the pending entries whose owner has not come up yet.
    unowned: BTreeMap<Id, (i64, u64)>,
    consumer: Option<ConsumerId>,
}

impl Loader {
    /// How many entries there are, and the ID of the first.
    fn extent(&self) -> (usize, Id) {
        let messages = self.stream.messages();
        (self.passed_over).unwrap_or((messages.len(), messages.first_id()))
    }

    fn take(&mut self, part: Part<'_>) -> Result<(), Cause> {
        match part {
            Part::Node(node) => self.take_node(node)?,
            Part::Totals {
                length,
                last_id,
                history,
            } => self.take_totals(length, last_id, history)?,
            Part::Group {
                name,
                last_delivered,
                entries_read,
            } => {
                self.close_group()?;
                let (counters, (len, first_id)) =
                    (self.stream.messages().counters(), self.extent());
                let entries_read = match self.lacks_counters {
                    true => counters.added_through(last_delivered, len, first_id),
                    false => entries_read.filter(|&read| read <= MAX_COUNT),
                };
                self.name = Some(name.to_vec()?.into());
                self.group = Group::new(last_delivered, entries_read);
            }
            Part::Pending {
                id,
                delivered_at,
                deliveries,
            } => {
                let former = self.unowned.insert(id, (delivered_at, deliveries));
                require(former.is_none(), "stream: a pending entry repeats")?;
            }
            Part::Consumer {
                name,
                seen_at,
                active_at,
            } => {
                let (id, new) = self.group.enroll(name.bytes(&mut self.buffer)?, seen_at);
                require(new, "stream: a consumer repeats")?;
                self.group.consumer_mut(id).active_at =
                    Some(active_at.unwrap_or(seen_at)).filter(|&at| at != NEVER_ACTIVE);
                self.consumer = Some(id);
            }
            Part::Owned(id) => self.take_owned(id)?,
            Part::Released(id) => drop(self.unowned.remove(&id)),
            Part::Produced { .. } => {}
            // Redis 8.6 and later write these for every stream, used or not.
            Part::Idempotency { .. } | Part::Producer(_) | Part::IdempotencyTotals { .. } => {}
        }
        Ok(())
    }

    fn take_node(&mut self, node: stream::Node<'_>) -> Result<(), Cause> {
        let (master, listpack) = node.open(&mut self.buffer)?;
        self.entries.node(master, listpack)?;
        (self.stream.parts_mut().0).push_node(master, listpack.into());
        Ok(())
    }

    /// The length and the first ID are taken from the entries: old servers let both go stale.
    fn take_totals(
        &mut self,
        length: u64,
        last_id: Id,
        history: Option<History>,
    ) -> Result<(), Cause> {
        self.entries.totals(last_id, history)?;
        let ((len, _), messages) = (self.extent(), self.stream.parts_mut().0);
        let (max_deleted_id, added) =
            history.map_or((Id::ZERO, length), |h| (h.max_deleted_id, h.entries_added));
        messages.set_counters(Counters {
            last_id,
            max_deleted_id,
            entries_added: added.clamp(len as u64, MAX_COUNT),
        });
        self.lacks_counters = history.is_none();
        Ok(())
    }

    fn take_owned(&mut self, id: Id) -> Result<(), Cause> {
        const STRAY: &str = "stream: a claimed entry is not pending, or is claimed twice";
        let found = self.consumer.zip(self.unowned.remove(&id));
        let (owner, (delivered_at, deliveries)) = found.ok_or(Cause::Invalid(STRAY))?;
        let pending = Pending {
            owner,
            delivered_at,
            deliveries,
        };
        self.group.assign(id, pending);
        Ok(())
    }

    fn close_group(&mut self) -> Result<(), Cause> {
        let Some(name) = self.name.take() else {
            return Ok(());
        };
        let owned = self.unowned.is_empty();
        require(owned, "stream: a pending entry has no consumer")?;
        let former = (self.stream.parts_mut().1).insert(name, std::mem::take(&mut self.group));
        require(former.is_none(), "stream: a group repeats")
    }
}
