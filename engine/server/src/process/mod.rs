//! What the server needs from the operating system as a process.

pub mod allocator;
pub mod huge_pages;
pub mod logging;
pub mod signals;

use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::sys::resource::{Resource, getrlimit, setrlimit};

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

impl RuntimeFile {
    pub fn with_pid(path: &Path) -> io::Result<Self> {
        fs::write(path, format!("{}\n", std::process::id()))?;
        Ok(Self(path.into()))
    }
}

impl Drop for RuntimeFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::warn!("Cannot remove {:?}: {error}", self.0);
        }
    }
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
