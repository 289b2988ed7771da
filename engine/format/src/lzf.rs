//! LZF, the compression of strings inside an RDB.
//!
//! A stream is a series of tokens. A first byte below 32 is followed by that many literal bytes
//! plus one. Otherwise its top three bits are a match length less two (7 means that the next byte
//! is added), and its low five bits and one more byte are the distance back less one. Streams can
//! be concatenated, which lets a long input be compressed piece by piece.

const MAX_LITERALS: usize = 32;
const MAX_DISTANCE: usize = 1 << 13;
const MAX_MATCH: usize = 264;
/// A three-byte match saves nothing once it has split a run of literals.
const MIN_MATCH: usize = 4;
/// The most that one packed byte can yield: a three-byte token of the longest match.
const MAX_EXPANSION: usize = MAX_MATCH / 3;
/// Spare room after an output, so that short copies can have a fixed size.
const SLACK: usize = 32;
const MAX_TABLE_BITS: u32 = 13;
/// Data that has not matched for this long is searched ever more thinly.
const SEARCHED_IN_FULL: usize = 128;

/// The longest input that [`Compressor::compress`] takes.
pub const MAX_INPUT: usize = 1 << 24;

/// The packed bytes do not yield the stated number of plain bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid LZF data")]
pub struct Invalid;

/// Compresses many inputs with one table. The output depends on the input alone.
pub struct Compressor {
    /// For each hash, the last four bytes that had it, and below them where they were plus `base`.
    /// Places below `base` are from earlier inputs, so the table needs no clearing between them.
    table: Vec<u64>,
    base: u32,
    output: Vec<u8>,
}

impl Default for Compressor {
    fn default() -> Self {
        Self {
            table: Vec::new(),
            base: 1,
            output: Vec::new(),
        }
    }
}

impl Compressor {
    /// Packs `input`, which is at most [`MAX_INPUT`] bytes. The result may be the longer one.
    pub fn compress(&mut self, input: &[u8]) -> &[u8] {
        assert!(input.len() <= MAX_INPUT);
        if self.base.checked_add(MAX_INPUT as u32).is_none() {
            self.table.fill(0);
            self.base = 1;
        }
        let base = self.base;
        self.base += input.len() as u32;
        let room = input.len() + input.len() / MAX_LITERALS + 2 * SLACK;
        if self.output.len() < room {
            self.output.resize(room, 0);
        }
        // A short input uses a corner of the table, which stays in the first-level cache.
        let bits = (input.len().max(64).ilog2() + 2).min(MAX_TABLE_BITS);
        if self.table.len() < 1 << bits {
            self.table.resize(1 << bits, 0);
        }
        let slot = |word: u32| (word.wrapping_mul(0x9E37_79B1) >> (32 - bits)) as usize;
        let (table, output) = (&mut self.table[..], &mut self.output[..]);

        let (mut at, mut literals, mut written) = (0, 0, 0);
        while let Some(word) = word_at(input, at) {
            let here = u64::from(word) << 32 | u64::from(base + at as u32);
            // Other bytes make this huge, so one test does, and it fails only on a true match.
            let distance =
                here.wrapping_sub(std::mem::replace(&mut table[slot(word)], here)) as usize;
            if distance > at.min(MAX_DISTANCE) {
                at += 1;
                if at - literals > SEARCHED_IN_FULL {
                    at += ((at - literals) / SEARCHED_IN_FULL).min(31);
                }
                continue;
            }
            let limit = input.len().min(at + MAX_MATCH);
            let tail = at + MIN_MATCH;
            let end = tail + common_prefix(&input[tail..limit], &input[tail - distance..]);
            written = put_literals(output, written, &input[literals..], at - literals);
            written = put_match(output, written, end - at, distance);
            (at, literals) = (end, end);
        }
        written = put_literals(output, written, &input[literals..], input.len() - literals);
        &output[..written]
    }
}

#[inline(always)]
fn word_at(input: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*input.get(at..)?.first_chunk()?))
}

#[inline(always)]
fn common_prefix(ahead: &[u8], behind: &[u8]) -> usize {
    let mut same = 0;
    for (a, b) in ahead.as_chunks().0.iter().zip(behind.as_chunks().0) {
        let difference = u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
        if difference != 0 {
            return same + difference.trailing_zeros() as usize / 8;
        }
        same += 8;
    }
    let rest = ahead[same..].iter().zip(&behind[same..]);
    same + rest.take_while(|(a, b)| a == b).count()
}

#[inline(always)]
fn put_literals(output: &mut [u8], mut at: usize, mut from: &[u8], mut count: usize) -> usize {
    while count > 0 {
        let run = count.min(MAX_LITERALS);
        let token = &mut output[at..at + 1 + MAX_LITERALS];
        token[0] = (run - 1) as u8;
        match from.first_chunk::<MAX_LITERALS>() {
            Some(block) => token[1..].copy_from_slice(block),
            None => token[1..=run].copy_from_slice(&from[..run]),
        }
        (at, from, count) = (at + 1 + run, &from[run..], count - run);
    }
    at
}

#[inline(always)]
fn put_match(output: &mut [u8], at: usize, length: usize, distance: usize) -> usize {
    let (length, back) = (length - 2, distance - 1);
    let long = usize::from(length >= 7);
    let token = &mut output[at..at + 3];
    token[0] = (length.min(7) << 5 | back >> 8) as u8;
    token[1] = length.wrapping_sub(7) as u8;
    token[1 + long] = back as u8;
    at + 2 + long
}

/// Unpacks exactly `length` bytes into the front of `buffer`, which only ever grows.
pub fn decompress<'b>(
    packed: &[u8],
    length: usize,
    buffer: &'b mut Vec<u8>,
) -> Result<&'b [u8], Invalid> {
    if length > packed.len().saturating_mul(MAX_EXPANSION) {
        return Err(Invalid);
    }
    if buffer.len() < length + SLACK {
        // Fresh zeroed pages cost nothing until touched, so a false length is cheap too.
        *buffer = vec![0; length + SLACK];
    }
    let output = &mut buffer[..length + SLACK];
    let (mut rest, mut at) = (packed, 0);
    while let Some((&first, tail)) = rest.split_first() {
        let first = usize::from(first);
        if first < MAX_LITERALS {
            let run = first + 1;
            if run > tail.len() || at + run > length {
                return Err(Invalid);
            }
            match tail.first_chunk::<MAX_LITERALS>() {
                Some(block) => output[at..at + MAX_LITERALS].copy_from_slice(block),
                None => output[at..at + run].copy_from_slice(&tail[..run]),
            }
            (rest, at) = (&tail[run..], at + run);
            continue;
        }
        let (run, low);
        (run, low, rest) = match (first >> 5, tail) {
            (7, [more, low, rest @ ..]) => (9 + usize::from(*more), *low, rest),
            (short @ ..7, [low, rest @ ..]) => (2 + short, *low, rest),
            _ => return Err(Invalid),
        };
        let distance = ((first & 31) << 8 | usize::from(low)) + 1;
        if distance > at || at + run > length {
            return Err(Invalid);
        }
        copy_match(output, at, distance, run);
        at += run;
    }
    if at == length {
        Ok(&output[..length])
    } else {
        Err(Invalid)
    }
}

#[inline(always)]
fn copy_match(output: &mut [u8], at: usize, distance: usize, run: usize) {
    let from = at - distance;
    if distance >= run.min(16) {
        let mut done = 0;
        while done < run {
            output.copy_within(from + done..from + done + 16, at + done);
            done += 16;
        }
    } else if distance == 1 {
        let byte = output[from];
        output[at..at + run].fill(byte);
    } else {
        // The match overlaps itself: each copy doubles the pattern that the next one can take.
        let mut done = 0;
        while done < run {
            let step = (distance + done).min(run - done);
            output.copy_within(from..from + step, at + done);
            done += step;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Noise mixed with repeats of every distance and length.
    fn sample(rng: &mut fastrand::Rng) -> Vec<u8> {
        let size = rng.usize(..1 << rng.clone().usize(1..15));
        let mut bytes = Vec::new();
        while bytes.len() < size {
            if bytes.is_empty() || rng.bool() {
                bytes.extend((0..rng.usize(1..70)).map(|_| rng.u8(..)));
            } else {
                let reach = bytes.len().min(1 << rng.usize(..15));
                let distance = rng.usize(1..=reach);
                (0..rng.usize(..300)).for_each(|_| bytes.push(bytes[bytes.len() - distance]));
            }
        }
        bytes.truncate(size);
        bytes
    }

    #[test]
    fn round_trips_whatever_was_compressed_before() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut reused = Compressor {
            base: u32::MAX - MAX_INPUT as u32 - 50_000,
            ..Compressor::default()
        };
        let mut buffer = Vec::new();
        for _ in 0..600 {
            let plain = sample(&mut rng);
            let packed = reused.compress(&plain);
            assert_eq!(packed, Compressor::default().compress(&plain));
            assert_eq!(decompress(packed, plain.len(), &mut buffer), Ok(&plain[..]));
            assert_eq!(
                decompress(packed, plain.len() + 1, &mut buffer),
                Err(Invalid)
            );
        }
    }

    #[test]
    fn a_run_shrinks_almost_to_the_limit() {
        assert!(Compressor::default().compress(&[7; 88_000]).len() < 1_010);
    }

    #[test]
    fn mutated_input_gives_the_stated_length_or_an_error() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..600 {
            let plain = sample(&mut rng);
            let mut packed = Compressor::default().compress(&plain).to_vec();
            packed.push(0);
            let at = rng.usize(..packed.len());
            packed[at] = rng.u8(..);
            packed.pop();
            if let Ok(bytes) = decompress(&packed, plain.len(), &mut Vec::new()) {
                assert_eq!(bytes.len(), plain.len());
            }
        }
    }

    #[test]
    fn an_impossible_length_allocates_nothing() {
        let mut buffer = Vec::new();
        assert_eq!(
            decompress(&[0, b'a'], usize::MAX, &mut buffer),
            Err(Invalid)
        );
        assert_eq!(buffer.capacity(), 0);
    }
}
