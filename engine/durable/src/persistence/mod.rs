//! Keeps the folder in step with the engine while the server runs.
//!
//! The event loop asks `admit_write` before each write, calls `commit` between batches of commands
//! and `tick` a few times a second, and lets no reply leave before `released` reaches its epoch.
//! Neither `commit` nor `tick` may be called in the middle of a transaction.

mod history;
mod jobs;
mod lifecycle;
mod reload;
mod replication;
mod rewrite;
mod save;
mod schedule;
mod status;

use std::time::Duration;

use holdfast_commands::{CommandError, CommandResult, Engine};
use holdfast_store::{Epoch, Expiry};
use tracing::{error, info, warn};

use crate::disk::DiskError;
use crate::files::{AofFiles, DumpFile, LogEnd};
use crate::log::{Log, LogFailed};
use crate::runtime::Runtime;
use crate::settings::Settings;
use jobs::Running;
pub use jobs::{JobError, Started, When};
pub(crate) use lifecycle::Loaded;
pub use replication::STREAM_DB_FIELD;
use status::Record;
pub use status::{JobStatus, Status};

enum State {
    /// `appendonly no`. Any AOF on disk holds the data as it was after this many changes.
    Off {
        logged_changes: u64,
    },
    Logging(Box<Log>),
    /// The log starts from a snapshot that is being written. Writes run, but their effects wait in
    /// memory and their replies at the gate.
    AwaitingBase,
    /// The files can no longer be trusted. Writes are refused, with this cause, until a snapshot
    /// from memory has replaced them.
    Failed(String),
}

pub struct Persistence {
    settings: Settings,
    runtime: Box<dyn Runtime>,
    dump: DumpFile,
    aof: AofFiles,
    state: State,
    /// Where the log on disk ends, while nothing is being added to it.
    closed_end: LogEnd,
    released: Epoch,
    /// Some replies are waiting for changes whose fate on disk is unknown.
    abandoned: bool,
    /// `appendonly` or `appendfsync` has changed, and the next `commit` is to follow it.
    log_settings_changed: bool,
    /// The log was abandoned, and recording that has failed so far.
    ledger_is_unwritten: bool,
    /// Why the last attempt to reserve space failed, until one succeeds.
    no_space: Option<String>,
    job: Option<Running>,
    saves: Record,
    rewrites: Record,
    purge: Option<history::Purge>,
    transfers: Record,
    transfer_outcome: Option<bool>,
    forks_barred: bool,
    /// The count of changes when the last good save began.
    saved_changes: u64,
    /// The size of the AOF after the last rewrite or the start, which its growth is measured from.
    rewritten_size: u64,
    last_fork: Duration,
    forks: u64,
    startup: status::Startup,
}

fn misconf(cause: &str) -> CommandError {
    CommandError::new(format!("MISCONF Errors writing to the AOF file: {cause}"))
}

impl Persistence {
    /// Replies that depend on nothing later than this may leave.
    #[inline]
    pub fn released(&self) -> Epoch {
        self.released
    }

    /// How far the log is synced, whatever the policy. `None` with the AOF off.
    pub fn synced(&self) -> Option<Epoch> {
        match &self.state {
            State::Off { .. } => self.settings.appendonly.then_some(Epoch(0)),
            State::Logging(log) => Some(log.durable()),
            State::AwaitingBase | State::Failed(_) => Some(Epoch(0)),
        }
    }

    /// Whether `released` waits for more than a sync: for space, or for a snapshot.
    pub fn is_held_up(&self) -> bool {
        match &self.state {
            State::Off { .. } => false,
            State::Logging(log) => log.stall().is_some(),
            State::AwaitingBase | State::Failed(_) => true,
        }
    }

    /// Counts a client whose reply has begun to wait for `epoch`, so that many can share a sync.
    #[inline]
    pub fn note_waiter(&mut self, epoch: Epoch) {
        if let State::Logging(log) = &mut self.state
            && epoch > self.released
        {
            log.crowd.join();
        }
    }

    /// Asks for `epoch` to be synced soon, for a client that waits for it.
    pub fn want_sync(&mut self, epoch: Epoch) {
        if let State::Logging(log) = &mut self.state {
            log.want_sync(epoch);
        }
    }

    /// True once after a failure. Every client with a reply still held must then be disconnected:
    /// its write may or may not survive, and no reply can say that.
    pub fn take_abandoned(&mut self) -> bool {
        std::mem::take(&mut self.abandoned)
    }

    /// Refuses a write of about `bytes` that could not be made durable, before it runs.
    #[inline]
    pub fn admit_write(&mut self, engine: &mut Engine, bytes: usize) -> CommandResult {
        if self.saves.has_failed()
            && self.settings.stop_writes_on_bgsave_error
            && !self.settings.save.is_empty()
        {
            return Err(CommandError::fixed(
                "MISCONF The last RDB snapshot could not be saved to disk, and stop-writes-on-bgsave-error is yes, \
                 so commands that may change data are refused until one is. The log gives the cause.",
            ));
        }
        self.make_room(engine, bytes)
    }

    /// Checks that the log can take `bytes` more. While it cannot, expired keys are only hidden,
    /// because removing one is a write too.
    #[inline]
    pub fn make_room(&mut self, engine: &mut Engine, bytes: usize) -> CommandResult {
        let outcome = match &mut self.state {
            State::Off { .. } | State::AwaitingBase => Ok(()),
            State::Failed(cause) => Err(misconf(cause)),
            State::Logging(log) => match log.stall() {
                Some(error) => Err(Self::out_of_space(&mut self.no_space, error)),
                None => (log.admit(engine, bytes))
                    .or_else(|error| self.admit_at_historys_cost(error, engine, bytes)),
            },
        };
        if outcome.is_ok() && bytes > 0 && self.no_space.take().is_some() {
            info!("The AOF has room again, and writes are accepted");
        }
        (engine.store).set_expiry(if outcome.is_ok() {
            Expiry::Remove
        } else {
            Expiry::Hide
        });
        outcome
    }

    #[cold]
    fn admit_at_historys_cost(
        &mut self,
        mut error: DiskError,
        engine: &Engine,
        bytes: usize,
    ) -> CommandResult {
        while self.history_gives_way(&error, 0)
            && let State::Logging(log) = &mut self.state
        {
            match log.admit(engine, bytes) {
                Ok(()) => return Ok(()),
                Err(again) => error = again,
            }
        }
        Err(Self::out_of_space(&mut self.no_space, &error))
    }

    #[cold]
    fn out_of_space(noted: &mut Option<String>, error: &DiskError) -> CommandError {
        if noted.is_none() {
            warn!("Refusing writes until there is room: {error}");
        }
        misconf(noted.insert(error.source.to_string()))
    }

    /// Moves the changes made so far towards the disk, and `released` as far as it may go.
    pub fn commit(&mut self, engine: &mut Engine) {
        self.apply_log_settings(engine);
        let policy = self.settings.appendfsync;
        let _ = self.with_log(engine, |log, engine, runtime| {
            log.advance(engine, policy, runtime)
        });
        self.unstall_log(engine);
        if let State::Off { .. } | State::Failed(_) = self.state {
            engine.effects.clear();
        }
        if let State::Off { logged_changes } = self.state
            && engine.store.last_change() > self.released
        {
            if engine.effects.changes() != logged_changes {
                self.note_log_abandoned();
            }
            self.released = engine.store.close_epoch();
        }
        self.start_scheduled(engine);
    }

    /// How soon `commit` has something to do even if no command runs and no sync ends.
    pub fn due_in(&self) -> Option<Duration> {
        match &self.state {
            State::Logging(log) => log.due_in(self.settings.appendfsync, &*self.runtime),
            _ => None,
        }
    }

    /// Collects a finished snapshot, retries what failed, and starts what has come due.
    pub fn tick(&mut self, engine: &mut Engine) {
        // A job that ends must be published under the settings that clients have since asked for.
        self.apply_log_settings(engine);
        self.watch_job(engine);
        self.retry_ledger();
        let _ = self.with_log(engine, |log, _, runtime| log.retry_stalled(runtime));
        let _ = self.make_room(engine, 0);
        self.keep_history();
        self.schedule_due(engine);
        self.commit(engine);
    }

    /// Runs a step on the log, if there is one, and deals with its failure.
    fn with_log(
        &mut self,
        engine: &mut Engine,
        step: impl FnOnce(&mut Log, &mut Engine, &mut dyn Runtime) -> Result<(), LogFailed>,
    ) -> Result<(), JobError> {
        let State::Logging(log) = &mut self.state else {
            return Ok(());
        };
        if let Err(LogFailed(error)) = step(log, engine, &mut *self.runtime) {
            return Err(self.fail(engine, error.into()));
        }
        self.released =
            (self.released).max(log.releasable(self.settings.appendfsync, &*self.runtime));
        Ok(())
    }

    /// Like `with_log`, for a step that has not done its job if a frame is left waiting for space.
    fn complete_log(
        &mut self,
        engine: &mut Engine,
        step: impl FnOnce(&mut Log, &mut Engine, &mut dyn Runtime) -> Result<(), LogFailed>,
    ) -> Result<(), JobError> {
        self.with_log(engine, step)?;
        match &self.state {
            State::Logging(log) => log
                .stall()
                .map_or(Ok(()), |cause| Err(JobError::Failed(cause.to_string()))),
            _ => Ok(()),
        }
    }

    /// Gives up on the files of the log.
    #[cold]
    fn fail(&mut self, engine: &mut Engine, cause: JobError) -> JobError {
        error!(
            "The AOF has failed: {cause}. Writes are refused until it has been rewritten from memory"
        );
        self.leave_state(State::Failed(cause.for_clients()), engine);
        self.abandoned = true;
        cause
    }

    /// Stops the log, and any snapshot that was taken under the old state.
    fn leave_state(&mut self, next: State, engine: &mut Engine) {
        if let State::Logging(log) = std::mem::replace(&mut self.state, next) {
            log.close(&mut *self.runtime);
        }
        self.cancel_job(engine);
        // Replicas get the pending effects once a snapshot has made this epoch durable.
        engine.store.close_epoch();
        engine.effects.clear();
        engine.effects.set_logged(false);
        self.no_space = None;
        let _ = self.make_room(engine, 0);
    }

    /// Records that memory has moved past the AOF, so that no later start takes it for current.
    fn note_log_abandoned(&mut self) {
        if self.aof.exists() && self.aof.ledger.abandoned_at != Some(self.closed_end) {
            self.aof.ledger.abandoned_at = Some(self.closed_end);
            let written = self.aof.write_ledger();
            self.ledger_is_unwritten = written.inspect_err(|error| warn!("{error}")).is_err();
        }
    }

    fn retry_ledger(&mut self) {
        self.ledger_is_unwritten = self.ledger_is_unwritten && self.aof.write_ledger().is_err();
    }
}
