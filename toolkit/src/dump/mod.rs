//! An RDB as a tool's input, and the ways through its keys in bounded memory.
//!
//! Every way checks the file's checksum, but only at its end: a command that cannot take back what
//! it does, such as sending to a server, calls [`Dump::verify`] first.

mod damaged;
mod key;
mod render;
mod walk;

use std::io::Write;
use std::path::{Path, PathBuf};

use holdfast_durable::disk::Contents;
use holdfast_durable::snapshot::{AuxField, Summary, lz4, read_aux, verify_rdb_with_progress};
use holdfast_format::rdb::{self, Decoder, Version};

use crate::input::{spool, spool_failure};
use crate::{Failure, Filter, read_input, shell_word, threads, with_progress};

pub use damaged::DamagedDump;
pub use key::{Found, Key, Stop};
pub use render::{Rendered, Spill};
pub use walk::Selected;

pub struct Dump {
    path: PathBuf,
    plain: Contents,
    pub version: Version,
    /// The fields before the first key.
    pub aux: Vec<AuxField>,
    /// The length of the input.
    pub stored_bytes: usize,
    /// How much of the input its LZ4 frames take, if it has any.
    pub lz4_bytes: Option<usize>,
}

impl Dump {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        Self::of(path, read_unless_aof(path)?)
    }

    /// `path` is only for messages.
    pub fn of(path: &Path, stored: Contents) -> Result<Self, Failure> {
        let damaged = |error| Failure::in_rdb(path, &error);
        let stored_bytes = stored.len();
        let (plain, lz4_bytes) = match lz4::is_frame(&stored) {
            true => unpack(path, &stored).map(|(plain, used)| (plain, Some(used)))?,
            false => (stored, None),
        };
        Ok(Self {
            path: path.to_owned(),
            version: Decoder::new(&plain).map_err(damaged)?.version(),
            aux: read_aux(&plain).map_err(damaged)?,
            plain,
            stored_bytes,
            lz4_bytes,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The RDB itself, out of any LZ4 frames.
    pub fn bytes(&self) -> &[u8] {
        &self.plain
    }

    pub fn aux_field(&self, name: &str) -> Option<&[u8]> {
        let field = self.aux.iter().find(|(each, _)| each == name.as_bytes());
        field.map(|(_, value)| &value[..])
    }

    pub fn written_at_ms(&self) -> Option<i64> {
        written_at_ms(&self.aux)
    }

    pub fn select<'a>(&'a self, filter: &'a Filter) -> Result<Selected<'a>, Failure> {
        Ok(Selected {
            dump: self,
            selection: filter.resolve(self.written_at_ms())?,
        })
    }

    /// Checks the checksum, every value's structure, and that no key repeats.
    pub fn verify(&self) -> Result<Summary, Failure> {
        let summary = with_progress(self.plain.len() as u64, |progress| {
            verify_rdb_with_progress(&self.plain, threads(), progress)
        });
        let summary = summary.map_err(|error| self.damaged(&error))?;
        self.check_end(summary.length)?;
        Ok(summary)
    }

    /// The bytes of the input that follow an RDB of this length.
    pub fn trailing_bytes(&self, length: usize) -> usize {
        self.stored_bytes - self.lz4_bytes.unwrap_or(length)
    }

    pub fn damaged(&self, error: &rdb::Error) -> Failure {
        Failure::in_rdb(&self.path, error)
    }

    /// Commands after the RDB would change its keys, and a server refuses more inside LZ4.
    fn check_end(&self, length: usize) -> Result<(), Failure> {
        let rest = &self.plain[length..];
        if self.lz4_bytes.is_some() && !rest.is_empty() {
            Err(self.damaged(&rdb::Error::at(length, lz4::OVERFULL)))
        } else if starts_like_a_log(rest) {
            Err(for_aoftool(&self.path, "an AOF that starts with an RDB"))
        } else {
            Ok(())
        }
    }
}

fn written_at_ms(aux: &[AuxField]) -> Option<i64> {
    let (_, seconds) = aux.iter().find(|(name, _)| name == b"ctime")?;
    holdfast_format::number::parse_i64(seconds)?.checked_mul(1000)
}

/// The RDB in some LZ4 frames, and the bytes that the frames take.
fn unpack(path: &Path, stored: &[u8]) -> Result<(Contents, usize), Failure> {
    let damaged = |error| Failure::in_rdb(path, &error);
    let mut frames = lz4::Frames::new(stored);
    let plain = spool(|file| {
        while frames.plain.len() < Version::HEADER_BYTES && frames.unpack_more().map_err(damaged)? {
        }
        // Some other archive is not unpacked in vain.
        Decoder::new(&frames.plain).map_err(damaged)?;
        loop {
            file.write_all(&frames.plain).map_err(spool_failure)?;
            frames.pass_on();
            if !frames.unpack_more().map_err(damaged)? {
                return Ok(());
            }
        }
    })?;
    Ok((plain, frames.consumed()))
}

/// The input's bytes, unless it is plainly one for `aoftool`.
pub fn read_unless_aof(path: &Path) -> Result<Contents, Failure> {
    if path.is_dir() {
        return Err(for_aoftool(path, "a folder, perhaps of an AOF"));
    }
    let bytes = read_input(path)?;
    // One damaged byte can make `REDIS` start like a comment.
    if starts_like_a_log(&bytes) && !bytes[1..].starts_with(b"EDIS") {
        Err(for_aoftool(path, "an AOF"))
    } else if bytes.starts_with(b"file ") {
        Err(for_aoftool(path, "the manifest of an AOF"))
    } else {
        Ok(bytes)
    }
}

/// Whether `bytes` start with a command or an annotation.
pub fn starts_like_a_log(bytes: &[u8]) -> bool {
    matches!(bytes, [b'*', b'1'..=b'9', ..] | [b'#', ..])
}

fn for_aoftool(path: &Path, what: &str) -> Failure {
    let word = shell_word(path);
    Failure::about(
        path,
        format_args!("this is {what}: check it with `aoftool verify {word}`"),
    )
}
