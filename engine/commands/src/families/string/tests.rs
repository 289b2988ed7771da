use crate::harness::Harness;

#[test]
fn set_obeys_its_conditions() {
    Harness::new().check(
        r#"SET k a XX => nil
           SET k a nx => OK
           SET k b NX GET => "a"
           SET k c XX GET => "a"
           GETSET k d => "c"
           SETNX k e => 0
           MSETNX fresh 1 k 2 => 0
           MGET k fresh => ["d", nil]
           SET k v NX XX => ERR syntax error
           SET k v EX 1 PX 1 => ERR syntax error
           SET k v EX junk KEEPTTL => ERR syntax error
           SET k v EX 0 => ERR invalid expire time in 'set' command
           SETEX k 9223372036854775 v => ERR invalid expire time in 'setex' command
           MSET a 1 b => ERR wrong number of arguments for 'mset' command"#,
    );
}

#[test]
fn only_a_plain_overwrite_drops_the_expiry() {
    let mut harness = Harness::new();
    harness.check("SET k 1 PX 500");
    for edit in [
        "SET k 2 KEEPTTL",
        "INCR k",
        "INCRBYFLOAT k 1",
        "APPEND k 0",
        "SETRANGE k 9 x",
        "GETEX k",
    ] {
        harness.check(&format!("{edit}\n PTTL k => 500"));
    }
    for overwrite in ["SET k 1", "GETSET k 1", "MSET k 1", "GETEX k PERSIST"] {
        harness.check(&format!("PEXPIRE k 500\n {overwrite}\n PTTL k => -1"));
    }
}

#[test]
fn the_log_gets_outcomes_and_absolute_times() {
    let mut harness = Harness::new();
    for (sent, logged) in [
        ("SET k v NX EX 5", &["SET k v PXAT 1700000005000"][..]),
        ("SET k v NX", &[]),
        ("SET k 1 GET KEEPTTL", &["SET k 1 KEEPTTL"]),
        ("INCRBYFLOAT k 0.1", &["SET k 1.1 KEEPTTL"]),
        ("PSETEX k 7 v", &["SET k v PXAT 1700000000007"]),
        ("GETEX k", &[]),
        ("GETEX k EX 1", &["PEXPIREAT k 1700000001000"]),
        ("GETEX k PERSIST", &["PERSIST k"]),
        ("GETEX k PERSIST", &[]),
        ("GETEX k EXAT 1", &["DEL k"]),
        ("SET k v PXAT 1", &[]),
        ("SETRANGE k 5 ''", &[]),
        ("GETSET k v", &["SET k v"]),
        ("SET k v PXAT 1", &["DEL k"]),
        ("INCR k", &["INCR k"]),
        ("GETDEL k", &["DEL k"]),
    ] {
        harness.check(sent);
        assert_eq!(harness.logged(), logged, "{sent}");
    }
}

#[test]
fn a_counter_that_expired_restarts_in_the_log_too() {
    let mut harness = Harness::new();
    harness.check("SET k 41 PX 10");
    harness.logged();
    harness.advance(11);
    harness.check("INCR k => 1\n TTL k => -1");
    assert_eq!(harness.logged(), ["DEL k", "INCR k"]);
}

#[test]
fn counters_refuse_what_they_cannot_hold() {
    Harness::new().check(
        r#"INCRBY k 9223372036854775807 => 9223372036854775807
           INCR k => ERR increment or decrement would overflow
           DECRBY k -9223372036854775808 => ERR decrement would overflow
           DECR k => 9223372036854775806
           SET k 01
           INCR k => ERR value is not an integer or out of range
           INCRBYFLOAT k inf => ERR increment would produce NaN or Infinity
           INCRBYFLOAT k 0.5 => "1.5""#,
    );
}

#[test]
fn ranges_clamp_and_pad() {
    Harness::new().check(
        r#"SETRANGE k 2 cd => 4
           APPEND k ef => 6
           SETRANGE k 1 b => 6
           GETRANGE k 0 -1 => "\x00bcdef"
           GETRANGE k -2 9223372036854775807 => "ef"
           GETRANGE k -9223372036854775808 -100 => "\x00"
           GETRANGE k -100 -200 => ""
           GETRANGE k 6 9 => ""
           STRLEN k => 6"#,
    );
}

#[test]
fn size_limits_refuse_before_anything_changes() {
    let mut harness = Harness::new();
    harness.engine.limits.proto_max_bulk_len = 8;
    harness.check(
        "SETRANGE k 8 x => ERR string exceeds maximum allowed size (proto-max-bulk-len)
         EXISTS k => 0
         SETRANGE k 7 x => 8
         APPEND k x => ERR string exceeds maximum allowed size (proto-max-bulk-len)
         LCS k k => ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
    );
}

#[test]
fn lcs_reports_text_length_or_positions() {
    Harness::new().check(
        r#"MSET a holdfast b goldfish
           LCS a b => "oldfs"
           LCS a missing LEN => 0
           LCS a b IDX => ["matches", [[[6, 6], [6, 6]], [[1, 4], [1, 4]]], "len", 5]
           LCS a b IDX MINMATCHLEN 2 WITHMATCHLEN => ["matches", [[[1, 4], [1, 4], 4]], "len", 5]"#,
    );
}

#[test]
fn later_servers_commands_are_logged_as_what_any_server_replays() {
    let mut harness = Harness::new();
    harness.check(
        r#"
        MSETEX 2 a 1 b 2 NX PX 5 => 1
        MSETEX 2 a 3 c 3 XX => 0
        DIGEST a => "65cd25028f98f158"
        SET a 2 IFDEQ 65CD25028F98F158 => OK
        SET a 3 IFNE 2 GET => "2"
        DELEX a IFEQ 3 => 0
        DELIFEQ a 2 => 1
        BITOP ONE c b => 1
        ZADD z 7 m => 1
        ZUNIONSTORE z 2 z z WEIGHTS 2 3 AGGREGATE COUNT => 1
        "#,
    );
    assert_eq!(
        harness.logged().join("; "),
        "MULTI; SET a 1 PXAT 1700000000005; SET b 2 PXAT 1700000000005; EXEC; SET a 2; DEL a; \
         SET c 2; ZADD z 7 m; MULTI; DEL z; ZADD z 5 m; EXEC"
    );
}

#[test]
fn nx_fails_before_a_comparison_looks_at_the_type() {
    Harness::new().check(
        "
        HSET h a 1
        SET h 0 IFNE 2 NX => nil
        SET h 0 IFNE 2 XX => WRONGTYPE Operation against a key holding the wrong kind of value
        ",
    );
}
