//! Writes an RDB from records that come one after another, in memory that none of them can grow.
//!
//! Keys go out in marked chunks. A record that is too large to hold goes out unmarked as it comes.
//! The first error in writing is kept: nothing more is written, and each later call returns it.

use std::collections::BTreeMap;
use std::io::{self, Write};

use holdfast_format::rdb::{ChunkMark, Encoder, RunningChecksum, Sink, Target, Version};
use lz4_flex::frame::FrameEncoder;

use super::lz4;

/// The AUX field that marks a file as Holdfast's.
const VERSION_FIELD: &str = "holdfast-ver";
pub(super) const CHUNK_BYTES: usize = 1 << 20;
/// A value that fills a buffer this far is streamed.
pub(super) const MAX_BUFFERED_BYTES: usize = 8 << 20;

/// The header, and the AUX fields that every file of ours starts with. Tools expect a file to name
/// a release, so it names the target's.
pub(super) fn write_heading(encoder: &mut Encoder<Vec<u8>>, target: Target, now_ms: Option<i64>) {
    encoder.header(target.version());
    let (field, release) = target.release();
    encoder.aux(field.as_bytes(), release.as_bytes());
    encoder.aux(b"redis-bits", usize::BITS.to_string().as_bytes());
    if let Some(now_ms) = now_ms {
        encoder.aux(b"ctime", (now_ms / 1000).to_string().as_bytes());
    }
    write_our_version(encoder);
}

fn write_our_version(encoder: &mut Encoder<Vec<u8>>) {
    let version = env!("CARGO_PKG_VERSION");
    encoder.aux(VERSION_FIELD.as_bytes(), version.as_bytes());
}

enum Wrapping<W: Write> {
    Plain(W),
    Lz4(Box<FrameEncoder<W>>),
}

/// The bytes of an RDB on their way out, and their checksum.
pub(super) struct Summed<W: Write> {
    out: Wrapping<W>,
    checksum: RunningChecksum,
    /// Without it the trailer is zero, which tells readers not to check.
    has_checksum: bool,
    error: Option<io::Error>,
}

impl<W: Write> Summed<W> {
    pub fn new(out: W, in_lz4: bool, has_checksum: bool) -> Self {
        Self {
            out: match in_lz4 {
                true => Wrapping::Lz4(Box::new(lz4::encoder(out, has_checksum))),
                false => Wrapping::Plain(out),
            },
            checksum: RunningChecksum::default(),
            has_checksum,
            error: None,
        }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        if self.error.is_none() {
            self.checksum.update(bytes);
            let outcome = match &mut self.out {
                Wrapping::Plain(out) => out.write_all(bytes),
                Wrapping::Lz4(frame) => frame.write_all(bytes),
            };
            self.error = outcome.err();
        }
    }

    pub fn write_records(&mut self, encode: impl FnOnce(&mut Encoder<Vec<u8>>)) {
        let mut encoder = Encoder::new(Vec::new(), false);
        encode(&mut encoder);
        self.write(&encoder.sink);
    }

    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    /// Writes the last record and the trailer.
    pub fn finish(mut self) -> io::Result<()> {
        self.write_records(Encoder::end);
        let trailer = u64::from(self.has_checksum) * self.checksum.value();
        self.write(&trailer.to_le_bytes());
        match (self.error, self.out) {
            (Some(error), _) => Err(error),
            (None, Wrapping::Plain(mut out)) => out.flush(),
            (None, Wrapping::Lz4(frame)) => frame.finish()?.flush(),
        }
    }
}

/// Takes encoded keys through [`Self::keys`] and [`Self::unmarked`]. Or, as the sink of an
/// [`Encoder`], it takes one between [`Self::select`] and [`Self::end_key`].
pub struct RdbWriter<W: Write> {
    out: Summed<W>,
    db: Option<u64>,
    /// The keys, and those that expire, of each database that has not been selected yet.
    hints: BTreeMap<u64, (u64, u64)>,
    buffer: Vec<u8>,
    /// How much of the buffer is whole records.
    whole_records: usize,
    /// Whether part of the current record is out already.
    is_streaming: bool,
}

impl<W: Write> RdbWriter<W> {
    /// `written_at_ms` is the moment whose state the data is, if that is known.
    pub fn new(out: W, target: Target, written_at_ms: Option<i64>, in_lz4: bool) -> Self {
        let mut writer = Self::empty(out, in_lz4);
        (writer.out).write_records(|encoder| write_heading(encoder, target, written_at_ms));
        writer
    }

    /// For records that are copied as they are from a file of this version.
    pub fn of_version(out: W, version: Version) -> Self {
        let number = version.number.max(Version::FIRST_WITH_AUX);
        let mut writer = Self::empty(out, false);
        writer.out.write_records(|encoder| {
            encoder.header(Version { number, ..version });
            write_our_version(encoder);
        });
        writer
    }

    fn empty(out: W, in_lz4: bool) -> Self {
        Self {
            out: Summed::new(out, in_lz4, true),
            db: None,
            hints: BTreeMap::new(),
            buffer: Vec::new(),
            whole_records: 0,
            is_streaming: false,
        }
    }

    /// Says how many keys a database will get, which lets a server size its tables once.
    pub fn expect(&mut self, db: u64, keys: u64, expiring: u64) {
        self.hints.insert(db, (keys, expiring));
    }

    /// A function library, as its whole source.
    pub fn function(&mut self, source: &[u8]) -> io::Result<()> {
        self.write_chunk();
        self.out.write_records(|encoder| encoder.function(source));
        self.outcome()
    }

    /// Chooses the database of the keys that follow.
    #[inline]
    pub fn select(&mut self, db: u64) {
        if self.db != Some(db) {
            self.write_chunk();
            self.db = Some(db);
            let hint = self.hints.remove(&db);
            self.out.write_records(|encoder| {
                encoder.select(db);
                if let Some((keys, expiring)) = hint {
                    encoder.size_hint(keys, expiring);
                }
            });
        }
    }

    /// Whole keys, each with its attributes.
    pub fn keys(&mut self, db: u64, records: &[u8]) -> io::Result<()> {
        self.select(db);
        if records.len() < CHUNK_BYTES / 2 {
            self.buffer.extend_from_slice(records);
            return self.end_key();
        }
        self.write_chunk();
        write_marked(&mut self.out, db, records);
        self.outcome()
    }

    /// Records that are not keys, or a piece of a key of the selected database.
    pub fn unmarked(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_chunk();
        self.out.write(bytes);
        self.outcome()
    }

    /// Follows each key that an encoder has written.
    #[inline]
    pub fn end_key(&mut self) -> io::Result<()> {
        if self.is_streaming {
            self.stream();
            self.is_streaming = false;
        }
        self.whole_records = self.buffer.len();
        if self.whole_records >= CHUNK_BYTES {
            self.write_chunk();
        }
        self.outcome()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write_chunk();
        self.out.finish()
    }

    #[inline]
    fn outcome(&self) -> io::Result<()> {
        let copy = |error: &io::Error| Err(io::Error::new(error.kind(), error.to_string()));
        self.out.error.as_ref().map_or(Ok(()), copy)
    }

    #[cold]
    fn write_chunk(&mut self) {
        let records = self.buffer.drain(..std::mem::take(&mut self.whole_records));
        write_marked(&mut self.out, self.db.unwrap_or(0), records.as_slice());
    }

    #[cold]
    fn stream(&mut self) {
        self.write_chunk();
        self.out.write(&self.buffer);
        self.buffer.clear();
        self.is_streaming = true;
    }
}

fn write_marked<W: Write>(out: &mut Summed<W>, db: u64, records: &[u8]) {
    if !records.is_empty() {
        out.write(&ChunkMark::describing(records, db).to_record());
        out.write(records);
    }
}

impl<W: Write> Sink for RdbWriter<W> {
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
}
