//! Clients that are too many, send too much, read too little or stay too long.

use holdfast_testkit::{Client, ReplyExt, wait_until};

use crate::{expect, expect_closed, expect_replies, holdfast};

const MIB: usize = 1 << 20;

fn set_large_value(client: &mut Client) {
    client.call(&["SET", "large", &"v".repeat(MIB)]);
}

#[test]
fn a_client_past_maxclients_is_told_so() {
    let server = holdfast().start();
    let mut first = server.client();
    first.run_ok("CONFIG SET maxclients 1");
    let mut second = server.client();
    expect_replies(&mut second, &["-ERR max number of clients reached"]);
    expect_closed(&mut second);
    assert_eq!(first.info_int("rejected_connections"), 1);
}

#[test]
fn input_past_the_limit_closes_the_client_even_inside_a_transaction() {
    let server = holdfast().set("client-query-buffer-limit", "1mb").start();
    // The server may close the connection before all of it has been written.
    let _ = server
        .client()
        .try_call(&["SET", "k", &"v".repeat(2 * MIB)]);
    let mut client = server.client();
    client.run_ok("MULTI");
    let part = "v".repeat(MIB / 10);
    assert!((0..11).any(|_| client.try_call(&["SET", "k", &part]).is_err()));

    let mut observer = server.client();
    assert_eq!(
        observer.info_int("client_query_buffer_limit_disconnections"),
        2
    );
    expect(&mut observer, &[("GET k", "null")]);
}

#[test]
fn unread_replies_past_a_limit_close_the_client() {
    for limit in ["normal 4mb 0 0", "normal 0 4mb 0"] {
        let server = holdfast().set("client-output-buffer-limit", limit).start();
        let (mut observer, mut hoarder) = (server.client(), server.client());
        set_large_value(&mut observer);
        hoarder.send_raw(&b"GET large\r\n".repeat(50));
        observer.wait_for_info("client_output_buffer_limit_disconnections", "1");
        observer.wait_for_info("connected_clients", "1");
    }
}

#[test]
fn without_a_limit_a_client_that_does_not_read_is_paused_until_it_does() {
    let server = holdfast().start();
    let (mut observer, mut slow) = (server.client(), server.client());
    set_large_value(&mut observer);
    slow.send_raw(&[&b"GET large\r\n".repeat(100)[..], b"SET done 1\r\n"].concat());
    wait_until("replies to pile up", || {
        observer.info_int("keyspace_hits") >= 64
    });
    // Each round trip is a turn of the loop, in which an unpaused client would run a command.
    for _ in 0..100 {
        expect(&mut observer, &[("EXISTS done", "0")]);
    }
    for _ in 0..100 {
        assert_eq!(slow.read().bytes().len(), MIB);
    }
    expect_replies(&mut slow, &["+OK"]);
}

#[test]
fn an_idle_client_times_out_and_a_blocked_one_does_not() {
    let server = holdfast().set("timeout", "1").start();
    let mut blocked = server.client();
    blocked.send(&["BLPOP", "queue", "0"]);
    expect_closed(&mut server.client());
    server.client().run_ok("RPUSH queue job");
    expect_replies(&mut blocked, &[r#"["queue", "job"]"#]);
}

#[test]
fn the_largest_clients_are_closed_when_all_together_hold_too_much() {
    let launch = holdfast().set("maxmemory", "100mb");
    let server = launch.set("maxmemory-clients", "3%").start();
    let [mut exempt, mut small, mut large] = [(); 3].map(|()| server.client());
    exempt.run_ok("CLIENT NO-EVICT ON");
    let queue = |client: &mut holdfast_testkit::Client, kib: usize| {
        client.run_ok("MULTI");
        client.send(&["ECHO", &"x".repeat(kib << 10)]);
    };
    queue(&mut exempt, 2000);
    queue(&mut small, 300);
    assert_eq!([exempt.read().text(), small.read().text()], ["QUEUED"; 2]);
    queue(&mut large, 900);

    server.client().wait_for_info("evicted_clients", "1");
    while large.try_read().is_ok() {}
    for mut client in [exempt, small] {
        assert_eq!(client.run("EXEC").items().len(), 1);
    }
}
