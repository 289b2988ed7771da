//! Append-only files: plain RESP commands, with Holdfast's checksums in `#` lines that stock
//! servers skip. `docs/formats.md` describes the lines.

mod batch;
mod lines;
mod reader;
mod tail;
#[cfg(test)]
mod tests;

pub use batch::{Batch, Logged};
pub(crate) use lines::FILE_TAG;
pub use lines::{
    FORMAT_VERSION, FileHeader, FileId, FrameHeader, FrameKind, Predecessor, StreamMark,
    frame_checksum,
};
pub use reader::{Ending, Reader, Tail};
pub use tail::next_command;

use crate::resp::ProtocolError;

/// How Holdfast spells the command that switches databases. Stock servers spell it in upper case
/// and send it before their first write, which is how their additions are told from damage.
pub const OWN_SELECT: &[u8] = b"select";

/// What is wrong at some point of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("the file ends in the middle of a write")]
    CutShort,
    #[error("a transaction has no EXEC")]
    UnfinishedTransaction,
    #[error("MULTI and EXEC do not pair up")]
    UnpairedTransaction,
    #[error("the bytes are not a command ({0})")]
    NotACommand(ProtocolError),
    #[error("the file's header is damaged")]
    FileHeader,
    #[error("the file has format version {0}, and this release reads up to {FORMAT_VERSION}")]
    NewerFormat(u64),
    #[error("a frame's header is damaged or missing")]
    FrameHeader,
    #[error("a frame that belongs at offset {0} is here, so bytes were added or removed")]
    Displaced(u64),
    #[error("a frame's commands do not match its checksum")]
    Checksum,
}
