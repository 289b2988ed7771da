//! The expected replies are Redis 7.2's.

use holdfast_format::resp::Protocol;

use crate::harness::Harness;

/// Runs `script` with sorted sets in each encoding, and gives what it logged.
#[track_caller]
fn check(script: &str) -> Vec<String> {
    let [compact, indexed] = [128, 0].map(|entries| {
        let mut harness = with_limit(entries);
        harness.check(script);
        harness.logged()
    });
    assert_eq!(compact, indexed);
    compact
}

fn with_limit(entries: usize) -> Harness {
    let mut harness = Harness::new();
    harness.engine.store.thresholds.zset_max_listpack_entries = entries;
    harness
}

#[test]
fn adding_obeys_its_conditions() {
    check(
        r#"ZADD z XX 1 a => 0
        ZADD z XX INCR 1 a => nil
        DUMP z => nil
        ZADD z 1 a 2 b 3 a => 2
        ZADD z nx 9 a 4 c => 1
        ZADD z XX CH 5 c 5 d => 1
        ZADD z GT CH 1 a 2.5 b 0 e => 2
        ZADD z LT CH 3 a -inf c => 1
        ZADD z GT INCR -1 a => nil
        ZADD z INCR 0 a => "3"
        ZINCRBY z 0.1 e => "0.1"
        ZINCRBY z 0.2 e => "0.30000000000000004"
        ZINCRBY z inf c => ERR resulting score is not a number (NaN)
        ZADD z NX INCR inf c => nil
        ZRANGE z 0 -1 WITHSCORES => ["c", "-inf", "e", "0.30000000000000004", "b", "2.5", "a", "3"]"#,
    );
}

#[test]
fn a_refused_command_changes_nothing() {
    let logged = check(
        "ZADD z 1 a nan b => ERR value is not a valid float
        ZADD z 1 a 2 => ERR syntax error
        ZADD z NX CH => ERR syntax error
        ZADD z NX XX 1 a => ERR XX and NX options at the same time are not compatible
        ZADD z GT LT 1 a => ERR GT, LT, and/or NX options at the same time are not compatible
        ZADD z INCR 1 a 2 b => ERR INCR option supports a single increment-element pair
        ZRANGE z 0 1 LIMIT 0 1 => ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX
        ZRANGE z - + BYLEX WITHSCORES => ERR syntax error, WITHSCORES not supported in combination with BYLEX
        ZRANGE z 0 1 REV REV => ERR syntax error
        ZREVRANGE z 0 1 BYSCORE => ERR syntax error
        ZRANGESTORE d z 0 1 WITHSCORES => ERR syntax error
        ZCOUNT z 1 x => ERR min or max is not a float
        ZLEXCOUNT z a + => ERR min or max not valid string range item
        ZRANK z a WITHSCORES => ERR syntax error
        ZPOPMIN z -1 => ERR value is out of range, must be positive
        ZMPOP 1 z LEFT => ERR syntax error
        ZUNION 0 z => ERR at least 1 input key is needed for 'zunion' command
        ZINTER 9223372036854775807 z => ERR syntax error
        ZUNION 1 z WEIGHTS x => ERR weight value is not a float
        ZDIFF 1 z WEIGHTS 1 => ERR syntax error
        ZINTERCARD 1 z LIMIT -1 => ERR LIMIT can't be negative
        ZCARD z => 0",
    );
    assert!(logged.is_empty());
}

#[test]
fn members_are_found_ranked_and_removed() {
    check(
        r#"ZADD z 1 10 1 9 2.5 b
        ZMSCORE z b x 9 => ["2.5", nil, "1"]
        ZRANK z 9 => 1
        ZREVRANK z 10 WITHSCORE => [2, "1"]
        ZRANK z x => nil
        ZRANK z x WITHSCORE => nil[]
        ZSCAN z 0 MATCH b => ["0", ["b", "2.5"]]
        ZREM z 9 10 9 x => 2
        ZRANDMEMBER z -2 WITHSCORES => ["b", "2.5", "b", "2.5"]
        ZRANDMEMBER z 5 => ["b"]
        ZREM z b => 1
        DUMP z => nil"#,
    );
}

#[test]
fn ranges_by_rank_score_and_name() {
    check(
        r#"ZADD z 1 a 2 b 2 c 3 d inf e
        ZRANGE z -9223372036854775808 1 => ["a", "b"]
        ZREVRANGE z 1 2 => ["d", "c"]
        ZRANGE z 3 2 => []
        ZRANGE z (1 (inf BYSCORE => ["b", "c", "d"]
        ZRANGE z +inf 2 BYSCORE REV LIMIT 1 2 => ["d", "c"]
        ZRANGEBYSCORE z 2 3 LIMIT 1 -5 => ["c", "d"]
        ZRANGEBYSCORE z 2 3 LIMIT -1 2 => []
        ZREVRANGEBYSCORE z 2 3 => []
        ZCOUNT z "" 1e400 => 5
        ZRANGESTORE n z 0 1 REV => 2
        ZRANGE n 0 -1 WITHSCORES => ["d", "3", "e", "inf"]
        ZRANGESTORE n missing 0 -1 => 0
        DUMP n => nil
        ZREMRANGEBYSCORE z (1 2 => 2
        ZREMRANGEBYRANK z -1 -1 => 1
        ZRANGE z 0 -1 => ["a", "d"]
        ZADD n 0 a 0 b 0 c 0 d
        ZRANGEBYLEX n (a [c => ["b", "c"]
        ZREVRANGEBYLEX n (d - LIMIT 1 5 => ["b", "a"]
        ZLEXCOUNT n + - => 0
        ZREMRANGEBYLEX n - + => 4
        DUMP n => nil"#,
    );
}

#[test]
fn pops_are_logged_as_what_they_took() {
    let logged = check(
        r#"ZADD z 1 a 2 b 3 c 4 d 5 e
        ZPOPMIN z 0 => []
        ZPOPMAX z => ["e", "5"]
        BZPOPMIN missing z 0 => ["z", "a", "1"]
        ZMPOP 2 missing z MIN => ["z", [["b", "2"]]]
        BZMPOP 0 1 z MAX COUNT 9 => ["z", [["d", "4"], ["c", "3"]]]
        ZMPOP 1 z MIN => nil[]
        ZPOPMIN z => []
        MULTI
        BZPOPMAX z 0
        EXEC => [nil[]]
        BZPOPMAX z 0 => blocked"#,
    );
    assert_eq!(
        logged[1..],
        ["ZPOPMAX z", "ZPOPMIN z", "ZPOPMIN z 1", "ZPOPMAX z 2"]
    );
}

#[test]
fn resp3_has_doubles_and_nested_pairs() {
    let mut harness = Harness::new();
    harness.protocol = Protocol::Resp3;
    harness.check(
        r#"ZADD z 1 a 2.5 b
        ZSCORE z b => 2.5
        ZRANGE z 0 0 WITHSCORES => [["a", 1.0]]
        ZUNION 1 z WITHSCORES => [["a", 1.0], ["b", 2.5]]
        ZPOPMIN z => ["a", 1.0]
        ZPOPMIN z 1 => [["b", 2.5]]"#,
    );
}

#[test]
fn sets_and_sorted_sets_combine() {
    check(
        r#"ZADD x 1 a 2 b inf c
        ZADD y 5 b -inf c 7 d
        SADD s b d 3
        ZUNION 3 x y s WITHSCORES => ["c", "0", "3", "1", "a", "1", "b", "8", "d", "8"]
        ZUNION 2 x y WEIGHTS 0 2 AGGREGATE MAX WITHSCORES => ["a", "0", "c", "0", "b", "10", "d", "14"]
        ZINTER 2 x y WEIGHTS 1 0 AGGREGATE MIN WITHSCORES => ["b", "0", "c", "inf"]
        ZINTER 2 x missing => []
        ZINTERCARD 2 x y => 2
        ZINTERCARD 2 x y LIMIT 1 => 1
        ZDIFF 2 s x WITHSCORES => ["3", "1", "d", "1"]
        ZDIFF 2 x x => []
        ZDIFF 9 y no no no no no no no x => ["d"]
        ZINTERSTORE s 2 s y WEIGHTS 3 1 => 2
        ZRANGE s 0 -1 WITHSCORES => ["b", "8", "d", "10"]
        ZUNIONSTORE s 2 s s => 2
        ZSCORE s d => "20"
        ZDIFFSTORE s 2 s y => 0
        DUMP s => nil
        RPUSH l a
        ZUNION 2 x l BOGUS => WRONGTYPE Operation against a key holding the wrong kind of value"#,
    );
}

#[test]
fn sums_go_from_the_smallest_input_to_the_largest() {
    check(
        r#"ZADD large 0.1 m 0 x 0 y
        ZADD medium 0.2 m 0 x
        ZADD small 0.3 m
        ZINTER 3 large medium small WITHSCORES => ["m", "0.6"]
        ZUNIONSTORE u 3 large medium small
        ZSCORE u m => "0.6""#,
    );
}

#[test]
fn name_ranges_over_mixed_scores_replay_in_the_other_encoding() {
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..100 {
        let [mut original, mut replica] =
            [round % 2, 1 - round % 2].map(|small| with_limit(small * 128));
        let mut name = || rng.alphabetic();
        for score in 0..12 {
            original.check(&format!("ZADD z {score} {}", name()));
        }
        original.check("ZADD copy 0 stale");
        original.check(&format!(
            "ZRANGESTORE copy z [{} ({} BYLEX REV",
            name(),
            name()
        ));
        original.check(&format!("ZREMRANGEBYLEX z [{} [{}", name(), name()));
        replica.check(&original.logged().join("\n"));
        for query in ["ZRANGE z 0 -1", "ZRANGE copy 0 -1"] {
            assert_eq!(replica.run(query), original.run(query), "round {round}");
        }
    }
}

#[test]
fn only_spellings_that_every_server_takes_reach_the_log() {
    let mut harness = Harness::new();
    harness.check(
        "
        ZADD z GT 0x10 a 1 0xb
        ZINCRBY z -0X1 a
        ZRANGESTORE r z (0x1 inf BYSCORE
        ZUNIONSTORE u 1 r WEIGHTS 0x2
        ZREMRANGEBYSCORE z 0 0x1
        ZADD y -0 a +1E2 b -Infinity c
        zadd y -1.50 d
        ZINTERSTORE u 2 y z WEIGHTS 1 2 AGGREGATE COUNT AGGREGATE max
        ZUNIONSTORE u 2 y z WEIGHTS -1 0.5
        ZUNIONSTORE u 1 absent WEIGHTS 0x2
        ZUNIONSTORE u 1 absent WEIGHTS 0x2
        ",
    );
    assert_eq!(
        harness.logged().join("; "),
        "ZADD z GT 16 a 1 0xb; ZADD z INCR -1 a; ZRANGESTORE r z 1 1; \
         zunionstore u 1 r WEIGHTS 2 AGGREGATE SUM; ZREMRANGEBYRANK z 0 0; \
         ZADD y 0 a 100 b -inf c; zadd y -1.50 d; \
         zinterstore u 2 y z WEIGHTS 1 2 AGGREGATE MAX; ZUNIONSTORE u 2 y z WEIGHTS -1 0.5; \
         zunionstore u 1 absent WEIGHTS 2 AGGREGATE SUM"
    );
}
