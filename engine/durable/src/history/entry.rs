//! What a server knows of each generation, from a look that maps and unpacks nothing.

use holdfast_format::manifest::{Manifest, Role};

use super::shelf::History;
use super::stored::{header_of, is_form_of};
use crate::disk::{DiskError, Folder};
use crate::recovery::ReadError;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Entry {
    /// It has no manifest, because its removal was interrupted.
    pub is_remnant: bool,
    /// The first moment that it can restore, if it says.
    pub from_ms: Option<i64>,
    pub retired_ms: Option<i64>,
    pub bytes: u64,
    /// The part of `bytes` that is still to be packed.
    pub plain_bytes: u64,
}

impl History {
    /// `None` if there is nothing of this number.
    pub(super) fn examine(&self, number: u64) -> Result<Option<Entry>, DiskError> {
        let folder = self.folder_of(number);
        let names = folder.list()?;
        if names.is_empty() && !self.numbers()?.contains(&number) {
            return Ok(None);
        }
        let (manifest, retired_ms) = self.legible_manifest(number)?;
        let mut entry = Entry {
            is_remnant: !names.contains(&self.names.manifest()),
            from_ms: start_of(&folder, &names, &manifest)?,
            retired_ms,
            ..Entry::default()
        };
        for name in &names {
            let (_, len) = folder.stream(name)?;
            entry.bytes += len;
            if manifest.live().any(|file| file.name == *name) {
                entry.plain_bytes += len;
            }
        }
        Ok(Some(entry))
    }

    /// Those of `names`, the listing of a generation, that are its files and are not packed.
    pub(super) fn plain_files(
        &self,
        number: u64,
        names: &[String],
    ) -> Result<Vec<String>, DiskError> {
        let (manifest, _) = self.legible_manifest(number)?;
        let listed = manifest.live().map(|file| file.name.clone());
        Ok(listed.filter(|name| names.contains(name)).collect())
    }

    /// Damage is for the tools to report. To a server, it leaves files that only take up space.
    fn legible_manifest(&self, number: u64) -> Result<(Manifest, Option<i64>), DiskError> {
        match self.manifest_of(number) {
            Err(ReadError::Disk(error)) => Err(error),
            found => Ok(found.ok().flatten().unwrap_or_default()),
        }
    }
}

/// When the first file of frames began. `names` is the listing of `folder`.
pub(super) fn start_of(
    folder: &Folder,
    names: &[String],
    manifest: &Manifest,
) -> Result<Option<i64>, DiskError> {
    for file in manifest.with_role(Role::Incremental) {
        // The plain name sorts first.
        if let Some(name) = names.iter().find(|name| is_form_of(name, file))
            && let Some(header) = header_of(folder.stream(name)?.0, *name != file.name)
        {
            return Ok(Some(header.created_ms));
        }
    }
    Ok(None)
}
