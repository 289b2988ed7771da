//! Decides when a save or a rewrite is due.

use std::time::Duration;

use holdfast_commands::Engine;

use super::jobs::Place;
use super::{Persistence, State};

/// The first and the longest wait after a failure. It doubles in between.
const SAVE_RETRY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];
/// Writes are refused meanwhile, so this is soon.
const REPLACE_RETRY: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(3)];
/// Each attempt leaves another incremental file behind, and the log still works.
const REWRITE_RETRY: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(3600)];
/// An operator is waiting, and no history is kept meanwhile.
const PURGE_RETRY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

impl Persistence {
    pub(super) fn schedule_due(&mut self, engine: &Engine) {
        if self.job.is_some() {
            return;
        }
        let (now, settings) = (self.runtime.uptime(), &self.settings);
        let unsaved = engine.effects.changes() - self.saved_changes;
        let waited = (now - self.saves.succeeded_at).as_secs();
        let save_point =
            (settings.save.iter()).any(|point| unsaved >= point.changes && waited >= point.seconds);
        let failed = self.saves.has_failed() && !settings.save.is_empty();
        let [purge_needs_rewrite, purge_needs_save] = self.purge_needs();
        self.saves.scheduled |=
            (save_point || failed || purge_needs_save) && self.saves.may_retry(now, SAVE_RETRY);

        self.rewrites.scheduled |= match &self.state {
            State::Failed(_) => self.rewrites.may_retry(now, REPLACE_RETRY),
            _ if purge_needs_rewrite => self.rewrites.may_retry(now, PURGE_RETRY),
            State::Logging(_) if settings.auto_aof_rewrite_percentage > 0 => {
                let (size, before) = (self.aof_size(), self.rewritten_size.max(1));
                let growth = size.saturating_sub(before) * 100 / before;
                size > settings.auto_aof_rewrite_min_size
                    && growth >= settings.auto_aof_rewrite_percentage
                    && self.rewrites.may_retry(now, REWRITE_RETRY)
            }
            _ => false,
        };
    }

    /// Failures are logged and recorded where they happen, and nobody here waits for the result.
    pub(super) fn start_scheduled(&mut self, engine: &mut Engine) {
        if !self.can_fork() {
            return;
        }
        if self.rewrites.scheduled {
            // A rotation syncs on this thread, so the bulk of that is left to the background first.
            const QUICK_TO_SYNC: u64 = 1 << 20;
            if let State::Logging(log) = &mut self.state
                && log.defers_rotation(engine.store.last_change(), QUICK_TO_SYNC)
            {
                return;
            }
            let _ = self.start_rewrite(Place::Child, engine);
        } else if self.saves.scheduled {
            let _ = self.start_save(Place::Child, engine);
        }
    }
}
