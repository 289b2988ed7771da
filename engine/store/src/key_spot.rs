//! A key that a command has looked up, which it can read or change without a second lookup.

use crate::db::WrongType;
use crate::dict::Spot;
use crate::entry::Entry;
use crate::store::{Sighting, Tracking};
use crate::value::Stored;

pub(crate) fn typed<'e, T: ?Sized>(
    entry: Option<&'e Entry>,
    view: impl FnOnce(&'e Entry) -> Option<&'e T>,
) -> Result<Option<&'e T>, WrongType> {
    entry.map(|entry| view(entry).ok_or(WrongType)).transpose()
}

/// The place of one key in the keyspace, present or not.
pub struct KeySpot<'a> {
    pub(crate) spot: Spot<'a>,
    pub(crate) db: usize,
    pub(crate) tracking: &'a mut Tracking,
}

impl<'a> KeySpot<'a> {
    #[inline]
    pub fn entry(&self) -> Option<&Entry> {
        (self.spot.entry()).filter(|entry| self.tracking.is_live(entry))
    }

    #[inline]
    pub fn string(&self) -> Result<Option<&[u8]>, WrongType> {
        typed(self.entry(), Entry::as_string)
    }

    #[inline]
    pub(crate) fn into_counted(mut self, key: &[u8]) -> Option<&'a Entry> {
        self.sight_if_absent(key, false);
        let entry = (self.spot.into_entry()).filter(|entry| self.tracking.is_live(entry));
        let stats = &mut self.tracking.stats;
        match entry {
            Some(_) => stats.hits += 1,
            None => stats.misses += 1,
        }
        entry
    }

    #[inline]
    pub fn into_mut<T: Stored>(self) -> Result<Option<&'a mut T>, WrongType> {
        if self.entry().is_none() {
            return Ok(None);
        }
        self.spot.into_mut().map(Some).ok_or(WrongType)
    }

    /// The value, counted as a hit or a miss.
    #[inline]
    pub fn into_read<T: Stored>(self, key: &[u8]) -> Result<Option<&'a T>, WrongType> {
        typed(self.into_counted(key), Entry::get)
    }

    /// The value, created empty if absent. The caller must not leave a collection empty.
    #[inline]
    pub fn or_create<T: Stored + Default>(mut self, key: &[u8]) -> Result<&'a mut T, WrongType> {
        if self.entry().is_none() {
            self.put(Entry::with_value(key, T::default(), None));
        }
        self.into_mut()?.ok_or(WrongType)
    }

    /// Stores `entry`, which must have this key, and says whether the key was present.
    #[inline]
    pub fn put(&mut self, entry: Entry) -> bool {
        self.sight_if_absent(entry.key(), true);
        let replaced = self.spot.put(entry);
        self.note_stored(replaced.as_ref());
        self.discard(replaced)
    }

    /// Makes the key hold a copy of `bytes` with this expiry, in place when the sizes allow.
    #[inline]
    pub fn put_string(&mut self, key: &[u8], bytes: &[u8], expiry: Option<i64>) {
        self.sight_if_absent(key, true);
        let replaced = self.spot.put_string(key, bytes, expiry);
        self.note_stored(replaced.as_ref());
        self.discard(replaced);
    }

    pub fn set_expiry(&mut self, expiry: Option<i64>) {
        self.spot.set_expiry(expiry);
    }

    pub fn set_access(&mut self, access: u32) {
        self.spot.set_access(access);
    }

    #[inline]
    pub fn take(&mut self) -> Option<Entry> {
        self.spot.take()
    }

    /// Removes the key, and says whether it was present.
    #[inline]
    pub fn remove(&mut self) -> bool {
        let removed = self.spot.take();
        self.discard(removed)
    }

    #[inline]
    fn sight_if_absent(&mut self, key: &[u8], created: bool) {
        if self.tracking.sightings.is_some() {
            self.sight(key, created);
        }
    }

    #[cold]
    fn sight(&mut self, key: &[u8], created: bool) {
        if self.entry().is_none()
            && let Some(sightings) = &mut self.tracking.sightings
        {
            let (db, key) = (self.db, key.into());
            sightings.push(Sighting { db, key, created });
        }
    }

    #[inline]
    pub(crate) fn touch(&mut self) {
        let usage = &self.tracking.usage;
        if !usage.counts_frequency() {
            self.spot.set_access(usage.clock());
        } else if let Some(entry) = self.spot.entry() {
            self.spot.set_access(usage.counted(entry));
        }
    }

    /// A frequency stays with a value that moves, or else with a key that is overwritten. The
    /// lookup has counted the use already.
    #[inline]
    fn note_stored(&mut self, replaced: Option<&Entry>) {
        let usage = &self.tracking.usage;
        if !usage.counts_frequency() {
            self.spot.set_access(usage.clock());
        } else if self.spot.entry().is_some_and(|new| new.access() == 0) {
            (self.spot).set_access(replaced.map_or(usage.restored(None, None), Entry::access));
        }
    }

    #[inline]
    fn discard(&mut self, entry: Option<Entry>) -> bool {
        entry.map(|entry| self.tracking.discard(entry)).is_some()
    }
}
