//! What `rdbtool` and `aoftool` share: inputs and outputs, filters, reports, progress and safe text.

mod account;
pub mod convert;
mod destination;
pub mod dump;
mod expiry;
mod failure;
mod filter;
mod input;
pub mod json_text;
mod manuals;
mod progress;
pub mod rebuild;
pub mod remote;
mod report;
mod resident;
mod text;
mod time;

pub use account::add_account;
pub use destination::{Content, Destination};
pub use expiry::{ExpiryChange, ExpiryEdit};
pub use failure::Failure;
pub use filter::{Filter, Selection};
pub use holdfast_durable::snapshot::RdbWriter;
pub use holdfast_format::rdb::{Feature, Target};
pub use input::{is_pipe_name, read_input, spool, spool_failure};
pub use manuals::{Manuals, write_manuals};
pub use progress::{following, with_progress};
pub use report::{OutputOptions, Report, Task, Verdict, help_with, help_with_statuses};
pub use serde_json::{self, json};
pub use text::{counted, safe_file_name, safe_path, safe_text, shell_word, size_text};
pub use time::{now_ms, parse_time, time_text};

/// How many threads a tool should use.
pub fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
