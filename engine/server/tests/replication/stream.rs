//! Full and partial syncs, and what the stream carries.

use holdfast_testkit::{Reply, ReplyExt, Signal, wait_until};

use super::*;

const EVERY_TYPE: &[&str] = &[
    "SET text value PX 900000",
    "RPUSH list a b c",
    "SADD set 1 2 3 4",
    "SPOP set",
    "HSET hash a 1 b 2",
    "HEXPIRE hash 900 FIELDS 1 a",
    "ZINCRBY zset 1.5 m",
    "XADD stream * f v",
    "SELECT 7",
    "EVAL \"redis.call('INCR', 'n') redis.call('INCRBYFLOAT', 'f', 0.1)\" 0",
    "FUNCTION LOAD REPLACE \"#!lua name=lib\\nredis.register_function('f', function() end)\"",
];

#[test]
fn every_kind_of_full_sync_under_load_ends_equal() {
    for (diskless, load) in [("yes", "disabled"), ("no", "swapdb")] {
        let primary = holdfast().set("repl-diskless-sync", diskless).start();
        let mut client = primary.client();
        client.fill("key:", 60_000);
        EVERY_TYPE.iter().for_each(|line| drop(client.run_ok(line)));
        let writers = Writers::start(&primary);
        writers.wait_for_more(20);
        let mut replica = replica_of(&primary, holdfast().set("repl-diskless-load", load));
        EVERY_TYPE.iter().for_each(|line| drop(client.run_ok(line)));
        writers.wait_for_more(20);
        writers.stop(&primary);
        replica.assert_mirrors(&primary, diskless);

        replica.restart();
        replica.assert_mirrors(&primary, "after the replica's restart");
        assert_eq!(primary.syncs(), (1, 1));
    }
}

#[test]
fn a_cut_link_goes_on_from_the_backlog_and_past_it_syncs_in_full() {
    let (primary, mut replica) = pair();
    let writers = Writers::start(&primary);
    for (side, kind) in [(&primary, "replica"), (&replica, "master")] {
        writers.wait_for_more(20);
        assert_eq!(
            side.client().run(&format!("CLIENT KILL TYPE {kind}")).int(),
            1
        );
        replica.catch_up_with(&primary);
    }
    writers.stop(&primary);
    replica.assert_mirrors(&primary, "after two cuts");
    assert_eq!(primary.syncs(), (1, 2));

    replica.signal(Signal::SIGSTOP);
    primary.client().run_ok("CLIENT KILL TYPE replica");
    primary.client().fill("many:", 40_000);
    replica.signal(Signal::SIGCONT);
    replica.assert_mirrors(&primary, "past the backlog");
    assert_eq!(primary.syncs(), (2, 2));
}

#[test]
fn a_chain_passes_on_writes_and_messages_with_or_without_logs() {
    let without_log = || holdfast().set("appendonly", "no");
    let primary = without_log().start();
    let middle = replica_of(&primary, without_log());
    let mut client = primary.client();
    client.run_ok("SELECT 3");
    client.run_ok("SET early 1");
    middle.catch_up_with(&primary);
    // The stream does not name its database again, so the snapshot must.
    let last = replica_of(&middle, holdfast());
    let mut listener = last.client();
    listener.run_ok("SUBSCRIBE news");
    client.run_ok("SET late 2");
    client.run_ok("PUBLISH news hello");
    assert_eq!(listener.read().items()[2].text(), "hello");
    last.state()
        .assert_same(&primary.state(), "at the end of the chain");
}

#[test]
fn a_replica_hides_an_expired_key_and_leaves_its_removal_to_the_primary() {
    let primary = holdfast().set("enable-debug-command", "yes").start();
    let replica = replica_of(&primary, holdfast());
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.run_ok("DEBUG SET-ACTIVE-EXPIRE 0");
    writer.run_ok("SET brief 1 PX 50");
    replica.catch_up_with(&primary);
    wait_until("the key to be hidden", || {
        reader.run("GET brief") == Reply::Null
    });
    assert_eq!(reader.run("DBSIZE").int(), 1);
    assert_eq!(writer.run("GET brief"), Reply::Null);
    replica.catch_up_with(&primary);
    assert_eq!(reader.run("DBSIZE").int(), 0);
}

#[test]
fn a_replica_wakes_readers_and_breaks_watches_but_takes_no_writes() {
    let (primary, replica) = pair();
    let (mut blocked, mut watcher) = (replica.client(), replica.client());
    blocked.send(&["XREAD", "BLOCK", "0", "STREAMS", "events", "0"]);
    watcher.run_ok("WATCH events");
    primary.client().run_ok("XADD events 1-1 f v");
    assert_eq!(blocked.read().items()[0].items()[0].text(), "events");
    watcher.run_ok("MULTI");
    assert_eq!(watcher.run("EXEC"), Reply::NullArray);
    for line in ["SET a 1", "EVAL \"return redis.call('DEL', 'events')\" 0"] {
        assert!(watcher.run(line).error().starts_with("READONLY"), "{line}");
    }
}

#[test]
fn a_replica_that_falls_behind_or_silent_is_dropped() {
    for limit in [
        "client-output-buffer-limit \"replica 2mb 0 0\"",
        "repl-timeout 1",
    ] {
        let (primary, mut replica) = pair();
        let mut client = primary.client();
        client.run_ok(&format!("CONFIG SET {limit}"));
        replica.signal(Signal::SIGSTOP);
        for _ in 0..30 {
            client.call(&["SET", "big", &"x".repeat(1 << 20)]);
        }
        client.wait_for_info("connected_slaves", "0");
        client.run_ok("CONFIG SET repl-timeout 60");
        replica.signal(Signal::SIGCONT);
        replica.assert_mirrors(&primary, limit);
    }
}

#[test]
fn the_backlog_shows_in_memory_stats() {
    let (primary, _replica) = pair();
    let mut client = primary.client();
    client.fill("key:", 1000);
    let stats = client.run_ok("MEMORY STATS");
    let mut pairs = stats.items().chunks(2);
    let backlog = pairs.find(|pair| pair[0].text() == "replication.backlog");
    assert!(backlog.unwrap()[1].int() > 20_000);
}
