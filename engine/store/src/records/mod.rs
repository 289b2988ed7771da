//! Values to and from the forms that files hold: RDB records, `DUMP` payloads and commands.
//!
//! Whatever is written here loads on Redis 7.2 and later and on Valkey, apart from field expiry.

mod batch;
mod commands;
mod field_expiry;
mod read;
mod stream;
mod write;

pub use batch::Batch;
pub use commands::{write_commands, write_expiry_commands};
pub use field_expiry::{expire_fields, for_each_expiry_command};
pub use read::{Refusal, read_entry};
pub use stream::{Outline, for_each_stream_command, groups_payload, read_outline, set_counters};
pub use write::{dump_payload, portable_payload, write_portable_value, write_value};
