//! An RDB inside standard LZ4 frames, such that `lz4 -d` gives a stock file.

use std::io::{self, BufRead, Write};

use holdfast_format::rdb::{Cause, Error};
use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

const MAGIC: [u8; 4] = 0x184D_2204_u32.to_le_bytes();

pub const OVERFULL: Cause = Cause::Invalid("LZ4 frame: it holds more than the RDB");

pub fn is_frame(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

/// The plain length that the first frame's header gives, if it gives one.
pub fn declared_len(bytes: &[u8]) -> Option<u64> {
    const HAS_LEN: u8 = 1 << 3;
    let [flags, _, rest @ ..] = bytes.strip_prefix(&MAGIC)? else {
        return None;
    };
    let len = u64::from_le_bytes(*rest.first_chunk()?);
    (flags & HAS_LEN != 0).then_some(len)
}

pub fn encoder<W: Write>(out: W, checksum: bool) -> FrameEncoder<W> {
    let info = FrameInfo::new()
        .block_size(BlockSize::Max256KB)
        .content_checksum(checksum);
    FrameEncoder::with_frame_info(info, out)
}

/// What came of unpacking frames that may be damaged.
pub struct Unpacked {
    /// How much of the input the frames take.
    pub length: usize,
    pub first_error: Option<Error>,
}

/// Unpacks every block that can be read. Only writing can fail.
pub fn unpack_what_can_be(bytes: &[u8], out: &mut impl Write) -> io::Result<Unpacked> {
    let (mut frames, mut first_error) = (Frames::new(bytes), None);
    loop {
        let before = frames.consumed();
        let has_more = frames.unpack_more().unwrap_or_else(|error| {
            first_error.get_or_insert(error);
            frames.consumed() > before
        });
        out.write_all(&frames.plain)?;
        frames.pass_on();
        if !has_more {
            let length = frames.consumed();
            return Ok(Unpacked {
                length,
                first_error,
            });
        }
    }
}

/// Unpacks the frames at the start of some bytes.
pub struct Frames<'a> {
    decoder: FrameDecoder<&'a [u8]>,
    input_length: usize,
    pub plain: Vec<u8>,
    /// How many bytes came before `plain`.
    passed: usize,
}

impl<'a> Frames<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            decoder: FrameDecoder::new(bytes),
            input_length: bytes.len(),
            plain: Vec::new(),
            passed: 0,
        }
    }

    /// Empties `plain`, for a caller that has put it elsewhere.
    pub fn pass_on(&mut self) {
        self.passed += self.plain.len();
        self.plain.clear();
    }

    /// How much of the input has been used.
    pub fn consumed(&self) -> usize {
        self.input_length - self.decoder.get_ref().len()
    }

    /// Adds at least a quarter to `plain`, or returns false at the end of the last frame.
    pub fn unpack_more(&mut self) -> Result<bool, Error> {
        let target = self.plain.len() + self.plain.len() / 4;
        while self.plain.len() <= target {
            let offset = self.passed + self.plain.len();
            let block = self
                .decoder
                .fill_buf()
                .map_err(|error| match error.kind() {
                    io::ErrorKind::UnexpectedEof => Error::at(offset, Cause::Truncated),
                    _ => Error::at(offset, Cause::Invalid("LZ4 frame")),
                })?;
            let length = block.len();
            self.plain.extend_from_slice(block);
            self.decoder.consume(length);
            if length == 0 && !is_frame(self.decoder.get_ref()) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
