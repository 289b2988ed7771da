//! Damage is refused with the file, the offset and the repair. A torn tail is not damage.

use std::fs;

use holdfast_testkit::{Launch, ReplyExt, Server};

use crate::{FIRST_INCREMENTAL, MANIFEST, assert_refused, files_with, holdfast, session};

const REPAIR: &str = "aoftool repair";

fn with_100_writes(launch: &Launch) -> Server {
    let server = launch.start();
    let mut client = server.client();
    for number in 0..100 {
        client.run_ok(&format!("SET key:{number} {number}"));
    }
    server
}

fn without_rdb() -> Launch {
    holdfast().set("save", "")
}

#[test]
fn a_flipped_bit_never_becomes_data() {
    for preamble in ["yes", "no"] {
        let launch = holdfast()
            .set("aof-use-rdb-preamble", preamble)
            .set("aof-history", "no");
        session(
            &launch,
            &[
                "SET a 1",
                "RPUSH b x y",
                "BGREWRITEAOF",
                "INCR a",
                "SADD c 1",
                "DEL b",
            ],
        );
        let mut server = launch.start();
        let expected = server.state();
        server.terminate();
        let files = launch.folder().files();
        let names: Vec<_> = files.keys().collect();
        let mut rng = fastrand::Rng::with_seed(4);
        let mut refusals = 0;
        for _ in 0..200 {
            let copy = holdfast();
            copy.folder()
                .copy_in(&launch.folder().join("appendonlydir"), "appendonlydir");
            copy.folder()
                .copy_in(&launch.folder().join("dump.rdb"), "dump.rdb");
            let name = names[rng.usize(..names.len())];
            let bit = rng.usize(..files[name].len() * 8);
            copy.folder()
                .edit(name, |bytes| bytes[bit / 8] ^= 1 << (bit % 8));
            match copy.try_start() {
                Ok(server) => server
                    .state()
                    .assert_same(&expected, &format!("{name}, bit {bit}")),
                Err(exit) => {
                    assert!(
                        exit.output.contains("Refusing to start"),
                        "{name}, bit {bit}: {exit}"
                    );
                    refusals += 1;
                }
            }
        }
        assert!(refusals > 100);
    }
}

#[test]
fn bytes_after_the_last_write_are_set_aside() {
    let mut rng = fastrand::Rng::with_seed(5);
    for tail in [
        vec![0; 4096],
        std::iter::repeat_with(|| rng.u8(..)).take(4096).collect(),
    ] {
        for stop in [Server::kill, Server::terminate] {
            let launch = holdfast();
            stop(&mut with_100_writes(&launch));
            launch
                .folder()
                .edit(FIRST_INCREMENTAL, |bytes| bytes.extend(&tail));
            assert_refused(
                &launch.clone().set("aof-load-truncated", "no"),
                &["--aof-load-truncated yes"],
            );

            let mut server = launch.start();
            assert!(server.log().contains("4096 bytes"), "{}", server.log());
            assert_eq!(files_with(&launch, ".torn-"), [&tail[..]]);
            server.client().run_ok("SET later 1");
            server.restart();
            assert_eq!(server.client().run("DBSIZE").int(), 101);
        }
    }
}

#[test]
fn a_length_changed_in_the_middle_is_refused() {
    for policy in ["always", "no"] {
        let launch = holdfast().set("appendfsync", policy);
        with_100_writes(&launch).kill();
        launch.folder().edit(FIRST_INCREMENTAL, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            *bytes = text
                .replace("$3\r\nSET\r\n$6\r\nkey:10", "$9000\r\nSET\r\n$6\r\nkey:10")
                .into();
        });
        assert_refused(&launch, &["appendonly.aof.1.incr.aof", "at offset", REPAIR]);
    }
}

#[test]
fn a_missing_manifest_is_refused() {
    let launch = without_rdb();
    session(&launch, &["SET a 1", "BGREWRITEAOF"]);
    fs::remove_file(launch.folder().join(MANIFEST)).unwrap();
    assert_refused(&launch, &["manifest is missing", REPAIR]);
}

#[test]
fn any_file_that_is_cut_or_gone_is_refused_even_without_the_manifests_second_check() {
    for preamble in ["yes", "no"] {
        let original = without_rdb().set("aof-use-rdb-preamble", preamble);
        let mut server = with_100_writes(&original);
        server.client().rewrite_aof();
        server.client().fill("ballast:", 5000);
        server.stopped_child("BGREWRITEAOF");
        server.client().run_ok("SET last 1");
        server.terminate();
        let files = original.folder().files();
        let data: Vec<_> = files
            .keys()
            .filter(|name| name.contains(".base.") || name.contains(".incr."))
            .filter(|name| !name.contains("/history/"))
            .collect();
        assert!(data.len() >= 3, "{data:?}");

        let copy = || {
            let folder = original.folder().copy_of("appendonlydir");
            without_rdb().in_folder(&folder)
        };
        for (index, name) in data.iter().enumerate() {
            let launch = copy();
            launch
                .folder()
                .edit(name, |bytes| bytes.truncate(bytes.len() / 2));
            assert_refused(&launch, &[REPAIR]);
            launch.folder().edit(name, Vec::clear);
            assert_refused(&launch, &[REPAIR]);
            if index + 1 < data.len() {
                launch.folder().edit(MANIFEST, |bytes| {
                    let text = String::from_utf8_lossy(bytes);
                    let lines = text
                        .lines()
                        .map(|line| line.split(" hf-").next().unwrap().to_owned() + "\n");
                    *bytes = lines.collect::<String>().into();
                });
                assert_refused(&launch, &[REPAIR]);
            }
            fs::remove_file(launch.folder().join(name)).unwrap();
            assert_refused(&launch, &["missing", REPAIR]);

            let launch = copy();
            launch.folder().edit(MANIFEST, |bytes| {
                let text = String::from_utf8_lossy(bytes);
                let file = name.rsplit('/').next().unwrap();
                let kept = text
                    .split_inclusive('\n')
                    .filter(|line| !line.contains(file));
                *bytes = kept.collect::<String>().into();
            });
            assert_refused(&launch, &[REPAIR]);
        }
    }
}

#[test]
fn a_logged_command_that_fails_is_refused() {
    let launch = holdfast();
    let log = "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$1\r\nx\r\n*2\r\n$4\r\nINCR\r\n$1\r\na\r\n";
    fs::write(launch.folder().join("appendonly.aof"), log).unwrap();
    assert_refused(&launch, &["INCR", "at offset 27", "not an integer", REPAIR]);
}

#[test]
fn a_damaged_rdb_is_refused() {
    let launch = holdfast().set("appendonly", "no");
    with_100_writes(&launch).terminate();
    launch
        .folder()
        .edit("dump.rdb", |bytes| bytes.truncate(bytes.len() - 100));
    assert_refused(&launch, &["dump.rdb", "at offset", "rdbtool salvage"]);
}

#[test]
fn data_in_a_database_that_is_no_longer_allowed_is_refused() {
    for last in ["PING", "BGREWRITEAOF"] {
        let launch = holdfast();
        session(&launch, &["SELECT 9", "SET a 1", last]);
        assert_refused(&launch.set("databases", "4"), &["--databases"]);
    }
}
