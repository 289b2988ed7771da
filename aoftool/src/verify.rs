//! `aoftool verify`.

use std::path::{Path, PathBuf};

use holdfast_durable::Progress;
use holdfast_durable::offline::{Aof, Depth, LocateError, Verified, verify_aof, verify_history};
use holdfast_durable::recovery::{DamageCause, FileReport, ReadError};
use holdfast_format::aof::Tail;
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{
    Failure, Report, Task, Verdict, counted, following, help_with, json, safe_path, safe_text,
    threads, time_text,
};

use crate::damage::{damage_json, damaged};
use crate::input;

/// Check the manifest, the base, every frame, each command's name and arity, and the history
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "aoftool verify /var/lib/holdfast",
    "aoftool verify --deep --json appendonlydir | jq .keys",
]))]
pub struct Verify {
    /// A data folder, an appendonlydir, a manifest or a single file
    path: PathBuf,
    /// Also run every command, which takes as much memory as the server would
    #[arg(long)]
    deep: bool,
    /// Check only what a starting server reads, and not the history
    #[arg(long)]
    no_history: bool,
}

impl Task for Verify {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let depth = if self.deep {
            Depth::Replay
        } else {
            Depth::Structure
        };
        let aof = input::locate(&self.path)?;
        let mut report = check_live(&self.path, &aof, depth)?;
        if !self.no_history {
            add_history(&mut report, &self.path, &aof, depth)?;
        }
        Ok(report)
    }
}

fn add_history(report: &mut Report, path: &Path, aof: &Aof, depth: Depth) -> Result<(), Failure> {
    let progress = Progress::default();
    let generations = following(&progress.total, &progress.done, || {
        verify_history(aof, depth, threads(), &progress)
    });
    let generations = generations.map_err(Failure::new)?;
    let faults = Vec::from_iter(generations.iter().filter_map(|found| found.as_ref().err()));
    let (count, live) = (generations.len() as u64, report.verdict);
    report.json["live"] = live.name().into();
    report.json["history"] = json!({
        "generations": count,
        "damaged": faults.iter().map(|damage| damage_json(damage)).collect::<Value>(),
    });
    let state = match faults.len() {
        0 => "sound".to_owned(),
        damaged => format!("{damaged} damaged"),
    };
    let summary = format!("  history: {}, {state}", counted(count, "generation"));
    report.lines.extend((count > 0).then_some(summary));
    (report.lines).extend(faults.iter().map(|damage| format!("    {damage}")));
    if !faults.is_empty() && live != Verdict::Damaged {
        report.verdict = Verdict::HistoryDamaged;
        report.lines[0] = format!(
            "{}: its history is damaged; the live log is {}, and a server starts",
            safe_path(path),
            live.name()
        );
    }
    Ok(())
}

fn check_live(path: &Path, aof: &Aof, depth: Depth) -> Result<Report, Failure> {
    let progress = Progress::default();
    let outcome = following(&progress.total, &progress.done, || {
        verify_aof(aof, depth, threads(), &progress)
    });
    // An AOF can be nothing but an RDB, so only the name tells such a one from a dump.
    let is_only_rdb = match &outcome {
        Ok(Some(found)) => found.commands == 0 && found.files[0].rdb_len > 0,
        Err(ReadError::Damage(damage)) => matches!(damage.cause, DamageCause::Rdb { .. }),
        _ => false,
    };
    let name = aof.path().into_os_string();
    let is_named_aof = [".aof", ".manifest"].map(|end| name.to_string_lossy().ends_with(end));
    if is_only_rdb && !is_named_aof.contains(&true) && aof.part_seq().is_none() {
        return Err(input::for_rdbtool(path, "this is an RDB", path));
    }
    match outcome {
        Ok(Some(found)) => Ok(loadable(path, aof, &found)),
        Ok(None) => Err(Failure::about(path, LocateError::Nothing)),
        Err(ReadError::Disk(error)) => Err(Failure::new(error)),
        Err(ReadError::Damage(damage)) if damage.cause.is_newer_format() => {
            Err(Failure::new(damage))
        }
        Err(ReadError::Damage(damage)) => Ok(damaged(path, &damage)),
    }
}

fn loadable(path: &Path, aof: &Aof, found: &Verified) -> Report {
    let files = &found.files;
    let torn = files.iter().find_map(|file| match file.ending.tail {
        Tail::Torn(flaw) => Some((file.ending.good_len, file.size - file.ending.good_len, flaw)),
        _ => None,
    });
    let verdict = torn.map_or(Verdict::Sound, |_| Verdict::Torn);
    let last_time_ms = files.iter().rev().find_map(|file| file.ending.last_time_ms);

    let mut lines = vec![format!("{}: {}", safe_path(path), verdict.name())];
    lines.extend(files.iter().map(describe));
    lines.push(format!(
        "  {} in RDB form and {}",
        counted(found.rdb_keys, "key"),
        counted(found.commands, "command"),
    ));
    lines.extend(last_time_ms.map(|time| format!("  last written: {}", time_text(time))));
    let replayed = |keys| format!("  replayed: {}, expired or not", counted(keys, "key"));
    lines.extend(found.replayed_keys.map(replayed));
    if let Some((offset, bytes, flaw)) = torn {
        lines.push(format!(
            "  the last {}, from offset {offset}, are an unfinished write: {flaw}",
            counted(bytes as u64, "byte")
        ));
        lines.push("  Holdfast sets them aside when it starts".into());
    }
    if files.iter().any(has_bare_commands) {
        lines.push("  warning: a stock server's commands have no checksums, so damage inside a value can go unseen".into());
    }
    if aof.part_seq().is_some() {
        lines.push(
            "  warning: this is one file of a multi-part AOF; name its folder to check the whole"
                .into(),
        );
    }

    let torn = torn.map(
        |(offset, bytes, flaw)| json!({ "offset": offset, "bytes": bytes, "cause": flaw.to_string() }),
    );
    Report {
        verdict,
        lines,
        json: json!({
            "path": safe_path(path),
            "files": files.iter().map(file_json).collect::<Value>(),
            "rdb_keys": found.rdb_keys,
            "commands": found.commands,
            "keys": found.replayed_keys,
            "last_time_ms": last_time_ms,
            "torn": torn,
        }),
    }
}

fn has_bare_commands(file: &FileReport) -> bool {
    file.ending.unframed && file.ending.commands_end > file.rdb_len
}

fn describe(file: &FileReport) -> String {
    let mut facts = vec![counted(file.size as u64, "byte")];
    for (applies, fact) in [
        (file.rdb_len > 0, "RDB"),
        (
            file.ending.frames > 0,
            &counted(file.ending.frames, "frame"),
        ),
        (has_bare_commands(file), "stock commands"),
        (file.ending.sealed, "sealed"),
    ] {
        facts.extend(applies.then(|| fact.to_owned()));
    }
    format!(
        "  {}: {}",
        safe_text(file.listed.name.as_bytes()),
        facts.join(", ")
    )
}

fn file_json(file: &FileReport) -> Value {
    json!({
        "file": safe_path(&file.path()),
        "bytes": file.size,
        "rdb_bytes": file.rdb_len,
        "frames": file.ending.frames,
        "stock_commands": has_bare_commands(file),
        "sealed": file.ending.sealed,
    })
}
