//! Carries out a plan, in an order that leaves a sound backup after every step.
//!
//! Nothing is ever appended to a file that the manifest lists. A power cut may land the sectors of
//! a long append in any order, and a hole before frames which say that they follow synced bytes is
//! damage, not a torn tail. So the growing file has a *twin*: the tail is added to that, it takes
//! the file's place by a rename, and the file that it replaced becomes the twin.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use holdfast_format::manifest::{Manifest, Role};

use super::checked::{Checked, Piece};
use super::plan::Plan;
use super::record::{Held, Record, Version};
use super::{BackupOptions, OWN_FOLDER};
use crate::disk::{DiskError, Folder, OpenFile};
use crate::files::AofNames;
use crate::history::History;

const TWIN: &str = "twin";
/// A file on its way in, or on its way to being the twin.
const PASSING: &str = "passing";

pub(super) struct Writer {
    own: Folder,
    live: Folder,
    names: AofNames,
    history: History,
    pub copied_bytes: u64,
}

impl Writer {
    pub fn new(dir: &Folder, live: Folder, names: AofNames) -> Result<Self, DiskError> {
        Ok(Self {
            own: dir.ensure_folder(OWN_FOLDER)?,
            history: History::of(&live, &names),
            live,
            names,
            copied_bytes: 0,
        })
    }

    pub fn carry_out(
        &mut self,
        plan: &Plan,
        held: Option<&Held>,
        options: &BackupOptions<'_>,
    ) -> Result<(), DiskError> {
        let mut last = held.map_or(0, |held| held.last_generation);
        let number = |log: &Checked| {
            last = History::number_after(last, &log.manifest());
            last
        };
        let numbers = Vec::from_iter(plan.retired.iter().map(number));
        let record = Record {
            origin: options.origin.to_owned(),
            taken_ms: options.now_ms,
            versions: Vec::from_iter(plan.live.files.iter().map(|file| Version::of(file, last))),
        };
        if let Some(held) = held {
            self.undo_leftovers(held)?;
            // Until the manifest changes, a crash leaves the old files, or those with one grown.
            let old = held.log.files.iter().chain(&plan.grown);
            let old = old.map(|file| Version::of(file, held.last_generation));
            Record {
                origin: held.origin.clone(),
                taken_ms: held.taken_ms,
                versions: old.chain(record.versions.iter().copied()).collect(),
            }
            .write(&self.own)?;
            if let Some(grown) = &plan.grown
                && grown.bytes() != held.log.last().stored.bytes()
            {
                self.grow(grown)?;
            }
        }
        for (log, number) in plan.retired.iter().zip(numbers) {
            self.archive(log, number, plan, options)?;
        }
        let is_new = |file: &&Piece| !plan.kept.contains(&file.listed.name);
        let arriving = Vec::from_iter(plan.live.files.iter().filter(is_new));
        let old = held.map_or(&[][..], |held| &held.log.files);
        self.mark(arriving.iter().copied())?;
        for file in arriving {
            self.copy(file.bytes(), &self.own.clone(), PASSING, options)?;
            self.own.rename(PASSING, &self.live, &file.listed.name)?;
        }
        self.switch(&plan.live, old, &plan.retired)?;
        record.write(&self.own)?;
        self.fill_twin(plan.live.last().bytes()).map(drop)
    }

    /// Takes away what an interrupted run, or a server that only started, has added.
    fn undo_leftovers(&self, held: &Held) -> Result<(), DiskError> {
        // That run may have ended between a rename and its sync.
        self.live.sync()?;
        self.own.remove(PASSING)?;
        let mut numbers = self.history.numbers()?;
        numbers.retain(|&number| number > held.last_generation);
        for &number in numbers.iter().rev() {
            let generation = self.history.folder_of(number);
            generation.remove(&self.names.manifest())?;
            generation.sync()?;
            let name = generation.path().file_name().unwrap_or_default();
            generation.parent().discard_tree(&name.to_string_lossy());
            generation.parent().sync()?;
        }
        self.switch(&held.log, &held.extras, &[])
    }

    /// Makes the twin hold `bytes`, synced, and says how many of them it lacked.
    fn fill_twin(&self, bytes: &[u8]) -> Result<usize, DiskError> {
        let present = self.own.read(TWIN)?;
        let present = present.filter(|twin| bytes.starts_with(twin));
        let (file, len) = match present {
            Some(twin) => (self.own.open(TWIN)?, twin.len()),
            None => (self.own.create_afresh(TWIN)?, 0),
        };
        (file.write_all_at(len as u64, &bytes[len..]))
            .and_then(|()| confirm(&file, &self.own, TWIN, bytes))
            .inspect_err(|_| self.own.discard(TWIN))?;
        Ok(bytes.len() - len)
    }

    fn grow(&mut self, file: &Piece) -> Result<(), DiskError> {
        let name = &file.listed.name;
        self.copied_bytes += self.fill_twin(file.bytes())? as u64;
        // Without hard links, the next twin is written from its start.
        let is_linked = self.live.link(name, &self.own, PASSING).is_ok();
        self.own.rename(TWIN, &self.live, name)?;
        self.live.sync()?;
        if is_linked {
            self.own.rename(PASSING, &self.own, TWIN)?;
        }
        Ok(())
    }

    /// Puts a generation in the history. The backup's own files stay live as well, for now.
    fn archive(
        &mut self,
        log: &Checked,
        number: u64,
        plan: &Plan,
        options: &BackupOptions<'_>,
    ) -> Result<(), DiskError> {
        let history = self.history.clone();
        let draft = history.draft()?;
        for name in draft.folder.list()? {
            draft.folder.remove(&name)?;
        }
        for file in &log.files {
            let name = &file.listed.name;
            let is_here = plan.kept.contains(name) || file.stored.folder.path() == self.live.path();
            if !is_here || self.live.link(name, &draft.folder, name).is_err() {
                self.copy(file.bytes(), &draft.folder, &file.stored_name(), options)?;
            }
        }
        let retired_ms = log.retired_ms.unwrap_or(options.now_ms);
        draft.publish(number, &log.manifest(), retired_ms)
    }

    fn copy(
        &mut self,
        bytes: &[u8],
        folder: &Folder,
        name: &str,
        options: &BackupOptions<'_>,
    ) -> Result<(), DiskError> {
        const STEP_BYTES: usize = 4 << 20;
        options.progress.total.store(bytes.len() as u64, Relaxed);
        options.progress.done.store(0, Relaxed);
        let file = folder.create_afresh(name)?;
        let mut writer = file.writer();
        let write = |step: &[u8]| {
            options.progress.done.fetch_add(step.len() as u64, Relaxed);
            (writer.write_all(step)).map_err(|error| file.error("write", error))
        };
        (bytes.chunks(STEP_BYTES).try_for_each(write))
            .and_then(|()| confirm(&file, folder, name, bytes))
            .inspect_err(|_| folder.discard(name))?;
        self.copied_bytes += bytes.len() as u64;
        Ok(())
    }

    /// Lets these files lie in the live folder while the manifest does not list them.
    fn mark<'a>(&self, files: impl Iterator<Item = &'a Piece>) -> Result<(), DiskError> {
        for seq in files.filter_map(|file| self.names.data_seq(&file.listed.name)) {
            let marker = self.names.marker(seq);
            if self.live.read(&marker)?.is_none() {
                self.live.create(&marker)?;
            }
        }
        self.live.sync()
    }

    /// Makes `log`, whose files are in place, the live one, and removes what it lacks of `old`.
    /// `archived` are the generations that have just been put in the history.
    fn switch(&self, log: &Checked, old: &[Piece], archived: &[Checked]) -> Result<(), DiskError> {
        let leaving = (old.iter()).filter(|file| log.find(&file.listed.name).is_none());
        self.mark(leaving)?;
        // A base that was once a single file has no number for a marker to cover, so it is listed
        // as retired until it has gone. Its whole generation is, for readers to see that the
        // history has that already.
        let (manifest, single) = (log.manifest(), self.names.single());
        let owner = archived.iter().find(|it| it.find(single).is_some());
        if let Some(owner) = owner.filter(|_| log.find(single).is_none()) {
            let mut files = owner.manifest().files;
            files.iter_mut().for_each(|file| file.role = Role::Retired);
            files.extend(manifest.files.iter().cloned());
            self.list(&Manifest { files })?;
        }
        let present = self.live.list()?;
        let is_unlisted = |name: &&String| log.find(name).is_none();
        if present
            .iter()
            .filter(is_unlisted)
            .any(|name| name == self.names.single())
        {
            self.live.remove(self.names.single())?;
            self.live.sync()?;
        }
        self.list(&manifest)?;

        let markers = Vec::from_iter(
            present
                .iter()
                .filter_map(|name| self.names.marker_seq(name)),
        );
        for name in present.iter().filter(is_unlisted) {
            if (self.names.data_seq(name)).is_some_and(|seq| markers.contains(&seq)) {
                self.live.remove(name)?;
            }
        }
        // Files must be gone for good before their markers.
        self.live.sync()?;
        (markers.iter()).try_for_each(|&seq| self.live.remove(&self.names.marker(seq)))?;
        self.live.sync()
    }

    fn list(&self, manifest: &Manifest) -> Result<(), DiskError> {
        let (name, text) = (self.names.manifest(), manifest.to_string());
        if (self.live.read(&name)?).is_none_or(|present| **present != *text.as_bytes()) {
            self.live.replace(&name, text.as_bytes())?;
        }
        Ok(())
    }
}

/// Syncs a file, and reads it back.
fn confirm(file: &OpenFile, folder: &Folder, name: &str, bytes: &[u8]) -> Result<(), DiskError> {
    file.sync()?;
    if **folder.read_existing(name)? == *bytes {
        return Ok(());
    }
    let cause = io::Error::other("it does not hold what was written to it");
    Err(file.error("verify", cause))
}
