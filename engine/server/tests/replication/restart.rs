//! A restart is not a full sync, unless that is the only way to stay equal.

use holdfast_format::resp::write_command;
use holdfast_testkit::{ReplyExt, Signal};

use super::*;

#[test]
fn either_side_resumes_after_a_crash_or_a_stop_under_load() {
    let (mut primary, mut replica) = pair();
    for (round, signal) in [Signal::SIGKILL, Signal::SIGTERM, Signal::SIGKILL]
        .into_iter()
        .enumerate()
    {
        let writers = Writers::start(&primary);
        writers.wait_for_more(30);
        replica.signal(signal);
        replica.wait();
        replica.restart();
        replica.catch_up_with(&primary);
        assert_eq!(primary.syncs().0, i64::from(round == 0));

        primary.client().rewrite_aof();
        writers.wait_for_more(30);
        replica.catch_up_with(&primary);
        let old_id = primary.client().info("master_replid");
        primary.signal(signal);
        primary.wait();
        let acknowledged = writers.join();
        primary.restart();
        replica.assert_mirrors(&primary, "after the primary's restart");
        acknowledged.assert_all_kept(&replica, "on the replica");
        assert_eq!(primary.syncs(), (0, 1));
        assert_eq!(primary.client().info("master_replid2"), old_id);
        assert_ne!(primary.client().info("master_replid"), old_id);
    }
}

#[test]
fn a_replica_that_was_behind_is_served_from_the_log_across_pings_and_messages() {
    let (mut primary, mut replica) = pair();
    let other = replica_of(&primary, holdfast());
    primary.client().run_ok("SET first 1");
    replica.catch_up_with(&primary);
    replica.terminate();
    let mut client = primary.client();
    for line in [
        "INCR n",
        "PUBLISH news hello",
        "WAIT 1 0",
        "SELECT 2",
        "INCR n",
    ] {
        client.run_ok(line);
    }
    other.catch_up_with(&primary);
    primary.restart();
    replica.restart();
    primary.client().run_ok("INCR n");
    replica.assert_mirrors(&primary, "from the rebuilt backlog");
    other.assert_mirrors(&primary, "from where it was");
    assert_eq!(primary.syncs(), (0, 2));
}

#[test]
fn a_primary_restored_to_an_earlier_state_does_not_pass_for_its_later_self() {
    let (mut primary, mut replica) = pair();
    primary.client().run_ok("SET kept 1");
    let earlier = primary.folder().copy_of("appendonlydir");
    primary.client().run_ok("SET lost 1");
    replica.catch_up_with(&primary);
    replica.signal(Signal::SIGSTOP);
    primary.kill();

    let primary = primary.launch().in_folder(&earlier).start();
    // Enough to take it past the replica's offset.
    primary.client().fill("other:", 10);
    replica.signal(Signal::SIGCONT);
    replica.assert_mirrors(&primary, "after the restore");
    assert_eq!(primary.syncs(), (1, 0));
    assert_eq!(replica.client().run("EXISTS lost").int(), 0);
}

#[test]
fn a_replica_that_was_written_to_on_its_own_syncs_in_full() {
    let (primary, mut replica) = pair();
    primary.client().run_ok("SET shared 1");
    replica.catch_up_with(&primary);
    replica.client().run_ok("REPLICAOF NO ONE");
    replica.client().run_ok("SET stray 1");
    primary.client().fill("more:", 10);
    replica.restart();
    replica.assert_mirrors(&primary, "after it had been a primary");
    assert_eq!(primary.syncs(), (2, 0));
}

#[test]
fn writes_that_the_log_missed_are_never_taken_for_part_of_its_history() {
    let (mut primary, mut replica) = pair();
    primary.client().run_ok("SET first 1");
    replica.catch_up_with(&primary);
    replica.terminate();
    let mut client = primary.client();
    for line in [
        "CONFIG SET appendonly no",
        "SET unlogged 1",
        "CONFIG SET appendonly yes",
        "SET last 1",
    ] {
        client.run_ok(line);
    }
    primary.restart();
    replica.restart();
    replica.assert_mirrors(&primary, "across a gap in the log");
    assert_eq!(primary.syncs(), (1, 0));
}

#[test]
fn a_log_that_a_stock_server_has_added_to_syncs_in_full() {
    let (primary, mut replica) = pair();
    primary.client().run_ok("SET shared 1");
    replica.catch_up_with(&primary);
    replica.terminate();
    let files = replica.folder().files();
    let is_live = |name: &&String| name.ends_with(".incr.aof") && !name.contains("history");
    let (name, mut log) = (files.keys().find(is_live))
        .map(|name| (name, files[name].clone()))
        .unwrap();
    write_command(&mut log, &["SELECT", "0"]);
    write_command(&mut log, &["SET", "stray", "1"]);
    std::fs::write(replica.folder().join(name), log).unwrap();
    primary.client().fill("more:", 10);
    replica.restart();
    replica.assert_mirrors(&primary, "after a stock server's visit");
    assert_eq!(primary.syncs(), (2, 0));
}
