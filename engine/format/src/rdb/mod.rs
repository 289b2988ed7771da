//! The RDB format: one decoder and one encoder for servers, tools and `DUMP`.
//!
//! Reading has three depths, and each costs only when asked for. A [`Decoder`] finds where records
//! start and end. A [`Value`] yields its elements one at a time, checking what it unpacks. A
//! [`Validator`] also checks what spans elements: uniqueness, order and cross-references.

pub mod array;
mod checksum;
mod chunk;
mod decoder;
pub mod dump;
mod encoder;
mod error;
mod legacy;
pub mod module;
mod reader;
pub mod resync;
mod size;
pub mod stream;
mod target;
#[cfg(test)]
mod tests;
mod transcode;
mod validate;
mod value;
mod version;

pub use checksum::{RunningChecksum, checksum};
pub use chunk::ChunkMark;
pub use decoder::{Attributes, Decoder, Directive, KeyRecord, Record};
pub use encoder::{Encoder, Sink};
pub use error::{Cause, Error};
pub use reader::RawString;
pub use target::{Feature, Features, Target};
pub use transcode::{Dialect, FieldEdit, Transcoder};
pub use validate::{EntryCheck, Validator};
pub use value::{Item, ListNode, Scratch, Value};
pub use version::{Encoding, Family, Kind, Version};
