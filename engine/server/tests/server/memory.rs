//! `maxmemory`, lazy freeing and MEMORY.

use std::ops::Range;

use holdfast_format::resp::Reply;
use holdfast_testkit::{Client, ReplyExt};

use crate::{expect, expect_replies, holdfast};

const MIB: i64 = 1 << 20;
const OOM: &str = "-OOM command not allowed when used memory > 'maxmemory'.";

/// Sets keys of 1 kB, every other one with an expiry, and returns how many were refused.
fn fill(client: &mut Client, keys: Range<usize>) -> usize {
    let value = "v".repeat(1000);
    let mut refused = 0;
    for batch in keys.collect::<Vec<_>>().chunks(100) {
        for key in batch {
            let set = ["SET", &key.to_string(), &value, "EX", "100000"];
            client.send(&set[..if key % 2 == 0 { 5 } else { 3 }]);
        }
        let replies = batch.iter().map(|_| format!("{:?}", client.read()));
        refused += replies.filter(|reply| reply == OOM).count();
    }
    refused
}

fn counted(client: &mut Client) -> i64 {
    client.info_int("used_memory") - client.info_int("mem_not_counted_for_evict")
}

/// Sets the limit this far from what is in use, and returns it.
fn allow(client: &mut Client, more: i64) -> i64 {
    let limit = counted(client) + more;
    client.run_ok(&format!("CONFIG SET maxmemory {limit}"));
    limit
}

fn add_large_set(client: &mut Client, key: &str) {
    let members = (0..20_000).map(|member| format!("{member:0>200}"));
    let words: Vec<_> = ["SADD".into(), key.into()]
        .into_iter()
        .chain(members)
        .collect();
    assert_eq!(client.call(&words), Reply::Int(20_000));
}

#[test]
fn each_policy_holds_the_limit_and_its_evictions_survive_a_kill() {
    for policy in [
        "allkeys-lru",
        "allkeys-lfu",
        "allkeys-random",
        "volatile-lru",
        "volatile-lfu",
        "volatile-random",
        "volatile-ttl",
    ] {
        let mut server = holdfast().set("maxmemory-policy", policy).start();
        let mut client = server.client();
        let limit = allow(&mut client, 2 * MIB);
        assert_eq!(fill(&mut client, 0..2600), 0, "{policy}");
        client.wait_for_info("current_eviction_exceeded_time", "0");
        let gap = counted(&mut client) - limit;
        assert!(gap.abs() < MIB / 4, "{policy} is {gap} from the limit");
        client.run_ok("CONFIG SET maxmemory 0");

        let evicted = client.info_int("evicted_keys");
        assert!((500..1100).contains(&evicted), "{policy}: {evicted}");
        assert_eq!(client.run("DBSIZE").int(), 2600 - evicted);
        if policy.starts_with("volatile") {
            let lasting: String = (1..2600).step_by(2).map(|key| format!(" {key}")).collect();
            assert_eq!(client.run(&format!("EXISTS{lasting}")).int(), 1300);
        }
        let state = server.state();
        server.kill();
        server.restart();
        server.state().assert_same(&state, policy);
    }
}

#[test]
fn with_nothing_to_evict_only_what_would_grow_is_refused() {
    for policy in ["noeviction", "volatile-lru"] {
        let server = holdfast().set("maxmemory-policy", policy).start();
        let (mut client, mut early) = (server.client(), server.client());
        client.run_ok("MSET a 1 b 2");
        for line in ["MULTI", "DEL b", "SET c 3"] {
            early.run_ok(line);
        }
        client.run_ok("CONFIG SET maxmemory 1");
        let aborted = format!("-EXECABORT Transaction discarded because of: {}", &OOM[1..]);
        expect(&mut early, &[("EXEC", &aborted), ("EXISTS b c", "1")]);
        expect(
            &mut client,
            &[
                ("SET c 3", OOM),
                ("STRLEN a", "1"),
                ("DEL a", "1"),
                ("MULTI", "+OK"),
                ("GET b", OOM),
                ("DISCARD", "+OK"),
                ("CONFIG SET maxmemory 0", "+OK"),
                ("SET c 3", "+OK"),
            ],
        );
    }
}

#[test]
fn a_transaction_that_passes_the_limit_runs_whole() {
    let server = holdfast().start();
    let mut client = server.client();
    allow(&mut client, MIB);
    for line in ["MULTI", "SETRANGE a 4000000 x", "SET b 1"] {
        client.run_ok(line);
    }
    expect(&mut client, &[("EXEC", "[4000001, +OK]"), ("SET c 1", OOM)]);
}

#[test]
fn a_lowered_limit_is_reached_unprompted_and_each_eviction_is_announced() {
    let launch = holdfast().set("maxmemory-policy", "allkeys-lru");
    let server = launch.set("notify-keyspace-events", "Ee").start();
    let (mut client, mut listener) = (server.client(), server.client());
    fill(&mut client, 0..5000);
    listener.run("SUBSCRIBE __keyevent@0__:evicted");
    client.run_ok("CONFIG SET maxmemory 1");
    let keys: std::collections::HashSet<_> = (0..5000)
        .map(|_| format!("{:?}", listener.read()))
        .collect();
    assert_eq!(keys.len(), 5000);
    listener.send(&["PING"]);
    expect_replies(&mut listener, &[r#"["pong", ""]"#]);
    expect(&mut client, &[("DBSIZE", "0"), ("SET a 1", OOM)]);
}

#[test]
fn clients_are_served_while_eviction_catches_up_and_a_pause_holds_it() {
    const KEYS: i64 = 50_000;
    let server = holdfast().set("maxmemory-policy", "allkeys-lru").start();
    let mut client = server.client();
    let pairs = (0..KEYS * 2).map(|number| number.to_string());
    client.call(&["MSET".into()].into_iter().chain(pairs).collect::<Vec<_>>());
    client.run_ok("CLIENT PAUSE 100000 WRITE");
    client.run_ok("CONFIG SET maxmemory 1");
    assert_eq!(client.run("DBSIZE").int(), KEYS);

    client.run_ok("CONFIG SET maxmemory 0");
    client.run_ok("CLIENT UNPAUSE");
    client.send_raw(b"CONFIG SET maxmemory 1\r\nSET a 1\r\nDBSIZE\r\n");
    expect_replies(&mut client, &["+OK", "+OK"]);
    assert!(matches!(client.read(), Reply::Int(1..=KEYS)));
    client.wait_for_info("evicted_keys", &(KEYS + 1).to_string());
}

#[test]
fn a_script_is_refused_before_it_writes_or_not_at_all() {
    let server = holdfast().start();
    let (mut client, mut early) = (server.client(), server.client());
    client.run_ok("SET kept 1");
    for line in ["MULTI", "DEL kept", r#"EVAL "redis.call('set', 'a', 1)" 0"#] {
        early.run_ok(line);
    }
    client.run_ok("CONFIG SET maxmemory 1");
    assert!(format!("{:?}", early.run("EXEC")).starts_with("-EXECABORT"));
    for (script, reply) in [
        ("return redis.call('exists', 'kept')", "1"),
        ("return redis.call('set', 'a', 1)", OOM),
        (
            "redis.call('del', 'b') return redis.call('set', 'a', 1)",
            "+OK",
        ),
        ("#!lua\nreturn 1", OOM),
        ("#!lua flags=no-writes\nreturn 1", "1"),
        (
            "#!lua flags=allow-oom\nreturn redis.call('set', 'a', 1)",
            "+OK",
        ),
    ] {
        let got = format!("{:?}", client.call(&["EVAL", script, "0"]));
        assert!(got.starts_with(reply), "{script}: {got}");
    }
}

#[test]
fn the_logs_buffers_cause_no_evictions() {
    let server = holdfast().set("maxmemory-policy", "allkeys-lru").start();
    let mut client = server.client();
    fill(&mut client, 0..100);
    let before = counted(&mut client);
    client.call(&["SET", "big", &"x".repeat(3 << 20)]);
    client.run_ok("DEL big");
    client.run("QUIT");
    let mut client = server.client();
    assert!(client.info_int("mem_aof_buffer") >= 3 * MIB);
    client.run_ok(&format!("CONFIG SET maxmemory {}", before + MIB));
    assert_eq!(fill(&mut client, 100..200), 0);
    assert_eq!(client.run("DBSIZE").int(), 200);
}

#[test]
fn memory_with_the_reaper_is_as_good_as_free() {
    let server = holdfast().start();
    let mut client = server.client();
    for (removal, freed) in [
        (&["UNLINK", "big"][..], "1"),
        (&["FLUSHALL", "ASYNC"], "102"),
    ] {
        client.run_ok("CONFIG SET maxmemory 0");
        fill(&mut client, 0..100);
        add_large_set(&mut server.client(), "big");
        client.run_ok("CONFIG SET maxmemory 4mb");
        expect(&mut client, &[("SET 0 v", OOM)]);
        client.send_raw(format!("{}\r\nSET 0 v\r\n", removal.join(" ")).as_bytes());
        client.read();
        expect_replies(&mut client, &["+OK"]);
        client.wait_for_info("lazyfreed_objects", freed);
        client.wait_for_info("lazyfree_pending_objects", "0");
    }
}

#[test]
fn a_load_neither_evicts_nor_fails_for_memory() {
    let mut server = holdfast().start();
    fill(&mut server.client(), 0..1000);
    server.client().rewrite_aof();
    fill(&mut server.client(), 1000..2000);
    let state = server.state();
    server.kill();
    let server = server.launch().set("maxmemory", "1").start();
    expect(&mut server.client(), &[("SET a 1", OOM)]);
    server.client().run_ok("CONFIG SET maxmemory 0");
    server.state().assert_same(&state, "a load over the limit");
}

#[test]
fn a_snapshot_keeps_the_history_that_the_policy_goes_by() {
    for (saved_under, loaded_under, option, expected) in [
        ("allkeys-lfu", "volatile-lfu", "FREQ", 200..201),
        ("allkeys-lru", "allkeys-lru", "IDLETIME", 200..300),
        ("noeviction", "allkeys-lru", "IDLETIME", 0..100),
    ] {
        let launch = |policy| {
            let launch = holdfast().set("lfu-decay-time", "0");
            launch.set("maxmemory-policy", policy)
        };
        let server = launch(saved_under).start();
        let mut client = server.client();
        let payload = r#""\x00\x01v\x0b\x00\xf8\xd7s\xc1\xe4\xa7cG""#;
        client.run_ok(&format!("RESTORE k 0 {payload} {option} 200"));
        client.bgsave();
        let copy = launch(loaded_under).in_folder(&server.folder().copy_of("dump.rdb"));
        let found = copy
            .start()
            .client()
            .run(&format!("OBJECT {option} k"))
            .int();
        assert!(expected.contains(&found), "{saved_under}: {found}");
    }
}

#[test]
fn memory_reports_agree_with_the_allocator() {
    let server = holdfast().start();
    let mut client = server.client();
    let before = client.info_int("used_memory_dataset");
    add_large_set(&mut client, "big");
    client.run("QUIT");
    let mut client = server.client();
    let grown = client.info_int("used_memory_dataset") - before;
    let usage = client.run("MEMORY USAGE big SAMPLES 0").int();
    assert!((grown - usage).abs() < grown / 4, "{usage} for {grown}");
    expect(
        &mut client,
        &[
            ("SET k v", "+OK"),
            ("MEMORY USAGE k", "16"),
            ("MEMORY USAGE k SAMPLES -1", "-ERR syntax error"),
            ("MEMORY USAGE k other", "-ERR syntax error"),
            ("MEMORY PURGE", "+OK"),
        ],
    );
    assert_eq!(client.run("MEMORY USAGE missing"), Reply::Null);
    for (subcommand, part) in [
        ("STATS", r#""keys.count", 2,"#),
        ("DOCTOR", "No memory problems"),
        ("MALLOC-STATS", "jemalloc statistics"),
        ("HELP", "USAGE key"),
    ] {
        let reply = format!("{:?}", client.run(&format!("MEMORY {subcommand}")));
        assert!(reply.contains(part), "{reply}");
    }
}
