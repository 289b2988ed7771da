//! The command table and its handlers. No sockets and no files.

mod args;
mod call;
mod effects;
mod engine;
mod error;
mod event;
mod families;
#[cfg(test)]
mod harness;
mod host;
mod key_map;
mod keys;
mod multi_pop;
mod notices;
mod observers;
mod prefetch;
mod renames;
mod sample;
mod scan;
mod scripting;
mod session;
mod spec;
mod stats;
pub mod table;
#[cfg(test)]
mod tests;
mod timing;
mod waiters;
mod watches;
mod wide;

pub use args::{Args, FromArg, Keyword, Timeout};
pub use call::Call;
pub use effects::Effects;
pub use engine::{Context, Engine, Limits, Outcome};
pub use error::{CommandError, CommandResult, echo};
pub use event::{Event, EventClass, EventClasses};
pub use families::access::AclCommand;
pub use families::admin::HostCommand;
pub use families::memory::MemoryCommand;
pub use families::pubsub::{PubSubCommand, TopicKind};
pub use families::standalone::StandaloneCommand;
pub use families::supervision::{LatencyCommand, SlowLogCommand, SteeringCommand, TrackingCommand};
pub use host::{Host, HostCall, NoServer, Stage, Traced};
pub use keys::{Access, Find, KeySpec};
pub use notices::{Cause, Notice, Notices};
pub use observers::Observers;
pub use renames::{RenameError, Renames};
pub use scripting::{LibraryLoader, Scripting, library_header};
pub use session::{Origin, Session};
pub use spec::{Categories, Flags, Handler, Spec};
pub use stats::{CommandStats, Stats};
pub use table::Command;
pub use timing::{Histogram, Stopwatch};
pub use waiters::{Block, Ticket, Waiters};
