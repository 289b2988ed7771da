//! A tool's output, which appears whole or not at all, and never in place of its input.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::{Disk, DiskError, Folder, OpenFile};

#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("{0:?} already exists; --force replaces it")]
    Exists(PathBuf),
    #[error("{0:?} is, or holds, the input, which is never changed")]
    IsInput(PathBuf),
    #[error("{0:?} is inside the log's own folder, which is never changed: name another place")]
    WithinInput(PathBuf),
    #[error("a server is using {0:?}")]
    InUse(PathBuf),
    #[error("{0:?} cannot be the name of an output")]
    BadName(PathBuf),
}

pub struct Output {
    parent: Folder,
    name: String,
    draft: String,
    force: bool,
}

impl Output {
    /// Makes sure that an output at `path` would neither replace nor add to any of `inputs`.
    pub fn new(
        disk: Arc<dyn Disk>,
        path: &Path,
        inputs: &[impl AsRef<Path>],
        force: bool,
    ) -> Result<Self, OutputError> {
        // It stands for standard output, which cannot take a folder.
        if path == Path::new("-") {
            return Err(OutputError::BadName(path.to_owned()));
        }
        let given = Folder::new(disk.clone(), path);
        let (existing, around) = (given.resolve()?, given.parent().resolve()?);
        for input in inputs {
            // A pipe has no place.
            let Ok(Some(input)) = Folder::new(disk.clone(), input.as_ref()).resolve() else {
                continue;
            };
            if (existing.as_ref()).is_some_and(|output| input.path().starts_with(output.path())) {
                return Err(OutputError::IsInput(path.to_owned()));
            }
            // There it could replace a file or a generation, or pass for one.
            let mut places = existing.iter().chain(&around);
            if places.any(|place| place.path().starts_with(input.path())) {
                return Err(OutputError::WithinInput(path.to_owned()));
            }
        }
        let place = existing.unwrap_or(given);
        let name = place.path().file_name().and_then(|name| name.to_str());
        let name = name.ok_or_else(|| OutputError::BadName(path.to_owned()))?;
        Ok(Self {
            parent: place.parent(),
            name: name.to_owned(),
            draft: Folder::draft_name(&format!("{name}.{:08x}", fastrand::u32(..))),
            force,
        })
    }

    fn path(&self) -> PathBuf {
        self.parent.path_of(&self.name)
    }

    /// Whether there is something to replace, which needs `force`. An empty folder is nothing.
    pub fn replaces(&self) -> Result<bool, OutputError> {
        let is_empty_folder = self
            .parent
            .join(&self.name)
            .list()
            .is_ok_and(|names| names.is_empty());
        match self.parent.list()?.contains(&self.name) && !is_empty_folder {
            true if !self.force => Err(OutputError::Exists(self.path())),
            replaces => Ok(replaces),
        }
    }

    pub fn write_file<T, E: From<OutputError>>(
        &self,
        fill: impl FnOnce(&OpenFile) -> Result<T, E>,
    ) -> Result<T, E> {
        let (_lock, draft) = self.begin_file()?;
        let publish = || {
            draft.sync()?;
            self.replaces()?;
            self.publish()
        };
        (fill(&draft))
            .and_then(|outcome| Ok(publish().map(|()| outcome)?))
            .inspect_err(|_| self.parent.discard(&self.draft))
    }

    /// The lock that a server with this dump would hold, and the draft.
    fn begin_file(&self) -> Result<(impl Sized, OpenFile), OutputError> {
        self.replaces()?;
        let lock = self
            .parent
            .lock(&self.name)?
            .ok_or_else(|| OutputError::InUse(self.path()))?;
        Ok((lock, self.parent.create(&self.draft)?))
    }

    /// Fails now if [`Self::write_folder`] is sure to. `claims` are what a server there would lock.
    pub(super) fn check_folder(&self, claims: &[String]) -> Result<bool, OutputError> {
        let (replaces, folder) = (self.replaces()?, self.parent.join(&self.name));
        // A file is never replaced by a folder. It could be one of the log's own.
        folder.list()?;
        for claim in claims.iter().filter(|_| replaces) {
            folder
                .lock(claim)?
                .ok_or_else(|| OutputError::InUse(self.path()))?;
        }
        Ok(replaces)
    }

    /// `fill` must sync what it writes. A folder that is replaced moves to the path returned.
    pub(super) fn write_folder(
        &self,
        claims: &[String],
        now_ms: i64,
        fill: impl FnOnce(Folder) -> Result<(), DiskError>,
    ) -> Result<Option<PathBuf>, OutputError> {
        let publish = || {
            fill(self.parent.ensure_folder(&self.draft)?)?;
            let aside = self
                .check_folder(claims)?
                .then(|| self.parent.move_aside(&self.name, now_ms));
            let aside = aside.transpose()?;
            self.publish().map(|()| aside)
        };
        publish().inspect_err(|_| self.parent.discard_tree(&self.draft))
    }

    fn publish(&self) -> Result<(), OutputError> {
        self.parent.rename(&self.draft, &self.parent, &self.name)?;
        Ok(self.parent.sync()?)
    }
}
