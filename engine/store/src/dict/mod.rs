//! The hash table behind the keyspace and every large hash, set and sorted set.
//!
//! The leading bits of a key's hash choose a partition, and the next ones its place within. Each
//! partition resizes alone, so no insert waits for more than a sliver of the table. The number of
//! partitions changes only while the table is small.
//!
//! Entries are always in hash order, whatever the number and size of the partitions. A SCAN cursor
//! is a point in that order, which is why it survives any resize.
//!
//! Tested against a `BTreeMap` by `behaves_like_a_map`.

mod alarms;
mod partition;
mod spot;
#[cfg(test)]
mod tests;
mod walk;

use crate::entry::{Entry, TAG_BITS, prefetch};
use crate::footprint::allocation;
use crate::key_hash::KeyHash;
use alarms::Alarms;
use partition::Partition;
pub use spot::Spot;

/// The most leading hash bits that choose a partition.
const MAX_DEPTH: u32 = 12;

/// How many keys ahead a loop should prefetch, to hide the latency of memory.
pub const PREFETCH_DISTANCE: usize = 16;

/// How many entries or partitions an estimate of size looks at.
const SAMPLE: usize = 64;

/// Repartitioning hashes every key again, so the last step comes while that takes under 1 ms.
fn depth_for(len: usize) -> u32 {
    match len {
        0..4096 => 0,
        4096..49152 => 6,
        _ => MAX_DEPTH,
    }
}

#[derive(Clone)]
pub struct Dict {
    partitions: Box<[Partition]>,
    depth: u32,
    len: usize,
    volatile: usize,
    /// The partition where the next expiry sweep starts.
    sweep_from: u32,
    /// Only a keyspace has them, and only once it has held a field that expires.
    alarms: Option<Box<Alarms>>,
}

impl Default for Dict {
    fn default() -> Self {
        Self::with_depth(0)
    }
}

impl Dict {
    fn with_depth(depth: u32) -> Self {
        Self {
            partitions: vec![Partition::default(); 1 << depth].into(),
            depth,
            len: 0,
            volatile: 0,
            sweep_from: 0,
            alarms: None,
        }
    }

    /// An empty table with room for `len` entries. The caller must have checked `len`.
    pub fn with_capacity(len: usize) -> Self {
        let mut dict = Self::default();
        dict.reserve(len);
        dict
    }

    /// Makes room for `len` entries in all. The caller must have checked `len`.
    pub fn reserve(&mut self, len: usize) {
        if depth_for(len) > self.depth {
            self.repartition(depth_for(len));
        }
        let each = len >> self.depth;
        for partition in &mut self.partitions {
            partition.reserve(each);
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many entries have an expiry.
    pub fn volatile_len(&self) -> usize {
        self.volatile
    }

    /// The bytes that the table takes, without its entries, estimated from the first partitions.
    pub fn table_bytes(&self) -> usize {
        let sample = &self.partitions[..self.partitions.len().min(SAMPLE)];
        let slots: usize = sample.iter().map(|each| size_of_val(each.slots())).sum();
        size_of_val(&*self.partitions) + slots * (self.partitions.len() / sample.len())
    }

    /// What a table would take, without its entries, once reserved for `len` and filled.
    pub fn footprint(len: usize) -> usize {
        /// The middles of eight equally likely slices of a normal distribution.
        const DEVIATIONS: [f64; 8] = [-1.53, -0.89, -0.49, -0.16, 0.16, 0.49, 0.89, 1.53];
        let partitions = 1 << depth_for(len);
        let mean = len as f64 / partitions as f64;
        // A partition that draws more than its share of the keys may have to grow.
        let spread = (mean - mean / partitions as f64).sqrt();
        let slots =
            DEVIATIONS.map(|by| partition::slots_for((mean + by.max(0.0) * spread) as usize));
        let slots = slots.iter().sum::<usize>() * partitions / DEVIATIONS.len();
        allocation(partitions * size_of::<Partition>()) + slots * size_of::<Option<Entry>>()
    }

    /// The bytes that the table and its entries take, estimated from the first few entries.
    pub fn heap_bytes(&self) -> usize {
        let sizes = (self.iter().take(SAMPLE)).map(|e| e.own_bytes() + e.value().heap_bytes());
        self.table_bytes() + sizes.sum::<usize>() * self.len / self.len.clamp(1, SAMPLE)
    }

    /// The one place that chooses a key's partition, and its position there.
    #[inline]
    fn place(&self, hash: KeyHash) -> (usize, u32) {
        let bits = hash.0 >> (u64::BITS - TAG_BITS - self.depth);
        let position = bits as u32 & ((1 << TAG_BITS) - 1);
        ((bits >> TAG_BITS) as usize, position)
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&Entry> {
        self.get_hashed(KeyHash::of(key), key)
    }

    #[inline]
    pub fn get_hashed(&self, hash: KeyHash, key: &[u8]) -> Option<&Entry> {
        let (partition, position) = self.place(hash);
        let partition = &self.partitions[partition];
        partition.slots()[partition.locate(position, key).ok()?].as_ref()
    }

    /// Looks `key` up once, for any number of reads and changes.
    #[inline]
    pub fn spot(&mut self, key: &[u8]) -> Spot<'_> {
        self.spot_hashed(KeyHash::of(key), key)
    }

    #[inline]
    pub fn spot_hashed(&mut self, hash: KeyHash, key: &[u8]) -> Spot<'_> {
        Spot::find(self, hash, key)
    }

    /// Adds an entry, and returns the one that it replaces.
    #[inline]
    pub fn insert(&mut self, entry: Entry) -> Option<Entry> {
        self.insert_hashed(KeyHash::of(entry.key()), entry)
    }

    #[inline]
    pub fn insert_hashed(&mut self, hash: KeyHash, entry: Entry) -> Option<Entry> {
        self.spot_hashed(hash, entry.key()).put(entry)
    }

    /// Adds many entries with their slots prefetched. Stops at the first key that is already
    /// here, and returns the entry that it replaced.
    pub fn insert_batch(&mut self, batch: &mut Vec<(KeyHash, Entry)>) -> Option<Entry> {
        let mut entries = batch.drain(..);
        while let Some((hash, entry)) = entries.next() {
            if let Some((ahead, _)) = entries.as_slice().get(PREFETCH_DISTANCE) {
                self.prefetch_slot(*ahead);
            }
            if let Some(replaced) = self.insert_hashed(hash, entry) {
                return Some(replaced);
            }
        }
        None
    }

    #[inline]
    pub fn remove(&mut self, key: &[u8]) -> Option<Entry> {
        self.spot(key).take()
    }

    /// Starts fetching the first few of `keys`, for a caller that is about to look them up.
    #[inline]
    pub fn prefetch(&self, keys: impl Iterator<Item: AsRef<[u8]>>) {
        let mut hashes = arrayvec::ArrayVec::<_, { PREFETCH_DISTANCE * 4 }>::new();
        for key in keys.take(hashes.capacity()) {
            let hash = KeyHash::of(key.as_ref());
            self.prefetch_slot(hash);
            hashes.push(hash);
        }
        hashes.iter().for_each(|&hash| self.prefetch_entry(hash));
    }

    #[inline]
    pub(crate) fn prefetch_partition(&self, hash: KeyHash) {
        prefetch(self.partitions.as_ptr().wrapping_add(self.place(hash).0));
    }

    /// First step of a prefetch: the slot where `hash` belongs.
    #[inline]
    pub fn prefetch_slot(&self, hash: KeyHash) {
        let (partition, position) = self.place(hash);
        self.partitions[partition].prefetch_slot(position);
    }

    /// Second step, once the slot has had time to arrive: the entry that it points to.
    #[inline]
    pub fn prefetch_entry(&self, hash: KeyHash) {
        if let Some(entry) = self.likely_entry(hash) {
            entry.prefetch();
        }
    }

    /// The entry that probably has this hash. Only a hint, since no key is compared.
    #[inline]
    pub fn likely_entry(&self, hash: KeyHash) -> Option<&Entry> {
        let (partition, position) = self.place(hash);
        self.partitions[partition].likely_entry(position)
    }

    /// Removes entries that expired before `now_ms`, a partition at a time, resuming where the
    /// last call stopped. Stops after reading about `budget` entries, and returns how many it
    /// read: fewer than `budget` means that no expired entry is left.
    pub fn sweep(&mut self, now_ms: i64, budget: usize, mut expired: impl FnMut(Entry)) -> usize {
        let mut examined = 0;
        for _ in 0..self.partitions.len() {
            if examined >= budget || self.volatile == 0 {
                break;
            }
            let index = self.sweep_from as usize;
            self.sweep_from = ((index + 1) & (self.partitions.len() - 1)) as u32;
            if self.partitions[index].earliest_expiry() < now_ms {
                examined += self.partitions[index].remove_expired(now_ms, |entry| {
                    self.len -= 1;
                    self.volatile -= 1;
                    expired(entry);
                });
            }
        }
        self.merge_if_sparse();
        examined
    }

    /// No entry expires before this. It may be earlier than the true earliest expiry.
    pub fn earliest_expiry(&self) -> Option<i64> {
        let bounds = self.partitions.iter().map(Partition::earliest_expiry);
        bounds.min().filter(|_| self.volatile > 0)
    }

    #[inline]
    fn merge_if_sparse(&mut self) {
        // The margin keeps a table that hovers at a boundary from being rebuilt again and again.
        if depth_for(self.len * 4) < self.depth {
            self.repartition(depth_for(self.len * 4));
        }
    }

    #[cold]
    fn repartition(&mut self, depth: u32) {
        let old = std::mem::replace(self, Self::with_depth(depth));
        for partition in &mut self.partitions {
            partition.reserve(old.len >> depth);
        }
        (self.len, self.volatile, self.alarms) = (old.len, old.volatile, old.alarms);
        for partition in old.partitions {
            partition.slots().iter().flatten().for_each(Entry::prefetch);
            for entry in partition.into_entries() {
                let (index, position) = self.place(KeyHash::of(entry.key()));
                let target = &mut self.partitions[index];
                target.insert(target.seek(position), position, entry);
            }
        }
    }
}
