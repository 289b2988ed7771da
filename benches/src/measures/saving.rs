//! Snapshots and rewrites in the background.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use holdfast_testkit::{Client, Product, ReplyExt, Server, wait_until};

use super::{Measure, ms_since};
use crate::background::{sleep_until, while_writing};
use crate::bench::{Bench, Form};
use crate::data::Shape;
use crate::process::private_dirty_mb;
use crate::report::Figure;

pub fn measures() -> Vec<Measure> {
    let figures = |what| {
        [
            Figure::cost(what, 3.0),
            Figure::cost("ms of fork pause", 5.0),
            Figure::cost("MB on disk", 1.0 / 1.1),
        ]
    };
    let mut measures = Vec::new();
    for shape in Shape::ALL {
        measures.push(Measure::new(
            format!("{}/bgsave", shape.name()),
            figures("ms to save"),
            move |bench, product| bgsave(bench, product, shape),
        ));
        measures.push(Measure::new(
            format!("{}/rewrite", shape.name()),
            figures("ms to rewrite"),
            move |bench, product| rewrite(bench, product, shape),
        ));
    }
    measures.push(Measure::new(
        "small/tenth-save".into(),
        [
            Figure::cost("ms of fork pause", 5.0),
            Figure::cost("MB copied on write", 1.0),
        ],
        tenth_save,
    ));
    measures
}

/// Waits for the end of a save or a rewrite, which must have succeeded.
pub fn wait_for_job(client: &mut Client) {
    wait_until("a save or rewrite to end", || {
        let info = client.run_ok("INFO persistence");
        let info = info.text();
        assert!(!info.contains("_status:err"), "{info}");
        !info.contains("_in_progress:1") && !info.contains("_scheduled:1")
    });
}

/// The milliseconds until the reply to a command that forks.
fn fork(client: &mut Client, command: &str) -> f64 {
    let start = Instant::now();
    let reply = client.run_ok(command);
    let pause = ms_since(start);
    assert!(reply.text().contains("started"), "{command}: {reply:?}");
    pause
}

fn bgsave(bench: &mut Bench, product: Product, shape: Shape) -> [f64; 3] {
    let mut server = bench.holding(product, shape, Form::Rdb);
    let path = server.folder().join(Form::Rdb.file_name());
    let file = || fs::metadata(&path).expect("a snapshot at every moment");
    let old_inode = file().ino();
    let mut client = server.client();
    client.run_ok("PING");

    let start = Instant::now();
    let pause = fork(&mut client, "BGSAVE");
    // INFO would flatter us: the peers notice a finished child only ten times a second.
    wait_until("the new snapshot", || file().ino() != old_inode);
    let elapsed = ms_since(start);

    server.restart();
    bench.data(shape).check(&mut server.client());
    [elapsed, pause, file().len() as f64 / 1e6]
}

fn rewrite(bench: &mut Bench, product: Product, shape: Shape) -> [f64; 3] {
    let mut server = bench.holding(product, shape, Form::Hybrid);
    let old_base = base_name(&server);
    let mut client = server.client();
    // The peers publish a rewrite on their next tick, and their old pace lasts for one more.
    client.run_ok("CONFIG SET hz 200");
    sleep(Duration::from_millis(100));

    let start = Instant::now();
    let pause = fork(&mut client, "BGREWRITEAOF");
    wait_until("the new base", || base_name(&server) != old_base);
    let elapsed = ms_since(start);

    wait_for_job(&mut client);
    let folder = server.folder().join(Form::Hybrid.file_name());
    let base = fs::metadata(folder.join(base_name(&server))).expect("the base");
    server.restart();
    bench.data(shape).check(&mut server.client());
    [elapsed, pause, base.len() as f64 / 1e6]
}

fn base_name(server: &Server) -> String {
    let path = server.dir().join("appendonlydir/appendonly.aof.manifest");
    let manifest = fs::read_to_string(path).expect("a manifest at every moment");
    let line = manifest.lines().find(|line| line.contains(" type b"));
    let name = line.and_then(|line| line.split(' ').nth(1));
    name.expect("a base in the manifest").to_owned()
}

fn tenth_save(bench: &mut Bench, product: Product) -> [f64; 2] {
    let server = bench.holding(product, Shape::Small, Form::Rdb);
    let data = bench.data(Shape::Small);
    let mut client = server.client();
    let (mut pause, mut copied) = (0.0, 0.0f64);
    while_writing(&server, data, || {
        let mut due = Instant::now();
        for _ in 0..10 {
            sleep_until(due);
            due = Instant::now() + bench.spell();
            pause = fork(&mut client, "BGSAVE");
            copied = copied.max(peak_copied_mb(&server));
            wait_for_job(&mut client);
        }
    });
    data.check(&mut client);
    [pause, copied]
}

/// The most that the child held alone: its own buffers, and the pages that either side wrote.
fn peak_copied_mb(server: &Server) -> f64 {
    let mut peak = 0.0f64;
    while let Some(now) = (server.children().first()).and_then(|&child| private_dirty_mb(child)) {
        peak = peak.max(now);
        sleep(Duration::from_millis(5));
    }
    peak
}
