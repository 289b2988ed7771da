//! Ten times the usual number of keys, and memory after they are deleted.

use std::ops::Range;
use std::thread::sleep;

use fastrand::Rng;
use holdfast_testkit::{Product, ReplyExt, Server};

use super::Measure;
use super::latency::tail_figures;
use crate::background::probe;
use crate::bench::{Bench, Form};
use crate::data::{DataSet, Shape, small_key};
use crate::process::{cpu_time, resident_mb};
use crate::pump::{OK, Pump};
use crate::report::Figure;

pub fn measures() -> [Measure; 2] {
    let [p999, worst] = tail_figures();
    [
        Measure::new(
            "growth/tenfold".into(),
            [
                Figure::cost("µs of CPU a key, at first", 1.0),
                Figure::cost("µs of CPU a key, to ten times", 1.0),
                Figure::cost("bytes a key, at first", 1.25),
                Figure::cost("bytes a key, at ten times", 1.25),
                p999,
                worst,
            ],
            tenfold,
        ),
        Measure::new(
            "growth/mass-delete".into(),
            [
                Figure::cost("MB after FLUSHALL", 1.0),
                Figure::cost("MB after DEL of all", 1.0),
                Figure::cost("MB after DEL of 90%", 1.0),
            ],
            mass_delete,
        ),
    ]
}

fn tenfold(bench: &mut Bench, product: Product) -> [f64; 6] {
    let data = DataSet::new(Shape::Small, bench.keys * 10);
    let server = bench.launch(product, Form::Rdb).start();
    let mut pump = Pump::new(&server, 1);
    let empty_mb = resident_mb(&server);
    let mut grow = |numbers: Range<u64>| {
        let (added, held) = ((numbers.end - numbers.start) as f64, numbers.end as f64);
        let cpu_before = cpu_time(&server);
        pump.run(numbers, 256, |batch, n| batch.add(&data.command(n), OK));
        let cpu = cpu_time(&server) - cpu_before;
        [
            cpu.as_secs_f64() / added,
            (resident_mb(&server) - empty_mb) / held,
        ]
        .map(|x| x * 1e6)
    };
    let first = grow(0..bench.keys);
    let mut last = first;
    let [p999, worst] = probe(&server, data, || last = grow(bench.keys..data.keys)).tail_ms();
    data.check(&mut server.client());
    [first[0], last[0], first[1], last[1], p999, worst]
}

/// Three servers share one wait, which is as long as the peers' allocator keeps unused pages.
fn mass_delete(bench: &mut Bench, product: Product) -> [f64; 3] {
    let servers = [(); 3].map(|()| bench.holding(product, Shape::Small, Form::Rdb));
    let [flushed, emptied, thinned] = &servers;
    flushed.client().run_ok("FLUSHALL");
    assert_eq!(flushed.client().run("DBSIZE").int(), 0);
    delete(emptied, bench.keys, 100);
    delete(thinned, bench.keys, 90);
    sleep(bench.spell() * 5);
    servers.each_ref().map(resident_mb)
}

fn delete(server: &Server, keys: u64, percent: u8) {
    const IN_A_COMMAND: u64 = 100;

    let (mut rng, mut left) = (Rng::with_seed(1), keys);
    Pump::new(server, 2).run(0..keys.div_ceil(IN_A_COMMAND), 4, |batch, index| {
        let numbers = index * IN_A_COMMAND..keys.min((index + 1) * IN_A_COMMAND);
        let mut command = vec!["DEL".to_owned()];
        command.extend(numbers.filter(|_| rng.u8(..100) < percent).map(small_key));
        let count = command.len() as u64 - 1;
        if count > 0 {
            batch.add(&command, format!(":{count}\r\n"));
            left -= count;
        }
    });
    assert_eq!(server.client().run("DBSIZE").int() as u64, left);
}
