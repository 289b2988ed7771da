//! Persistence through the life of the server: loading on another thread, serving, shut down.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use holdfast_commands::{Command, CommandError, CommandResult, Engine, Flags, Stage};
use holdfast_durable::disk::OsDisk;
use holdfast_durable::runtime::OsRuntime;
use holdfast_durable::{Persistence, Progress, Refusal, Settings, recover};
use holdfast_store::Epoch;
use mio::Waker;
use tracing::{error, info};

use crate::Fatal;
use crate::process::cannot;

/// Clients wait this long for a load to end before they are told that one is under way.
const LOADING_GRACE: Duration = Duration::from_millis(200);
/// As much as the main thread has, since a log can hold scripts.
const LOADER_STACK_BYTES: usize = 8 << 20;
const PROGRESS_PERIOD: Duration = Duration::from_secs(2);

const LOADING: CommandError = CommandError::fixed("LOADING Redis is loading the dataset in memory");

pub struct Loader {
    thread: JoinHandle<Result<(Engine, Persistence), Refusal>>,
    /// Disconnects when the thread has its result.
    ended: Receiver<()>,
    progress: Arc<Progress>,
    pub started_at: Instant,
    next_report: Instant,
}

impl Loader {
    /// Bytes read so far, and bytes in all.
    pub fn progress(&self) -> (u64, u64) {
        let total = self.progress.total.load(Relaxed);
        (self.progress.done.load(Relaxed).min(total), total)
    }

    fn has_ended(&self, wait: Duration) -> bool {
        self.ended.recv_timeout(wait) == Err(RecvTimeoutError::Disconnected)
    }
}

pub enum Storage {
    Loading(Loader),
    Serving(Box<Persistence>),
    /// No command may run. Replies up to this epoch may still be sent.
    ShutDown(Epoch),
}

impl Storage {
    /// Starts loading into `engine`. `waker` is used when that ends, and when each sync does.
    pub fn start_loading(
        mut engine: Engine,
        settings: Settings,
        waker: Arc<Waker>,
    ) -> Result<Self, Fatal> {
        // If waking fails, the loop still notices at its next tick.
        let wake = move || drop(waker.wake());
        let runtime = OsRuntime::new(wake.clone()).map_err(cannot("start a thread"))?;
        let (running, ended) = mpsc::channel();
        let progress = Arc::new(Progress::default());
        let shared = Arc::clone(&progress);
        let started_at = Instant::now();
        let load = move || {
            let recovered = recover(
                Arc::new(OsDisk),
                Box::new(runtime),
                settings,
                &mut engine,
                &shared,
            );
            drop(running);
            wake();
            recovered.map(|persistence| (engine, persistence))
        };
        let thread = thread::Builder::new().name("loader".into());
        let thread = thread.stack_size(LOADER_STACK_BYTES).spawn(load);
        let thread = thread.map_err(cannot("start a thread"))?;
        let loader = Loader {
            thread,
            ended,
            progress,
            started_at,
            next_report: started_at + PROGRESS_PERIOD,
        };
        loader.has_ended(LOADING_GRACE);
        Ok(Self::Loading(loader))
    }

    /// The loaded engine, given once, when loading has ended.
    #[inline]
    pub fn finish_loading(&mut self) -> Result<Option<Engine>, Refusal> {
        if matches!(self, Self::Loading(loader) if loader.has_ended(Duration::ZERO))
            && let Self::Loading(loader) = std::mem::replace(self, Self::ShutDown(Epoch(0)))
        {
            // Joining also makes sure that no fork meets the thread while it exits.
            let joined = loader.thread.join();
            let (engine, persistence) =
                joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            *self = Self::Serving(Box::new(persistence));
            return Ok(Some(engine));
        }
        Ok(None)
    }

    /// Persistence, or the error for a command that needs it too early.
    #[inline]
    pub fn persistence(&mut self) -> CommandResult<&mut Persistence> {
        match self {
            Self::Serving(persistence) => Ok(persistence),
            _ => Err(LOADING),
        }
    }

    /// Refuses a command that needs data not yet loaded, or whose changes could not be logged.
    #[inline]
    pub fn admit(
        &mut self,
        engine: &mut Engine,
        command: &Command,
        argv: &[&[u8]],
        stage: Stage,
    ) -> CommandResult {
        /// The most that RESP puts around a word of under 4 GiB.
        const FRAMING_BYTES: usize = 16;

        if command.flags.contains(Flags::WRITE) {
            let bytes = argv.iter().map(|arg| arg.len() + FRAMING_BYTES).sum();
            let (persistence, expiry) = (self.persistence()?, engine.store.expiry());
            match stage {
                Stage::Script {
                    has_written: true, ..
                } => Ok(()),
                // Writes that are already admitted may follow the script in its transaction.
                Stage::Script { .. } => (persistence.admit_write(engine, bytes))
                    .inspect_err(|_| engine.store.set_expiry(expiry)),
                // It is about to be refused, and must not change what the running script sees.
                _ if engine.scripting.is_busy() => Ok(()),
                _ => persistence.admit_write(engine, bytes),
            }
        } else if command.flags.contains(Flags::LOADING) {
            Ok(())
        } else {
            self.persistence().map(drop)
        }
    }

    /// Replies that depend on nothing later than this may leave.
    pub fn released(&self) -> Epoch {
        match self {
            Self::Loading(_) => Epoch(0),
            Self::Serving(persistence) => persistence.released(),
            Self::ShutDown(released) => *released,
        }
    }

    /// How far the log is on disk, if there is a log.
    pub fn synced(&mut self) -> Option<Epoch> {
        self.persistence().ok()?.synced()
    }

    pub fn tick(&mut self, engine: &mut Engine, now: Instant) {
        match self {
            Self::Serving(persistence) => persistence.tick(engine),
            Self::Loading(loader) if now >= loader.next_report => {
                loader.next_report = now + PROGRESS_PERIOD;
                let (done, total) = loader.progress();
                info!("Loading: {done} of {total} bytes");
            }
            _ => {}
        }
    }

    #[inline]
    pub fn is_serving(&self) -> bool {
        matches!(self, Self::Serving(_))
    }

    #[inline]
    pub fn is_shut_down(&self) -> bool {
        matches!(self, Self::ShutDown(_))
    }

    /// Stops as a crash would, for when memory holds half of a script.
    pub fn abandon(&mut self) {
        info!("Shutting down in the middle of a script, whose changes are dropped");
        *self = Self::ShutDown(self.released());
    }

    /// Puts everything on disk. If that fails, the server goes on unless `force` is set.
    ///
    /// A load is simply left, since recovery is safe against a crash at any point.
    pub fn shut_down(&mut self, engine: &mut Engine, save: Option<bool>, force: bool) {
        if let Self::Serving(persistence) = self {
            persistence.commit(engine);
            if let Err(cause) = persistence.shutdown(engine, save) {
                error!("Cannot put the data on disk before stopping: {cause}");
                if !force {
                    return error!("Still running; SHUTDOWN FORCE stops regardless");
                }
            }
        }
        info!("Shutting down");
        *self = Self::ShutDown(self.released());
    }
}
