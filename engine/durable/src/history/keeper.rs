//! A server's charge of its history: what is there, and what is to be done about it next.
//!
//! The executor decides, and adds generations. Packing and pruning run as one errand at a time, on
//! generations that are in place. The executor stops the errand before it touches any of those.
//!
//! No failure here is ever more than a warning: the live files do not depend on history.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use holdfast_format::manifest::Manifest;
use tracing::warn;

use super::entry::{Entry, start_of};
use super::errand::{Errand, Report};
use super::prune::surplus;
use super::retired::retired_generations;
use super::shelf::History;
use crate::disk::DiskError;
use crate::runtime::Runtime;
use crate::settings::HistorySettings;

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Longer, since each attempt may read a large file or fill the disk.
const RETRY_PACKING_AFTER: Duration = Duration::from_secs(60);
const EXAMINE_EVERY: Duration = Duration::from_secs(60);
/// How many generations may wait in the live folder because they cannot be moved.
const MOST_WAITING: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct HistoryStatus {
    /// The oldest moment that can be restored, if any file says.
    pub reach_ms: Option<i64>,
    pub generations: usize,
    pub bytes: u64,
    pub unpacked_bytes: u64,
    pub is_purging: bool,
    /// The cause of the last failure, until work succeeds again.
    pub error: Option<String>,
}

struct Underway {
    stop: Arc<AtomicBool>,
    report: Receiver<Report>,
}

pub(crate) struct Keeper {
    pub settings: HistorySettings,
    history: History,
    entries: BTreeMap<u64, Entry>,
    /// When the live files begin.
    live_from_ms: Option<i64>,
    /// Whether `entries` has every generation, and `is_purging` is known.
    is_listed: bool,
    is_purging: bool,
    errand: Option<Underway>,
    error: Option<String>,
    retry_at: Duration,
    pack_at: Duration,
    examine_at: Duration,
}

impl Keeper {
    pub fn new(history: History, settings: HistorySettings) -> Self {
        Self {
            settings,
            history,
            entries: BTreeMap::new(),
            live_from_ms: None,
            is_listed: false,
            is_purging: false,
            errand: None,
            error: None,
            retry_at: Duration::ZERO,
            pack_at: Duration::ZERO,
            examine_at: EXAMINE_EVERY,
        }
    }

    pub fn status(&self) -> HistoryStatus {
        let whole = || self.entries.values().filter(|entry| !entry.is_remnant);
        HistoryStatus {
            reach_ms: (whole().find_map(|entry| entry.from_ms)).or(self.live_from_ms),
            generations: whole().count(),
            bytes: self.entries.values().map(|entry| entry.bytes).sum(),
            unpacked_bytes: whole().map(|entry| entry.plain_bytes).sum(),
            is_purging: self.is_purging,
            error: self.error.clone(),
        }
    }

    pub fn is_purging(&self) -> bool {
        self.is_purging
    }

    /// Whether `history/` holds nothing of a neighbour's.
    pub fn is_alone(&self) -> Result<bool, DiskError> {
        let history = &self.history;
        let own = [history.draft_name(), history.purge_marker()];
        let is_own = |name: &String| own.contains(name) || history.number_in(name).is_some();
        Ok(history.folder.list()?.iter().all(is_own))
    }

    /// For when the folder has been moved away.
    pub fn forget(&mut self) {
        *self = Self::new(self.history.clone(), self.settings);
    }

    pub fn may_retry(&self, runtime: &dyn Runtime) -> bool {
        runtime.uptime() >= self.retry_at
    }

    pub fn note_failure(&mut self, error: &DiskError, runtime: &dyn Runtime) {
        self.retry_at = runtime.uptime() + RETRY_AFTER;
        let cause = error.source.to_string();
        if self.error.as_ref() != Some(&cause) {
            warn!("The upkeep of the AOF's history failed, and will be tried again: {error}");
        }
        self.error = Some(cause);
    }

    /// Learns of the generations that it does not know, and of a purge that was interrupted.
    fn list(&mut self) -> Result<(), DiskError> {
        self.is_listed = false;
        let names = self.history.folder.list()?;
        self.is_purging |= names.contains(&self.history.purge_marker());
        for number in names.iter().filter_map(|name| self.history.number_in(name)) {
            if !self.entries.contains_key(&number) {
                // One that cannot be read must still be pruned in its turn.
                let entry = self.history.examine(number).unwrap_or_else(|error| {
                    warn!("{error}");
                    Some(Entry::default())
                });
                self.entries.extend(entry.map(|entry| (number, entry)));
            }
        }
        self.is_listed = true;
        Ok(())
    }

    /// Takes in the files that `live` lists as retired, and gives the names of those that must stay
    /// as they are, to be tried again. The rest are the caller's to remove if they are still there.
    pub fn take_retired(&mut self, live: &Manifest, runtime: &dyn Runtime) -> Vec<String> {
        let mut waiting = retired_generations(live);
        let outcome = self.move_all(&mut waiting, runtime.unix_ms());
        self.is_listed &= outcome.is_ok();
        match outcome.and_then(|()| self.note_start_of(live)) {
            Ok(()) => self.error = None,
            Err(error) => self.note_failure(&error, runtime),
        }
        if !self.settings.is_on || self.is_purging {
            waiting.clear();
        }
        let kept = waiting.iter().rev().take(MOST_WAITING);
        kept.flat_map(|generation| generation.live().map(|file| file.name.clone()))
            .collect()
    }

    /// Empties `waiting` once nothing can undo the moves.
    fn move_all(&mut self, waiting: &mut Vec<Manifest>, now_ms: i64) -> Result<(), DiskError> {
        let mut has_draft = false;
        if !self.is_listed {
            self.list()?;
            // A stock server erases the record of a move that a crash interrupted.
            has_draft = (self.history.folder.list()?).contains(&self.history.draft_name());
        }
        if waiting.is_empty() && !has_draft {
            return Ok(());
        }
        let is_kept = self.settings.is_on && !self.is_purging;
        for generation in waiting.iter().filter(|_| is_kept) {
            if self.history.take_in(generation, now_ms)? {
                self.list()?;
            }
        }
        self.history.end_moves()?;
        waiting.clear();
        Ok(())
    }

    fn note_start_of(&mut self, live: &Manifest) -> Result<(), DiskError> {
        self.live_from_ms = None;
        self.live_from_ms = start_of(&self.history.live, &self.history.live.list()?, live)?;
        Ok(())
    }

    /// Collects the errand if it has ended, and starts the next if there is work.
    pub fn tick(&mut self, runtime: &mut dyn Runtime) {
        self.collect(runtime, false);
        if self.errand.is_some() || !self.may_retry(runtime) {
            return;
        }
        if !self.is_listed
            && let Err(error) = self.list()
        {
            return self.note_failure(&error, runtime);
        }
        let errand = self.plan(runtime);
        if errand.is_empty() {
            return;
        }
        let (stop, (done, report)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
        let (history, stopped) = (self.history.clone(), stop.clone());
        runtime.start_errand(Box::new(move || {
            let _ = done.send(errand.run(&history, &stopped));
        }));
        self.errand = Some(Underway { stop, report });
    }

    fn plan(&mut self, runtime: &dyn Runtime) -> Errand {
        let now = runtime.uptime();
        let may_pack = now >= self.pack_at;
        let mut errand = Errand {
            prune: match self.is_purging {
                true => self.entries.keys().copied().collect(),
                false => surplus(&self.entries, &self.settings, runtime.unix_ms(), may_pack),
            },
            ..Errand::default()
        };
        let may_examine = now >= self.examine_at;
        if may_examine {
            self.examine_at = now + EXAMINE_EVERY;
        }
        for (&number, entry) in &self.entries {
            match errand.prune.binary_search(&number) {
                Err(_) if may_pack && entry.plain_bytes > 0 => errand.pack.push(number),
                Err(_) if may_examine => errand.examine.push(number),
                _ => {}
            }
        }
        errand
    }

    fn collect(&mut self, runtime: &mut dyn Runtime, wait: bool) {
        let ended = self.errand.take_if(|_| runtime.errand_has_ended(wait));
        let Some(report) = ended.and_then(|errand| errand.report.try_recv().ok()) else {
            return;
        };
        for (number, entry) in report.found {
            match entry {
                Some(entry) => self.entries.insert(number, entry),
                None => self.entries.remove(&number),
            };
        }
        if report.packing_error.is_some() {
            self.pack_at = runtime.uptime() + RETRY_PACKING_AFTER;
        }
        match report.error.or(report.packing_error) {
            Some(error) => self.note_failure(&error, runtime),
            None => self.error = None,
        }
    }

    /// Ends the errand early, and says whether there was one.
    pub fn stop_errand(&mut self, runtime: &mut dyn Runtime) -> bool {
        let Some(errand) = &self.errand else {
            return false;
        };
        errand.stop.store(true, Relaxed);
        self.collect(runtime, true);
        true
    }

    /// Removes the oldest generation at once, and more until `bytes` are free. Says whether any
    /// space may have come of it, or fails if none could.
    pub fn give_up(&mut self, bytes: u64, runtime: &mut dyn Runtime) -> Result<bool, DiskError> {
        // A file that is half packed takes space too, and packing again would take it back.
        self.pack_at = runtime.uptime() + RETRY_PACKING_AFTER;
        if self.stop_errand(runtime) && bytes == 0 {
            return Ok(true);
        }
        if !self.is_listed {
            self.list()?;
        }
        let (mut freed, mut count, mut outcome) = (0, 0, Ok(()));
        for (number, entry) in self.entries.clone() {
            let pruned = self.history.prune([number], |_| {
                self.entries.remove(&number);
                (freed, count) = (freed + entry.bytes, count + 1);
            });
            let is_stuck = pruned.as_ref().is_err_and(|error| !error.is_forbidden());
            outcome = outcome.and(pruned);
            if is_stuck || (count > 0 && freed >= bytes) {
                break;
            }
        }
        if count == 0 {
            return outcome.map(|()| false);
        }
        warn!("The disk is full, so the oldest {freed} bytes of the AOF's history were removed");
        Ok(true)
    }

    /// Lets go of whatever an unfinished move has gathered.
    pub fn abandon_moves(&self) -> Result<(), DiskError> {
        self.history.end_moves()
    }

    /// From now until `end_purge`, and whatever crashes come between, nothing is kept.
    pub fn begin_purge(&mut self) -> Result<(), DiskError> {
        let folder = self.history.live.ensure_folder(History::FOLDER_NAME)?;
        let marker = self.history.purge_marker();
        if !folder.list()?.contains(&marker) {
            folder.create(&marker)?;
        }
        self.is_purging = true;
        if let Some(errand) = &self.errand {
            errand.stop.store(true, Relaxed);
        }
        self.history.settle()
    }

    /// Ends the purge if every generation has gone, and says whether it did.
    pub fn end_purge(&mut self) -> Result<bool, DiskError> {
        if self.errand.is_some() {
            return Ok(false);
        }
        self.list()?;
        if !self.entries.is_empty() {
            return Ok(false);
        }
        // The files must be gone for good before the marker is. And a marker that came back would
        // purge what is kept from now on.
        self.history.end_moves()?;
        self.history.folder.remove(&self.history.purge_marker())?;
        self.history.settle()?;
        self.is_purging = false;
        Ok(true)
    }
}
