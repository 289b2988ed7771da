//! `diff` finds every change that a real server makes, and no other.

use std::collections::BTreeMap;
use std::path::Path;

use holdfast_testkit::{Folder, Product};

use super::{rdb_samples, rdbtool};

/// The exit status and the output. Expected states leave out the keys that have expired.
fn diff(a: &Path, b: &Path) -> (i32, String) {
    holdfast_testkit::run_merged(rdbtool().args(["diff", "--not-expired"]).args([a, b]))
}

#[test]
fn corpus_files_are_equal_when_their_expected_states_are() {
    let mut by_state = BTreeMap::<_, Vec<_>>::new();
    for sample in rdb_samples() {
        if let Some(state) = sample.expected_state() {
            by_state.entry(state).or_default().push(sample);
        }
    }
    let groups: Vec<_> = by_state.into_values().collect();
    let twins: Vec<_> = groups.iter().flat_map(|group| group.windows(2)).collect();
    assert!(twins.len() > 10);
    for pair in twins {
        let (status, text) = diff(&pair[0].path, &pair[1].path);
        assert_eq!(status, 0, "{} {}\n{text}", pair[0].name, pair[1].name);
    }
    // In this order, neighbours are the states that begin most alike.
    for pair in groups.windows(2) {
        let (a, b) = (&pair[0][0], &pair[1][0]);
        assert_eq!(diff(&a.path, &b.path).0, 1, "{} {}", a.name, b.name);
    }
}

#[test]
fn a_file_equals_what_another_server_saves_of_it() {
    let mut compared = 0;
    for sample in rdb_samples() {
        let is_wanted = ["core", "stream", "zip", "encodings", "expire", "hfe"];
        if sample.expected_state().is_none()
            || !is_wanted.iter().any(|word| sample.name.contains(word))
        {
            continue;
        }
        for product in [Product::Holdfast, Product::Redis88] {
            let launch = product.launch().set("appendonly", "no");
            launch.folder().copy_in(&sample.path, "dump.rdb");
            // Neither server loads every file.
            if let Ok(server) = launch.try_start() {
                server.client().run_ok("SAVE");
                let (status, text) = diff(&sample.path, &server.dir().join("dump.rdb"));
                // Redis drops idempotency records once they are as old as their stream allows.
                let mut changes = text
                    .lines()
                    .filter(|line| line.starts_with(['+', '-', '~']));
                let has_only_aged = product == Product::Redis88
                    && status == 1
                    && changes.all(|line| line.ends_with("\": idempotency"))
                    && text.contains("\": idempotency");
                assert!(
                    status == 0 || has_only_aged,
                    "{} through {product}\n{text}",
                    sample.name
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 50, "only {compared} compared");
}

const SETUP: &str = "SET s text; RPUSH l a b; SADD set 1 2; ZADD z 1 a 2 b; HSET h f v g w; \
    XADD x 1-1 a 1; XADD x 2-1 a 2; XADD x 3-1 a 3; XGROUP CREATE x g 0; \
    XREADGROUP GROUP g one COUNT 2 STREAMS x >; XCLAIM x g one 0 1-1 TIME 1000 JUSTID; ARSET r 5 a";

/// Commands, and the one line that each must give.
const CHANGES: &[(&str, &str)] = &[
    ("SET new 1", r#"+ db 0 string "new""#),
    ("DEL new", r#"- db 0 string "new""#),
    ("APPEND s !", r#"~ db 0 string "s": value"#),
    ("PEXPIREAT s 4102444800000", r#"~ db 0 string "s": expiry"#),
    ("PEXPIREAT s 4102444800001", r#"~ db 0 string "s": expiry"#),
    ("SET s other", r#"~ db 0 string "s": value, expiry"#),
    ("LMOVE l l LEFT RIGHT", r#"~ db 0 list "l": value"#),
    ("SET l a", r#"~ db 0 string "l": type"#),
    ("SADD set 3", r#"~ db 0 set "set": value"#),
    ("ZINCRBY z 0.000001 a", r#"~ db 0 zset "z": value"#),
    ("HSET h f other", r#"~ db 0 hash "h": value"#),
    (
        "HPEXPIREAT h 4102444800000 FIELDS 1 f",
        r#"~ db 0 hash "h": field expiry"#,
    ),
    (
        "HPEXPIREAT h 4102444800001 FIELDS 1 f",
        r#"~ db 0 hash "h": field expiry"#,
    ),
    ("XSETID x 9-0", r#"~ db 0 stream "x": counters"#),
    (
        "XSETID x 9-0 ENTRIESADDED 50",
        r#"~ db 0 stream "x": counters"#,
    ),
    (
        "XSETID x 9-0 MAXDELETEDID 0-5",
        r#"~ db 0 stream "x": counters"#,
    ),
    (
        "XGROUP SETID x g 2-1 ENTRIESREAD 7",
        r#"~ db 0 stream "x": counters"#,
    ),
    (
        "XGROUP SETID x g 3-1 ENTRIESREAD 7",
        r#"~ db 0 stream "x": groups"#,
    ),
    (
        "XGROUP CREATECONSUMER x g two",
        r#"~ db 0 stream "x": groups"#,
    ),
    (
        "XCLAIM x g two 0 1-1 TIME 1000 JUSTID",
        r#"~ db 0 stream "x": groups"#,
    ),
    (
        "XCLAIM x g two 0 1-1 TIME 1001 JUSTID",
        r#"~ db 0 stream "x": groups"#,
    ),
    (
        "XCLAIM x g two 0 1-1 TIME 1001 RETRYCOUNT 9",
        r#"~ db 0 stream "x": groups"#,
    ),
    ("XNACK x g FAIL IDS 1 1-1", r#"~ db 0 stream "x": groups"#),
    ("XACK x g 2-1", r#"~ db 0 stream "x": groups"#),
    ("XGROUP CREATE x other 0", r#"~ db 0 stream "x": groups"#),
    ("XTRIM x MAXLEN 2", r#"~ db 0 stream "x": value"#),
    ("XDEL x 2-1", r#"~ db 0 stream "x": value, counters"#),
    (
        "XADD x IDMP shop order * a 1",
        r#"~ db 0 stream "x": value, counters, idempotency"#,
    ),
    ("ARSET r 5 b", r#"~ db 0 array "r": value"#),
    ("ARSEEK r 9", r#"~ db 0 array "r": counters"#),
    ("VADD v VALUES 2 1 0 p", r#"+ db 0 module "v""#),
    ("VADD v VALUES 2 0 1 q", r#"~ db 0 module "v": value"#),
    (
        r##"FUNCTION LOAD "#!lua name=lib\nredis.register_function('f', function() end)""##,
        r#"+ library "lib""#,
    ),
    ("FUNCTION DELETE lib", r#"- library "lib""#),
];

#[test]
fn each_kind_of_single_change_is_found() {
    let (server, folder) = (Product::Redis88.launch().start(), Folder::new());
    let (mut client, dump) = (server.client(), server.dir().join("dump.rdb"));
    for command in SETUP.split("; ").chain(["SAVE"]) {
        client.run_ok(command);
    }
    for (command, expected) in CHANGES {
        folder.copy_in(&dump, "before.rdb");
        client.run_ok(command);
        client.run_ok("SAVE");
        let (status, text) = diff(&folder.join("before.rdb"), &dump);
        let listed: Vec<_> = text
            .lines()
            .take_while(|line| !line.starts_with("different"))
            .collect();
        assert_eq!((status, listed), (1, vec![*expected]), "{command}");
    }
}
