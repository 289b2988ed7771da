//! Group commit: turns the effects of many commands into one frame and one sync.
//!
//! Three epochs only ever grow, and `durable <= written`. Replies are released up to `durable`
//! under `always`, and otherwise up to `written`.
//!
//! A failed sync is never retried, since the kernel may have dropped the pages and a later success
//! would prove nothing about them. Every method that can meet one returns `LogFailed`, after which
//! the `Log` must be dropped.

mod crowd;
mod file;

use std::time::Duration;

use holdfast_commands::Engine;
use holdfast_format::aof::{FrameKind, StreamMark};
use holdfast_store::Epoch;

use crate::disk::DiskError;
use crate::runtime::{Runtime, SyncResult};
use crate::settings::FsyncPolicy;
use crowd::Crowd;
pub use file::LogFile;

/// The most that `everysec` may lose.
const EVERYSEC_WINDOW: Duration = Duration::from_secs(1);
/// Leaves the rest of the window for the sync itself.
const EVERYSEC_SYNC_AFTER: Duration = Duration::from_millis(400);
const NO_POLICY_SYNC_AFTER: Duration = Duration::from_secs(30);
/// How long the log is idle before a frame is written only to carry the synced mark.
const MARK_AFTER: Duration = Duration::from_millis(5);
/// The least time between frames that only say how far pings and messages have taken the stream.
const STREAM_MARK_PERIOD: Duration = Duration::from_millis(50);
/// A sync quicker than this costs less on the executor than the two thread switches of handing it
/// over. A slower one would hold up readers.
const INLINE_SYNC_BELOW: Duration = Duration::from_micros(500);
/// While a sync is under way, the next frame gathers in memory up to this size.
const GATHER_LIMIT: usize = 4 << 20;

/// The file can no longer be trusted to hold what was written to it.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct LogFailed(#[from] pub DiskError);

/// What the sync under way will have made durable.
struct Syncing {
    len: u64,
    epoch: Epoch,
    /// When the oldest frame that it covers was written.
    oldest: Duration,
}

pub struct Log {
    pub file: LogFile,
    pub crowd: Crowd,
    written: Epoch,
    durable: Epoch,
    /// The epoch of the frame that is waiting for space, and why it waits.
    stalled: Option<(Epoch, DiskError)>,
    syncing: Option<Syncing>,
    /// When the oldest frame that no sync covers yet was written.
    oldest_uncovered: Option<Duration>,
    /// Someone is waiting for everything up to here to be synced, whatever the policy.
    sync_wanted_to: Epoch,
    rotation_awaits: Option<Epoch>,
    last_sync_ended: Duration,
    typical_sync: Duration,
    pub sync_times: SyncTimes,
    /// The database that the next frame starts in.
    db: usize,
    /// The size of the commands admitted since the last frame.
    admitted: u64,
    /// Where the replication stream stands after the frames written, which pending effects may
    /// have left behind.
    stream: Option<StreamMark>,
    /// Whether the file's last frame says otherwise.
    stream_is_unmarked: bool,
    stream_mark_due: Duration,
}

/// How long the syncs of a log have taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct SyncTimes {
    pub count: u64,
    pub total: Duration,
    pub longest: Duration,
    /// Those long enough to keep writers waiting under `everysec`.
    pub overlong: u64,
}

impl SyncTimes {
    fn add(&mut self, took: Duration) {
        self.count += 1;
        self.total += took;
        self.longest = self.longest.max(took);
        self.overlong += u64::from(took >= EVERYSEC_WINDOW);
    }
}

impl Log {
    /// Everything up to `durable` is on disk already.
    pub fn new(file: LogFile, durable: Epoch) -> Self {
        Self {
            file,
            crowd: Crowd::default(),
            written: durable,
            durable,
            stalled: None,
            syncing: None,
            oldest_uncovered: None,
            sync_wanted_to: durable,
            rotation_awaits: None,
            last_sync_ended: Duration::ZERO,
            typical_sync: Duration::ZERO,
            sync_times: SyncTimes::default(),
            db: 0,
            admitted: 0,
            stream: None,
            stream_is_unmarked: false,
            stream_mark_due: Duration::ZERO,
        }
    }

    pub fn durable(&self) -> Epoch {
        self.durable
    }

    /// How far replies may be released at this moment.
    pub fn releasable(&self, policy: FsyncPolicy, runtime: &dyn Runtime) -> Epoch {
        let is_behind = || self.unsynced_age(runtime) >= EVERYSEC_WINDOW;
        match policy {
            FsyncPolicy::Always => self.durable,
            FsyncPolicy::EverySec if is_behind() => self.durable,
            FsyncPolicy::EverySec | FsyncPolicy::No => self.written,
        }
    }

    /// How long ago the oldest frame that is not yet durable was written.
    pub fn unsynced_age(&self, runtime: &dyn Runtime) -> Duration {
        let oldest = (self.syncing.as_ref().map(|sync| sync.oldest)).or(self.oldest_uncovered);
        oldest.map_or(Duration::ZERO, |oldest| runtime.uptime() - oldest)
    }

    pub fn typical_sync(&self) -> Duration {
        self.typical_sync
    }

    pub fn is_syncing(&self) -> bool {
        self.syncing.is_some()
    }

    /// Whether a rotation should wait, once, for a background sync up to `last_change`, because
    /// more than `quick_bytes` would otherwise be synced on the calling thread.
    pub fn defers_rotation(&mut self, last_change: Epoch, quick_bytes: u64) -> bool {
        if self.file.unsynced_bytes() <= quick_bytes || self.stalled.is_some() {
            return false;
        }
        let awaited = *self.rotation_awaits.get_or_insert(last_change);
        self.want_sync(awaited);
        self.durable < awaited
    }

    /// Why a frame is waiting for space, if one is.
    pub fn stall(&self) -> Option<&DiskError> {
        self.stalled.as_ref().map(|(_, cause)| cause)
    }

    /// Reserves room for a command of about `bytes`, so that a full disk refuses it before it runs.
    #[inline]
    pub fn admit(&mut self, engine: &Engine, bytes: usize) -> Result<(), DiskError> {
        // Queued commands are admitted before any of them has an effect, so both counts matter.
        let admitted = self.admitted.max(engine.effects.pending().len() as u64) + bytes as u64;
        self.file.reserve(admitted)?;
        self.admitted = admitted;
        Ok(())
    }

    pub fn want_sync(&mut self, epoch: Epoch) {
        self.sync_wanted_to = self.sync_wanted_to.max(epoch);
    }

    /// Writes the pending effects as a frame, and starts or collects a sync as the policy asks.
    pub fn advance(
        &mut self,
        engine: &mut Engine,
        policy: FsyncPolicy,
        runtime: &mut dyn Runtime,
    ) -> Result<(), LogFailed> {
        self.collect_sync(runtime, false)?;
        let gathering = policy == FsyncPolicy::Always
            && self.syncing.is_some()
            && engine.effects.pending().len() < GATHER_LIMIT;
        if !gathering {
            self.write_pending(engine, runtime)?;
            self.mark_stream(engine, runtime)?;
        }
        if self.due_in(policy, runtime) != Some(Duration::ZERO) {
            return Ok(());
        }
        if self.oldest_uncovered.is_none() {
            self.append(
                FrameKind::Commands,
                &[],
                engine.store.now_ms(),
                self.written,
            )
        } else if policy == FsyncPolicy::Always && self.typical_sync < INLINE_SYNC_BELOW {
            self.sync_here(runtime)
        } else {
            self.begin_sync(runtime);
            runtime.start_sync(self.file.file.clone());
            Ok(())
        }
    }

    /// Records the stream's offset, so that a restart can honour replicas that have got that far.
    /// Losing this frame costs only a full sync, so nothing waits for it to be synced.
    fn mark_stream(&mut self, engine: &Engine, runtime: &dyn Runtime) -> Result<(), LogFailed> {
        if !self.stream_is_unmarked
            || self.stalled.is_some()
            || runtime.uptime() < self.stream_mark_due
        {
            return Ok(());
        }
        self.stream_mark_due = runtime.uptime() + STREAM_MARK_PERIOD;
        self.append(
            FrameKind::Commands,
            &[],
            engine.store.now_ms(),
            self.written,
        )
    }

    /// How soon `advance` has a sync to start or a mark to write, if nothing else happens.
    pub fn due_in(&self, policy: FsyncPolicy, runtime: &dyn Runtime) -> Option<Duration> {
        let due = match (self.oldest_uncovered, policy) {
            _ if self.syncing.is_some() => return None,
            (None, _) if self.file.lacks_mark() => self.last_sync_ended + MARK_AFTER,
            (None, _) => return None,
            (Some(_), FsyncPolicy::Always) if self.typical_sync < INLINE_SYNC_BELOW => {
                return Some(Duration::ZERO);
            }
            (Some(_), FsyncPolicy::Always) => {
                self.last_sync_ended + self.crowd.patience(self.typical_sync)
            }
            (Some(_), _) if self.sync_wanted_to > self.durable => return Some(Duration::ZERO),
            (Some(oldest), FsyncPolicy::EverySec) => oldest + EVERYSEC_SYNC_AFTER,
            (Some(oldest), FsyncPolicy::No) => oldest + NO_POLICY_SYNC_AFTER,
        };
        Some(due.saturating_sub(runtime.uptime()))
    }

    /// Tries again to write a frame that ran out of space.
    pub fn retry_stalled(&mut self, runtime: &dyn Runtime) -> Result<(), LogFailed> {
        if let Some((epoch, _)) = self.stalled.take() {
            let result = self.file.finish_frame();
            self.note_write(result, epoch)?;
            self.note_uncovered(runtime);
        }
        Ok(())
    }

    /// Writes and syncs every change so far, unless the log stalls for lack of space.
    pub fn flush(
        &mut self,
        engine: &mut Engine,
        runtime: &mut dyn Runtime,
    ) -> Result<(), LogFailed> {
        // Only one of two concurrent syncs would be told of an error.
        self.collect_sync(runtime, true)?;
        self.retry_stalled(runtime)?;
        self.write_pending(engine, runtime)?;
        if self.oldest_uncovered.is_some() {
            self.sync_here(runtime)?;
        }
        Ok(())
    }

    /// Like `flush`, and then vouches for the whole file. More may be appended afterwards.
    pub fn seal(
        &mut self,
        engine: &mut Engine,
        runtime: &mut dyn Runtime,
    ) -> Result<(), LogFailed> {
        self.rotation_awaits = None;
        self.flush(engine, runtime)?;
        if self.stalled.is_none() {
            self.append(FrameKind::Seal, &[], engine.store.now_ms(), self.written)?;
        }
        if self.stalled.is_none() {
            self.file.release_reserve()?;
            self.sync_here(runtime)?;
        }
        Ok(())
    }

    /// Goes on in another file, after `seal`.
    pub fn continue_in(&mut self, file: LogFile, engine: &mut Engine) {
        self.file = file;
        self.db = 0;
        (self.stream_is_unmarked, self.stream_mark_due) = (self.stream.is_some(), Duration::ZERO);
        engine.effects.restate_database();
    }

    /// Waits for any sync under way, so that its result cannot be taken for another file's.
    pub fn close(mut self, runtime: &mut dyn Runtime) {
        let _ = self.collect_sync(runtime, true);
    }

    /// Writes the pending effects as a frame, unless an earlier frame is waiting for space.
    pub fn write_pending(
        &mut self,
        engine: &mut Engine,
        runtime: &dyn Runtime,
    ) -> Result<(), LogFailed> {
        if self.stalled.is_some() {
            return Ok(());
        }
        self.admitted = 0;
        let stream = engine.effects.stream_mark();
        self.stream_is_unmarked |= stream.map(|mark| mark.point) != self.stream.map(|m| m.point);
        self.stream = stream;
        if engine.effects.pending().is_empty() {
            engine.effects.clear();
            // A change can have no effect to log, and replies must not wait on it for ever.
            if engine.store.last_change() > self.written {
                self.written = engine.store.close_epoch();
                if self.syncing.is_none() && self.oldest_uncovered.is_none() {
                    self.durable = self.written;
                } else {
                    self.note_uncovered(runtime);
                }
            }
            return Ok(());
        }
        let epoch = engine.store.close_epoch();
        self.append(
            FrameKind::Commands,
            engine.effects.pending(),
            engine.store.now_ms(),
            epoch,
        )?;
        self.db = engine.effects.selected().unwrap_or(0);
        engine.effects.clear();
        self.note_uncovered(runtime);
        Ok(())
    }

    fn append(
        &mut self,
        kind: FrameKind,
        commands: &[u8],
        time_ms: i64,
        epoch: Epoch,
    ) -> Result<(), LogFailed> {
        let result = (self.file).append(kind, commands, time_ms, self.db, self.stream);
        self.stream_is_unmarked = false;
        self.note_write(result, epoch)
    }

    fn note_write(&mut self, result: Result<(), DiskError>, epoch: Epoch) -> Result<(), LogFailed> {
        match result {
            Ok(()) => self.written = epoch,
            Err(error) if error.is_out_of_space() => self.stalled = Some((epoch, error)),
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn note_uncovered(&mut self, runtime: &dyn Runtime) {
        if self.stalled.is_none() {
            self.oldest_uncovered
                .get_or_insert_with(|| runtime.uptime());
        }
    }

    fn begin_sync(&mut self, runtime: &dyn Runtime) {
        self.crowd.sync_began();
        self.syncing = Some(Syncing {
            len: self.file.len(),
            epoch: self.written,
            oldest: (self.oldest_uncovered.take()).unwrap_or_else(|| runtime.uptime()),
        });
    }

    #[track_caller]
    fn sync_here(&mut self, runtime: &dyn Runtime) -> Result<(), LogFailed> {
        self.begin_sync(runtime);
        let started = runtime.uptime();
        let result = self.file.file.sync().map(|()| runtime.uptime() - started);
        self.end_sync(result, runtime)
    }

    fn collect_sync(&mut self, runtime: &mut dyn Runtime, wait: bool) -> Result<(), LogFailed> {
        match self
            .syncing
            .as_ref()
            .and_then(|_| runtime.finished_sync(wait))
        {
            Some(result) => self.end_sync(result, runtime),
            None => Ok(()),
        }
    }

    fn end_sync(&mut self, result: SyncResult, runtime: &dyn Runtime) -> Result<(), LogFailed> {
        if let Some(sync) = self.syncing.take() {
            let took = result?;
            self.typical_sync = (self.typical_sync * 7 + took) / 8;
            self.sync_times.add(took);
            self.file.synced_to(sync.len);
            self.durable = sync.epoch;
            self.crowd.sync_ended();
            self.last_sync_ended = runtime.uptime();
        }
        Ok(())
    }
}
