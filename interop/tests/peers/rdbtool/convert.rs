//! Every RDB of the corpus, converted for each target and loaded by that real server.

use holdfast_testkit::Product;
use serde_json::Value;

use super::{rdb_samples, rdbtool};
use crate::corpus::Sample;
use crate::peer::Peer;

pub const MALFORMED: [&str; 2] = ["zipmap_big_len", "future_v19"];

impl Peer {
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
