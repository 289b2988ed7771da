//! Ziplists, for servers from before listpacks.

use crate::listpack::Element;
use crate::rdb::legacy::{END, WIDE};

/// The total size, the offset of the last entry, and the count.
const HEADER_BYTES: usize = 10;

#[derive(Default)]
pub(super) struct ZiplistBuilder(Vec<u8>);

impl ZiplistBuilder {
    /// The caller keeps the elements below 65,535 and their size below 4 GiB.
    pub fn of<'e>(&mut self, elements: impl IntoIterator<Item = Element<'e>>) -> &[u8] {
        let bytes = &mut self.0;
        bytes.clear();
        bytes.resize(HEADER_BYTES, 0);
        let (mut last_entry, mut count) = (HEADER_BYTES, 0_u16);
        for element in elements {
            let previous_size = bytes.len() - last_entry;
            (last_entry, count) = (bytes.len(), count + 1);
            if previous_size < usize::from(WIDE) {
                bytes.push(previous_size as u8);
            } else {
                bytes.push(WIDE);
                bytes.extend((previous_size as u32).to_le_bytes());
            }
            match element.canonical() {
                Element::Int(number) => put_integer(bytes, number),
                Element::Bytes(text) => put_string(bytes, text),
            }
        }
        bytes.push(END);
        let size = bytes.len() as u32;
        bytes[..4].copy_from_slice(&size.to_le_bytes());
        bytes[4..8].copy_from_slice(&(last_entry as u32).to_le_bytes());
        bytes[8..HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
        bytes
    }
}

fn put_integer(bytes: &mut Vec<u8>, number: i64) {
    let (tag, width) = match number {
        0..=12 => (0xF1 + number as u8, 0),
        -0x80..=0x7F => (0xFE, 1),
        -0x8000..=0x7FFF => (0xC0, 2),
        -0x80_0000..=0x7F_FFFF => (0xF0, 3),
        -0x8000_0000..=0x7FFF_FFFF => (0xD0, 4),
        _ => (0xE0, 8),
    };
    bytes.push(tag);
    bytes.extend_from_slice(&number.to_le_bytes()[..width]);
}

/// Its length is written as an RDB's.
fn put_string(bytes: &mut Vec<u8>, text: &[u8]) {
    crate::rdb::encoder::put_length(bytes, text.len() as u64);
    bytes.extend_from_slice(text);
}
