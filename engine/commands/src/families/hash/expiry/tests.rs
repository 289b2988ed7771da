use holdfast_format::resp::Reply;
use holdfast_store::hash::Hash;
use holdfast_store::{Collection, Expiry};

use crate::Origin;
use crate::harness::Harness;

/// A hash in which `a` expires in 100 ms, `b` in 200 ms and `c` never, with nothing in the log.
fn with_hash() -> Harness {
    let mut harness = Harness::new();
    harness.check(
        "
        HSET h a 1 b 2 c 3
        HPEXPIRE h 100 FIELDS 2 a missing => [1, -2]
        HPEXPIRE h 200 NX FIELDS 2 a b => [0, 1]
        ",
    );
    harness.logged();
    harness
}

#[test]
fn outcomes_are_logged_with_absolute_times() {
    let mut harness = with_hash();
    harness.check(
        r#"
        HTTL h FIELDS 3 a c x => [1, -1, -2]
        HPEXPIRE h 150 GT FIELDS 3 a b c => [1, 0, 0]
        HINCRBY h a 1 => 2
        HINCRBYFLOAT h a 0.5 => "2.5"
        HSETEX h KEEPTTL FIELDS 2 a 7 d 8 => 1
        HSETEX h FNX PX 5 FIELDS 2 e 1 a 1 => 0
        HGETEX h PERSIST FIELDS 2 b c => ["2", "3"]
        HPTTL h FIELDS 3 a b d => [150, -1, -1]
        HEXPIRE h 0 FIELDS 2 b b => [2, -2]
        HGETDEL h FIELDS 4 a c d x => ["7", "3", "8", nil]
        EXISTS h => 0
        "#,
    );
    assert_eq!(
        harness.logged().join("; "),
        "HPEXPIREAT h 1700000000150 FIELDS 1 a; HINCRBY h a 1; \
         MULTI; HSET h a 2.5; HPEXPIREAT h 1700000000150 FIELDS 1 a; EXEC; \
         MULTI; HSET h a 7 d 8; HPEXPIREAT h 1700000000150 FIELDS 1 a; EXEC; \
         HPERSIST h FIELDS 1 b; HDEL h b; HDEL h a c d"
    );
}

#[test]
fn a_lookup_logs_overdue_fields_ahead_of_its_command() {
    let mut harness = with_hash();
    harness.advance(100);
    harness.check("HLEN h => 3");
    harness.advance(1);
    harness.check("HINCRBY h a 5 => 5\n HPTTL h FIELDS 1 a => [-1]");
    assert_eq!(harness.logged(), ["HDEL h a", "HINCRBY h a 5"]);

    harness.check("HDEL h a c");
    harness.logged();
    let before = harness.engine.store.close_epoch();
    harness.advance(100);
    harness.check("TYPE h => none");
    assert!(harness.engine.store.take_observed() > before);
    harness.check("DBSIZE => 0");
    assert_eq!(harness.logged(), ["HDEL h b"]);
}

#[test]
fn overdue_fields_are_hidden_while_writes_are_refused_and_live_in_a_replay() {
    let mut harness = with_hash();
    harness.check("HSETEX gone PX 1 FIELDS 1 f v");
    harness.logged();
    harness.advance(150);
    harness.engine.store.set_expiry(Expiry::Hide);
    harness.engine.sweep(100);
    harness.check("HLEN h => 2\n HGET h a => nil\n EXISTS gone => 0\n HGETALL gone => []");
    assert_eq!(harness.logged(), [""; 0]);

    harness.engine.store.set_expiry(Expiry::Ignore);
    harness.check("HPERSIST h FIELDS 1 a => [1]");
    harness.engine.store.set_expiry(Expiry::Remove);
    harness.engine.sweep(100);
    harness.check("HLEN h => 3");
    assert_eq!(harness.logged(), ["HPERSIST h FIELDS 1 a", "HDEL gone f"]);
}

#[test]
fn sweeps_follow_a_hash_wherever_it_goes() {
    let mut harness = with_hash();
    let Some(Reply::Bulk(payload)) = harness.call(&[b"DUMP", b"h"]) else {
        panic!("the key is there");
    };
    harness.call(&[b"RESTORE", b"restored", b"0", &payload]);
    harness.check("COPY h copy\n COPY h moved\n MOVE moved 1\n RENAME h renamed\n SWAPDB 1 2");
    // Enough keys for the table to be partitioned anew.
    for number in 0..5000 {
        harness.check(&format!("SET {number} v"));
    }
    harness.logged();
    for field in ["a", "b"] {
        harness.advance(101);
        while harness.engine.sweep(1).1 {}
        let mut removals = harness.logged();
        removals.retain(|line| !line.starts_with("select"));
        removals.sort();
        let expected =
            ["copy", "moved", "renamed", "restored"].map(|key| format!("HDEL {key} {field}"));
        assert_eq!(removals, expected);
    }
}

#[test]
fn a_sweep_takes_a_large_hash_in_steps() {
    let mut harness = Harness::new();
    for number in 0..10_000 {
        harness.check(&format!("HSETEX h PX 5 FIELDS 1 {number} v"));
    }
    harness.advance(6);
    let steps = (1..).find(|_| !harness.engine.sweep(500).1);
    assert!(steps > Some(10), "{steps:?}");
    assert_eq!(harness.engine.store.key_count(), 0);
}

#[test]
fn a_log_of_random_commands_replays_to_the_same_data_at_any_later_time() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..40 {
        let mut harness = Harness::new();
        let mut payload = Vec::new();
        for _ in 0..150 {
            let [key, other] = [(); 2].map(|()| format!("h{}", rng.u8(..3)));
            let (field, ms) = (rng.u8(..4), rng.u8(..30));
            let line = match rng.u8(..14) {
                0 => format!("HSET {key} {field} {ms}"),
                1 => format!("HSETNX {key} {field} {ms}"),
                2 => format!("HINCRBY {key} {field} 1"),
                3 => format!("HINCRBYFLOAT {key} {field} 1"),
                4 => format!("HPEXPIRE {key} {ms} LT FIELDS 2 {field} 0"),
                5 | 6 => format!("HSETEX {key} PX {ms} FIELDS 2 {field} 1 0 2"),
                7 => format!("HSETEX {key} KEEPTTL FIELDS 1 {field} 1"),
                8 => format!("HGETEX {key} PERSIST FIELDS 1 {field}"),
                9 => format!("RENAMENX {key} {other}"),
                10 => format!("COPY {key} {other}"),
                11 => {
                    if let Some(Reply::Bulk(dumped)) = harness.call(&[b"DUMP", key.as_bytes()]) {
                        payload = dumped;
                    }
                    continue;
                }
                12 => {
                    harness.call(&[
                        b"RESTORE",
                        key.as_bytes(),
                        b"0",
                        &payload,
                        b"REPLACE",
                        b"IDLETIME",
                        b"5",
                    ]);
                    continue;
                }
                _ => {
                    harness.engine.sweep(1);
                    continue;
                }
            };
            harness.run(&line);
            harness.advance(rng.i64(0..5));
        }
        let log = harness.logged();
        assert_replays(harness, &log);
    }
}

fn assert_replays(harness: Harness, log: &[String]) {
    let mut replayed = Harness::new();
    replayed.session.origin = Origin::Log;
    replayed.engine.store.set_expiry(Expiry::Ignore);
    replayed.advance(1_000_000);
    log.iter().for_each(|line| _ = replayed.run(line));
    // At time zero nothing has expired, so the fingerprints cover overdue fields too.
    let [ours, theirs] = [harness, replayed].map(|mut harness| {
        harness.engine.store.set_now(0);
        harness.engine.store.fingerprint()
    });
    assert_eq!(ours, theirs);
}

const CROWD: usize = 5000;

/// Fills `h` with the fields from 0 up to `CROWD`, which expire in 5 ms.
fn add_crowd(harness: &mut Harness) {
    let pairs: String = (0..CROWD).map(|field| format!(" {field} 1")).collect();
    harness.check(&format!("HSETEX h PX 5 FIELDS {CROWD}{pairs} => 1"));
}

#[test]
fn a_command_removes_only_the_overdue_fields_that_it_names() {
    let mut harness = Harness::new();
    add_crowd(&mut harness);
    let mut log = harness.logged();
    harness.advance(6);
    harness.check(
        r#"
        HGET h 0 => nil
        HEXISTS h 1 => 0
        HSTRLEN h 2 => 0
        HMGET h 3 4 => [nil, nil]
        HTTL h FIELDS 1 5 => [-2]
        HDEL h 6 => 0
        HPERSIST h FIELDS 1 7 => [-2]
        HEXPIRE h 9 FIELDS 1 8 => [-2]
        HGETDEL h FIELDS 1 9 => [nil]
        HGETEX h PERSIST FIELDS 1 10 => [nil]
        HSETEX h FXX FIELDS 1 11 v => 0
        HSETEX h KEEPTTL FIELDS 1 12 v => 1
        HSET h 13 99 14 v => 2
        HSETNX h 15 v => 1
        HINCRBY h 16 5 => 5
        HINCRBYFLOAT h 17 5 => "5"
        HTTL h FIELDS 3 12 16 17 => [-1, -1, -1]
        EXISTS h => 1
        TYPE h => hash
        "#,
    );
    log.extend(harness.logged());
    let removed = log.iter().filter_map(|line| line.strip_prefix("HDEL h "));
    let removed = removed.flat_map(|fields| fields.split(' '));
    assert!(
        removed.eq((0..18).map(|field| field.to_string())),
        "{log:?}"
    );

    harness.engine.sweep(100);
    log.extend(harness.logged());
    let held = harness.engine.store.dicts()[0].get(b"h").unwrap();
    assert!((CROWD / 2..CROWD - 100).contains(&held.get::<Hash>().unwrap().len()));
    assert_replays(harness, &log);
}

#[test]
fn a_large_hash_exists_exactly_while_a_field_lives() {
    for (before, after) in [
        ("PING", "EXISTS h => 0"),
        ("PING", "DEL h => 0"),
        ("PING", "HSET h a 1\n HLEN h => 1\n HKEYS h => [\"a\"]"),
        ("EXPIRE h 100", "HSET h a 1\n TTL h => -1"),
        (
            "EXPIRE h 100\n HEXPIRE h 9 FIELDS 1 7",
            "HSET h a 1\n TTL h => 100",
        ),
        (
            "HEXPIRE h 9 FIELDS 1 7",
            "EXISTS h => 1\n HDEL h 7 => 1\n TYPE h => none",
        ),
        (
            "HSET h a 1",
            "RENAME h g\n COPY g h\n HLEN g => 1\n HLEN h => 1",
        ),
        ("HSET h a 1", "DEL h => 1"),
    ] {
        let mut harness = Harness::new();
        add_crowd(&mut harness);
        harness.check(before);
        harness.advance(6);
        harness.check(after);
        let log = harness.logged();
        assert_replays(harness, &log);
    }
}
