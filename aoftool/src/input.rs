//! The AOF that a command is given.

use std::path::Path;
use std::sync::Arc;

use holdfast_durable::disk::OsDisk;
use holdfast_durable::offline::{Aof, LocateError};
use holdfast_toolkit::{Failure, shell_word};

pub fn locate(path: &Path) -> Result<Aof, Failure> {
    Aof::locate(Arc::new(OsDisk), path).map_err(|error| locate_failure(path, error))
}

pub fn locate_failure(path: &Path, error: LocateError) -> Failure {
    match &error {
        LocateError::Disk(error) => Failure::about(path, &error.source),
        LocateError::OnlyRdb(rdb) => for_rdbtool(path, &error.to_string(), rdb),
        _ => Failure::about(path, error),
    }
}

pub fn for_rdbtool(path: &Path, what: &str, rdb: &Path) -> Failure {
    let advice = format!("{what}: check it with `rdbtool verify {}`", shell_word(rdb));
    Failure::about(path, advice)
}
