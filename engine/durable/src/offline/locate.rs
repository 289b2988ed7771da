//! Finds the AOF that a path on a command line stands for.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use holdfast_format::aof::{Batch, Flaw, Reader, Tail};

use crate::disk::{Disk, DiskError, Folder};
use crate::files::AofNames;
use crate::history::{History, PACKED_SUFFIX};
use crate::recovery::{ReadError, Survey};
use crate::settings::Settings;
use crate::snapshot::is_rdb;

#[derive(Debug, thiserror::Error)]
pub enum LocateError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("there is no AOF here")]
    Nothing,
    #[error("there is no AOF here, but there is an RDB")]
    OnlyRdb(PathBuf),
    #[error("there is more than one AOF here, so name one of these: {0:?}")]
    Several(Vec<PathBuf>),
    #[error("this looks like a manifest, but a manifest's name ends in .manifest")]
    MisnamedManifest,
    #[error("this is no AOF or RDB. If it is an archive of one, unpack it first")]
    NotAnAof,
    #[error("the name is not UTF-8")]
    NameNotText,
}

/// Whether the whole of a file would pass for a torn tail, and so for a sound log of no data.
fn is_all_foreign(bytes: &[u8]) -> bool {
    let mut reader = Reader::new(bytes, 0);
    !is_rdb(bytes)
        && reader.header().is_none()
        && !reader.fill(&mut Batch::default(), 1)
        && matches!(reader.finish().tail, Tail::Torn(Flaw::NotACommand(_)))
}

/// Where an AOF is. Its files have not been read.
pub struct Aof {
    /// The folder of the manifest, or of the one file.
    pub(super) folder: Folder,
    /// The data folder around `folder`. `None` if the AOF is one file.
    pub(super) parent: Option<Folder>,
    pub(super) names: AofNames,
    /// Whether it was found in a data folder, so that its names are what a server was set to.
    in_data_folder: bool,
}

impl Aof {
    /// `path` is a data folder, the folder of a multi-part AOF, a manifest (even a lost one) or a
    /// single file.
    pub fn locate(disk: Arc<dyn Disk>, path: &Path) -> Result<Self, LocateError> {
        let folder = Folder::new(disk.clone(), path);
        if let Err(error) = disk.list(path)
            && matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::NotFound)
        {
            return Self::named(&folder);
        }
        let listing = folder.list()?;
        let mut found = Self::multi_part(&folder, &listing);
        if found.is_empty() {
            found = Self::within_data_folder(&folder, &listing);
        }
        if found.len() > 1 {
            return Err(LocateError::Several(found.iter().map(Self::path).collect()));
        }
        found.pop().ok_or_else(|| {
            let rdb = listing.iter().find(|name| name.ends_with(".rdb"));
            rdb.map_or(LocateError::Nothing, |name| {
                LocateError::OnlyRdb(folder.path_of(name))
            })
        })
    }

    /// `file` stands at the path of a manifest or of a single file.
    fn named(file: &Folder) -> Result<Self, LocateError> {
        let name = file.path().file_name().unwrap_or_default();
        let name = name.to_str().ok_or(LocateError::NameNotText)?;
        let folder = file.parent();
        if let Some(stem) = name.strip_suffix(AofNames::MANIFEST_SUFFIX) {
            return Ok(Self::with_manifest(folder, stem));
        }
        let bytes = folder.read_existing(name)?;
        if bytes.starts_with(b"file ") {
            return Err(LocateError::MisnamedManifest);
        }
        // Under a log's name, it gets the verdict that a server would give.
        if !name.ends_with(".aof") && is_all_foreign(&bytes) {
            return Err(LocateError::NotAnAof);
        }
        // A packed file of a generation goes by its plain name, as in a manifest.
        let plain = name.strip_suffix(PACKED_SUFFIX);
        let plain = plain.filter(|plain| AofNames::owning(plain).is_some());
        Ok(Self::one_file(folder, plain.unwrap_or(name)))
    }

    fn with_manifest(folder: Folder, stem: &str) -> Self {
        Self {
            parent: Some(folder.parent()),
            ..Self::one_file(folder, stem)
        }
    }

    fn one_file(folder: Folder, name: &str) -> Self {
        Self {
            folder,
            parent: None,
            names: AofNames::new(name),
            in_data_folder: false,
        }
    }

    fn multi_part(folder: &Folder, listing: &[String]) -> Vec<Self> {
        let owners = listing.iter().filter_map(|name| AofNames::owning(name));
        let stems: BTreeSet<_> = owners.map(|names| names.single().to_owned()).collect();
        // A stock server's drafts are named like the files that they become.
        let is_draft =
            |stem: &str| (stem.strip_prefix("temp-")).is_some_and(|of| stems.contains(of));
        (stems.iter().filter(|stem| !is_draft(stem)))
            .map(|stem| Self::with_manifest(folder.clone(), stem))
            .collect()
    }

    fn within_data_folder(folder: &Folder, listing: &[String]) -> Vec<Self> {
        let mut found = Vec::new();
        for name in listing.iter().filter(|name| !name.contains(".aside")) {
            // What cannot be listed is a file, or is none of ours, like `lost+found`.
            let child = folder.join(name);
            found.extend(Self::multi_part(&child, &child.list().unwrap_or_default()));
        }
        for name in listing {
            let is_single = name.ends_with(".aof") && !name.starts_with("temp-");
            if is_single && found.iter().all(|aof| aof.names.single() != name) {
                found.push(Self::one_file(folder.clone(), name));
            }
        }
        found.iter_mut().for_each(|aof| aof.in_data_folder = true);
        found
    }

    /// The manifest, or the one file.
    pub fn path(&self) -> PathBuf {
        match self.parent {
            Some(_) => self.folder.path_of(&self.names.manifest()),
            None => self.folder.path_of(self.names.single()),
        }
    }

    /// The folder of the manifest, or the one file.
    pub fn place(&self) -> PathBuf {
        match self.parent {
            Some(_) => self.folder.path().to_owned(),
            None => self.path(),
        }
    }

    /// The settings under which a server would find a copy of this AOF. A name that may only be
    /// that of a backup gives way to the default.
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        if self.in_data_folder || self.parent.is_some() {
            settings.appendfilename = self.names.single().to_owned();
        }
        if self.in_data_folder && self.parent.is_some() {
            let name = self.folder.path().file_name().unwrap_or_default();
            settings.appenddirname = name.to_string_lossy().into_owned();
        }
        settings
    }

    /// Whether this is one file of a multi-part AOF, and its number if so.
    pub fn part_seq(&self) -> Option<u64> {
        let name = self.names.single();
        AofNames::owning(name)?.data_seq(name)
    }

    /// Opens the live files, so that they stay readable whatever a running server does next.
    pub(super) fn hold(&self) -> Result<Option<Survey>, ReadError> {
        let around = self.folder.resolve()?.map(|folder| folder.parent());
        let is_generation = around.is_some_and(|it| it.path().ends_with(History::FOLDER_NAME));
        let hold = match is_generation || self.parent.is_none() {
            true => Survey::hold_unpacked,
            false => Survey::hold,
        };
        self.steadily(|| self.survey()?.map(hold).transpose(), Result::is_ok)?
    }

    /// Repeats `look` while it finds a fault that a running server may have caused by changing the
    /// list of files meanwhile.
    pub(super) fn steadily<T>(
        &self,
        look: impl Fn() -> T,
        is_sound: impl Fn(&T) -> bool,
    ) -> Result<T, DiskError> {
        const ATTEMPTS: usize = 50;
        let layout = || {
            let manifest = self.folder.read(&self.names.manifest())?;
            Ok::<_, DiskError>((self.folder.list()?, manifest.map(|text| text.to_vec())))
        };
        for _ in (1..ATTEMPTS).filter(|_| self.parent.is_some()) {
            let (before, found) = (layout()?, look());
            if is_sound(&found) || layout()? == before {
                return Ok(found);
            }
        }
        Ok(look())
    }

    pub(super) fn survey(&self) -> Result<Option<Survey>, ReadError> {
        let (folder, name) = (self.folder.clone(), self.names.single());
        match (&self.parent, self.part_seq()) {
            (Some(parent), _) => Survey::of(parent, &folder, &self.names),
            (None, Some(seq)) => Ok(Some(Survey::part(folder, name, seq))),
            (None, None) => Ok(Some(Survey::single(folder, name))),
        }
    }
}
