//! What a reader suffers while the server has something else to do.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use holdfast_testkit::{Folder, Product, ReplyExt, Server, wait_until};

use super::Measure;
use super::saving::wait_for_job;
use crate::background::{Latencies, PROBED_KEYS, beside, probe, sleep_until, while_writing};
use crate::bench::{Bench, Form};
use crate::data::{Shape, small_key};
use crate::pump::{OK, Pump};
use crate::report::Figure;

const SYNC_DELAY: Duration = Duration::from_millis(2);

pub fn tail_figures() -> [Figure; 2] {
    [
        Figure::cost("ms at p99.9", 2.0),
        Figure::cost("ms at worst", 2.0),
    ]
}

pub fn measures() -> [Measure; 5] {
    [
        Measure::new(
            "latency/slow-sync".into(),
            [Figure::cost("ms for the median GET", 10.0)],
            slow_sync,
        ),
        Measure::new("latency/save".into(), tail_figures(), |bench, product| {
            job(bench, product, Form::Rdb, "BGSAVE")
        }),
        Measure::new(
            "latency/rewrite".into(),
            tail_figures(),
            |bench, product| job(bench, product, Form::Hybrid, "BGREWRITEAOF"),
        ),
        Measure::new("latency/expire".into(), tail_figures(), expire),
        Measure::new("latency/unlink".into(), tail_figures(), unlink),
    ]
}

/// Probes from just before `event` until it ends, and for at least one spell, so that a percentile
/// is of the same number of requests however quickly a server is done.
fn tail_during(bench: &Bench, server: &Server, event: impl FnOnce()) -> [f64; 2] {
    let latencies = probe(server, bench.data(Shape::Small), || {
        let end = Instant::now() + bench.spell();
        sleep(Duration::from_millis(10));
        event();
        sleep_until(end);
    });
    latencies.tail_ms()
}

fn job(bench: &mut Bench, product: Product, form: Form, command: &str) -> [f64; 2] {
    let server = bench.holding(product, Shape::Small, form);
    let (data, mut client) = (bench.data(Shape::Small), server.client());
    let tail = while_writing(&server, data, || {
        tail_during(bench, &server, || {
            client.run_ok(command);
            wait_for_job(&mut client);
        })
    });
    data.check(&mut client);
    tail
}

fn expire(bench: &mut Bench, product: Product) -> [f64; 2] {
    let server = bench.holding(product, Shape::Small, Form::Rdb);
    let mut client = server.client();
    let (expiring, kept) = (bench.keys / 3, bench.keys - bench.keys / 3);
    let notice = bench.spell() * 3 / 2 + Duration::from_millis(500);
    let (moment, deadline) = (Instant::now() + notice, SystemTime::now() + notice);
    let deadline = deadline.duration_since(UNIX_EPOCH).expect("a set clock");
    let deadline = deadline.as_millis().to_string();
    Pump::new(&server, 2).run(kept..bench.keys, 256, |batch, number| {
        batch.add(&["PEXPIREAT", &small_key(number), &deadline], ":1\r\n");
    });
    sleep_until(moment - Duration::from_millis(30));
    let held = client.run("DBSIZE").int() as u64;
    assert_eq!(held, bench.keys, "{product} set its expiries too slowly");

    let tail = tail_during(bench, &server, || {
        wait_until("the keys to expire", || {
            client.run("DBSIZE").int() as u64 == kept
        });
    });
    assert_eq!(client.info_int("expired_keys") as u64, expiring);
    tail
}

fn unlink(bench: &mut Bench, product: Product) -> [f64; 2] {
    let server = bench.launch(product, Form::Rdb).start();
    let mut client = server.client();
    bench.data(Shape::Small).write(&mut client, 0..PROBED_KEYS);
    Pump::new(&server, 2).run(0..bench.keys / 3, 256, |batch, number| {
        batch.add(&["HSET", "huge", &small_key(number), "value"], ":1\r\n");
    });
    tail_during(bench, &server, || {
        assert_eq!(client.run("UNLINK huge").int(), 1);
        assert_eq!(client.run("EXISTS huge").int(), 0);
    })
}

fn slow_sync(bench: &mut Bench, product: Product) -> [f64; 1] {
    const WRITERS: usize = 8;

    let build = Folder::new();
    let (source, library) = (build.join("slow_sync.c"), build.join("slow_sync.so"));
    std::fs::write(&source, include_str!("../slow_sync.c")).expect("writing a temporary file");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"])
        .args([&library, &source]);
    let status = cc
        .arg(format!("-DDELAY_NS={}", SYNC_DELAY.as_nanos()))
        .status();
    assert!(status.expect("a C compiler").success(), "{cc:?}");

    let launch = bench.launch(product, Form::Log).env("LD_PRELOAD", library);
    let server = launch.set("appendfsync", "always").start();
    let (data, mut client) = (bench.data(Shape::Small), server.client());
    data.write(&mut client, 0..PROBED_KEYS);
    let lone_writes = Latencies::new((0..10).map(|_| {
        let start = Instant::now();
        client.run_ok("SET lone write");
        start.elapsed()
    }));
    assert!(
        lone_writes.ms_at(0) >= SYNC_DELAY.as_secs_f64() * 1e3,
        "{product} answered a write without the added delay"
    );

    let mut pump = Pump::new(&server, WRITERS);
    let write = |goes_on: &dyn Fn() -> bool| {
        while goes_on() {
            pump.run(0..WRITERS as u64 * 16, 1, |batch, number| {
                batch.add(&["SET", &format!("written:{number}"), "value"], OK);
            });
        }
    };
    let ((), latencies) = beside(write, || probe(&server, data, || sleep(bench.spell() / 2)));
    [latencies.ms_at(500)]
}
