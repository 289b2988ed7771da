//! Writes a store as an RDB.
//!
//! This runs in a forked child. It takes no lock but its own, and writes to no entry, since that
//! would copy a page shared with the parent.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use holdfast_format::rdb::{ChunkMark, Encoder, RunningChecksum, Sink, Version};
use holdfast_store::{Dict, Entry, Store, Usage, records};

use super::{UNPOISONED, lz4, on_threads};

/// The AUX field that marks a file as Holdfast's.
pub const VERSION_FIELD: &str = "holdfast-ver";
pub const CHUNK_BYTES: usize = 1 << 20;
/// A value that fills a worker's buffer this far is streamed, while the other workers wait.
const MAX_BUFFERED_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    /// Each string that gains from it, as stock servers do.
    Lzf,
    /// The whole file, which stock servers cannot load until `lz4 -d` has unpacked it.
    Lz4,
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
    if options.compression == Compression::Lz4 {
        let mut frame = lz4::encoder(&mut *out, options.checksum);
        write_plain(store, &mut frame, options, progress)?;
        frame.finish()?;
    } else {
        write_plain(store, out, options, progress)?;
    }
    out.flush()
}

fn write_plain(
    store: &Store,
    out: &mut (dyn Write + Send),
    options: &SaveOptions,
    progress: &AtomicU64,
) -> io::Result<()> {
    let shared = Shared {
        output: Mutex::new(Output {
            out,
            checksum: RunningChecksum::default(),
            outcome: Ok(()),
        }),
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
    shared.write_records(Encoder::end);

    let Output {
        out,
        checksum,
        outcome,
    } = shared.output.into_inner().expect(UNPOISONED);
    outcome?;
    let trailer = if options.checksum {
        checksum.value()
    } else {
        0
    };
    out.write_all(&trailer.to_le_bytes())
}

fn write_header(encoder: &mut Encoder<Vec<u8>>, store: &Store, options: &SaveOptions) {
    // Tools expect a file to name a Redis release, so it names the oldest that loads it.
    let (version, release) = if !store.streams_are_portable() {
        (Version::SHORT_BACK_LENGTHS, "8.8.0")
    } else if !options.aof_base && store.has_field_expiry() {
        (Version::FIELD_EXPIRY, "7.4.0")
    } else {
        (Version::PORTABLE, "7.2.0")
    };
    encoder.header(version);
    for (name, value) in [
        ("redis-ver", release),
        ("redis-bits", &usize::BITS.to_string()),
        ("ctime", &(options.now_ms / 1000).to_string()),
        ("aof-base", if options.aof_base { "1" } else { "0" }),
        (VERSION_FIELD, env!("CARGO_PKG_VERSION")),
    ] {
        encoder.aux(name.as_bytes(), value.as_bytes());
    }
    for (name, value) in &options.aux {
        encoder.aux(name.as_bytes(), value);
    }
}

fn write_database(shared: &Shared<'_>, db: u64, dict: &Dict, usage: &Usage, options: &SaveOptions) {
    // A table of one partition is shared out key by key, since its few values may be large.
    let singles: Option<Vec<&Entry>> = (dict.partition_count() == 1).then(|| dict.iter().collect());
    let jobs = singles.as_ref().map_or(dict.partition_count(), Vec::len);
    let next = AtomicUsize::new(0);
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
                records::write_value(key, value, &mut encoder);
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

struct Output<'a> {
    out: &'a mut (dyn Write + Send),
    checksum: RunningChecksum,
    /// After the first error nothing more is written.
    outcome: io::Result<()>,
}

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
        if output.outcome.is_ok() {
            output.checksum.update(bytes);
            output.outcome = output.out.write_all(bytes);
            self.failed.store(output.outcome.is_err(), Relaxed);
        }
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
