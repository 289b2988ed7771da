//! One generation, as a tool reads it.

use holdfast_format::aof::FileId;
use holdfast_format::manifest::{Listed, Manifest};

use super::stored::Stored;
use crate::disk::Folder;
use crate::recovery::{Damage, DamageCause, ReadError, Survey};

/// Its files are mapped, so it stays readable while a server moves, packs or prunes them.
#[derive(Clone)]
pub struct Generation {
    /// Later generations have higher numbers.
    pub number: u64,
    /// Where it is, or is about to be.
    pub folder: Folder,
    pub manifest: Manifest,
    /// A time after its last command. `None` until it has been moved into `folder`.
    pub retired_ms: Option<i64>,
    /// In the order of `manifest.live()`.
    files: Vec<Stored>,
}

impl Generation {
    /// Looks for each file in `earlier`, which are the places it passes through, then in `folder`.
    pub(super) fn gather(
        number: u64,
        folder: Folder,
        earlier: &[&Folder],
        manifest: Manifest,
        retired_ms: Option<i64>,
    ) -> Result<Self, ReadError> {
        let find = |listed: &Listed| {
            for place in earlier {
                if let Some(stored) = Stored::plain(place, &listed.name)? {
                    return Ok(stored);
                }
            }
            let missing = || Damage::whole(folder.path_of(&listed.name), DamageCause::Missing);
            Stored::find(&folder, &listed.name)?.ok_or_else(|| ReadError::from(missing()))
        };
        Ok(Self {
            files: manifest.live().map(find).collect::<Result<_, _>>()?,
            number,
            folder,
            manifest,
            retired_ms,
        })
    }

    /// For `read_log`, which unpacks the files as it opens them.
    pub fn survey(&self) -> Survey {
        Survey::held(
            self.folder.clone(),
            self.manifest.clone(),
            self.files.clone(),
        )
    }

    /// In the order that they load.
    pub fn files(&self) -> impl DoubleEndedIterator<Item = (&Listed, &Stored)> {
        let files: Vec<_> = self.manifest.live().zip(&self.files).collect();
        files.into_iter()
    }

    /// The identity that the next generation's first header names, if no break lies between them.
    pub fn last_id(&self) -> Option<FileId> {
        let (listed, stored) = self.files().next_back()?;
        listed.id.or_else(|| Some(stored.header()?.id))
    }
}
