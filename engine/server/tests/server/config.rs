//! Settings, from files, arguments and CONFIG.

use std::fs;
use std::process::Command;

use holdfast_testkit::{Client, Launch, ReplyExt, project_root};

use crate::{PROGRAM, expect, holdfast};

pub fn with_file(text: &str) -> Launch {
    let launch = holdfast();
    fs::write(launch.folder().join("redis.conf"), text).unwrap();
    launch.config_file("redis.conf")
}

#[track_caller]
fn expect_settings(client: &mut Client, settings: &[(&str, &str)]) {
    for (name, value) in settings {
        assert_eq!(
            client.call(&["CONFIG", "GET", name]).items()[1].text(),
            *value,
            "{name}"
        );
    }
}

#[test]
fn the_defaults_are_durable() {
    let server = holdfast().start();
    expect_settings(
        &mut server.client(),
        &[
            ("appendonly", "yes"),
            ("appendfsync", "always"),
            ("protected-mode", "yes"),
        ],
    );
}

#[test]
fn a_file_is_read_as_people_write_it_and_arguments_follow_it() {
    let launch = with_file(
        "\u{feff}# it's a comment\r\n\r\n  AppendFsync\tEverySec \r\nsave 900 1\r\nsave 300 10\r\n\
         dbfilename \"my dump.rdb\"\r\nauto-aof-rewrite-min-size 2MB\r\nhash-max-ziplist-value 1k\r\n\
         client-output-buffer-limit normal 1gb 0 0\r\nclient-output-buffer-limit pubsub 1 2 3\r\n\
         maxmemory 0mb\r\nlookahead 4\r\nlookahead 2\r\ninclude extra-*.conf\r\nhz 20",
    );
    fs::write(launch.folder().join("extra-1.conf"), "timeout 77\nhz 15\n").unwrap();
    let server = launch
        .arg("--save")
        .arg("60")
        .arg("5")
        .arg("--databases 3")
        .set("hz", "30")
        .start();
    expect_settings(
        &mut server.client(),
        &[
            ("appendfsync", "everysec"),
            ("save", "900 1 300 10 60 5"),
            ("dbfilename", "my dump.rdb"),
            ("auto-aof-rewrite-min-size", "2097152"),
            ("hash-max-listpack-value", "1000"),
            (
                "client-output-buffer-limit",
                "normal 1073741824 0 0 slave 268435456 67108864 60 pubsub 1 2 3",
            ),
            ("timeout", "77"),
            ("databases", "3"),
            ("hz", "30"),
        ],
    );
    assert_eq!(server.log().matches("lookahead").count(), 1);

    let server = with_file("save 900 1\n").set("save", "").start();
    expect_settings(&mut server.client(), &[("save", "")]);
}

#[test]
fn a_mistake_is_refused_with_its_place_and_cause() {
    for (line, message) in [
        (
            "apendonly yes",
            "unknown setting 'apendonly'; the nearest is 'appendonly'",
        ),
        ("port 70000", "port: argument must be between 0 and 65535"),
        ("appendonly", "appendonly needs a value"),
        (
            "requirepass open sesame",
            "requirepass takes one value, not 2",
        ),
        (
            "requirepass=sesame",
            "requirepass is followed by a space and its value",
        ),
        (
            "requirepas=sesame",
            "unknown setting 'requirepas=...'; the nearest is 'requirepass'",
        ),
        (
            "requirepass\u{a0}sesame",
            "unknown setting 'requirepass\\xc2...'",
        ),
        (
            "tls-key-file-pass sesame",
            "tls-key-file-pass: Holdfast does not",
        ),
        (
            "shutdown-on-sigint save nosave",
            "shutdown-on-sigint: argument(s)",
        ),
        ("requirepass \"sesame", "unbalanced quotes"),
        ("save 900", "save: Invalid save parameters"),
        (
            "dbfilename ../dump.rdb",
            "dbfilename: argument can't be a path",
        ),
        (
            "cluster-enabled yes",
            "cluster-enabled: Holdfast does not support any value but \"no\"",
        ),
        (
            "loadmodule search.so",
            "loadmodule: Holdfast does not support",
        ),
        ("recover-from rdb", "recover-from applies to one start only"),
        ("include redis.conf", "files include one another"),
        ("include absent.conf", "cannot read"),
        ("h\0z\0", "the file is not plain text"),
    ] {
        let launch = with_file(&format!("hz 10\n{line}\n"));
        let exit = launch.refusal();
        assert_eq!(exit.status.code(), Some(1));
        assert!(
            exit.output
                .contains(&format!("redis.conf, line 2: {message}")),
            "{exit}"
        );
        assert!(!exit.output.contains("sesame"));
        assert_eq!(fs::read_dir(launch.folder().path()).unwrap().count(), 1);
    }
    assert!(
        holdfast()
            .set("prot", "1")
            .refusal()
            .output
            .contains("command line: unknown setting 'prot'; the nearest is 'port'")
    );
}

#[test]
fn config_set_changes_everything_or_nothing() {
    let server = holdfast().start();
    let mut client = server.client();
    for (pair, reason) in [
        (
            "timeout x",
            "'timeout') - argument couldn't be parsed into an integer",
        ),
        ("HZ 30", "'HZ') - duplicate parameter"),
        ("databases 2", "'databases') - can't set immutable config"),
        ("dbfilename x", "'dbfilename') - can't set protected config"),
        (
            "rdma-port 1",
            "'rdma-port') - Holdfast does not support any value but \"0\"",
        ),
        ("no-such 1", "CONFIG SET - 'no-such'"),
        ("timeout", "syntax error"),
    ] {
        let reply = client.run(&format!("CONFIG SET hz 20 {pair}"));
        assert!(reply.error().ends_with(reason), "{reply:?}");
    }
    expect(
        &mut client,
        &[
            ("CONFIG GET hz", r#"["hz", "10"]"#),
            ("CONFIG SET hz 20 hash-max-ziplist-entries 0", "+OK"),
            (
                "CONFIG GET H? hz hash*entries",
                r#"["hz", "20", "hash-max-listpack-entries", "0", "hash-max-ziplist-entries", "0"]"#,
            ),
            ("HSET h f v", "1"),
            ("OBJECT ENCODING h", r#""hashtable""#),
        ],
    );
}

/// Turns each setting in `--help` into the row that the manual must have for it.
#[test]
fn the_manual_lists_the_settings_as_help_does() {
    let output = Command::new(PROGRAM).arg("--help").output().unwrap();
    let help = String::from_utf8(output.stdout).unwrap();
    let row = |entry: &str| {
        let (name, rest) = entry.split_once(" <")?;
        let (syntax, rest) = rest.split_once(">  (default: ")?;
        let (default, rest) = rest.split_once("; ")?;
        let (change, meaning) = rest.split_once(")\n")?;
        let syntax = syntax.replace('|', ", ");
        let meaning = meaning.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(format!(
            "| `{name}` | {syntax} | {default} | {change} | {meaning} |"
        ))
    };
    let rows: Vec<_> = help
        .split("\n  --")
        .skip(1)
        .map(|entry| row(entry).unwrap())
        .collect();
    assert!(rows.len() > 40);

    let manual = fs::read_to_string(project_root().join("docs/configuration.md")).unwrap();
    let table = format!("|---|\n{}\n\n", rows.join("\n"));
    assert!(
        manual.contains(&table),
        "docs/configuration.md should have:\n{table}"
    );
}
