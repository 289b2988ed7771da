//! Checks an RDB in depth without building a store. It keeps 8 bytes for each key.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use foldhash::HashSet;
use foldhash::quality::RandomState;
use holdfast_format::rdb::{
    Cause, Decoder, Directive, Error, KeyRecord, Kind, Record, Validator, Version,
};

use super::scan::{Decode, Source};
use super::{AuxField, UNPOISONED, on_threads};

/// Keys are checked for repeats a bucket at a time, so that each table fits in the cache.
const BUCKETS: usize = 256;

/// What a sound RDB holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub version: Version,
    /// The bytes that the RDB takes, trailer included. Any further bytes were not looked at.
    pub length: usize,
    /// Whether it is inside LZ4 frames.
    pub compressed: bool,
    /// False if the file stores no checksum, or zero.
    pub checksummed: bool,
    /// Every AUX field but the chunk marks.
    pub aux: Vec<AuxField>,
    pub counts: Counts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub keys_by_database: BTreeMap<u64, u64>,
    keys_by_kind: [u64; Kind::ALL.len()],
    /// Keys with an expiry, past or not.
    pub expiring: u64,
    /// Keys whose collection has no elements, which servers skip.
    pub empty: u64,
    pub functions: u64,
    pub module_records: u64,
}

impl Counts {
    pub fn keys(&self) -> u64 {
        self.keys_by_kind.iter().sum()
    }

    pub fn keys_of(&self, kind: Kind) -> u64 {
        self.keys_by_kind[kind as usize]
    }

    fn add(&mut self, other: &Self) {
        for (total, more) in self.keys_by_kind.iter_mut().zip(other.keys_by_kind) {
            *total += more;
        }
        self.expiring += other.expiring;
        self.empty += other.empty;
        self.functions += other.functions;
        self.module_records += other.module_records;
    }
}

/// Checks the checksum, every value's structure and the uniqueness of keys in the RDB that `bytes`
/// start with.
pub fn verify_rdb(bytes: &[u8], threads: usize) -> Result<Summary, Error> {
    verify_rdb_with_progress(bytes, threads, &AtomicU64::new(0))
}

/// [`verify_rdb`], setting `progress` to the bytes checked so far.
pub fn verify_rdb_with_progress(
    bytes: &[u8],
    threads: usize,
    progress: &AtomicU64,
) -> Result<Summary, Error> {
    let source = Source::open(bytes)?;
    let mut counts = Counts::default();
    let mut buckets = vec![Vec::new(); BUCKETS];
    let verifier = Verifier::default();
    let scanned = source.scan(threads, progress, &verifier, |batch, _| {
        counts.add(&batch.counts);
        for (db, keys) in batch.runs {
            *counts.keys_by_database.entry(db).or_default() += keys;
        }
        for hash in batch.hashes {
            buckets[hash as usize % BUCKETS].push(hash);
        }
        Ok(())
    })?;
    let suspects = repeated(&buckets, threads);
    if !suspects.is_empty() {
        verifier.find_repeat(Decoder::new(source.plain())?, &suspects)?;
    }
    Ok(Summary {
        version: scanned.version,
        length: scanned.length,
        compressed: source.is_compressed(),
        checksummed: scanned.checksummed,
        aux: scanned.aux,
        counts,
    })
}

/// The hashes that come more than once.
fn repeated(buckets: &[Vec<u64>], threads: usize) -> HashSet<u64> {
    let (next, repeats) = (AtomicUsize::new(0), Mutex::new(HashSet::default()));
    on_threads(threads, || {
        let mut seen = HashSet::default();
        while let Some(bucket) = buckets.get(next.fetch_add(1, Relaxed)) {
            seen.clear();
            for &hash in bucket.iter().filter(|&&hash| !seen.insert(hash)) {
                repeats.lock().expect(UNPOISONED).insert(hash);
            }
        }
    });
    repeats.into_inner().expect(UNPOISONED)
}

#[derive(Default)]
struct Verifier {
    hasher: RandomState,
}

impl Verifier {
    #[inline]
    fn hash(&self, db: u64, key: &[u8]) -> u64 {
        self.hasher.hash_one(key) ^ db
    }

    /// Fails at the earliest key that repeats an earlier one. Its hash is among `suspects`.
    #[cold]
    fn find_repeat(&self, mut file: Decoder<'_>, suspects: &HashSet<u64>) -> Result<(), Error> {
        let (mut seen, mut buffer) = (HashSet::default(), Vec::new());
        loop {
            let record = match file.next_record()? {
                Record::Key(record) => record,
                Record::Other(Directive::End { .. }) => return Ok(()),
                Record::Other(_) => continue,
            };
            let key = (record.key.bytes(&mut buffer)).map_err(|cause| record.error(cause))?;
            if suspects.contains(&self.hash(record.db, key))
                && !seen.insert((record.db, key.to_vec()))
            {
                return Err(record.error(Cause::DuplicateKey));
            }
        }
    }
}

#[derive(Default)]
struct Batch {
    counts: Counts,
    /// Each database in turn, with the number of its keys.
    runs: Vec<(u64, u64)>,
    hashes: Vec<u64>,
}

impl Decode for Verifier {
    type Scratch = (Vec<u8>, Validator);
    type Batch = Batch;
    type Cause = Cause;

    #[inline]
    fn key(
        &self,
        record: &KeyRecord<'_>,
        (buffer, validator): &mut Self::Scratch,
        batch: &mut Batch,
    ) -> Result<(), Cause> {
        (batch.hashes).push(self.hash(record.db, record.key.bytes(buffer)?));
        let (kind, elements) = (record.value.kind(), validator.validate(&record.value)?);
        batch.counts.keys_by_kind[kind as usize] += 1;
        batch.counts.expiring += u64::from(record.attributes.expires_at.is_some());
        batch.counts.empty += u64::from(elements == 0 && kind != Kind::Stream);
        match batch.runs.last_mut() {
            Some((db, keys)) if *db == record.db => *keys += 1,
            _ => batch.runs.push((record.db, 1)),
        }
        Ok(())
    }

    fn directive(&self, directive: &Directive<'_>, batch: &mut Batch) -> Result<(), Cause> {
        match directive {
            Directive::Function(source) if !source.to_vec()?.starts_with(b"#!") => {
                return Err(Cause::Invalid("function library"));
            }
            Directive::Function(_) => batch.counts.functions += 1,
            Directive::ModuleAux(data) => {
                data.validate()?;
                batch.counts.module_records += 1;
            }
            _ => {}
        }
        Ok(())
    }
}
