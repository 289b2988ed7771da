//! Users' bytes as JSON: lossless, and harmless on a terminal.
//!
//! Text is a JSON string. Anything else is `{"base64":"…"}`, or as the name of a member, which must
//! be a string, `"$base64:…"`. `rdbtool import` is the inverse.

use std::io::{self, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use holdfast_format::listpack::Element;
use holdfast_format::rdb::Sink;
use serde::Serializer as _;
use serde_json::{Serializer, ser::Formatter};

use crate::dump::Spill;

pub const BINARY_NAME_PREFIX: &str = "$base64:";
/// Longer strings go through the writer, which passes them on in pieces.
const LONGEST_COPIED_AT_ONCE: usize = 64 << 10;

/// A line of JSON being written.
pub struct Line<'l, 's>(pub &'l mut Spill<'s>);

impl Line<'_, '_> {
    /// Punctuation, or other text that is JSON already.
    #[inline(always)]
    pub fn raw(&mut self, json: impl AsRef<[u8]>) -> &mut Self {
        self.0.buffer.extend_from_slice(json.as_ref());
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    /// A string that needs no escapes.
    #[inline(always)]
    pub fn quoted(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.raw("\"").raw(text).raw("\"")
    }

    /// Goes before each item of an array or object. `is_first` starts out true.
    #[inline(always)]
    pub fn separate(&mut self, is_first: &mut bool) -> &mut Self {
        self.0.relieve();
        match std::mem::take(is_first) {
            true => self,
            false => self.raw(","),
        }
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> io::Result<&mut Self> {
        if is_plain(bytes) {
            Ok(self.quoted(bytes))
        } else if is_printable(bytes) {
            Ok(self.printable(bytes))
        } else if let Some(text) = as_text(bytes) {
            self.escaped(text)
        } else {
            Ok(self.raw(r#"{"base64":""#).base64(&[bytes])?.raw(r#""}"#))
        }
    }

    #[inline]
    pub fn element(&mut self, element: Element<'_>) -> io::Result<&mut Self> {
        match element {
            Element::Int(number) => Ok(self.quoted(itoa::Buffer::new().format(number))),
            Element::Bytes(bytes) => self.bytes(bytes),
        }
    }

    /// The name of an object's member, and its colon.
    #[inline]
    pub fn name(&mut self, name: Element<'_>) -> io::Result<&mut Self> {
        match name {
            Element::Bytes(bytes) if bytes.starts_with(BINARY_NAME_PREFIX.as_bytes()) => {
                self.binary_name(bytes)
            }
            Element::Bytes(bytes) if is_plain(bytes) => Ok(self.quoted(bytes)),
            Element::Bytes(bytes) if as_text(bytes).is_none() => self.binary_name(bytes),
            _ => self.element(name),
        }
        .map(|line| line.raw(":"))
    }

    fn binary_name(&mut self, name: &[u8]) -> io::Result<&mut Self> {
        self.raw("\"").raw(BINARY_NAME_PREFIX);
        Ok(self.base64(&[name])?.raw("\""))
    }

    /// The pieces, joined, with no quotes around them.
    pub fn base64(&mut self, pieces: &[&[u8]]) -> io::Result<&mut Self> {
        {
            let mut encoder = EncoderWriter::new(&mut *self.0, &STANDARD);
            (pieces.iter()).try_for_each(|piece| encoder.write_all(piece))?;
            encoder.finish()?;
        }
        Ok(self)
    }

    /// Values are often JSON themselves, and need only their quotes escaped.
    fn printable(&mut self, text: &[u8]) -> &mut Self {
        let mut written = 0;
        self.raw("\"");
        for at in memchr::memchr2_iter(b'"', b'\\', text) {
            self.raw(&text[written..at]).raw("\\");
            written = at;
        }
        self.raw(&text[written..]).raw("\"")
    }

    fn escaped(&mut self, text: &str) -> io::Result<&mut Self> {
        Serializer::with_formatter(&mut *self.0, ForTerminals).serialize_str(text)?;
        Ok(self)
    }
}

/// A NUL marks a bitmap or the like, and would take six bytes as text.
fn as_text(bytes: &[u8]) -> Option<&str> {
    (str::from_utf8(bytes).ok()).filter(|text| !text.contains('\0'))
}

/// Whether `bytes` are few, and all printable ASCII.
fn is_printable(bytes: &[u8]) -> bool {
    let widest = || {
        bytes
            .iter()
            .fold(0, |most, byte| byte.wrapping_sub(b' ').max(most))
    };
    bytes.len() <= LONGEST_COPIED_AT_ONCE && widest() <= b'~' - b' '
}

/// Whether `bytes` are few, and all printable ASCII that needs no escape.
#[inline]
fn is_plain(bytes: &[u8]) -> bool {
    /// With no early exit, this is a few vector instructions.
    #[inline(always)]
    fn all_plain(bytes: &[u8]) -> bool {
        bytes.iter().fold(true, |plain, &byte| {
            plain & (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\')
        })
    }
    if let Some(last) = bytes.last_chunk::<16>() {
        let (blocks, _) = bytes.as_chunks::<16>();
        bytes.len() <= LONGEST_COPIED_AT_ONCE
            && all_plain(last)
            && blocks.iter().all(|block| all_plain(block))
    } else if let Some((first, last)) = bytes.first_chunk::<8>().zip(bytes.last_chunk::<8>()) {
        all_plain([*first, *last].as_flattened())
    } else {
        all_plain(bytes)
    }
}

/// Also escapes what JSON allows but a terminal obeys: DEL, C1, line separators and bidi controls.
struct ForTerminals;

impl Formatter for ForTerminals {
    #[inline]
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        let is_control = |(_, character): &(usize, char)| {
            matches!(character, '\u{7f}'..='\u{9f}' | '\u{61c}' | '\u{200e}' | '\u{200f}'
                | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
        };
        let (bytes, mut written) = (fragment.as_bytes(), 0);
        if bytes.iter().copied().max() >= Some(0x7f) {
            for (at, control) in fragment.char_indices().filter(is_control) {
                out.write_all(&bytes[written..at])?;
                write!(out, "\\u{:04x}", u32::from(control))?;
                written = at + control.len_utf8();
            }
        }
        out.write_all(&bytes[written..])
    }
}
