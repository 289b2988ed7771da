//! Requests from `redis-benchmark`, with the log on.

use std::process::Command;

use holdfast_testkit::{Product, ReplyExt, Server};

use super::{Measure, rate_figures};
use crate::bench::{Bench, Form};
use crate::process::{cpu_time, main_thread_cpu_time};
use crate::pump::{OK, Pump};
use crate::report::Figure;

/// A command, in which `__rand_int__` is a random number below the count of requests.
#[derive(Clone, Copy)]
struct Request {
    command: &'static str,
    effect: Effect,
}

/// What shows that the requests were carried out.
#[derive(Clone, Copy)]
enum Effect {
    /// This command counts the different random numbers.
    Distinct(&'static str),
    /// This command counts the requests.
    Each(&'static str),
    /// Each request finds a key, which is made beforehand.
    Hit,
}

const fn request(command: &'static str, effect: Effect) -> Request {
    Request { command, effect }
}

const SET: Request = request("SET key:__rand_int__ xxx", Effect::Distinct("DBSIZE"));

const OTHERS: [Request; 7] = [
    request("GET key:__rand_int__", Effect::Hit),
    request("INCR counter:__rand_int__", Effect::Distinct("DBSIZE")),
    request("HSET k field:__rand_int__ xxx", Effect::Distinct("HLEN k")),
    request("LPUSH k xxx", Effect::Each("LLEN k")),
    request("SADD k member:__rand_int__", Effect::Distinct("SCARD k")),
    request(
        "ZADD k __rand_int__ member:__rand_int__",
        Effect::Distinct("ZCARD k"),
    ),
    request("XADD k * field xxx", Effect::Each("XLEN k")),
];

#[derive(Clone, Copy)]
struct Load {
    clients: u64,
    depth: u64,
    /// The run's size is divided by this, so that slow loads take about as long as fast ones.
    divisor: u64,
}

const fn load(clients: u64, depth: u64, divisor: u64) -> Load {
    Load {
        clients,
        depth,
        divisor,
    }
}

pub fn measures() -> Vec<Measure> {
    let measure = |name: String, target, request, load, policy: &'static str| {
        Measure::new(name, rate_figures(target), move |bench, product| {
            let launch = bench.launch(product, Form::Log).set("appendfsync", policy);
            let outcome = run(bench, &launch.start(), request, load);
            [outcome.thousand_a_second, outcome.cpu_us_each]
        })
    };
    let mut measures = Vec::new();
    for (name, load, target) in [
        ("pipelined", load(50, 32, 1), 2.0),
        ("unpipelined", load(50, 1, 15), 1.0),
        ("one-client", load(1, 1, 150), 1.0),
    ] {
        for policy in ["always", "everysec"] {
            measures.push(measure(
                format!("set/{name}-{policy}"),
                target,
                SET,
                load,
                policy,
            ));
        }
    }
    for request in OTHERS {
        let verb = request.command.split(' ').next().unwrap_or_default();
        let name = format!("{}/pipelined-always", verb.to_lowercase());
        measures.push(measure(name, 2.0, request, load(50, 32, 3), "always"));
    }
    for (name, load) in [
        ("unpipelined", load(50, 1, 30)),
        ("pipelined", load(50, 32, 3)),
    ] {
        measures.extend(["1", "4"].map(|threads| io_threads(name, load, threads)));
    }
    measures
}

/// Every contender runs commands on its main thread, whose time bounds the rate on enough cores.
fn io_threads(name: &str, load: Load, threads: &'static str) -> Measure {
    Measure::new(
        format!("io-threads/{threads}-{name}"),
        [
            Figure::aside("% of CPU on the executor"),
            Figure::cost("µs on the executor each", 1.0),
        ],
        move |bench, product| {
            let launch = bench.launch(product, Form::Log).set("io-threads", threads);
            let outcome = run(bench, &launch.start(), SET, load);
            let executor = outcome.executor_us_each;
            [executor / outcome.cpu_us_each * 100.0, executor]
        },
    )
}

struct Outcome {
    thousand_a_second: f64,
    cpu_us_each: f64,
    executor_us_each: f64,
}

fn run(bench: &Bench, server: &Server, request: Request, load: Load) -> Outcome {
    let Load { clients, depth, .. } = load;
    let requests = (bench.keys / load.divisor).next_multiple_of(clients * depth);
    if let Effect::Hit = request.effect {
        Pump::new(server, 8).run(0..requests, 1000, |batch, number| {
            batch.add(&["SET", &format!("key:{number:012}"), "xxx"], OK);
        });
    }
    let (cpu_before, executor_before) = (cpu_time(server), main_thread_cpu_time(server));
    let rate = redis_benchmark(&format!(
        "-p {} -c {clients} -P {depth} -n {requests} -r {requests} {}",
        server.port(),
        request.command,
    ));
    let executor = main_thread_cpu_time(server) - executor_before;
    let cpu = cpu_time(server) - cpu_before;

    let (mut client, draws) = (server.client(), requests as f64);
    match request.effect {
        Effect::Hit => assert_eq!(client.info_int("keyspace_hits") as u64, requests),
        Effect::Each(count) => assert_eq!(client.run(count).int() as u64, requests),
        Effect::Distinct(count) => {
            // N draws from N numbers give 1 - 1/e of them, with a standard deviation under √N / 3.
            let expected = draws * (1.0 - (-1.0f64).exp());
            let held = client.run(count).int() as f64;
            assert!(
                (held - expected).abs() < 3.0 * draws.sqrt(),
                "{count} is {held}, not about {expected:.0}"
            );
        }
    }
    Outcome {
        thousand_a_second: rate / 1e3,
        cpu_us_each: cpu.as_secs_f64() * 1e6 / draws,
        executor_us_each: executor.as_secs_f64() * 1e6 / draws,
    }
}

/// Runs one test, and gives its requests a second.
pub fn redis_benchmark(args: &str) -> f64 {
    let mut command = Command::new(Product::Redis88.program("redis-benchmark"));
    command
        .args(["-h", "127.0.0.1", "--csv"])
        .args(args.split(' '));
    let output = command.output().expect("running redis-benchmark");
    assert!(output.status.success(), "{command:?}: {output:?}");
    let table = String::from_utf8_lossy(&output.stdout);
    let rate = table
        .lines()
        .last()
        .and_then(|row| row.split("\",\"").nth(1));
    let rate = rate.and_then(|cell| cell.trim_matches('"').parse().ok());
    rate.unwrap_or_else(|| panic!("no rate in {table:?}"))
}
