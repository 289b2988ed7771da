//! What a full sync needs of persistence: a snapshot to send, and a way to take in another's.

use std::fs;
use std::io::{self, IoSlice, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use holdfast_commands::{Engine, Feed};
use holdfast_format::rdb::Target;
use holdfast_store::Store;

use super::jobs::{JobError, Place, Task};
use super::{Persistence, State};
use crate::disk::{File, OpenFile};

/// The AUX field that tells a replica which database the stream has selected.
pub const STREAM_DB_FIELD: &str = "repl-stream-db";

/// A snapshot for replicas.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub target: Target,
    pub stream_db: u64,
}

impl Persistence {
    /// Whether a child process could start now.
    pub fn can_fork(&self) -> bool {
        self.job.is_none() && !self.forks_barred
    }

    /// Keeps children from starting while other threads start and end, as they do during a load.
    pub fn bar_forks(&mut self, barred: bool) {
        self.forks_barred = barred;
    }

    /// Has a child write the data to `out`, a pipe or a scratch file. `can_fork` must hold, and
    /// `transfer_outcome` then says how it ended.
    pub fn start_transfer(
        &mut self,
        engine: &mut Engine,
        (target, stream_db): (Target, u64),
        out: fs::File,
    ) -> Result<(), JobError> {
        let out = OpenFile::new(Arc::new(Outlet(out)), "the snapshot for replicas".as_ref());
        let task = Task::Transfer(Transfer { target, stream_db });
        self.transfer_outcome = None;
        self.run(task, Ok(out), Place::Child, engine)
    }

    /// `None` while the last transfer's child runs, and then whether it wrote everything.
    pub fn transfer_outcome(&self) -> Option<bool> {
        self.transfer_outcome
    }

    pub fn cancel_transfer(&mut self, engine: &mut Engine) {
        if let Some(Task::Transfer(_)) = self.running() {
            self.cancel_job(engine);
        }
    }

    /// Serves `data` from now on. The files keep the old data until a base of the new is durable,
    /// and replies wait for that. `feed` is the stream, from the point that `data` is at.
    pub fn replace_data(&mut self, engine: &mut Engine, data: Store, feed: Feed) {
        self.apply_log_settings(engine);
        if let State::Off { .. } = self.state {
            self.cancel_job(engine);
            self.saves.scheduled |= !self.settings.save.is_empty();
        } else {
            // If this fails, the new base replaces the log all the same.
            let _ = self.seal_log(engine);
            self.await_base(engine);
        }
        engine.replace_data(data);
        engine.effects.set_feed(Some(feed));
    }
}

/// Written once, in order, and never needed after a crash.
struct Outlet(fs::File);

impl File for Outlet {
    fn write_at(&self, _: u64, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        (&self.0).write_vectored(parts)
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn reserve(&self, _: u64, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.0.as_fd())
    }
}
