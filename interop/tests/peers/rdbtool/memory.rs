//! The estimates of `memory`, against what Holdfast allocates when it loads the same file.

use holdfast_testkit::{Product, Server};

use super::rdbtool;
use crate::output_of;

const TOLERANCE: f64 = 0.1;

/// A name, and Lua that makes keys of that shape with `call`.
const SHAPES: &[(&str, &str)] = &[
    ("small strings", "for i=1,150000 do call('SET', 'key:'..i, i*7) end"),
    (
        "JSON strings with expiry",
        "for i=1,20000 do
            call('SET', 'page:'..i, cjson.encode({id=i, body=string.rep('ab', i%300)}), 'EX', 9000+i)
        end",
    ),
    ("long strings", "for i=1,500 do call('SET', 'blob:'..i, string.rep('x', 3000+i*37)) end"),
    (
        "small hashes",
        "for i=1,30000 do call('HSET', 'user:'..i, 'name', 'n'..i, 'age', i%90, 'mail', i..'@example.org') end",
    ),
    ("large hashes", "for i=1,20 do for j=1,i*600 do call('HSET', 'index:'..i, 'f'..j, 'v'..i*j) end end"),
    (
        "hashes with a long value or field expiry",
        "for i=1,8000 do
            call('HSET', 'bio:'..i, 'id', i, 'a', 'b', 'text', string.rep('t', 40+i%50))
            if i%3==0 then call('HEXPIRE', 'bio:'..i, 9000, 'FIELDS', 1, 'a') end
        end",
    ),
    ("short lists", "for i=1,30000 do call('RPUSH', 'recent:'..i, i, 'item'..i, 'other') end"),
    ("long lists", "for i=1,30 do for j=1,i*200 do call('RPUSH', 'queue:'..i, string.rep('j', j%70)..j) end end"),
    (
        "small sets",
        "for i=1,20000 do call('SADD', 'ids:'..i, i, i*3, i*90000, 5) call('SADD', 'tags:'..i, 'red', 't'..i) end",
    ),
    ("large sets", "for i=1,20 do for j=1,i*i*40 do call('SADD', 'seen:'..i, 'member'..j) end end"),
    ("small sorted sets", "for i=1,10000 do for j=1,8 do call('ZADD', 'top:'..i, j/i, 'm'..j) end end"),
    ("large sorted sets", "for i=1,30 do for j=1,i*200 do call('ZADD', 'rank:'..i, j/3, 'player'..j) end end"),
    (
        "streams with pending entries",
        "for i=1,20 do
            for j=1,i*300 do call('XADD', 'events:'..i, '*', 'kind', 'click', 'n', j) end
            call('XGROUP', 'CREATE', 'events:'..i, 'g', 0)
            for j=1,i*10 do call('XREADGROUP', 'GROUP', 'g', 'c'..j%5, 'COUNT', 20, 'STREAMS', 'events:'..i, '>') end
        end",
    ),
    (
        "small streams",
        "for i=1,4000 do
            call('XADD', 'inbox:'..i, '*', 'from', i)
            call('XGROUP', 'CREATE', 'inbox:'..i, 'g', 0)
            call('XREADGROUP', 'GROUP', 'g', 'c', 'STREAMS', 'inbox:'..i, '>')
        end",
    ),
];

fn estimate(writer: &Server) -> f64 {
    let (json, _) = output_of(
        rdbtool()
            .args(["memory", "--json"])
            .arg(writer.dir().join("dump.rdb")),
    );
    let report: serde_json::Value = json.parse().unwrap();
    report["bytes"].as_f64().unwrap()
}

/// How much more Holdfast uses once it has loaded the writer's file than when it is empty.
fn growth(writer: &Server) -> f64 {
    let launch = || Product::Holdfast.launch().set("appendonly", "no");
    let loaded = launch();
    loaded
        .folder()
        .copy_in(&writer.dir().join("dump.rdb"), "dump.rdb");
    let [empty, loaded] =
        [launch(), loaded].map(|each| each.start().client().info_int("used_memory"));
    (loaded - empty) as f64
}

#[test]
fn estimates_are_within_a_tenth_of_the_server_s_use() {
    let writer = Product::Redis88.launch().start();
    let (mut client, mut misses) = (writer.client(), Vec::new());
    let mix = SHAPES
        .iter()
        .step_by(2)
        .map(|(_, lua)| *lua)
        .collect::<Vec<_>>()
        .join("\n");
    for (name, lua) in SHAPES.iter().copied().chain([("a mix", &*mix)]) {
        client.run_ok("FLUSHALL");
        client.call(&["EVAL", &format!("local call = redis.call {lua}"), "0"]);
        client.run_ok("SAVE");
        let (estimate, used) = (estimate(&writer), growth(&writer));
        assert!(used > 1e6, "{name}: too little to measure");
        let error = estimate / used - 1.0;
        println!("{name}: {estimate} for {used}, {:+.1}%", 100.0 * error);
        misses.extend((error.abs() > TOLERANCE).then_some(name));
    }
    assert_eq!(misses, [""; 0]);
}
