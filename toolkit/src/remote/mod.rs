//! A Redis-compatible server as a tool's output: reaching it, and sending it commands or a dump.

mod address;
mod conflicts;
mod connection;
mod framer;
mod link;
mod pipeline;
mod probe;
mod replay;
mod sending;
mod tls;

pub use address::Address;
pub use connection::{Connection, ServerOptions};
pub use framer::Sent;
pub use pipeline::Pipe;
pub use replay::{Replay, Replayed};
pub use sending::{Sending, report_of};
