//! What a conversion comes to, and how that is told.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Conversion, Holder, Usage};
use crate::{Failure, Feature, Report, Target, Verdict, counted, safe_path, safe_text};

const SHOWN_HOLDERS: usize = 10;

pub struct Outcome {
    /// What the output is written for. It may be older than the one that was asked for.
    pub target: Target,
    /// How many keys the output gets.
    pub keys: u64,
    /// What the target cannot hold.
    pub losses: BTreeMap<Feature, Usage>,
    /// What is written, but only some servers of the target's version can load.
    pub caveats: BTreeMap<Feature, Usage>,
    /// Keys and libraries that gave way to another of the same name.
    pub superseded: u64,
    /// How many keys are left out for having no elements, as a server would leave them out.
    pub empty_keys: u64,
    /// For each input, the bytes that follow its RDB.
    pub trailing_bytes: Vec<usize>,
}

impl Outcome {
    /// When nothing is lost or left out.
    pub fn whole(target: Target, keys: u64) -> Self {
        Self {
            target,
            keys,
            losses: BTreeMap::new(),
            caveats: BTreeMap::new(),
            superseded: 0,
            empty_keys: 0,
            trailing_bytes: Vec::new(),
        }
    }
}

pub struct Reporter<'a> {
    pub(super) files: &'a [PathBuf],
    pub(super) output: &'a Path,
    pub(super) conversion: &'a Conversion,
}

impl Reporter<'_> {
    /// Only JSON has a report of it. As text it is an error.
    pub fn refusal(&self, outcome: &Outcome, as_json: bool) -> Result<Report, Failure> {
        let target = self.conversion.target.unwrap_or(outcome.target);
        let error = format!("{target} cannot hold everything, so nothing was written");
        let mut lines = vec![error.clone()];
        for (feature, usage) in &outcome.losses {
            self.list(&mut lines, feature.name(), usage);
        }
        lines.push("To leave these out, add --allow-loss.".into());
        if outcome.losses.keys().any(|feature| feature.is_a_modules()) {
            lines.push("If the server has the modules loaded, add --with-modules.".into());
        }
        if !as_json {
            return Err(Failure::new(lines.join("\n")));
        }
        Ok(Report {
            verdict: Verdict::Refused,
            lines,
            json: json!({
                "error": error,
                "target": target.name(),
                "cannot_hold": self.usages(&outcome.losses),
            }),
        })
    }

    pub fn report(&self, outcome: &Outcome, format: &str) -> Report {
        let output = safe_path(self.output);
        let target = self.conversion.target.unwrap_or(outcome.target);
        let keys = counted(outcome.keys, "key");
        let mut lines = vec![format!("wrote {output}: {keys}, as {format} for {target}")];
        for (&feature, usage) in &outcome.losses {
            let heading = format!("lost {}{}", feature.name(), what_remains(feature));
            self.list(&mut lines, &heading, usage);
        }
        for (&feature, usage) in &outcome.caveats {
            let servers = match (feature, outcome.target.pads_back_lengths()) {
                (Feature::BoundaryEntry, true) => "Redis up to 7.4; Redis 8.8 and Valkey 9.1 abort",
                (Feature::BoundaryEntry, false) => "Redis 8.8 or Valkey 9.1, and no earlier server",
                _ => "a server with the module",
            };
            let heading = format!("warning: {} need {servers}", feature.name());
            self.list(&mut lines, &heading, usage);
        }
        for (count, why) in [
            (outcome.superseded, "gave way to another of the same name"),
            (outcome.empty_keys, "had no elements"),
        ] {
            lines.extend((count > 0).then(|| format!("  left out: {count} that {why}")));
        }
        for (file, &bytes) in self.files.iter().zip(&outcome.trailing_bytes) {
            let (file, size) = (safe_path(file), counted(bytes as u64, "byte"));
            lines
                .extend((bytes > 0).then(|| format!("  left out: {size} after the end of {file}")));
        }
        Report {
            verdict: Verdict::Done,
            lines,
            json: json!({
                "output": output,
                "target": target.name(),
                "format": format,
                "keys": outcome.keys,
                "superseded": outcome.superseded,
                "empty_keys": outcome.empty_keys,
                "trailing_bytes": outcome.trailing_bytes.iter().sum::<usize>(),
                "lost": self.usages(&outcome.losses),
                "warnings": self.usages(&outcome.caveats),
            }),
        }
    }

    fn list(&self, lines: &mut Vec<String>, heading: &str, usage: &Usage) {
        lines.push(format!("  {heading}: {}", usage.count));
        for holder in usage.holders.iter().take(SHOWN_HOLDERS) {
            let file = safe_path(&self.files[holder.input]);
            let origin = (self.files.len() > 1).then(|| format!(" of {file}"));
            lines.push(format!(
                "    {}{}",
                holder.describe(),
                origin.unwrap_or_default()
            ));
        }
        if let hidden @ 1.. = usage.count.saturating_sub(SHOWN_HOLDERS as u64) {
            let most = Usage::MOST_NAMED;
            lines.push(format!("    and {hidden} more; --json names up to {most}"));
        }
    }

    fn usages(&self, usages: &BTreeMap<Feature, Usage>) -> Value {
        let holder = |holder: &Holder| {
            let file = safe_path(&self.files[holder.input]);
            json!({ "file": file, "db": holder.db, "name": safe_text(&holder.name) })
        };
        let entry = |(feature, usage): (&Feature, &Usage)| {
            let holders: Value = usage.holders.iter().map(holder).collect();
            json!({ "what": feature.name(), "count": usage.count, "in": holders })
        };
        usages.iter().map(entry).collect()
    }
}

fn what_remains(lost: Feature) -> &'static str {
    match lost {
        Feature::FieldExpiry => " (expired fields are left out, and the others stay for good)",
        Feature::DistantFieldExpiry => " (the fields expire in that year)",
        Feature::ReleasedEntries => " (they stay pending, for a consumer \"xnack-released\")",
        Feature::Idempotency | Feature::StreamCounters => " (entries and groups are kept)",
        _ => "",
    }
}
