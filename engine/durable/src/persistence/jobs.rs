//! Runs one snapshot at a time: starts it, watches it, and publishes or discards what it wrote.

use std::io;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use holdfast_commands::Engine;
use holdfast_store::Store;
use tracing::{info, warn};

use super::replication::{STREAM_DB_FIELD, Transfer};
use super::rewrite::Rewrite;
use super::save::SaveJob;
use super::status::Record;
use super::{Persistence, State};
use crate::disk::{DiskError, OpenFile, ReplaceError};
use crate::files::write_base;
use crate::runtime::Job;
use crate::snapshot::{SaveOptions, write_rdb};

/// How long a child may write nothing before it is taken to be stuck.
const STUCK_AFTER: Duration = Duration::from_secs(30);

/// When a background job may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Now,
    /// Now, or when the other kind of job has ended.
    Soon,
    /// Not before the next `commit`, because a transaction is running.
    Later,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Started {
    Now,
    Scheduled,
}

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("a save is already in progress")]
    SaveRunning,
    #[error("a rewrite is already in progress")]
    RewriteRunning,
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("{0}")]
    Failed(String),
}

impl From<ReplaceError> for JobError {
    fn from(error: ReplaceError) -> Self {
        Self::Disk(error.into())
    }
}

impl JobError {
    /// The cause, without the server's paths.
    pub(super) fn for_clients(&self) -> String {
        match self {
            Self::Disk(error) => error.source.to_string(),
            other => other.to_string(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Task {
    Save(SaveJob),
    Rewrite(Rewrite),
    Transfer(Transfer),
}

impl Task {
    fn write(
        self,
        store: &Store,
        draft: &OpenFile,
        options: &SaveOptions,
        progress: &AtomicU64,
    ) -> io::Result<()> {
        let mut out = draft.writer();
        match self {
            Self::Save(_) => write_rdb(store, &mut out, options, progress)?,
            Self::Transfer(Transfer { target, stream_db }) => {
                let options = SaveOptions {
                    // A replica may be a stock server, and must not take damage for data.
                    compression: options.compression.without_lz4(),
                    checksum: true,
                    aux: vec![(STREAM_DB_FIELD.into(), stream_db.to_string().into())],
                    target: Some(target),
                    ..options.clone()
                };
                write_rdb(store, &mut out, &options, progress)?;
            }
            Self::Rewrite(base) => write_base(
                store,
                &mut out,
                base.id,
                base.as_rdb,
                options.clone(),
                progress,
            )?,
        }
        draft.file().sync()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Save(_) => "Saving the RDB",
            Self::Rewrite(_) => "Rewriting the AOF",
            Self::Transfer(_) => "Writing a snapshot for replicas",
        }
    }
}

/// Where a snapshot is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// On the calling thread, which waits.
    Here,
    Child,
}

pub(super) struct Running {
    pub task: Task,
    child: Box<dyn Job>,
    draft: OpenFile,
    progress: u64,
    progressed_at: Duration,
}

impl Persistence {
    fn record_of(&mut self, task: Task) -> &mut Record {
        match task {
            Task::Save(_) => &mut self.saves,
            Task::Rewrite(_) => &mut self.rewrites,
            Task::Transfer(_) => &mut self.transfers,
        }
    }

    /// Writes a snapshot of the engine as it is now into `draft`, if that could be prepared.
    pub(super) fn run(
        &mut self,
        task: Task,
        draft: Result<OpenFile, JobError>,
        place: Place,
        engine: &mut Engine,
    ) -> Result<(), JobError> {
        let started = self.runtime.uptime();
        self.record_of(task).begin(started);
        let draft = match draft {
            Ok(draft) => draft,
            Err(error) => return self.conclude(task, place, Err(error), engine),
        };
        let options = SaveOptions {
            compression: self.settings.rdbcompression,
            checksum: self.settings.rdbchecksum,
            // Two saves of the same data within a second must still be told apart.
            aux: vec![(
                "holdfast-save".into(),
                format!("{:016x}", self.runtime.random()).into(),
            )],
            now_ms: self.runtime.unix_ms(),
            aof_base: false,
            target: None,
            threads: self.runtime.threads(),
        };
        let work = |progress: &AtomicU64| task.write(&engine.store, &draft, &options, progress);
        let outcome = match place {
            Place::Here => work(&AtomicU64::new(0)).map_err(|error| draft.error("write", error)),
            Place::Child => match self.runtime.start_job(&draft, &work) {
                Err(error) => Err(draft.error("start a process to write", error)),
                Ok(child) => {
                    let progressed_at = self.runtime.uptime();
                    (self.last_fork, self.forks) = (progressed_at - started, self.forks + 1);
                    self.job = Some(Running {
                        task,
                        child,
                        draft,
                        progress: 0,
                        progressed_at,
                    });
                    engine.store.freeze_access(true);
                    info!("{} in the background", task.name());
                    return Ok(());
                }
            },
        };
        self.conclude(task, place, outcome.map_err(JobError::from), engine)
    }

    pub(super) fn watch_job(&mut self, engine: &mut Engine) {
        let now = self.runtime.uptime();
        let Some(job) = &mut self.job else {
            return;
        };
        if job.child.progress() != job.progress {
            (job.progress, job.progressed_at) = (job.child.progress(), now);
        }
        let outcome = match job.child.finished() {
            Some(outcome) => outcome,
            None if now - job.progressed_at < STUCK_AFTER => return,
            None => Err(io::Error::other(format!(
                "the child process wrote nothing for {STUCK_AFTER:?}"
            ))),
        };
        let (task, outcome) = (
            job.task,
            outcome.map_err(|error| job.draft.error("write", error)),
        );
        let draft = self.stop_job(engine);
        let outcome = outcome.map(|copied_bytes| self.record_of(task).copied_bytes = copied_bytes);
        let _ = self.conclude(task, Place::Child, outcome.map_err(JobError::from), engine);
        draft
            .into_iter()
            .for_each(|draft| self.runtime.close_later(draft));
    }

    /// Stops the running job, if any, and asks for it to be run again.
    pub(super) fn cancel_job(&mut self, engine: &mut Engine) {
        let Some(task) = self.job.as_ref().map(|job| job.task) else {
            return;
        };
        let draft = self.stop_job(engine);
        let record = self.record_of(task);
        (record.started_at, record.scheduled) = (None, true);
        self.clean_up_after(task);
        draft
            .into_iter()
            .for_each(|draft| self.runtime.close_later(draft));
    }

    /// Ends the child. Its draft is returned open, so that removing the name stays quick.
    fn stop_job(&mut self, engine: &mut Engine) -> Option<OpenFile> {
        engine.store.freeze_access(false);
        self.job.take().map(|job| job.draft)
    }

    fn clean_up_after(&mut self, task: Task) {
        match task {
            Task::Save(_) => self.dump.folder.discard(&self.dump.draft_name()),
            Task::Transfer(_) => _ = self.transfer_outcome.get_or_insert(false),
            Task::Rewrite(_) => {
                (self.aof.tidy(&mut *self.runtime)).unwrap_or_else(|error| warn!("{error}"))
            }
        }
    }

    fn run_again(&mut self, task: Task, place: Place, engine: &mut Engine) -> Result<(), JobError> {
        match (place, task) {
            (Place::Here, Task::Save(_)) => self.start_save(place, engine),
            (Place::Here, _) => self.start_rewrite(place, engine),
            (Place::Child, _) => {
                let record = self.record_of(task);
                (record.started_at, record.scheduled) = (None, true);
                Ok(())
            }
        }
    }

    fn conclude(
        &mut self,
        task: Task,
        place: Place,
        written: Result<(), JobError>,
        engine: &mut Engine,
    ) -> Result<(), JobError> {
        let outcome = written.and_then(|()| match task {
            Task::Save(save) => self.publish_save(save, engine),
            Task::Rewrite(rewrite) => self.publish_rewrite(rewrite, engine),
            Task::Transfer(_) => {
                self.transfer_outcome = Some(true);
                Ok(())
            }
        });
        self.clean_up_after(task);
        // Nothing says how much more it needs, and halving keeps the attempts few.
        if let (Err(JobError::Disk(error)), Task::Save(_) | Task::Rewrite(_)) = (&outcome, task)
            && self.history_gives_way(error, self.aof.history.status().bytes / 2)
        {
            info!("{} ran out of space, and starts again", task.name());
            return self.run_again(task, place, engine);
        }
        let (now, unix_ms) = (self.runtime.uptime(), self.runtime.unix_ms());
        let took = self.record_of(task).end(outcome.is_ok(), now, unix_ms);
        match &outcome {
            Ok(()) => info!(
                "{} succeeded, in {:.3} seconds",
                task.name(),
                took.as_secs_f64()
            ),
            Err(error) => warn!("{} failed: {error}", task.name()),
        }
        match (outcome, task, &self.state) {
            (Err(error), Task::Rewrite(_), State::AwaitingBase | State::Failed(_)) => {
                Err(self.fail(engine, error))
            }
            (outcome, ..) => outcome,
        }
    }
}
