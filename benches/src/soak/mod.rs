//! Keeps a primary and a replica under mixed load, and fails unless their use of resources levels off.

mod gauges;
mod load;

use std::collections::VecDeque;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use holdfast_testkit::{Folder, Product, Server};

use crate::background::{beside, every};
use crate::process::cpu_time;
use gauges::{GAUGES, quarters};
use load::{LONGEST_TTL_MS, Worker, listener, visitor};

/// Small enough that everything is evicted, rewritten and pruned many times over.
const SETTINGS: [(&str, &str); 7] = [
    ("maxmemory", "32mb"),
    ("maxmemory-policy", "allkeys-lru"),
    ("save", "30 1"),
    ("auto-aof-rewrite-percentage", "50"),
    ("auto-aof-rewrite-min-size", "8mb"),
    ("aof-history-retention", "90"),
    ("notify-keyspace-events", "Exe"),
];

/// INFO fields that show that the load did its job. None may end at 0.
const EVIDENCE: [&str; 9] = [
    "total_commands_processed",
    "total_connections_received",
    "expired_keys",
    "evicted_keys",
    "rdb_saves",
    "aof_rewrites",
    "aof_history_generations",
    "sync_full",
    "sync_partial_ok",
];

/// For each gauge, its reading at every second.
type Samples = [Vec<f64>; GAUGES.len()];

pub fn run(minutes: u64, dir: &Path) -> Result<(), String> {
    let [mut primary, replica] = [(); 2].map(|()| {
        let launch = Product::Holdfast.launch().in_folder(&Folder::under(dir));
        (SETTINGS
            .iter()
            .fold(launch, |l, (name, value)| l.set(name, value)))
        .start()
    });
    replica.follow(&primary);

    let started = Instant::now();
    let end = started + Duration::from_secs(minutes * 60);
    let (samples, ()) = beside(
        |goes_on| watch(&primary, &replica, goes_on),
        || apply_load(&primary, &|| Instant::now() < end),
    );

    let risen = report([("primary", &samples[0]), ("replica", &samples[1])]);
    let busy = (cpu_time(&primary) + cpu_time(&replica)).div_duration_f64(started.elapsed());
    println!("\nThe two servers used {:.0}% of a core.", busy * 100.0);
    for field in EVIDENCE {
        let count = primary.client().info_int(field);
        println!("{field}: {count}");
        if count == 0 {
            return Err(format!("{field} is 0, so the load missed its aim"));
        }
    }

    primary.client().run_ok("CONFIG SET maxmemory 0");
    sleep(Duration::from_millis(LONGEST_TTL_MS + 1000));
    replica.assert_mirrors(&primary, "the replica");
    let state = primary.state();
    primary.kill();
    let restarted = primary.launch().set("maxmemory", "0").start();
    restarted.state().assert_same(&state, "after SIGKILL");
    println!("The replica and a restart both hold the primary's data.");

    if risen.is_empty() {
        return Ok(());
    }
    Err(format!("still rising: {}", risen.join(", ")))
}

fn apply_load(server: &Server, goes_on: &dyn Fn() -> bool) {
    const VISITORS_AT_ONCE: usize = 20;

    let (mut worker, mut listen) = (Worker::new(server), listener(server));
    let mut visitors = VecDeque::new();
    let (mut steps, mut heard) = (0, 0);
    every(Duration::from_millis(10), goes_on, || {
        worker.step();
        heard += listen();
        steps += 1;
        if steps % 4 == 0 {
            visitors.truncate(VISITORS_AT_ONCE - 1);
            visitors.push_front(visitor(server, steps / 4));
        }
    });
    assert!(heard > 0, "the subscriber heard nothing");
}

/// Samples both servers, and now and then makes the replica resume or start afresh.
fn watch(primary: &Server, replica: &Server, goes_on: &dyn Fn() -> bool) -> [Samples; 2] {
    let mut samples = [Samples::default(), Samples::default()];
    let mut seconds = 0;
    every(Duration::from_secs(1), goes_on, || {
        for (server, samples) in [primary, replica].into_iter().zip(&mut samples) {
            for (gauge, series) in GAUGES.iter().zip(samples) {
                series.push((gauge.read)(server));
            }
        }
        seconds += 1;
        if seconds % 150 == 50 {
            replica.client().run_ok("REPLICAOF NO ONE");
            replica.client().run_ok("SET diverged 1");
            replica.follow(primary);
        } else if seconds % 30 == 0 {
            primary.client().run_ok("CLIENT KILL TYPE replica");
            replica.wait_for_link(primary);
        }
    });
    samples
}

/// Prints a Markdown table, and names the series that did not level off.
fn report(servers: [(&str, &Samples); 2]) -> Vec<String> {
    println!("| Mean of each quarter | 1 | 2 | 3 | 4 | Peak |\n|---|---|---|---|---|---|");
    let mut risen = Vec::new();
    for (role, samples) in servers {
        for (gauge, series) in GAUGES.iter().zip(samples) {
            let (name, means) = (format!("{role}, {}", gauge.name), quarters(series));
            let cells = means.map(|mean| format!("{mean:.1}")).join(" | ");
            let peak = series.iter().copied().fold(0.0, f64::max);
            println!("| {name} | {cells} | {peak:.0} |");
            if !gauge.is_level(means) {
                risen.push(name);
            }
        }
    }
    risen
}
