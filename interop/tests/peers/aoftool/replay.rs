//! From the folder of a running Holdfast, into real servers.

use holdfast_testkit::Product::{Holdfast, Redis62, Redis88, Valkey91};
use holdfast_testkit::ReplyExt;
use serde_json::Value;

use super::aoftool;
use crate::output_of;

#[test]
fn flushed_keys_come_back_beside_a_servers_own() {
    let source = Holdfast.launch().start();
    let mut client = source.client();
    client.run_ok("HSET user:1 visits 1");
    client.rewrite_aof();
    // Redis 6.2 has no LMPOP.
    for command in [
        "HINCRBY user:1 visits 2",
        "RPUSH user:2 a b",
        "LMPOP 1 user:2 LEFT",
        "SET other 1",
        "FLUSHALL",
    ] {
        client.run_ok(command);
    }
    let mut log = aoftool();
    log.args(["log", "--json", "--command", "flushall"]);
    let flush: Value = serde_json::from_str(&output_of(log.arg(source.dir())).0).unwrap();

    for product in [Redis62, Redis88, Valkey91] {
        let server = product.launch().start();
        let mut client = server.client();
        client.run_ok("SET other theirs");
        let mut replay = aoftool();
        replay.arg("replay").arg(source.dir());
        replay.args(["--to", &server.url(), "--match", "user:*"]);
        output_of(replay.args(["--before", flush["position"].as_str().unwrap()]));
        assert_eq!(client.run("DBSIZE").int(), 3, "{product}");
        for (question, answer) in [
            ("HGET user:1 visits", "3"),
            ("LINDEX user:2 0", "b"),
            ("GET other", "theirs"),
        ] {
            assert_eq!(client.run(question).text(), answer, "{product}");
        }
    }
}
