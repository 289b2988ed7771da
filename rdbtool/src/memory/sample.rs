//! A bounded sample of key names, in which a key's chance goes with its size.
//!
//! This is priority sampling: a key's priority is its weight over a uniform draw, and the highest
//! stay. The draw is a hash of the name, so the order of the file does not matter.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::quality::FixedState;
use holdfast_toolkit::Failure;
use holdfast_toolkit::dump::{Found, Selected};

use super::segments::readable_part;

const SAMPLE_KEYS: usize = 20_000;
/// Roughly what a key costs besides its name and value.
const KEY_OVERHEAD_BYTES: f64 = 24.0;

pub struct Sampled {
    pub name: Box<[u8]>,
    /// The bytes that it stands for, its own included.
    pub weight: f64,
    /// Whether it stands for no other key.
    pub is_certain: bool,
    priority: f64,
}

pub fn sample(selected: &Selected<'_>) -> Result<Vec<Sampled>, Failure> {
    // The bits of the highest priority dropped so far. Workers read it only to save work.
    let bar = AtomicU64::new(0);
    let read_bar = || f64::from_bits(bar.load(Relaxed));
    let thin = |sample: &mut Vec<Sampled>| {
        if sample.len() > SAMPLE_KEYS {
            let by_priority = |a: &Sampled, b: &Sampled| b.priority.total_cmp(&a.priority);
            let (_, dropped, _) = sample.select_nth_unstable_by(SAMPLE_KEYS, by_priority);
            bar.fetch_max(dropped.priority.to_bits(), Relaxed);
            sample.truncate(SAMPLE_KEYS);
        }
    };
    let mut sample = Vec::new();
    selected.fold(
        |found, _: &mut (), batch: &mut Vec<Sampled>| {
            if let Found::Key(key) = found {
                let weight = key.size()? as f64 + key.name.len() as f64 + KEY_OVERHEAD_BYTES;
                let hash = FixedState::default().hash_one((key.db(), key.name));
                let priority = weight * u64::MAX as f64 / hash.max(1) as f64;
                if priority > read_bar() {
                    batch.push(Sampled {
                        name: readable_part(key.name).into(),
                        weight,
                        is_certain: false,
                        priority,
                    });
                }
            }
            Ok(())
        },
        |batch| {
            sample.extend(batch);
            if sample.len() > 2 * SAMPLE_KEYS {
                thin(&mut sample);
            }
            Ok(())
        },
    )?;
    thin(&mut sample);
    for key in &mut sample {
        key.is_certain = key.weight >= read_bar();
        key.weight = key.weight.max(read_bar());
    }
    Ok(sample)
}
