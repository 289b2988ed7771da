//! One file of a timeline.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_format::aof::{Batch, FileHeader, FileId, Reader};
use holdfast_format::manifest::{Listed, Role};
use holdfast_format::number::parse_i64;

use super::{FileNumber, TimelineError};
use crate::disk::{Contents, Folder};
use crate::files::{AofNames, base_id};
use crate::history::Stored;
use crate::recovery::{Check, Damage, DamageCause, Progress, RdbPart, Sink};
use crate::snapshot::{LoadError, is_rdb, lz4, read_aux};

pub(super) struct Part {
    pub number: FileNumber,
    pub listed: Listed,
    /// `None` for a stock server's file, and for one that opens with an RDB.
    pub header: Option<FileHeader>,
    /// Whether it is a base that holds one moment. A single-file AOF goes on with later commands.
    pub is_snapshot: bool,
    pub may_end_torn: bool,
    /// The `#TS:` line of the stock base that it follows.
    pub base_stamp_ms: Option<i64>,
    stored: Stored,
    /// Known once the RDB that it opens with has been checked or loaded.
    rdb: OnceLock<RdbPart>,
    threads: usize,
}

impl Part {
    pub fn new(listed: &Listed, stored: Stored, threads: usize) -> Self {
        let is_numbered = AofNames::owning(&listed.name).is_some();
        Self {
            number: FileNumber {
                is_incremental: listed.role == Role::Incremental,
                seq: listed.seq,
            },
            listed: listed.clone(),
            header: stored.header(),
            is_snapshot: listed.role == Role::Base && is_numbered,
            may_end_torn: false,
            base_stamp_ms: None,
            stored,
            rdb: OnceLock::new(),
            threads,
        }
    }

    /// For a file named without the rest of its AOF, whose commands keep their positions.
    pub fn take_alone(&mut self) {
        self.number.is_incremental = self.listed.name.ends_with(".incr.aof");
        self.is_snapshot = false;
    }

    pub fn folder(&self) -> &Folder {
        &self.stored.folder
    }

    pub fn path(&self) -> PathBuf {
        self.folder().path_of(&self.stored.name)
    }

    pub fn id(&self) -> Option<FileId> {
        self.header.map(|header| header.id).or(self.listed.id)
    }

    /// Whether both are one file, perhaps at different lengths or in different places.
    pub fn is_same_file(&self, other: &Self) -> bool {
        (self.number, self.header) == (other.number, other.header)
    }

    pub fn stored_len(&self) -> u64 {
        self.stored.len() as u64
    }

    pub fn plain_len(&self) -> Option<u64> {
        self.stored.plain_len()
    }

    pub fn plain(&self) -> Result<Contents, TimelineError> {
        Ok(self.stored.unpack()?)
    }

    /// The RDB that `plain` opens with, if any. It is checked unless it has been loaded.
    pub fn rdb(&self, plain: &[u8]) -> Result<Option<&RdbPart>, TimelineError> {
        if self.rdb.get().is_none() && is_rdb(plain) {
            let mut check = Check {
                threads: self.threads,
                ..Check::default()
            };
            self.note_rdb(check.rdb(plain, &AtomicU64::new(0)))?;
        }
        Ok(self.rdb.get())
    }

    pub fn note_rdb(&self, read: Result<RdbPart, LoadError>) -> Result<(), TimelineError> {
        let rdb = read.map_err(|error| Damage::in_rdb(self.path(), error))?;
        if base_id(&rdb.aux).is_some() && !rdb.checksummed {
            return Err(Damage::new(self.path(), rdb.length, DamageCause::ChecksumErased).into());
        }
        self.rdb.get_or_init(|| rdb);
        Ok(())
    }

    /// When the snapshot that it opens with was taken, going by its first bytes.
    pub fn snapshot_time_ms(&self) -> Option<i64> {
        let mut frames = lz4::Frames::new(&self.stored);
        let head = match self.stored.is_packed {
            true => frames.unpack_more().ok().map(|_| &frames.plain[..])?,
            false => self.stored.bytes(),
        };
        if is_rdb(head) {
            let aux = read_aux(head).ok()?;
            let (_, seconds) = aux.iter().find(|(name, _)| name == b"ctime")?;
            return parse_i64(seconds)?.checked_mul(1000);
        }
        if !self.is_snapshot {
            return None;
        }
        let line = head.split_inclusive(|&byte| byte == b'\n').next()?;
        (self.header.map(|header| header.created_ms))
            .or_else(|| Reader::new(line, 0).finish().last_time_ms)
    }

    pub fn first_time_ms(&self) -> Option<i64> {
        self.with_reader(|mut reader| {
            let mut batch = Batch::default();
            while reader.fill(&mut batch, 64) {
                if let Some(time_ms) = batch.iter().find_map(|command| command.time_ms) {
                    return Some(time_ms);
                }
            }
            None
        })
    }

    pub fn last_time_ms(&self) -> Option<i64> {
        self.with_reader(|reader| reader.finish().last_time_ms)
    }

    fn with_reader<T>(&self, read: impl FnOnce(Reader<'_>) -> Option<T>) -> Option<T> {
        let plain = self.plain().ok()?;
        let start = self.rdb(&plain).ok()?.map_or(0, |rdb| rdb.length);
        read(Reader::new(&plain, start))
    }
}

/// Starts `progress` for a walk through these files.
pub(super) fn expect<'p>(progress: &Progress, parts: impl Iterator<Item = &'p Part>) {
    (progress.total).store(parts.map(Part::stored_len).sum(), Relaxed);
    progress.done.store(0, Relaxed);
}
