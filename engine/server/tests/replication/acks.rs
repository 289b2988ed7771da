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
