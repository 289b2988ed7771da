use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};

use holdfast_testkit::PATIENCE;
use holdfast_toolkit::json;

use super::*;

/// What a listing prints with `--json`.
pub fn entries(folder: &Folder, line: &str) -> Vec<Value> {
    let (status, listing, remarks) = run(command(folder, line).arg("--json"));
    assert_eq!(status, 0, "{line}: {remarks}");
    let parse = |line: &str| serde_json::from_str(line).expect(line);
    listing.lines().map(parse).collect()
}

/// The position of the first command that passes these options.
pub fn place_of(folder: &Folder, options: &str) -> String {
    let found = entries(folder, &format!("log . {options}"));
    found[0]["position"].as_str().unwrap().to_owned()
}

/// Like `stock_log`, where `#N` is a timestamp.
pub fn timed_log(commands: &str) -> Folder {
    let folder = Folder::new();
    append(&folder.join("appendonly.aof"), commands);
    folder
}

pub fn append(path: &Path, commands: &str) {
    let mut bytes = Vec::new();
    for command in commands.split("; ") {
        match command.strip_prefix('#') {
            Some(seconds) => bytes.extend(format!("#TS:{seconds}\r\n").bytes()),
            None => write_command(&mut bytes, &command.split(' ').collect::<Vec<_>>()),
        }
    }
    let file = fs::File::options().append(true).create(true).open(path);
    file.unwrap().write_all(&bytes).unwrap();
}

/// The first argument of each command listed, or the name of one that has none.
fn subjects(folder: &Folder, line: &str) -> String {
    let found = entries(folder, line);
    let subject = |entry: &Value| {
        entry["args"][0]
            .as_str()
            .or(entry["command"].as_str())
            .unwrap()
            .to_owned()
    };
    found.iter().map(subject).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_option_chooses_its_commands() {
    let folder = timed_log(
        "#100; SET a 1; MSET b 1 a 2; #200; SELECT 1; sadd c x; FLUSHDB; #300; MOVE d 2; \
         JSON.SET a . 1; FLUSHALL",
    );
    for (options, expected) in [
        ("--key a", "a b FLUSHDB a FLUSHALL"),
        ("--key a --db 0", "a b FLUSHALL"),
        ("--key [cd] --key b --command SADD,mset", "b c"),
        ("--db 2", "d FLUSHALL"),
        ("--since 200.5 --until 299", "c FLUSHDB"),
        ("--until 100", "a b"),
    ] {
        assert_eq!(
            subjects(&folder, &format!("log . {options}")),
            expected,
            "{options}"
        );
    }
    let expected = json!({
        "position": "b1:9", "time": "1970-01-01T00:01:40.000Z", "time_ms": 100_000,
        "transaction": null, "db": 0, "command": "SET", "args": ["a", "1"],
    });
    assert_eq!(entries(&folder, "log appendonly.aof")[0], expected);
    let (status, text) = aoftool(&folder, "log . --since 301");
    assert!(status == 0 && text.contains("--since was read as 1970-01-01T00:05:01.000Z"));
    assert!(
        text.contains("no command matches\n  reach: 1970-01-01T00:01:40.000Z to"),
        "{text}"
    );

    for (folder, options, cause) in [
        (&folder, "--since 200 --until 100", "later than --until"),
        (&folder, "--follow --until 100", "cannot be used with"),
        (
            &stock_log("SET a 1"),
            "--since 100",
            "aof-timestamp-enabled",
        ),
    ] {
        let (status, text) = aoftool(folder, &format!("log . {options}"));
        assert!(status == 2 && text.contains(cause), "{text}");
    }
}

#[test]
fn users_bytes_stay_text() {
    let (folder, mut bytes, long) = (Folder::new(), Vec::new(), "x".repeat(300));
    let key = "\x1b[2J\n\u{202e}\u{9b}é";
    write_command(
        &mut bytes,
        &[
            b"\x07set",
            key.as_bytes(),
            b"\xff\0",
            b"",
            b"[tx",
            long.as_bytes(),
        ],
    );
    fs::write(folder.join("a.aof"), bytes).unwrap();
    let start = r#"b1:0 - db0 "\x07SET" "\x1b[2J\n\xe2\x80\xae\xc2\x9bé" "\xff\x00" "" "[tx""#;
    let short = format!("{start} \"{}\"...(300 bytes)\n", &long[..100]);
    assert_eq!(aoftool(&folder, "log a.aof"), (0, short));
    assert_eq!(
        aoftool(&folder, "log a.aof --full"),
        (0, format!("{start} {long}\n"))
    );
    let (_, text) = aoftool(&folder, "log a.aof --json");
    assert!(
        text.trim_end()
            .chars()
            .all(|it| it == 'é' || (' '..='~').contains(&it)),
        "{text}"
    );
    let args = json!([key, { "base64": "/wA=" }, "", "[tx", long]);
    assert_eq!(entries(&folder, "log a.aof")[0]["args"], args);
}

#[test]
fn history_is_listed_once_and_damage_to_it_costs_only_its_generation() {
    let mut server = launch().set("aof-use-rdb-preamble", "no").start();
    let mut client = server.client();
    for key in ["a", "b", "c"] {
        client.run_ok(&format!("SET {key} value-{key}"));
        client.rewrite_aof();
    }
    client.run_ok("SET d 1");
    let folder = server.folder().clone();
    assert_eq!(subjects(&folder, "log ."), "a b c d");
    server.terminate();

    let in_second = |name: &String| name.contains("history/") && name.contains(".2.incr.aof");
    let file = folder.files().into_keys().find(in_second).unwrap();
    let generation = Path::new(&file).parent().unwrap().display();
    for path in [file.clone(), generation.to_string()] {
        let found = entries(&folder, &format!("log {path}"));
        assert_eq!(found, entries(&folder, "log . --key b"), "{path}");
    }
    edit(&folder, &file, |bytes| bytes[60] ^= 1);
    let (status, text) = aoftool(&folder, "log .");
    let listed = ["a", "b", "c", "d"].map(|key| text.contains(&format!("SET {key}")));
    assert_eq!((status, listed), (1, [true, false, true, true]), "{text}");
}

struct Following(Child, Receiver<Value>);

impl Following {
    fn start(folder: &Folder) -> Self {
        let mut command = command(folder, "log . --follow --json");
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (out, (send, lines)) = (
            BufReader::new(child.stdout.take().unwrap()),
            mpsc::channel(),
        );
        let parse = |line: String| serde_json::from_str(&line).unwrap();
        std::thread::spawn(move || {
            out.lines()
                .map_while(Result::ok)
                .try_for_each(|line| send.send(parse(line)))
        });
        Self(child, lines)
    }

    #[track_caller]
    fn expect(&self, key: &str) {
        assert_eq!(self.1.recv_timeout(PATIENCE).expect(key)["args"][0], key);
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn following_misses_and_repeats_nothing_across_rewrites_and_restarts() {
    for (history, rewrites_at_once) in [("yes", 3), ("no", 1)] {
        let mut server = launch().set("aof-history", history).start();
        server.client().run_ok("SET first 1");
        let following = Following::start(server.folder());
        following.expect("first");
        for _ in 0..2 {
            let mut client = server.client();
            for n in 0..rewrites_at_once {
                client.run_ok(&format!("SET k{n} 1"));
                client.rewrite_aof();
            }
            client.run_ok("SET last 1");
            (0..rewrites_at_once).for_each(|n| following.expect(&format!("k{n}")));
            following.expect("last");
            server.restart();
        }
    }
}

#[test]
fn following_a_stock_file_waits_for_whole_transactions_and_notices_its_replacement() {
    let folder = timed_log("SELECT 1; SET a 1; MULTI; SET b 1");
    let (mut following, path) = (Following::start(&folder), folder.join("appendonly.aof"));
    following.expect("a");
    append(&path, "SET c 1; EXEC");
    assert_eq!(following.1.recv_timeout(PATIENCE).unwrap()["db"], 1);
    following.expect("c");
    append(&folder.join("next"), &["SET longer 1"; 9].join("; "));
    fs::rename(folder.join("next"), path).unwrap();
    assert!(following.1.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Disconnected));
    assert_eq!(following.0.wait().unwrap().code(), Some(2));
}
