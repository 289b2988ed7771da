//! `aoftool repair`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use holdfast_durable::disk::OsDisk;
use holdfast_durable::files::check_name;
use holdfast_durable::offline::{Aof, LossCause, Output, Reach, Repaired, repair};
use holdfast_durable::runtime::OsRuntime;
use holdfast_durable::{Progress, Settings};
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{
    Failure, Report, Task, Verdict, add_account, counted, following, help_with_statuses, json,
    safe_path, shell_word, threads, time_text,
};

use crate::input;

const DEFAULT_DATABASES: usize = 16;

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
    /// If DIR exists, move it aside and take its place
    #[arg(long, requires = "output")]
    force: bool,
    /// The appenddirname of the server that will use DIR
    #[arg(long, value_name = "NAME", value_parser = plain_name, requires = "output")]
    appenddirname: Option<String>,
    /// The appendfilename of that server
    #[arg(long, value_name = "NAME", value_parser = plain_name, requires = "output")]
    appendfilename: Option<String>,
}

fn plain_name(name: &str) -> Result<String, String> {
    check_name(name).map_err(|reason| format!("it {reason}"))?;
    Ok(name.to_owned())
}

impl Repair {
    fn settings(&self, aof: &Aof) -> Settings {
        let found = aof.settings();
        Settings {
            appenddirname: self.appenddirname.clone().unwrap_or(found.appenddirname),
            appendfilename: self.appendfilename.clone().unwrap_or(found.appendfilename),
            ..found
        }
    }
}

impl Task for Repair {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        run(self)
    }
}

fn run(options: &Repair) -> Result<Report, Failure> {
    let path = &options.path;
    let aof = input::locate(path)?;
    let settings = options.settings(&aof);
    let mut output = None;
    if let Some(dir) = &options.output {
        let place = Output::new(Arc::new(OsDisk), dir, &[aof.path()], options.force)?;
        place.check_data_folder(&settings)?;
        output = Some((dir, place));
    }

    let reach = if options.skip_damaged {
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
    let Some((dir, place)) = output else {
        report
            .lines
            .push("  nothing was written; -o DIR makes the new data folder".into());
        return Ok(report);
    };

    let mut runtime = OsRuntime::new(|| {})
        .map_err(|error| Failure::new(format!("cannot start a thread: {error}")))?;
    let aside = repaired.write(&place, &settings, &mut runtime)?;
    let start = start_command(dir, &settings, repaired.databases());
    (report.lines).extend(
        aside
            .iter()
            .map(|aside| format!("  the old {} is now {}", safe_path(dir), safe_path(aside))),
    );
    report.lines.push(format!("  to serve it: {start}"));
    report.json["output"] = safe_path(dir).into();
    report.json["moved_aside"] = aside.as_deref().map(safe_path).into();
    report.json["start"] = start.into();
    Ok(report)
}

fn describe(path: &Path, repaired: &Repaired, is_written: bool) -> Report {
    let losses = &repaired.account.losses;
    let is_only_torn = losses
        .iter()
        .all(|loss| matches!(loss.cause, LossCause::Torn(_)));
    let verdict = match repaired.manifest_fault {
        None if losses.is_empty() => Verdict::Sound,
        _ if is_written && is_only_torn => Verdict::Repaired,
        _ if is_written => Verdict::Salvaged,
        None if is_only_torn => Verdict::Torn,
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

fn start_command(dir: &Path, settings: &Settings, databases: usize) -> String {
    let mut words = vec!["holdfast --dir".into(), shell_word(dir)];
    for (option, name) in settings.unusual_aof_names() {
        words.extend([option.into(), shell_word(name)]);
    }
    words.extend((databases > DEFAULT_DATABASES).then(|| format!("--databases {databases}")));
    words.join(" ")
}
