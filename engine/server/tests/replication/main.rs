//! Replication between Holdfast servers. Pairings with stock servers and Sentinel are in `interop`.

mod acks;
mod restart;
mod roles;
mod safety;
mod stream;

use holdfast_testkit::{Launch, Server, Writers};

fn holdfast() -> Launch {
    Launch::new(env!("CARGO_BIN_EXE_holdfast"))
}

/// A server whose settings make it a replica, so that it is one after a restart too.
fn replica_of(primary: &Server, launch: Launch) -> Server {
    let port = primary.port().to_string();
    let replica = launch.set("replicaof", "127.0.0.1").arg(port).start();
    replica.wait_for_link(primary);
    replica
}

fn pair() -> (Server, Server) {
    let primary = holdfast().start();
    let replica = replica_of(&primary, holdfast());
    (primary, replica)
}
