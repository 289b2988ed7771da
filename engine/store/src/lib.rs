//! The keyspace and the value types. No I/O.

mod bulk;
mod db;
mod dict;
mod entry;
mod eviction;
mod fingerprint;
pub mod footprint;
pub mod hash;
mod key_hash;
mod key_spot;
mod libraries;
pub mod list;
mod overdue;
mod reaping;
pub mod records;
pub mod set;
mod stamps;
mod store;
pub mod stream;
mod thresholds;
mod value;
pub mod zset;

pub use bulk::{Malformed, with_prefetch};
pub use db::{Db, WrongType};
pub use dict::{Dict, PREFETCH_DISTANCE, Spot};
pub use entry::{Address, Entry, prefetch};
pub use eviction::{Among, EvictionSettings, Order, Policy, Usage};
pub use key_hash::KeyHash;
pub use key_spot::KeySpot;
pub use libraries::Libraries;
pub use overdue::{ExpiredFields, Need};
pub use reaping::{Backlog, Garbage, Receipt};
pub use stamps::Epoch;
pub use store::{Expiry, KeyspaceStats, Sighting, Store};
pub use thresholds::Thresholds;
pub use value::{Collection, RawString, Stored, Value, ValueRef};
