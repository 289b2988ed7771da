//! Copies an AOF that may be in use into a data folder, and later brings that copy up to date.
//!
//! Invariant: at every instant, the folder that a power cut would leave loads, holds all that the
//! last finished run left in it, and is recognised by the next run.
//!
//! Tested by `a_crash_at_any_call_leaves_a_backup_that_loads_and_goes_on`.

mod checked;
mod plan;
mod record;
mod write;

use std::path::PathBuf;

use super::{Aof, LocateError, Output, OutputError};
use crate::disk::{DiskError, Folder};
use crate::files::AofFiles;
use crate::recovery::{Damage, Progress, ReadError};
use checked::Checked;
use plan::Plan;
use record::Record;
use write::Writer;

/// What the tool keeps for itself in a backup.
const OWN_FOLDER: &str = ".aoftool-backup";

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error(transparent)]
    DamagedSource(Box<Damage>),
    #[error("there is no AOF here")]
    Nothing,
    #[error("this is one file of a multi-part AOF; name its folder")]
    Part,
    #[error(
        "the AOF is stale: it was switched off or has failed, and the data has changed since. \
         Turn it on with CONFIG SET appendonly yes"
    )]
    Stale,
    #[error("{dir:?} {objection}. It has not been changed")]
    Refused { dir: PathBuf, objection: Objection },
}

/// Why a folder cannot be brought up to date.
#[derive(Debug, thiserror::Error)]
pub enum Objection {
    #[error("is not empty, and is not a backup that aoftool made")]
    NotABackup,
    #[error("is in use by a server or by another backup")]
    InUse,
    #[error("is a backup of another server")]
    Foreign,
    #[error("is not a backup of this log: the two disagree about {0:?}")]
    Diverged(String),
    #[error("is no longer a backup: a server has been started on it and has written to it")]
    Written,
    #[error("is a damaged backup: {0}")]
    Damaged(String),
}

impl From<ReadError> for BackupError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Disk(error) => error.into(),
            ReadError::Damage(damage) => Self::DamagedSource(damage),
        }
    }
}

pub struct BackupOptions<'a> {
    /// One word that tells the source's folder from any other. It decides only when the source has
    /// no file left in common with the backup.
    pub origin: &'a str,
    pub now_ms: i64,
    pub threads: usize,
    pub progress: &'a Progress,
}

/// A stretch of the source's life that the backup cannot restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    pub from_ms: Option<i64>,
    pub to_ms: Option<i64>,
}

#[derive(Debug, Default)]
pub struct BackedUp {
    pub is_first: bool,
    pub copied_bytes: u64,
    /// Those that this run added to the backup's history.
    pub generations: u64,
    /// Those that this run added.
    pub gaps: Vec<Gap>,
    /// Why generations of the source's history were left out.
    pub damaged_history: Vec<Damage>,
    pub last_time_ms: Option<i64>,
    /// Whether a stock server wrote the last commands.
    pub is_stock: bool,
}

pub fn backup(
    source: &Aof,
    dir: &Folder,
    options: &BackupOptions<'_>,
) -> Result<BackedUp, BackupError> {
    if source.part_seq().is_some() {
        return Err(BackupError::Part);
    }
    let output = Output::new(dir.disk(), dir.path(), &[source.place()], false)?;
    if !dir.list()?.is_empty() {
        return update(source, dir, options);
    }
    let settings = source.settings();
    let plan = Plan::first(source, &settings.appendfilename, options)?;
    let mut copied_bytes = 0;
    output.write_folder(&[], options.now_ms, |draft| {
        let files = AofFiles::new(draft.clone(), &settings);
        files.ensure_folder()?;
        let mut writer = Writer::new(&draft, files.folder, files.names)?;
        writer.carry_out(&plan, None, options)?;
        copied_bytes = writer.copied_bytes;
        Ok(())
    })?;
    Ok(plan.into_outcome(copied_bytes))
}

fn update(
    source: &Aof,
    dir: &Folder,
    options: &BackupOptions<'_>,
) -> Result<BackedUp, BackupError> {
    let refuse = |objection| BackupError::Refused {
        dir: dir.path().to_owned(),
        objection,
    };
    let damaged = |cause: &dyn ToString| refuse(Objection::Damaged(cause.to_string()));
    if !dir.list()?.iter().any(|name| name == OWN_FOLDER) {
        return Err(refuse(Objection::NotABackup));
    }
    let own = match Aof::locate(dir.disk(), dir.path()) {
        Ok(own) => own,
        Err(LocateError::Disk(error)) => return Err(error.into()),
        Err(error) => return Err(damaged(&error)),
    };
    let settings = own.settings();
    let lock_name = AofFiles::lock_name(&settings.appenddirname, &settings.appendfilename);
    let _lock = (dir.lock(&lock_name)?).ok_or_else(|| refuse(Objection::InUse))?;

    let record = Record::read(&dir.join(OWN_FOLDER))?;
    let record = record.ok_or_else(|| damaged(&format!("{OWN_FOLDER}/record cannot be read")))?;
    let found = Checked::live(&own, own.names.single(), options).map_err(|error| match error {
        BackupError::Stale => refuse(Objection::Written),
        BackupError::Disk(_) => error,
        error => damaged(&error),
    })?;
    let held = (record.recognise(found)).ok_or_else(|| refuse(Objection::Written))?;

    let live = Checked::live(source, own.names.single(), options)?;
    if source.parent.is_some() && source.names.single() != own.names.single() {
        return Err(refuse(Objection::Foreign));
    }
    let plan = Plan::after(source, live, &held, options)?.map_err(refuse)?;
    let mut writer = Writer::new(dir, own.folder, own.names)?;
    writer.carry_out(&plan, Some(&held), options)?;
    Ok(plan.into_outcome(writer.copied_bytes))
}
