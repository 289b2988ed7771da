//! Every RDB of the corpus, converted for each target and loaded by that real server.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use holdfast_testkit::{Product, Server, abridged};
use serde_json::{Value, json};

use super::{rdb_samples, rdbtool};
use crate::corpus::Sample;
use crate::{python, shared};

pub const MALFORMED: [&str; 2] = ["zipmap_big_len", "future_v19"];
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
    product: Product,
    target: &'static str,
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

    /// The exit status and the report. The output is the server's dump.
    fn convert(&self, sample: &Sample, options: &[&str]) -> (i32, Value) {
        let dump = self.server.dir().join("dump.rdb");
        let _ = std::fs::remove_file(&dump);
        let mut command = rdbtool();
        command
            .args(["convert", "--json", "--target", self.target])
            .args(options);
        let output = command
            .arg(&sample.path)
            .arg("-o")
            .arg(&dump)
            .output()
            .unwrap();
        assert_eq!(dump.exists(), output.status.success(), "{}", sample.name);
        (
            output.status.code().unwrap(),
            serde_json::from_slice(&output.stdout).unwrap(),
        )
    }

    fn load(&mut self) -> Vec<Value> {
        self.server.client().run_ok("DEBUG RELOAD NOSAVE");
        writeln!(self.reader.stdin.as_mut().unwrap()).unwrap();
        let mut lines = BufReader::new(self.reader.stdout.as_mut().unwrap()).lines();
        let next = || Some(lines.next().unwrap().unwrap()).filter(|line| !line.is_empty());
        std::iter::from_fn(next)
            .map(|line| serde_json::from_str(&line).unwrap())
            .collect()
    }

    /// Takes from a record of the expected state what this server cannot hold, and names that.
    fn reduce(&self, record: &mut Value) -> Option<&'static str> {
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

    fn check(&mut self, sample: &Sample, expected: &str) {
        let context = format!("{} for {}", sample.name, self.target);
        let parse = |line| serde_json::from_str(line).unwrap();
        let mut expected: Vec<Value> = expected.lines().map(parse).collect();
        let (mut status, mut report) = self.convert(sample, &[]);
        let mut is_lossy = false;
        for record in &mut expected {
            let name = record.get("key").unwrap_or(&record["library"]).clone();
            let Some(what) = self.reduce(record) else {
                continue;
            };
            is_lossy = true;
            let refused = report["cannot_hold"].as_array().expect(&context);
            let listed = refused
                .iter()
                .find(|each| each["what"] == what)
                .expect(&context);
            let mut holders = listed["in"].as_array().unwrap().iter();
            assert!(
                holders.any(|each| each["name"] == name),
                "{context}: {name} {report}"
            );
        }
        if is_lossy {
            assert_eq!(status, 2, "{context}");
            (status, report) = self.convert(sample, &["--allow-loss"]);
        }
        assert_eq!(status, 0, "{context}: {report}");

        expected.retain(|record| !record.is_null());
        self.assert_loads(sample, expected);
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

fn converts_the_corpus(product: Product, target: &'static str) {
    let (mut peer, samples) = (Peer::start(product, target), rdb_samples());
    assert!(samples.len() > 100);
    for sample in samples {
        if let Some(expected) = sample.expected_state() {
            peer.check(&sample, &expected);
        } else if sample.name.contains("redis_ent_opcode") {
            assert_eq!(peer.convert(&sample, &[]).0, 0);
            assert!(!peer.load().is_empty());
        } else if !MALFORMED.iter().any(|name| sample.name.contains(name)) {
            let (status, report) = peer.convert(&sample, &[]);
            let names_a_module = report["cannot_hold"].to_string().contains("\"module ");
            assert!(status == 2 && names_a_module, "{}: {report}", sample.name);
            assert_eq!(peer.convert(&sample, &["--allow-loss"]).0, 0);
            peer.load();
        }
    }
}

#[test]
fn the_corpus_reaches_redis_6_2() {
    converts_the_corpus(Product::Redis62, "redis-6.2");
}

#[test]
fn the_corpus_reaches_redis_7_2() {
    converts_the_corpus(Product::Redis72, "redis-7.2");
}

#[test]
fn the_corpus_reaches_redis_7_4() {
    converts_the_corpus(Product::Redis74, "redis-7.4");
}

#[test]
fn the_corpus_reaches_redis_8() {
    converts_the_corpus(Product::Redis88, "redis-8");
}

#[test]
fn the_corpus_reaches_valkey_9() {
    converts_the_corpus(Product::Valkey91, "valkey-9");
}

#[test]
fn only_the_malformed_files_fail_to_verify() {
    for sample in rdb_samples() {
        let output = rdbtool().arg("verify").arg(&sample.path).output().unwrap();
        // A version from the future cannot be judged.
        let status = MALFORMED.iter().position(|name| sample.name.contains(name));
        let status = status.map_or(0, |index| [1, 2][index]);
        assert_eq!(
            output.status.code(),
            Some(status),
            "{}: {output:?}",
            sample.name
        );
    }
}

#[test]
fn module_data_is_carried_over_and_salvaged_unless_a_target_is_named() {
    let modules = |file: &std::path::Path| {
        let output = rdbtool().args(["verify", "--json"]).arg(file).output();
        let report: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
        ["status", "types", "module_records"].map(|name| report.get(name).unwrap().clone())
    };
    let folder = holdfast_testkit::Folder::new();
    let mut samples = rdb_samples();
    samples.retain(|sample| sample.name.contains("module"));
    assert!(samples.len() > 4);
    for sample in samples {
        for command in ["convert", "salvage"] {
            let out = folder.join("out.rdb");
            crate::output_of(
                rdbtool()
                    .args([command, "--force", "-o"])
                    .arg(&out)
                    .arg(&sample.path),
            );
            assert_eq!(
                modules(&out),
                modules(&sample.path),
                "{command} {}",
                sample.name
            );
        }
    }
}
