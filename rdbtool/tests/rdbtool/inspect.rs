//! `info` and `keys`, and through them the filters and pipes that every command has.

use std::io::{Read, Write};
use std::process::Stdio;

use holdfast_durable::snapshot::lz4;
use holdfast_format::rdb::{self, Encoder, Encoding, Version};

use super::*;

const YEAR_2100: i64 = 4_102_444_800_000;

fn names(filters: &str) -> Vec<String> {
    let mut command = rdbtool(&["keys", "--json", "redis72-core.rdb"]);
    let keys = json_lines(command.args(filters.split(' ')));
    let mut names: Vec<_> = (keys.iter())
        .map(|key| key["key"].as_str().unwrap().to_owned())
        .collect();
    names.sort();
    names
}

/// Enough keys for many batches, around a value that is rendered in its turn.
fn large_file() -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new(), true);
    encoder.header(Version::PORTABLE);
    for number in 0..100_000 {
        encoder.begin_value(Encoding::String, Some(format!("k{number}").as_bytes()));
        encoder.string(&vec![b'x'; if number == 50_000 { 3 << 20 } else { 9 }]);
    }
    encoder.end();
    let trailer = rdb::checksum(&encoder.sink).to_le_bytes();
    [&encoder.sink[..], &trailer].concat()
}

#[test]
fn info_counts_by_database_and_type() {
    for (file, producer) in [("redis6", "Redis 6.2"), ("valkey9", "Valkey 9.1")] {
        let file = format!("{file}-core.rdb");
        let info = &json_lines(&mut rdbtool(&["info", "--json", &file]))[0];
        assert!(info["producer"].as_str().unwrap().starts_with(producer));
        assert_eq!((&info["keys"], &info["expiring"]), (&json!(21), &json!(2)));
        assert_eq!(info["types"]["set"]["keys"], 3);
        assert_eq!(
            info["databases"]["15"]["types"],
            json!({"string": {"keys": 1, "bytes": 9, "expiring": 0, "expired": 0}})
        );
    }
    let (_, text, _) = run(&mut rdbtool(&["info", "redis8-extras.rdb"]));
    for part in ["REDIS0014", "checksum: matches", "array", "module"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn each_filter_and_its_negation_select_keys() {
    assert_eq!(names("--db 15,3"), ["plain"]);
    assert_eq!(names("--not-db 0"), ["plain"]);
    assert_eq!(names("--match 1? --match e*y"), ["16", "empty"]);
    assert_eq!(names("--type SET,zset --not-match *:[ls]*"), ["set:ints"]);
    assert_eq!(
        names("--match *:small --not-type list,set,zset"),
        ["hash:small"]
    );
    assert_eq!(names("--max-size 0"), ["empty"]);
    assert_eq!(names("--match r* --min-size 80"), ["repeats"]);
    assert!(names("--min-size 1kB").is_empty());
    assert!(names("--expired").is_empty());
    assert_eq!(names("--expired --as-of 4102444800001"), ["expiring"]);
    assert_eq!(names("--not-expired --as-of 2101-01-01").len(), 19);
}

#[test]
fn expiries_are_kept_dropped_or_shifted() {
    let expiry = |options: &[&str]| {
        let mut command = rdbtool(&["keys", "--json", "redis72-core.rdb", "--match", "expiring"]);
        json_lines(command.args(options))[0]["expires_at"].as_i64()
    };
    assert_eq!(expiry(&[]), Some(YEAR_2100));
    assert_eq!(expiry(&["--expiry", "drop"]), None);
    assert_eq!(expiry(&["--expiry", "-1d"]), Some(YEAR_2100 - 86_400_000));

    let info = &json_lines(&mut rdbtool(&["info", "--json", "redis72-core.rdb"]))[0];
    let saved: i64 = info["aux"]["ctime"].as_str().unwrap().parse().unwrap();
    let later = (saved + 60).to_string();
    let shifted = expiry(&["--expiry", "shift", "--as-of", &later]);
    assert_eq!(shifted, Some(YEAR_2100 + 60_000));
    assert_eq!(names("--expiry drop --expired --as-of 2101-01-01").len(), 2);
}

#[test]
fn a_binary_name_stays_on_its_line() {
    let (_, text, _) = run(&mut rdbtool(&[
        "keys",
        "redis8-core.rdb",
        "--match",
        "bin*",
    ]));
    let words: Vec<_> = text.split_whitespace().collect();
    assert_eq!(words, ["0", "string", "3", "-", r"binary\x00\xff\r\n"]);
}

#[test]
fn keys_come_in_file_order_from_lz4_down_a_pipe() {
    let mut command = rdbtool(&["keys", "-"]);
    let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
    let mut packer = lz4::encoder(child.stdin.take().unwrap(), true);
    packer.write_all(&large_file()).unwrap();
    drop(packer.finish().unwrap());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    let text = String::from_utf8(output.stdout).unwrap();
    let listed = text.lines().map(|line| line.rsplit(' ').next().unwrap());
    assert!(listed.eq((0..100_000).map(|number| format!("k{number}"))));
}

#[test]
fn a_closed_pipe_is_silent_and_damage_is_not() {
    let (file, mut bytes) = (tempfile::NamedTempFile::new().unwrap(), large_file());
    std::fs::write(&file, &bytes).unwrap();
    let mut command = rdbtool(&["keys", file.path().to_str().unwrap()]);
    let mut child = (command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn())
    .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.len()), (Some(0), 0));

    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(&file, &bytes).unwrap();
    let (status, _, error) = run(&mut command);
    assert!(status == 1 && error.contains("checksum"), "{error}");
}
