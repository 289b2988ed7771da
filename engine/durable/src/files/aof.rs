//! The folder of the multi-part AOF, and the manifest swaps that change which files hold the data.
//!
//! Invariant: at every instant, the manifest that a power cut would leave lists only files that
//! are whole and whose names are synced, and every data file that it does not list has a marker.

use std::path::PathBuf;

use holdfast_format::aof::{FileHeader, FileId, Predecessor};
use holdfast_format::manifest::{Listed, Manifest, Role};

use super::ledger::Ledger;
use super::names::AofNames;
use super::resume::TornTail;
use crate::disk::{DiskError, Folder, Lock, OpenFile, ReplaceError};
use crate::history::{History, Keeper};
use crate::log::LogFile;
use crate::runtime::Runtime;
use crate::settings::Settings;

pub struct AofFiles {
    /// `dir`, which holds `folder` and any single-file AOF.
    pub parent: Folder,
    pub folder: Folder,
    pub names: AofNames,
    /// Empty while this server has no AOF.
    pub manifest: Manifest,
    pub ledger: Ledger,
    pub history: Keeper,
    /// Bytes to set aside before the file that they end can be appended to or retired.
    pub torn: Option<TornTail>,
    folder_name: String,
    /// A swap failed in a way that leaves either this manifest or the one before on disk.
    unsettled: bool,
    last_seq: u64,
    lock: Option<Lock>,
}

impl AofFiles {
    pub fn new(parent: Folder, settings: &Settings) -> Self {
        let folder = parent.join(&settings.appenddirname);
        let names = AofNames::new(&settings.appendfilename);
        Self {
            history: Keeper::new(History::of(&folder, &names), settings.aof_history),
            folder,
            parent,
            names,
            manifest: Manifest::default(),
            ledger: Ledger::default(),
            torn: None,
            folder_name: settings.appenddirname.clone(),
            unsettled: false,
            last_seq: 0,
            lock: None,
        }
    }

    /// What a server with these settings locks in its folder.
    pub fn lock_name(appenddirname: &str, appendfilename: &str) -> String {
        format!("{appenddirname}/{appendfilename}")
    }

    /// False if another server holds these files.
    pub fn claim(&mut self) -> Result<bool, DiskError> {
        if self.lock.is_none() {
            let name = Self::lock_name(&self.folder_name, self.names.single());
            self.lock = self.parent.lock(&name)?;
        }
        Ok(self.lock.is_some())
    }

    pub fn release(&mut self) {
        self.lock = None;
    }

    pub fn exists(&self) -> bool {
        !self.manifest.files.is_empty()
    }

    /// The good bytes of the files that are no longer written to.
    pub fn sealed_bytes(&self) -> u64 {
        self.manifest
            .live()
            .rev()
            .skip(1)
            .filter_map(|file| file.min_len)
            .sum()
    }

    pub fn last_incremental_seq(&self) -> u64 {
        self.manifest
            .with_role(Role::Incremental)
            .next_back()
            .map_or(0, |file| file.seq)
    }

    /// Without an AOF there is nothing for the RDB to be ahead of, so nothing to record.
    pub fn write_ledger(&self) -> Result<(), DiskError> {
        if self.exists() {
            self.replace_ledger()
        } else {
            Ok(())
        }
    }

    fn replace_ledger(&self) -> Result<(), DiskError> {
        Ok((self.folder).replace(&self.names.ledger(), self.ledger.to_string().as_bytes())?)
    }

    pub fn ensure_folder(&self) -> Result<(), DiskError> {
        self.parent.ensure_folder(&self.folder_name).map(drop)
    }

    pub fn create_base_draft(&self) -> Result<OpenFile, DiskError> {
        self.folder.create_afresh(&self.names.base_draft())
    }

    /// Starts a new incremental file after the last file, which has `len` bytes and is sealed.
    /// `base` is the snapshot, if any, that is about to be taken at this point.
    pub fn rotate(
        &mut self,
        len: u64,
        base: Option<FileId>,
        runtime: &mut dyn Runtime,
    ) -> Result<LogFile, ReplaceError> {
        self.settle()?;
        let mut next = self.with_last_len(len);
        let id = next.live().next_back().and_then(|last| last.id);
        let seq = self.mark_next_seq()?;
        let (file, listed) =
            self.create_incremental(seq, base, Predecessor { id, len }, runtime)?;
        next.files.push(listed);
        self.swap(next)?;
        Ok(file)
    }

    /// Makes the synced draft the base, in place of everything before the last incremental file.
    pub fn publish_base(&mut self, id: FileId, as_rdb: bool) -> Result<(), ReplaceError> {
        // The marker from the rotation covers this file too.
        let seq = self.last_incremental_seq();
        let mut next = self.retired();
        next.files
            .retain(|file| file.name != self.names.incremental(seq));
        next.files.push(self.place_base(seq, id, as_rdb)?);
        next.files.extend(self.manifest.live().next_back().cloned());
        self.swap(next)
    }

    /// Makes the synced draft the base of a new, empty log, in place of every file there is.
    pub fn publish_fresh(
        &mut self,
        id: FileId,
        as_rdb: bool,
        runtime: &mut dyn Runtime,
    ) -> Result<LogFile, DiskError> {
        self.settle()?;
        if !self.exists() {
            // Once this manifest is there, the log has everything that the RDB has.
            self.ledger
                .saves
                .iter_mut()
                .for_each(|save| save.ahead_of = None);
            self.replace_ledger()?;
        }
        let seq = self.mark_next_seq()?;
        let mut next = self.retired();
        // The old log was not sealed, and what was read of its end may never have been synced.
        if let Some(last) = next.files.last_mut() {
            last.min_len = None;
        }
        next.files.push(self.place_base(seq, id, as_rdb)?);
        let (file, listed) =
            self.create_incremental(seq, Some(id), Predecessor::default(), runtime)?;
        next.files.push(listed);
        self.swap(next)?;
        Ok(file)
    }

    /// Notes in the manifest that the last file has at least `len` good bytes, so that a file cut
    /// short after a clean stop is not taken for a torn one.
    pub fn record_len(&mut self, len: u64) -> Result<(), ReplaceError> {
        self.swap(self.with_last_len(len))
    }

    fn with_last_len(&self, len: u64) -> Manifest {
        let mut next = self.manifest.clone();
        let last = self.manifest.live().next_back();
        if let Some(file) = next.files.iter_mut().find(|file| Some(&**file) == last) {
            file.min_len = Some(len);
        }
        next
    }

    fn retired(&self) -> Manifest {
        let retire = |file: &Listed| Listed {
            role: Role::Retired,
            ..file.clone()
        };
        // The order is what tells one generation from the next.
        let files = (self.manifest.with_role(Role::Retired)).chain(self.manifest.live());
        Manifest {
            files: files.map(retire).collect(),
        }
    }

    /// Whether some wait for `tidy`.
    pub fn has_retired_files(&self) -> bool {
        !self.unsettled && self.manifest.with_role(Role::Retired).next().is_some()
    }

    /// Removes the oldest of the history, up to `bytes` but at least one generation. True if that
    /// may have made room.
    pub fn give_up_history(&mut self, bytes: u64, runtime: &mut dyn Runtime) -> bool {
        if !self.exists() {
            return false;
        }
        let outcome = match self.history.give_up(bytes, runtime) {
            Ok(false) if self.has_retired_files() => self.remove_retired().map(|()| true),
            outcome => outcome,
        };
        (outcome.inspect_err(|error| self.history.note_failure(error, runtime))).unwrap_or(false)
    }

    fn remove_retired(&mut self) -> Result<(), DiskError> {
        (self.manifest.with_role(Role::Retired))
            .try_for_each(|file| self.folder.remove(&file.name))?;
        self.history.abandon_moves()?;
        (self.manifest.files).retain(|file| file.role != Role::Retired);
        Ok(())
    }

    /// Finishes what an earlier failure left open.
    pub(super) fn settle(&mut self) -> Result<(), DiskError> {
        self.set_torn_tail_aside()?;
        self.finish_upgrade()?;
        if self.unsettled {
            self.swap(self.manifest.clone())?;
        }
        Ok(())
    }

    /// Keeps new files from taking a number that `ledger` speaks of. It may be that of a file which
    /// never got into the manifest, and a new log under that number would be taken for the old.
    pub fn avoid_numbers_in(&mut self, ledger: &Ledger) {
        let ends = ledger
            .saves
            .iter()
            .filter_map(|save| save.ahead_of)
            .chain(ledger.abandoned_at);
        self.last_seq = ends.map(|end| end.seq).fold(self.last_seq, u64::max);
    }

    /// Chooses a number that no file has had, and marks its files as not yet needed.
    fn mark_next_seq(&mut self) -> Result<u64, DiskError> {
        let names = self.folder.list()?;
        let named = (names.iter())
            .filter_map(|name| self.names.data_seq(name).or(self.names.marker_seq(name)));
        let listed = self.manifest.files.iter().map(|file| file.seq);
        self.last_seq = named.chain(listed).fold(self.last_seq, u64::max) + 1;
        self.folder.create(&self.names.marker(self.last_seq))?;
        self.folder.sync()?;
        Ok(self.last_seq)
    }

    fn create_incremental(
        &self,
        seq: u64,
        base: Option<FileId>,
        after: Predecessor,
        runtime: &mut dyn Runtime,
    ) -> Result<(LogFile, Listed), DiskError> {
        let (id, created_ms) = (FileId::from_random(runtime.random()), runtime.unix_ms());
        let opening = FileHeader {
            id,
            base,
            after,
            created_ms,
        }
        .opening();
        let (name, len) = (self.names.incremental(seq), opening.len() as u64);
        let file = self.folder.create_synced(&name, &opening)?;
        let listed = Listed {
            name,
            seq,
            role: Role::Incremental,
            id: Some(id),
            min_len: Some(len),
        };
        Ok((LogFile::resume(file, id, len, len, len), listed))
    }

    fn place_base(&self, seq: u64, id: FileId, as_rdb: bool) -> Result<Listed, DiskError> {
        let (draft, name) = (self.names.base_draft(), self.names.base(seq, as_rdb));
        let len = self.folder.read_existing(&draft)?.len() as u64;
        self.folder.rename(&draft, &self.folder, &name)?;
        Ok(Listed {
            name,
            seq,
            role: Role::Base,
            id: Some(id),
            min_len: Some(len),
        })
    }

    pub(super) fn swap(&mut self, next: Manifest) -> Result<(), ReplaceError> {
        // The names of new files must reach the disk before a manifest that lists them.
        self.folder.sync()?;
        let result = (self.folder).replace(&self.names.manifest(), next.to_string().as_bytes());
        if !matches!(result, Err(ReplaceError::OldKept(_))) {
            (self.manifest, self.unsettled) = (next, result.is_err());
        }
        result
    }

    /// Moves retired files to the history, and removes drafts and the files and markers of work
    /// that has ended. Must not run during a rewrite.
    pub fn tidy(&mut self, runtime: &mut dyn Runtime) -> Result<(), DiskError> {
        let waiting = match self.exists() && !self.unsettled {
            true => self.history.take_retired(&self.manifest, runtime),
            false => Vec::new(),
        };
        let names = self.folder.list()?;
        let mut remove = |name: &str| {
            let held = self.folder.open(name);
            let removed = self.folder.remove(name);
            held.into_iter().for_each(|file| runtime.close_later(file));
            removed
        };
        for draft in self
            .names
            .drafts()
            .iter()
            .filter(|draft| names.contains(draft))
        {
            remove(draft)?;
        }
        if self.unsettled {
            return Ok(());
        }
        let markers: Vec<_> = names
            .iter()
            .filter_map(|name| self.names.marker_seq(name))
            .collect();
        let is_spent =
            |name: &&String| match self.manifest.files.iter().find(|file| file.name == **name) {
                Some(file) => file.role == Role::Retired && !waiting.contains(name),
                None => self
                    .names
                    .data_seq(name)
                    .is_some_and(|seq| markers.contains(&seq)),
            };
        let spent: Vec<_> = names.iter().filter(is_spent).collect();
        spent.iter().try_for_each(|name| remove(name))?;
        // The next swap syncs the folder before it drops these lines from the manifest on disk.
        self.manifest
            .files
            .retain(|file| file.role != Role::Retired || waiting.contains(&file.name));
        if markers.is_empty() {
            return Ok(());
        }
        // Files must be gone for good before their markers, even those that an earlier call removed.
        self.folder.sync()?;
        for &seq in &markers {
            self.folder.remove(&self.names.marker(seq))?;
        }
        // A marker that came back would let live files pass for leftovers if the manifest were lost.
        self.folder.sync()
    }

    /// Moves every file of the AOF out of the way, and says where to.
    pub fn move_aside(&mut self, now_ms: i64) -> Result<Vec<PathBuf>, DiskError> {
        let mut moved = Vec::new();
        let is_listed = |name: &String| self.manifest.files.iter().any(|file| file.name == *name);
        let all = self.folder.list()?;
        let own: Vec<_> = all
            .iter()
            .filter(|name| self.names.owns(name) || is_listed(name))
            .collect();
        if !own.is_empty() {
            // One rename cannot be left half done, but it would take a neighbour's files along,
            // and a mount point cannot be renamed.
            let has_history = all.iter().any(|name| name == History::FOLDER_NAME);
            let takes_history = has_history && self.history.is_alone()?;
            let whole = (own.len() + usize::from(takes_history) == all.len())
                .then(|| self.parent.move_aside(&self.folder_name, now_ms));
            moved.push(match whole {
                Some(Ok(aside)) => aside,
                Some(Err(error)) if error.action != "rename" => return Err(error),
                _ => self.move_each_aside(&own, now_ms)?,
            });
        }
        if self
            .parent
            .list()?
            .iter()
            .any(|name| name == self.names.single())
        {
            moved.push(self.parent.move_aside(self.names.single(), now_ms)?);
        }
        (self.manifest, self.torn, self.ledger.abandoned_at) = (Manifest::default(), None, None);
        self.history.forget();
        Ok(moved)
    }

    fn move_each_aside(&self, names: &[&String], now_ms: i64) -> Result<PathBuf, DiskError> {
        let aside = self
            .folder
            .unused_name(&format!("aside-{}", now_ms / 1000))?;
        let aside = self.folder.ensure_folder(&aside)?;
        for name in names {
            self.folder.rename(name, &aside, name)?;
        }
        aside.sync()?;
        Ok(aside.path().to_owned())
    }
}
