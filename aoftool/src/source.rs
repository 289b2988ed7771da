//! The data that `convert` and `replay` start from: a log, run up to its cut-off, or an RDB.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use holdfast_durable::disk::OsDisk;
use holdfast_durable::offline::{Aof, LocateError};
use holdfast_durable::snapshot::{Compression, is_rdb, verify_rdb};
use holdfast_toolkit::dump::{Dump, starts_like_a_log};
use holdfast_toolkit::{Failure, Filter, is_pipe_name, read_input, spool, spool_failure, threads};

use crate::cut_off::CutOffOptions;
use crate::input;
use crate::state::{Remarks, State};

/// What a path has turned out to be.
pub enum Input {
    Rdb(Dump),
    /// The file is the copy of what came down a pipe.
    Log(Aof, Option<File>),
}

impl Input {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let is_pipe = is_pipe_name(path)
            || fs::metadata(path).is_ok_and(|kind| !kind.is_file() && !kind.is_dir());
        if !is_pipe && !path.is_file() {
            return match Aof::locate(Arc::new(OsDisk), path) {
                Ok(aof) => Ok(Self::Log(aof, None)),
                Err(LocateError::OnlyRdb(rdb)) => Self::only_rdb(path, &rdb),
                Err(error) => Err(input::locate_failure(path, error)),
            };
        }
        let as_log = |bytes: &[u8]| match is_pipe {
            true => Self::piped_log(path, bytes),
            false => Ok(Self::Log(input::locate(path)?, None)),
        };
        let bytes = read_input(path)?;
        // The name spares a pass over the RDB to see what follows it.
        if !is_rdb(&bytes) || path.extension().is_some_and(|extension| extension == "aof") {
            return as_log(&bytes);
        }
        let dump = Dump::of(path, bytes)?;
        match has_commands(&dump)? {
            true => as_log(dump.bytes()),
            false => Ok(Self::Rdb(dump)),
        }
    }

    /// A log is opened by name, and its descriptor gives a nameless copy one.
    fn piped_log(path: &Path, bytes: &[u8]) -> Result<Self, Failure> {
        if bytes.is_empty() {
            return Err(Failure::about(path, "nothing came down the pipe"));
        }
        let mut copy = tempfile::tempfile().map_err(spool_failure)?;
        copy.write_all(bytes).map_err(spool_failure)?;
        let name = PathBuf::from(format!("/dev/fd/{}", copy.as_raw_fd()));
        Ok(Self::Log(input::locate(&name)?, Some(copy)))
    }

    fn only_rdb(folder: &Path, rdb: &Path) -> Result<Self, Failure> {
        let entries = fs::read_dir(folder).map_err(|error| Failure::about(folder, error))?;
        let is_dump = |entry: &fs::DirEntry| entry.path().extension() == rdb.extension();
        match entries.flatten().filter(is_dump).count() {
            1 => Self::open(rdb),
            _ => Err(Failure::about(
                folder,
                "there is no AOF here, and more than one RDB, so name one",
            )),
        }
    }

    /// Its one file or, for a multi-part AOF, its folder.
    pub fn place(&self) -> PathBuf {
        match self {
            Self::Rdb(dump) => dump.path().to_owned(),
            Self::Log(aof, _) => aof.place(),
        }
    }

    pub fn load(
        self,
        path: &Path,
        cut_off: &CutOffOptions,
        filter: &Filter,
    ) -> Result<(Source, Remarks), Failure> {
        match self {
            Self::Rdb(dump) if cut_off.is_empty() => Ok((Source::Rdb(dump), Remarks::default())),
            Self::Rdb(_) => {
                let cause = "an RDB holds one moment, so --until, --before and --skip do not apply";
                Err(Failure::about(path, cause))
            }
            Self::Log(aof, _copy) => {
                let (state, remarks) = State::of(path, &aof, cut_off, filter)?;
                Ok((Source::Log(Box::new(state)), remarks))
            }
        }
    }
}

fn has_commands(dump: &Dump) -> Result<bool, Failure> {
    let summary = verify_rdb(dump.bytes(), threads()).map_err(|error| dump.damaged(&error))?;
    Ok(starts_like_a_log(&dump.bytes()[summary.length..]))
}

pub enum Source {
    /// It is never loaded, so it may hold what the engine cannot.
    Rdb(Dump),
    Log(Box<State>),
}

impl Source {
    /// The data as an RDB, and what has yet to be applied of `filter`.
    pub fn into_dump(self, path: &Path, filter: &Filter) -> Result<(Dump, Filter), Failure> {
        let state = match self {
            Self::Rdb(dump) => return Ok((dump, filter.clone())),
            Self::Log(state) => state,
        };
        let bytes =
            spool(|file| (state.write_rdb(file, Compression::Lzf, false)).map_err(spool_failure))?;
        let rest = Filter {
            as_of: filter.as_of,
            ..Filter::default()
        };
        Ok((Dump::of(path, bytes)?, rest))
    }
}
