//! What holds for every client that is sent things unasked: it hears nothing that a crash could
//! undo, and it cannot harm the others.

use holdfast_testkit::{Client, ReplyExt, Server};

use crate::{expect, expect_replies, holdfast};

const MIB: usize = 1 << 20;

/// Each way to hear of a transaction that publishes on `news` and sets a key that starts with `k`.
const WAYS: [&str; 4] = [
    "SUBSCRIBE news",
    "PSUBSCRIBE __keyspace*",
    "CLIENT TRACKING ON BCAST PREFIX k",
    "MONITOR",
];

fn start() -> Server {
    holdfast().set("notify-keyspace-events", "KA").start()
}

fn listen(server: &Server, how: &str) -> Client {
    let mut listener = server.client().resp3();
    listener.run_ok(how);
    listener
}

#[test]
fn what_a_listener_has_heard_survives_a_crash() {
    for how in WAYS {
        let mut server = start();
        let mut writer = server.client();
        // The message comes first, and the log takes a while to reach the key.
        for command in ["MULTI", "PUBLISH news done"] {
            writer.run_ok(command);
        }
        writer.call(&["SET", "ballast", &"v".repeat(8 * MIB)]);
        writer.run_ok("SET k v");
        let listener = listen(&server, how);
        writer.send(&["EXEC"]);
        listener.stream().peek(&mut [0]).unwrap();
        server.kill();
        server.restart();
        assert_eq!(server.client().run("EXISTS k").int(), 1, "{how}");
    }
}

#[test]
fn a_listener_that_never_reads_is_closed_and_the_rest_go_on() {
    let server = start();
    let mut writer = server.client();
    writer.run_ok("CONFIG SET client-output-buffer-limit 'pubsub 1mb 0 0' appendfsync no");
    let _stalled = WAYS.map(|how| listen(&server, how));
    let mut attentive = listen(&server, WAYS[0]);
    let long = "k".repeat(MIB / 4);
    for round in 0.. {
        writer.call(&["SET", &long, "v"]);
        writer.call(&["PUBLISH", "news", &long]);
        assert_eq!(attentive.read().items()[2].bytes().len(), long.len());
        if writer.info_int("client_output_buffer_limit_disconnections") == 4 {
            break;
        }
        assert!(round < 400, "far more than the system buffers");
    }
    assert_eq!(writer.info_int("connected_clients"), 2);
}

#[test]
fn a_client_cannot_pile_up_messages_to_itself() {
    let server = holdfast()
        .set("client-output-buffer-limit", "pubsub 1mb 0 0")
        .start();
    let mut client = server.client().resp3();
    for stars in 1..=50 {
        client.call(&["PSUBSCRIBE", &"*".repeat(stars)]);
    }
    assert!(
        client
            .try_call(&["PUBLISH", "c", &"m".repeat(MIB / 2)])
            .is_err()
    );
    expect(&mut server.client(), &[("PUBSUB NUMPAT", "0")]);
}

#[test]
fn patterns_neither_backtrack_nor_grow_without_limit() {
    let server = holdfast().start();
    let mut subscriber = server.client();
    // Matching that backtracks would not end in the life of the machine.
    subscriber.call(&["PSUBSCRIBE", &("*a".repeat(2000) + "*b*")]);
    let reply = server
        .client()
        .call(&["PUBLISH", &"a".repeat(100_000), "m"]);
    assert_eq!(reply.int(), 0);

    subscriber.send(&["PSUBSCRIBE", &"?".repeat(MIB)]);
    let refusal = "-ERR the patterns of one connection may total at most 1048576 bytes";
    expect_replies(&mut subscriber, &[refusal]);
}

#[test]
fn few_of_one_clients_patterns_meet_any_one_message() {
    let server = holdfast().start();
    let mut subscriber = server.client();
    for number in 0..1024 {
        subscriber.run_ok(&format!("PSUBSCRIBE *:{number}"));
    }
    subscriber.send(&["PSUBSCRIBE", "user:*", "?"]);
    let refusal = "-ERR one connection may have at most 1024 patterns, or 16384 bytes of them, \
                   with the same text before the first wildcard";
    expect_replies(&mut subscriber, &[refusal]);
    expect(
        &mut subscriber,
        &[
            ("PSUBSCRIBE *:7", r#"["psubscribe", "*:7", 1024]"#),
            ("PSUBSCRIBE user:*", r#"["psubscribe", "user:*", 1025]"#),
            ("PUNSUBSCRIBE *:7", r#"["punsubscribe", "*:7", 1024]"#),
            ("PSUBSCRIBE ?", r#"["psubscribe", "?", 1025]"#),
        ],
    );
}

#[test]
fn a_long_channel_is_not_searched_without_limit() {
    let server = holdfast().set("notify-keyspace-events", "K$").start();
    let (mut searcher, mut other, mut publisher) =
        (server.client(), server.client(), server.client());
    other.run_ok("PSUBSCRIBE *a");
    let name = "a".repeat(100_000);
    searcher.call(&["PSUBSCRIBE", &format!("*{}*", "a?".repeat(4000))]);
    publisher.send(&["PUBLISH", &name, "m"]);
    let refusal = "-ERR the channel is too long to search for the patterns that are subscribed to";
    expect_replies(&mut publisher, &[refusal]);

    publisher.call(&["SET", &name, "v"]);
    let notification = format!(r#"["pmessage", "*a", "__keyspace@0__:{name}", "set"]"#);
    expect_replies(&mut other, &[&notification]);
    expect(&mut searcher, &[("PING", r#"["pong", ""]"#)]);
    assert_eq!(publisher.call(&["PUBLISH", &name[..10_000], "m"]).int(), 2);
}

#[test]
fn a_huge_length_reserves_no_memory() {
    let server = holdfast().start();
    let _liars = [
        &b"*3\r\n$7\r\nPUBLISH\r\n$500000000\r\n"[..],
        b"*2000000000\r\n",
    ]
    .map(|start| {
        let mut liar = server.client();
        liar.send_raw(start);
        liar
    });
    let mut observer = server.client();
    observer.run_ok("PING");
    assert!(observer.info_int("used_memory") < 64 * MIB as i64);
}

#[test]
fn what_a_script_does_is_heard_in_order() {
    let server = start();
    let mut listener = listen(&server, "PSUBSCRIBE *");
    let mut monitor = listen(&server, "MONITOR");
    let mut client = listen(&server, "CLIENT TRACKING ON");
    let script = "redis.call('set', 'k', 1) redis.call('get', 'k') \
                  return redis.call('publish', 'news', 'done')";
    assert_eq!(client.call(&["EVAL", script, "0"]).int(), 1);
    for message in ["set", "done"] {
        assert_eq!(listener.read().items()[3].text(), message);
    }
    while !monitor.read().text().contains(r#""EVAL""#) {}
    for name in ["set", "get", "publish"] {
        let line = monitor.read();
        let shown = format!(r#"[0 lua] "{name}""#);
        assert!(line.text().contains(&shown), "{line:?}");
    }
    server.client().run_ok("DEL k");
    expect_replies(&mut client, &[r#"push ["invalidate", ["k"]]"#]);
}
