//! Streams to and from RDB values, and as commands.

mod commands;
mod read;
mod write;

pub use commands::{for_each_stream_command, groups_payload, set_counters};
pub(super) use read::read_stream;
pub use read::{Outline, read_outline};
pub(super) use write::write_stream;

/// How RDB says that a consumer has never been given an entry.
const NEVER_ACTIVE: i64 = -1;
