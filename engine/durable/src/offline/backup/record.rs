//! What the tool has put in a backup, by which it knows the folder again.

use std::fmt::Write;

use super::checked::{Checked, Piece};
use crate::disk::{DiskError, Folder};
use crate::files::fingerprint;

const NAME: &str = "record";

pub(super) struct Record {
    pub origin: String,
    /// When the last finished run began.
    pub taken_ms: i64,
    /// Each live file that the backup has or, during a run, that a crash could leave.
    pub versions: Vec<Version>,
}

#[derive(Clone, Copy)]
pub(super) struct Version {
    fingerprint: u64,
    /// The last generation of the history that goes with it, or 0.
    last_generation: u64,
}

/// The live files of a backup, known to be as the tool left them.
pub(super) struct Held {
    pub log: Checked,
    /// Files without commands that a server has added on starting.
    pub extras: Vec<Piece>,
    /// Any generation after this one was left by a run that did not finish.
    pub last_generation: u64,
    pub origin: String,
    pub taken_ms: i64,
}

impl Version {
    pub fn of(file: &Piece, last_generation: u64) -> Self {
        Self {
            fingerprint: fingerprint(file.substance()),
            last_generation,
        }
    }
}

impl Record {
    /// `None` if it is missing or damaged.
    pub fn read(folder: &Folder) -> Result<Option<Self>, DiskError> {
        Ok(folder.read(NAME)?.and_then(|bytes| Self::parse(&bytes)))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut lines = str::from_utf8(bytes).ok()?.lines();
        let origin = lines.next()?.strip_prefix("origin ")?.to_owned();
        let taken_ms = lines.next()?.strip_prefix("taken-ms ")?.parse().ok()?;
        let version = |line: &str| {
            let (fingerprint, last_generation) = line.strip_prefix("file ")?.split_once(' ')?;
            Some(Version {
                fingerprint: u64::from_str_radix(fingerprint, 16).ok()?,
                last_generation: last_generation.parse().ok()?,
            })
        };
        let versions = lines.map(version).collect::<Option<_>>()?;
        Some(Self {
            origin,
            taken_ms,
            versions,
        })
    }

    pub fn write(&self, folder: &Folder) -> Result<(), DiskError> {
        let mut text = format!("origin {}\ntaken-ms {}\n", self.origin, self.taken_ms);
        for version in &self.versions {
            let (fingerprint, generation) = (version.fingerprint, version.last_generation);
            let _ = writeln!(text, "file {fingerprint:016x} {generation}");
        }
        Ok(folder.replace(NAME, text.as_bytes())?)
    }

    /// `None` if `log` has commands that the tool did not put there.
    pub fn recognise(self, mut log: Checked) -> Option<Held> {
        let version = |file: &Piece| {
            let fingerprint = fingerprint(file.substance());
            (self.versions.iter()).find(|version| version.fingerprint == fingerprint)
        };
        let known = log.files.iter().map_while(version);
        // Empty files are alike, so only all of them together tell the new log from the old.
        let last_generation = known.clone().map(|known| known.last_generation).max()?;
        let extras = log.files.split_off(known.count());
        let is_unused = |file: &Piece| {
            let opening = file.header.map(|header| header.opening());
            file.substance() == opening.unwrap_or_default()
        };
        extras.iter().all(is_unused).then_some(Held {
            log,
            extras,
            last_generation,
            origin: self.origin,
            taken_ms: self.taken_ms,
        })
    }
}
