//! A real server that loads one dump after another, and compares each with the corpus's state.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use holdfast_testkit::{Product, Server, abridged};
use serde_json::{Value, json};

use crate::corpus::Sample;
use crate::{python, shared};

/// Its stream has a stale length, from which servers derive the counters. The output has the true one.
const STALE_LENGTH: &str = "stream_listpacks_1";
const LATEST_REDIS_FIELD_EXPIRY: i64 = (1 << 46) - 1;

/// Prints the server's state and an empty line for each line read, since Python is slow to start.
const READER: &str = "
import dumpstate, sys
for _ in sys.stdin:
    with dumpstate.Client(int(sys.argv[1])) as client:
        print(dumpstate.dump(client), flush=True)
";

pub struct Peer {
    pub product: Product,
    /// Its name for `--target`.
    pub target: &'static str,
    pub server: Server,
    reader: Child,
}

impl Peer {
    pub fn start(product: Product, target: &'static str) -> Self {
        let mut launch = product.launch().set("save", "");
        if product != Product::Redis62 {
            launch = launch.set("enable-debug-command", "local");
        }
        let server = launch.set("sanitize-dump-payload", "yes").start();
        let reader = python()
            .args(["-B", "-c", READER, &server.port().to_string()])
            .env("PYTHONPATH", shared("tools"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        Self {
            product,
            target,
            server,
            reader: reader.unwrap(),
        }
    }

    pub fn load(&mut self) -> Vec<Value> {
        self.server.client().run_ok("DEBUG RELOAD NOSAVE");
        writeln!(self.reader.stdin.as_mut().unwrap()).unwrap();
        let mut lines = BufReader::new(self.reader.stdout.as_mut().unwrap()).lines();
        let next = || Some(lines.next().unwrap().unwrap()).filter(|line| !line.is_empty());
        std::iter::from_fn(next)
            .map(|line| serde_json::from_str(&line).unwrap())
            .collect()
    }

    /// Takes from a record of the expected state what this server cannot hold, and names that.
    pub fn reduce(&self, record: &mut Value) -> Option<&'static str> {
        let product = self.product;
        let lost_whole = match record["type"].as_str() {
            None if product == Product::Redis62 => "function libraries",
            Some("array") if product != Product::Redis88 => "arrays",
            Some("vectorset") if product != Product::Redis88 => "vector sets",
            Some("hash") => return self.reduce_hash(record["value"].as_array_mut().unwrap()),
            Some("stream") if product != Product::Redis88 => return adopt(&mut record["value"]),
            _ => return None,
        };
        *record = Value::Null;
        Some(lost_whole)
    }

    fn reduce_hash(&self, fields: &mut [Value]) -> Option<&'static str> {
        let mut lost = None;
        for field in fields.iter_mut().filter_map(Value::as_array_mut) {
            match (field.get(2).and_then(Value::as_i64), self.product) {
                (None, _) | (_, Product::Valkey91) => {}
                (_, Product::Redis62 | Product::Redis72) => {
                    field.pop();
                    lost = Some("field expiry");
                }
                (Some(at), _) if at > LATEST_REDIS_FIELD_EXPIRY => {
                    field[2] = LATEST_REDIS_FIELD_EXPIRY.into();
                    lost = Some("field expiry after the year 4199");
                }
                _ => {}
            }
        }
        lost
    }

    /// The server's dump must give it the state that is expected of `sample`.
    pub fn assert_loads(&mut self, sample: &Sample, mut expected: Vec<Value>) {
        let context = format!("{} for {}", sample.name, self.target);
        let mut loaded = self.load();
        if self.product == Product::Redis62 || sample.name.contains(STALE_LENGTH) {
            expected
                .iter_mut()
                .chain(&mut loaded)
                .for_each(forget_counters);
        }
        let difference = loaded
            .iter()
            .zip(&expected)
            .find(|(got, wanted)| got != wanted);
        let difference = difference.map(|(got, wanted)| [got, wanted].map(Value::to_string));
        assert!(loaded == expected, "{context}: {}", abridged(difference));
    }
}

impl Drop for Peer {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        let _ = self.reader.wait();
    }
}

/// Gives the pending entries that have no owner to a new consumer.
fn adopt(stream: &mut Value) -> Option<&'static str> {
    let mut lost = None;
    for group in stream["groups"].as_array_mut().unwrap() {
        let pending = group["pending"].as_array_mut().unwrap().iter_mut();
        let released = pending.filter(|entry| entry[1] == "");
        if released
            .map(|entry| entry[1] = json!("xnack-released"))
            .count()
            > 0
        {
            group["consumers"]
                .as_array_mut()
                .unwrap()
                .push(json!("xnack-released"));
            lost = Some("stream entries released by XNACK");
        }
    }
    lost
}

fn forget_counters(value: &mut Value) {
    match value {
        Value::Object(members) => {
            for name in ["entries_added", "max_deleted_id", "entries_read"] {
                members.remove(name);
            }
            members.values_mut().for_each(forget_counters);
        }
        Value::Array(items) => items.iter_mut().for_each(forget_counters),
        _ => {}
    }
}
