//! The files that rewrites replace: kept, packed, pruned and purged.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use holdfast_durable::disk::{Folder, OsDisk};
use holdfast_durable::files::AofNames;
use holdfast_durable::history::History;
use holdfast_testkit::{Client, Launch, ReplyExt, Server};

use crate::{FIRST_INCREMENTAL, MANIFEST, files_with, get, holdfast, session};

const HISTORY: &str = "appendonlydir/history";
const GENERATIONS: &str = "aof_history_generations";

/// The numbers of the generations, and whether each holds `text` once it is unpacked.
fn generations_with(launch: &Launch, text: &str) -> Vec<(u64, bool)> {
    let live = Folder::new(Arc::new(OsDisk), launch.folder().join("appendonlydir"));
    let history = History::of(&live, &AofNames::new("appendonly.aof"));
    let found = history.generations().unwrap().into_iter();
    found
        .map(|generation| {
            let generation = generation.unwrap();
            let mut files = generation.files();
            let has_text = files.any(|(_, file)| holds(&file.unpack().unwrap(), text));
            (generation.number, has_text)
        })
        .collect()
}

fn holds(bytes: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(text)
}

fn with_three_generations(launch: &Launch) -> (Server, Client) {
    let server = launch.start();
    let mut client = server.client();
    for word in ["first", "second", "third"] {
        client.run_ok(&format!("SET key {word}"));
        client.rewrite_aof();
    }
    client.wait_for_info("aof_history_unpacked_bytes", "0");
    assert_eq!(client.info_int(GENERATIONS), 3);
    (server, client)
}

#[test]
fn a_replaced_log_is_kept_packed_and_private() {
    let launch = holdfast();
    let mut server = launch.start();
    let mut client = server.client();
    let reach_ms = client.info_int("aof_history_reach_ms");
    client.fill("key:", 20_000);
    client.run_ok("FLUSHALL");
    let log = fs::read(launch.folder().join(FIRST_INCREMENTAL)).unwrap();
    client.rewrite_aof();
    assert_eq!(client.info_int(GENERATIONS), 1);
    client.wait_for_info("aof_history_unpacked_bytes", "0");

    assert_eq!(generations_with(&launch, "key:19999"), [(1, true)]);
    let bytes: usize = files_with(&launch, HISTORY).iter().map(Vec::len).sum();
    assert!(bytes < log.len() / 2);
    server.restart();
    let mut client = server.client();
    assert_eq!(client.info_int("aof_history_bytes"), bytes as i64);
    assert!(reach_ms > 0 && client.info_int("aof_history_reach_ms") == reach_ms);

    let mode = |path: PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let generation = launch.folder().join(HISTORY).join("appendonly.aof.1");
    let files = fs::read_dir(&generation).unwrap();
    assert_eq!(
        Vec::from_iter(files.map(|file| mode(file.unwrap().path()))),
        [0o600; 3]
    );
    assert_eq!(
        [launch.folder().join(HISTORY), generation].map(mode),
        [0o700; 2]
    );
}

#[test]
fn the_settings_take_effect_on_an_idle_server() {
    let launch = holdfast();
    let (_server, mut client) = with_three_generations(&launch);
    let reach_ms = client.info_int("aof_history_reach_ms");
    let less = client.info_int("aof_history_bytes") - 1;
    client.run_ok(&format!("CONFIG SET aof-history-max-size {less}"));
    client.wait_for_info(GENERATIONS, "2");
    assert!(client.info_int("aof_history_reach_ms") > reach_ms);

    client.run_ok("CONFIG SET aof-history no");
    client.rewrite_aof();
    assert_eq!(generations_with(&launch, "third"), [(2, false), (3, true)]);
    assert_eq!(files_with(&launch, ".incr.").len(), 3);

    client.run_ok("CONFIG SET aof-history-retention 1");
    client.wait_for_info(GENERATIONS, "0");
    assert_eq!(
        fs::read_dir(launch.folder().join(HISTORY)).unwrap().count(),
        0
    );
}

#[test]
fn switching_the_aof_on_again_keeps_the_old_log() {
    let launch = holdfast();
    let off_and_on = [
        "CONFIG SET appendonly no",
        "DEL key",
        "CONFIG SET appendonly yes",
    ];
    session(&launch, &[&["SET key forgotten"], &off_and_on[..]].concat());
    assert_eq!(generations_with(&launch, "forgotten"), [(1, true)]);
}

#[test]
fn a_purge_erases_deleted_data_from_every_file_even_across_a_crash() {
    const SECRET: &str = "jane@example.org";
    for crashes in [false, true] {
        let launch = holdfast();
        let mut server = launch.start();
        let mut client = server.client();
        client.run_ok(&format!("MSET kept 1 erased {SECRET}"));
        client.rewrite_aof();
        client.run_ok("SAVE");
        // This snapshot is older than the purge, and so is no good to it.
        client.run_ok("BGREWRITEAOF");
        client.run_ok("DEL erased");
        let holders = || {
            Vec::from_iter(
                files_with(&launch, "")
                    .iter()
                    .map(|file| holds(file, SECRET)),
            )
        };
        assert!(holds(
            &fs::read(launch.folder().join("dump.rdb")).unwrap(),
            SECRET
        ));
        client.run_ok("PURGEHISTORY");
        if crashes {
            server.restart();
            client = server.client();
        }
        client.wait_for_info("aof_history_purge_in_progress", "0");
        assert_eq!(holders(), [false; 5]);
        assert_eq!(get(&server, "kept"), "1");
        client.rewrite_aof();
        assert_eq!(client.info_int(GENERATIONS), 1);
    }
}

#[test]
fn a_purge_is_for_administrators_and_needs_an_aof() {
    let server = holdfast().set("appendonly", "no").start();
    let mut client = server.client();
    assert!(
        client
            .run("PURGEHISTORY")
            .error()
            .contains("there is no AOF")
    );
    for category in ["admin", "dangerous"] {
        let mut user = server.client();
        client.run_ok(&format!("ACL SETUSER app on nopass +@all -@{category}"));
        user.run_ok("AUTH app any");
        assert!(user.run("PURGEHISTORY").error().starts_with("NOPERM"));
    }
}

#[test]
fn a_damaged_history_stops_no_start_and_is_pruned_in_its_turn() {
    let launch = holdfast();
    with_three_generations(&launch).0.terminate();
    let path = |name: &str| launch.folder().join(HISTORY).join(name);
    fs::write(path("appendonly.aof.1/appendonly.aof.manifest"), "rubbish").unwrap();
    fs::remove_dir_all(path("appendonly.aof.2")).unwrap();
    fs::write(path("appendonly.aof.3/appendonly.aof.3.incr.aof.lz4"), "").unwrap();
    fs::write(path("notes.txt"), "an operator's").unwrap();
    let server = launch.start();
    assert_eq!(get(&server, "key"), "third");
    let mut client = server.client();
    client.run_ok("CONFIG SET aof-history-retention 0");
    client.wait_for_info(GENERATIONS, "0");
    assert_eq!(files_with(&launch, HISTORY), [b"an operator's"]);
}

#[test]
fn files_that_cannot_be_moved_wait_until_they_can() {
    let launch = holdfast();
    session(&launch, &["SET key first"]);
    fs::write(launch.folder().join(HISTORY), "in the way").unwrap();
    session(&launch, &["BGREWRITEAOF", "SET key second", "BGREWRITEAOF"]);
    let manifest = fs::read_to_string(launch.folder().join(MANIFEST)).unwrap();
    assert_eq!(manifest.matches("type h").count(), 4);
    let server = launch.start();
    let mut client = server.client();
    assert!(
        client
            .info("aof_history_last_error")
            .contains("Not a directory")
    );
    fs::remove_file(launch.folder().join(HISTORY)).unwrap();
    client.wait_for_info(GENERATIONS, "2");
    assert_eq!(generations_with(&launch, "second"), [(1, false), (2, true)]);
    assert_eq!(client.info("aof_history_last_error"), "");
}

#[test]
fn an_aof_that_is_moved_aside_takes_its_history_along() {
    let launch = holdfast();
    with_three_generations(&launch).0.terminate();
    let server = launch.clone().set("recover-from", "rdb").start();
    assert_eq!(server.client().info_int(GENERATIONS), 0);
    assert_eq!(files_with(&launch, "/history/").len(), 9);
}
