//! Crashes, damage and operators' mistakes, on the real binary. Power cuts and full disks need
//! root, and are in `interop`.

mod crash;
mod damage;
mod history;
mod snapshots;
mod startup;

use holdfast_testkit::{Launch, ReplyExt, Server};

const FIRST_INCREMENTAL: &str = "appendonlydir/appendonly.aof.1.incr.aof";
const MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";

fn holdfast() -> Launch {
    Launch::new(env!("CARGO_BIN_EXE_holdfast"))
}

/// Runs `lines` on a server started from `launch`, and stops it cleanly.
#[track_caller]
fn session(launch: &Launch, lines: &[&str]) {
    let mut server = launch.start();
    let mut client = server.client();
    for line in lines {
        match *line {
            "BGREWRITEAOF" => client.rewrite_aof(),
            _ => drop(client.run_ok(line)),
        }
    }
    assert!(server.terminate().status.success());
}

#[track_caller]
fn get(server: &Server, key: &str) -> String {
    server
        .client()
        .run_ok(&format!("GET {key}"))
        .text()
        .to_owned()
}

/// The start must fail, say each of `phrases`, and change nothing.
#[track_caller]
fn assert_refused(launch: &Launch, phrases: &[&str]) {
    let before = launch.folder().files();
    let exit = launch.refusal();
    assert!(exit.status.code().is_some_and(|code| code != 0), "{exit}");
    for phrase in phrases {
        assert!(exit.output.contains(phrase), "no {phrase:?} in {exit}");
    }
    assert!(
        launch.folder().files() == before,
        "a refusal changed the folder"
    );
}

/// The files whose paths contain `part`.
fn files_with(launch: &Launch, part: &str) -> Vec<Vec<u8>> {
    let files = launch.folder().files().into_iter();
    files
        .filter_map(|(name, bytes)| name.contains(part).then_some(bytes))
        .collect()
}
