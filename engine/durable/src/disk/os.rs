//! The real filesystem.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, IoSlice, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use holdfast_format::aof::frame_checksum;
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, FcntlArg, fallocate, fcntl};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::statvfs::fstatvfs;
use nix::sys::uio::pwritev;

use super::mapping::Mapping;
use super::{Contents, Disk, File, Fill, Lock, Stream};
use crate::sys;

/// Files up to this size are read whole, which is quicker than mapping them.
const SMALL_FILE: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, Default)]
pub struct OsDisk;

/// Maps what `fill` writes to a temporary file, which has no name and so cannot be left behind.
pub fn spool<E>(
    fill: impl FnOnce(&mut fs::File) -> Result<(), E>,
    failed: impl Fn(io::Error) -> E,
) -> Result<Contents, E> {
    let mut file = tempfile::tempfile().map_err(&failed)?;
    fill(&mut file)?;
    OsDisk::map_open(&file).map_err(failed)
}

impl OsDisk {
    /// Like `map`, for a file that may have no name.
    pub fn map_open(file: &fs::File) -> io::Result<Contents> {
        Self.map(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref())
    }
}

impl Disk for OsDisk {
    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(folder)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn map(&self, path: &Path) -> io::Result<Contents> {
        let mut file = fs::File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() > SMALL_FILE {
            return Ok(Box::new(Mapping::new(&file, path)?));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Box::new(bytes))
    }

    fn stream(&self, path: &Path) -> io::Result<(Stream, u64)> {
        let file = fs::File::open(path)?;
        let len = file.metadata()?.len();
        Ok((Box::new(file), len))
    }

    fn spool(&self, fill: Fill<'_>) -> io::Result<Contents> {
        spool(|file| fill(file), |error| error)
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).mode(0o600);
        Ok(Arc::new(options.open(path)?))
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(OpenOptions::new().write(true).open(path)?))
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        DirBuilder::new().mode(0o700).create(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        match fs::metadata(path)? {
            found if found.is_file() || found.is_dir() => fs::canonicalize(path),
            _ => Err(io::Error::other("it is neither a file nor a folder")),
        }
    }

    fn sync_dir(&self, folder: &Path) -> io::Result<()> {
        fs::File::open(folder)?.sync_all()
    }

    fn sync_file(&self, path: &Path) -> io::Result<()> {
        fs::File::open(path)?.sync_data()
    }

    /// Locks one byte of the folder itself, chosen by the name. That needs no lock file, so it
    /// works on a full disk and cannot be defeated by deleting one. A folder takes only shared
    /// locks, so each server takes its own and then looks for another's.
    fn lock(&self, folder: &Path, name: &str) -> io::Result<Option<Lock>> {
        /// A server that was just killed, or its child, can take a moment to let go.
        const ATTEMPTS: usize = 25;
        let byte = |kind: libc::c_int| libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start: (frame_checksum(name.as_bytes()) >> 2) as _,
            l_len: 1,
            l_pid: 0,
        };
        for _ in 0..ATTEMPTS {
            let handle = fs::File::open(folder)?;
            fcntl(&handle, FcntlArg::F_OFD_SETLK(&byte(libc::F_RDLCK)))?;
            let mut rival = byte(libc::F_WRLCK);
            fcntl(&handle, FcntlArg::F_OFD_GETLK(&mut rival))?;
            if libc::c_int::from(rival.l_type) == libc::F_UNLCK {
                return Ok(Some(Box::new(handle)));
            }
            drop(handle);
            std::thread::sleep(Duration::from_millis(fastrand::u64(10..30)));
        }
        Ok(None)
    }
}

impl File for fs::File {
    fn write_at(&self, offset: u64, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        Ok(pwritev(self, parts, offset.cast_signed())?)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn reserve(&self, offset: u64, len: u64) -> io::Result<()> {
        // Reserving does not grow the file, so the kernel would apply this limit only later.
        if offset + len > getrlimit(Resource::RLIMIT_FSIZE)?.0 {
            return Err(Errno::EFBIG.into());
        }
        let flags = FallocateFlags::FALLOC_FL_KEEP_SIZE;
        match fallocate(self, flags, offset.cast_signed(), len.cast_signed()) {
            // Where space cannot be reserved, seeing that it is free is the next best thing.
            Err(Errno::EOPNOTSUPP) => {
                let usage = fstatvfs(self)?;
                let free = usage.blocks_available() * usage.fragment_size();
                let is_full = usage.blocks() > 0 && free < len;
                if is_full {
                    Err(Errno::ENOSPC.into())
                } else {
                    Ok(())
                }
            }
            outcome => Ok(outcome?),
        }
    }

    fn pace(&self, offset: u64, len: u64) -> io::Result<()> {
        sys::write_back(self.as_fd(), offset, len)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.as_fd())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_one_holder_at_a_time() {
        let folder = tempfile::tempdir().unwrap();
        let lock = |name| OsDisk.lock(folder.path(), name).unwrap();
        let first = lock("dump.rdb");
        assert!(first.is_some() && lock("other.rdb").is_some() && lock("dump.rdb").is_none());
        drop(first);
        assert!(lock("dump.rdb").is_some());
    }
}
