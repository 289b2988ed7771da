//! One independently growing table: linear probing, with the slots kept in hash order.
//!
//! Invariants: entries are sorted by position; each lies at or after its home slot, with no gap
//! between; and homes rise with position. So a miss stops early, a resize is one sequential pass
//! that reads no key, and a cursor is just a position.

use crate::entry::{Entry, TAG_BITS, prefetch};

const LAST_POSITION: u32 = (1 << TAG_BITS) - 1;

/// Tags count down as positions count up, so that an empty slot (zero) ends every search.
fn tag_of(position: u32) -> u32 {
    LAST_POSITION - position
}

pub(super) fn position_of(entry: &Entry) -> u32 {
    LAST_POSITION - entry.tag()
}

fn home(position: u32, homes: u32) -> usize {
    ((u64::from(position) * u64::from(homes)) >> TAG_BITS) as usize
}

/// Slots past the last home, for the last run to spill into.
fn spill_slots(slots: usize) -> usize {
    (slots / 8).min(24)
}

fn max_len(homes: usize) -> usize {
    homes - homes / 5
}

/// The smallest of 4, 6, 8, 12, 16, 24, ... slots with room for `len`. Each is an exact size
/// class of the allocator.
pub(super) fn slots_for(len: usize) -> usize {
    let mut slots = 4;
    while max_len(slots - spill_slots(slots)) < len {
        slots += slots / if slots.is_power_of_two() { 2 } else { 3 };
    }
    slots
}

pub(super) struct Partition {
    slots: Box<[Option<Entry>]>,
    homes: u32,
    len: u32,
    /// No entry here expires before this.
    earliest_expiry: i64,
}

impl Default for Partition {
    fn default() -> Self {
        Self {
            slots: Box::default(),
            homes: 0,
            len: 0,
            earliest_expiry: i64::MAX,
        }
    }
}

impl Clone for Partition {
    fn clone(&self) -> Self {
        self.slots.iter().flatten().for_each(Entry::prefetch);
        Self {
            slots: self.slots.clone(),
            ..*self
        }
    }
}

impl Partition {
    pub fn slots(&self) -> &[Option<Entry>] {
        &self.slots
    }

    pub fn slot_mut(&mut self, index: usize) -> Option<&mut Entry> {
        self.slots[index].as_mut()
    }

    pub fn into_entries(self) -> impl Iterator<Item = Entry> {
        self.slots.into_iter().flatten()
    }

    pub fn earliest_expiry(&self) -> i64 {
        self.earliest_expiry
    }

    pub fn note_expiry(&mut self, at: i64) {
        self.earliest_expiry = self.earliest_expiry.min(at);
    }

    /// The first slot that could hold `position` or anything after it.
    #[inline]
    pub fn seek(&self, position: u32) -> usize {
        let tag = tag_of(position);
        let mut index = home(position, self.homes);
        while (self.slots.get(index)).is_some_and(|slot| slot.as_ref().map_or(0, Entry::tag) > tag)
        {
            index += 1;
        }
        index
    }

    /// The slot that holds `key`, or else the slot where it belongs.
    #[inline]
    pub fn locate(&self, position: u32, key: &[u8]) -> Result<usize, usize> {
        let mut index = self.seek(position);
        while let Some(entry) = self.candidate(index, position) {
            if entry.key() == key {
                return Ok(index);
            }
            index += 1;
        }
        Err(index)
    }

    #[inline]
    fn candidate(&self, index: usize, position: u32) -> Option<&Entry> {
        let entry = self.slots.get(index)?.as_ref()?;
        (entry.tag() == tag_of(position)).then_some(entry)
    }

    #[inline]
    pub fn prefetch_slot(&self, position: u32) {
        let slot = self.slots.as_ptr().wrapping_add(home(position, self.homes));
        prefetch(slot);
        prefetch(slot.wrapping_add(7));
    }

    /// The entry that most likely holds the key at `position`, without reading any key.
    #[inline]
    pub fn likely_entry(&self, position: u32) -> Option<&Entry> {
        self.candidate(self.seek(position), position)
    }

    /// Adds an entry where `locate` said that it belongs, and returns its slot.
    #[inline]
    pub fn insert(&mut self, mut index: usize, position: u32, mut entry: Entry) -> usize {
        if self.len as usize >= max_len(self.homes as usize) {
            self.resize(slots_for(self.len as usize + 1));
            index = self.seek(position);
        }
        entry.set_tag(tag_of(position));
        if let Some(at) = entry.expiry() {
            self.note_expiry(at);
        }
        self.len += 1;
        let mut carried = entry;
        for slot in &mut self.slots[index..] {
            match slot.replace(carried) {
                Some(displaced) => carried = displaced,
                None => return index,
            }
        }
        self.spill(carried);
        index
    }

    #[cold]
    fn spill(&mut self, entry: Entry) {
        let mut slots = std::mem::take(&mut self.slots).into_vec();
        slots.reserve_exact(1);
        slots.push(Some(entry));
        self.slots = slots.into_boxed_slice();
    }

    /// Removes the entry in `index`, and closes the gap.
    #[inline]
    pub fn remove(&mut self, mut index: usize) -> Option<Entry> {
        let removed = self.slots[index].take()?;
        while let Some(Some(next)) = self.slots.get(index + 1)
            && home(position_of(next), self.homes) <= index
        {
            self.slots.swap(index, index + 1);
            index += 1;
        }
        self.len -= 1;
        self.shrink_if_sparse();
        Some(removed)
    }

    /// Removes every entry that has expired, and returns how many entries it had to read.
    pub fn remove_expired(&mut self, now_ms: i64, mut removed: impl FnMut(Entry)) -> usize {
        const LOOKAHEAD: usize = 24;
        self.earliest_expiry = i64::MAX;
        let (mut examined, mut first_free) = (0, 0);
        for index in 0..self.slots.len() {
            if let Some(Some(ahead)) = self.slots.get(index + LOOKAHEAD)
                && ahead.is_volatile()
            {
                ahead.prefetch();
            }
            let Some(entry) = &self.slots[index] else {
                continue;
            };
            let target = home(position_of(entry), self.homes).max(first_free);
            if let Some(at) = entry.expiry() {
                examined += 1;
                if let Some(expired) = self.slots[index].take_if(|_| at < now_ms) {
                    self.len -= 1;
                    removed(expired);
                    continue;
                }
                self.note_expiry(at);
            }
            // Writing only what moves keeps the pages shared with a snapshot's child.
            if target != index {
                self.slots.swap(target, index);
            }
            first_free = target + 1;
        }
        self.shrink_if_sparse();
        examined
    }

    #[inline]
    fn shrink_if_sparse(&mut self) {
        if self.homes > 8 && self.len < self.homes / 4 {
            let len = self.len as usize;
            self.resize(slots_for(len + len / 2));
        }
    }

    pub fn reserve(&mut self, len: usize) {
        if len > max_len(self.homes as usize) {
            self.resize(slots_for(len));
        }
    }

    #[cold]
    fn resize(&mut self, slot_count: usize) {
        self.homes = (slot_count - spill_slots(slot_count)) as u32;
        let empty = std::iter::repeat_with(|| None).take(slot_count).collect();
        let mut first_free = 0;
        for entry in std::mem::replace(&mut self.slots, empty)
            .into_iter()
            .flatten()
        {
            let target = home(position_of(&entry), self.homes).max(first_free);
            match self.slots.get_mut(target) {
                Some(slot) => *slot = Some(entry),
                None => self.spill(entry),
            }
            first_free = target + 1;
        }
    }
}
