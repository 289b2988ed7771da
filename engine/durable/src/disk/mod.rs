//! The only way to a file.
//!
//! What Holdfast assumes of a filesystem, and what the simulated disk holds it to:
//!
//! - Bytes and lengths survive a power cut once `File::sync` has succeeded after they were written.
//!   Until then each sector may land, vanish or turn to garbage, in any order.
//! - Writing one part of a sector never harms a synced part of it.
//! - A name survives once `sync_dir` has succeeded on its folder. Until then creations, renames and
//!   removals may land or not, in any order, but a rename is never half done, so a sync of
//!   either of its folders settles it.
//! - After a failed sync, the bytes that it covered may be lost even if a later sync succeeds.
//!
//! Every sync tracks its caller, so that the simulation can leave out one at a time and show that
//! each is needed.

mod folder;
mod mapping;
mod os;

use std::any::Any;
use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use folder::{DiskError, FileWriter, Folder, OpenFile, ReplaceError};
pub use os::{OsDisk, spool};

/// A file's bytes.
pub type Contents = Box<dyn std::ops::Deref<Target = [u8]> + Send + Sync>;

pub type Stream = Box<dyn io::Read>;

/// Held until it is dropped or the process ends.
pub type Lock = Box<dyn Any + Send>;

/// Writes the bytes of a temporary file.
pub type Fill<'a> = &'a mut dyn FnMut(&mut dyn io::Write) -> io::Result<()>;

pub trait Disk: Send + Sync {
    /// The names in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<String>>;
    /// The bytes of a file that nobody will shorten while they are held.
    fn map(&self, path: &Path) -> io::Result<Contents>;
    /// A file's bytes in order, and its length. Unlike in a mapping, a bad sector is only an error.
    fn stream(&self, path: &Path) -> io::Result<(Stream, u64)> {
        let bytes = self.map(path)?.to_vec();
        let len = bytes.len() as u64;
        Ok((Box::new(io::Cursor::new(bytes)), len))
    }
    /// A new, empty file that only its owner can read. Fails if the name is taken.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    /// An existing file, for writing.
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    /// Moves a file or a folder, replacing any file at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    #[track_caller]
    fn sync_dir(&self, folder: &Path) -> io::Result<()>;
    /// Syncs a file that someone else wrote, and that may be read-only.
    #[track_caller]
    fn sync_file(&self, path: &Path) -> io::Result<()>;
    /// Claims `name` within `folder` against other servers. `None` if one has claimed it.
    fn lock(&self, folder: &Path, name: &str) -> io::Result<Option<Lock>>;

    /// What `fill` writes, kept out of memory where there is a place for temporary files.
    fn spool(&self, fill: Fill<'_>) -> io::Result<Contents> {
        let mut bytes = Vec::new();
        fill(&mut bytes)?;
        Ok(Box::new(bytes))
    }

    /// Removes an empty folder.
    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.remove(path)
    }

    /// Gives a file a second name, where the filesystem can.
    fn link(&self, _from: &Path, _to: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The one path, free of links, of a file or a folder. Fails for a device or a pipe.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }
}

pub trait File: Send + Sync {
    /// Writes some of `parts` at `offset`, and says how many bytes.
    fn write_at(&self, offset: u64, parts: &[IoSlice<'_>]) -> io::Result<usize>;
    #[track_caller]
    fn sync(&self) -> io::Result<()>;
    /// Also gives back any space reserved beyond `len`.
    fn truncate(&self, len: u64) -> io::Result<()>;
    /// Makes sure that writing this range will not fail for lack of space. The length is unchanged.
    fn reserve(&self, offset: u64, len: u64) -> io::Result<()>;

    /// Starts writing a range back, and waits for what lies before it. This keeps the last sync of
    /// a large file short, and promises nothing.
    fn pace(&self, _offset: u64, _len: u64) -> io::Result<()> {
        Ok(())
    }

    /// The descriptor that a forked child must keep open to write this file.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
