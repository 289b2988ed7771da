//! Starts servers and talks to them, for tests and benchmarks.
//!
//! Everything here works alike on Holdfast, Redis and Valkey, and reports failure by panicking.
//!
//! ```no_run
//! use holdfast_testkit::{Launch, ReplyExt};
//!
//! let mut server = Launch::new("target/debug/holdfast").set("appendfsync", "everysec").start();
//! server.client().run_ok("SET greeting hello");
//! let before = server.state();
//! server.restart();
//! server.state().assert_same(&before, "after SIGKILL");
//! assert_eq!(server.client().run("GET greeting").text(), "hello");
//! ```

mod client;
mod folder;
mod peers;
mod port;
mod program;
mod replication;
mod reply;
mod server;
mod state;
mod stream;
mod tls;
mod wait;
mod writers;

pub use client::Client;
pub use folder::{Folder, files_under};
pub use holdfast_format::resp::Reply;
pub use nix::sys::signal::{Signal, kill};
pub use peers::{Product, fixture, project_root};
pub use port::ReservedPort;
pub use program::{run, run_merged};
pub use reply::ReplyExt;
pub use server::{Exit, Launch, Server, process_state};
pub use state::{Record, State, abridged};
pub use tls::Certificates;
pub use wait::{PATIENCE, wait_for, wait_until};
pub use writers::{Acknowledged, Writers};
