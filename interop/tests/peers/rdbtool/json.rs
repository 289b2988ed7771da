//! Export then import changes nothing.

use std::fs;
use std::path::Path;

use holdfast_testkit::{Product, abridged};

use super::{rdb_samples, rdbtool};
use crate::corpus::{Sample, compare};

const MALFORMED: [&str; 2] = ["zipmap_big_len.rdb", "future_v19.rdb"];

fn run(command: &str, input: &Path, output: &Path) -> Result<Vec<u8>, String> {
    let mut tool = rdbtool();
    let ran = (tool.arg(command).arg(input).arg("-o").arg(output).output()).unwrap();
    match ran.status.success() {
        true => Ok(fs::read(output).unwrap()),
        false => Err(format!("{command}: {ran:?}")),
    }
}

fn round_trip(sample: &Sample) -> Result<(), String> {
    let folder = holdfast_testkit::Folder::new();
    let [first, imported, second] =
        ["1.jsonl", "dump.rdb", "2.jsonl"].map(|name| folder.join(name));
    let before = String::from_utf8(run("export", &sample.path, &first)?).unwrap();
    let rdb = run("import", &first, &imported)?;
    let after = String::from_utf8(run("export", &imported, &second)?).unwrap();
    if before != after {
        let changed = before.lines().zip(after.lines()).find(|(a, b)| a != b);
        return Err(format!("(before, after) = {}", abridged(changed)));
    }
    let Some(expected) = sample.expected_state() else {
        return Ok(());
    };
    // Redis 6.2 cannot report all of the state, so the newest server takes its files.
    let product = match &rdb[..9] {
        b"REDIS0011" => Product::Redis72,
        b"REDIS0012" => Product::Redis74,
        b"VALKEY080" => Product::Valkey91,
        _ => Product::Redis88,
    };
    let started = product.launch().in_folder(&folder).try_start();
    compare(
        &started.map_err(|exit| format!("{product}: {exit}"))?,
        &expected,
    )
}

#[test]
fn each_well_formed_file_survives_export_and_import() {
    let mut samples = rdb_samples();
    samples.retain(|sample| !MALFORMED.iter().any(|name| sample.name.ends_with(name)));
    assert!(samples.len() > 100, "only {} files found", samples.len());
    let failure = |sample: &Sample| Some(format!("{}: {}", sample.name, round_trip(sample).err()?));
    let failures: Vec<_> = samples.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
