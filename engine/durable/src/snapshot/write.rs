//! Writes a store as an RDB.
//!
//! This runs in a forked child. It takes no lock but its own, and writes to no entry, since that
//! would copy a page shared with the parent.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use holdfast_format::rdb::{ChunkMark, Encoder, Family, Sink, Target};
use holdfast_store::{Dict, Entry, Store, Usage, records};

use super::writer::{CHUNK_BYTES, MAX_BUFFERED_BYTES, Summed, write_heading};
use super::{UNPOISONED, on_threads};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    /// Each string that gains from it, as stock servers do.
    Lzf,
    /// The whole file, which stock servers cannot load until `lz4 -d` has unpacked it.
    Lz4,
}

impl Compression {
    /// The nearest that stock servers read.
    pub fn without_lz4(self) -> Self {
        match self {
            Self::Lz4 => Self::Lzf,
            other => other,
        }
    }
}

#[derive(Clone, Debug)]
pub struct SaveOptions {
    pub compression: Compression,
    /// Without it the trailer is zero, which tells readers not to check.
    pub checksum: bool,
    /// Fields to add to `redis-ver`, `redis-bits`, `ctime`, `aof-base` and `holdfast-ver`.
    pub aux: Vec<(String, Vec<u8>)>,
    pub now_ms: i64,
    /// Field expiry is then left out, and `write_expiry_commands` must follow.
    pub aof_base: bool,
    /// A target that holds the data. Otherwise the oldest such release of Redis is chosen.
    pub target: Option<Target>,
    /// With one, no thread is started, and the same store always gives the same bytes.
    pub threads: usize,
}

/// Writes every key, expired or not. `progress` rises by about the plain bytes written.
pub fn write_rdb(
    store: &Store,
    out: &mut (impl Write + Send),
    options: &SaveOptions,
    progress: &AtomicU64,
) -> io::Result<()> {
    let in_lz4 = options.compression == Compression::Lz4;
    let shared = Shared {
        output: Mutex::new(Summed::new(out, in_lz4, options.checksum)),
        failed: AtomicBool::new(false),
        progress,
    };
    shared.write_records(|encoder| write_header(encoder, store, options));
    for (_, source) in store.libraries().iter() {
        shared.write_records(|encoder| encoder.function(source));
    }
    for (db, dict) in (0..)
        .zip(store.dicts())
        .filter(|(_, dict)| !dict.is_empty())
    {
        shared.write_records(|encoder| {
            encoder.select(db);
            encoder.size_hint(dict.len() as u64, dict.volatile_len() as u64);
        });
        write_database(&shared, db, dict, store.usage(), options);
    }
    shared.output.into_inner().expect(UNPOISONED).finish()
}

fn write_header(encoder: &mut Encoder<Vec<u8>>, store: &Store, options: &SaveOptions) {
    let target = if let Some(target) = options.target {
        target
    } else if !store.streams_are_portable() {
        Target::Redis8
    } else if !options.aof_base && store.has_field_expiry() {
        Target::Redis74
    } else {
        Target::Redis72
    };
    write_heading(encoder, target, Some(options.now_ms));
    encoder.aux(b"aof-base", if options.aof_base { b"1" } else { b"0" });
    for (name, value) in &options.aux {
        encoder.aux(name.as_bytes(), value);
    }
}

fn write_database(shared: &Shared<'_>, db: u64, dict: &Dict, usage: &Usage, options: &SaveOptions) {
    // A table of one partition is shared out key by key, since its few values may be large.
    let singles: Option<Vec<&Entry>> = (dict.partition_count() == 1).then(|| dict.iter().collect());
    let jobs = singles.as_ref().map_or(dict.partition_count(), Vec::len);
    let next = AtomicUsize::new(0);
    let family = (options.target).map_or(Family::Redis, |target| target.version().family);
    on_threads(options.threads.min(jobs), || {
        let sink = Chunks {
            shared,
            db,
            buffer: Vec::new(),
            whole_records: 0,
            streaming: None,
        };
        let mut encoder = Encoder::new(sink, options.compression == Compression::Lzf);
        let mut write = |entry: &Entry| {
            encoder.attributes(&usage.attributes(entry));
            let (key, value) = (Some(entry.key()), entry.value());
            if options.aof_base {
                records::write_portable_value(key, value, &mut encoder);
            } else {
                records::write_value(key, value, family, &mut encoder);
            }
            encoder.sink.end_record();
        };
        while let job = next.fetch_add(1, Relaxed)
            && job < jobs
            && !shared.failed.load(Relaxed)
        {
            match &singles {
                Some(entries) => write(entries[job]),
                None => dict.iter_partitions(job..job + 1).for_each(&mut write),
            }
        }
        encoder.sink.write_chunk();
    });
}

type Output<'a> = Summed<&'a mut (dyn Write + Send)>;

struct Shared<'a> {
    output: Mutex<Output<'a>>,
    failed: AtomicBool,
    progress: &'a AtomicU64,
}

impl<'a> Shared<'a> {
    fn lock(&self) -> MutexGuard<'_, Output<'a>> {
        self.output.lock().expect(UNPOISONED)
    }

    fn write(&self, output: &mut Output<'_>, bytes: &[u8]) {
        output.write(bytes);
        self.failed.store(output.has_failed(), Relaxed);
        self.progress.fetch_add(bytes.len() as u64, Relaxed);
    }

    fn write_records(&self, encode: impl FnOnce(&mut Encoder<Vec<u8>>)) {
        let mut encoder = Encoder::new(Vec::new(), false);
        encode(&mut encoder);
        self.write(&mut self.lock(), &encoder.sink);
    }
}

/// One worker's records, on their way out as marked chunks.
struct Chunks<'s, 'a> {
    shared: &'s Shared<'a>,
    db: u64,
    buffer: Vec<u8>,
    /// How much of the buffer is whole records.
    whole_records: usize,
    /// Held while part of a record is out, so that nothing comes between it and the rest. Such a
    /// record has no mark, since its length is not known in time.
    streaming: Option<MutexGuard<'s, Output<'a>>>,
}

impl Chunks<'_, '_> {
    #[inline]
    fn end_record(&mut self) {
        if self.streaming.is_some() {
            self.stream();
            self.streaming = None;
        }
        self.whole_records = self.buffer.len();
        if self.whole_records >= CHUNK_BYTES {
            self.write_chunk();
        }
    }

    #[cold]
    fn write_chunk(&mut self) {
        let records = &self.buffer[..self.whole_records];
        if !records.is_empty() {
            let mark = ChunkMark::describing(records, self.db).to_record();
            let output = &mut self.shared.lock();
            self.shared.write(output, &mark);
            self.shared.write(output, records);
        }
        self.buffer.drain(..std::mem::take(&mut self.whole_records));
    }

    #[cold]
    fn stream(&mut self) {
        self.write_chunk();
        let output = self.streaming.get_or_insert_with(|| self.shared.lock());
        self.shared.write(output, &self.buffer);
        self.buffer.clear();
    }
}

impl Sink for Chunks<'_, '_> {
    #[inline]
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    #[inline]
    fn relieve(&mut self) {
        if self.buffer.len() >= MAX_BUFFERED_BYTES {
            self.stream();
        }
    }

    fn still_working(&mut self) {
        self.shared.progress.fetch_add(1, Relaxed);
    }
}
