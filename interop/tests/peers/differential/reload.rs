//! Takes a server's data through every path to disk and back.

use holdfast_testkit::{Folder, Product, Reply, ReplyExt, Server, State};

use super::compare::Verdict;
use crate::STOCK_SERVERS;

const SKIPPED: &str = "sending an error to its AOF-loading-client";

/// Checks that `expected`, which `server` holds, comes back from each path, on stock servers too.
pub fn check_every_path(server: &mut Server, expected: &State) -> Verdict {
    server.kill();
    check_copies(server.folder(), "appendonlydir", expected, "the log")?;
    server.restart();
    check(server, expected, "a restart after SIGKILL")?;

    for (preamble, path) in [("yes", "an RDB base"), ("no", "a base of commands")] {
        let mut client = server.client();
        client.run_ok(&format!("CONFIG SET aof-use-rdb-preamble {preamble}"));
        client.rewrite_aof();
        server.kill();
        check_copies(server.folder(), "appendonlydir", expected, path)?;
        server.restart();
    }

    server.client().bgsave();
    check_copies(server.folder(), "dump.rdb", expected, "an RDB file")?;

    restore_every_key(server, expected)?;
    check(server, expected, "DUMP and RESTORE")?;
    server.restart();
    check(server, expected, "the log of RESTORE")
}

fn check(server: &Server, expected: &State, path: &str) -> Verdict {
    match server.state().difference(expected) {
        Some(difference) => Err(format!("after {path} (left), {difference}")),
        None => Ok(()),
    }
}

/// Starts each product on its own copy of `name`. They have default thresholds, whatever wrote it.
fn check_copies(folder: &Folder, name: &str, expected: &State, path: &str) -> Verdict {
    let appendonly = if name == "dump.rdb" { "no" } else { "yes" };
    let needs_field_expiry = expected.has_field_expiry();
    for product in [Product::Holdfast].into_iter().chain(STOCK_SERVERS) {
        let has_field_expiry = match product {
            Product::Redis72 => false,
            Product::Valkey91 => appendonly == "yes",
            _ => true,
        };
        if needs_field_expiry && !has_field_expiry {
            continue;
        }
        let launch = product.launch().in_folder(&folder.copy_of(name));
        let started = launch.set("appendonly", appendonly).try_start();
        let server = started.map_err(|exit| format!("{product} refused {path}: {exit}"))?;
        // A stock server skips a logged command that fails, which later ones may well hide.
        if let Some(complaint) = server.log().lines().find(|line| line.contains(SKIPPED)) {
            return Err(format!("{product} skipped part of {path}: {complaint}"));
        }
        check(&server, expected, &format!("{product} loaded {path}"))?;
    }
    Ok(())
}

fn restore_every_key(server: &Server, state: &State) -> Verdict {
    let mut client = server.client();
    for ((db, key), record) in &state.0 {
        client.run_ok(&format!("SELECT {db}"));
        let payload = client.call(&[b"DUMP", &key[..]]);
        client.call(&[b"DEL", &key[..]]);
        let expiry = record.expiry_ms.unwrap_or(0).to_string();
        let restore = [
            b"RESTORE",
            &key[..],
            expiry.as_bytes(),
            payload.bytes(),
            b"ABSTTL",
        ];
        if let Reply::Error(text) = client.call(&restore) {
            return Err(format!("RESTORE of {}: {text}", key.escape_ascii()));
        }
    }
    Ok(())
}
