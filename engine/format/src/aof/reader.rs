//! Reads the commands of one file. It changes nothing: repair is someone else's step.
//!
//! A file is Holdfast's frames, a stock server's bare commands, or the first followed by the
//! second. No command of a frame is handed out before the whole frame has passed its checksum, and
//! no command of a transaction before its EXEC has been seen.

use super::batch::Batch;
use super::lines::{
    FRAME_TAG_STEM, FileHeader, FileId, FrameHeader, FrameKind, StreamMark, frame_checksum,
};
use super::{Flaw, tail};
use crate::number::parse_i64;

/// What follows the last good command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tail {
    #[default]
    Clean,
    /// Bytes that a crash in the middle of a write explains.
    Torn(Flaw),
    /// Damage to bytes that had been written completely.
    Corrupt { offset: usize, flaw: Flaw },
}

/// What reading a file to its end showed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    pub tail: Tail,
    /// Where the tail starts.
    pub good_len: usize,
    /// Where the last good command ends.
    pub commands_end: usize,
    /// How much of the file its own frames say was synced.
    pub vouched_len: usize,
    /// Whether the last good frame is a seal.
    pub sealed: bool,
    /// Whether a stock server wrote the file, or added to it.
    pub unframed: bool,
    pub frames: u64,
    pub last_time_ms: Option<i64>,
    /// Where the replication stream stands after the last good command, if the file says.
    pub stream: Option<StreamMark>,
}

enum Place {
    BetweenFrames(FileId),
    InFrame { file: FileId, end: usize },
    Unframed,
    End,
}

/// The MULTI whose EXEC has not come yet.
#[derive(Clone, Copy)]
struct OpenTransaction {
    offset: usize,
    commands_end: usize,
    batch_len: usize,
}

pub struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
    /// What to add to `at` to get the offset that a frame there should state. It wraps.
    shift: u64,
    header: Option<FileHeader>,
    place: Place,
    open: Option<OpenTransaction>,
    ending: Ending,
}

impl<'a> Reader<'a> {
    /// Reads `bytes` from `start`, which is past the RDB if the file opens with one.
    pub fn new(bytes: &'a [u8], start: usize) -> Self {
        let mut reader = Self::at(bytes, start);
        match FileHeader::read(&bytes[start..]) {
            Ok(Some((header, len))) => {
                reader.header = Some(header);
                reader.place = Place::BetweenFrames(header.id);
                reader.at += len;
            }
            Ok(None) => reader.ending.unframed = true,
            Err(flaw) => reader.stop_corrupt(flaw),
        }
        reader
    }

    /// Reads on from a frame of `file` that lies at `start` and was written at `offset`.
    pub fn resume(bytes: &'a [u8], start: usize, file: FileId, offset: u64) -> Self {
        Self {
            shift: offset.wrapping_sub(start as u64),
            place: Place::BetweenFrames(file),
            ..Self::at(bytes, start)
        }
    }

    /// Reads what has been added to a file since reading it came to `ending`.
    pub fn after(bytes: &'a [u8], header: Option<FileHeader>, ending: Ending) -> Self {
        let framed = header.filter(|_| !ending.unframed);
        Self {
            header,
            place: framed.map_or(Place::Unframed, |header| Place::BetweenFrames(header.id)),
            ending,
            ..Self::at(bytes, ending.good_len)
        }
    }

    /// Reads bare commands from `start`.
    pub(super) fn at(bytes: &'a [u8], start: usize) -> Self {
        Self {
            bytes,
            at: start,
            shift: 0,
            header: None,
            place: Place::Unframed,
            open: None,
            ending: Ending {
                commands_end: start,
                ..Ending::default()
            },
        }
    }

    /// The file's header, unless a stock server started the file.
    pub fn header(&self) -> Option<FileHeader> {
        self.header
    }

    pub fn offset(&self) -> usize {
        self.at
    }

    /// Replaces `batch` with about `count` further commands. False once there are none.
    pub fn fill(&mut self, batch: &mut Batch<'a>, count: usize) -> bool {
        batch.truncate(0);
        while batch.len() < count || self.open.is_some() {
            match self.place {
                Place::InFrame { file, end } if self.at == end && self.open.is_none() => {
                    self.place = Place::BetweenFrames(file);
                }
                Place::InFrame { end, .. } => {
                    if let Err(flaw) = self.read_command(batch, end) {
                        self.stop_corrupt(flaw);
                    }
                }
                Place::BetweenFrames(file) => self.read_frame_header(file),
                Place::Unframed => self.read_unframed(batch),
                Place::End => break,
            }
        }
        if let Some(open) = self.open.take() {
            batch.truncate(open.batch_len);
        }
        !batch.is_empty()
    }

    /// Reads whatever is left, and says how the file ends.
    pub fn finish(mut self) -> Ending {
        let mut batch = Batch::default();
        while self.fill(&mut batch, 64) {}
        self.ending
    }

    #[inline]
    fn read_command(&mut self, batch: &mut Batch<'a>, end: usize) -> Result<(), Flaw> {
        let before = OpenTransaction {
            offset: self.at,
            commands_end: self.ending.commands_end,
            batch_len: batch.len(),
        };
        let parsed = batch.push(&self.bytes[self.at..end], self.at, self.ending.last_time_ms);
        let len = parsed.map_err(Flaw::NotACommand)?.ok_or(Flaw::CutShort)?;
        let bracket = batch.iter().next_back().filter(|last| last.is_bracket());
        if let Some(opens) = bracket.map(|bracket| bracket.is(b"multi")) {
            if opens == self.open.is_some() {
                batch.truncate(before.batch_len);
                return Err(Flaw::UnpairedTransaction);
            }
            self.open = opens.then_some(before);
        }
        self.at += len;
        self.ending.commands_end = self.at;
        Ok(())
    }

    fn read_frame_header(&mut self, file: FileId) {
        let rest = &self.bytes[self.at..];
        if rest.is_empty() && self.ending.frames > 0 {
            return self.stop(Tail::Clean);
        }
        let Some((header, header_len)) = FrameHeader::read(rest, file) else {
            return self.leave_frames(file, None, Flaw::FrameHeader);
        };
        if header.offset != (self.at as u64).wrapping_add(self.shift) {
            return self.stop_corrupt(Flaw::Displaced(header.offset));
        }
        let start = self.at + header_len;
        let body = start..start.saturating_add(header.len as usize);
        match self.bytes.get(body.clone()) {
            None => self.leave_frames(file, Some(body), Flaw::CutShort),
            Some(commands) if frame_checksum(commands) != header.checksum => {
                self.leave_frames(file, Some(body), Flaw::Checksum);
            }
            Some(_) => {
                self.ending.frames += 1;
                self.ending.vouched_len = self.at.min(header.synced as usize);
                self.ending.sealed = header.kind == FrameKind::Seal;
                self.ending.last_time_ms = Some(header.time_ms);
                self.ending.stream = header.stream;
                self.at = start;
                let end = body.end;
                self.place = Place::InFrame { file, end };
            }
        }
    }

    /// No good frame starts here. `body` is where its commands should be, if its header is intact.
    #[cold]
    fn leave_frames(&mut self, file: FileId, body: Option<std::ops::Range<usize>>, flaw: Flaw) {
        // A file is synced with its first frame before any manifest lists it.
        if self.ending.frames == 0 {
            return self.stop_corrupt(flaw);
        }
        match tail::after_frames(self.bytes, self.at, body, file) {
            tail::Verdict::Torn => self.stop(Tail::Torn(flaw)),
            tail::Verdict::Corrupt => self.stop_corrupt(flaw),
            tail::Verdict::StockCommandsFrom(offset) => {
                self.at = offset;
                self.place = Place::Unframed;
                (self.ending.unframed, self.ending.sealed) = (true, false);
                self.ending.stream = None;
                // The last frame's time says nothing of when these were written.
                self.ending.last_time_ms = None;
            }
        }
    }

    #[inline]
    fn read_unframed(&mut self, batch: &mut Batch<'a>) {
        let rest = &self.bytes[self.at..];
        let result = match rest.first() {
            None if self.open.is_none() => return self.stop(Tail::Clean),
            None => Err(Flaw::UnfinishedTransaction),
            // Frames never follow bare commands, so the line that should vouch for this is gone.
            Some(b'#') if rest.starts_with(FRAME_TAG_STEM) => {
                return self.stop_corrupt(match self.header {
                    Some(_) => Flaw::FrameHeader,
                    None => Flaw::FileHeader,
                });
            }
            Some(b'#') => self.read_annotation(rest),
            Some(_) => self.read_command(batch, self.bytes.len()),
        };
        match result {
            Ok(()) => {}
            Err(flaw @ Flaw::UnpairedTransaction) => self.stop_corrupt(flaw),
            Err(flaw) if tail::holds_a_later_command(rest) => self.stop_corrupt(flaw),
            Err(flaw) => self.stop(Tail::Torn(flaw)),
        }
    }

    fn read_annotation(&mut self, rest: &[u8]) -> Result<(), Flaw> {
        let line = &rest[..=memchr::memchr(b'\n', rest).ok_or(Flaw::CutShort)?];
        if let Some(seconds) = line
            .trim_ascii_end()
            .strip_prefix(b"#TS:")
            .and_then(parse_i64)
        {
            self.ending.last_time_ms = seconds.checked_mul(1000);
        }
        self.at += line.len();
        Ok(())
    }

    fn stop_corrupt(&mut self, flaw: Flaw) {
        let offset = self.at;
        self.stop(Tail::Corrupt { offset, flaw });
    }

    #[cold]
    fn stop(&mut self, tail: Tail) {
        self.ending.tail = tail;
        self.ending.good_len = self.at;
        if let Some(open) = self.open {
            (self.ending.good_len, self.ending.commands_end) = (open.offset, open.commands_end);
        }
        self.place = Place::End;
    }
}
