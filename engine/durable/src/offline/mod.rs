//! What `aoftool` and `rdbtool` do, with the server's own readers and no server.
//!
//! Nothing here changes its input.

mod account;
mod backup;
mod data_folder;
mod locate;
mod output;
mod repair;
mod salvage;
pub mod timeline;
mod verify;

use holdfast_commands::Engine;
use holdfast_store::Store;

pub use account::{Account, Doubt, Loss, LossCause, Reason};
pub use backup::{BackedUp, BackupError, BackupOptions, Gap, Objection, backup};
pub use data_folder::databases_needed;
pub use locate::{Aof, LocateError};
pub use output::{Output, OutputError};
pub use repair::{RepairError, Repaired, repair};
pub use salvage::{Choice, Rescue, Salvaged, salvage};
pub use verify::{Depth, Verified, verify_aof, verify_history};

/// The most that a server's `databases` setting allows, since a tool cannot know what it was.
const DATABASES: usize = 1 << 16;

/// How far into damaged data to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// What is kept is the data as it was at some moment, or part of that.
    FirstDamage,
    /// What is kept has holes.
    PastDamage,
}

fn empty_engine() -> Engine {
    Engine::new(Store::new(DATABASES))
}
