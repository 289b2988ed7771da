//! Moves retired files from the live folder into a generation.
//!
//! The live manifest is the record of intent: it lists the files as retired until their generation
//! is in place for good, so any later attempt can take up where an interrupted one stopped.

use holdfast_format::manifest::{Listed, Manifest};

use super::shelf::History;
use super::stored::is_form_of;
use crate::disk::DiskError;

impl History {
    /// Makes a generation of `retired`, and says whether it did. It does not if a file is in
    /// neither the live folder nor the draft: then this was done before, or the file was deleted.
    pub(super) fn take_in(&self, retired: &Manifest, now_ms: i64) -> Result<bool, DiskError> {
        let live = self.live.list()?;
        let drafted = self.folder.join(self.draft_name()).list()?;
        let is_live = |file: &&Listed| live.contains(&file.name);
        let is_drafted = |file: &Listed| drafted.iter().any(|name| is_form_of(name, file));
        if !(retired.live()).all(|file| is_live(&file) || is_drafted(file)) {
            return Ok(false);
        }
        let last = self.numbers()?.last().copied().unwrap_or(0);
        let draft = self.draft()?;
        for file in retired.live().filter(is_live) {
            self.live.rename(&file.name, &draft.folder, &file.name)?;
        }
        draft.publish(Self::number_after(last, retired), retired, now_ms)?;
        Ok(true)
    }

    /// Removes a draft that can no longer be completed, and makes all that was done so far last.
    pub(super) fn end_moves(&self) -> Result<(), DiskError> {
        if self.folder.list()?.is_empty() {
            return Ok(());
        }
        self.folder.remove_folder(&self.draft_name())?;
        self.settle()
    }
}
