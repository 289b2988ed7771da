//! Waiting for replicas: WAIT, WAITAOF and the `min-replicas` settings.

use holdfast_testkit::{Client, Reply, ReplyExt, Signal, wait_until};

use super::*;

/// Sends a write, and returns once the server has run it.
fn start_writing(server: &Server, line: &[&str]) -> Client {
    let (mut writer, mut observer) = (server.client(), server.client());
    let before = observer.info_int("rdb_changes_since_last_save");
    writer.send(line);
    wait_until("the write", || {
        observer.info_int("rdb_changes_since_last_save") > before
    });
    writer
}

fn has_reply(client: &Client) -> bool {
    client.stream().set_nonblocking(true).unwrap();
    let peeked = client.stream().peek(&mut [0]);
    client.stream().set_nonblocking(false).unwrap();
    peeked.is_ok()
}

#[test]
fn wait_counts_replicas_that_have_the_write_and_waitaof_those_that_synced_it() {
    let (primary, mut logging) = pair();
    let _forgetful = replica_of(&primary, holdfast().set("appendonly", "no"));
    let _lazy = replica_of(&primary, holdfast().set("appendfsync", "no"));
    let mut client = primary.client();
    client.run_ok("SET a 1");
    assert_eq!(client.run("WAIT 3 0").int(), 3);
    assert_eq!(
        client.run("WAITAOF 1 2 0").items(),
        [Reply::Int(1), Reply::Int(2)]
    );
    assert_eq!(client.run("WAITAOF 0 3 50").items()[1].int(), 2);
    assert!(
        logging
            .client()
            .run("WAIT 0 0")
            .error()
            .contains("replica instances")
    );

    logging.signal(Signal::SIGSTOP);
    client.run_ok("SET a 2");
    client.run_ok("WAIT 2 0");
    assert_eq!(client.run("WAIT 3 50").int(), 2);
}

#[test]
fn nobody_sees_a_write_until_enough_replicas_have_synced_it() {
    let (primary, mut replica) = pair();
    let mut client = primary.client();
    client.run_ok("CONFIG SET min-replicas-to-ack 1");
    client.run_ok("SET old 1");
    replica.signal(Signal::SIGSTOP);

    let mut writer = start_writing(&primary, &["SET", "lock", "mine", "NX"]);
    let mut reader = primary.client();
    reader.send(&["GET", "lock"]);
    client.wait_for_info("aof_unsynced_bytes", "0");
    assert!(!client.run("INFO keyspace").text().contains("keys=2"));
    assert!(!has_reply(&writer) && !has_reply(&reader));
    replica.signal(Signal::SIGCONT);
    assert_eq!([writer.read().text(), reader.read().text()], ["OK", "mine"]);
}

#[test]
fn a_demoted_primary_never_confirms_what_no_replica_has() {
    let (primary, mut replica) = pair();
    primary.client().run_ok("CONFIG SET min-replicas-to-ack 1");
    replica.signal(Signal::SIGSTOP);
    let mut writer = start_writing(&primary, &["SET", "lock", "mine"]);
    let successor = holdfast().start();
    primary.follow(&successor);
    assert!(writer.try_read().is_err());
    assert_eq!(primary.client().run("GET lock"), Reply::Null);
}

#[test]
fn with_too_few_replicas_writes_are_refused_and_reads_are_not() {
    for setting in ["min-replicas-to-write", "min-replicas-to-ack"] {
        let primary = holdfast().start();
        let mut client = primary.client();
        client.run_ok("SET a 1");
        let replies = client.pipeline([&["CONFIG", "SET", setting, "1"][..], &["SET", "a", "2"]]);
        assert!(replies[1].error().starts_with("NOREPLICAS"));
        assert_eq!(client.run("GET a").text(), "1");

        let mut replica = replica_of(&primary, holdfast());
        wait_until("writes", || !client.run("SET a 3").is_error());
        replica.kill();
        client.wait_for_info("connected_slaves", "0");
        assert!(client.run("SET a 4").error().starts_with("NOREPLICAS"));
    }
}

#[test]
fn a_restarted_primary_shows_nothing_that_no_replica_has() {
    let mut primary = holdfast().set("min-replicas-to-ack", "1").start();
    let mut replica = replica_of(&primary, holdfast());
    wait_until("a write", || !primary.client().run("SET old 1").is_error());
    replica.signal(Signal::SIGSTOP);
    let _writer = start_writing(&primary, &["SET", "lock", "mine"]);
    primary.client().wait_for_info("aof_unsynced_bytes", "0");
    replica.kill();
    // After two starts it no longer knows the replica's history.
    primary.restart();
    primary.client().wait_for_info("aof_unsynced_bytes", "0");
    primary.restart();

    let mut reader = primary.client();
    reader.send(&["GET", "lock"]);
    let mut observer = primary.client();
    wait_until("the read", || {
        (observer.run("INFO commandstats").text()).contains("cmdstat_get")
    });
    observer.run_ok("PING");
    assert!(!has_reply(&reader));
    replica.restart();
    assert_eq!(reader.read().text(), "mine");
    assert_eq!(replica.client().run("GET lock").text(), "mine");
}

/// Stands in for a replica on `port` that has all of the stream so far.
fn attach_by_hand(primary: &Server, port: &str) -> Client {
    let mut link = primary.client();
    link.run_ok(&format!("REPLCONF listening-port {port}"));
    let (id, offset) = (
        link.info("master_replid"),
        link.info_int("master_repl_offset"),
    );
    let answer = link.run(&format!("PSYNC {id} {}", offset + 1));
    assert_eq!(answer.text(), "CONTINUE");
    acknowledge(primary, &mut link, offset, offset);
    link
}

/// Returns once the primary has heard it, and has sent whatever that let go.
fn acknowledge(primary: &Server, link: &mut Client, applied: i64, synced: i64) {
    let mut observer = primary.client();
    let mut heard = || {
        let stats = observer.info("cmdstat_replconf");
        stats.split(',').next().unwrap().to_owned()
    };
    let before = heard();
    let [applied, synced] = [applied, synced].map(|offset| offset.to_string());
    link.send(&["REPLCONF", "ACK", &applied, "FACK", &synced]);
    wait_until("the acknowledgement", || heard() != before);
    heard();
}

/// The offset up to which replicas have been sent the stream, once the log is synced.
fn sent_offset(primary: &Server) -> i64 {
    primary.client().wait_for_info("aof_unsynced_bytes", "0");
    primary.client().info_int("master_repl_offset")
}

#[test]
fn a_replica_is_not_believed_beyond_what_it_was_sent() {
    let primary = holdfast().set("min-replicas-to-ack", "1").start();
    let mut link = attach_by_hand(&primary, "1");
    acknowledge(&primary, &mut link, 1 << 40, 1 << 40);
    acknowledge(&primary, &mut link, 0, 1 << 40);
    let mut writer = start_writing(&primary, &["SET", "lock", "mine"]);
    let offset = sent_offset(&primary);
    assert!(!has_reply(&writer));
    acknowledge(&primary, &mut link, offset, offset);
    assert_eq!(writer.read().text(), "OK");
}

#[test]
fn a_replica_whose_old_connection_lingers_counts_once() {
    let primary = holdfast().set("min-replicas-to-ack", "2").start();
    let mut links = ["1", "1"].map(|port| attach_by_hand(&primary, port));
    let refusal = primary.client().run("SET lock mine");
    assert!(refusal.error().starts_with("NOREPLICAS"));

    let mut other = attach_by_hand(&primary, "2");
    let mut writer = start_writing(&primary, &["SET", "lock", "mine"]);
    let offset = sent_offset(&primary);
    for link in &mut links {
        acknowledge(&primary, link, offset, offset);
    }
    assert!(!has_reply(&writer));
    acknowledge(&primary, &mut other, offset, offset);
    assert_eq!(writer.read().text(), "OK");
}
