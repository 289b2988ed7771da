//! What the server needs from the operating system as a process.

pub mod allocator;
pub mod daemon;
pub mod huge_pages;
pub mod logging;
pub mod oom_score;
pub mod signals;
pub mod supervisor;
pub mod title;

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Group;

/// A failed step of setting up, with what was being tried.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct SetupError {
    action: String,
    cause: io::Error,
}

/// For `map_err`: names the step that failed, to follow "cannot".
pub fn cannot<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> SetupError {
    move |cause| SetupError {
        action: action.into(),
        cause: cause.into(),
    }
}

/// A pid file or socket, removed when the server stops.
pub struct RuntimeFile(pub PathBuf);

impl Drop for RuntimeFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::warn!("Cannot remove {:?}: {error}", self.0);
        }
    }
}

/// Locked while the server runs, so that a second start cannot replace it and then remove it.
pub struct PidFile {
    _file: RuntimeFile,
    _lock: File,
}

impl PidFile {
    pub fn write(path: &Path) -> io::Result<Self> {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a plain file"));
        }
        let mut file = File::options().append(true).create(true).open(path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("it belongs to a server that is running"));
        }
        file.set_len(0)?;
        file.write_all(format!("{}\n", std::process::id()).as_bytes())?;
        Ok(Self {
            _file: RuntimeFile(path.into()),
            _lock: file,
        })
    }
}

/// The id of the group with this name or number. The empty name gives none.
pub fn group_id(name: &[u8]) -> io::Result<Option<u32>> {
    let name = String::from_utf8_lossy(name);
    if name.is_empty() {
        return Ok(None);
    }
    let named = Group::from_name(&name)?.map(|group| group.gid.as_raw());
    let id = named.or_else(|| name.parse().ok()).map(Some);
    id.ok_or_else(|| io::Error::other(format!("there is no group {name:?}")))
}

/// Raises the limit on open files for `wanted` clients, and says how many it has room for.
///
/// Some descriptors are kept back, so that clients can never keep the log from opening a file.
pub fn make_room_for_clients(wanted: usize) -> io::Result<usize> {
    const RESERVED: u64 = 64;

    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let limit = (wanted as u64 + RESERVED).clamp(soft, hard);
    setrlimit(Resource::RLIMIT_NOFILE, limit, hard)?;
    Ok(wanted.min(limit.saturating_sub(RESERVED).max(1) as usize))
}
