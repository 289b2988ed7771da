//! `rdbtool verify`.

use std::path::{Path, PathBuf};

use holdfast_durable::snapshot::Summary;
use holdfast_format::rdb::Kind;
use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::serde_json::Map;
use holdfast_toolkit::{
    Failure, Filter, Report, Task, Verdict, counted, help_with, json, safe_path,
};

use crate::census::Census;

/// Check the checksum, the structure of every value, and that no key repeats
///
/// The whole file is always checked. Filters add a count of the keys that pass them.
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool verify dump.rdb",
    "rdbtool verify --json backup.rdb.lz4 | jq .keys",
    "zcat dump.rdb.gz | rdbtool verify -",
]))]
pub struct Verify {
    /// An RDB file
    file: PathBuf,
    #[command(flatten)]
    filter: Filter,
}

impl Task for Verify {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let dump = Dump::open(&self.file)?;
        let summary = Summary {
            compressed: dump.lz4_bytes.is_some(),
            ..dump.verify()?
        };
        let mut report = sound(&self.file, &summary, dump.trailing_bytes(summary.length));
        if !self.filter.is_empty() {
            let keys = Census::of(&dump.select(&self.filter)?)?.0.total().keys;
            report
                .lines
                .push(format!("  keys that pass the filters: {keys}"));
            report.json["selected_keys"] = keys.into();
        }
        Ok(report)
    }
}

fn sound(path: &Path, summary: &Summary, trailing_bytes: usize) -> Report {
    let counts = &summary.counts;
    let kinds = Kind::ALL.map(|kind| (kind.name(), counts.keys_of(kind)));
    let kinds = kinds.iter().filter(|(_, keys)| *keys > 0);

    let mut lines = vec![
        format!("{}: sound", safe_path(path)),
        format!(
            "  format: {}{}",
            summary.version,
            if summary.compressed { " in LZ4" } else { "" }
        ),
        format!(
            "  {} in {}, {} with an expiry",
            counted(counts.keys(), "key"),
            counted(counts.keys_by_database.len() as u64, "database"),
            counts.expiring,
        ),
    ];
    lines.extend(
        kinds
            .clone()
            .map(|(name, keys)| format!("    {name}: {keys}")),
    );
    for (count, label) in [
        (
            counts.functions,
            "function libraries, whose Lua is not checked",
        ),
        (
            counts.module_records + counts.keys_of(Kind::Module),
            "records that load only with their module",
        ),
        (counts.empty, "empty collections, which servers skip"),
        (
            trailing_bytes as u64,
            "warning: bytes after the end, which servers ignore",
        ),
    ] {
        lines.extend((count > 0).then(|| format!("  {label}: {count}")));
    }
    lines.push(match summary.checksummed {
        true => "  checksum: matches".into(),
        false => "  warning: there is no checksum, so damage inside a value can go unseen".into(),
    });

    Report {
        verdict: Verdict::Sound,
        lines,
        json: json!({
            "file": safe_path(path),
            "format": summary.version.to_string(),
            "lz4": summary.compressed,
            "checksummed": summary.checksummed,
            "trailing_bytes": trailing_bytes,
            "keys": counts.keys(),
            "expiring": counts.expiring,
            "empty": counts.empty,
            "databases": counts.keys_by_database,
            "types": kinds.map(|&(name, keys)| (name.into(), keys.into())).collect::<Map<_, _>>(),
            "functions": counts.functions,
            "module_records": counts.module_records,
        }),
    }
}
