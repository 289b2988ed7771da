//! The checks that span a value's elements: uniqueness, order and cross-references.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

use super::stream::{self, History, Id};
use super::{Cause, Encoding, Item, Kind, ListNode, Scratch, Value, array};
use crate::listpack::{self, Element, ListpackRef};

/// Checks values in depth. It keeps eight bytes for each member of the largest one.
#[derive(Default)]
pub struct Validator {
    scratch: Scratch,
    buffer: Vec<u8>,
    hasher: RandomState,
    hashes: Vec<u64>,
}

impl Validator {
    /// Gives the number of elements, live entries or slots; 1 for a string or a module's value.
    #[inline(always)]
    pub fn validate(&mut self, value: &Value<'_>) -> Result<u64, Cause> {
        match value.kind() {
            Kind::String => value.string(&mut self.scratch).map(|_| 1),
            Kind::List => self.list(value),
            Kind::Set if value.encoding() == Encoding::SetIntset => {
                Ok(value.intset(&mut self.scratch)?.len() as u64)
            }
            Kind::Set | Kind::SortedSet | Kind::Hash => self.members(value),
            Kind::Stream => self.stream(value),
            Kind::Array => self.array(value),
            Kind::Module => value.module()?.validate().map(|()| 1),
        }
    }

    fn list(&mut self, value: &Value<'_>) -> Result<u64, Cause> {
        let mut count = 0;
        let mut add = |more: usize| {
            count += more as u64;
            Ok::<_, Cause>(())
        };
        if value.encoding() == Encoding::ListNodes {
            value.for_each_list_node(&mut self.scratch, |node| match node {
                ListNode::Bare(_) => add(1),
                ListNode::Listpack(listpack) => add(listpack.len()),
            })?;
        } else {
            value.for_each_item(&mut self.scratch, |_| add(1))?;
        }
        Ok(count)
    }

    fn members(&mut self, value: &Value<'_>) -> Result<u64, Cause> {
        let Self {
            scratch,
            buffer: previous,
            hasher,
            hashes,
        } = self;
        let hash = |name: Element<'_>| match name.as_int() {
            Some(number) => hasher.hash_one(number),
            None => hasher.hash_one(&*name.text()),
        };
        let ordered = matches!(
            value.encoding(),
            Encoding::SortedSetListpack | Encoding::SortedSetZiplist
        );
        let mut previous_score = None;
        hashes.clear();
        value.for_each_item(scratch, |item| {
            hashes.push(hash(item.name()));
            if ordered && let Item::Scored { member, score } = item {
                let member = member.text();
                if previous_score.is_some_and(|before| (before, &previous[..]) > (score, &*member))
                {
                    return Err(Cause::OutOfOrder);
                }
                previous_score = Some(score);
                previous.clear();
                previous.extend_from_slice(&member);
            }
            Ok(())
        })?;

        // Equal hashes only make suspects: a second pass compares their bytes.
        let suspects = repeats(hashes);
        if !suspects.is_empty() {
            let mut seen = HashSet::default();
            value.for_each_item(scratch, |item| {
                let suspect = suspects.binary_search(&hash(item.name())).is_ok();
                if suspect && !seen.insert(item.name().to_vec()) {
                    return Err(Cause::DuplicateMember);
                }
                Ok(())
            })?;
        }
        Ok(hashes.len() as u64)
    }

    fn array(&mut self, value: &Value<'_>) -> Result<u64, Cause> {
        let indexes = &mut self.hashes;
        indexes.clear();
        value.for_each_array_part(|part| {
            if let array::Part::Slot { index, content } = part {
                indexes.push(index);
                if let array::Content::String(string) = content {
                    string.bytes(&mut self.buffer)?;
                }
            }
            Ok::<_, Cause>(())
        })?;
        require(repeats(indexes).is_empty(), "array: an index repeats")?;
        Ok(indexes.len() as u64)
    }

    fn stream(&mut self, value: &Value<'_>) -> Result<u64, Cause> {
        let mut check = StreamCheck::default();
        value.for_each_stream_part(|part| check.part(part, &mut self.buffer))?;
        check.close_group()?;
        Ok(check.entries.live)
    }
}

/// The numbers that occur more than once, in order.
fn repeats(numbers: &mut [u64]) -> Vec<u64> {
    numbers.sort_unstable();
    numbers
        .windows(2)
        .filter(|pair| pair[0] == pair[1])
        .map(|pair| pair[0])
        .collect()
}

fn require(holds: bool, what: &'static str) -> Result<(), Cause> {
    holds.then_some(()).ok_or(Cause::Invalid(what))
}

/// Checks a stream's nodes, given in order, and then its totals.
#[derive(Default)]
pub struct EntryCheck {
    live: u64,
    /// The highest ID so far, of a node or of any entry.
    highest: Id,
    newest_live: Id,
}

impl EntryCheck {
    pub fn node(&mut self, master: Id, listpack: ListpackRef<'_>) -> Result<(), Cause> {
        require(master > self.highest, "stream: nodes are out of order")?;
        let size = listpack.as_bytes().len();
        require(
            size <= 3 * listpack::MAX_SIZE,
            "stream: a node is too large",
        )?;
        self.highest = master;
        let mut previous = master.predecessor();
        stream::for_each_entry(master, listpack, |entry| {
            self.highest = entry.id;
            if !entry.deleted {
                (self.live, self.newest_live) = (self.live + 1, entry.id);
            }
            let ascends = previous.replace(entry.id) < Some(entry.id);
            require(ascends, "stream: entries are out of order")?;
            require(!entry.fields.is_empty(), "stream: an entry has no fields")
        })
    }

    pub fn totals(&self, last_id: Id, history: Option<History>) -> Result<(), Cause> {
        let deleted = history.map_or(Id::ZERO, |history| history.max_deleted_id);
        require(
            self.newest_live.max(deleted) <= last_id,
            "stream: an entry is above the last ID",
        )
    }
}

#[derive(Default)]
struct StreamCheck {
    entries: EntryCheck,
    groups: HashSet<Vec<u8>>,
    consumers: HashSet<Vec<u8>>,
    producers: HashSet<Vec<u8>>,
    /// The group's pending entries, and whether each has been claimed or released yet.
    pending: HashMap<Id, bool>,
}

impl StreamCheck {
    fn part(&mut self, part: stream::Part<'_>, buffer: &mut Vec<u8>) -> Result<(), Cause> {
        use stream::Part;
        match part {
            Part::Node(node) => {
                let (master, listpack) = node.open(buffer)?;
                self.entries.node(master, listpack)
            }
            Part::Totals {
                last_id, history, ..
            } => self.entries.totals(last_id, history),
            Part::Group { name, .. } => {
                self.close_group()?;
                require(
                    self.groups.insert(name.to_vec()?),
                    "stream: a group repeats",
                )
            }
            Part::Pending { id, .. } => require(
                self.pending.insert(id, false).is_none(),
                "stream: a pending entry repeats",
            ),
            Part::Consumer { name, .. } => require(
                self.consumers.insert(name.to_vec()?),
                "stream: a consumer repeats",
            ),
            Part::Owned(id) | Part::Released(id) => require(
                self.pending.insert(id, true) == Some(false),
                "stream: a claimed entry is not pending, or is claimed twice",
            ),
            // Redis 8.8 loads no others.
            Part::Idempotency { seconds, max_size } => require(
                (1..=86_400).contains(&seconds) && (1..=10_000).contains(&max_size),
                "stream: an idempotency setting is out of range",
            ),
            Part::Producer(name) => require(
                self.producers.insert(name.to_vec()?),
                "stream: a producer repeats",
            ),
            Part::Produced { message, .. } => message.bytes(buffer).map(drop),
            Part::IdempotencyTotals { .. } => Ok(()),
        }
    }

    fn close_group(&mut self) -> Result<(), Cause> {
        self.consumers = HashSet::default();
        let mut pending = std::mem::take(&mut self.pending).into_values();
        require(
            pending.all(|claimed| claimed),
            "stream: a pending entry has no consumer",
        )
    }
}
