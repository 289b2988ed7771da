//! `io-threads`. Rounds are made large by stopping the server while clients send.

use std::fs;
use std::net::Shutdown;
use std::thread;

use holdfast_testkit::{Client, Launch, ReplyExt, Server, Signal, wait_until};

use crate::{expect_closed, holdfast};

const CLIENTS: usize = 32;

fn threaded() -> Launch {
    holdfast().set("io-threads", "4")
}

/// Clients that the server has accepted.
fn crowd(server: &Server) -> Vec<Client> {
    let mut clients: Vec<_> = (0..CLIENTS).map(|_| server.client()).collect();
    clients.iter_mut().for_each(|it| drop(it.run_ok("PING")));
    clients
}

/// The server finds all that `send` sends in one round.
pub fn at_once(server: &mut Server, clients: &mut [Client], send: impl Fn(usize, &mut Client)) {
    server.freeze();
    for (number, client) in clients.iter_mut().enumerate() {
        send(number, client);
    }
    server.signal(Signal::SIGCONT);
}

pub fn threaded_work(client: &mut Client) -> [i64; 2] {
    ["reads", "writes"].map(|kind| client.info_int(&format!("io_threaded_{kind}_processed")))
}

#[test]
fn large_rounds_are_shared_and_small_ones_are_not() {
    for (threads, active, shared) in [("1", 0, 0), ("2", 1, 16), ("4", 1, 24)] {
        let mut server = holdfast().set("io-threads", threads).start();
        let mut clients = crowd(&server);
        assert_eq!(clients[0].info_int("io_threads_active"), active);
        for (count, shared) in [(7, 0), (CLIENTS, shared)] {
            at_once(&mut server, &mut clients[..count], |number, client| {
                client.send(&["ECHO", &number.to_string()]);
            });
            for (number, client) in clients[..count].iter_mut().enumerate() {
                assert_eq!(client.read().text(), number.to_string());
            }
            assert_eq!(threaded_work(&mut clients[0]), [shared; 2], "{threads}");
        }
    }
}

#[test]
fn idle_threads_sleep() {
    let server = threaded().start();
    wait_until("three sleeping threads", || {
        let tasks = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap();
        let stats =
            tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("stat")).ok());
        let is_asleep = |stat: &String| stat.contains("(io-") && stat.contains(") S ");
        stats.filter(is_asleep).count() == 3
    });
}

#[test]
fn pipelines_keep_their_order_beside_a_save_even_when_cut_anywhere() {
    let mut server = threaded().start();
    let mut clients = crowd(&server);
    for part in 0..2 {
        at_once(&mut server, &mut clients, |number, client| {
            let request = format!("*2\r\n$4\r\nINCR\r\n$2\r\n{number:02}\r\n").repeat(200);
            let (head, tail) = request.as_bytes().split_at(1000 + number);
            client.send_raw([head, tail][part]);
        });
        server.client().bgsave();
    }
    for client in &mut clients {
        assert!((1..=200).all(|count| client.read().int() == count));
    }
}

#[test]
fn large_values_reach_slow_readers_whole() {
    let mut server = threaded().set("appendonly", "no").start();
    let mut clients = crowd(&server);
    clients.truncate(12);
    let value = |number: usize| format!("{number:07}").repeat(100_000 + number);
    thread::scope(|scope| {
        for (number, client) in clients.iter_mut().enumerate() {
            scope.spawn(move || client.call(&["SET", &number.to_string(), &value(number)]));
        }
    });
    at_once(&mut server, &mut clients, |number, client| {
        client.send_raw(format!("GET {number}\r\n").repeat(12).as_bytes());
    });
    for (number, client) in clients.iter_mut().enumerate() {
        let value = value(number);
        assert!((0..12).all(|_| client.read().bytes() == value.as_bytes()));
    }
    assert!(threaded_work(&mut clients[0])[1] > 0);
}

#[test]
fn subscribers_get_every_message_in_order() {
    let server = threaded().start();
    let (mut clients, mut publisher) = (crowd(&server), server.client());
    for client in &mut clients {
        client.run_ok("SUBSCRIBE news");
    }
    for number in 0..50 {
        publisher.run_ok(&format!("PUBLISH news {number}"));
    }
    for client in &mut clients {
        assert!((0..50).all(|number| client.read().items()[2].text() == number.to_string()));
    }
    assert!(threaded_work(&mut publisher)[1] > 0);
}

#[test]
fn clients_that_leave_in_a_shared_round_harm_no_others() {
    let mut server = threaded().start();
    let mut clients = crowd(&server);
    at_once(&mut server, &mut clients, |number, client| {
        client.send(&["INCR", "visits"]);
        match number % 4 {
            0 => client.stream().shutdown(Shutdown::Both).unwrap(),
            1 => client.stream().shutdown(Shutdown::Write).unwrap(),
            2 => client.send(&["QUIT"]),
            _ => {}
        }
    });
    for four in clients.chunks_mut(4) {
        assert!(four[1..].iter_mut().all(|client| client.read().int() > 0));
        assert_eq!(four[2].read().text(), "OK");
        four[1..3].iter_mut().for_each(expect_closed);
    }
    clients[3].wait_for_info("connected_clients", &(CLIENTS / 4).to_string());
    assert_eq!(clients[3].run("GET visits").text(), CLIENTS.to_string());
}

#[test]
fn every_acknowledged_write_survives_sigkill() {
    let mut server = threaded().start();
    for job in ["PING", "BGSAVE", "BGREWRITEAOF"] {
        let (clients, mut admin) = (crowd(&server), server.client());
        let acknowledged: Vec<i64> = thread::scope(|scope| {
            let count_up = |(number, mut client): (usize, Client)| {
                let command = ["INCR".to_owned(), number.to_string()];
                let replies = std::iter::from_fn(move || client.try_call(&command).ok());
                scope.spawn(|| replies.last().map_or(0, |reply| reply.int()))
            };
            let writers: Vec<_> = clients.into_iter().enumerate().map(count_up).collect();
            admin.run_ok(job);
            wait_until("threaded writes", || threaded_work(&mut admin)[1] > 500);
            server.kill();
            writers.into_iter().map(|it| it.join().unwrap()).collect()
        });
        server.restart();
        let mut client = server.client();
        for (number, acknowledged) in acknowledged.into_iter().enumerate() {
            let kept = client.run(&format!("INCRBY {number} 0")).int();
            assert!(kept >= acknowledged, "{job}: {kept} of {acknowledged}");
        }
    }
}
