//! Tests of the real `holdfast` binary, as one target so that it is linked once.

mod acl;
mod admin;
mod auth;
mod blocking;
mod check_config;
mod config;
mod config_rewrite;
mod debug;
mod diagnostics;
mod field_expiry;
mod io_threads;
mod lifecycle;
mod limits;
mod listeners;
mod logging;
mod memory;
mod migrate;
mod notifications;
mod protocol;
mod pubsub;
mod renames;
mod scripting;
mod secrets;
mod service;
mod steering;
mod tls;
mod tracking;

use holdfast_testkit::{Client, Launch};

const PROGRAM: &str = env!("CARGO_BIN_EXE_holdfast");

fn holdfast() -> Launch {
    Launch::new(PROGRAM)
}

/// Runs each command, and compares its reply as `Debug` shows it.
#[track_caller]
fn expect(client: &mut Client, exchanges: &[(&str, &str)]) {
    for (command, reply) in exchanges {
        assert_eq!(format!("{:?}", client.run(command)), *reply, "{command}");
    }
}

/// Reads replies, and compares them as `Debug` shows them.
#[track_caller]
fn expect_replies(client: &mut Client, replies: &[&str]) {
    for reply in replies {
        assert_eq!(format!("{:?}", client.read()), *reply);
    }
}

#[track_caller]
fn expect_closed(client: &mut Client) {
    use std::io::ErrorKind::{ConnectionReset, UnexpectedEof};

    let error = client.try_read().expect_err("a closed connection");
    assert!(
        matches!(error.kind(), UnexpectedEof | ConnectionReset),
        "{error}"
    );
}
