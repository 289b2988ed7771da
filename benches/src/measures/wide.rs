//! Loads unlike the usual one: transactions, fan-out, large values, many clients, and none.

use std::time::Instant;

use fastrand::Rng;
use holdfast_format::resp::{write_bulk, write_command};
use holdfast_testkit::{Product, ReplyExt};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::{Measure, rate_and_cpu, rate_figures};
use crate::background::Latencies;
use crate::bench::{Bench, Form};
use crate::data::small_key;
use crate::process::resident_mb;
use crate::pump::{OK, Pump, expect};
use crate::report::Figure;

pub fn measures() -> [Measure; 5] {
    let [rate, cpu] = rate_figures(1.0);
    [
        Measure::new("wide/multi".into(), rate_figures(1.0), multi),
        Measure::new("wide/fan-out".into(), rate_figures(1.0), fan_out),
        Measure::new(
            "wide/1mb-values".into(),
            [
                Figure::rate("thousand SETs a second", 1.0),
                Figure::cost("µs of CPU a SET", 1.0),
                Figure::rate("thousand GETs a second", 1.0),
                Figure::cost("µs of CPU a GET", 1.0),
            ],
            large_values,
        ),
        Measure::new(
            "wide/5000-connections".into(),
            [rate, cpu, Figure::cost("MB resident", 1.0)],
            connections,
        ),
        Measure::new(
            "wide/empty-start".into(),
            [Figure::cost("ms to first answer", 1.0)],
            empty_start,
        ),
    ]
}

fn multi(bench: &mut Bench, product: Product) -> [f64; 2] {
    const QUEUED: &str = "+QUEUED\r\n";

    let server = bench.launch(product, Form::Log).start();
    let (mut pump, count) = (Pump::new(&server, 50), bench.keys / 10);
    rate_and_cpu(&server, count, || {
        pump.run(0..count, 8, |batch, number| {
            let key = small_key(number);
            batch.add(&["MULTI"], OK);
            batch.add(&["SET", &key, "41"], QUEUED);
            batch.add(&["INCR", &key], QUEUED);
            batch.add(&["EXEC"], "*2\r\n+OK\r\n:42\r\n");
        });
    })
}

/// Counts deliveries.
fn fan_out(bench: &mut Bench, product: Product) -> [f64; 2] {
    const SUBSCRIBERS: u64 = 100;
    const DEPTH: u64 = 16;

    let server = bench.launch(product, Form::Log).start();
    let mut subscribers: Vec<_> = (0..SUBSCRIBERS).map(|_| server.client()).collect();
    for subscriber in &mut subscribers {
        subscriber.run_ok("SUBSCRIBE news");
    }
    let mut publisher = Pump::new(&server, 1);
    let bursts = bench.keys.div_ceil(SUBSCRIBERS * DEPTH);
    rate_and_cpu(&server, bursts * SUBSCRIBERS * DEPTH, || {
        for burst in 0..bursts {
            let mut messages = Vec::new();
            publisher.run(
                burst * DEPTH..(burst + 1) * DEPTH,
                DEPTH,
                |batch, number| {
                    let text = format!("{number:064}");
                    batch.add(&["PUBLISH", "news", &text], format!(":{SUBSCRIBERS}\r\n"));
                    write_command(&mut messages, &["message", "news", &text]);
                },
            );
            subscribers.iter().for_each(|one| expect(one, &messages));
        }
    })
}

fn large_values(bench: &mut Bench, product: Product) -> [f64; 4] {
    const KEYS: u64 = 100;

    let (mut value, mut reply) = (vec![0; 1_000_000], Vec::new());
    Rng::with_seed(1).fill(&mut value);
    write_bulk(&mut reply, &value);
    let server = bench.launch(product, Form::Log).start();
    let (mut pump, count) = (Pump::new(&server, 4), bench.keys / 10_000);
    let [set_rate, set_cpu] = rate_and_cpu(&server, count, || {
        pump.run(0..count, 1, |batch, number| {
            batch.add(&[b"SET", small_key(number % KEYS).as_bytes(), &value], OK);
        });
    });
    server.client().run_ok("WAITAOF 1 0 0");
    let [get_rate, get_cpu] = rate_and_cpu(&server, count * 3, || {
        pump.run(0..count * 3, 1, |batch, number| {
            batch.add(&["GET", &small_key(number % KEYS.min(count))], &reply);
        });
    });
    [set_rate, set_cpu, get_rate, get_cpu]
}

fn connections(bench: &mut Bench, product: Product) -> [f64; 3] {
    const CLIENTS: u64 = 5000;

    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).expect("the limit on open files");
    setrlimit(Resource::RLIMIT_NOFILE, most, most).expect("raising the limit on open files");
    let server = bench.launch(product, Form::Log).start();
    let mut pump = Pump::new(&server, CLIENTS as usize);
    let count = (bench.keys / 30).next_multiple_of(CLIENTS);
    let [rate, cpu] = rate_and_cpu(&server, count, || {
        pump.run(0..count, 1, |batch, number| {
            let reply = format!(":{}\r\n", number / CLIENTS + 1);
            batch.add(&["INCR", &small_key(number % CLIENTS)], reply);
        });
    });
    [rate, cpu, resident_mb(&server)]
}

fn empty_start(bench: &mut Bench, product: Product) -> [f64; 1] {
    let starts = Latencies::new((0..5).map(|_| {
        let launch = bench.launch(product, Form::Log);
        let start = Instant::now();
        let server = launch.start();
        assert_eq!(server.client().run("DBSIZE").int(), 0);
        start.elapsed()
    }));
    [starts.ms_at(500)]
}
