//! Writes data that is in memory as a new data folder, ready to serve.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use holdfast_format::aof::FileId;
use holdfast_store::Store;

use super::{Output, OutputError};
use crate::disk::{DiskError, Folder};
use crate::files::{AofFiles, write_base};
use crate::runtime::Runtime;
use crate::settings::Settings;
use crate::snapshot::SaveOptions;

/// The least `databases` setting under which this data loads.
pub fn databases_needed(store: &Store) -> usize {
    let dicts = store.dicts();
    dicts.iter().rposition(|dict| !dict.is_empty()).unwrap_or(0) + 1
}

impl Output {
    /// Fails at once if a data folder with these settings could not be put here.
    pub fn check_data_folder(&self, settings: &Settings) -> Result<(), OutputError> {
        self.check_folder(&claims(settings)).map(drop)
    }

    /// Writes a data folder with `store` as its base, under fresh identities. If it replaces a
    /// folder, that one moves to the path returned.
    pub fn write_data_folder(
        &self,
        store: &Store,
        settings: &Settings,
        runtime: &mut dyn Runtime,
    ) -> Result<Option<PathBuf>, OutputError> {
        self.write_folder(&claims(settings), runtime.unix_ms(), |folder| {
            write_log(store, folder, settings, runtime)
        })
    }
}

/// What a server with these settings locks in its folder.
fn claims(settings: &Settings) -> [String; 2] {
    [
        settings.dbfilename.clone(),
        AofFiles::lock_name(&settings.appenddirname, &settings.appendfilename),
    ]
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
