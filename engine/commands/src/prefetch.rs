//! Starts fetching what the next few commands will read, so that their cache misses overlap
//! instead of adding up. Every step is only a hint.

use arrayvec::ArrayVec;
use holdfast_store::{Dict, KeyHash, ValueRef};

use crate::engine::Engine;
use crate::table;

impl Engine {
    /// The most commands that one `prefetch` looks at: enough to keep memory busy, and few enough
    /// that the first is still in the cache when its turn comes.
    pub const PREFETCH_BATCH: usize = 32;

    /// Fetches each command's first key and, in a large collection, the member that it names.
    #[inline]
    pub fn prefetch<'a>(&self, db: usize, commands: impl Iterator<Item = &'a [&'a [u8]]>) {
        let keyspace = &self.store.dicts()[db];
        let mut keys = ArrayVec::<_, { Self::PREFETCH_BATCH }>::new();
        let mut collections = ArrayVec::<_, { Self::PREFETCH_BATCH }>::new();
        for argv in commands.take(Self::PREFETCH_BATCH) {
            if let Some(command) = argv.first().and_then(|name| table::lookup(name))
                && let Some(at) = (command.keys.first()).and_then(|key| key.positions(argv).next())
            {
                let hash = KeyHash::of(argv[at]);
                self.store.prefetch_lookup(db, hash);
                keys.push(hash);
                if command.works_on_members() {
                    collections.push((hash, &argv[at + 1..]));
                }
            }
        }
        keys.iter().for_each(|&hash| keyspace.prefetch_slot(hash));
        keys.iter().for_each(|&hash| keyspace.prefetch_entry(hash));

        let mut members = ArrayVec::<_, { Self::PREFETCH_BATCH }>::new();
        for &(hash, after_key) in &collections {
            if let Some(entry) = keyspace.likely_entry(hash)
                && let Some((table, member)) = likely_member(entry.value(), after_key)
            {
                let hash = KeyHash::of(member);
                table.prefetch_slot(hash);
                members.push((table, hash));
            }
        }
        for &(table, hash) in &members {
            table.prefetch_entry(hash);
        }
    }
}

/// A field comes before its value, and a member after its score.
#[inline]
fn likely_member<'v, 'a>(
    value: ValueRef<'v>,
    after_key: &[&'a [u8]],
) -> Option<(&'v Dict, &'a [u8])> {
    match value {
        ValueRef::Hash(hash) => hash.as_table().zip(after_key.first().copied()),
        ValueRef::Set(set) => set.as_table().zip(after_key.last().copied()),
        ValueRef::SortedSet(set) => set.as_table().zip(after_key.last().copied()),
        _ => None,
    }
}
