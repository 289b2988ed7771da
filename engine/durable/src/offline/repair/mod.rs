//! Makes a sound data folder of a damaged AOF.
//!
//! What can be kept is replayed in memory and written out as a new base. So the result is known
//! to load, which a spliced copy of the files would not be.

mod chain;
mod legible;
mod pass;
mod resume;
mod stand_in;

use std::path::PathBuf;

use holdfast_commands::Engine;
use holdfast_store::Store;

use super::{Account, Aof, Reach};
use crate::disk::DiskError;
use crate::recovery::{Damage, Progress};
use chain::Chain;

#[derive(Debug, thiserror::Error)]
pub enum RepairError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("there is no AOF here")]
    Nothing,
    /// A repair would have to guess which data is wanted.
    #[error(transparent)]
    Undecidable(Box<Damage>),
}

/// The data that could be kept, in memory.
pub struct Repaired {
    engine: Engine,
    /// The files that make up the log, in order.
    pub files: Vec<PathBuf>,
    /// Why the list of files had to be worked out again.
    pub manifest_fault: Option<Box<Damage>>,
    /// The generation of the history that was replayed in place of a damaged or missing base.
    pub stand_in: Option<PathBuf>,
    pub account: Account,
    /// The commands that were run.
    pub commands: u64,
    pub last_time_ms: Option<i64>,
    /// Whether reading ended at damage, where [`Reach::PastDamage`] would have gone on.
    pub stopped: bool,
}

pub fn repair(
    aof: &Aof,
    reach: Reach,
    threads: usize,
    progress: &Progress,
) -> Result<Repaired, RepairError> {
    let is_whole = |chain: &Result<Chain, _>| chain.as_ref().is_ok_and(Chain::is_whole);
    let mut chain = aof.steadily(|| Chain::of(aof), is_whole)??;
    chain.replace_lost_base(aof, threads, progress)?;
    Ok(pass::replay(chain, reach, threads, progress))
}

impl Repaired {
    /// The keys, expired or not.
    pub fn keys(&self) -> u64 {
        self.engine.store.key_count() as u64
    }

    pub fn store(&self) -> &Store {
        &self.engine.store
    }
}
