//! Data that only a module can interpret. Its items are tagged, so anyone can walk it.

use super::reader::Reader;
use super::{Cause, RawString};

const TAG_END: u64 = 0;
const TAG_UNSIGNED: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    Signed(i64),
    Unsigned(u64),
    Float(f32),
    Double(f64),
    String(RawString<'a>),
}

/// A module's value or auxiliary record.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    id: u64,
    items: &'a [u8],
    stored: &'a [u8],
}

impl<'a> Data<'a> {
    pub(super) fn read(reader: &mut Reader<'a>) -> Result<Self, Cause> {
        let before = reader.0;
        Ok(Self {
            id: reader.length()?,
            items: reader.span(skip_items)?,
            stored: &before[..before.len() - reader.0.len()],
        })
    }

    /// The ID and the items, as stored.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.stored
    }

    /// An auxiliary record's first item says whether it comes before or after the keys.
    pub(super) fn read_aux(reader: &mut Reader<'a>) -> Result<Self, Cause> {
        let data = Self::read(reader)?;
        match Reader(data.items).length()? {
            TAG_UNSIGNED => Ok(data),
            _ => Err(Cause::Invalid("module record")),
        }
    }

    /// Whether an auxiliary record is one that the module wrote after the keys.
    pub fn follows_keys(&self) -> bool {
        const AFTER_KEYS: u64 = 2;
        let mut reader = Reader(self.items);
        reader.length().and_then(|_tag| reader.length()) == Ok(AFTER_KEYS)
    }

    /// The nine-character name of the module's type.
    pub fn name(&self) -> String {
        const ALPHABET: &[u8; 64] =
            b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
        let letter = |place: u64| char::from(ALPHABET[(self.id >> (58 - 6 * place)) as usize % 64]);
        (0..9).map(letter).collect()
    }

    /// The module's own version of its layout.
    pub fn version(&self) -> u16 {
        (self.id % 1024) as u16
    }

    pub fn for_each_item<E: From<Cause>>(
        &self,
        visit: impl FnMut(Item<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        read_items(&mut Reader(self.items), visit)
    }

    /// Checks that every string unpacks.
    pub fn validate(&self) -> Result<(), Cause> {
        let mut buffer = Vec::new();
        self.for_each_item(|item| match item {
            Item::String(string) => string.bytes(&mut buffer).map(drop),
            _ => Ok(()),
        })
    }
}

fn read_items<'a, E: From<Cause>>(
    reader: &mut Reader<'a>,
    mut visit: impl FnMut(Item<'a>) -> Result<(), E>,
) -> Result<(), E> {
    loop {
        visit(match reader.length()? {
            TAG_END => return Ok(()),
            1 => Item::Signed(reader.length()?.cast_signed()),
            TAG_UNSIGNED => Item::Unsigned(reader.length()?),
            3 => Item::Float(f32::from_le_bytes(reader.array()?)),
            4 => Item::Double(f64::from_le_bytes(reader.array()?)),
            5 => Item::String(reader.string()?),
            _ => return Err(Cause::Invalid("module item").into()),
        })?;
    }
}

fn skip_items(reader: &mut Reader<'_>) -> Result<(), Cause> {
    read_items(reader, |_| Ok(()))
}

pub(super) fn skip_key_metadata(reader: &mut Reader<'_>) -> Result<(), Cause> {
    for _ in 0..reader.length()? {
        let _class: [u8; 4] = reader.array()?;
        skip_items(reader)?;
    }
    Ok(())
}
