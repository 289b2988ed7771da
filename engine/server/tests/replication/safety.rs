//! A sync never destroys data.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use holdfast_testkit::{Folder, ReplyExt, wait_until};

use super::*;

fn wait_for_trouble(replica: &Server, phrase: &str) {
    wait_until(phrase, || {
        let info = replica.client().run_ok("INFO replication");
        let mut lines = info.text().lines();
        lines.any(|line| line.starts_with("master_link_error:") && line.contains(phrase))
    });
}

/// Stands in for a primary: has `replica` connect, and answers its PSYNC with `payload`.
fn serve_once(replica: &Server, payload: &[u8]) -> TcpStream {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    replica
        .client()
        .run_ok(&format!("REPLICAOF 127.0.0.1 {port}"));
    let mut stream = listener.accept().unwrap().0;
    let mut lines = BufReader::new(stream.try_clone().unwrap())
        .lines()
        .map(Result::unwrap);
    loop {
        let count: usize = lines.next().unwrap()[1..].parse().unwrap();
        if lines.by_ref().take(2 * count).collect::<Vec<_>>()[1] == "PSYNC" {
            break;
        }
        stream.write_all(b"+OK\r\n").unwrap();
    }
    let greeting = format!("+FULLRESYNC {} 0\r\n\n", "5".repeat(40));
    stream
        .write_all(&[greeting.as_bytes(), payload].concat())
        .unwrap();
    stream
}

fn counted(fixture: &str) -> Vec<u8> {
    let rdb = std::fs::read(holdfast_testkit::fixture(fixture)).unwrap();
    [format!("${}\r\n", rdb.len()).as_bytes(), &rdb].concat()
}

#[test]
fn a_snapshot_that_is_cut_damaged_or_unsupported_leaves_the_old_data() {
    let mut replica = holdfast().start();
    replica.client().fill("old:", 10);
    let before = replica.state();
    let sound = counted("redis72-core.rdb");
    let mut damaged = sound.clone();
    *damaged.last_mut().unwrap() ^= 1;
    for (payload, phrase) in [
        (&sound[..200], "closed"),
        (&damaged, "checksum"),
        (&counted("redis8-extras.rdb"), "not supported"),
    ] {
        drop(serve_once(&replica, payload));
        wait_until(phrase, || replica.log().contains(phrase));
        replica.state().assert_same(&before, phrase);
    }
    replica.restart();
    replica.state().assert_same(&before, "after a restart");
}

#[test]
fn a_command_that_fails_here_stops_the_stream_by_name() {
    for (commands, phrase) in [
        (&["ARSET", "SET"][..], "ARSET"),
        (&["MULTI", "INCR", "EXEC", "SET"], "not an integer"),
        (&["SHUTDOWN", "SET"], "SHUTDOWN"),
    ] {
        let mut payload = counted("redis72-core.rdb");
        for &name in commands {
            let arguments: &[&str] = match name {
                "SET" => &["later", "1"],
                "INCR" => &["plain"],
                _ => &[],
            };
            holdfast_format::resp::write_command(&mut payload, &[&[name], arguments].concat());
        }
        let replica = holdfast().start();
        let _stream = serve_once(&replica, &payload);
        wait_until(phrase, || replica.log().contains(phrase));
        assert_eq!(replica.client().run("EXISTS plain later").int(), 1);
        assert_eq!(replica.client().info("repl_backlog_active"), "0");
    }
}

#[test]
fn a_primary_that_came_back_empty_is_followed_only_on_request() {
    let (mut primary, mut replica) = pair();
    primary.client().fill("key:", 10);
    replica.catch_up_with(&primary);
    primary.kill();
    let primary = primary.launch().in_folder(&Folder::new()).start();
    wait_for_trouble(&replica, "came back empty");
    primary.client().run_ok("SET fresh 1");
    replica.restart();
    wait_for_trouble(&replica, "came back empty");
    assert_eq!(
        (replica.client().run("DBSIZE").int(), primary.syncs()),
        (10, (0, 0))
    );

    replica.follow(&primary);
    replica.assert_mirrors(&primary, "on request");
}

#[test]
fn a_primary_that_was_emptied_on_purpose_is_followed() {
    let (primary, mut replica) = pair();
    primary.client().run_ok("SET a 1");
    replica.catch_up_with(&primary);
    replica.terminate();
    primary.client().fill("key:", 40_000);
    primary.client().run_ok("FLUSHALL");
    replica.restart();
    replica.assert_mirrors(&primary, "after FLUSHALL");
    assert_eq!(primary.syncs(), (2, 0));
}

#[test]
fn a_replica_that_gave_up_on_the_stream_still_knows_its_primary() {
    let primary = holdfast().start();
    let replica = replica_of(&primary, holdfast().set("databases", "2"));
    let mut client = primary.client();
    client.fill("key:", 10);
    replica.catch_up_with(&primary);
    for line in ["SELECT 5", "SET a 1", "FLUSHALL", "SELECT 0", "SET b 1"] {
        client.run_ok(line);
    }
    wait_until("a full sync", || primary.syncs().0 == 2);
    replica.catch_up_with(&primary);
    assert_eq!(replica.client().run("DBSIZE").int(), 1);
}

#[test]
fn a_replica_is_shown_no_password_but_the_one_that_it_logged_in_with() {
    let primary = holdfast().set("masterauth", "hunter2").start();
    primary.client().run_ok("HSETEX h EX 9000 FIELDS 1 a 1");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut link = primary.client();
    link.run_ok(&format!("REPLCONF listening-port {port}"));
    link.send(&["PSYNC", "?", "-1"]);
    // Each attempt to learn its release is cut short after the command's name.
    listener.set_nonblocking(true).unwrap();
    wait_until("the refusal", || {
        if let Ok((asker, _)) = listener.accept() {
            let name = BufReader::new(asker).lines().nth(2).unwrap().unwrap();
            assert_eq!(name, "INFO");
        }
        primary.log().contains("Refused to sync")
    });
}
