//! The files that rewrites have replaced, kept so that a mistake can be undone.
//!
//! `history/` in the AOF's folder has one folder for each *generation*: a base and the incremental
//! files that followed it, with a manifest of their own. Each file may be packed as an LZ4 frame.
//!
//! Invariant: a numbered folder that has a manifest holds every file that the manifest lists, plain
//! or packed. Until then the live manifest lists the generation's files as retired.

mod entry;
mod errand;
mod generation;
mod keeper;
mod moves;
mod pack;
mod prune;
mod retired;
mod shelf;
mod stored;

pub use generation::Generation;
pub use keeper::HistoryStatus;
pub(crate) use keeper::Keeper;
pub use shelf::{Draft, History};
pub use stored::{PACKED_SUFFIX, Stored};
