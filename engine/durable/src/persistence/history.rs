//! History's part in a running server: its upkeep, giving way on a full disk, and purges.

use holdfast_commands::Engine;
use tracing::{info, warn};

use super::{JobError, Persistence, State};
use crate::disk::DiskError;

/// Deleted data lives on in the live files too, so a purge lasts until they have been replaced.
/// Each field is the count of runs that had begun when it did: those may hold what is to go.
#[derive(Clone, Copy)]
pub(super) struct Purge {
    rewrites: u64,
    /// `None` if there was no RDB.
    saves: Option<u64>,
}

impl Persistence {
    /// Starts to erase everything that is no longer in memory from the AOF, its history and the
    /// RDB. Once this has succeeded, a restart carries on with it.
    pub fn purge_history(&mut self) -> Result<(), JobError> {
        if !self.aof.exists() {
            return Err(JobError::Failed(
                "there is no AOF, and so no history. BGSAVE replaces the RDB".into(),
            ));
        }
        self.purge = None;
        while let Err(error) = self.aof.history.begin_purge() {
            if !self.history_gives_way(&error, u64::MAX) {
                return Err(error.into());
            }
        }
        Ok(())
    }

    pub(super) fn keep_history(&mut self) {
        if !self.aof.exists() {
            return;
        }
        self.aof.history.tick(&mut *self.runtime);
        if self.job.is_none()
            && self.aof.history.may_retry(&*self.runtime)
            && let Err(error) = self.finish_history_work()
        {
            self.aof.history.note_failure(&error, &*self.runtime);
        }
    }

    fn finish_history_work(&mut self) -> Result<(), DiskError> {
        if self.aof.has_retired_files() {
            self.aof.tidy(&mut *self.runtime)?;
        }
        if !self.aof.history.is_purging() {
            return Ok(());
        }
        if self.purge.is_none() {
            let has_rdb = self.dump.folder.list()?.contains(&self.dump.name);
            self.purge = Some(Purge {
                rewrites: self.rewrites.runs,
                saves: has_rdb.then_some(self.saves.runs),
            });
        }
        if self.purge_needs() == [false; 2] && !self.aof.has_retired_files() {
            self.aof.tidy(&mut *self.runtime)?;
            let set_aside = self.files_set_aside()?;
            if self.aof.history.end_purge()? {
                self.purge = None;
                info!("The AOF's history has been purged");
                if !set_aside.is_empty() {
                    warn!("A purge leaves what was set aside, which may hold data: {set_aside:?}");
                }
            }
        }
        Ok(())
    }

    /// Whether a purge waits for a rewrite, and whether for a save.
    pub(super) fn purge_needs(&self) -> [bool; 2] {
        self.purge.map_or([false; 2], |purge| {
            let needs_save = (purge.saves).is_some_and(|runs| self.saves.last_good_run <= runs);
            [self.rewrites.last_good_run <= purge.rewrites, needs_save]
        })
    }

    fn files_set_aside(&self) -> Result<Vec<std::path::PathBuf>, DiskError> {
        let mut paths = Vec::new();
        for folder in [&self.aof.parent, &self.aof.folder] {
            let mut names = folder.list()?;
            names.retain(|name| name.contains("aside-") || name.contains(".torn-"));
            paths.extend(names.iter().map(|name| folder.path_of(name)));
        }
        Ok(paths)
    }

    /// If `error` says that the disk is full, removes the oldest generation, and more up to
    /// `bytes`. True if what failed is worth another try.
    #[cold]
    pub(super) fn history_gives_way(&mut self, error: &DiskError, bytes: u64) -> bool {
        error.is_disk_full() && self.aof.give_up_history(bytes, &mut *self.runtime)
    }

    /// Makes room for a frame that is waiting for it.
    pub(super) fn unstall_log(&mut self, engine: &mut Engine) {
        while let State::Logging(log) = &self.state
            && log.stall().is_some_and(DiskError::is_disk_full)
            && self.aof.give_up_history(0, &mut *self.runtime)
        {
            let _ = self.with_log(engine, |log, _, runtime| log.retry_stalled(runtime));
        }
    }
}
