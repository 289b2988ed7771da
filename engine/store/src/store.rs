//! All the databases, and what is tracked across them.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use crate::db::Db;
use crate::dict::Dict;
use crate::entry::Entry;
use crate::eviction::{EvictionSettings, Evictor, Usage};
use crate::key_hash::KeyHash;
use crate::libraries::Libraries;
use crate::overdue::ExpiredFields;
use crate::reaping::{Backlog, Garbage};
use crate::stamps::{Epoch, Stamps};
use crate::thresholds::Thresholds;

/// What a lookup does with a key whose time has passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expiry {
    /// Remove it, and queue it for the log.
    #[default]
    Remove,
    /// Read it as absent but leave it, while its removal could not be logged. No command that
    /// writes may run.
    Hide,
    /// Treat it as live. In a replay, a later command may still extend its life.
    Ignore,
}

#[derive(Clone, Debug, Default)]
pub struct KeyspaceStats {
    pub hits: u64,
    pub misses: u64,
    pub expired: u64,
    pub expired_fields: u64,
    pub evicted: u64,
}

/// A key that a read did not find, or that a write `created`.
pub struct Sighting {
    pub db: usize,
    pub key: Box<[u8]>,
    pub created: bool,
}

/// What lookups read and write besides the tables.
#[derive(Default)]
pub(crate) struct Tracking {
    pub now_ms: i64,
    pub usage: Usage,
    pub access_frozen: bool,
    /// The running command's reads do not count as use.
    pub access_hidden: bool,
    /// What lookups go by, which follows from the next two.
    pub expiry: Expiry,
    wanted_expiry: Expiry,
    expiry_paused: bool,
    pub stamps: Stamps,
    /// Removed keys, with their databases, whose removal has yet to be logged and announced.
    pub expired: Vec<(usize, Entry)>,
    pub expired_fields: Vec<ExpiredFields>,
    pub stats: KeyspaceStats,
    /// Kept only while somebody listens for them.
    pub sightings: Option<Vec<Sighting>>,
    pub reaper: Option<Sender<Garbage>>,
    pub backlog: Arc<Backlog>,
}

pub struct Store {
    pub thresholds: Thresholds,
    dicts: Box<[Dict]>,
    libraries: Libraries,
    tracking: Tracking,
    evictor: Evictor,
}

impl Store {
    pub fn new(databases: usize) -> Self {
        Self {
            thresholds: Thresholds::default(),
            dicts: vec![Dict::default(); databases].into(),
            libraries: Libraries::default(),
            tracking: Tracking::default(),
            evictor: Evictor::default(),
        }
    }

    /// A store with no data, into which a load gives what it would give here.
    pub fn empty_twin(&self) -> Self {
        let mut twin = Self::new(self.dicts.len());
        twin.thresholds.clone_from(&self.thresholds);
        twin.set_eviction(self.eviction());
        twin.set_now(self.now_ms());
        twin
    }

    /// Takes over the keys and libraries of a twin. Nothing is logged or stamped.
    pub fn take_data_of(&mut self, twin: Self) {
        for old in std::mem::replace(&mut self.dicts, twin.dicts) {
            self.tracking.discard_database(old);
        }
        self.libraries = twin.libraries;
        self.evictor.forget();
    }

    /// One database as commands see it, with expiry and tracking applied.
    #[inline]
    pub fn db(&mut self, index: usize) -> Db<'_> {
        Db::new(&mut self.dicts, index, &mut self.tracking, &self.thresholds)
    }

    /// The raw tables, expired keys included, for saving and prefetching.
    #[inline]
    pub fn dicts(&self) -> &[Dict] {
        &self.dicts
    }

    /// Starts fetching what a lookup reads before it reaches the key's slot.
    #[inline]
    pub fn prefetch_lookup(&self, db: usize, hash: KeyHash) {
        self.tracking.stamps.prefetch(hash);
        self.dicts[db].prefetch_partition(hash);
    }

    /// The raw tables, for loading. Nothing done through them is logged or stamped.
    pub fn dicts_mut(&mut self) -> &mut [Dict] {
        &mut self.dicts
    }

    /// The function libraries, for saving.
    pub fn libraries(&self) -> &Libraries {
        &self.libraries
    }

    /// The function libraries, for a reply that could reveal their last change.
    #[inline]
    pub fn observe_libraries(&mut self) -> &Libraries {
        self.tracking.stamps.observe_sweeping_changes();
        &self.libraries
    }

    /// Neither logs nor stamps. A command must do both, the latter by `Db::stamp_everything`.
    pub fn set_libraries(&mut self, libraries: Libraries) {
        self.libraries = libraries;
    }

    pub fn key_count(&self) -> usize {
        self.dicts.iter().map(Dict::len).sum()
    }

    pub fn now_ms(&self) -> i64 {
        self.tracking.now_ms
    }

    /// Sets the time that commands see. It stands still within a command or a transaction.
    #[inline]
    pub fn set_now(&mut self, now_ms: i64) {
        self.tracking.now_ms = now_ms;
        self.tracking.usage.set_now(now_ms);
    }

    pub fn expiry(&self) -> Expiry {
        self.tracking.expiry
    }

    pub fn set_expiry(&mut self, expiry: Expiry) {
        self.tracking.wanted_expiry = expiry;
        self.tracking.expiry = match expiry {
            Expiry::Remove if self.tracking.expiry_paused => Expiry::Hide,
            other => other,
        };
    }

    /// While paused, expired keys are hidden instead of removed.
    pub fn pause_expiry(&mut self, paused: bool) {
        self.tracking.expiry_paused = paused;
        self.set_expiry(self.tracking.wanted_expiry);
    }

    /// Keeps one client's lookups from counting as use.
    pub fn hide_access(&mut self, hidden: bool) {
        self.tracking.access_hidden = hidden;
    }

    /// Stops reads from recording their access, which would copy pages shared with a snapshot.
    pub fn freeze_access(&mut self, frozen: bool) {
        self.tracking.access_frozen = frozen;
    }

    /// What the entries' access fields mean now.
    pub fn usage(&self) -> &Usage {
        &self.tracking.usage
    }

    pub fn eviction(&self) -> EvictionSettings {
        self.tracking.usage.settings
    }

    pub fn set_eviction(&mut self, settings: EvictionSettings) {
        self.tracking.usage.settings = settings;
        self.evictor.forget();
    }

    /// Removes the key that the policy would lose first, and gives it with its database. The
    /// caller must stamp and log the removal.
    pub fn evict(&mut self) -> Option<(usize, Entry)> {
        let (db, entry) = self.evictor.choose(&self.dicts, &self.tracking.usage)?;
        let key = entry.key().to_vec();
        self.tracking.stats.evicted += 1;
        Some((db, self.dicts[db].remove(&key)?))
    }

    /// What the reaper has yet to free.
    #[inline]
    pub fn backlog(&self) -> &Backlog {
        &self.tracking.backlog
    }

    /// Starts or stops noting misses and new keys, for `Db::take_sightings`.
    pub fn keep_sightings(&mut self, keep: bool) {
        let sightings = &mut self.tracking.sightings;
        *sightings = keep.then(|| sightings.take().unwrap_or_default());
    }

    pub fn stats(&self) -> &KeyspaceStats {
        &self.tracking.stats
    }

    pub fn reset_stats(&mut self) {
        self.tracking.stats = KeyspaceStats::default();
        self.tracking.backlog.reset_stats();
    }

    /// Sends large values to another thread to be freed.
    pub fn set_reaper(&mut self, reaper: Sender<Garbage>) {
        self.tracking.reaper = Some(reaper);
    }

    /// Frees an entry, on the reaper's thread if it is large.
    pub fn discard(&mut self, entry: Entry) {
        self.tracking.discard(entry);
    }

    /// Removes expired keys and fields that nobody has looked up, reading about `budget` of each
    /// in a database. Returns how many it read, and whether it ran out of budget anywhere.
    pub fn sweep(&mut self, budget: usize) -> (usize, bool) {
        let (now_ms, tracking) = (self.tracking.now_ms, &mut self.tracking);
        let (mut examined, mut unfinished) = (0, false);
        if tracking.expiry == Expiry::Remove {
            for (db, dict) in self.dicts.iter_mut().enumerate() {
                let read = dict.sweep(now_ms, budget, |entry| tracking.expired.push((db, entry)))
                    + dict.sweep_fields(now_ms, budget, |spot, left| {
                        tracking.expire_fields(db, spot, left)
                    });
                examined += read;
                unfinished |= read >= budget;
            }
        }
        (examined, unfinished)
    }

    #[inline]
    pub fn has_expired(&self) -> bool {
        !self.tracking.expired.is_empty() || !self.tracking.expired_fields.is_empty()
    }

    /// Like `take_expired`, for the fields of hashes.
    pub fn take_expired_fields(&mut self) -> Vec<ExpiredFields> {
        let taken = std::mem::take(&mut self.tracking.expired_fields);
        let count: usize = taken.iter().map(|expired| expired.fields.len()).sum();
        self.tracking.stats.expired_fields += count as u64;
        taken
    }

    /// Whether any field of any hash has an expiry.
    pub fn has_field_expiry(&self) -> bool {
        self.dicts
            .iter()
            .any(|dict| dict.with_field_expiry().next().is_some())
    }

    /// The keys that lookups and sweeps have removed since the last call, with their databases.
    /// The caller must log each removal ahead of any other change.
    pub fn take_expired(&mut self) -> Vec<(usize, Entry)> {
        self.tracking.stats.expired += self.tracking.expired.len() as u64;
        std::mem::take(&mut self.tracking.expired)
    }

    /// The latest epoch whose changes could have been seen since the last call. A reply must not
    /// leave before that epoch is durable.
    #[inline]
    pub fn take_observed(&mut self) -> Epoch {
        self.tracking.stamps.take_observed()
    }

    /// Notes that the current reply could reveal any change so far.
    pub fn observe_everything(&mut self) {
        self.tracking.stamps.observe_everything();
    }

    /// The epoch of the latest change.
    pub fn last_change(&self) -> Epoch {
        self.tracking.stamps.last_change()
    }

    /// An epoch that covers every change apart from those of the open epoch.
    pub fn last_closed_change(&self) -> Epoch {
        self.tracking.stamps.last_closed_change()
    }

    /// Ends the epoch that changes have been joining, and returns it.
    pub fn close_epoch(&mut self) -> Epoch {
        self.tracking.stamps.close()
    }
}
