//! Values that travel as they are stored, in one `RESTORE`.

use holdfast_format::number::IntText;
use holdfast_format::rdb::stream::{DEFAULT_IDEMPOTENCY, Part};
use holdfast_format::rdb::{Cause, Encoding, Kind, RunningChecksum, Sink, Value};
use holdfast_format::resp::{write_array_header, write_bulk};

/// Smaller than the one size of listpack element that servers disagree about.
const LARGEST_COMPACT: u64 = 16_000;
const PIECE_BYTES: usize = 256 << 10;

/// A server that restores one value of a form restores them all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form {
    pub encoding: Encoding,
    /// What the value has that no command can make.
    pub rarity: Option<String>,
}

impl Form {
    /// A collection up to this size may be empty, which `RESTORE` refuses.
    pub(super) const SMALLEST: u64 = 16;

    /// `None` for a value that is better sent as commands. `size` is its plain size.
    pub(super) fn of(value: &Value<'_>, size: u64) -> Result<Option<Self>, Cause> {
        let encoding = value.encoding();
        let rarity = match value.kind() {
            Kind::Module => Some(format!("values of module type {}", value.module()?.name())),
            Kind::Array => Some("arrays".into()),
            Kind::Stream => stream_rarity(value)?,
            _ => None,
        };
        let is_compact = (Self::SMALLEST + 1..=LARGEST_COMPACT).contains(&size)
            && !matches!(value.kind(), Kind::String | Kind::Stream)
            && !encoding.has_field_expiry()
            // Servers refuse some sound zipmaps.
            && encoding != Encoding::HashZipmap;
        Ok((is_compact || rarity.is_some()).then_some(Self { encoding, rarity }))
    }
}

fn stream_rarity(value: &Value<'_>) -> Result<Option<String>, Cause> {
    let (mut has_released, mut has_idempotency) = (false, false);
    value.for_each_stream_part(|part| {
        match part {
            Part::Released(_) => has_released = true,
            Part::Produced { .. } => has_idempotency = true,
            Part::Idempotency { seconds, max_size } => {
                has_idempotency = (seconds, max_size) != DEFAULT_IDEMPOTENCY;
            }
            _ => {}
        }
        Ok::<_, Cause>(())
    })?;
    let rarity = match (has_released, has_idempotency) {
        (true, true) => Some("stream entries released by XNACK, and idempotency state"),
        (true, false) => Some("stream entries released by XNACK"),
        (false, true) => Some("stream idempotency state"),
        (false, false) => None,
    };
    Ok(rarity.map(String::from))
}

/// The oldest version that suits, so that the most servers take it. `ABSTTL` came with 9.
fn version_of(encoding: Encoding) -> u16 {
    match encoding {
        Encoding::HashListpack | Encoding::SortedSetListpack | Encoding::ListNodes => 10,
        Encoding::SetListpack => 11,
        Encoding::Stream4 => 13,
        Encoding::Stream5 | Encoding::Array => 14,
        _ => 9,
    }
}

/// A type byte, the value, a version and a checksum.
pub(super) fn payload_len(value: &Value<'_>) -> usize {
    1 + value.as_bytes().len() + 2 + 8
}

/// Writes the command for a value that has a [`Form`], without holding it whole.
pub fn write_restore(
    key: &[u8],
    value: &Value<'_>,
    expires_at: Option<i64>,
    replaces: bool,
    out: &mut impl Sink,
) {
    let options = [expires_at.map(|_| "ABSTTL"), replaces.then_some("REPLACE")];
    let options = options.iter().flatten();
    // Zero would mean never.
    let time = IntText::new(expires_at.map_or(0, |at| at.max(1)));
    let buffer = out.buffer();
    write_array_header(buffer, 4 + options.clone().count());
    for word in [b"RESTORE", key, time.as_bytes()] {
        write_bulk(buffer, word);
    }
    for part in [
        b"$",
        IntText::new(payload_len(value) as i64).as_bytes(),
        b"\r\n",
    ] {
        buffer.extend_from_slice(part);
    }
    let (encoding, mut checksum) = (value.encoding(), RunningChecksum::default());
    for part in [
        &[encoding.byte()],
        value.as_bytes(),
        &version_of(encoding).to_le_bytes(),
    ] {
        for piece in part.chunks(PIECE_BYTES) {
            checksum.update(piece);
            out.buffer().extend_from_slice(piece);
            out.relieve();
        }
    }
    out.buffer().extend(checksum.value().to_le_bytes());
    out.buffer().extend(b"\r\n");
    options.for_each(|option| write_bulk(out.buffer(), option.as_bytes()));
}
