//! `rdbtool convert`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use holdfast_toolkit::convert::{Conversion, Holder, Plan, Usage};
use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{
    Content, Destination, Failure, Feature, Filter, Report, Task, Verdict, counted, help_with,
    is_pipe_name, json, safe_path, safe_text,
};

const SHOWN_HOLDERS: usize = 10;

/// Rewrite files for another server or version, and merge, filter or rename on the way
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool convert redis8.rdb -o dump.rdb --target valkey-9",
    "rdbtool convert shard-*.rdb -o all.rdb --on-conflict last",
    "rdbtool convert dump.rdb -o staging.rdb --db 3 --map-db 3=0 --rename prod:=staging:",
    "rdbtool convert dump.rdb -o - --compress lz4 --not-expired | ssh backup 'cat > dump.rdb.lz4'",
]))]
pub struct Convert {
    /// RDB files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    rewrite: Rewrite,
}

/// The options of every command that makes an RDB of its inputs.
#[derive(clap::Args)]
pub struct Rewrite {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
    /// Put the output inside an LZ4 frame, which a stock server needs `lz4 -d` to undo
    #[arg(long, value_name = "HOW", value_parser = ["lz4"], ignore_case = true)]
    compress: Option<String>,
    #[command(flatten)]
    conversion: Conversion,
    #[command(flatten)]
    filter: Filter,
}

impl Task for Convert {
    fn run(&self, as_json: bool) -> Result<Report, Failure> {
        self.rewrite.run(&self.files, Dump::open, as_json)
    }

    fn takes_stdout(&self) -> bool {
        self.rewrite.takes_stdout()
    }
}

impl Rewrite {
    pub fn run(
        &self,
        files: &[PathBuf],
        open: impl Fn(&Path) -> Result<Dump, Failure>,
        as_json: bool,
    ) -> Result<Report, Failure> {
        if files.iter().filter(|file| is_pipe_name(file)).count() > 1 {
            return Err(Failure::new("standard input can be read only once"));
        }
        let destination = Destination::new(&self.output, self.force, files, Content::Binary)?;
        let dumps = files.iter().map(|file| open(file));
        let dumps = dumps.collect::<Result<Vec<_>, _>>()?;
        let plan = Plan::new(&dumps, &self.filter, &self.conversion)?;
        let reporter = Reporter {
            files,
            output: &self.output,
            conversion: &self.conversion,
        };
        if plan.is_refused() {
            let report = reporter.refusal(&plan);
            return match as_json {
                true => Ok(report),
                false => Err(Failure::new(report.lines.join("\n"))),
            };
        }
        destination.write(|out| plan.write(out, self.compress.is_some()))?;
        Ok(reporter.report(&plan))
    }

    pub fn takes_stdout(&self) -> bool {
        is_pipe_name(&self.output)
    }
}

struct Reporter<'a> {
    files: &'a [PathBuf],
    output: &'a Path,
    conversion: &'a Conversion,
}

impl Reporter<'_> {
    fn refusal(&self, plan: &Plan<'_>) -> Report {
        let target = self.conversion.target.unwrap_or(plan.target);
        let error = format!("{target} cannot hold everything, so nothing was written");
        let mut lines = vec![error.clone()];
        for (feature, usage) in &plan.losses {
            self.list(&mut lines, feature.name(), usage);
        }
        lines.push("To leave these out, add --allow-loss.".into());
        if plan.losses.keys().any(|feature| feature.is_a_modules()) {
            lines.push("If the server has the modules loaded, add --with-modules.".into());
        }
        Report {
            verdict: Verdict::Refused,
            lines,
            json: json!({
                "error": error,
                "target": target.name(),
                "cannot_hold": self.usages(&plan.losses),
            }),
        }
    }

    fn report(&self, plan: &Plan<'_>) -> Report {
        let (output, version) = (safe_path(self.output), plan.target.version());
        let target = self.conversion.target.unwrap_or(plan.target);
        let keys = counted(plan.keys(), "key");
        let mut lines = vec![format!("wrote {output}: {keys}, as {version} for {target}")];
        for (&feature, usage) in &plan.losses {
            let heading = format!("lost {}{}", feature.name(), what_remains(feature));
            self.list(&mut lines, &heading, usage);
        }
        for (&feature, usage) in &plan.caveats {
            let servers = match (feature, plan.target.pads_back_lengths()) {
                (Feature::BoundaryEntry, true) => "Redis up to 7.4; Redis 8.8 and Valkey 9.1 abort",
                (Feature::BoundaryEntry, false) => "Redis 8.8 or Valkey 9.1, and no earlier server",
                _ => "a server with the module",
            };
            let heading = format!("warning: {} need {servers}", feature.name());
            self.list(&mut lines, &heading, usage);
        }
        for (count, why) in [
            (plan.superseded, "gave way to another of the same name"),
            (plan.empty_keys(), "had no elements"),
        ] {
            lines.extend((count > 0).then(|| format!("  left out: {count} that {why}")));
        }
        for (file, &bytes) in self.files.iter().zip(plan.trailing_bytes()) {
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
                "format": version.to_string(),
                "keys": plan.keys(),
                "superseded": plan.superseded,
                "empty_keys": plan.empty_keys(),
                "trailing_bytes": plan.trailing_bytes().iter().sum::<usize>(),
                "lost": self.usages(&plan.losses),
                "warnings": self.usages(&plan.caveats),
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
