//! Ziplists and zipmaps, the compact encodings before Redis 7. This reads them.

use super::Cause;
use super::reader::Reader;
use crate::listpack::Element;

pub(super) const END: u8 = 0xFF;
/// In place of a one-byte length: four little-endian bytes follow.
pub(super) const WIDE: u8 = 0xFE;

fn short_or_wide(reader: &mut Reader<'_>) -> Result<u64, Cause> {
    match reader.byte()? {
        END => Err(Cause::Truncated),
        WIDE => Ok(u32::from_le_bytes(reader.array()?).into()),
        short => Ok(short.into()),
    }
}

/// The elements of a ziplist, after checking all of it.
pub fn ziplist(bytes: &[u8]) -> Result<impl Iterator<Item = Element<'_>>, Cause> {
    let mut body = check_ziplist(bytes).map_err(|_| Cause::Invalid("ziplist"))?;
    Ok(std::iter::from_fn(move || {
        Some(ziplist_entry(&mut body).ok()?.1)
    }))
}

fn check_ziplist(bytes: &[u8]) -> Result<Reader<'_>, Cause> {
    let mut reader = Reader(bytes.strip_suffix(&[END]).ok_or(Cause::Truncated)?);
    let size = u32::from_le_bytes(reader.array()?) as usize;
    let last_entry = u32::from_le_bytes(reader.array()?) as usize;
    let stated_count = u16::from_le_bytes(reader.array()?);
    let body = reader;
    let (mut count, mut previous_size, mut linked) = (0, 0, true);
    while !reader.0.is_empty() {
        let before = reader.0.len();
        linked &= ziplist_entry(&mut reader)?.0 == previous_size as u64;
        previous_size = before - reader.0.len();
        count += 1;
    }
    let counted = stated_count == u16::MAX || usize::from(stated_count) == count;
    let sized = size == bytes.len() && last_entry == size - 1 - previous_size;
    if linked && counted && sized {
        Ok(body)
    } else {
        Err(Cause::Truncated)
    }
}

/// The size that an entry gives for the one before it, and its element.
fn ziplist_entry<'a>(reader: &mut Reader<'a>) -> Result<(u64, Element<'a>), Cause> {
    let previous_size = short_or_wide(reader)?;
    let element = match *reader.0.first().ok_or(Cause::Truncated)? {
        ..=0x80 => {
            let length = reader.length()?;
            Element::Bytes(reader.take(length)?)
        }
        _ => Element::Int(match reader.byte()? {
            0xC0 => i16::from_le_bytes(reader.array()?).into(),
            0xD0 => i32::from_le_bytes(reader.array()?).into(),
            0xE0 => reader.i64()?,
            0xF0 => {
                let [low, middle, high] = reader.array()?;
                (i32::from_le_bytes([0, low, middle, high]) >> 8).into()
            }
            0xFE => i8::from_le_bytes(reader.array()?).into(),
            immediate @ 0xF1..=0xFD => (immediate - 0xF1).into(),
            other => return Err(Cause::UnknownType(other)),
        }),
    };
    Ok((previous_size, element))
}

/// The fields and values of a zipmap in turn, after checking all of it.
pub fn zipmap(bytes: &[u8]) -> Result<impl Iterator<Item = Element<'_>>, Cause> {
    const INVALID: Cause = Cause::Invalid("zipmap");
    let [stated_count, body @ .., END] = bytes else {
        return Err(INVALID);
    };
    let (mut reader, mut count) = (Reader(body), 0);
    while !reader.0.is_empty() {
        zipmap_pair(&mut reader).map_err(|_| INVALID)?;
        count += 1;
    }
    if *stated_count != WIDE && usize::from(*stated_count) != count {
        return Err(INVALID);
    }
    let mut reader = Reader(body);
    let pairs = std::iter::from_fn(move || zipmap_pair(&mut reader).ok());
    Ok(pairs.flatten().map(Element::Bytes))
}

fn zipmap_pair<'a>(reader: &mut Reader<'a>) -> Result<[&'a [u8]; 2], Cause> {
    let length = short_or_wide(reader)?;
    let field = reader.take(length)?;
    let (length, unused) = (short_or_wide(reader)?, reader.byte()?);
    let value = reader.take(length)?;
    reader.take(unused.into())?;
    Ok([field, value])
}
