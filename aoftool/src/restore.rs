//! `aoftool restore`.

use std::path::PathBuf;

use holdfast_durable::Progress;
use holdfast_store::hash::Hash;
use holdfast_store::{Dict, Entry};
use holdfast_toolkit::{
    Failure, Filter, Report, Task, Verdict, counted, following, help_with, json, now_ms, safe_path,
};

use crate::cut_off::{CutOffOptions, add_conflicts, add_plan, reading};
use crate::data_folder::FolderOptions;
use crate::input;

/// Make a new data folder, ready to serve, as of a moment or without some commands
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "aoftool restore /var/lib/holdfast --until '10m ago' -o /var/lib/restored",
    "aoftool restore /var/lib/holdfast --before 7:52311 --match 'user:*' -o /var/lib/restored",
    "aoftool restore /var/lib/holdfast --skip 7:52311 -o /var/lib/restored",
]))]
pub struct Restore {
    /// A data folder, an appendonlydir, a manifest or a single file, in use or not
    path: PathBuf,
    /// The data folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    folder: FolderOptions,
    #[command(flatten)]
    cut_off: CutOffOptions,
    #[command(flatten)]
    filter: Filter,
}

impl Task for Restore {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let path = &self.path;
        let aof = input::locate(path)?;
        let folder = self.folder.prepare(&self.output, &aof)?;
        let timeline = input::timeline(path, &aof)?;
        let plan = self.cut_off.plan(path, &timeline)?;
        let progress = Progress::default();
        let mut restored = following(&progress.total, &progress.done, || plan.run(&progress))
            .map_err(|error| input::timeline_failure(path, error))?;

        let store = &mut restored.engine.store;
        let found = store.key_count() as u64;
        if !self.filter.is_empty() {
            self.filter
                .resolve(restored.walked.moment_ms)?
                .apply_to(store)?;
        }
        let keys = store.key_count() as u64;
        if keys == 0 && found > 0 {
            let cause = format!(
                "of {} at that moment, none passes the filters",
                counted(found, "key")
            );
            return Err(Failure::about(path, cause));
        }
        let now_ms = now_ms();
        let entries = store.dicts().iter().flat_map(Dict::iter);
        let expired = entries.filter(|entry| has_ended(entry, now_ms)).count() as u64;

        let mut report = Report {
            verdict: Verdict::Done,
            lines: vec![format!(
                "{}: restored {}",
                safe_path(path),
                counted(keys, "key")
            )],
            json: json!({
                "path": safe_path(path),
                "keys": keys,
                "filtered_out": found - keys,
                "expired": expired,
            }),
        };
        add_plan(&mut report, &plan, &restored.walked);
        add_conflicts(&mut report, &restored.conflicts);
        let left_out = input::left_out(&timeline);
        (report.lines).extend(left_out.iter().map(|why| format!("  warning: {why}")));
        report.json["history_left_out"] = left_out.into();
        let as_of = self.filter.as_of.map(|time| reading("--as-of", time));
        report.lines.extend(as_of.map(|line| format!("  {line}")));
        for (applies, line) in [
            (
                found > keys,
                format!("filtered out: {}", counted(found - keys, "key")),
            ),
            (
                self.cut_off.is_empty(),
                "no cut-off was given, so this is the end of the log".into(),
            ),
            (
                keys == 0,
                "warning: there were no keys at that moment".into(),
            ),
            (
                expired > 0,
                format!(
                    "warning: {} expired by now, and will vanish at start; \
                     --expiry shift gives each the time that it had left",
                    counted(expired, "key")
                ),
            ),
        ] {
            report.lines.extend(applies.then(|| format!("  {line}")));
        }
        folder.write(store, &mut report)?;
        // Freeing each key would take a good part of the time that restoring it did.
        std::mem::forget(restored);
        Ok(report)
    }
}

/// Whether a key has expired, or all its fields have.
fn has_ended(entry: &Entry, now_ms: i64) -> bool {
    let is_spent = |hash: &Hash| {
        hash.records()
            .all(|(_, at)| at.is_some_and(|at| at < now_ms))
    };
    entry.is_expired(now_ms) || entry.get().is_some_and(is_spent)
}
