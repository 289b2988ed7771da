//! Copies every record that can be loaded from a damaged RDB into a sound one.

mod copy;
#[cfg(test)]
mod tests;
mod walk;

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::AtomicU64;

use holdfast_format::rdb::{Family, Version};

use super::{Account, Loss, Output, OutputError, Reach, Reason};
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

/// Salvages the `bytes` of `file` into `output`, and sets `progress` to the bytes passed so far.
pub fn salvage_file(
    file: &Path,
    bytes: &[u8],
    output: &Output,
    progress: &AtomicU64,
) -> Result<(Salvaged, Account), OutputError> {
    let mut account = Account::default();
    let salvaged = output.write_file(|draft| {
        salvage(
            file,
            bytes,
            Reach::PastDamage,
            &mut draft.writer(),
            &mut account,
            progress,
        )
        .map_err(|error| OutputError::from(draft.error("write", error)))
    })?;
    Ok((salvaged, account))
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
    let unpacked = lz4::is_frame(bytes).then(|| lz4::unpack_what_can_be(bytes));
    let plain = unpacked.as_ref().map_or(bytes, |(frames, _)| &frames.plain);
    let (header, losses_before) = (Version::from_header(plain), account.losses.len());
    let version = header.clone().unwrap_or_else(|_| likely_version(plain));
    if let Err(cause) = &header {
        let span = 0..plain.len().min(Version::HEADER_BYTES);
        account.losses.push(Loss::new(
            file,
            span.clone(),
            LoadCause::from(cause.clone()),
        ));
        account.doubt(file, span, Reason::Version(version));
    }

    let copier = Copier::new(file, plain, version, out, account)?;
    let mut salvaged = Walk::new(plain, version, reach, copier).run(progress)?;
    salvaged.damaged |= header.is_err();
    if let Some((frames, error)) = unpacked {
        salvaged.length = salvaged.length.map(|_| frames.consumed());
        if let Some(error) = error {
            let loss = Loss::new(
                file,
                error.offset..error.offset,
                LoadCause::from(error.cause),
            );
            account.losses.insert(losses_before, loss);
            salvaged.damaged = true;
        }
    }
    Ok(salvaged)
}

/// The version to assume where the header cannot be read. Only the family affects reading.
fn likely_version(bytes: &[u8]) -> Version {
    const FIRST_FIELD: &[u8] = b"valkey-ver";
    let mut opening = bytes.windows(FIRST_FIELD.len()).take(64);
    match bytes.starts_with(b"VALKEY") || opening.any(|name| name == FIRST_FIELD) {
        true => Version {
            family: Family::Valkey,
            number: 80,
        },
        false => Version::PORTABLE,
    }
}
