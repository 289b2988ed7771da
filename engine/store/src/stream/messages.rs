//! A stream's entries, and the counters that outlive them.
//!
//! Invariants: a node's master ID is at most its first entry's and above those of the node before.
//! No entry, deleted or not, is above `last_id`. `max_deleted_id` is at most `last_id`, and
//! `entries_added` at least the length, so `XSETID` can always restate the counters.

use std::collections::BTreeMap;

use holdfast_format::listpack::{Encoded, Listpack, ListpackRef};

use super::node::{Message, Node};
use super::{Id, MAX_COUNT, note_portability};
use crate::Thresholds;

#[derive(Clone, Default)]
pub struct Messages {
    nodes: BTreeMap<Id, Node>,
    len: usize,
    first_id: Id,
    counters: Counters,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// The highest ID given out. A new entry's must be higher.
    pub last_id: Id,
    /// The highest ID deleted by name. Trimming does not move it.
    pub max_deleted_id: Id,
    pub entries_added: u64,
}

/// Which entries a trim keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    Newest(usize),
    From(Id),
}

impl Messages {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// That of the oldest entry, or zero.
    #[inline]
    pub fn first_id(&self) -> Id {
        self.first_id
    }

    #[inline]
    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// Each node's master ID and listpack.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (Id, ListpackRef<'_>)> {
        (self.nodes.iter()).map(|(&master, node)| (master, node.listpack().view()))
    }

    pub(super) fn heap_bytes(&self) -> usize {
        super::estimate(self.nodes.values(), |node| {
            size_of::<(Id, Node)>() + node.listpack().heap_bytes()
        })
    }

    /// The entries from `start` to `end` inclusive, oldest first.
    #[inline]
    pub fn range(&self, start: Id, end: Id) -> impl Iterator<Item = Message<'_>> {
        let first = self.nodes.range(..=start).next_back();
        (self
            .nodes
            .range(first.map_or(start, |(&master, _)| master)..))
        .flat_map(move |(&master, node)| node.walk_from(master, start))
        .take_while(move |message| message.id <= end)
        .filter(Message::is_live)
    }

    /// The entries from `end` back to `start` inclusive.
    pub fn range_back(&self, start: Id, end: Id) -> impl Iterator<Item = Message<'_>> {
        (self.nodes.range(..=end).rev())
            .flat_map(|(&master, node)| node.walk(master).rev())
            .skip_while(move |message| message.id > end)
            .take_while(move |message| message.id >= start)
            .filter(Message::is_live)
    }

    pub fn iter(&self) -> impl Iterator<Item = Message<'_>> {
        self.range(Id::ZERO, Id::MAX)
    }

    pub fn newest(&self) -> Option<Message<'_>> {
        self.range_back(Id::ZERO, Id::MAX).next()
    }

    pub fn get(&self, id: Id) -> Option<Message<'_>> {
        let (&master, node) = self.nodes.range(..=id).next_back()?;
        node.find(master, id)
    }

    /// Appends an entry. `id` must be above the last, and `fields` be names and values in turn, at
    /// least one pair, that a listpack can hold.
    #[inline]
    pub fn push(&mut self, id: Id, fields: &[&[u8]], thresholds: &Thresholds) {
        debug_assert!(id > self.counters.last_id && fields.len().is_multiple_of(2));
        let bytes = fields.iter().map(|text| text.len()).sum();
        note_portability((fields.iter()).all(|&text| Encoded::new(text).is_portable()));
        match self.nodes.last_entry() {
            Some(mut last) if last.get().has_room_for(bytes, thresholds) => {
                let master = *last.key();
                last.get_mut().push(master, id, fields);
            }
            _ => {
                let mut node = Node::for_fields(fields);
                node.push(id, id, fields);
                self.nodes.insert(id, node);
            }
        }
        if self.len == 0 {
            self.first_id = id;
        }
        self.len += 1;
        self.counters.last_id = id;
        self.counters.entries_added = MAX_COUNT.min(self.counters.entries_added + 1);
    }

    /// Deletes an entry by name, and says whether it was there.
    pub fn delete(&mut self, id: Id) -> bool {
        let found = self.discard(id);
        if found {
            self.counters.max_deleted_id = self.counters.max_deleted_id.max(id);
        }
        found
    }

    /// Like `delete`, but as a trim does it: the counters stay.
    pub fn discard(&mut self, id: Id) -> bool {
        let Some((&master, node)) = self.nodes.range_mut(..=id).next_back() else {
            return false;
        };
        if !node.delete(master, id) {
            return false;
        }
        if node.live() == 0 {
            self.nodes.remove(&master);
        }
        self.len -= 1;
        if id == self.first_id {
            self.find_first_id();
        }
        true
    }

    /// Removes all that `keep` leaves out, and says how many entries that was.
    pub fn trim(&mut self, keep: Keep) -> usize {
        let mut removed = self.trim_nodes(keep, usize::MAX);
        let (most, bound) = match keep {
            Keep::Newest(count) => (self.len.saturating_sub(count), None),
            Keep::From(id) => (self.len, Some(id)),
        };
        if most > 0
            && let Some((&master, node)) = self.nodes.iter_mut().next()
            && let deleted @ 1.. = node.delete_oldest(master, most, bound)
        {
            self.len -= deleted;
            removed += deleted;
            self.find_first_id();
        }
        removed
    }

    /// Like `trim`, but removes only whole nodes, and no more than `limit` entries.
    pub fn trim_nodes(&mut self, keep: Keep, limit: usize) -> usize {
        let mut removed = 0;
        while let Some(first) = self.nodes.first_entry() {
            let (master, node) = (*first.key(), first.get());
            let unwanted = match keep {
                Keep::Newest(count) => self.len > count && self.len - node.live() >= count,
                Keep::From(id) => (node.walk(master).next_back()).is_none_or(|last| last.id < id),
            };
            if !unwanted || removed + node.live() > limit {
                break;
            }
            removed += node.live();
            self.len -= first.remove().live();
        }
        if removed > 0 {
            self.find_first_id();
        }
        removed
    }

    fn find_first_id(&mut self) {
        let mut nodes = self.nodes.iter();
        let first = nodes.find_map(|(&master, node)| node.walk(master).find(Message::is_live));
        self.first_id = first.map_or(Id::ZERO, |message| message.id);
    }

    /// The caller must keep the invariants, where live entries are concerned.
    pub fn set_counters(&mut self, counters: Counters) {
        self.counters = counters;
        // A lowered ID lets new entries sort before deleted ones, so those must go.
        if let Some(above) = counters.last_id.successor() {
            self.nodes.split_off(&above);
        }
        if let Some((&master, node)) = self.nodes.iter_mut().next_back() {
            node.forget_after(master, counters.last_id);
        }
    }

    /// Appends a validated node from a file. `set_counters` must follow the last.
    pub(crate) fn push_node(&mut self, master: Id, listpack: Listpack) {
        note_portability(listpack.view().is_portable());
        let node = Node::from_listpack(listpack);
        self.len += node.live();
        let holds_first = node.live() > 0 && node.live() == self.len;
        self.nodes.insert(master, node);
        if holds_first {
            self.find_first_id();
        }
    }

    /// Whether an entry from `id` on may have been deleted by name.
    #[inline]
    pub(super) fn has_gap_from(&self, id: Id) -> bool {
        let highest = self.counters.max_deleted_id;
        !self.is_empty() && highest != Id::ZERO && id <= highest
    }

    /// How many entries were ever added up to and including `id`, where the counters tell.
    pub fn added_through(&self, id: Id) -> Option<u64> {
        self.counters.added_through(id, self.len, self.first_id)
    }
}

impl Counters {
    /// [`Messages::added_through`], for a stream of `len` entries that starts at `first_id`.
    pub fn added_through(self, id: Id, len: usize, first_id: Id) -> Option<u64> {
        let Self {
            last_id,
            max_deleted_id,
            entries_added,
        } = self;
        let gone = entries_added - len as u64;
        if entries_added == 0 || (len == 0 && id <= last_id) {
            Some(entries_added)
        } else if id != Id::ZERO && id < max_deleted_id {
            None
        } else if id >= last_id {
            (id == last_id).then_some(entries_added)
        } else if max_deleted_id < first_id && id <= first_id {
            Some(gone + u64::from(id == first_id))
        } else {
            None
        }
    }
}
