//! Makes a sound data folder of a damaged AOF.
//!
//! What can be kept is replayed in memory and written out as a new base. So the result is known
//! to load, which a spliced copy of the files would not be.

mod chain;
mod legible;
mod pass;
mod resume;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use holdfast_commands::Engine;
use holdfast_format::aof::FileId;
use holdfast_store::Store;

use super::{Account, Aof, Output, OutputError, Reach};
use crate::disk::{DiskError, Folder};
use crate::files::{AofFiles, write_base};
use crate::recovery::{Damage, Progress};
use crate::runtime::Runtime;
use crate::settings::Settings;
use crate::snapshot::SaveOptions;
use chain::Chain;

#[derive(Debug, thiserror::Error)]
pub enum RepairError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("there is no AOF here")]
    Nothing,
    /// A repair would have to guess which data is wanted.
    #[error(transparent)]
    Undecidable(Box<Damage>),
}

/// The data that could be kept, in memory.
pub struct Repaired {
    engine: Engine,
    /// The files that make up the log, in order.
    pub files: Vec<PathBuf>,
    /// Why the list of files had to be worked out again.
    pub manifest_fault: Option<Box<Damage>>,
    pub account: Account,
    /// The commands that were run.
    pub commands: u64,
    pub last_time_ms: Option<i64>,
    /// Whether reading ended at damage, where [`Reach::PastDamage`] would have gone on.
    pub stopped: bool,
}

pub fn repair(
    aof: &Aof,
    reach: Reach,
    threads: usize,
    progress: &Progress,
) -> Result<Repaired, RepairError> {
    let is_whole = |chain: &Result<Chain, _>| chain.as_ref().is_ok_and(Chain::is_whole);
    let chain = aof.steadily(|| Chain::of(aof), is_whole)??;
    Ok(pass::replay(chain, reach, threads, progress))
}

impl Output {
    /// Fails at once if a data folder with these settings could not be put here.
    pub fn check_data_folder(&self, settings: &Settings) -> Result<(), OutputError> {
        self.check_folder(&claims(settings)).map(drop)
    }
}

/// What a server with these settings locks in its folder.
fn claims(settings: &Settings) -> [String; 2] {
    [
        settings.dbfilename.clone(),
        AofFiles::lock_name(&settings.appenddirname, &settings.appendfilename),
    ]
}

impl Repaired {
    /// The keys, expired or not.
    pub fn keys(&self) -> u64 {
        self.engine.store.key_count() as u64
    }

    /// The least `databases` setting under which the result loads.
    pub fn databases(&self) -> usize {
        let dicts = self.engine.store.dicts();
        dicts.iter().rposition(|dict| !dict.is_empty()).unwrap_or(0) + 1
    }

    /// Writes the data folder. If it replaces one, that one moves to the path returned.
    pub fn write(
        &self,
        output: &Output,
        settings: &Settings,
        runtime: &mut dyn Runtime,
    ) -> Result<Option<PathBuf>, OutputError> {
        output.write_folder(&claims(settings), runtime.unix_ms(), |folder| {
            write_log(&self.engine.store, folder, settings, runtime)
        })
    }
}

fn write_log(
    store: &Store,
    folder: Folder,
    settings: &Settings,
    runtime: &mut dyn Runtime,
) -> Result<(), DiskError> {
    let mut files = AofFiles::new(folder, settings);
    files.ensure_folder()?;
    let (draft, id) = (
        files.create_base_draft()?,
        FileId::from_random(runtime.random()),
    );
    let options = SaveOptions {
        compression: settings.rdbcompression,
        checksum: true,
        aux: Vec::new(),
        now_ms: runtime.unix_ms(),
        aof_base: true,
        target: None,
        threads: runtime.threads(),
    };
    write_base(
        store,
        &mut draft.writer(),
        id,
        true,
        options,
        &AtomicU64::new(0),
    )
    .map_err(|error| draft.error("write", error))?;
    draft.sync()?;
    files.publish_fresh(id, true, runtime)?;
    files.tidy(runtime)
}
