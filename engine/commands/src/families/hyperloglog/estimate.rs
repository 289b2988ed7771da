//! From elements to registers, and from registers to a count.
//!
//! The estimator is the improved raw estimator of Otmar Ertl's "New cardinality estimation
//! algorithms for HyperLogLog sketches".

use std::f64::consts::LN_2;

use super::{INDEX_BITS, REGISTERS, Registers, used_blocks};

/// The hash bits that decide a rank.
const RANK_BITS: usize = (u64::BITS - INDEX_BITS) as usize;

/// How many registers hold each rank.
pub type Histogram = [u32; 64];

/// MurmurHash64A, with the seed that makes sketches interchangeable with Redis's.
#[inline]
fn hash(bytes: &[u8]) -> u64 {
    const SEED: u64 = 0xadc8_3b19;
    let scramble = |value: u64| value.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |value: u64| value ^ value >> 47;
    let (words, tail) = bytes.as_chunks();
    let mut state = SEED ^ scramble(bytes.len() as u64);
    for &word in words {
        state = scramble(state ^ scramble(fold(scramble(u64::from_le_bytes(word)))));
    }
    if !tail.is_empty() {
        state = scramble(
            state
                ^ tail
                    .iter()
                    .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        );
    }
    fold(scramble(fold(state)))
}

/// The register that an element falls in, and its rank there.
#[inline]
pub fn observe(element: &[u8]) -> (usize, u8) {
    let hash = hash(element);
    let zeros = (hash >> INDEX_BITS).trailing_zeros().min(RANK_BITS as u32);
    (hash as usize % REGISTERS, zeros as u8 + 1)
}

pub fn histogram(registers: &Registers) -> Histogram {
    // Neighbours often have one rank. Separate tallies let their increments overlap.
    let mut tallies = [[0u16; 256]; 8];
    for (_, block) in used_blocks(registers) {
        for group in block.as_chunks::<8>().0 {
            for (tally, &rank) in tallies.iter_mut().zip(group) {
                tally[usize::from(rank)] += 1;
            }
        }
    }
    let mut histogram: Histogram =
        std::array::from_fn(|rank| tallies.iter().map(|tally| u32::from(tally[rank])).sum());
    histogram[0] = REGISTERS as u32 - histogram[1..].iter().sum::<u32>();
    histogram
}

/// Adds terms to `sum` until one is too small to change it.
fn converge(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}

/// The correction for the share of registers that are still empty.
fn sigma(share: f64) -> f64 {
    let (mut power, mut weight) = (share, 0.5);
    converge(share, || {
        (power, weight) = (power * power, weight * 2.0);
        power * weight
    })
}

/// The correction for the share of registers that have not reached the highest rank.
fn tau(share: f64) -> f64 {
    let (mut root, mut weight) = (share, 1.0);
    let sum = converge(1.0 - share, || {
        (root, weight) = (root.sqrt(), weight / 2.0);
        -(1.0 - root).powi(2) * weight
    });
    sum / 3.0
}

pub fn cardinality(histogram: &Histogram) -> i64 {
    if histogram[0] as usize == REGISTERS {
        return 0;
    }
    let all = REGISTERS as f64;
    let share = |rank: usize| f64::from(histogram[rank]) / all;
    let saturated = all * tau(1.0 - share(RANK_BITS + 1));
    let ranked = (histogram[1..=RANK_BITS].iter())
        .rfold(saturated, |sum, &count| (sum + f64::from(count)) / 2.0);
    (0.5 / LN_2 * all * all / (ranked + all * sigma(share(0)))).round() as i64
}
