//! Runs a plan in an engine.

use std::sync::atomic::AtomicU64;

use holdfast_commands::{CommandError, Engine};

use super::divergence::{Conflicts, Divergence};
use super::{Plan, Step, TimelineError, Walked};
use crate::offline::empty_engine;
use crate::recovery::{Damage, DamageCause, LogClient, Progress, Replay, Sink};
use crate::snapshot::is_rdb;

/// The data as of a cut-off. Nothing in it has been expired.
pub struct Restored {
    pub engine: Engine,
    pub walked: Walked,
    pub conflicts: Conflicts,
}

/// An engine that takes steps.
pub(super) struct Runner {
    pub engine: Engine,
    client: LogClient,
}

impl Runner {
    /// Relative expiries, which old servers logged, count from `now_ms` as they do at a start.
    pub fn new(now_ms: i64) -> Self {
        let mut engine = empty_engine();
        let client = LogClient::attach(&mut engine);
        engine.store.set_now(now_ms);
        Self { engine, client }
    }

    #[inline]
    pub fn run(&mut self, db: usize, argv: &[&[u8]]) -> Result<(), CommandError> {
        self.client.session.db = db;
        self.client.run(&mut self.engine, argv)
    }
}

impl Plan<'_> {
    pub fn run(&self, progress: &Progress) -> Result<Restored, TimelineError> {
        let mut runner = Runner::new(self.now_ms);
        let bytes = self.parts[0].plain()?;
        if is_rdb(&bytes) {
            let mut replay = Replay::new(&mut runner.engine, self.timeline.threads);
            self.parts[0].note_rdb(replay.rdb(&bytes, &AtomicU64::new(0)))?;
        }
        let mut divergence: Option<Divergence> = None;
        let walked = self.walk(bytes, progress, |steps, is_skipped| {
            for group in steps.chunks(Engine::PREFETCH_BATCH) {
                (runner.engine).prefetch(group[0].db, group.iter().map(|step| step.argv));
                for step in group {
                    let outcome = match &mut divergence {
                        _ if is_skipped => {
                            (divergence.get_or_insert_with(|| Divergence::new(self.now_ms)))
                                .skip(step, &mut runner);
                            Ok(())
                        }
                        Some(divergence) => divergence.run(step, &mut runner),
                        None => runner.run(step.db, step.argv),
                    };
                    outcome.map_err(|error| self.failure(step, error))?;
                }
            }
            Ok::<_, TimelineError>(())
        })?;
        Ok(Restored {
            engine: runner.engine,
            walked,
            conflicts: divergence.map(Divergence::finish).unwrap_or_default(),
        })
    }

    /// The damage that a command amounts to if it fails as logged.
    pub fn failure(&self, step: &Step<'_>, error: CommandError) -> TimelineError {
        let part = (self.parts.iter()).find(|part| part.number == step.position.file);
        let path = part.map(|part| part.path()).unwrap_or_default();
        let cause = DamageCause::replay(step.argv[0], error);
        Damage::new(path, step.position.offset, cause).into()
    }
}
