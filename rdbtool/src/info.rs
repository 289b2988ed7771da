//! `rdbtool info`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use holdfast_format::rdb::Kind;
use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{
    Failure, Filter, Report, Task, Verdict, help_with, json, safe_path, safe_text, size_text,
    time_text,
};

use crate::census::{Census, Tally};

/// Show the version, producer, time and checksum, and keys and bytes by database and type
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool info dump.rdb",
    "rdbtool info dump.rdb --match 'session:*' --not-expired",
    "rdbtool info --json dump.rdb | jq .keys",
]))]
pub struct Info {
    /// An RDB file
    file: PathBuf,
    #[command(flatten)]
    filter: Filter,
}

impl Task for Info {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let dump = Dump::open(&self.file)?;
        let (census, scanned) = Census::of(&dump.select(&self.filter)?)?;
        let (producer, written_at) = (producer(&dump), dump.written_at_ms().map(time_text));
        let is_lz4 = dump.lz4_bytes.is_some();
        let unknown = || "not recorded".to_owned();

        let mut lines = vec![
            format!(
                "{}: {}",
                safe_path(&self.file),
                size_text(dump.stored_bytes as u64)
            ),
            format!(
                "  format: {}{}",
                dump.version,
                if is_lz4 { " in LZ4" } else { "" }
            ),
            format!("  producer: {}", producer.clone().unwrap_or_else(unknown)),
            format!("  written: {}", written_at.clone().unwrap_or_else(unknown)),
            format!(
                "  checksum: {}",
                if scanned.checksummed {
                    "matches"
                } else {
                    "none"
                }
            ),
            format!("  function libraries: {}", census.functions),
            String::new(),
        ];
        lines.extend(table(&census));

        let mut json = with_types(
            census.total(),
            Kind::ALL.map(|kind| (kind, census.of_kind(kind))),
        );
        let databases = census
            .databases
            .iter()
            .map(|(db, kinds)| (db, with_types(kinds.values().sum(), kinds.clone())));
        let aux = (scanned.aux.iter()).map(|(name, value)| (safe_text(name), safe_text(value)));
        for (name, value) in [
            ("file", json!(safe_path(&self.file))),
            ("file_bytes", json!(dump.stored_bytes)),
            ("format", json!(dump.version.to_string())),
            ("version", json!(dump.version.number)),
            ("lz4", json!(is_lz4)),
            ("producer", json!(producer)),
            ("written", json!(written_at)),
            ("checksummed", json!(scanned.checksummed)),
            ("functions", json!(census.functions)),
            ("databases", json!(databases.collect::<BTreeMap<_, _>>())),
            ("aux", json!(aux.collect::<BTreeMap<_, _>>())),
        ] {
            json[name] = value;
        }
        Ok(Report {
            verdict: Verdict::Sound,
            lines,
            json,
        })
    }
}

/// Holdfast and Valkey name a release of Redis too.
fn producer(dump: &Dump) -> Option<String> {
    ["Holdfast", "Valkey", "Redis"]
        .into_iter()
        .find_map(|product| {
            let release = dump.aux_field(&format!("{}-ver", product.to_lowercase()))?;
            Some(format!("{product} {}", safe_text(release)))
        })
}

fn with_types(total: Tally, kinds: impl IntoIterator<Item = (Kind, Tally)>) -> Value {
    let present = kinds.into_iter().filter(|(_, tally)| tally.keys > 0);
    let mut json = json!(total);
    json["types"] = present
        .map(|(kind, tally)| (kind.name(), json!(tally)))
        .collect();
    json
}

fn table(census: &Census) -> Vec<String> {
    let line = |[db, kind, keys, bytes, expiring, expired]: [&str; 6]| {
        format!("  {db:>3}  {kind:<6} {keys:>11} {bytes:>11} {expiring:>11} {expired:>11}")
    };
    let row = |db: &str, kind: &str, tally: Tally| {
        let [keys, expiring, expired] =
            [tally.keys, tally.expiring, tally.expired].map(|count| count.to_string());
        line([
            db,
            kind,
            &keys,
            &size_text(tally.bytes),
            &expiring,
            &expired,
        ])
    };
    let mut lines = vec![line(["db", "type", "keys", "size", "expiring", "expired"])];
    for (db, kinds) in &census.databases {
        lines.extend((kinds.iter()).map(|(kind, tally)| row(&db.to_string(), kind.name(), *tally)));
    }
    lines.push(row("all", "", census.total()));
    lines
}
