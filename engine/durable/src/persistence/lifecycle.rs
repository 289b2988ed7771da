//! Starting after a load, following changed settings, and stopping.

use std::time::Duration;

use holdfast_commands::{Engine, Stats};
use holdfast_store::Expiry;
use tracing::warn;

use super::jobs::{JobError, Place, Task};
use super::status::{Record, Startup};
use super::{Persistence, State};
use crate::disk::DiskError;
use crate::files::{AofFiles, DumpFile, LogEnd};
use crate::log::Log;
use crate::recovery::{FileReport, recover_feed};
use crate::runtime::Runtime;
use crate::settings::{RecoverFrom, Settings};

/// A first base for this little data is written before the server starts answering, and a larger
/// one in the background while it answers reads.
const QUICK_BASE_BYTES: u64 = 4 << 20;

/// Where the data in memory came from.
pub(crate) enum Loaded {
    Nothing,
    /// `log_end` is that of the AOF, if there is one, which this RDB is ahead of.
    Rdb {
        bytes: u64,
        expired_keys: u64,
        log_end: LogEnd,
    },
    Aof(Vec<FileReport>),
}

impl Persistence {
    pub(crate) fn start(
        settings: Settings,
        runtime: Box<dyn Runtime>,
        dump: DumpFile,
        aof: AofFiles,
        loaded: Loaded,
        engine: &mut Engine,
    ) -> Result<Self, DiskError> {
        // The replay was not the work of clients.
        engine.stats = Stats::default();
        engine.store.reset_stats();
        engine.store.take_observed();
        engine.store.set_expiry(Expiry::Remove);
        let changes = engine.effects.changes();
        let record = || Record::starting(runtime.uptime(), runtime.unix_ms());
        let mut this = Self {
            state: State::Off {
                logged_changes: changes,
            },
            closed_end: LogEnd::default().closed(),
            released: engine.store.close_epoch(),
            abandoned: false,
            log_settings_changed: false,
            ledger_is_unwritten: false,
            no_space: None,
            job: None,
            saves: record(),
            rewrites: record(),
            purge: None,
            transfers: record(),
            transfer_outcome: None,
            forks_barred: false,
            saved_changes: changes,
            rewritten_size: 0,
            last_fork: Duration::ZERO,
            forks: 0,
            startup: Startup {
                keys_loaded: engine.store.key_count() as u64,
                ..Startup::default()
            },
            settings,
            runtime,
            dump,
            aof,
        };
        match loaded {
            Loaded::Nothing => this.start_without_log(0, engine),
            Loaded::Rdb {
                bytes,
                expired_keys,
                log_end,
            } => {
                this.startup.source = Some(RecoverFrom::Rdb);
                this.startup.keys_expired = expired_keys;
                if this.aof.exists() {
                    this.closed_end = log_end.closed();
                }
                if this.settings.appendonly {
                    this.dump.folder.sync_file(&this.dump.name)?;
                }
                this.start_without_log(bytes, engine);
            }
            Loaded::Aof(files) => this.start_from_log(&files, engine)?,
        }
        this.abandoned = false;
        Ok(this)
    }

    pub(crate) fn note_recovery(&mut self, took: Duration, other_moved_aside: bool) {
        (self.startup.took, self.startup.other_moved_aside) = (took, other_moved_aside);
    }

    fn start_without_log(&mut self, loaded_bytes: u64, engine: &mut Engine) {
        if self.settings.appendonly {
            self.await_base(engine);
            if loaded_bytes <= QUICK_BASE_BYTES {
                // On a failure the server still serves reads, and keeps trying.
                let _ = self.start_rewrite(Place::Here, engine);
            }
        }
    }

    fn start_from_log(
        &mut self,
        files: &[FileReport],
        engine: &mut Engine,
    ) -> Result<(), DiskError> {
        let last = files.last().expect("a manifest lists a live file");
        self.startup.source = Some(RecoverFrom::Aof);
        self.startup.torn_bytes = (last.size - last.ending.good_len) as u64;
        self.closed_end = last.log_end().closed();
        if !self.settings.appendonly {
            if self.settings.recover_from == Some(RecoverFrom::Aof) {
                return self.turn_log_into_rdb(engine);
            }
            self.saves.scheduled = !self.settings.save.is_empty();
            return Ok(());
        }
        self.aof.secure(files)?;
        (engine.effects).set_feed(recover_feed(last, self.settings.repl_backlog_size));
        let resumed = self.aof.resume(last, &mut *self.runtime);
        self.note_last_file();
        match resumed {
            Ok(file) => self.start_logging(file, self.released, engine),
            Err(error) => drop(self.fail(engine, error.into())),
        }
        self.rewritten_size = self.aof_size();
        Ok(())
    }

    fn turn_log_into_rdb(&mut self, engine: &mut Engine) -> Result<(), DiskError> {
        // Only an AOF that is all in its folder can be moved aside in one step.
        self.aof.finish_upgrade()?;
        if let Err(JobError::Disk(error)) = self.start_save(Place::Here, engine) {
            return Err(error);
        }
        let aside = self.aof.move_aside(self.runtime.unix_ms())?;
        warn!("The data is now in the RDB, and the AOF in {aside:?}");
        self.closed_end = LogEnd::default().closed();
        Ok(())
    }

    pub(super) fn await_base(&mut self, engine: &mut Engine) {
        self.leave_state(State::AwaitingBase, engine);
        self.rewrites.scheduled = true;
    }

    /// Follows new settings. On an error, none of them has taken effect. It may be called inside a
    /// transaction, so whatever needs the log at a whole number of transactions is left to `commit`.
    pub fn reconfigure(&mut self, settings: Settings, engine: &mut Engine) -> Result<(), JobError> {
        let moves_dir = settings.dir != self.settings.dir;
        let dump = self.claim_moved_dump(&settings)?;
        if moves_dir && (settings.appendonly || !matches!(self.state, State::Off { .. })) {
            return Err(JobError::Failed(
                "dir cannot be changed while appendonly is yes".into(),
            ));
        }
        if settings.appendonly && !self.settings.appendonly {
            self.claim_aof()?;
        }
        if let Some(dump) = dump {
            if moves_dir || matches!(self.running(), Some(Task::Save(_))) {
                self.cancel_job(engine);
            }
            if moves_dir {
                self.aof.history.stop_errand(&mut *self.runtime);
                self.purge = None;
                self.aof = AofFiles::new(dump.folder.clone(), &settings);
                self.closed_end = LogEnd::default().closed();
            }
            self.dump = dump;
        }
        if settings.appendonly != self.settings.appendonly
            || settings.appendfsync != self.settings.appendfsync
        {
            // The reply promises the new policy, so it waits until that holds for all the data.
            engine.store.db(0).stamp(b"");
            self.log_settings_changed = true;
        }
        self.aof.history.settings = settings.aof_history;
        self.settings = settings;
        Ok(())
    }

    fn claim_moved_dump(&self, settings: &Settings) -> Result<Option<DumpFile>, JobError> {
        if (&settings.dir, &settings.dbfilename) == (&self.settings.dir, &self.settings.dbfilename)
        {
            return Ok(None);
        }
        let dump = DumpFile::claim(self.dump.folder.join(&settings.dir), &settings.dbfilename)?;
        let in_use = || JobError::Failed("another server is using that RDB file".into());
        dump.map(Some).ok_or_else(in_use)
    }

    /// Puts a changed `appendonly` or `appendfsync` into effect.
    pub(super) fn apply_log_settings(&mut self, engine: &mut Engine) {
        if !std::mem::take(&mut self.log_settings_changed) {
            return;
        }
        // What the old policy let clients see must be safe before the new one's promise starts.
        let flushed = self.complete_log(engine, Log::flush);
        match (&self.state, self.settings.appendonly) {
            (State::Off { .. }, true) => self.await_base(engine),
            (State::Off { .. }, false) | (_, true) => {}
            (state, false) => {
                let is_current = flushed.is_ok() && matches!(state, State::Logging(_));
                let logged_changes = engine.effects.changes();
                let _ = self.seal_log(engine);
                self.leave_state(State::Off { logged_changes }, engine);
                self.rewrites.scheduled = false;
                if !is_current {
                    self.note_log_abandoned();
                }
            }
        }
    }

    pub(super) fn seal_log(&mut self, engine: &mut Engine) -> Result<(), JobError> {
        self.complete_log(engine, Log::seal)?;
        if let State::Logging(log) = &self.state {
            // The seal has done the real work. This is a second check, which can be done without.
            (self.aof.record_len(log.file.commands_end())).unwrap_or_else(|error| warn!("{error}"));
        }
        Ok(())
    }

    /// Puts everything on disk for a stop. `save` overrides whether the RDB is written, which is
    /// otherwise if there are save points. After an error, the server can go on running.
    pub fn shutdown(&mut self, engine: &mut Engine, save: Option<bool>) -> Result<(), JobError> {
        self.apply_log_settings(engine);
        self.retry_ledger();
        self.aof.history.stop_errand(&mut *self.runtime);
        self.cancel_job(engine);
        if matches!(self.state, State::AwaitingBase | State::Failed(_)) {
            self.start_rewrite(Place::Here, engine)?;
        }
        self.seal_log(engine)?;
        if save.unwrap_or(!self.settings.save.is_empty()) {
            self.start_save(Place::Here, engine)?;
        }
        Ok(())
    }
}
