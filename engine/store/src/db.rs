//! One database as a command sees it.
//!
//! Every lookup here applies expiry and notes what the reply may reveal, so a handler cannot
//! forget either.

use crate::dict::Dict;
use crate::entry::Entry;
use crate::eviction::Usage;
use crate::hash::Hash;
use crate::key_hash::KeyHash;
use crate::key_spot::{KeySpot, typed};
use crate::overdue::Need;
use crate::store::{Expiry, Sighting, Tracking};
use crate::thresholds::Thresholds;
use crate::value::{Collection, Stored};

/// The key holds another type than the command works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrongType;

pub struct Db<'a> {
    pub thresholds: &'a Thresholds,
    dicts: &'a mut [Dict],
    index: usize,
    tracking: &'a mut Tracking,
}

impl<'a> Db<'a> {
    #[inline]
    pub(crate) fn new(
        dicts: &'a mut [Dict],
        index: usize,
        tracking: &'a mut Tracking,
        thresholds: &'a Thresholds,
    ) -> Self {
        Self {
            thresholds,
            dicts,
            index,
            tracking,
        }
    }

    pub fn index(&self) -> usize {
        self.index
    }

    pub fn database_count(&self) -> usize {
        self.dicts.len()
    }

    /// Another database of the same store. `index` must be below `database_count`.
    pub fn other(&mut self, index: usize) -> Db<'_> {
        Db::new(self.dicts, index, self.tracking, self.thresholds)
    }

    #[inline]
    pub fn now_ms(&self) -> i64 {
        self.tracking.now_ms
    }

    /// Whether an expiry that a command is about to set has already come. Never so in a replay.
    #[inline]
    pub fn has_come(&self, expiry_ms: i64) -> bool {
        self.tracking.expiry != Expiry::Ignore && expiry_ms <= self.tracking.now_ms
    }

    /// Whether a change could be logged now. Only a command that mostly reads needs to ask.
    pub fn may_change(&self) -> bool {
        self.tracking.expiry != Expiry::Hide
    }

    /// Whether commands can see an entry found by walking `whole`.
    #[inline]
    pub fn is_live(&self, entry: &Entry) -> bool {
        self.tracking.is_live(entry)
    }

    /// The key's place, after expiry, with the access not yet recorded.
    #[inline]
    fn find(&mut self, key: &[u8], need: Need<'_>) -> KeySpot<'_> {
        let hash = KeyHash::of(key);
        self.tracking.stamps.observe(hash);
        let mut spot = self.dicts[self.index].spot_hashed(hash, key);
        if self.tracking.expiry == Expiry::Remove
            && (spot.entry()).is_some_and(|entry| entry.is_expired(self.tracking.now_ms))
            && let Some(expired) = spot.take()
        {
            self.tracking.expired.push((self.index, expired));
        }
        if (spot.entry().and_then(Entry::get::<Hash>))
            .is_some_and(|hash| hash.is_due(self.tracking.now_ms))
        {
            self.tracking.meet(need, self.index, &mut spot);
        }
        KeySpot {
            spot,
            db: self.index,
            tracking: self.tracking,
        }
    }

    /// Looks a key up once in order to change it. Counts as a use, but not as a hit or a miss.
    #[inline]
    pub fn open(&mut self, key: &[u8]) -> KeySpot<'_> {
        self.open_for(key, Need::Everything)
    }

    /// Like `open`, for a command that sees only part of a hash. It must use no more than it `need`s.
    #[inline]
    pub fn open_for(&mut self, key: &[u8], need: Need<'_>) -> KeySpot<'_> {
        let mut found = self.find(key, need);
        if !(found.tracking.access_frozen | found.tracking.access_hidden) {
            found.touch();
        }
        found
    }

    /// Looks a key up in order to read it. Counts as a use, and as a hit or a miss.
    #[inline]
    pub fn read(&mut self, key: &[u8]) -> Option<&Entry> {
        self.open(key).into_counted(key)
    }

    /// Like `read`, but does not count as a use: for TYPE, TTL, EXISTS and OBJECT. A large hash may
    /// still hold overdue fields.
    #[inline]
    pub fn inspect(&mut self, key: &[u8]) -> Option<&Entry> {
        self.find(key, Need::Presence).into_counted(key)
    }

    /// Whether a key is present. Counts as nothing.
    #[inline]
    pub fn contains(&mut self, key: &[u8]) -> bool {
        self.find(key, Need::Presence).entry().is_some()
    }

    #[inline]
    pub fn string(&mut self, key: &[u8]) -> Result<Option<&[u8]>, WrongType> {
        typed(self.read(key), Entry::as_string)
    }

    #[inline]
    pub fn get<T: Stored>(&mut self, key: &[u8]) -> Result<Option<&T>, WrongType> {
        self.open(key).into_read(key)
    }

    /// Reads several keys, so that all can be held at once.
    pub fn read_all(&mut self, keys: &[&[u8]]) -> Vec<Option<&Entry>> {
        for key in keys {
            self.read(key);
        }
        keys.iter().map(|key| self.again(key)).collect()
    }

    /// A key that this command has already looked up. It borrows shared, so that several keys can
    /// be held at once, and so cannot note what the reply reveals: the first lookup did.
    pub fn again(&self, key: &[u8]) -> Option<&Entry> {
        (self.dicts[self.index].get(key)).filter(|entry| self.is_live(entry))
    }

    #[inline]
    pub fn get_mut<T: Stored>(&mut self, key: &[u8]) -> Result<Option<&mut T>, WrongType> {
        self.open(key).into_mut()
    }

    /// Like `get_mut`, but counts as a hit or a miss: for a read that leaves a mark.
    #[inline]
    pub fn read_mut<T: Stored>(&mut self, key: &[u8]) -> Result<Option<&mut T>, WrongType> {
        let spot = self.open(key);
        if spot.entry().is_none() {
            spot.into_counted(key);
            return Ok(None);
        }
        spot.tracking.stats.hits += 1;
        spot.into_mut()
    }

    /// The key's value, created empty if absent. The caller must not leave a collection empty.
    #[inline]
    pub fn get_or_create<T: Stored + Default>(&mut self, key: &[u8]) -> Result<&mut T, WrongType> {
        self.open(key).or_create(key)
    }

    /// Stores an entry over whatever its key held, and says whether the key was present.
    #[inline]
    pub fn put(&mut self, entry: Entry) -> bool {
        self.find(entry.key(), Need::Presence).put(entry)
    }

    /// Like `put`, but the key counts as a new one even if it was present.
    #[inline]
    pub fn put_anew(&mut self, entry: Entry) {
        if self.tracking.sightings.is_some() {
            self.remove(entry.key());
        }
        self.put(entry);
    }

    /// Removes a key and hands over its entry.
    #[inline]
    pub fn take(&mut self, key: &[u8]) -> Option<Entry> {
        self.find(key, Need::Everything).take()
    }

    /// Removes a key, and says whether it was present.
    #[inline]
    pub fn remove(&mut self, key: &[u8]) -> bool {
        self.find(key, Need::Presence).remove()
    }

    /// The whole table, for commands that walk or count it. Filter with `is_live`.
    pub fn whole(&mut self) -> (&Dict, impl Fn(&Entry) -> bool) {
        self.tracking.stamps.observe_everything();
        let tracking = &*self.tracking;
        (&self.dicts[self.index], |entry| tracking.is_live(entry))
    }

    /// Removes every key, and returns how many there were.
    pub fn flush(&mut self) -> usize {
        let dict = std::mem::take(&mut self.dicts[self.index]);
        let removed = dict.len();
        self.tracking.discard_database(dict);
        removed
    }

    pub fn swap_databases(&mut self, first: usize, second: usize) {
        self.dicts.swap(first, second);
    }

    /// Starts fetching a few of `keys`, for a command that is about to look many up.
    pub fn prefetch<'k>(&self, keys: impl Iterator<Item = &'k [u8]> + Clone) {
        self.dicts[self.index].prefetch(keys);
    }

    /// Notes that a field of the hash at `key` has been given an expiry, so that sweeps and saves
    /// find it. Storing a whole hash needs no note.
    pub fn note_field_expiry(&mut self, key: &[u8], at: i64) {
        self.dicts[self.index].note_field_expiry(KeyHash::of(key), at);
    }

    /// Drops the overdue fields of an entry that is not yet stored, and says whether anything is
    /// left of it. Once it is stored, their removal would be logged ahead of its creation.
    pub fn prune(&self, entry: &mut Entry) -> bool {
        let hash = entry
            .get_mut::<Hash>()
            .filter(|_| self.tracking.expiry != Expiry::Ignore);
        hash.is_none_or(|hash| {
            hash.sweep(self.tracking.now_ms, usize::MAX, drop);
            !hash.is_empty()
        })
    }

    /// Notes a change of `key`, so that replies that could reveal it wait for the log.
    #[inline]
    pub fn stamp(&mut self, key: &[u8]) {
        self.tracking.stamps.change(KeyHash::of(key));
    }

    /// The misses and new keys, in any database, since the last call.
    pub fn take_sightings(&mut self) -> Vec<Sighting> {
        (self.tracking.sightings.as_mut()).map_or_else(Vec::new, std::mem::take)
    }

    /// Notes a change that any reply could reveal.
    pub fn stamp_everything(&mut self) {
        self.tracking.stamps.change_everything();
    }

    /// What the entries' access fields mean now.
    pub fn usage(&self) -> &Usage {
        &self.tracking.usage
    }
}

impl Tracking {
    #[inline]
    pub(crate) fn is_live(&self, entry: &Entry) -> bool {
        match self.expiry {
            Expiry::Ignore => true,
            // Every field of a hash may have been withheld.
            Expiry::Hide if entry.get::<Hash>().is_some_and(Hash::is_empty) => false,
            _ => !entry.is_expired(self.now_ms),
        }
    }
}
