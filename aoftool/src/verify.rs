//! `aoftool verify`.

use std::path::{Path, PathBuf};

use holdfast_durable::Progress;
use holdfast_durable::offline::{Aof, Depth, LocateError, Verified, verify_aof};
use holdfast_durable::recovery::{Damage, DamageCause, FileReport, ReadError};
use holdfast_format::aof::Tail;
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{
    Failure, Report, Task, Verdict, counted, following, help_with, json, safe_path, safe_text,
    shell_word, threads, time_text,
};

use crate::input;

/// Check the manifest, the base, every frame, and each command's name and arity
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
}

impl Task for Verify {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let depth = if self.deep {
            Depth::Replay
        } else {
            Depth::Structure
        };
        run(&self.path, depth)
    }
}

fn run(path: &Path, depth: Depth) -> Result<Report, Failure> {
    let aof = input::locate(path)?;
    let progress = Progress::default();
    let outcome = following(&progress.total, &progress.done, || {
        verify_aof(&aof, depth, threads(), &progress)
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
        Ok(Some(found)) => Ok(loadable(path, &aof, &found)),
        Ok(None) => Err(Failure::about(path, LocateError::Nothing)),
        Err(ReadError::Disk(error)) => Err(Failure::new(error)),
        Err(ReadError::Damage(damage)) if damage.cause.is_newer_format() => {
            Err(Failure::new(damage))
        }
        Err(ReadError::Damage(damage)) => Ok(damaged(path, &damage)),
    }
}

fn damaged(path: &Path, damage: &Damage) -> Report {
    Report {
        verdict: Verdict::Damaged,
        lines: vec![
            format!("{}: damaged", safe_path(path)),
            format!("  {damage}"),
            format!(
                "  to see what can be kept: aoftool repair {}",
                shell_word(path)
            ),
        ],
        json: json!({
            "path": safe_path(path),
            "file": safe_path(&damage.file),
            "offset": damage.offset,
            "cause": damage.cause.to_string(),
        }),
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
