//! The log, snapshots and recovery.
//!
//! `recover` turns a folder into a loaded engine and a `Persistence`, which then keeps the folder
//! in step with the engine. All of it reaches the world only through `Disk` and `Runtime`.

mod cushion;
pub mod disk;
pub mod files;
pub mod gate;
pub mod history;
mod log;
pub mod offline;
mod persistence;
pub mod recovery;
pub mod runtime;
mod settings;
pub mod snapshot;
mod sys;

pub use persistence::{JobError, JobStatus, Persistence, STREAM_DB_FIELD, Started, Status, When};
pub use recovery::{Progress, Refusal, recover};
pub use settings::{FsyncPolicy, HistorySettings, RecoverFrom, SavePoint, Settings};
pub use snapshot::Compression;
