//! A cache that is too small for its items, under the same `maxmemory` everywhere.

use fastrand::Rng;
use holdfast_format::resp::write_command;
use holdfast_testkit::{Client, Product, Reply, ReplyExt};

use super::{Measure, rate_and_cpu};
use crate::bench::{Bench, Form};
use crate::data::small_key;
use crate::pump::{OK, Pump};
use crate::report::Figure;

const VALUE: &[u8] = &[b'v'; 256];

pub fn measures() -> [Measure; 2] {
    ["allkeys-lru", "allkeys-lfu"].map(|policy| {
        Measure::new(
            format!("eviction/{policy}"),
            [
                Figure::rate("% of hits", 1.0),
                Figure::rate("thousand evicting SETs a second", 1.0),
                Figure::cost("µs of CPU each", 1.0),
            ],
            move |bench, product| round(bench, product, policy),
        )
    })
}

fn round(bench: &Bench, product: Product, policy: &str) -> [f64; 3] {
    // Fewer would fit in the 3 MB that are allowed for an empty server and its clients.
    let items = (bench.keys / 3).max(100_000);
    let server = (bench.launch(product, Form::Rdb))
        .set("maxmemory", (3_000_000 + items * 16).to_string())
        .set("maxmemory-policy", policy)
        .start();
    let (mut client, mut rng) = (server.client(), Rng::with_seed(1));
    hit_rate(&mut client, &mut rng, items);
    assert!(client.info_int("evicted_keys") > 0, "{product} is not full");
    let hits = hit_rate(&mut client, &mut rng, items);

    let (mut pump, count) = (Pump::new(&server, 4), items / 2);
    let mut accounted = || client.run("DBSIZE").int() + client.info_int("evicted_keys");
    let before = accounted();
    let [rate, cpu] = rate_and_cpu(&server, count, || {
        pump.run(items..items + count, 32, |batch, number| {
            batch.add(&[b"SET", small_key(number).as_bytes(), VALUE], OK);
        });
    });
    // Asking can itself evict a few keys, between the two questions.
    let added = (accounted() - before) as u64;
    assert!(
        added.abs_diff(count) < 500,
        "{product} accounts for {added} of {count} keys"
    );
    [hits * 100.0, rate, cpu]
}

/// Reads as many times as there are items, and stores each one that was missing.
fn hit_rate(client: &mut Client, rng: &mut Rng, items: u64) -> f64 {
    const DEPTH: u64 = 100;

    let (batches, mut misses) = (items / DEPTH, 0);
    for _ in 0..batches {
        // Item k is drawn in proportion to ln(1 + 1/k), which is Zipf's 1/k for all but the first few.
        let draw = |_| small_key((items as f64).powf(rng.f64()) as u64);
        let keys: Vec<_> = (0..DEPTH).map(draw).collect();
        let mut request = Vec::new();
        for key in &keys {
            write_command(&mut request, &["GET", key]);
        }
        client.send_raw(&request);

        request.clear();
        let mut missed = 0;
        for key in &keys {
            match client.read() {
                Reply::Bulk(value) => assert_eq!(value, VALUE),
                Reply::Null => {
                    write_command(&mut request, &[b"SET", key.as_bytes(), VALUE]);
                    missed += 1;
                }
                other => panic!("GET {key}: {other:?}"),
            }
        }
        client.send_raw(&request);
        (0..missed).for_each(|_| assert_eq!(client.read().text(), "OK"));
        misses += missed;
    }
    1.0 - f64::from(misses) / (batches * DEPTH) as f64
}
