//! What the AOF's history must be, whenever the machine stops.
//!
//! - Every generation is whole, and loads to a state that the data has been in.
//! - Where one log continues another, it starts in the very state that the other ends in.
//! - Nothing is missing but the oldest, and those only where something called for pruning.
//! - Once a purge has been acknowledged, it is either under way or has left none of the old files.

use std::path::PathBuf;
use std::sync::Arc;

use holdfast_commands::Engine;
use holdfast_durable::disk::Folder;
use holdfast_durable::files::AofNames;
use holdfast_durable::history::{History, Stored};
use holdfast_durable::recovery::{DamageCause, ReadError, Replay, Survey, read_log};
use holdfast_durable::{HistorySettings, Progress, Settings};
use holdfast_format::aof::{FileHeader, FileId};
use holdfast_format::manifest::{Listed, Manifest, Role};
use holdfast_store::Store;

use crate::machine::{Crash, Faults, Machine};
use crate::model::Data;
use crate::workload::DATABASES;
use crate::world::{Checked, DUMP, Halt, World, violation};

const PURGE_MARKER: &str = "appendonlydir/history/appendonly.aof.purge";

/// What the story so far says of the history.
#[derive(Default)]
pub struct Expected {
    /// The first file of each log that a start has left on disk, oldest first.
    logs: Vec<String>,
    may_be_pruned: bool,
    may_have_gaps: bool,
    /// The names of the data files, and the RDB, that the last purge found.
    purged: Option<(Vec<String>, Option<Vec<u8>>)>,
}

impl Expected {
    pub fn note_settings(&mut self, settings: HistorySettings) {
        self.may_be_pruned |= settings != Settings::default().aof_history;
        self.may_have_gaps |= !settings.is_on;
    }

    /// Even a purge that fails may have begun.
    pub fn note_purge_request(&mut self) {
        (self.may_be_pruned, self.may_have_gaps) = (true, true);
    }
}

/// A generation, or the live files.
struct Log {
    survey: Survey,
    is_live: bool,
}

impl Log {
    fn files(&self) -> impl DoubleEndedIterator<Item = &Listed> {
        self.survey.manifest.live()
    }

    fn name(&self) -> &str {
        self.files().next().map_or("", |file| &file.name)
    }

    fn stored(&self, file: &Listed) -> Checked<Stored> {
        self.survey.stored(file).map_err(damaged)
    }

    fn last_id(&self) -> Option<FileId> {
        self.files().next_back()?.id
    }

    /// The file at whose end the base was taken, if there was one.
    fn continues(&self) -> Checked<Option<FileId>> {
        let Some(first) = self.survey.manifest.with_role(Role::Incremental).next() else {
            return Ok(None);
        };
        let header: Option<FileHeader> = self.stored(first)?.header();
        Ok(header.and_then(|header| header.base.and(header.after.id)))
    }

    fn first_state(&self) -> Checked<Data> {
        let base = self.files().next().expect("a manifest lists a file");
        let stored = self.stored(base)?;
        let files = vec![base.clone()];
        let alone = Survey::held(stored.folder.clone(), Manifest { files }, vec![stored]);
        match replay(&alone) {
            (data, Err(ReadError::Damage(damage)))
                if matches!(damage.cause, DamageCause::NoSuccessor) =>
            {
                Ok(data)
            }
            (data, outcome) => outcome.map(|()| data).map_err(damaged),
        }
    }

    fn last_state(&self) -> Checked<Data> {
        let (data, outcome) = replay(&self.survey);
        outcome.map(|()| data).map_err(damaged)
    }
}

fn replay(survey: &Survey) -> (Data, Result<(), ReadError>) {
    let mut engine = Engine::new(Store::new(DATABASES));
    let outcome = read_log(
        survey,
        &mut Replay::new(&mut engine, 1),
        &Progress::default(),
    );
    (Data::of(&engine.store), outcome.map(drop))
}

fn damaged(error: impl std::fmt::Display) -> Halt {
    Halt::Violation(format!("the history cannot be read: {error}"))
}

/// As a tool would find them, oldest first. Reads a copy, so that the story is not disturbed.
fn logs_on(machine: &Machine) -> Checked<Vec<Log>> {
    let copy = machine.duplicate();
    copy.state().restart_after(Crash::Process);
    copy.state().faults = Faults::default();
    let root = Folder::new(Arc::new(copy), ".");
    let (folder, names) = (root.join("appendonlydir"), AofNames::new("appendonly.aof"));
    let mut logs = Vec::new();
    for generation in History::of(&folder, &names)
        .generations()
        .map_err(damaged)?
    {
        let survey = generation.map_err(damaged)?.survey();
        logs.push(Log {
            survey,
            is_live: false,
        });
    }
    // Whether these are sound is for the start to say.
    let live = Survey::of(&root, &folder, &names).ok().flatten();
    logs.extend(live.map(|survey| Log {
        survey,
        is_live: true,
    }));
    Ok(logs)
}

fn has_been_moved_aside(files: &[(PathBuf, Vec<u8>)]) -> bool {
    let is_log_aside = |path: &str| path.starts_with("appendonly") && path.contains("aside");
    (files.iter()).any(|(path, _)| is_log_aside(&path.to_string_lossy()))
}

impl World {
    /// For when all that is in the folder is on disk for good.
    pub(crate) fn remember_logs(&mut self) -> Checked {
        let logs = logs_on(&self.machine)?;
        self.history.logs = logs.iter().map(|log| log.name().to_owned()).collect();
        Ok(())
    }

    pub(crate) fn remember_purge(&mut self) -> Checked {
        let logs = logs_on(&self.machine)?;
        let names = (logs.iter().flat_map(Log::files)).map(|file| file.name.clone());
        let files = self.machine.state().files();
        let rdb = files.into_iter().find(|(path, _)| path.ends_with(DUMP));
        self.history.purged = Some((names.collect(), rdb.map(|(_, bytes)| bytes)));
        Ok(())
    }

    /// Returns how many generations there are.
    pub fn check_history(&self) -> Checked<usize> {
        let logs = logs_on(&self.machine)?;
        self.check_states(&logs)?;
        let files = self.machine.state().files();
        if !has_been_moved_aside(&files) {
            self.check_nothing_is_missing(&logs)?;
            self.check_purged(&files)?;
        }
        Ok(logs.iter().filter(|log| !log.is_live).count())
    }

    fn check_states(&self, logs: &[Log]) -> Checked {
        let now_ms = self.machine.state().unix_ms();
        for (index, log) in logs.iter().enumerate().filter(|(_, log)| !log.is_live) {
            let (name, data) = (log.name(), log.last_state()?);
            if !self.model.has_ever_been(&data, now_ms) {
                return violation(format!("the data was never as {name} and its log end"));
            }
            if let Some(next) = logs.get(index + 1)
                && next
                    .continues()?
                    .is_some_and(|id| Some(id) == log.last_id())
                && !next.first_state()?.looks_like(&data, now_ms)
            {
                return violation(format!("the log of {name} ends short of the next base"));
            }
        }
        Ok(())
    }

    fn check_nothing_is_missing(&self, logs: &[Log]) -> Checked {
        let expected = &self.history;
        if expected.may_have_gaps {
            return Ok(());
        }
        // Any trouble may have been a full disk.
        let may_be_pruned = expected.may_be_pruned || self.machine.state().troubles > 0;
        for (index, log) in logs.iter().enumerate() {
            let previous = index.checked_sub(1).map(|index| logs[index].last_id());
            if let Some(id) = log.continues()?
                && previous.map_or(!may_be_pruned, |last_id| last_id != Some(id))
            {
                return violation(format!("the log before {} is missing", log.name()));
            }
        }
        let is_there = |name: &&String| logs.iter().any(|log| log.name() == *name);
        let mut known = (expected.logs.iter()).skip_while(|name| may_be_pruned && !is_there(name));
        match known.find(|name| !is_there(name)) {
            Some(name) => violation(format!("the log of {name} is missing")),
            None => Ok(()),
        }
    }

    fn check_purged(&self, files: &[(PathBuf, Vec<u8>)]) -> Checked {
        let Some((names, rdb)) = &self.history.purged else {
            return Ok(());
        };
        let is_old = |(path, bytes): &&(PathBuf, Vec<u8>)| {
            let is_named = |name| path.ends_with(name) || path.ends_with(format!("{name}.lz4"));
            names.iter().any(is_named) || (path.ends_with(DUMP) && Some(bytes) == rdb.as_ref())
        };
        match files.iter().find(is_old) {
            Some((path, _)) if !self.machine.state().has(PURGE_MARKER) => {
                violation(format!("{path:?} has outlived a purge"))
            }
            _ => Ok(()),
        }
    }
}
