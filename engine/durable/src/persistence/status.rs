//! What persistence can say about itself, for INFO.

use std::time::Duration;

use holdfast_commands::Engine;

use super::{Persistence, State};
use crate::history::HistoryStatus;
use crate::log::SyncTimes;
use crate::settings::RecoverFrom;

/// The history of one kind of job.
#[derive(Default)]
pub(super) struct Record {
    pub scheduled: bool,
    pub started_at: Option<Duration>,
    pub succeeded_at: Duration,
    pub succeeded_unix_ms: i64,
    pub copied_bytes: u64,
    ended_at: Duration,
    last_took: Option<Duration>,
    pub runs: u64,
    /// What `runs` was when one last succeeded.
    pub last_good_run: u64,
    failures_in_a_row: u32,
}

impl Record {
    /// As if a job had just succeeded.
    pub fn starting(now: Duration, unix_ms: i64) -> Self {
        Self {
            succeeded_at: now,
            succeeded_unix_ms: unix_ms,
            ..Self::default()
        }
    }

    pub fn begin(&mut self, now: Duration) {
        (self.started_at, self.scheduled) = (Some(now), false);
        self.runs += 1;
    }

    /// Returns how long the job took.
    pub fn end(&mut self, succeeded: bool, now: Duration, unix_ms: i64) -> Duration {
        self.ended_at = now;
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        if succeeded {
            self.last_good_run = self.runs;
            (
                self.succeeded_at,
                self.succeeded_unix_ms,
                self.failures_in_a_row,
            ) = (now, unix_ms, 0);
        }
        *self
            .last_took
            .insert(now - self.started_at.take().unwrap_or(now))
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failures_in_a_row > 0
    }

    pub fn may_retry(&self, now: Duration, [first, longest]: [Duration; 2]) -> bool {
        let wait = |doublings| {
            first
                .saturating_mul(2u32.saturating_pow(doublings))
                .min(longest)
        };
        now >= self.ended_at
            + self
                .failures_in_a_row
                .checked_sub(1)
                .map_or(Duration::ZERO, wait)
    }

    fn status(&self, now: Duration) -> JobStatus {
        JobStatus {
            scheduled: self.scheduled,
            running_for: self.started_at.map(|started| now - started),
            last_took: self.last_took,
            last_success_ms: self.succeeded_unix_ms,
            failures_in_a_row: self.failures_in_a_row,
            runs: self.runs,
            copied_bytes: self.copied_bytes,
        }
    }
}

/// What the start found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Startup {
    /// What was loaded, if anything.
    pub source: Option<RecoverFrom>,
    /// The other of the two disagreed with it, and was moved aside.
    pub other_moved_aside: bool,
    pub took: Duration,
    pub keys_loaded: u64,
    pub keys_expired: u64,
    pub torn_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct JobStatus {
    pub scheduled: bool,
    pub running_for: Option<Duration>,
    pub last_took: Option<Duration>,
    /// The start of the server, until one has succeeded.
    pub last_success_ms: i64,
    pub failures_in_a_row: u32,
    pub runs: u64,
    /// The memory that copy-on-write cost the last one.
    pub copied_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub saves: JobStatus,
    pub rewrites: JobStatus,
    pub unsaved_changes: u64,
    pub last_fork: Duration,
    pub forks: u64,
    pub has_child: bool,
    pub startup: Startup,
    pub aof_enabled: bool,
    /// Why the log is refusing writes.
    pub aof_error: Option<String>,
    pub aof_size: u64,
    /// The size after the last rewrite or the start.
    pub aof_base_size: u64,
    pub aof_buffered_bytes: u64,
    pub aof_unsynced_bytes: u64,
    pub aof_unsynced_age: Duration,
    pub aof_sync_running: bool,
    pub aof_typical_sync: Duration,
    pub aof_sync_times: SyncTimes,
    pub history: HistoryStatus,
}

impl Persistence {
    pub fn status(&self, engine: &Engine) -> Status {
        let now = self.runtime.uptime();
        let mut status = Status {
            saves: self.saves.status(now),
            rewrites: self.rewrites.status(now),
            unsaved_changes: engine.effects.changes() - self.saved_changes,
            last_fork: self.last_fork,
            forks: self.forks,
            has_child: self.job.is_some(),
            startup: self.startup,
            aof_enabled: self.settings.appendonly,
            aof_error: self.no_space.clone(),
            aof_size: self.aof_size(),
            aof_base_size: self.rewritten_size,
            aof_buffered_bytes: engine.effects.pending().len() as u64,
            history: self.aof.history.status(),
            ..Status::default()
        };
        status.rewrites.scheduled |=
            self.settings.appendonly && matches!(self.state, State::Off { .. });
        match &self.state {
            State::Failed(cause) => status.aof_error = Some(cause.clone()),
            State::Logging(log) => {
                status.aof_unsynced_bytes = log.file.unsynced_bytes();
                status.aof_unsynced_age = log.unsynced_age(&*self.runtime);
                status.aof_sync_running = log.is_syncing();
                status.aof_typical_sync = log.typical_sync();
                status.aof_sync_times = log.sync_times;
            }
            State::Off { .. } | State::AwaitingBase => {}
        }
        status
    }
}
