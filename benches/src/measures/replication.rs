//! A primary and one replica of the same product, each with its log.

use std::time::Instant;

use holdfast_testkit::{Product, Server};

use super::throughput::redis_benchmark;
use super::{Measure, ms_since};
use crate::bench::{Bench, Form};
use crate::data::Shape;
use crate::report::Figure;

pub fn measures() -> impl Iterator<Item = Measure> {
    let syncs = Shape::ALL.map(|shape| {
        Measure::new(
            format!("{}/full-sync", shape.name()),
            [Figure::cost("ms", 3.0)],
            move |bench, product| [full_sync(bench, product, shape)],
        )
    });
    let writes = ["always", "everysec"].map(|policy| {
        Measure::new(
            format!("set/replicated-{policy}"),
            [Figure::rate("thousand a second", 1.5)],
            move |bench, product| [replicated_writes(bench, product, policy)],
        )
    });
    syncs.into_iter().chain(writes)
}

/// The peers would otherwise wait five seconds for more replicas.
fn without_delay(primary: Server) -> Server {
    (primary.client()).run_ok("CONFIG SET repl-diskless-sync-delay 0");
    primary
}

fn full_sync(bench: &mut Bench, product: Product, shape: Shape) -> f64 {
    let primary = without_delay(bench.holding(product, shape, Form::Rdb));
    let replica = bench.launch(product, Form::Log).start();
    let start = Instant::now();
    replica.follow(&primary);
    let elapsed = ms_since(start);
    bench.data(shape).check(&mut replica.client());
    elapsed
}

/// A write counts once the replica has it.
fn replicated_writes(bench: &Bench, product: Product, policy: &str) -> f64 {
    let launch = || bench.launch(product, Form::Log).set("appendfsync", policy);
    let (primary, replica) = (without_delay(launch().start()), launch().start());
    replica.follow(&primary);
    replica
        .client()
        .wait_for_info("aof_rewrite_in_progress", "0");
    let (port, requests) = (primary.port(), bench.keys);
    let start = Instant::now();
    redis_benchmark(&format!(
        "-p {port} -t set -c 50 -P 32 -n {requests} -r {requests}"
    ));
    replica.catch_up_with(&primary);
    let elapsed = ms_since(start);
    assert_eq!(primary.syncs(), (1, 0), "{product} lost its replica");
    assert_eq!(
        replica.client().run("DBSIZE"),
        primary.client().run("DBSIZE")
    );
    requests as f64 / elapsed
}
