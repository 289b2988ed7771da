//! Writes records. The caller chooses the encodings; this knows their bytes.

use super::reader::prefix;
use super::value::{NODE_BARE, NODE_LISTPACK};
use super::version::opcode;
use super::{Attributes, Encoding, RawString, Version};
use crate::listpack::Element;
use crate::lzf::Compressor;
use crate::number::parse_i64;
use crate::stream_id::Id;

/// Shorter strings seldom shrink.
const MIN_COMPRESSED_BYTES: usize = 21;
/// Longer strings are written in pieces of this size, so that a sink need not hold one whole.
const PIECE_BYTES: usize = 4 << 20;

/// Where encoded bytes go. A sink that can fail keeps the error for its owner to collect.
pub trait Sink {
    /// The bytes not yet passed on, which the encoder appends to.
    fn buffer(&mut self) -> &mut Vec<u8>;
    /// Called after each string or piece of one: a chance to empty the buffer.
    fn relieve(&mut self) {}
    /// Called during long work that produces no bytes yet.
    fn still_working(&mut self) {}
}

impl Sink for Vec<u8> {
    fn buffer(&mut self) -> &mut Vec<u8> {
        self
    }
}

impl<S: Sink> Sink for &mut S {
    #[inline]
    fn buffer(&mut self) -> &mut Vec<u8> {
        S::buffer(self)
    }

    #[inline]
    fn relieve(&mut self) {
        S::relieve(self);
    }

    fn still_working(&mut self) {
        S::still_working(self);
    }
}

pub struct Encoder<S> {
    pub sink: S,
    compressor: Option<Compressor>,
}

impl<S: Sink> Encoder<S> {
    /// With `compress`, strings are stored as LZF wherever that is shorter.
    pub fn new(sink: S, compress: bool) -> Self {
        Self {
            sink,
            compressor: compress.then(Compressor::default),
        }
    }

    /// Runs `work` with an encoder into another sink, which borrows this one's compressor.
    #[inline]
    pub fn lend<T: Sink, R>(&mut self, sink: T, work: impl FnOnce(&mut Encoder<T>) -> R) -> R {
        let compressor = self.compressor.take();
        let mut borrower = Encoder { sink, compressor };
        let outcome = work(&mut borrower);
        self.compressor = borrower.compressor;
        outcome
    }

    pub fn header(&mut self, version: Version) {
        self.raw(version.to_string().as_bytes());
    }

    pub fn aux(&mut self, name: &[u8], value: &[u8]) {
        self.byte(opcode::AUX);
        self.string(name);
        self.string(value);
    }

    /// A function library, as its whole source.
    pub fn function(&mut self, source: &[u8]) {
        self.byte(opcode::FUNCTION);
        self.string(source);
    }

    pub fn module_aux(&mut self, stored: &[u8]) {
        self.byte(opcode::MODULE_AUX);
        self.encoded(stored);
    }

    /// Goes between a key's attributes and its type byte, in Redis's files alone.
    pub fn key_metadata(&mut self, stored: &[u8]) {
        self.byte(opcode::DIALECT);
        self.encoded(stored);
    }

    pub fn select(&mut self, db: u64) {
        self.byte(opcode::SELECT);
        self.length(db);
    }

    pub fn size_hint(&mut self, keys: u64, expiring: u64) {
        self.byte(opcode::SIZE_HINT);
        self.length(keys);
        self.length(expiring);
    }

    /// The last record, short of the eight little-endian bytes of checksum that must follow it.
    pub fn end(&mut self) {
        self.byte(opcode::END);
    }

    /// The opcodes that go before a key.
    #[inline]
    pub fn attributes(&mut self, attributes: &Attributes) {
        if let Some(time) = attributes.expires_at {
            self.byte(opcode::EXPIRY_MS);
            self.raw(&time.to_le_bytes());
        }
        if let Some(seconds) = attributes.idle_seconds {
            self.byte(opcode::IDLE);
            self.length(seconds);
        }
        if let Some(frequency) = attributes.frequency {
            self.raw(&[opcode::FREQUENCY, frequency]);
        }
    }

    /// The type byte, and the key unless this is a `DUMP` payload. The value must follow.
    #[inline]
    pub fn begin_value(&mut self, encoding: Encoding, key: Option<&[u8]>) {
        self.byte(encoding.byte());
        if let Some(key) = key {
            self.string(key);
        }
    }

    /// Bytes that are encoded already.
    #[inline]
    pub fn encoded(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(PIECE_BYTES) {
            self.raw(piece);
            self.sink.relieve();
        }
    }

    #[inline]
    pub fn length(&mut self, length: u64) {
        put_length(self.sink.buffer(), length);
    }

    pub fn score(&mut self, score: f64) {
        self.raw(&score.to_le_bytes());
    }

    /// Unix milliseconds, in eight bytes.
    pub fn time(&mut self, time: i64) {
        self.raw(&time.to_le_bytes());
    }

    /// An ID as pending lists hold it, in sixteen bytes.
    pub fn stream_id(&mut self, id: Id) {
        self.raw(&id.to_bytes());
        self.sink.relieve();
    }

    /// An ID as a stream's counters and groups hold it, in two lengths.
    pub fn stream_id_as_lengths(&mut self, id: Id) {
        self.length(id.ms);
        self.length(id.sequence);
    }

    /// A node of [`Encoding::ListNodes`] that holds a listpack.
    pub fn listpack_node(&mut self, listpack: &[u8]) {
        self.length(NODE_LISTPACK);
        self.string(listpack);
    }

    /// A node of [`Encoding::ListNodes`] that is one element.
    pub fn bare_node(&mut self, element: &[u8]) {
        self.length(NODE_BARE);
        self.string(element);
    }

    /// The string that is the decimal form of `number`.
    #[inline]
    pub fn integer(&mut self, number: i64) {
        if let Ok(number) = i8::try_from(number) {
            self.raw(&[prefix::INT_8, number.cast_unsigned()]);
        } else if let Ok(number) = i16::try_from(number) {
            self.byte(prefix::INT_16);
            self.raw(&number.to_le_bytes());
        } else if let Ok(number) = i32::try_from(number) {
            self.byte(prefix::INT_32);
            self.raw(&number.to_le_bytes());
        } else {
            self.plain(itoa::Buffer::new().format(number).as_bytes());
        }
        self.sink.relieve();
    }

    /// A string in its shortest form.
    #[inline]
    pub fn string(&mut self, bytes: &[u8]) {
        if bytes.len() >= MIN_COMPRESSED_BYTES {
            self.long_string(bytes);
        } else if let [b'0'..=b'9' | b'-', ..] = bytes
            && let Some(number) = parse_i64(bytes)
        {
            self.integer(number);
        } else {
            self.plain(bytes);
        }
        self.sink.relieve();
    }

    #[inline]
    pub fn element(&mut self, element: Element<'_>) {
        match element {
            Element::Int(number) => self.integer(number),
            Element::Bytes(bytes) => self.string(bytes),
        }
    }

    /// A string in the form that it has, neither packed nor unpacked.
    #[inline]
    pub fn stored_string(&mut self, string: RawString<'_>) {
        match string {
            RawString::Int(number) => self.integer(number.into()),
            RawString::Plain(bytes) => {
                self.length(bytes.len() as u64);
                self.encoded(bytes);
            }
            RawString::Packed { packed, length } => {
                put_packed_lengths(self.sink.buffer(), packed.len(), length);
                self.encoded(packed);
            }
        }
    }

    fn long_string(&mut self, bytes: &[u8]) {
        if bytes.len() > PIECE_BYTES {
            return self.string_in_pieces(bytes);
        }
        match self.compressor.as_mut().map(|lzf| lzf.compress(bytes)) {
            Some(packed) if is_worthwhile(packed.len(), bytes.len()) => {
                let buffer = self.sink.buffer();
                put_packed_lengths(buffer, packed.len(), bytes.len());
                buffer.extend_from_slice(packed);
            }
            _ => self.plain(bytes),
        }
    }

    /// The packed length comes first, so the pieces are compressed twice rather than kept.
    fn string_in_pieces(&mut self, bytes: &[u8]) {
        let Self { sink, compressor } = self;
        let packed_length = compressor.as_mut().map(|lzf| {
            let pieces = bytes.chunks(PIECE_BYTES).inspect(|_| sink.still_working());
            pieces.map(|piece| lzf.compress(piece).len()).sum()
        });
        let mut compressor = match packed_length {
            Some(packed) if is_worthwhile(packed, bytes.len()) => {
                put_packed_lengths(sink.buffer(), packed, bytes.len());
                compressor.as_mut()
            }
            _ => {
                put_length(sink.buffer(), bytes.len() as u64);
                None
            }
        };
        for piece in bytes.chunks(PIECE_BYTES) {
            let piece = compressor.as_mut().map_or(piece, |lzf| lzf.compress(piece));
            sink.buffer().extend_from_slice(piece);
            sink.relieve();
        }
    }

    #[inline]
    fn plain(&mut self, bytes: &[u8]) {
        self.length(bytes.len() as u64);
        self.raw(bytes);
    }

    #[inline]
    fn byte(&mut self, byte: u8) {
        self.sink.buffer().push(byte);
    }

    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        self.sink.buffer().extend_from_slice(bytes);
    }
}

/// Whether the saving pays for the longer prefix.
fn is_worthwhile(packed: usize, plain: usize) -> bool {
    packed + 4 <= plain
}

fn put_packed_lengths(buffer: &mut Vec<u8>, packed: usize, plain: usize) {
    buffer.push(prefix::LZF);
    put_length(buffer, packed as u64);
    put_length(buffer, plain as u64);
}

#[inline]
pub(super) fn put_length(buffer: &mut Vec<u8>, length: u64) {
    if length < 1 << 6 {
        buffer.push(length as u8);
    } else if length < 1 << 14 {
        buffer.extend([prefix::LENGTH_14 | (length >> 8) as u8, length as u8]);
    } else if let Ok(length) = u32::try_from(length) {
        buffer.push(prefix::LENGTH_32);
        buffer.extend(length.to_be_bytes());
    } else {
        buffer.push(prefix::LENGTH_64);
        buffer.extend(length.to_be_bytes());
    }
}
