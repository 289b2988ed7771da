//! Reads an AOF as a starting server would, even while one is running on it.

use super::{Aof, empty_engine};
use crate::disk::DiskError;
use crate::history::{Generation, History};
use crate::recovery::{Check, Damage, FileReport, Progress, ReadError, Replay, Survey, read_log};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Checksums, structure, and each command's name and arity.
    Structure,
    /// That, and then every command is run in memory.
    Replay,
}

/// An AOF that a server loads. Its last file may end torn.
pub struct Verified {
    pub files: Vec<FileReport>,
    /// The keys in its RDB parts.
    pub rdb_keys: u64,
    pub commands: u64,
    /// The keys after a replay, expired or not.
    pub replayed_keys: Option<u64>,
}

/// `None` if there is no AOF.
pub fn verify_aof(
    aof: &Aof,
    depth: Depth,
    threads: usize,
    progress: &Progress,
) -> Result<Option<Verified>, ReadError> {
    let verify = |survey| read(&survey, depth, threads, progress);
    aof.hold()?.map(verify).transpose()
}

/// Each generation of the history, oldest first, or what is wrong with it.
pub fn verify_history(
    aof: &Aof,
    depth: Depth,
    threads: usize,
    progress: &Progress,
) -> Result<Vec<Result<Verified, Box<Damage>>>, DiskError> {
    if aof.parent.is_none() {
        return Ok(Vec::new());
    }
    let verify = |generation: Result<Generation, ReadError>| match generation
        .and_then(|found| read(&found.survey(), depth, threads, progress))
    {
        Ok(verified) => Ok(Ok(verified)),
        Err(ReadError::Damage(damage)) => Ok(Err(damage)),
        Err(ReadError::Disk(error)) => Err(error),
    };
    let generations = History::of(&aof.folder, &aof.names).generations()?;
    generations.into_iter().map(verify).collect()
}

fn read(
    survey: &Survey,
    depth: Depth,
    threads: usize,
    progress: &Progress,
) -> Result<Verified, ReadError> {
    // The replay goes first, so that the fault named is the one that would stop a server.
    let mut replayed_keys = None;
    if depth == Depth::Replay {
        let mut engine = empty_engine();
        read_log(survey, &mut Replay::new(&mut engine, threads), progress)?;
        replayed_keys = Some(engine.store.key_count() as u64);
    }
    let mut check = Check {
        threads,
        ..Check::default()
    };
    Ok(Verified {
        files: read_log(survey, &mut check, progress)?,
        rdb_keys: check.rdb_keys,
        commands: check.commands,
        replayed_keys,
    })
}
