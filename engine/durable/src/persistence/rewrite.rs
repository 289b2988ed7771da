//! Replaces the AOF with a snapshot: to shrink it, to start it, or because it has failed.

use holdfast_commands::Engine;
use holdfast_format::aof::FileId;
use holdfast_store::Epoch;
use tracing::{info, warn};

use super::jobs::{JobError, Place, Started, Task, When};
use super::{Persistence, State};
use crate::disk::{OpenFile, ReplaceError};
use crate::files::LogEnd;
use crate::log::{Log, LogFile};
use crate::recovery::Survey;

#[derive(Clone, Copy)]
pub(super) struct Rewrite {
    pub id: FileId,
    pub as_rdb: bool,
    /// For a snapshot that no log leads up to: the last epoch and the count of changes in it.
    fresh: Option<(Epoch, u64)>,
}

impl Persistence {
    pub fn background_rewrite(
        &mut self,
        engine: &mut Engine,
        when: When,
    ) -> Result<Started, JobError> {
        match (self.running(), when) {
            (Some(Task::Rewrite(_)), _) => Err(JobError::RewriteRunning),
            _ if when == When::Later || !self.can_fork() => {
                self.rewrites.scheduled = true;
                Ok(Started::Scheduled)
            }
            _ => self
                .start_rewrite(Place::Child, engine)
                .map(|()| Started::Now),
        }
    }

    pub(super) fn start_rewrite(
        &mut self,
        place: Place,
        engine: &mut Engine,
    ) -> Result<(), JobError> {
        let id = FileId::from_random(self.runtime.random());
        let (fresh, draft) = match self.state {
            State::Logging(_) => (None, self.rotate(id, engine)),
            _ => {
                engine.effects.clear();
                engine.effects.restate_database();
                engine
                    .effects
                    .set_logged(!matches!(self.state, State::Off { .. }));
                let fresh = (engine.store.close_epoch(), engine.effects.changes());
                (Some(fresh), self.create_fresh_draft())
            }
        };
        let as_rdb = self.settings.aof_use_rdb_preamble;
        self.run(
            Task::Rewrite(Rewrite { id, as_rdb, fresh }),
            draft,
            place,
            engine,
        )
    }

    /// The folder may be missing even if there is an AOF, when that is still a single file.
    fn create_fresh_draft(&mut self) -> Result<OpenFile, JobError> {
        self.claim_aof()?;
        self.aof.ensure_folder()?;
        Ok(self.aof.create_base_draft()?)
    }

    /// Ends the current incremental file where the snapshot `base` will be taken.
    fn rotate(&mut self, base: FileId, engine: &mut Engine) -> Result<OpenFile, JobError> {
        let draft = self.aof.create_base_draft()?;
        self.complete_log(engine, Log::seal)?;
        if let State::Logging(log) = &mut self.state {
            match self
                .aof
                .rotate(log.file.len(), Some(base), &mut *self.runtime)
            {
                Ok(file) => log.continue_in(file, engine),
                Err(error) => return Err(self.swap_failed(error, engine)),
            }
        }
        self.note_last_file();
        Ok(draft)
    }

    /// Without knowing which manifest a restart would see, no write can be acknowledged.
    pub(super) fn swap_failed(&mut self, error: ReplaceError, engine: &mut Engine) -> JobError {
        self.note_last_file();
        match error {
            ReplaceError::OldKept(error) => error.into(),
            ReplaceError::EitherVersion(error) => self.fail(engine, error.into()),
        }
    }

    pub(super) fn note_last_file(&mut self) {
        let seq = self.aof.last_incremental_seq();
        if seq != self.closed_end.seq {
            self.closed_end = LogEnd {
                seq,
                ..LogEnd::default()
            }
            .closed();
        }
    }

    /// Takes the AOF's names for a server that has had no AOF, and clears them of other data.
    pub(super) fn claim_aof(&mut self) -> Result<(), JobError> {
        if !self.aof.claim()? {
            return Err(JobError::Failed(
                "another server is using the AOF's files".into(),
            ));
        }
        let aof = &mut self.aof;
        if !aof.exists() && !matches!(Survey::of(&aof.parent, &aof.folder, &aof.names), Ok(None)) {
            let aside = aof.move_aside(self.runtime.unix_ms())?;
            warn!(
                "An AOF that this server neither wrote nor loaded was in the way. It is now in {aside:?}"
            );
        }
        Ok(())
    }

    pub(super) fn publish_rewrite(
        &mut self,
        rewrite: Rewrite,
        engine: &mut Engine,
    ) -> Result<(), JobError> {
        let Rewrite { id, as_rdb, fresh } = rewrite;
        if let Some((epoch, changes)) = fresh {
            let published = self.aof.publish_fresh(id, as_rdb, &mut *self.runtime);
            self.note_last_file();
            let file = published?;
            match &mut self.state {
                State::Off { logged_changes } => {
                    *logged_changes = changes;
                    if changes != engine.effects.changes() {
                        self.note_log_abandoned();
                    }
                }
                State::Failed(_) => {
                    info!("The AOF has been rewritten from memory, and writes are accepted");
                    self.start_logging(file, epoch, engine);
                }
                _ => self.start_logging(file, epoch, engine),
            }
        } else {
            self.aof
                .publish_base(id, as_rdb)
                .map_err(|error| self.swap_failed(error, engine))?;
        }
        self.rewritten_size = self.aof_size();
        Ok(())
    }

    /// Everything up to `durable` is in the files that `file` continues.
    pub(super) fn start_logging(&mut self, file: LogFile, durable: Epoch, engine: &mut Engine) {
        self.state = State::Logging(Box::new(Log::new(file, durable)));
        self.released = self.released.max(durable);
        engine.effects.set_logged(true);
        let _ = self.make_room(engine, 0);
    }

    pub(super) fn aof_size(&self) -> u64 {
        match &self.state {
            State::Logging(log) => self.aof.sealed_bytes() + log.file.len(),
            _ => 0,
        }
    }
}
