//! Every AOF of the corpus: verified, converted to each form, and replayed, for real servers.

use std::fs;

use holdfast_testkit::Folder;
use holdfast_testkit::Product::{Redis62, Redis72, Redis74, Redis88, Valkey91};
use serde_json::Value;

use super::aoftool;
use crate::corpus::{Sample, samples};
use crate::output_of;
use crate::peer::Peer;

fn logs() -> impl Iterator<Item = Sample> {
    (samples().into_iter()).filter(|sample| !sample.name.ends_with(".rdb"))
}

/// Those that Holdfast can load, among the ones with a name that is wanted.
fn logs_in_scope(at_least: usize, is_wanted: impl Fn(&str) -> bool) -> Vec<Sample> {
    let found = logs().filter(|sample| sample.unsupported().is_none() && is_wanted(&sample.name));
    let found = Vec::from_iter(found);
    assert!(found.len() >= at_least, "only {} found", found.len());
    found
}

/// Takes `sample` to `peer` by every way there is. Loss is allowed only where it is expected.
fn check_every_way(peer: &mut Peer, sample: &Sample) {
    let state = sample.expected_state().unwrap();
    let parse = |line| serde_json::from_str(line).unwrap();
    let mut expected: Vec<Value> = state.lines().map(parse).collect();
    let losses = expected.iter_mut().filter_map(|record| peer.reduce(record));
    let allow_loss = (losses.count() > 0).then_some("--allow-loss");
    expected.retain(|record| !record.is_null());

    let dump = peer.server.dir().join("dump.rdb");
    for form in ["rdb", "aof", "hybrid"] {
        println!("{} --to {form}", sample.name);
        let launch = peer.product.launch().set("appendonly", "yes");
        let output = match form {
            "rdb" => dump.clone(),
            _ => launch.folder().join("appendonly.aof"),
        };
        let mut convert = aoftool();
        convert.arg("convert").arg(&sample.path);
        convert.args(["--to", form, "--target", peer.target, "--force", "-o"]);
        convert.arg(&output);
        if allow_loss.is_some() {
            assert_eq!(convert.output().unwrap().status.code(), Some(2));
        }
        output_of(convert.args(allow_loss));
        if form != "rdb" {
            let server = launch.set("appendfsync", "no").start();
            server.client().run_ok("SAVE");
            assert!(!server.log().contains("CRITICAL"), "{}", server.log());
            fs::copy(server.dir().join("dump.rdb"), &dump).unwrap();
        }
        peer.assert_loads(sample, expected.clone());
    }

    println!("{} replayed", sample.name);
    let mut client = peer.server.client();
    client.run_ok("FLUSHALL");
    if peer.product != Redis62 {
        client.run_ok("FUNCTION FLUSH");
    }
    let mut replay = aoftool();
    replay.arg("replay").arg(&sample.path);
    output_of(replay.args(["--to", &peer.server.url()]).args(allow_loss));
    client.run_ok("SAVE");
    peer.assert_loads(sample, expected);
}

#[test]
fn every_log_in_scope_verifies() {
    for sample in logs_in_scope(20, |_| true) {
        let (report, _) = output_of(aoftool().args(["verify", "--deep"]).arg(&sample.path));
        assert!(report.contains(": sound\n"), "{report}");
    }
}

#[test]
fn a_log_out_of_scope_is_refused_by_name() {
    let (folder, mut refused) = (Folder::new(), 0);
    for sample in logs() {
        let Some(unsupported) = sample.unsupported() else {
            continue;
        };
        let mut convert = aoftool();
        convert.arg("convert").arg(&sample.path);
        convert.args(["--to", "rdb", "-o"]).arg(folder.join("out"));
        let (status, text) = holdfast_testkit::run_merged(&mut convert);
        let text = text.replace(&sample.name, "").to_lowercase();
        assert_eq!(status, 1, "{text}");
        assert!(
            unsupported.names.iter().any(|name| text.contains(name)),
            "{text}"
        );
        assert!(folder.files().is_empty());
        refused += 1;
    }
    assert!(refused >= 4);
}

#[test]
fn the_logs_of_redis_reach_redis_8() {
    let mut peer = Peer::start(Redis88, "redis-8");
    for sample in logs_in_scope(15, |name| !name.contains("valkey")) {
        check_every_way(&mut peer, &sample);
    }
}

#[test]
fn the_logs_of_valkey_and_one_of_redis_8_reach_valkey_9() {
    let mut peer = Peer::start(Valkey91, "valkey-9");
    for sample in logs_in_scope(8, |name| {
        name.contains("valkey") || name == "redis-8.8/hybrid"
    }) {
        check_every_way(&mut peer, &sample);
    }
}

#[test]
fn the_newest_logs_reach_old_servers() {
    let is_newest = |name: &str| ["redis-8.8/plain", "valkey-9.1/hybrid"].contains(&name);
    for (product, target) in [
        (Redis62, "redis-6.2"),
        (Redis72, "redis-7.2"),
        (Redis74, "redis-7.4"),
    ] {
        let mut peer = Peer::start(product, target);
        for sample in logs_in_scope(2, is_newest) {
            check_every_way(&mut peer, &sample);
        }
    }
}
