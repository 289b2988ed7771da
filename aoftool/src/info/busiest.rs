//! Finds the most written keys in bounded memory, by the lossy counting of Manku and Motwani.
//!
//! Invariant: a key that is not in the table has had at most `floor` writes, and one that is has
//! had from `writes` to `writes + unseen`. A full table drops its less written half, so `floor`
//! stays below twice the number of writes over the table's size.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use foldhash::HashMap;

/// How much of a key's name is kept.
const NAME_BYTES: usize = 200;

#[derive(Default)]
pub struct Tally {
    pub db: usize,
    /// Kept from the second write on, so that a flood of new keys allocates nothing.
    pub name: Box<[u8]>,
    pub is_cut: bool,
    pub writes: u64,
    /// How many more writes it may have had before it entered the table.
    pub unseen: u64,
}

pub struct Busiest {
    /// By a 64-bit hash of the database and the whole name.
    table: HashMap<u64, Tally>,
    hasher: foldhash::quality::RandomState,
    capacity: usize,
    floor: u64,
}

impl Busiest {
    pub fn new(capacity: usize) -> Self {
        Self {
            table: HashMap::default(),
            hasher: Default::default(),
            capacity,
            floor: 0,
        }
    }

    pub fn count(&mut self, db: usize, key: &[u8]) {
        let tally = self.table.entry(self.hasher.hash_one((db, key)));
        let tally = tally.or_insert_with(|| Tally {
            db,
            unseen: self.floor,
            ..Tally::default()
        });
        tally.writes += 1;
        if tally.writes == 2 {
            tally.name = key[..key.len().min(NAME_BYTES)].into();
            tally.is_cut = key.len() > NAME_BYTES;
        }
        if self.table.len() > self.capacity {
            self.drop_half();
        }
    }

    fn drop_half(&mut self) {
        let most = |tally: &Tally| tally.writes + tally.unseen;
        let mut bounds = Vec::from_iter(self.table.values().map(most));
        self.floor = *bounds.select_nth_unstable(self.capacity / 2).1;
        self.table.retain(|_, tally| most(tally) > self.floor);
    }

    /// Of the keys that were seen to be written more than once, the `count` most written.
    pub fn into_top(self, count: usize) -> Vec<Tally> {
        let mut top = Vec::from_iter(self.table.into_values().filter(|tally| tally.writes > 1));
        top.sort_unstable_by(|a, b| {
            (Reverse(a.writes), a.db, &a.name).cmp(&(Reverse(b.writes), b.db, &b.name))
        });
        top.truncate(count);
        top
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_busy_key_is_missed_and_every_count_is_within_its_bounds() {
        const CAPACITY: usize = 64;
        const WRITES: u64 = 20_000;
        for seed in 0..8 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut busiest, mut exact) = (Busiest::new(CAPACITY), HashMap::default());
            for write in 0..WRITES {
                // One key becomes busy only when the table has long been full.
                let key = match rng.u8(..10) {
                    0 if write > WRITES / 2 => "late".to_owned(),
                    1..4 => format!("hot{}", rng.u8(..3)),
                    4 => format!("warm{}", rng.u8(..20)),
                    _ => format!("cold{}", rng.u32(..)),
                };
                busiest.count(0, key.as_bytes());
                *exact.entry(key.into_bytes()).or_insert(0) += 1;
                assert!(busiest.table.len() <= CAPACITY);
            }
            let floor = busiest.floor;
            assert!(
                (1..=2 * WRITES / CAPACITY as u64).contains(&floor),
                "{seed}"
            );
            let top = busiest.into_top(CAPACITY);
            for tally in &top {
                let bounds = tally.writes..=tally.writes + tally.unseen;
                assert!(bounds.contains(&exact[&*tally.name]), "{seed}");
            }
            for (key, _) in exact.iter().filter(|(_, writes)| **writes > floor + 1) {
                assert!(top.iter().any(|tally| *tally.name == **key), "{seed}");
            }
            assert_eq!(&*top[3].name, b"late", "{seed}");
        }
    }

    #[test]
    fn long_names_are_cut_but_counted_apart() {
        let mut busiest = Busiest::new(8);
        for (db, last) in [(0, "a"), (0, "b"), (1, "a")].repeat(2) {
            busiest.count(db, ("x".repeat(1000) + last).as_bytes());
        }
        let top = busiest.into_top(8);
        let found = top
            .iter()
            .map(|key| (key.writes, key.name.len(), key.is_cut));
        assert_eq!(Vec::from_iter(found), [(2, NAME_BYTES, true); 3]);
    }
}
