//! Writes the base of an AOF, in either form.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use holdfast_format::aof::{FileHeader, FileId, FrameHeader, FrameKind, Predecessor};
use holdfast_store::Store;

use crate::snapshot::{AuxField, SaveOptions, write_commands, write_expiry_commands, write_rdb};

/// The AUX field that holds the identity of a base in RDB form.
pub const BASE_ID_FIELD: &str = "holdfast-id";
/// The AUX field that says that sealed frames follow the RDB, with the expiry of hashes' fields.
/// No RDB version carries that to both Redis and Valkey.
pub const BASE_FRAMES_FIELD: &str = "holdfast-frames";

/// Counts what is written through it.
struct Counted<W> {
    out: W,
    len: u64,
}

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|&len| self.len += len as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// The identity among the AUX fields of a base in RDB form.
pub fn base_id(aux: &[AuxField]) -> Option<FileId> {
    let (_, id) = aux
        .iter()
        .find(|(name, _)| name == BASE_ID_FIELD.as_bytes())?;
    FileId::parse(id)
}

pub fn write_base(
    store: &Store,
    out: &mut (impl Write + Send),
    id: FileId,
    as_rdb: bool,
    mut options: SaveOptions,
    progress: &AtomicU64,
) -> io::Result<()> {
    let mut out = Counted { out, len: 0 };
    // Only commands carry such a stream to every server. Loaders go by content, not by name.
    let as_rdb = as_rdb && store.streams_are_portable();
    if as_rdb {
        // Stock servers cannot read LZ4, and no part of the log goes without a checksum.
        options.compression = options.compression.without_lz4();
        (options.checksum, options.aof_base) = (true, true);
        options
            .aux
            .push((BASE_ID_FIELD.into(), id.to_string().into()));
        if !store.has_field_expiry() {
            return write_rdb(store, &mut out, &options, progress);
        }
        options.aux.push((BASE_FRAMES_FIELD.into(), "1".into()));
        write_rdb(store, &mut out, &options, progress)?;
    }
    let header = FileHeader {
        id,
        base: None,
        after: Predecessor::default(),
        created_ms: options.now_ms,
    };
    let opening = header.opening_at(out.len);
    out.write_all(&opening)?;
    let mut write_frame = |kind, db: usize, commands: &[u8]| {
        // A base is synced whole before it is published, so each frame vouches for all before it.
        let frame = FrameHeader::new(out.len, commands, options.now_ms, out.len, db as u64);
        let mut line = Vec::new();
        FrameHeader { kind, ..frame }.write(id, &mut line);
        progress.fetch_add((line.len() + commands.len()) as u64, Ordering::Relaxed);
        out.write_all(&line).and_then(|()| out.write_all(commands))
    };
    let emit = |db, commands: &[u8]| write_frame(FrameKind::Commands, db, commands);
    if as_rdb {
        write_expiry_commands(store, emit)?;
    } else {
        write_commands(store, emit)?;
    }
    write_frame(FrameKind::Seal, 0, &[])
}
