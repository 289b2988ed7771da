//! The `#` lines that open a file and each frame. Each ends with a checksum of itself.

use std::fmt;
use std::io::Write;
use std::num::NonZeroU64;

use crc_fast::CrcAlgorithm::Crc64Xz;

use super::{Flaw, OWN_SELECT};
use crate::replication::{ReplicationId, StreamPoint};
use crate::resp::write_command;

pub const FORMAT_VERSION: u64 = 1;

pub const FILE_TAG: &[u8] = b"#HOLDFAST ";
/// What the tags of frames and seals start with.
pub(super) const FRAME_TAG_STEM: &[u8] = b"#HF";
const COMMANDS_TAG: &[u8] = b"#HF ";
const SEAL_TAG: &[u8] = b"#HFSEAL ";

/// No line of ours is longer, and stock servers take up to 1023 bytes.
pub(super) const LONGEST_LINE: usize = 272;
const CHECK_DIGITS: usize = 16;

pub fn frame_checksum(commands: &[u8]) -> u64 {
    crc_fast::checksum(Crc64Xz, commands)
}

/// A file's random identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(NonZeroU64);

impl FileId {
    pub fn from_random(bits: u64) -> Self {
        Self(NonZeroU64::new(bits).unwrap_or(NonZeroU64::MIN))
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        NonZeroU64::new(number(text, 16)?).map(Self)
    }

    fn bits(id: Option<Self>) -> u64 {
        id.map_or(0, |id| id.0.get())
    }
}

impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

fn number(text: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(text).ok()?, radix).ok()
}

fn check_digits(text: &[u8], seed: u64) -> [u8; CHECK_DIGITS] {
    let check = frame_checksum(text) ^ seed;
    std::array::from_fn(|digit| b"0123456789abcdef"[(check >> (60 - 4 * digit)) as usize & 15])
}

fn write_line(out: &mut Vec<u8>, seed: u64, tag: &[u8], fields: fmt::Arguments<'_>) {
    let start = out.len();
    out.extend_from_slice(tag);
    write!(out, "{fields} ").expect("a Vec takes any write");
    let check = check_digits(&out[start..], seed);
    out.extend_from_slice(&check);
    out.extend_from_slice(b"\r\n");
}

/// The fields of the line at the start of `input`, if its checksum holds.
struct Line<'a> {
    fields: &'a [u8],
    len: usize,
}

impl<'a> Line<'a> {
    fn read(input: &'a [u8], seed: u64, tag: &[u8]) -> Option<Self> {
        input.strip_prefix(tag)?;
        let (text, check, len) = Self::split(input)?;
        let fields = text.strip_prefix(tag)?;
        (*check == check_digits(text, seed)).then_some(Self { fields, len })
    }

    /// The text of the first line, its check digits, and its whole length.
    fn split(input: &[u8]) -> Option<(&[u8], &[u8; CHECK_DIGITS], usize)> {
        let len = memchr::memchr(b'\n', &input[..input.len().min(LONGEST_LINE)])? + 1;
        let (text, check) = (input[..len].strip_suffix(b"\r\n")?).split_last_chunk()?;
        Some((text, check, len))
    }

    fn take_word(&mut self) -> Option<&'a [u8]> {
        let end = self.fields.iter().position(|&byte| byte == b' ')?;
        Some(&self.fields.split_off(..=end)?[..end])
    }

    fn take(&mut self, radix: u32) -> Option<u64> {
        number(self.take_word()?, radix)
    }

    fn take_id(&mut self) -> Option<Option<FileId>> {
        Some(NonZeroU64::new(self.take(16)?).map(FileId))
    }
}

/// The file that another continues, as it was at that moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Predecessor {
    /// `None` for a stock server's file.
    pub id: Option<FileId>,
    /// Zero if there was no such file.
    pub len: u64,
}

/// The first line of a file that Holdfast wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileHeader {
    pub id: FileId,
    /// The base whose snapshot was taken exactly where this file starts.
    pub base: Option<FileId>,
    pub after: Predecessor,
    pub created_ms: i64,
}

impl FileHeader {
    /// The header line and a first frame. A stock server cuts a torn file back to its last whole
    /// command, so that frame holds one, which keeps the header from being cut away.
    pub fn opening(&self) -> Vec<u8> {
        self.opening_at(0)
    }

    /// Like `opening`, where an RDB of `start` bytes comes first.
    pub fn opening_at(&self, start: u64) -> Vec<u8> {
        let mut out = Vec::new();
        let (base, after) = (FileId::bits(self.base), FileId::bits(self.after.id));
        let (id, len, created) = (self.id, self.after.len, self.created_ms.max(0));
        let fields = format_args!("{FORMAT_VERSION} {id} {base:x} {after:x} {len} {created}");
        write_line(&mut out, 0, FILE_TAG, fields);
        let mut commands = Vec::new();
        write_command(&mut commands, &[OWN_SELECT, b"0"]);
        FrameHeader::new(start + out.len() as u64, &commands, self.created_ms, 0, 0)
            .write(id, &mut out);
        out.append(&mut commands);
        out
    }

    /// The header at the start of `input` and its length, or `None` for a stock server's file.
    pub fn read(input: &[u8]) -> Result<Option<(Self, usize)>, Flaw> {
        if !input.starts_with(FILE_TAG) {
            return Ok(None);
        }
        let mut line = Line::read(input, 0, FILE_TAG).ok_or(Flaw::FileHeader)?;
        match line.take(10) {
            Some(FORMAT_VERSION) => {}
            Some(newer) => return Err(Flaw::NewerFormat(newer)),
            None => return Err(Flaw::FileHeader),
        }
        let header = Self::from_fields(&mut line).ok_or(Flaw::FileHeader)?;
        Ok(Some((header, line.len)))
    }

    fn from_fields(line: &mut Line<'_>) -> Option<Self> {
        Some(Self {
            id: line.take_id()??,
            base: line.take_id()?,
            after: Predecessor {
                id: line.take_id()?,
                len: line.take(10)?,
            },
            created_ms: line.take(10)?.try_into().ok()?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// Whole commands and whole transactions. With none, the frame only carries its synced mark.
    Commands,
    /// Written at a clean stop, at a rotation and at the end of a base. It holds no commands.
    Seal,
}

/// Where the replication stream stands after a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamMark {
    pub point: StreamPoint,
    /// If the frame's commands are bytes of the stream, as on a primary: how many more bytes lie
    /// between them and `point`.
    pub unlogged: Option<u64>,
}

impl StreamMark {
    fn from_fields(line: &mut Line<'_>) -> Option<Self> {
        let point = StreamPoint {
            id: ReplicationId::parse(line.take_word()?)?,
            offset: line.take(10)?,
            db: line.take(10)?,
        };
        let unlogged = line.take(10);
        Some(Self { point, unlogged })
    }
}

impl fmt::Display for StreamMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let StreamPoint { id, offset, db } = self.point;
        write!(f, "{id} {offset} {db}")?;
        self.unlogged.map_or(Ok(()), |bytes| write!(f, " {bytes}"))
    }
}

/// The line before each group of commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameHeader {
    pub kind: FrameKind,
    /// Where this line starts in its file.
    pub offset: u64,
    /// The length of the commands that follow it.
    pub len: u64,
    pub time_ms: i64,
    /// How much of the file was known to be on disk when the frame was written.
    pub synced: u64,
    /// The database selected where the frame starts, so that it can be read on its own.
    pub db: u64,
    pub checksum: u64,
    /// Only while the server takes part in replication.
    pub stream: Option<StreamMark>,
}

impl FrameHeader {
    pub fn new(offset: u64, commands: &[u8], time_ms: i64, synced: u64, db: u64) -> Self {
        Self {
            kind: FrameKind::Commands,
            offset,
            len: commands.len() as u64,
            time_ms: time_ms.max(0),
            synced,
            db,
            checksum: frame_checksum(commands),
            stream: None,
        }
    }

    /// The line's checksum is seeded with `file`, so a frame of another log never passes for one
    /// of this.
    pub fn write(&self, file: FileId, out: &mut Vec<u8>) {
        let tag = match self.kind {
            FrameKind::Commands => COMMANDS_TAG,
            FrameKind::Seal => SEAL_TAG,
        };
        let (offset, len, time, synced) = (self.offset, self.len, self.time_ms, self.synced);
        let (db, checksum) = (self.db, self.checksum);
        let fields = format_args!("{offset} {len} {time} {synced} {db} {checksum:x}");
        match self.stream {
            None => write_line(out, file.0.get(), tag, fields),
            Some(stream) => write_line(out, file.0.get(), tag, format_args!("{fields} {stream}")),
        }
    }

    /// The intact header of `file` at the start of `input`, and its length.
    pub fn read(input: &[u8], file: FileId) -> Option<(Self, usize)> {
        let (kind, tag) = match input.starts_with(SEAL_TAG) {
            true => (FrameKind::Seal, SEAL_TAG),
            false => (FrameKind::Commands, COMMANDS_TAG),
        };
        let mut line = Line::read(input, file.0.get(), tag)?;
        let header = Self {
            kind,
            offset: line.take(10)?,
            len: line.take(10)?,
            time_ms: line.take(10)?.try_into().ok()?,
            synced: line.take(10)?,
            db: line.take(10)?,
            checksum: line.take(16)?,
            stream: StreamMark::from_fields(&mut line),
        };
        Some((header, line.len))
    }

    /// The identity of a file whose first line is lost. Each header's checksum implies one, and
    /// the first that two neighbours agree on is taken.
    pub fn implied_file(input: &[u8]) -> Option<FileId> {
        let mut implied = memchr::memmem::find_iter(input, FRAME_TAG_STEM).filter_map(|at| {
            let (text, check, _) = Line::split(&input[at..])?;
            NonZeroU64::new(number(check, 16)? ^ frame_checksum(text))
        });
        let mut before = None;
        implied
            .find(|&id| before.replace(id) == Some(id))
            .map(FileId)
    }

    /// Every intact header of `file` in `input`, wherever it lies, with where it starts.
    pub fn find_all(input: &[u8], file: FileId) -> impl Iterator<Item = (usize, Self)> {
        memchr::memmem::find_iter(input, FRAME_TAG_STEM)
            .filter_map(move |at| Some((at, Self::read(&input[at..], file)?.0)))
    }
}
