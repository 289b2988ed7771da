//! The config files and settings that an operator brings from Redis or Valkey.

use std::fs;
use std::path::Path;

use holdfast_testkit::{Client, Launch, Product, ReplyExt, wait_until};

use crate::debian;

const PEERS: [Product; 5] = [
    Product::Redis62,
    Product::Redis72,
    Product::Redis74,
    Product::Redis88,
    Product::Valkey91,
];

/// Overrides only the places outside the test's folder.
fn with_stock_file(launch: Launch, file: &Path) -> Launch {
    let launch = launch.config_file(file).set("dir", ".");
    launch.set("pidfile", "pid").set("logfile", "log")
}

fn settings(client: &mut Client, pattern: &str) -> Vec<[String; 2]> {
    let reply = client.call(&["CONFIG", "GET", pattern]);
    let (pairs, _) = reply.items().as_chunks();
    let text = |pair: &[_; 2]| pair.each_ref().map(|it| ReplyExt::text(it).to_owned());
    pairs.iter().map(text).collect()
}

#[test]
fn debians_file_starts_a_daemon_on_the_folder_that_redis_left() {
    let file = debian("etc/redis/redis.conf");
    let mut redis = Product::Redis72.launch().start();
    redis.client().run_ok("SET kept yes");
    redis.terminate();

    let ours = Product::Holdfast.launch().in_folder(redis.folder());
    let mut parent = with_stock_file(ours, &file).spawn();
    let exit = parent.wait();
    assert!(exit.status.success(), "{exit}");
    let mut client = parent.client();
    let (kept, is_logging) = (client.run("GET kept"), client.info("aof_enabled"));
    client.send(&["SHUTDOWN"]);
    wait_until("the daemon to stop", || {
        !parent.folder().join("pid").exists()
    });
    assert_eq!((kept.text(), &*is_logging), ("yes", "0"));
    let log = fs::read_to_string(parent.folder().join("log")).unwrap();
    assert_eq!(log.matches("lazyfree-lazy-expire").count(), 1, "{log}");
}

/// Valkey's package has no such file.
#[test]
fn the_file_that_comes_with_each_redis_starts_the_server() {
    for peer in PEERS.into_iter().filter(|&peer| peer != Product::Valkey91) {
        let program = peer.program("redis-server");
        let file = program.with_file_name("../etc/redis.conf");
        let server = with_stock_file(Product::Holdfast.launch(), &file).start();
        let fsync = settings(&mut server.client(), "appendfsync");
        assert_eq!(fsync, [["appendfsync", "everysec"]], "{peer}");
    }
}

#[test]
fn every_setting_of_a_peer_is_accepted_at_its_default_and_reads_back_alike() {
    /// The test's own, and one whose empty default stands for the list that Holdfast shows.
    const DIFFERENT: [&str; 3] = ["port", "dir", "tls-protocols"];

    for peer in PEERS {
        let theirs = settings(&mut peer.launch().start().client(), "*");
        let given = theirs
            .iter()
            .filter(|[name, _]| name != "port" && name != "dir");
        let launch = given.fold(Product::Holdfast.launch(), |launch, [name, value]| {
            launch.set(name, value)
        });
        let server = launch.start();
        for [name, value] in settings(&mut server.client(), "*") {
            let found = theirs.iter().find(|[other, _]| *other == name);
            if let Some([_, expected]) = found.filter(|_| !DIFFERENT.contains(&&*name)) {
                assert_eq!(value, *expected, "{peer}: {name}");
            }
        }
    }
}

/// Queues, session stores, exporters and Sentinel each look at some of these before they work.
#[test]
fn the_settings_that_programs_ask_for_are_there() {
    let server = Product::Holdfast.launch().start();
    let asked = "appendfsync appendonly client-output-buffer-limit cluster-enabled databases \
        dbfilename dir hash-max-ziplist-entries io-threads list-max-ziplist-size lua-time-limit \
        maxclients maxmemory maxmemory-policy notify-keyspace-events proto-max-bulk-len save \
        slave-read-only slaveof slowlog-max-len tcp-keepalive timeout";
    for name in asked.split_whitespace() {
        let found = settings(&mut server.client(), name);
        assert!(matches!(&found[..], [[it, _]] if it == name), "{name}");
    }
}
