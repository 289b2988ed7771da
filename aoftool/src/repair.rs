//! `aoftool repair`.

use std::path::{Path, PathBuf};

use holdfast_durable::Progress;
use holdfast_durable::offline::{LossCause, Reach, Repaired, repair};
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{
    Failure, Report, Task, Verdict, add_account, counted, following, help_with_statuses, json,
    safe_path, threads, time_text,
};

use crate::data_folder::FolderOptions;
use crate::input;

/// Make a new data folder, ready to serve, of what is intact
#[derive(clap::Args)]
#[command(after_help = help_with_statuses(&[
    "aoftool repair /var/lib/holdfast",
    "aoftool repair /var/lib/holdfast --skip-damaged -o /var/lib/repaired",
], "0 sound, or repaired with nothing lost; 1 damaged, or written with something lost; 2 could not run"))]
pub struct Repair {
    /// A data folder, an appendonlydir, a manifest (even a lost one) or a single file
    path: PathBuf,
    /// The data folder to make. Without it, only the plan is shown
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Keep what is intact after the damage too
    #[arg(long)]
    skip_damaged: bool,
    #[command(flatten)]
    folder: FolderOptions,
}

impl Task for Repair {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let path = &self.path;
        let aof = input::locate(path)?;
        let output = (self.output.as_deref())
            .map(|dir| self.folder.prepare(dir, &aof))
            .transpose()?;

        let reach = if self.skip_damaged {
            Reach::PastDamage
        } else {
            Reach::FirstDamage
        };
        let progress = Progress::default();
        let repaired = following(&progress.total, &progress.done, || {
            repair(&aof, reach, threads(), &progress)
        });
        let repaired = repaired.map_err(|error| Failure::about(path, error))?;
        let mut report = describe(path, &repaired, output.is_some());
        match output {
            Some(folder) => folder.write(repaired.store(), &mut report)?,
            None => (report.lines)
                .push("  nothing was written; -o DIR makes the new data folder".into()),
        }
        Ok(report)
    }
}

fn describe(path: &Path, repaired: &Repaired, is_written: bool) -> Report {
    let losses = &repaired.account.losses;
    let is_only_torn = losses
        .iter()
        .all(|loss| matches!(loss.cause, LossCause::Torn(_)));
    let is_mended = repaired.manifest_fault.is_some() || repaired.stand_in.is_some();
    let verdict = match is_mended {
        false if losses.is_empty() => Verdict::Sound,
        _ if is_written && is_only_torn => Verdict::Repaired,
        _ if is_written => Verdict::Salvaged,
        false if is_only_torn => Verdict::Torn,
        _ => Verdict::Damaged,
    };
    let manifest_fault = repaired
        .manifest_fault
        .as_ref()
        .map(|damage| damage.cause.to_string());
    let mut lines = vec![format!("{}: {}", safe_path(path), verdict.name())];
    if let Some(fault) = &manifest_fault {
        lines.push(format!("  fault: {fault}"));
        lines.push("  the log is taken to be:".into());
        lines.extend(
            repaired
                .files
                .iter()
                .map(|file| format!("    {}", safe_path(file))),
        );
    }
    let stand_in = repaired.stand_in.as_deref().map(safe_path);
    if let Some(folder) = &stand_in {
        lines.push("  fault: the base is damaged or missing".into());
        lines.push(format!(
            "  replayed in its place, with the same data: {folder}"
        ));
    }
    let until = repaired
        .last_time_ms
        .map(|time| format!(", the last at {}", time_text(time)));
    lines.push(format!(
        "  kept: {}, after {}{}",
        counted(repaired.keys(), "key"),
        counted(repaired.commands, "command"),
        until.unwrap_or_default()
    ));
    let mut report = Report {
        verdict,
        lines,
        json: json!({
            "path": safe_path(path),
            "files": repaired.files.iter().map(|file| safe_path(file)).collect::<Value>(),
            "manifest_fault": manifest_fault,
            "stand_in": stand_in,
            "keys": repaired.keys(),
            "commands": repaired.commands,
            "last_time_ms": repaired.last_time_ms,
        }),
    };
    add_account(&mut report, &repaired.account);
    if repaired.stopped && losses.iter().any(|loss| !loss.span.is_empty()) {
        report
            .lines
            .push("  --skip-damaged also keeps what is intact after the damage".into());
    }
    report
}
