//! Runs the real engine, log, gate, snapshots and recovery on a simulated machine, and checks
//! after every crash that clients were told nothing that is no longer true.
//!
//! A story is a function of a `World`, and repeats exactly from the world's seed.

mod explore;
mod history;
mod host;
mod machine;
mod model;
mod operator;
mod random;
mod scenarios;
mod server;
mod workload;
mod world;

pub use explore::{Explorer, Failure, Tally, trace_of_seed};
pub use machine::{Crash, Landing, Machine, SyncSite};
pub use scenarios::{SCENARIOS, Scenario};
pub use world::{Checked, World};
