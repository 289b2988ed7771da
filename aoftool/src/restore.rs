//! `aoftool restore`.

use std::path::PathBuf;

use holdfast_store::hash::Hash;
use holdfast_store::{Dict, Entry};
use holdfast_toolkit::{
    Failure, Filter, Report, Task, Verdict, counted, help_with, json, now_ms, safe_path,
};

use crate::cut_off::CutOffOptions;
use crate::data_folder::FolderOptions;
use crate::input;
use crate::state::State;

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
        let (mut state, remarks) = State::of(path, &aof, &self.cut_off, &self.filter)?;
        let store = &mut *state.store;
        let keys = store.key_count() as u64;
        let found = keys + state.filtered_out;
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

        let mut report = remarks.add_to(Report {
            verdict: Verdict::Done,
            lines: vec![format!(
                "{}: restored {}",
                safe_path(path),
                counted(keys, "key")
            )],
            json: json!({
                "path": safe_path(path),
                "keys": keys,
                "expired": expired,
            }),
        });
        for (applies, line) in [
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
