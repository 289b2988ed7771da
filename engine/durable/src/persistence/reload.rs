//! Reads the data back from disk while the server runs, to prove that a restart would.
//!
//! The copy is built beside the live data and takes its place only if it is the same. So a failure
//! loses nothing, and nothing changes that the log or the reply gate would have to hear of.

use std::fmt::Display;

use holdfast_commands::Engine;
use holdfast_store::Store;

use super::{JobError, Persistence, State};
use crate::log::Log;
use crate::recovery::{Progress, Replay, Survey, read_log};
use crate::snapshot::{LoadOptions, load_rdb};

fn failed(cause: impl Display) -> JobError {
    JobError::Failed(cause.to_string())
}

impl Persistence {
    /// Writes and syncs every change so far, on this thread. No transaction may be half done.
    pub fn sync_log(&mut self, engine: &mut Engine) -> Result<(), JobError> {
        self.apply_log_settings(engine);
        match &self.state {
            State::Logging(_) => self.complete_log(engine, Log::flush),
            State::Off { .. } => Err(failed("appendonly is off")),
            State::AwaitingBase => Err(failed("the AOF's first base is still being written")),
            State::Failed(cause) => Err(failed(cause)),
        }
    }

    /// Saves the RDB and goes on with what it holds.
    pub fn reload_rdb(&mut self, engine: &mut Engine) -> Result<(), JobError> {
        self.save(engine)?;
        let bytes = self.dump.folder.read_existing(&self.dump.name)?;
        let options = LoadOptions {
            // Dropping a key here would be a removal that the log lacks.
            drop_expired_before: None,
            threads: self.runtime.threads(),
        };
        let mut copy = empty_twin(engine);
        load_rdb(&bytes, &mut copy.store, &options, &Default::default()).map_err(failed)?;
        adopt(copy, engine)
    }

    /// Syncs the log and goes on with what replaying it gives.
    pub fn reload_aof(&mut self, engine: &mut Engine) -> Result<(), JobError> {
        self.sync_log(engine)?;
        let aof = &self.aof;
        let survey = Survey::of(&aof.parent, &aof.folder, &aof.names).map_err(failed)?;
        let survey = survey.ok_or_else(|| failed("the AOF has gone"))?;
        let mut copy = empty_twin(engine);
        let mut replay = Replay::new(&mut copy, self.runtime.threads());
        read_log(&survey, &mut replay, &Progress::default()).map_err(failed)?;
        adopt(copy, engine)
    }
}

fn empty_twin(engine: &Engine) -> Engine {
    let mut twin = Engine::new(engine.store.empty_twin());
    twin.renames = engine.renames.clone();
    twin
}

/// Covers what has expired too, since its removal has yet to be logged.
fn whole_fingerprint(store: &mut Store) -> u64 {
    let now_ms = store.now_ms();
    store.set_now(0);
    let fingerprint = store.fingerprint();
    store.set_now(now_ms);
    fingerprint
}

fn adopt(mut copy: Engine, engine: &mut Engine) -> Result<(), JobError> {
    if whole_fingerprint(&mut copy.store) != whole_fingerprint(&mut engine.store) {
        return Err(failed("what is on disk differs from what is in memory"));
    }
    (engine.store.dicts_mut()).swap_with_slice(copy.store.dicts_mut());
    engine.store.set_libraries(copy.store.libraries().clone());
    engine.store.observe_everything();
    Ok(())
}
