//! Time, chance and concurrency, behind one seam so that a simulation can supply them from a seed.

mod child;
mod os;

use std::io;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use crate::disk::{DiskError, OpenFile};
pub use os::{OsRuntime, background_worker, worker};

/// How a sync ended, and how long it took.
pub type SyncResult = Result<Duration, DiskError>;

/// Writes a snapshot. It must keep raising the counter, to show that it is not stuck.
pub type Work<'a> = &'a dyn Fn(&AtomicU64) -> io::Result<()>;

/// Something slow, for another thread.
pub type Chore = Box<dyn FnOnce() + Send>;

pub trait Runtime: Send {
    /// Time that never goes back, from an arbitrary start.
    fn uptime(&self) -> Duration;
    fn unix_ms(&self) -> i64;
    fn random(&mut self) -> u64;
    /// How many threads a save or a load may use.
    fn threads(&self) -> usize;

    /// Starts a sync in the background. At most one is under way at a time.
    #[track_caller]
    fn start_sync(&mut self, file: OpenFile);
    /// The result of that sync, once it has ended. With `wait`, always.
    fn finished_sync(&mut self, wait: bool) -> Option<SyncResult>;

    /// Runs `work`, which writes only `file`, on memory as it is at this moment.
    fn start_job(&mut self, file: &OpenFile, work: Work<'_>) -> io::Result<Box<dyn Job>>;

    /// Starts slow work in the background. At most one errand is under way at a time.
    fn start_errand(&mut self, errand: Chore);
    /// True once for each errand, when it has ended. With `wait`, always.
    fn errand_has_ended(&mut self, wait: bool) -> bool;

    /// Closes a file in the background. Closing a large, removed file frees it, which is slow.
    fn close_later(&mut self, file: OpenFile);
}

/// A snapshot being written. Dropping it stops it.
pub trait Job: Send {
    fn progress(&self) -> u64;
    /// Once it has ended: how many bytes of memory it had to copy, or why it failed.
    fn finished(&mut self) -> Option<io::Result<u64>>;
}
