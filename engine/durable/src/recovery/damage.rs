//! Why a data file cannot be loaded.

use std::fmt;
use std::path::PathBuf;

use holdfast_commands::{CommandError, echo};
use holdfast_format::aof::Flaw;
use holdfast_format::manifest::ManifestError;
use holdfast_format::rdb;

use crate::disk::DiskError;
use crate::snapshot::{LoadCause, LoadError};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error(transparent)]
    Damage(#[from] Box<Damage>),
}

#[derive(Debug, thiserror::Error)]
pub struct Damage {
    pub file: PathBuf,
    pub offset: Option<usize>,
    pub cause: DamageCause,
}

impl Damage {
    pub fn new(file: PathBuf, offset: usize, cause: DamageCause) -> Box<Self> {
        let offset = Some(offset);
        Box::new(Self {
            file,
            offset,
            cause,
        })
    }

    /// Damage that lies at no one offset.
    pub fn whole(file: PathBuf, cause: DamageCause) -> Box<Self> {
        let offset = None;
        Box::new(Self {
            file,
            offset,
            cause,
        })
    }

    pub fn in_rdb(file: PathBuf, error: LoadError) -> Box<Self> {
        let LoadError { offset, key, cause } = error;
        Self::new(file, offset, DamageCause::Rdb { key, cause })
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.file)?;
        if let Some(offset) = self.offset {
            write!(f, ", at offset {offset}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DamageCause {
    #[error("the manifest cannot be read, {0}")]
    Manifest(ManifestError),
    #[error("the manifest is missing, but these files hold data: {0:?}")]
    NoManifest(Vec<String>),
    #[error("the manifest does not list these files, which hold data: {0:?}")]
    Unlisted(Vec<String>),
    #[error(
        "this single-file AOF lies beside a multi-part one, and only one of them can be loaded"
    )]
    SecondAof,
    #[error("the manifest lists this file, but it is missing")]
    Missing,
    #[error("its LZ4 frame is damaged or cut short")]
    Packing,
    #[error("the file had at least {0} good bytes, so it has been cut short or damaged")]
    Shortened(u64),
    #[error("the base ends before its seal, so it has been cut short")]
    Unsealed,
    #[error("this is not the file that the manifest lists under this name")]
    Replaced,
    #[error("the file does not continue from the one listed before it, so writes are missing")]
    Gap,
    #[error("the incremental file that followed this base is missing or empty")]
    NoSuccessor,
    #[error("the checksum has been erased")]
    ChecksumErased,
    #[error("{0}")]
    Commands(Flaw),
    #[error("{0}, and aof-load-truncated is no")]
    TornAndForbidden(Flaw),
    #[error("{}{cause}", key.as_deref().map(in_key).unwrap_or_default())]
    Rdb {
        key: Option<Vec<u8>>,
        cause: LoadCause,
    },
    #[error("the command {name} cannot be replayed: {}", error.text().escape_debug())]
    Replay { name: String, error: CommandError },
}

impl DamageCause {
    pub fn replay(command: &[u8], error: CommandError) -> Self {
        let name = echo(command)
            .to_ascii_uppercase()
            .escape_debug()
            .to_string();
        Self::Replay { name, error }
    }

    /// Whether the file may be sound, and only too new for this release.
    pub fn is_newer_format(&self) -> bool {
        match self {
            Self::Commands(flaw) => matches!(flaw, Flaw::NewerFormat(_)),
            Self::Rdb { cause, .. } => {
                matches!(cause, LoadCause::Damaged(rdb::Cause::UnsupportedVersion(_)))
            }
            _ => false,
        }
    }
}

fn in_key(key: &[u8]) -> String {
    format!("key \"{}\": ", key[..key.len().min(200)].escape_ascii())
}
