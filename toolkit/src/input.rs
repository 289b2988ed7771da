//! A file or a pipe, as one slice of bytes that takes no memory of the tool's own.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use holdfast_durable::disk::{Contents, Disk, OsDisk};

use crate::{Failure, safe_path};

/// Whether a path on the command line means standard input or output.
pub fn is_pipe_name(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Maps a file. What comes from a pipe is first copied to a temporary one.
pub fn read_input(path: &Path) -> Result<Contents, Failure> {
    let unreadable = |error| Failure::about(path, error);
    let copy = |pipe: &mut dyn io::Read| {
        spool(|file| io::copy(pipe, file).map(drop).map_err(spool_failure))
    };
    if is_pipe_name(path) {
        return copy(&mut io::stdin().lock());
    }
    let kind = fs::metadata(path).map_err(unreadable)?;
    if kind.is_file() || kind.is_dir() {
        OsDisk.map(path).map_err(unreadable)
    } else {
        copy(&mut File::open(path).map_err(unreadable)?)
    }
}

/// Maps what `fill` writes to a temporary file, which has no name and so cannot be left behind.
pub fn spool(fill: impl FnOnce(&mut File) -> Result<(), Failure>) -> Result<Contents, Failure> {
    holdfast_durable::disk::spool(fill, spool_failure)
}

pub fn spool_failure(error: io::Error) -> Failure {
    Failure::new(format_args!(
        "cannot copy the input to {} (TMPDIR chooses the folder): {error}",
        safe_path(&std::env::temp_dir())
    ))
}
