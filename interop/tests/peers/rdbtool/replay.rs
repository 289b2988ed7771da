//! `replay` and `export --format resp`, into real servers.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use holdfast_testkit::Product::{self, Holdfast, Redis62, Redis72, Redis88, Valkey91};
use holdfast_testkit::{Folder, Reply, ReplyExt, ReservedPort, Server, State};

use super::{rdb_samples, rdbtool};
use crate::corpus::compare;
use crate::output_of;

fn start(product: Product) -> Server {
    let launch = product.launch().set("save", "").set("appendonly", "no");
    launch.start()
}

fn replay_command(file: &Path, url: &str, options: &[&str]) -> Command {
    let mut command = rdbtool();
    command
        .arg("replay")
        .arg(file)
        .args(["--to", url])
        .args(options);
    command.env_remove("REDISCLI_AUTH");
    command
}

/// The report, or why it could not run.
fn replay(file: &Path, url: &str, options: &[&str]) -> Result<String, String> {
    match holdfast_testkit::run(&mut replay_command(file, url, options)) {
        (0, report, _) => Ok(report),
        (2, _, cause) => Err(cause),
        other => panic!("{}: {other:?}", file.display()),
    }
}

fn empty(server: &Server) {
    let mut client = server.client();
    client.run_ok("FLUSHALL");
    // Redis 6.2 has no such command.
    client.run("FUNCTION FLUSH");
}

fn occupied_dbs(server: &Server) -> usize {
    let keyspace = server.client().run_ok("INFO keyspace");
    keyspace.text().matches("keys=").count()
}

/// A server that has run these commands, and its dump.
fn source(product: Product, commands: &[&str]) -> (Server, PathBuf) {
    let server = start(product);
    let mut client = server.client();
    for command in commands.iter().chain(&["SAVE"]) {
        client.run_ok(command);
    }
    let file = server.dir().join("dump.rdb");
    (server, file)
}

/// What a refusal must name, if the server cannot hold the sample.
fn lacks(product: Product, name: &str, expected: &str) -> Option<&'static str> {
    // A field's expiry is the only number that follows two strings at the end of a list.
    let has_field_expiry = (expected
        .lines()
        .filter(|line| line.contains(r#""type":"hash""#)))
    .flat_map(|line| line.split("\",").skip(1))
    .any(|rest| {
        rest.starts_with(|c: char| c.is_ascii_digit())
            && rest
                .split(']')
                .next()
                .is_some_and(|n| n.parse::<i64>().is_ok())
    });
    match product {
        Redis88 | Holdfast if name.contains("only-field-ttl") => Some("field expiry after"),
        Redis88 => None,
        _ if name.contains("only-array") => Some("arrays"),
        _ if name.contains("only-vectorset") => Some("vectorset"),
        _ if name.contains("only-stream") => Some("XNACK"),
        Redis62 | Redis72 if has_field_expiry => Some("field expiry"),
        Redis62 if expected.starts_with(r#"{"library""#) => Some("function libraries"),
        _ => None,
    }
}

/// A state as Redis 6.2 shows it.
fn without_stream_counters(state: &str) -> String {
    let mut state = state.to_owned();
    for member in ["entries_added", "max_deleted_id", "entries_read"] {
        let name = format!(r#""{member}":"#);
        let mut parts = state.split(&name);
        let first = parts.next();
        let rest = parts.map(|part| part.split_once(',').unwrap().1);
        state = first.into_iter().chain(rest).collect();
    }
    state
}

#[test]
fn corpus_files_reach_their_expected_state_or_are_refused_by_name() {
    let servers = [Redis88, Valkey91, Redis72, Holdfast, Redis62].map(|p| (p, start(p)));
    let (mut checked, mut failures) = (0, Vec::new());
    for sample in rdb_samples() {
        let Some(expected) = sample.expected_state() else {
            continue;
        };
        checked += 1;
        // The first server that is found right stands for the expected state, which is slow to use.
        let mut reference: Option<State> = None;
        let is_plain = !sample.name.contains("/only-");
        let mut check = |product, server: &Server| match &reference {
            _ if product == Redis62 => compare(server, &without_stream_counters(&expected)),
            Some(state) => state.difference(&server.state()).map_or(Ok(()), Err),
            None => {
                compare(server, &expected).map(|()| reference = is_plain.then(|| server.state()))
            }
        };
        for (product, server) in &servers {
            empty(server);
            let outcome = replay(&sample.path, &server.url(), &[]);
            let verdict = match (outcome, lacks(*product, &sample.name, &expected)) {
                (Ok(_), None) => check(*product, server),
                (Err(error), Some(name)) if error.contains(name) && occupied_dbs(server) == 0 => {
                    replay(&sample.path, &server.url(), &["--allow-loss"]).map(|report| {
                        assert!(
                            report.contains("lost: ") && report.contains(name),
                            "{report}"
                        );
                    })
                }
                (outcome, lacking) => Err(format!("{outcome:?}, lacking {lacking:?}")),
            };
            failures.extend(
                verdict
                    .err()
                    .map(|why| format!("{} to {product}: {why}", sample.name)),
            );
        }
        let (product, server) = &servers[usize::from(sample.name.contains("only-field-ttl"))];
        // Over the keys that are there, to show that it does not merge.
        pipe(&sample.path, server);
        let verdict = check(*product, server);
        failures.extend(
            verdict
                .err()
                .map(|why| format!("{} piped: {why}", sample.name)),
        );
    }
    assert!(checked > 90, "only {checked} files found");
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn pipe(file: &Path, server: &Server) {
    let mut export = rdbtool();
    export.arg("export").arg(file).args(["--format", "resp"]);
    let mut export = (export.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()).unwrap();
    let mut cli = Command::new(Redis88.program("redis-cli"));
    cli.args(["-p", &server.port().to_string(), "--pipe"]);
    let (out, _) = output_of(cli.stdin(export.stdout.take().unwrap()));
    assert!(
        export.wait().unwrap().success() && out.contains("errors: 0,"),
        "{out}"
    );
}

#[test]
fn a_module_that_the_server_lacks_is_refused_by_name() {
    let samples = rdb_samples();
    let sample = samples
        .iter()
        .find(|s| s.name.ends_with("redis_40_with_module.rdb"));
    for product in [Redis62, Redis88, Holdfast] {
        let server = start(product);
        let error = replay(&sample.unwrap().path, &server.url(), &[]).unwrap_err();
        assert!(error.contains("module type ReJSON-RL"), "{error}");
        assert_eq!(occupied_dbs(&server), 0);
    }
}

const LIBRARY: &str =
    r##"FUNCTION LOAD "#!lua name=lib\nredis.register_function('f', function() return 1 end)""##;

/// Large enough to go in several commands.
const LARGE_VALUES: &str = "EVAL \"for i = 1, 3000 do \
    redis.call('RPUSH', 'long', 'element' .. i) redis.call('HSET', 'wide', 'field' .. i, i) \
    redis.call('ZADD', 'ranks', i / 7, i) redis.call('SET', 'k' .. i, i) end\" 0";

#[test]
fn each_conflict_mode_keeps_its_promise() {
    let ours = [
        "SET s new PXAT 9999999999999",
        "SADD small a b c d e f",
        "SET fresh 1",
        LARGE_VALUES,
        LIBRARY,
    ];
    let (source, file) = source(Redis72, &ours);
    let old_library = LIBRARY.replace("return 1", "return 2");
    for product in [Redis72, Holdfast] {
        let theirs = [
            "SET s old",
            "SADD small z",
            "RPUSH long z",
            "SET wide z EX 9999",
            &old_library,
        ];
        let (server, _) = self::source(product, &theirs);
        let (url, before) = (server.url(), server.state());

        let error = replay(&file, &url, &[]).unwrap_err();
        assert!(
            error.contains("\"wide\"") && error.contains("libraries: \"lib\""),
            "{error}"
        );
        server.state().assert_same(&before, "fail");

        let report = replay(&file, &url, &["--on-conflict", "skip"]).unwrap();
        assert!(
            report.contains("\n  3002 keys\n  skipped 4 keys and 1 function library"),
            "{report}"
        );
        let mut expected = State(source.state().0, before.1);
        expected.0.extend(before.0);
        server.state().assert_same(&expected, "skip");

        replay(&file, &url, &["--on-conflict", "replace"]).unwrap();
        server.state().assert_same(&source.state(), "replace");
    }
}

/// Pending entries that were trimmed, deleted and kept; an idle consumer; streams with no entries.
const STREAMS: &[&str] = &[
    "XADD app:s 1-1 a 1",
    "XADD app:s 2-1 a 2",
    "XADD app:s 3-1 a 3",
    "XADD app:s 4-1 b 4",
    "XADD app:s 5-1 b 5",
    "XGROUP CREATE app:s g 0",
    "XGROUP CREATE app:s other 0",
    "XREADGROUP GROUP g bob COUNT 3 STREAMS app:s >",
    "XREADGROUP GROUP g ann COUNT 1 STREAMS app:s >",
    "XREADGROUP GROUP other ann STREAMS app:s >",
    "XCLAIM app:s g ann 0 2-1",
    "XGROUP CREATECONSUMER app:s g idle",
    "XTRIM app:s MAXLEN 4",
    "XDEL app:s 3-1",
    "PEXPIREAT app:s 9999999999999",
    "XGROUP CREATE app:new g $ MKSTREAM",
    "XADD app:emptied MAXLEN 0 7-7 a 1",
    "HSET app:h first 1 second 2",
];

#[test]
fn a_user_with_no_dangerous_commands_rebuilds_streams_exactly() {
    let (source, file) = source(Redis72, STREAMS);
    for product in [Redis72, Redis88, Valkey91, Holdfast] {
        let server = start(product);
        let mut admin = server.client();
        admin.run_ok("ACL SETUSER ann on >p@ss/word ~app:* +@all -@dangerous");
        admin.run_ok("CONFIG SET requirepass other");
        let as_user = |user: &str| server.url().replace("//", &format!("//{user}"));

        let error = replay(&file, &as_user(""), &[]).unwrap_err();
        assert!(error.contains("wants a password"), "{error}");
        let error = replay(&file, &as_user("ann:guess@"), &[]).unwrap_err();
        assert!(
            error.contains("is wrong") && !error.contains("guess"),
            "{error}"
        );

        replay(&file, &as_user("ann:p%40ss%2Fword@"), &[]).unwrap();
        State::read(&mut admin).assert_same(&source.state(), &product.to_string());
        let mut again = replay_command(&file, &as_user("ann@"), &["--on-conflict", "replace"]);
        output_of(again.env("REDISCLI_AUTH", "p@ss/word"));
        State::read(&mut admin).assert_same(&source.state(), &product.to_string());
    }
}

#[test]
fn large_values_go_in_pieces_and_those_above_the_limit_are_refused() {
    let commands = [
        "SETRANGE fits 1000000 x",
        "PEXPIREAT fits 9999999999999",
        "SETRANGE huge 3000000 x",
        "EVAL \"for i = 1, 9 do redis.call('RPUSH', 'list', string.rep(i, 700000)) end\" 0",
        "EVAL \"redis.call('HSET', 'hash', 'f', string.rep('x', 2000000))\" 0",
    ];
    let (source, file) = source(Redis72, &commands);
    for product in [Redis72, Holdfast] {
        let (server, mut expected) = (start(product), source.state());
        replay(&file, &server.url(), &[]).unwrap();
        server.state().assert_same(&expected, "with no limit");

        empty(&server);
        server.client().run_ok("CONFIG SET proto-max-bulk-len 1mb");
        let error = replay(&file, &server.url(), &[]).unwrap_err();
        for word in ["proto-max-bulk-len", "\"huge\"", "\"hash\""] {
            assert!(error.contains(word), "{error}");
        }
        assert_eq!(occupied_dbs(&server), 0);
        replay(&file, &server.url(), &["--allow-loss"]).unwrap();
        (expected.0).retain(|(_, key), _| key != b"huge" && key != b"hash");
        server.state().assert_same(&expected, "with a limit");

        // With the limit hidden, the server hangs up in the middle of a command.
        empty(&server);
        server.client().run_ok("ACL SETUSER default -config");
        let error = replay(&file, &server.url(), &["--match", "hash"]).unwrap_err();
        assert!(
            error.contains("of key \"hash\"") && error.contains("invalid bulk length"),
            "{error}"
        );
    }
}

#[test]
fn databases_and_expiries_go_as_asked_over_a_unix_socket() {
    let commands = [
        "SET a 1",
        "SET brief 1 PXAT 9000000000000",
        "SELECT 9",
        "SET b 2",
    ];
    let (_source, file) = source(Redis72, &commands);
    let folder = Folder::new();
    let socket = folder.join("socket");
    let server = (Holdfast
        .launch()
        .set("unixsocket", &socket)
        .set("databases", "4"))
    .start();
    let url = format!("unix://{}", socket.display());
    let into_3 = format!("{url}?db=3");

    let error = replay(&file, &url, &[]).unwrap_err();
    assert!(error.contains("database 9 (left out): \"b\""), "{error}");
    let error = replay(&file, &into_3, &[]).unwrap_err();
    assert!(error.contains("--db"), "{error}");
    assert_eq!(occupied_dbs(&server), 0);

    let report = replay(&file, &into_3, &["--db", "0", "--as-of", "2300-01-01"]).unwrap();
    assert!(
        report.contains("skipped 1 key that had expired"),
        "{report}"
    );
    replay(&file, &into_3, &["--db", "9"]).unwrap();
    let places = Vec::from_iter(server.state().0.into_keys());
    assert_eq!(places, [(3, b"a".to_vec()), (3, b"b".to_vec())]);
}

#[test]
fn a_server_that_fills_up_or_is_a_cluster_node_says_so() {
    let fill = "EVAL \"for i = 1, 3000 do redis.call('SET', i, string.rep('x', 5000)) end\" 0";
    let (_source, file) = source(Redis72, &[fill]);
    let server = Redis72.launch().set("maxmemory", "5mb").start();
    let error = replay(&file, &server.url(), &[]).unwrap_err();
    assert!(
        error.contains("failed: OOM") && error.contains("MSETNX of key"),
        "{error}"
    );
    assert_ne!(server.client().run("DBSIZE"), Reply::Int(0));

    let bus = ReservedPort::new().unwrap();
    let node = Redis72.launch().set("cluster-enabled", "yes");
    let node = node.set("cluster-port", bus.number().to_string()).start();
    let error = replay(&file, &node.url(), &[]).unwrap_err();
    assert!(error.contains("node of a cluster"), "{error}");
}
