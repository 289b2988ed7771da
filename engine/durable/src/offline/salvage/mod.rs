//! Copies the intact records of a damaged RDB into a sound one.

mod copy;
#[cfg(test)]
mod tests;
mod walk;

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::AtomicU64;

use holdfast_format::rdb::{Cause, FieldEdit, KeyRecord, Target, Version};

use super::{Account, Loss, Reach, Reason};
use crate::snapshot::{LoadCause, lz4};
use copy::Copier;
use walk::Walk;

#[derive(Debug)]
pub struct Salvaged {
    /// The keys in the output, expired or not.
    pub keys: u64,
    /// Those of them that no checksum vouches for.
    pub unvouched_keys: u64,
    /// Whether any bytes were damaged, as opposed to sound but of no use to the server.
    pub damaged: bool,
    /// The bytes of the input that the RDB takes, if its end was reached.
    pub length: Option<usize>,
}

/// Whether the key of this name is wanted.
type Admits<'a> = &'a dyn Fn(&[u8], &KeyRecord<'_>) -> Result<bool, Cause>;

/// Which keys to copy, and how.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub admits: Admits<'a>,
    /// Applies to the expiry of keys as well as of fields.
    pub edit: Option<FieldEdit<'a>>,
    /// The time of writing to state, in place of the input's.
    pub written_at_ms: Option<i64>,
}

/// A salvage that is ready to run.
pub struct Rescue<'a> {
    file: &'a Path,
    plain: &'a [u8],
    frames: Option<&'a lz4::Unpacked>,
    reach: Reach,
    /// Without one, what the server can hold is copied.
    choice: Option<Choice<'a>>,
}

/// Writes to `out` an RDB that the server loads. Only writing can fail.
pub fn salvage(
    file: &Path,
    bytes: &[u8],
    reach: Reach,
    out: &mut dyn Write,
    account: &mut Account,
    progress: &AtomicU64,
) -> io::Result<Salvaged> {
    let mut unpacked = Vec::new();
    let frames = lz4::is_frame(bytes).then(|| lz4::unpack_what_can_be(bytes, &mut unpacked));
    let frames = frames.transpose()?;
    let rescue = Rescue {
        file,
        plain: if frames.is_some() { &unpacked } else { bytes },
        frames: frames.as_ref(),
        reach,
        choice: None,
    };
    rescue.run(out, account, progress)
}

impl<'a> Rescue<'a> {
    /// Of every chosen key, whether or not the server can hold it. No collection is held whole.
    /// `plain` is the RDB, out of any `frames`.
    pub fn of_everything(
        file: &'a Path,
        plain: &'a [u8],
        frames: Option<&'a lz4::Unpacked>,
        choice: Choice<'a>,
    ) -> Self {
        Self {
            file,
            plain,
            frames,
            reach: Reach::PastDamage,
            choice: Some(choice),
        }
    }

    /// Sets `progress` to the bytes passed so far. Only writing can fail.
    pub fn run(
        &self,
        out: &mut dyn Write,
        account: &mut Account,
        progress: &AtomicU64,
    ) -> io::Result<Salvaged> {
        let (file, plain) = (self.file, self.plain);
        let (header, losses_before) = (Version::from_header(plain), account.losses.len());
        let version = header.clone().unwrap_or_else(|_| likely_version(plain));
        if let Err(cause) = &header {
            let span = 0..plain.len().min(Version::HEADER_BYTES);
            let cause = LoadCause::from(cause.clone());
            account.losses.push(Loss::new(file, span.clone(), cause));
            account.doubt(file, span, Reason::Version(version));
        }

        let copier = Copier::new(file, plain, version, self.choice, out, account);
        let mut salvaged = Walk::new(plain, version, self.reach, copier).run(progress)?;
        salvaged.damaged |= header.is_err();
        if let Some(frames) = self.frames {
            salvaged.length = salvaged.length.map(|_| frames.length);
            if let Some(error) = &frames.first_error {
                let cause = LoadCause::from(error.cause.clone());
                let loss = Loss::new(file, error.offset..error.offset, cause);
                account.losses.insert(losses_before, loss);
                salvaged.damaged = true;
            }
        }
        Ok(salvaged)
    }
}

/// The version to assume where the header cannot be read. Only the family affects reading.
fn likely_version(bytes: &[u8]) -> Version {
    const FIRST_FIELD: &[u8] = b"valkey-ver";
    let mut opening = bytes.windows(FIRST_FIELD.len()).take(64);
    match bytes.starts_with(b"VALKEY") || opening.any(|name| name == FIRST_FIELD) {
        true => Target::Valkey9.version(),
        false => Version::PORTABLE,
    }
}
