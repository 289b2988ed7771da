//! CLIENT, COMMAND and INFO.

use holdfast_testkit::{Client, ReplyExt};

use crate::{expect, expect_closed, holdfast};

#[test]
fn clients_are_named_listed_and_killed() {
    let server = holdfast().start();
    let (mut admin, mut worker) = (server.client(), server.client());
    assert!(
        worker
            .run("CLIENT SETNAME 'a b=c'")
            .error()
            .contains("cannot contain spaces")
    );
    for command in [
        "CLIENT SETNAME worker",
        "CLIENT SETINFO LIB-NAME lib",
        "SELECT 2",
        "MULTI",
        "GET k",
    ] {
        worker.run_ok(command);
    }
    let address = worker.stream().local_addr().unwrap();
    let list = admin.run("CLIENT LIST TYPE normal");
    let row = list
        .text()
        .lines()
        .find(|row| row.contains(&format!(" addr={address} ")))
        .unwrap();
    for field in [
        "name=worker",
        "flags=x",
        "db=2",
        "multi=1",
        "cmd=get",
        "lib-name=lib",
    ] {
        assert!(
            row.split(' ').any(|found| found == field),
            "{field} in {row}"
        );
    }
    let id = admin.run("CLIENT ID").int();
    expect(
        &mut admin,
        &[
            ("CLIENT KILL TYPE pubsub", "0"),
            (&format!("CLIENT KILL {address}"), "+OK"),
            (&format!("CLIENT KILL {address}"), "-ERR No such client"),
            (&format!("CLIENT KILL ID {id}"), "0"),
            (&format!("CLIENT KILL ID {id} SKIPME no"), "1"),
        ],
    );
    expect_closed(&mut worker);
    expect_closed(&mut admin);
}

#[test]
fn command_shows_the_table() {
    let server = holdfast().start();
    let mut client = server.client();
    let get = r#"[["get", 2, [+readonly, +fast], 1, 1, 1, [+@read, +@string, +@fast], [], [["flags", [+RO, +access], "begin_search", ["type", "index", "spec", ["index", 1]], "find_keys", ["type", "range", "spec", ["lastkey", 0, "keystep", 1, "limit", 0]]]], []], null]"#;
    expect(
        &mut client,
        &[
            ("COMMAND INFO GET nothing", get),
            ("COMMAND GETKEYS MSET a 1 b 2", r#"["a", "b"]"#),
            (
                "COMMAND GETKEYS TIME",
                "-ERR The command has no key arguments",
            ),
            (
                "COMMAND LIST FILTERBY PATTERN config|?et",
                r#"["config|get", "config|set"]"#,
            ),
        ],
    );
    assert_eq!(
        client.run("COMMAND").items().len() as i64,
        client.run("COMMAND COUNT").int()
    );
}

#[test]
fn info_counts_what_happened_until_reset() {
    let server = holdfast().start();
    let mut client = server.client();
    for command in [
        "CONFIG RESETSTAT",
        "SET a 1",
        "SET b 1 EX 1000",
        "GET a",
        "GET c",
        "LLEN a",
    ] {
        client.run(command);
    }
    let stats = client.info("cmdstat_get");
    assert!(
        stats.starts_with("calls=2,usec=") && stats.ends_with(",rejected_calls=0,failed_calls=0"),
        "{stats}"
    );
    assert_eq!(client.info("errorstat_WRONGTYPE"), "count=1");
    assert_eq!(client.info_int("keyspace_misses"), 1);
    assert!(client.info("db0").starts_with("keys=2,expires=1,avg_ttl="));
    assert_eq!(
        client.run("INFO CLUSTER modules").text(),
        "# Modules\r\n\r\n# Cluster\r\ncluster_enabled:0\r\n"
    );
    client.run_ok("CONFIG RESETSTAT");
    assert_eq!(client.info_int("keyspace_misses"), 0);
}

#[test]
fn refusals_before_execution_count_as_rejected_calls() {
    let server = holdfast().start();
    let (mut client, mut observer) = (server.client(), server.client());
    let mut assert_rejected = |client: &mut Client, line: &str, name: &str| {
        assert!(client.run(line).is_error(), "{line}");
        let stats = observer.info(&format!("cmdstat_{name}"));
        assert!(
            stats.starts_with("calls=0,") && stats.ends_with("rejected_calls=1,failed_calls=0"),
            "{line}: {stats}"
        );
    };
    assert_rejected(&mut client, "GET", "get");
    assert_rejected(&mut client, "CONFIG GET", "config|get");
    assert!(client.run("CONFIG NOPE").is_error());
    assert_rejected(&mut client, "CONFIG", "config");
    client.run_ok("MULTI");
    assert_rejected(&mut client, "LLEN a b", "llen");
    assert_rejected(&mut client, "EXEC now", "exec");
    assert_rejected(&mut client, "EVAL \"return redis.call('hlen')\" 0", "hlen");
    client.run_ok("CONFIG SET maxmemory 1");
    assert_rejected(&mut client, "SET a 1", "set");
    client.run_ok("ACL SETUSER default -strlen");
    assert_rejected(&mut client, "STRLEN a", "strlen");
    client.run_ok("SUBSCRIBE news");
    assert_rejected(&mut client, "TTL a", "ttl");
    client.run_ok("RESET");
    client.run_ok("CONFIG SET requirepass secret");
    assert_rejected(&mut server.client(), "TYPE a", "type");
}

#[test]
fn keys_expire_without_being_read() {
    let server = holdfast().start();
    let mut client = server.client();
    client.pipeline((0..5_000).map(|n| ["SET", &n.to_string(), "v", "PX", "50"].map(String::from)));
    client.wait_for_info("expired_keys", "5000");
    expect(&mut client, &[("DBSIZE", "0")]);
}
