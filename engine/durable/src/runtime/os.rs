//! Real clocks, threads and child processes.

use std::sync::Once;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use super::child::Child;
use super::{Chore, Job, Runtime, SyncResult, Work};
use crate::disk::OpenFile;
use crate::sys;

const THREADS_LIVE: &str = "the runtime's threads live as long as it does";

pub struct OsRuntime {
    started: Instant,
    threads: usize,
    to_sync: Sender<OpenFile>,
    synced: Receiver<SyncResult>,
    chores: Sender<Chore>,
    errands: Sender<Chore>,
    errand_ended: Receiver<()>,
}

/// Starts a thread that handles each message sent to it, and waits until it runs: starting a
/// thread takes a lock in std, which a forked child would find taken for ever.
pub fn worker<T: Send + 'static>(
    name: &str,
    mut handle: impl FnMut(T) + Send + 'static,
) -> io::Result<Sender<T>> {
    let (sender, messages) = mpsc::channel();
    let (announce, running) = mpsc::channel::<()>();
    thread::Builder::new().name(name.into()).spawn(move || {
        drop(announce);
        messages.into_iter().for_each(&mut handle);
    })?;
    let _ = running.recv();
    Ok(sender)
}

/// A `worker` for long jobs that no client waits for.
pub fn background_worker<T: Send + 'static>(
    name: &str,
    mut handle: impl FnMut(T) + Send + 'static,
) -> io::Result<Sender<T>> {
    let first = Once::new();
    worker(name, move |message| {
        first.call_once(sys::give_way);
        handle(message);
    })
}

impl OsRuntime {
    /// `wake` is called from another thread when a sync ends. A child's end raises SIGCHLD.
    pub fn new(wake: impl Fn() + Send + 'static) -> io::Result<Self> {
        let (report, synced) = mpsc::channel();
        let to_sync = worker("log-sync", move |file: OpenFile| {
            let started = Instant::now();
            let _ = report.send(file.sync().map(|()| started.elapsed()));
            wake();
        })?;
        let (report, errand_ended) = mpsc::channel();
        let errands = background_worker("history", move |errand: Chore| {
            errand();
            let _ = report.send(());
        })?;
        Ok(Self {
            errands,
            errand_ended,
            started: Instant::now(),
            threads: thread::available_parallelism().map_or(1, usize::from),
            to_sync,
            synced,
            chores: background_worker("chores", |chore: Chore| chore())?,
        })
    }
}

impl Runtime for OsRuntime {
    fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    fn unix_ms(&self) -> i64 {
        (SystemTime::UNIX_EPOCH.elapsed()).map_or(0, |since| since.as_millis() as i64)
    }

    fn random(&mut self) -> u64 {
        getrandom::u64().expect("the system provides random bytes")
    }

    fn threads(&self) -> usize {
        self.threads
    }

    fn start_sync(&mut self, file: OpenFile) {
        self.to_sync.send(file).expect(THREADS_LIVE);
    }

    fn finished_sync(&mut self, wait: bool) -> Option<SyncResult> {
        match wait {
            true => Some(self.synced.recv().expect(THREADS_LIVE)),
            false => self.synced.try_recv().ok(),
        }
    }

    fn start_job(&mut self, file: &OpenFile, work: Work<'_>) -> io::Result<Box<dyn Job>> {
        let child = Child::fork(file.file().descriptor(), work, self.chores.clone())?;
        Ok(Box::new(child))
    }

    fn start_errand(&mut self, errand: Chore) {
        self.errands.send(errand).expect(THREADS_LIVE);
    }

    fn errand_has_ended(&mut self, wait: bool) -> bool {
        match wait {
            true => self.errand_ended.recv().is_ok(),
            false => self.errand_ended.try_recv().is_ok(),
        }
    }

    fn close_later(&mut self, file: OpenFile) {
        (self.chores.send(Box::new(|| drop(file)))).expect(THREADS_LIVE);
    }
}
