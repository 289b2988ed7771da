//! Promotion, demotion and FAILOVER.

use std::fs;

use holdfast_testkit::{Folder, ReplyExt, Signal};

use super::*;

#[test]
fn after_a_promotion_the_others_go_on_partially() {
    let (primary, promoted) = pair();
    let other = replica_of(&primary, holdfast());
    primary.client().fill("key:", 100);
    promoted.catch_up_with(&primary);
    let mut blocked = primary.client();
    blocked.send(&["BLPOP", "jobs", "0"]);
    primary.client().wait_for_info("blocked_clients", "1");

    let replies = (promoted.client()).pipeline([["REPLICAOF", "NO", "ONE"], ["SET", "new", "1"]]);
    assert_eq!(replies[1].text(), "OK");
    for server in [&other, &primary] {
        server.follow(&promoted);
        server.assert_mirrors(&promoted, "after the promotion");
    }
    assert_eq!(promoted.syncs(), (0, 2));
    assert!(blocked.read().error().starts_with("UNBLOCKED"));
    let role = primary.client().run("ROLE");
    assert_eq!(
        [0, 3].map(|at| role.items()[at].text().to_owned()),
        ["slave", "connected"]
    );
}

#[test]
fn sentinels_transaction_changes_the_role_and_the_file() {
    let (primary, folder) = (holdfast().start(), Folder::new());
    let file = folder.join("holdfast.conf");
    fs::write(&file, "").unwrap();
    let server = holdfast().config_file(&file).start();
    for (primary, role) in [(primary.address(), "slave"), ("NO ONE".into(), "master")] {
        let mut client = server.client();
        let slaveof = format!("SLAVEOF {primary}");
        for line in [
            "MULTI",
            &slaveof,
            "CONFIG REWRITE",
            "CLIENT KILL TYPE normal",
            "CLIENT KILL TYPE pubsub",
        ] {
            client.run_ok(line);
        }
        assert!(!client.run("EXEC").items().iter().any(ReplyExt::is_error));
        assert_eq!(client.info("role"), role);
        let text = fs::read_to_string(&file).unwrap();
        let line = text
            .lines()
            .find_map(|line| line.strip_prefix("replicaof "));
        assert_eq!(line.unwrap_or("NO ONE"), primary);
    }
}

#[test]
fn failover_under_load_loses_nothing_and_needs_no_full_sync() {
    let (primary, replica) = pair();
    let writers = Writers::start(&primary);
    writers.wait_for_more(30);
    primary
        .client()
        .run_ok(&format!("FAILOVER TO {}", replica.address()));
    writers
        .join()
        .assert_all_kept(&replica, "on the new primary");
    primary.assert_mirrors(&replica, "after the failover");
    assert_eq!(replica.syncs(), (0, 1));
    assert_eq!(
        primary.client().info("master_failover_state"),
        "no-failover"
    );
}

#[test]
fn a_failover_to_a_stalled_replica_times_out_or_is_called_off() {
    let (primary, mut replica) = pair();
    let mut client = primary.client();
    replica.signal(Signal::SIGSTOP);
    client.run_ok("SET a 1");
    client.run_ok("FAILOVER TIMEOUT 50");
    client.run_ok("SET after-the-timeout 1");
    client.run_ok(&format!(
        "FAILOVER TO {} FORCE TIMEOUT 1",
        replica.address()
    ));
    client.wait_for_info("master_failover_state", "failover-in-progress");
    assert!(
        client
            .run("REPLICAOF NO ONE")
            .error()
            .contains("failing over")
    );
    client.run_ok("FAILOVER ABORT");
    client.run_ok("SET after-the-abort 1");
    replica.signal(Signal::SIGCONT);
    replica.assert_mirrors(&primary, "after two failovers that came to nothing");
}

#[test]
fn a_replica_logs_in_and_says_why_it_cannot() {
    let primary = holdfast().start();
    (primary.client()).run_ok("ACL SETUSER mirror on >hunter2 +psync +replconf +ping");
    let replica = holdfast()
        .set("masteruser", "mirror")
        .set("masterauth", "hunter1")
        .start();
    let mut client = replica.client();
    client.run_ok("CONFIG SET replica-serve-stale-data no");
    client.run_ok(&format!("REPLICAOF {}", primary.address()));
    holdfast_testkit::wait_until("the refusal", || replica.log().contains("WRONGPASS"));
    assert!(client.run("GET a").error().starts_with("MASTERDOWN"));
    client.run_ok("CONFIG SET masterauth hunter2");
    replica.wait_for_link(&primary);
    client.run_ok("GET a");
    assert!(!replica.log().contains("hunter"));
}
