//! Each row of the start-up table, and the ways forward that a refusal names.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use holdfast_testkit::{Launch, ReplyExt, fixture};

use crate::{assert_refused, files_with, get, holdfast, session};

const BOTH_WAYS: &[&str] = &["--recover-from rdb", "--recover-from aof"];

fn with_aof(launch: &Launch, appendonly: &str) -> Launch {
    launch.clone().set("appendonly", appendonly)
}

#[test]
fn turning_the_aof_on_in_the_configuration_loads_the_dump() {
    let launch = holdfast();
    session(&with_aof(&launch, "no"), &["SET a saved"]);
    let mut server = with_aof(&launch, "yes").start();
    assert_eq!(get(&server, "a"), "saved");
    server.client().run_ok("SET b logged");
    server.restart();
    assert_eq!([get(&server, "a"), get(&server, "b")], ["saved", "logged"]);
}

#[test]
fn a_large_dump_gets_its_base_in_the_background_before_any_write_is_acknowledged() {
    let launch = holdfast().set("rdbcompression", "no");
    session(&with_aof(&launch, "no"), &["SETRANGE large 9000000 x"]);
    let mut server = launch.start();
    server.client().run_ok("SET b logged");
    server.restart();
    assert_eq!(server.client().run("EXISTS large b").int(), 2);
}

#[test]
fn a_lone_aof_with_the_aof_off_is_refused() {
    let launch = holdfast().set("save", "");
    session(&launch, &["SET a logged"]);
    let off = with_aof(&launch, "no");
    assert_refused(&off, &["--appendonly yes", "--recover-from aof"]);
    off.clone().set("recover-from", "aof").start().kill();
    assert_eq!(get(&off.start(), "a"), "logged");
    assert!(!files_with(&launch, "appendonlydir.aside").is_empty());
}

#[test]
fn an_aof_that_was_switched_off_never_passes_for_current() {
    let launch = holdfast();
    session(
        &launch,
        &["SET a old", "CONFIG SET appendonly no", "SET a saved"],
    );
    let mut server = launch.start();
    assert_eq!(get(&server, "a"), "saved");

    let mut client = server.client();
    for line in ["SET a logged", "CONFIG SET appendonly no", "SET a unsaved"] {
        client.run_ok(line);
    }
    server.kill();
    assert_refused(&launch, &["switched off", "--recover-from aof"]);
    launch.clone().set("recover-from", "aof").start().kill();
    assert_eq!(get(&launch.start(), "a"), "logged");
}

#[test]
fn the_aof_can_be_switched_off_and_on_again_and_again() {
    let mut server = holdfast().start();
    for round in 1..=4 {
        let mut client = server.client();
        for line in [
            "CONFIG SET appendonly no",
            "INCR a",
            "CONFIG SET appendonly yes",
            "INCR a",
        ] {
            client.run_ok(line);
        }
        server.restart();
        assert_eq!(get(&server, "a"), (round * 2).to_string());
    }
}

#[test]
fn a_restored_backup_is_refused_and_either_side_can_be_chosen() {
    for (side, value, moved) in [
        ("rdb", "backup", "appendonlydir.aside"),
        ("aof", "current", "dump.rdb.aside"),
    ] {
        let launch = holdfast();
        session(&launch, &["SET a backup"]);
        let backup = launch.folder().copy_of("dump.rdb");
        session(&launch, &["SET a current"]);
        launch
            .folder()
            .copy_in(&backup.join("dump.rdb"), "dump.rdb");
        assert_refused(&launch, BOTH_WAYS);
        assert_refused(&with_aof(&launch, "yes"), BOTH_WAYS);

        launch.clone().set("recover-from", side).start().kill();
        assert_eq!(get(&launch.start(), "a"), value);
        assert!(!files_with(&launch, moved).is_empty());
    }
}

#[test]
fn a_save_under_another_name_leaves_the_usual_dump_our_own() {
    let mut server = holdfast().set("enable-protected-configs", "yes").start();
    let mut client = server.client();
    for name in ["dump.rdb", "backup.rdb"] {
        client.run_ok(&format!("CONFIG SET dbfilename {name}"));
        client.run_ok("INCR a");
        client.run_ok("SAVE");
    }
    server.restart();
    assert_eq!(get(&server, "a"), "2");
}

#[test]
fn dir_cannot_move_until_the_log_has_closed() {
    let server = holdfast().set("enable-protected-configs", "yes").start();
    let elsewhere = holdfast_testkit::Folder::new();
    let change_dir = format!("CONFIG SET dir {:?}", elsewhere.path());
    let mut client = server.client();
    for line in ["MULTI", "CONFIG SET appendonly no", &change_dir] {
        client.run_ok(line);
    }
    assert!(client.run("EXEC").items()[1].is_error());
    client.run_ok(&change_dir);
}

#[test]
fn a_backup_copied_in_while_the_server_runs_is_not_overwritten() {
    let launch = holdfast();
    let mut server = launch.start();
    fs::write(launch.folder().join("dump.rdb"), "someone's backup").unwrap();
    server.terminate();
    assert_eq!(files_with(&launch, "dump.rdb.aside"), [b"someone's backup"]);
}

#[test]
fn a_second_server_on_the_same_files_is_refused_but_a_neighbour_is_not() {
    let first = holdfast().start();
    let second = || holdfast().in_folder(first.folder());
    assert_refused(&second(), &["another server", "dump.rdb"]);
    assert_refused(
        &second().set("dbfilename", "b.rdb"),
        &["another server", "appendonlydir"],
    );

    let mut neighbour = second()
        .set("dbfilename", "b.rdb")
        .set("appendfilename", "b.aof")
        .start();
    first.client().run_ok("SET a first");
    neighbour.client().run_ok("SET a neighbour");
    first.client().rewrite_aof();
    neighbour.restart();
    assert_eq!(get(&neighbour, "a"), "neighbour");
}

#[test]
fn a_single_file_aof_is_upgraded_and_its_unfinished_transaction_set_aside() {
    let launch = holdfast();
    let whole = "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$3\r\nold\r\n";
    let unfinished = "*1\r\n$5\r\nMULTI\r\n*2\r\n$3\r\nDEL\r\n$1\r\na\r\n";
    fs::write(
        launch.folder().join("appendonly.aof"),
        [whole, unfinished].concat(),
    )
    .unwrap();
    let mut server = launch.start();
    server.client().run_ok("APPEND a +new");
    server.restart();
    assert_eq!(get(&server, "a"), "old+new");
    assert_eq!(
        launch.folder().files()["appendonlydir/appendonly.aof"],
        whole.as_bytes()
    );
    assert_eq!(files_with(&launch, ".torn-"), [unfinished.as_bytes()]);
}

#[test]
fn a_replay_does_not_expire_a_key_that_a_later_command_kept() {
    let launch = holdfast().set("save", "");
    session(
        &launch,
        &[
            "SET a 1 PX 1500",
            "SET b 1 PX 1500",
            "BGREWRITEAOF",
            "PERSIST a",
        ],
    );
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!(launch.start().client().run("EXISTS a b").int(), 1);
}

#[test]
fn only_the_owner_can_read_data_files() {
    let launch = holdfast().set("aof-history", "no");
    session(&launch, &["SET a 1", "BGREWRITEAOF"]);
    let names = launch.folder().files().into_keys();
    let mode = |name: String| {
        fs::metadata(launch.folder().join(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(names.map(mode).collect::<Vec<_>>(), [0o600; 5]);
}

fn on_fixture(name: &str) -> Launch {
    let launch = holdfast();
    fs::copy(fixture(name), launch.folder().join("dump.rdb")).unwrap();
    launch
}

#[test]
fn a_stream_of_redis_8_6_loads_as_that_of_7_2_does() {
    let file = fs::read(fixture("redis86-stream.rdb")).unwrap();
    let type_26 = b"\x1a\x06stream";
    assert!(file.windows(type_26.len()).any(|bytes| bytes == type_26));

    let [newer, older] = ["redis86-stream.rdb", "redis72-extras.rdb"].map(|name| {
        let server = on_fixture(name).start();
        let mut client = server.client();
        assert_eq!(client.run("XLEN stream").int(), 2);
        [
            "XRANGE stream - +",
            "XINFO STREAM stream",
            "XINFO GROUPS stream",
            "XPENDING stream group",
        ]
        .map(|line| client.run_ok(line))
    });
    assert_eq!(newer, older);
}

#[test]
fn a_stream_with_idempotency_records_is_refused_by_key() {
    let cause = "key \"payments\": stream idempotency records are not supported";
    assert_refused(
        &on_fixture("redis86-idempotent.rdb"),
        &[cause, "rdbtool convert"],
    );
}

#[test]
fn info_tells_what_the_start_found_and_counts_syncs() {
    let found = |server: &holdfast_testkit::Server| {
        ["last_load_source", "last_load_moved_aside"].map(|field| server.client().info(field))
    };
    let mut server = holdfast().start();
    assert_eq!(found(&server), ["none", "none"]);
    let mut client = server.client();
    let before = client.info_int("aof_syncs");
    client.run_ok("SET a 1");
    assert!(client.info_int("aof_syncs") > before);
    let longest = client.info_int("aof_longest_sync_usec");
    assert!(longest <= client.info_int("aof_total_sync_usec"));
    client.run_ok("SAVE");
    client.run_ok("SET b 2");

    server.restart();
    assert_eq!(found(&server), ["aof", "none"]);
    server.kill();
    let server = server.launch().set("recover-from", "rdb").start();
    assert_eq!(found(&server), ["rdb", "aof"]);
}
