//! Typical commands of each family, on a small value and on one of a million elements.

use holdfast_testkit::{Product, ReplyExt};

use super::Measure;
use super::throughput::redis_benchmark;
use crate::bench::{Bench, Form};
use crate::process::cpu_time;
use crate::report::Figure;

const SMALL: u64 = 20;

/// In commands, `?` stands for the name of a random element, and `@` for a random one's number.
struct Family {
    name: &'static str,
    /// The Lua arguments of a command that adds element `i`, named `name`, to the key `k`.
    add: &'static str,
    /// Commands whose time does not grow with the value.
    quick: &'static [&'static str],
    /// Commands that read all of it.
    whole: &'static [&'static str],
}

const FAMILIES: &[Family] = &[
    Family {
        name: "string",
        add: "'SET', name, i",
        quick: &[
            "GET ?",
            "INCR ?",
            "MGET ? ? ? ?",
            "APPEND ? 1",
            "INCRBYFLOAT sum 0.1",
            "SET ? 1 EX 900",
        ],
        whole: &[],
    },
    Family {
        name: "keys",
        add: "'SET', name, i",
        quick: &["EXISTS ?", "EXPIRE ? 900", "TTL ?", "SCAN 0"],
        whole: &["KEYS *00007"],
    },
    Family {
        name: "hash",
        add: "'HSET', 'k', name, i",
        quick: &[
            "HGET k ?",
            "HMGET k ? ? ?",
            "HSET k ? 1",
            "HINCRBY k ? 1",
            "HEXPIRE k 900 FIELDS 1 ?",
        ],
        whole: &["HGETALL k", "COPY k other REPLACE"],
    },
    Family {
        name: "list",
        add: "'RPUSH', 'k', name",
        quick: &[
            "LMOVE k k LEFT RIGHT",
            "LRANGE k 0 9",
            "LINDEX k 15",
            "LPUSH other ?",
        ],
        whole: &["LPOS k absent"],
    },
    Family {
        name: "set",
        add: "'SADD', 'k', name",
        quick: &["SISMEMBER k ?", "SADD k ?", "SRANDMEMBER k"],
        whole: &["SINTERCARD 2 k k", "SORT k ALPHA LIMIT 0 10"],
    },
    Family {
        name: "zset",
        add: "'ZADD', 'k', i + 0.25, name",
        quick: &[
            "ZSCORE k ?",
            "ZRANK k ?",
            "ZRANGE k @ +inf BYSCORE LIMIT 0 10",
            "ZSCAN k 0",
            "ZADD k @ ?",
        ],
        whole: &["ZINTERCARD 2 k k", "ZUNIONSTORE other 2 k k"],
    },
    Family {
        name: "stream",
        add: "'XADD', 'k', (i + 1) .. '-0', 'field', name",
        quick: &["XRANGE k @ + COUNT 10", "XLEN k", "XADD other * field ?"],
        whole: &["XRANGE k - +"],
    },
    Family {
        name: "bitmap",
        add: "'SETBIT', 'k', i * 8, 1",
        quick: &["GETBIT k 77", "SETBIT k 77 1", "BITFIELD k INCRBY u8 16 1"],
        whole: &["BITCOUNT k", "BITOP XOR other k k"],
    },
    Family {
        name: "hyperloglog",
        add: "'PFADD', 'k', name",
        quick: &["PFADD k ?", "PFCOUNT k"],
        whole: &["PFCOUNT k k", "PFMERGE other k k"],
    },
    Family {
        name: "geo",
        add: "'GEOADD', 'k', i % 1000 / 50, math.floor(i / 1000) % 4000 / 50, name",
        quick: &[
            "GEOPOS k ?",
            "GEODIST k ? ?",
            "GEOSEARCH k FROMMEMBER ? BYRADIUS 3 km ASC",
        ],
        whole: &[],
    },
    Family {
        name: "script",
        add: "'SET', name, i",
        quick: &[
            "EVAL return(redis.call('incr',KEYS[1])) 1 ?",
            "PUBLISH channel ?",
        ],
        whole: &[],
    },
];

pub fn measures() -> impl Iterator<Item = Measure> {
    FAMILIES.iter().flat_map(|family| {
        [("small", false), ("large", true)].map(|(size, is_large)| Measure {
            name: format!("{}-family/{size}", family.name),
            figures: (family.quick.iter().chain(family.whole))
                .flat_map(|command| {
                    [
                        Figure::rate(format!("{command}: a second"), 1.0),
                        Figure::cost(format!("{command}: µs of CPU"), 1.0),
                    ]
                })
                .collect(),
            round: Box::new(move |bench, product| round(bench, product, family, is_large)),
        })
    })
}

/// Requests a second and CPU time for each command. `redis-benchmark` fails on any error reply.
fn round(bench: &Bench, product: Product, family: &Family, is_large: bool) -> Vec<f64> {
    let elements = if is_large { bench.keys / 3 } else { SMALL };
    let launch = bench
        .launch(product, Form::Log)
        .set("appendfsync", "everysec");
    let server = launch.set("busy-reply-threshold", "60000").start();
    let script = format!(
        "for i = 0, {elements} - 1 do local name = string.format('e%012d', i) redis.call({}) end",
        family.add
    );
    let mut client = server.client();
    let filled = client.call(&["EVAL", &script, "0"]);
    assert!(!filled.is_error(), "{product}: {filled:?}");
    client.run_ok("WAITAOF 1 0 0");

    let time = |command: &str, (load, requests): (&str, u64)| {
        let command = command
            .replace('?', "e__rand_int__")
            .replace('@', "__rand_int__");
        let (port, cpu_before) = (server.port(), cpu_time(&server));
        let rate = redis_benchmark(&format!(
            "-p {port} -r {elements} {load} -n {requests} {command}"
        ));
        let cpu = cpu_time(&server) - cpu_before;
        // A run of under a millisecond is reported as no rate at all.
        let rate = if rate > 0.0 {
            rate
        } else {
            requests as f64 * 1e3
        };
        [rate, cpu.as_secs_f64() * 1e6 / requests as f64]
    };
    let quick = ("-c 10 -P 32", bench.keys / 20);
    let whole = match (is_large, family.name) {
        (false, _) => quick,
        // These stay compact however many elements they have.
        (true, "bitmap" | "hyperloglog") => ("-c 1 -P 4", 2000),
        (true, _) => ("-c 1", 2),
    };
    // Whole reads come first, while the value is as it was made.
    let wholes: Vec<_> = family
        .whole
        .iter()
        .map(|command| time(command, whole))
        .collect();
    (family.quick.iter().map(|command| time(command, quick)))
        .chain(wholes)
        .flatten()
        .collect()
}
