//! Export then import changes nothing.

use std::fs;
use std::path::Path;

use holdfast_testkit::{Folder, Product, abridged};

use super::convert::MALFORMED;
use super::{rdb_samples, rdbtool};
use crate::output_of;
use crate::peer::Peer;

fn export(file: &Path) -> String {
    output_of(rdbtool().arg("export").arg(file)).0
}

#[test]
fn each_well_formed_file_survives_export_and_import() {
    let mut samples = rdb_samples();
    samples.retain(|sample| !MALFORMED.iter().any(|name| sample.name.contains(name)));
    assert!(samples.len() > 100, "only {} files found", samples.len());
    let mut peers = [
        (b"REDIS0011", Peer::start(Product::Redis72, "redis-7.2")),
        (b"REDIS0012", Peer::start(Product::Redis74, "redis-7.4")),
        (b"VALKEY080", Peer::start(Product::Valkey91, "valkey-9")),
    ];
    // It also takes the files for Redis 6.2, which cannot report all of its state.
    let mut newest = Peer::start(Product::Redis88, "redis-8");
    for sample in samples {
        let folder = Folder::new();
        let (json, imported) = (folder.join("dump.jsonl"), folder.join("dump.rdb"));
        let before = export(&sample.path);
        fs::write(&json, &before).unwrap();
        output_of(rdbtool().arg("import").arg(&json).arg("-o").arg(&imported));
        let after = export(&imported);
        let change = before.lines().zip(after.lines()).find(|(a, b)| a != b);
        assert!(before == after, "{}: {}", sample.name, abridged(change));

        if let Some(expected) = sample.expected_state() {
            let rdb = fs::read(&imported).unwrap();
            let peer = (peers
                .iter_mut()
                .find(|(header, _)| rdb.starts_with(*header)))
            .map_or(&mut newest, |(_, peer)| peer);
            fs::write(peer.server.dir().join("dump.rdb"), rdb).unwrap();
            let expected = expected.lines().map(|line| line.parse().unwrap());
            peer.assert_loads(&sample, expected.collect());
        }
    }
}
