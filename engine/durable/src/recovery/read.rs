//! Reads every file of an AOF in order, and checks that they form one unbroken log.
//!
//! The server and `aoftool` both come through here, so they agree on what is torn and what is
//! damaged. Reading changes nothing.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_commands::CommandError;
use holdfast_format::aof::{Batch, Ending, FileHeader, Logged, Reader, Tail};
use holdfast_format::manifest::{Listed, Role};

use super::ahead::for_each_batch;
use super::damage::{Damage, DamageCause, ReadError};
use super::survey::Survey;
use crate::disk::Folder;
use crate::files::{BASE_FRAMES_FIELD, LogEnd, base_id};
use crate::snapshot::{AuxField, LoadError, is_rdb};

/// How far a load has come, in bytes, for other threads to report.
#[derive(Debug, Default)]
pub struct Progress {
    pub total: AtomicU64,
    pub done: AtomicU64,
}

/// What the reader needs to know of an RDB that a sink has taken.
pub struct RdbPart {
    pub length: usize,
    pub aux: Vec<AuxField>,
    pub checksummed: bool,
}

/// Takes the contents of a log.
pub trait Sink {
    /// A new file starts, in database 0.
    fn start_file(&mut self) {}
    /// The file opens with an RDB. `done` is to be set to the bytes taken so far.
    fn rdb(&mut self, bytes: &[u8], done: &AtomicU64) -> Result<RdbPart, LoadError>;
    /// Takes whole transactions, or says which command it cannot take.
    fn commands<'b>(&mut self, batch: &'b Batch<'_>) -> Result<(), (Logged<'b>, CommandError)>;
}

pub struct FileReport {
    pub folder: Folder,
    /// With the identity and the good length that reading found.
    pub listed: Listed,
    pub size: usize,
    /// The length of the RDB that the file opens with, or 0.
    pub rdb_len: usize,
    pub header: Option<FileHeader>,
    /// Only the last file can end torn, and none corrupt.
    pub ending: Ending,
}

impl FileReport {
    pub fn path(&self) -> PathBuf {
        self.folder.path_of(&self.listed.name)
    }

    /// Where the log ends, if this is its last file.
    pub(crate) fn log_end(&self) -> LogEnd {
        let is_incremental = self.listed.role == Role::Incremental;
        LogEnd {
            seq: if is_incremental { self.listed.seq } else { 0 },
            len: self.ending.good_len as u64,
            unframed: self.ending.unframed,
        }
    }
}

pub fn read_log(
    survey: &Survey,
    sink: &mut impl Sink,
    progress: &Progress,
) -> Result<Vec<FileReport>, ReadError> {
    // Opening them all first finds a missing file before any time is spent, and keeps them
    // readable if a running server retires them meanwhile.
    let opened = survey
        .manifest
        .live()
        .map(|listed| Ok((listed, survey.open(listed)?)));
    let opened: Vec<_> = opened.collect::<Result<_, ReadError>>()?;
    let count = opened.len();
    progress.total.store(
        opened.iter().map(|(_, bytes)| bytes.len() as u64).sum(),
        Relaxed,
    );
    progress.done.store(0, Relaxed);

    let mut reports: Vec<FileReport> = Vec::new();
    for (listed, bytes) in opened {
        let report = read_file(survey.folder_of(listed), listed, &bytes, sink, progress)?;
        check_whole(listed, &report, reports.len() + 1 == count)?;
        check_link(reports.last(), &report)?;
        reports.push(report);
    }
    match reports.last() {
        Some(last) if expects_successor(last) && !survey.is_part => {
            Err(Damage::whole(last.path(), DamageCause::NoSuccessor).into())
        }
        _ => Ok(reports),
    }
}

/// Reads only the last file, to learn where the log ends.
pub(super) fn read_last(survey: &Survey, sink: &mut impl Sink) -> Result<FileReport, ReadError> {
    let listed = survey
        .manifest
        .live()
        .next_back()
        .expect("a manifest lists a live file");
    let bytes = survey.open(listed)?;
    Ok(read_file(
        survey.folder_of(listed),
        listed,
        &bytes,
        sink,
        &Progress::default(),
    )?)
}

fn read_file(
    folder: &Folder,
    listed: &Listed,
    bytes: &[u8],
    sink: &mut impl Sink,
    progress: &Progress,
) -> Result<FileReport, Box<Damage>> {
    let path = || folder.path_of(&listed.name);
    let done_before = progress.done.load(Relaxed);
    sink.start_file();
    let (mut rdb_len, mut rdb_id, mut aux) = (0, None, Vec::new());
    if is_rdb(bytes) {
        let rdb = sink
            .rdb(bytes, &progress.done)
            .map_err(|error| Damage::in_rdb(path(), error))?;
        (rdb_len, rdb_id) = (rdb.length, base_id(&rdb.aux));
        aux = rdb.aux;
        if rdb_id.is_some() && !rdb.checksummed {
            return Err(Damage::new(path(), rdb_len, DamageCause::ChecksumErased));
        }
    }
    let mut reader = Reader::new(bytes, rdb_len);
    for_each_batch(&mut reader, bytes.len(), |batch, offset| {
        sink.commands(batch).map_err(|(command, error)| {
            Damage::new(
                path(),
                command.offset,
                DamageCause::replay(command.argv[0], error),
            )
        })?;
        progress.done.store(done_before + offset as u64, Relaxed);
        Ok::<_, Box<Damage>>(())
    })?;
    progress
        .done
        .store(done_before + bytes.len() as u64, Relaxed);
    let (header, ending) = (reader.header(), reader.finish());
    if let Tail::Corrupt { offset, flaw } = ending.tail {
        return Err(Damage::new(path(), offset, DamageCause::Commands(flaw)));
    }
    if lacks_announced_frames(&aux, ending) {
        return Err(Damage::new(path(), ending.good_len, DamageCause::Unsealed));
    }
    Ok(FileReport {
        folder: folder.clone(),
        listed: Listed {
            id: rdb_id.or(header.map(|header| header.id)),
            // A stock server may cut away the marks and seals after the last command.
            min_len: Some(ending.commands_end as u64),
            ..listed.clone()
        },
        size: bytes.len(),
        rdb_len,
        header,
        ending,
    })
}

/// Whether a base whose RDB has these fields ends before the frames that they announce do.
pub(crate) fn lacks_announced_frames(aux: &[AuxField], ending: Ending) -> bool {
    // A stock server that was given this base as its only file has added to it after the seal.
    let is_complete = ending.frames > 0 && (ending.sealed || ending.unframed);
    !is_complete
        && aux
            .iter()
            .any(|(name, _)| name == BASE_FRAMES_FIELD.as_bytes())
}

/// Checks a file against what the manifest says of it, and against its place in the list.
pub(crate) fn check_whole(
    listed: &Listed,
    file: &FileReport,
    is_last: bool,
) -> Result<(), Box<Damage>> {
    let ending = file.ending;
    let cause = match (ending.tail, listed.min_len) {
        (Tail::Torn(flaw), _) if !is_last => DamageCause::Commands(flaw),
        (_, Some(len)) if (ending.good_len as u64) < len => DamageCause::Shortened(len),
        _ if listed.id.is_some_and(|id| Some(id) != file.listed.id) => DamageCause::Replaced,
        _ if expects_successor(file) && file.header.is_some() && !ending.sealed => {
            DamageCause::Unsealed
        }
        _ => return Ok(()),
    };
    Err(Damage::new(file.path(), ending.good_len, cause))
}

/// Whether this is a base that we wrote in place, which is never without its incremental file.
/// One that an operator has put back as a single-file AOF starts a log of its own.
pub(crate) fn expects_successor(file: &FileReport) -> bool {
    let suffix = |form| format!(".{}.base.{form}", file.listed.seq);
    let is_in_place = ["rdb", "aof"]
        .iter()
        .any(|form| file.listed.name.ends_with(&suffix(form)));
    file.listed.id.is_some() && is_in_place
}

/// Checks that `file` starts where `previous` ends. A stock server's file cannot say.
pub(crate) fn check_link(
    previous: Option<&FileReport>,
    file: &FileReport,
) -> Result<(), Box<Damage>> {
    let is_linked = match (previous, file.header) {
        _ if file.listed.role == Role::Base => true,
        (Some(previous), None) if expects_successor(previous) => {
            return Err(Damage::whole(previous.path(), DamageCause::NoSuccessor));
        }
        (_, None) => true,
        (None, Some(_)) => false,
        (Some(previous), Some(header)) if expects_successor(previous) => {
            header.base == previous.listed.id
        }
        (Some(previous), Some(header)) => {
            if header.after.id == previous.listed.id && header.after.len > previous.size as u64 {
                let cause = DamageCause::Shortened(header.after.len);
                return Err(Damage::new(previous.path(), previous.size, cause));
            }
            (header.after.id, header.after.len) == (previous.listed.id, previous.size as u64)
        }
    };
    if is_linked {
        Ok(())
    } else {
        Err(Damage::new(file.path(), 0, DamageCause::Gap))
    }
}
