//! SAVE and BGSAVE.

use holdfast_commands::Engine;
use holdfast_store::Epoch;

use super::jobs::{JobError, Place, Started, Task, When};
use super::{Persistence, State};
use crate::files::LogEnd;
use crate::log::Log;

#[derive(Clone, Copy)]
pub(super) struct SaveJob {
    /// Where the log ended, if it lacked changes that the snapshot has.
    ahead_of: Option<LogEnd>,
    last_change: Epoch,
    changes: u64,
}

impl Persistence {
    /// Writes the RDB, and returns when it is on disk.
    pub fn save(&mut self, engine: &mut Engine) -> Result<(), JobError> {
        self.apply_log_settings(engine);
        match (self.running(), &self.state) {
            (Some(Task::Save(_)), _) => return Err(JobError::SaveRunning),
            (None | Some(Task::Transfer(_)), _) | (_, State::Logging(_)) => {}
            // Its older snapshot would be published last, and a start would prefer it to this one
            // before any log had brought it up to date.
            (Some(Task::Rewrite(_)), _) => self.cancel_job(engine),
        }
        // The reply says that every change so far will survive.
        engine.store.observe_everything();
        self.start_save(Place::Here, engine)
    }

    pub fn background_save(
        &mut self,
        engine: &mut Engine,
        when: When,
    ) -> Result<Started, JobError> {
        match (self.running(), when) {
            (Some(Task::Save(_)), _) | (Some(Task::Transfer(_)), When::Now) => {
                Err(JobError::SaveRunning)
            }
            (Some(Task::Rewrite(_)), When::Now) => Err(JobError::RewriteRunning),
            _ if when == When::Later || !self.can_fork() => {
                self.saves.scheduled = true;
                Ok(Started::Scheduled)
            }
            _ => self.start_save(Place::Child, engine).map(|()| Started::Now),
        }
    }

    pub(super) fn running(&self) -> Option<Task> {
        self.job.as_ref().map(|job| job.task)
    }

    pub(super) fn start_save(&mut self, place: Place, engine: &mut Engine) -> Result<(), JobError> {
        // If the log fails here, the save is all the more needed.
        let _ = self.with_log(engine, |log, engine, runtime| {
            log.write_pending(engine, runtime)
        });
        let last_change = engine.store.last_change();
        self.want_sync(last_change);
        let ahead_of = match &self.state {
            State::Logging(log) => log.stall().map(|_| LogEnd {
                len: log.file.len(),
                ..self.closed_end
            }),
            _ => Some(self.closed_end),
        };
        let changes = engine.effects.changes();
        let task = Task::Save(SaveJob {
            ahead_of,
            last_change,
            changes,
        });
        self.run(
            task,
            self.dump.create_draft().map_err(JobError::from),
            place,
            engine,
        )
    }

    pub(super) fn publish_save(
        &mut self,
        save: SaveJob,
        engine: &mut Engine,
    ) -> Result<(), JobError> {
        // A start prefers the log to an RDB that is not ahead, so the log must really hold it all.
        if save.ahead_of.is_none()
            && self
                .synced()
                .is_some_and(|synced| synced < save.last_change)
        {
            self.with_log(engine, Log::flush)?;
        }
        self.dump
            .publish(save.ahead_of, &mut self.aof, &mut *self.runtime)?;
        self.saved_changes = save.changes;
        Ok(())
    }
}
