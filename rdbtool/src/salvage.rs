//! `rdbtool salvage`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use holdfast_durable::disk::OsDisk;
use holdfast_durable::offline::{Output, salvage_file};
use holdfast_toolkit::dump::{read_unless_aof, starts_like_a_log};
use holdfast_toolkit::{
    Failure, Report, Task, Verdict, add_account, counted, help_with, json, safe_path, shell_word,
    with_progress,
};

/// Copy every intact key of a truncated or damaged file into a new one
#[derive(clap::Args)]
#[command(after_help = help_with(&["rdbtool salvage dump.rdb -o salvaged.rdb"]))]
pub struct Salvage {
    /// An RDB file
    file: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
}

impl Task for Salvage {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        salvage(&self.file, &self.output, self.force)
    }
}

fn salvage(path: &Path, to: &Path, force: bool) -> Result<Report, Failure> {
    let bytes = read_unless_aof(path)?;
    let output = Output::new(Arc::new(OsDisk), to, &[path], force)?;
    let (salvaged, account) = with_progress(bytes.len() as u64, |progress| {
        salvage_file(path, &bytes, &output, progress)
    })?;

    let verdict = if account.losses.is_empty() {
        Verdict::Sound
    } else {
        Verdict::Repaired
    };
    let trailing = &bytes[salvaged.length.unwrap_or(bytes.len())..];
    let mut report = Report {
        verdict,
        lines: vec![
            format!("{}: {}", safe_path(path), verdict.name()),
            format!(
                "  wrote {}: {}, {} that no checksum vouches for",
                safe_path(to),
                counted(salvaged.keys, "key"),
                salvaged.unvouched_keys
            ),
        ],
        json: json!({
            "file": safe_path(path),
            "output": safe_path(to),
            "keys": salvaged.keys,
            "unvouched_keys": salvaged.unvouched_keys,
            "trailing_bytes": trailing.len(),
        }),
    };
    add_account(&mut report, &account);
    if starts_like_a_log(trailing) {
        report.lines.push(format!(
            "  warning: commands follow the RDB, and were left out; `aoftool repair {}` keeps them",
            shell_word(path)
        ));
    } else if !trailing.is_empty() {
        let bytes = counted(trailing.len() as u64, "byte");
        report
            .lines
            .push(format!("  warning: {bytes} after the end were left out"));
    }
    Ok(report)
}
