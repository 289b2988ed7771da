//! Remembers which keys changed recently, so that a reply waits only for changes it could reveal.
//!
//! Invariant: the stamp under a key's hash is at least the epoch of that key's last change, its
//! deletion included. Keys share stamps, which can make a reply wait longer but never too briefly.

use crate::entry::prefetch;
use crate::key_hash::KeyHash;

/// Large enough that a few thousand changes in flight leave most stamps old, and small enough to
/// stay in the cache.
const STAMPS: usize = 1 << 14;

/// Numbers the batches of changes that become durable together. Epoch 0 is durable from the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Epoch(pub u64);

pub(crate) struct Stamps {
    by_hash: Box<[Epoch; STAMPS]>,
    /// The epoch that changes are joining.
    open: Epoch,
    last_change: Epoch,
    /// The last change that touched every key at once.
    last_sweeping_change: Epoch,
    observed: Epoch,
}

impl Default for Stamps {
    fn default() -> Self {
        Self {
            by_hash: Box::new([Epoch(0); STAMPS]),
            open: Epoch(1),
            last_change: Epoch(0),
            last_sweeping_change: Epoch(0),
            observed: Epoch(0),
        }
    }
}

impl Stamps {
    #[inline]
    pub fn prefetch(&self, hash: KeyHash) {
        prefetch(&self.by_hash[hash.0 as usize % STAMPS]);
    }

    #[inline]
    pub fn observe(&mut self, hash: KeyHash) {
        let stamp = self.by_hash[hash.0 as usize % STAMPS].max(self.last_sweeping_change);
        self.observed = self.observed.max(stamp);
    }

    #[inline]
    pub fn observe_sweeping_changes(&mut self) {
        self.observed = self.observed.max(self.last_sweeping_change);
    }

    pub fn observe_everything(&mut self) {
        self.observed = self.observed.max(self.last_change);
    }

    #[inline]
    pub fn change(&mut self, hash: KeyHash) {
        self.by_hash[hash.0 as usize % STAMPS] = self.open;
        (self.last_change, self.observed) = (self.open, self.open);
    }

    pub fn change_everything(&mut self) {
        self.last_sweeping_change = self.open;
        (self.last_change, self.observed) = (self.open, self.open);
    }

    #[inline]
    pub fn take_observed(&mut self) -> Epoch {
        std::mem::take(&mut self.observed)
    }

    pub fn last_change(&self) -> Epoch {
        self.last_change
    }

    pub fn last_closed_change(&self) -> Epoch {
        self.last_change.min(Epoch(self.open.0 - 1))
    }

    pub fn close(&mut self) -> Epoch {
        let closed = self.open;
        self.open = Epoch(closed.0 + 1);
        closed
    }
}
