//! Files by name within a folder, with errors that say which file and what was being done.

use std::io::{self, ErrorKind, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Contents, Disk, File, Fill, Lock, Stream};

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {path:?}: {source}")]
pub struct DiskError {
    pub action: &'static str,
    pub path: PathBuf,
    pub source: io::Error,
}

impl DiskError {
    pub fn is_out_of_space(&self) -> bool {
        self.is_disk_full() || self.source.kind() == ErrorKind::FileTooLarge
    }

    /// Whether removing other files would help.
    pub fn is_disk_full(&self) -> bool {
        use ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self.source.kind(), StorageFull | QuotaExceeded)
    }

    /// Whether it is down to a file's owner or kind, which only an operator can change.
    pub fn is_forbidden(&self) -> bool {
        use ErrorKind::{IsADirectory, NotADirectory, PermissionDenied};
        matches!(
            self.source.kind(),
            PermissionDenied | IsADirectory | NotADirectory
        )
    }
}

fn failed<'a>(action: &'static str, path: &'a Path) -> impl FnOnce(io::Error) -> DiskError + 'a {
    move |source| DiskError {
        action,
        path: path.to_owned(),
        source,
    }
}

/// Turns the error of `kind` into `None`.
fn unless<T>(kind: ErrorKind, result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == kind => Ok(None),
        other => other.map(Some),
    }
}

/// Why a replacement failed, which says what a restart may find.
#[derive(Debug, thiserror::Error)]
pub enum ReplaceError {
    #[error(transparent)]
    OldKept(#[from] DiskError),
    /// Everything that either version refers to must be kept.
    #[error(transparent)]
    EitherVersion(DiskError),
}

impl From<ReplaceError> for DiskError {
    fn from(error: ReplaceError) -> Self {
        let (ReplaceError::OldKept(error) | ReplaceError::EitherVersion(error)) = error;
        error
    }
}

#[derive(Clone)]
pub struct Folder {
    disk: Arc<dyn Disk>,
    path: PathBuf,
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { disk, path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn disk(&self) -> Arc<dyn Disk> {
        self.disk.clone()
    }

    pub fn path_of(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// The folder at `path`, taken from this one if it is relative. It need not exist.
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        Self::new(self.disk.clone(), self.path.join(path))
    }

    /// The folder that holds this one.
    pub fn parent(&self) -> Self {
        match self.path.file_name().and(self.path.parent()) {
            Some(parent) if parent.as_os_str().is_empty() => Self::new(self.disk.clone(), "."),
            Some(parent) => Self::new(self.disk.clone(), parent),
            None => self.join(".."),
        }
    }

    /// The same place by its path without links, or `None` if nothing is there.
    pub fn resolve(&self) -> Result<Option<Self>, DiskError> {
        let path = unless(ErrorKind::NotFound, self.disk.resolve(&self.path));
        let path = path.map_err(failed("use", &self.path))?;
        Ok(path.map(|path| Self::new(self.disk.clone(), path)))
    }

    /// The names in the folder, in order. A folder that does not exist has none.
    pub fn list(&self) -> Result<Vec<String>, DiskError> {
        let names = unless(ErrorKind::NotFound, self.disk.list(&self.path));
        let mut names = names
            .map_err(failed("list", &self.path))?
            .unwrap_or_default();
        names.sort();
        Ok(names)
    }

    pub fn read(&self, name: &str) -> Result<Option<Contents>, DiskError> {
        let path = self.path_of(name);
        unless(ErrorKind::NotFound, self.disk.map(&path)).map_err(failed("read", &path))
    }

    /// Like `read`, for a file that must be there.
    pub fn read_existing(&self, name: &str) -> Result<Contents, DiskError> {
        let path = self.path_of(name);
        self.disk.map(&path).map_err(failed("read", &path))
    }

    /// A reader of a file that must be there, and its length.
    pub fn stream(&self, name: &str) -> Result<(Stream, u64), DiskError> {
        let path = self.path_of(name);
        self.disk.stream(&path).map_err(failed("read", &path))
    }

    pub fn error(&self, action: &'static str, name: &str, source: io::Error) -> DiskError {
        failed(action, &self.path_of(name))(source)
    }

    /// What `fill` unpacks of the file `name`, in a temporary file.
    pub fn spool(&self, name: &str, fill: Fill<'_>) -> Result<Contents, DiskError> {
        let action = "write to the temporary folder (TMPDIR chooses it) to unpack";
        (self.disk.spool(fill)).map_err(failed(action, &self.path_of(name)))
    }

    /// A new, empty file. Fails if the name is taken.
    pub fn create(&self, name: &str) -> Result<OpenFile, DiskError> {
        let path = self.path_of(name);
        let file = self.disk.create(&path).map_err(failed("create", &path))?;
        Ok(OpenFile::new(file, &path))
    }

    /// Like `create`, for a temporary name: whatever an earlier attempt left there is removed.
    pub fn create_afresh(&self, name: &str) -> Result<OpenFile, DiskError> {
        self.remove(name)?;
        self.create(name)
    }

    /// A new file with these bytes synced. Its name is not synced.
    pub fn create_synced(&self, name: &str, bytes: &[u8]) -> Result<OpenFile, DiskError> {
        let file = self.create(name)?;
        let written = file.write_all_at(0, bytes).and_then(|()| file.sync());
        written.map(|()| file).inspect_err(|_| self.discard(name))
    }

    pub fn open(&self, name: &str) -> Result<OpenFile, DiskError> {
        let path = self.path_of(name);
        let file = self.disk.open(&path).map_err(failed("open", &path))?;
        Ok(OpenFile::new(file, &path))
    }

    /// The folder `name` within this one, created if need be, with its name synced.
    pub fn ensure_folder(&self, name: &str) -> Result<Self, DiskError> {
        let child = self.join(name);
        unless(ErrorKind::AlreadyExists, self.disk.create_dir(&child.path))
            .map_err(failed("create", &child.path))?;
        self.sync()?;
        Ok(child)
    }

    pub fn rename(&self, name: &str, to: &Self, to_name: &str) -> Result<(), DiskError> {
        let path = self.path_of(name);
        (self.disk.rename(&path, &to.path_of(to_name))).map_err(failed("rename", &path))
    }

    pub fn link(&self, name: &str, to: &Self, to_name: &str) -> Result<(), DiskError> {
        let path = self.path_of(name);
        (self.disk.link(&path, &to.path_of(to_name))).map_err(failed("link", &path))
    }

    /// Removes a file if it is there.
    pub fn remove(&self, name: &str) -> Result<(), DiskError> {
        let path = self.path_of(name);
        unless(ErrorKind::NotFound, self.disk.remove(&path)).map_err(failed("remove", &path))?;
        Ok(())
    }

    /// Removes a folder of files, if it is there.
    pub fn remove_folder(&self, name: &str) -> Result<(), DiskError> {
        let child = self.join(name);
        (child.list()?.iter()).try_for_each(|name| child.remove(name))?;
        unless(ErrorKind::NotFound, self.disk.remove_dir(&child.path))
            .map_err(failed("remove", &child.path))?;
        Ok(())
    }

    /// Removes as much as it can of an unfinished folder that this process made.
    pub fn discard_tree(&self, name: &str) {
        let child = self.join(name);
        if self.remove(name).is_err() {
            for name in child.list().unwrap_or_default() {
                child.discard_tree(&name);
            }
            let _ = self.disk.remove_dir(&child.path);
        }
    }

    /// Removes a file that is only in the way. The next start removes it if this cannot.
    pub fn discard(&self, name: &str) {
        if let Err(error) = self.remove(name) {
            tracing::warn!("{error}");
        }
    }

    #[track_caller]
    pub fn sync(&self) -> Result<(), DiskError> {
        (self.disk.sync_dir(&self.path)).map_err(failed("sync", &self.path))
    }

    #[track_caller]
    pub fn sync_file(&self, name: &str) -> Result<(), DiskError> {
        let path = self.path_of(name);
        self.disk.sync_file(&path).map_err(failed("sync", &path))
    }

    pub fn lock(&self, name: &str) -> Result<Option<Lock>, DiskError> {
        (self.disk.lock(&self.path, name)).map_err(failed("lock", &self.path))
    }

    /// The temporary name under which the next version of `name` is written.
    pub fn draft_name(name: &str) -> String {
        format!("temp-{name}.draft")
    }

    /// After a crash, `name` holds all the old bytes or all the new. After `Ok`, the new.
    pub fn replace(&self, name: &str, bytes: &[u8]) -> Result<(), ReplaceError> {
        self.replace_prepared(name, bytes, |_| Ok(()))
    }

    /// Like `replace`. `prepare` may set the new file's mode and owner, which are synced with it.
    pub fn replace_prepared(
        &self,
        name: &str,
        bytes: &[u8],
        prepare: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<(), ReplaceError> {
        let draft = Self::draft_name(name);
        let file = self.create_afresh(&draft)?;
        (prepare(&file.path).map_err(|error| file.error("prepare", error)))
            .and_then(|()| file.write_all_at(0, bytes))
            .and_then(|()| file.sync())
            .inspect_err(|_| self.discard(&draft))?;
        (self.rename(&draft, self, name))
            .and_then(|()| self.sync())
            .map_err(ReplaceError::EitherVersion)
    }

    /// `stem`, or else `stem-2` and so on: the first that is not taken.
    pub fn unused_name(&self, stem: &str) -> Result<String, DiskError> {
        let taken = self.list()?;
        let mut names =
            std::iter::once(stem.to_owned()).chain((2..).map(|n| format!("{stem}-{n}")));
        Ok(names.find(|name| !taken.contains(name)).unwrap_or_default())
    }

    /// Renames a file or a folder out of the way, and gives its new path.
    pub fn move_aside(&self, name: &str, now_ms: i64) -> Result<PathBuf, DiskError> {
        let aside = self.unused_name(&format!("{name}.aside-{}", now_ms / 1000))?;
        self.rename(name, self, &aside)?;
        self.sync()?;
        Ok(self.path_of(&aside))
    }
}

/// A file that is open for writing.
#[derive(Clone)]
pub struct OpenFile {
    file: Arc<dyn File>,
    path: Arc<Path>,
}

impl OpenFile {
    /// `path` is what errors call it.
    pub fn new(file: Arc<dyn File>, path: &Path) -> Self {
        let path = path.into();
        Self { file, path }
    }

    pub fn file(&self) -> &dyn File {
        &*self.file
    }

    pub fn error(&self, action: &'static str, source: io::Error) -> DiskError {
        failed(action, &self.path)(source)
    }

    /// Writes `parts` at `offset`, advancing it past whatever was written even if that fails.
    pub fn write_parts(&self, offset: &mut u64, parts: [&[u8]; 2]) -> Result<(), DiskError> {
        let mut slices = parts.map(IoSlice::new);
        let mut left = &mut slices[..];
        IoSlice::advance_slices(&mut left, 0);
        while !left.is_empty() {
            match self.file.write_at(*offset, left) {
                Ok(0) => return Err(self.error("write", ErrorKind::WriteZero.into())),
                Ok(written) => {
                    *offset += written as u64;
                    IoSlice::advance_slices(&mut left, written);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(self.error("write", error)),
            }
        }
        Ok(())
    }

    pub fn write_all_at(&self, mut offset: u64, bytes: &[u8]) -> Result<(), DiskError> {
        self.write_parts(&mut offset, [bytes, &[]])
    }

    #[track_caller]
    pub fn sync(&self) -> Result<(), DiskError> {
        self.file.sync().map_err(failed("sync", &self.path))
    }

    pub fn truncate(&self, len: u64) -> Result<(), DiskError> {
        (self.file.truncate(len)).map_err(failed("truncate", &self.path))
    }

    pub fn reserve(&self, offset: u64, len: u64) -> Result<(), DiskError> {
        (self.file.reserve(offset, len)).map_err(failed("reserve space for", &self.path))
    }

    pub fn writer(&self) -> FileWriter<'_> {
        FileWriter {
            file: self.file(),
            offset: 0,
            paced: 0,
        }
    }
}

/// Writes a large file from its start, without letting unwritten pages pile up.
pub struct FileWriter<'a> {
    file: &'a dyn File,
    offset: u64,
    paced: u64,
}

impl io::Write for FileWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const PACE_BYTES: usize = 4 << 20;
        let piece = IoSlice::new(&bytes[..bytes.len().min(PACE_BYTES)]);
        let written = self.file.write_at(self.offset, &[piece])?;
        self.offset += written as u64;
        if self.offset - self.paced >= PACE_BYTES as u64 {
            self.file.pace(self.paced, self.offset - self.paced)?;
            self.paced = self.offset;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
