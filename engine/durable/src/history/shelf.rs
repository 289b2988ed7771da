//! The folder of generations: finding them, and putting one in place.

use holdfast_format::manifest::Manifest;

use super::generation::Generation;
use super::retired::retired_generations;
use super::stored::is_form_of;
use crate::disk::{DiskError, Folder};
use crate::files::AofNames;
use crate::recovery::{Damage, DamageCause, ReadError};

/// A comment, so that any server can load a generation's manifest.
const RETIRED_AT: &str = "# retired-ms ";

/// The history of one AOF. Neighbours that share the AOF's folder share `history/` too.
#[derive(Clone)]
pub struct History {
    pub(super) live: Folder,
    pub(super) folder: Folder,
    pub(super) names: AofNames,
}

impl History {
    pub const FOLDER_NAME: &str = "history";

    /// `live` is the folder of the AOF's manifest. Neither it nor `history/` need exist.
    pub fn of(live: &Folder, names: &AofNames) -> Self {
        Self {
            live: live.clone(),
            folder: live.join(Self::FOLDER_NAME),
            names: names.clone(),
        }
    }

    /// Maps every generation, oldest first, or says why one cannot be read. Unpacks nothing.
    ///
    /// Beside a running server, call this after opening the live files: the result then holds
    /// everything before them that has not been pruned, and after a rewrite those files too.
    pub fn generations(&self) -> Result<Vec<Result<Generation, ReadError>>, DiskError> {
        // Files only move on, so looking at their earliest place first cannot miss them.
        let moving = self.moving()?;
        let mut found = Vec::new();
        let mut last = 0;
        for number in self.numbers()? {
            found.extend(self.generation(number).transpose());
            last = number;
        }
        for mut generation in moving {
            let is_same = |other: &Generation| other.manifest == generation.manifest;
            if !found.iter().flatten().any(is_same) {
                last = Self::number_after(last, &generation.manifest);
                (generation.number, generation.folder) = (last, self.folder_of(last));
                found.push(Ok(generation));
            }
        }
        Ok(found)
    }

    /// `None` if there is none of this number, or it is being pruned.
    pub fn generation(&self, number: u64) -> Result<Option<Generation>, ReadError> {
        let Some((manifest, retired_ms)) = self.manifest_of(number)? else {
            return Ok(None);
        };
        match Generation::gather(number, self.folder_of(number), &[], manifest, retired_ms) {
            Err(_) if self.manifest_of(number)?.is_none() => Ok(None),
            gathered => gathered.map(Some),
        }
    }

    /// The generations that have been retired and are not yet in place.
    fn moving(&self) -> Result<Vec<Generation>, DiskError> {
        let text = self.live.read(&self.names.manifest())?;
        // Whoever reads the live files reports damage to their manifest.
        let live = text.and_then(|text| Manifest::parse(&text).ok());
        let mut moving = Vec::new();
        for manifest in retired_generations(&live.unwrap_or_default()) {
            let draft = self.folder.join(self.draft_name());
            match Generation::gather(0, draft, &[&self.live], manifest, None) {
                Ok(generation) => moving.push(generation),
                Err(ReadError::Disk(error)) => return Err(error),
                // The lines outlast the files' stay in the live folder.
                Err(ReadError::Damage(_)) => {}
            }
        }
        Ok(moving)
    }

    /// The numbers of the folders, rising. One without a manifest is being pruned.
    pub fn numbers(&self) -> Result<Vec<u64>, DiskError> {
        let names = self.folder.list()?;
        let mut numbers = Vec::from_iter(names.iter().filter_map(|name| self.number_in(name)));
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub(super) fn number_in(&self, name: &str) -> Option<u64> {
        let number = name.rsplit_once('.')?.1.parse::<i64>().ok()?;
        let number = u64::try_from(number).ok()?;
        (name == self.name_of(number)).then_some(number)
    }

    /// That of its last file where it can be, so that numbers go on rising after a purge.
    pub fn number_after(last: u64, manifest: &Manifest) -> u64 {
        let own = manifest.live().next_back().map_or(0, |file| file.seq);
        own.max(last + 1)
    }

    pub(super) fn name_of(&self, number: u64) -> String {
        format!("{}.{number}", self.names.single())
    }

    pub fn folder_of(&self, number: u64) -> Folder {
        self.folder.join(self.name_of(number))
    }

    pub(super) fn draft_name(&self) -> String {
        Folder::draft_name(self.names.single())
    }

    /// An empty file which says that a purge has begun and not ended.
    pub(super) fn purge_marker(&self) -> String {
        format!("{}.purge", self.names.single())
    }

    /// A generation's manifest, and the time at which it was retired.
    pub(super) fn manifest_of(
        &self,
        number: u64,
    ) -> Result<Option<(Manifest, Option<i64>)>, ReadError> {
        let (folder, name) = (self.folder_of(number), self.names.manifest());
        let Some(text) = folder.read(&name)? else {
            return Ok(None);
        };
        let manifest = Manifest::parse(&text).map_err(|error| {
            Damage::new(
                folder.path_of(&name),
                error.offset,
                DamageCause::Manifest(error),
            )
        })?;
        let retired_ms = (String::from_utf8_lossy(&text).lines())
            .find_map(|line| line.strip_prefix(RETIRED_AT)?.trim().parse().ok());
        Ok(Some((manifest, retired_ms)))
    }

    /// The folder in which the next generation is gathered, with whatever an interrupted attempt
    /// left in it.
    pub fn draft(&self) -> Result<Draft<'_>, DiskError> {
        self.live.ensure_folder(Self::FOLDER_NAME)?;
        Ok(Draft {
            folder: self.folder.ensure_folder(&self.draft_name())?,
            history: self,
        })
    }

    /// Makes sure that the generations which are in place stay so.
    pub(super) fn settle(&self) -> Result<(), DiskError> {
        self.folder.sync()
    }
}

/// A generation that no reader sees yet.
pub struct Draft<'a> {
    pub folder: Folder,
    history: &'a History,
}

impl Draft<'_> {
    /// Makes it generation `number`. The files of `manifest` must be in `folder`, plain or packed,
    /// with their bytes synced. Anything else there is removed.
    pub fn publish(
        self,
        number: u64,
        manifest: &Manifest,
        retired_ms: i64,
    ) -> Result<(), DiskError> {
        let History { folder, names, .. } = self.history;
        for name in self.folder.list()? {
            if !manifest.live().any(|file| is_form_of(&name, file)) {
                self.folder.remove(&name)?;
            }
        }
        let text = format!("{RETIRED_AT}{retired_ms}\n{manifest}");
        // The folder's name is what publishes it, so the manifest needs no draft of its own.
        self.folder
            .create_synced(&names.manifest(), text.as_bytes())?;
        self.folder.sync()?;
        folder.rename(
            &self.history.draft_name(),
            folder,
            &self.history.name_of(number),
        )?;
        self.history.settle()
    }
}
