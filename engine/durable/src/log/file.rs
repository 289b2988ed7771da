//! The incremental file that frames are appended to.
//!
//! Invariant: `synced <= len`, and the first `len` bytes are whole frames. Anything beyond is the
//! start of the one frame in `unfinished`.

use holdfast_format::aof::{FileId, FrameHeader, FrameKind, StreamMark};

use crate::disk::{DiskError, OpenFile};

/// Room for frame headers, marks and a seal, on top of what commands ask for.
const HEADROOM: u64 = 4096;
/// How far ahead space is reserved at most, so that the system call is rare.
const RESERVE_AHEAD: u64 = 8 << 20;

pub struct LogFile {
    pub file: OpenFile,
    id: FileId,
    len: u64,
    synced: u64,
    /// Where the last frame with commands ends.
    commands_end: u64,
    /// The highest synced mark that a frame carries.
    vouched: u64,
    reserved: u64,
    /// Where a write that ran out of space stopped, and the rest of its frame.
    unfinished: Option<(u64, Vec<u8>)>,
    header_line: Vec<u8>,
}

impl LogFile {
    /// Continues a file whose `len` bytes are whole frames, all synced.
    pub fn resume(file: OpenFile, id: FileId, len: u64, commands_end: u64, vouched: u64) -> Self {
        Self {
            file,
            id,
            len,
            synced: len,
            commands_end,
            vouched,
            reserved: len,
            unfinished: None,
            header_line: Vec::new(),
        }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn commands_end(&self) -> u64 {
        self.commands_end
    }

    pub fn unsynced_bytes(&self) -> u64 {
        self.commands_end.saturating_sub(self.synced)
    }

    /// Records that a sync which began when the file had `len` bytes has succeeded.
    pub fn synced_to(&mut self, len: u64) {
        self.synced = self.synced.max(len);
    }

    /// Whether commands have been synced that no frame vouches for. Until one does, damage to them
    /// would pass for a torn tail.
    pub fn lacks_mark(&self) -> bool {
        self.vouched < self.commands_end && self.commands_end <= self.synced && !self.is_stalled()
    }

    /// Whether a frame is waiting for space.
    pub fn is_stalled(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Makes sure that `bytes` more of commands will fit on the disk.
    #[inline]
    pub fn reserve(&mut self, bytes: u64) -> Result<(), DiskError> {
        let needed = self.len + bytes + HEADROOM;
        if needed <= self.reserved {
            return Ok(());
        }
        self.reserve_more(needed)
    }

    #[cold]
    fn reserve_more(&mut self, needed: u64) -> Result<(), DiskError> {
        let from = self.reserved.max(self.len);
        // A small log should not sit on a large share of a small disk.
        let generous = needed + (needed / 4).clamp(HEADROOM * 16, RESERVE_AHEAD);
        self.reserved = match self.file.reserve(from, generous - from) {
            Ok(()) => generous,
            Err(_) => self.file.reserve(from, needed - from).map(|()| needed)?,
        };
        Ok(())
    }

    /// Appends a frame. If that fails for lack of space, `finish_frame` must complete it before
    /// anything else is appended.
    pub fn append(
        &mut self,
        kind: FrameKind,
        commands: &[u8],
        time_ms: i64,
        db: usize,
        stream: Option<StreamMark>,
    ) -> Result<(), DiskError> {
        debug_assert!(!self.is_stalled());
        let header = FrameHeader {
            kind,
            stream,
            ..FrameHeader::new(self.len, commands, time_ms, self.synced, db as u64)
        };
        self.header_line.clear();
        header.write(self.id, &mut self.header_line);
        self.vouched = self.synced;
        let parts = [&self.header_line[..], commands];
        let mut end = self.len;
        if !commands.is_empty() {
            self.commands_end = end + (self.header_line.len() + commands.len()) as u64;
        }
        if let Err(error) = self.file.write_parts(&mut end, parts) {
            let rest = parts.concat().split_off((end - self.len) as usize);
            self.unfinished = Some((end, rest));
            return Err(error);
        }
        self.len = end;
        Ok(())
    }

    /// Tries again to write the rest of a frame that ran out of space.
    pub fn finish_frame(&mut self) -> Result<(), DiskError> {
        if let Some((end, rest)) = &mut self.unfinished {
            let start = *end;
            let result = self.file.write_parts(end, [rest, &[]]);
            rest.drain(..(*end - start) as usize);
            result?;
            self.len = *end;
            self.unfinished = None;
        }
        Ok(())
    }

    /// Gives back the space reserved beyond the end.
    pub fn release_reserve(&mut self) -> Result<(), DiskError> {
        self.reserved = self.len;
        self.file.truncate(self.len)
    }
}
