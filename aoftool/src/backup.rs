//! `aoftool backup`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use holdfast_durable::Progress;
use holdfast_durable::disk::{Folder, OsDisk};
use holdfast_durable::offline::{Aof, BackedUp, BackupError, BackupOptions, LocateError, backup};
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{
    Failure, Report, Task, Verdict, counted, following, help_with_statuses, json, now_ms,
    safe_path, threads, time_text,
};

use crate::damage::{damage_json, damaged};
use crate::input;

/// Copy a log, in use or not, into a data folder; run it again to copy only what is new
#[derive(clap::Args)]
#[command(after_help = help_with_statuses(&[
    "aoftool backup /var/lib/holdfast -o /mnt/backups/holdfast",
    "aoftool backup /var/lib/redis -o /mnt/backups/redis --json | jq .gaps",
], "0 done; 1 the source, or part of its history, is damaged; 2 could not run, or refused DIR"))]
pub struct Backup {
    /// A data folder, an appendonlydir, a manifest or a single-file AOF
    path: PathBuf,
    /// The backup: a new or empty folder, or one that this command made from the same source
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

impl Task for Backup {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let (path, now_ms) = (&self.path, now_ms());
        let source = match Aof::locate(Arc::new(OsDisk), path) {
            Err(LocateError::OnlyRdb(_)) => {
                let cause = "the AOF is off: there is only an RDB, which lacks the writes since \
                             its save. Turn it on with CONFIG SET appendonly yes";
                return Err(Failure::about(path, cause));
            }
            found => found.map_err(|error| input::locate_failure(path, error))?,
        };
        let progress = Progress::default();
        let options = BackupOptions {
            origin: &origin(&source)?,
            now_ms,
            threads: threads(),
            progress: &progress,
        };
        let dir = Folder::new(Arc::new(OsDisk), &self.output);
        match following(&progress.total, &progress.done, || {
            backup(&source, &dir, &options)
        }) {
            Ok(done) => Ok(describe(&self.output, &done, now_ms)),
            Err(BackupError::DamagedSource(damage)) if !damage.cause.is_newer_format() => {
                let mut report = damaged(path, &damage);
                report.lines.push("  nothing was copied".into());
                Ok(report)
            }
            Err(error @ (BackupError::Nothing | BackupError::Part | BackupError::Stale)) => {
                Err(Failure::about(path, error))
            }
            Err(error) => Err(Failure::new(error)),
        }
    }
}

/// The inode and birth time of the log's folder. Unlike its path, they tell it from a folder that
/// has taken its place, and from one on another machine.
fn origin(source: &Aof) -> Result<String, Failure> {
    let folder = source.path().with_file_name(".");
    let metadata = (folder.metadata()).map_err(|error| Failure::about(&folder, error))?;
    let born = metadata.created().ok();
    let born = born.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Ok(format!(
        "{}-{}",
        metadata.ino(),
        born.unwrap_or_default().as_nanos()
    ))
}

fn describe(dir: &Path, done: &BackedUp, began_ms: i64) -> Report {
    let what = if done.is_first {
        "made"
    } else {
        "brought up to date"
    };
    let mut lines = vec![
        format!(
            "{}: backup {what}, as of {}",
            safe_path(dir),
            time_text(began_ms)
        ),
        format!("  copied: {}", counted(done.copied_bytes, "byte")),
    ];
    if done.generations > 0 {
        let generations = counted(done.generations, "generation");
        lines.push(format!("  added to its history: {generations}"));
    }
    for gap in &done.gaps {
        let from = gap.from_ms.map_or("the older files".into(), time_text);
        let to = gap.to_ms.map_or("the next base".into(), time_text);
        lines.push(format!(
            "  gap: the log has a break between {from} and {to}, in which no moment can be restored"
        ));
    }
    let left_out =
        |damage| format!("  left out, as damaged: the source's generation with {damage}");
    lines.extend(done.damaged_history.iter().map(left_out));
    if done.is_stock {
        lines.push(
            "  warning: a stock server's files do not show whether its AOF is still on".into(),
        );
    }
    let gaps = (done.gaps.iter()).map(|gap| json!({ "from_ms": gap.from_ms, "to_ms": gap.to_ms }));
    Report {
        verdict: match done.damaged_history.is_empty() {
            true => Verdict::Done,
            false => Verdict::HistoryDamaged,
        },
        lines,
        json: json!({
            "output": safe_path(dir),
            "first": done.is_first,
            "as_of_ms": began_ms,
            "last_time_ms": done.last_time_ms,
            "copied_bytes": done.copied_bytes,
            "generations": done.generations,
            "gaps": gaps.collect::<Value>(),
            "damaged_history": done.damaged_history.iter().map(damage_json).collect::<Value>(),
        }),
    }
}
