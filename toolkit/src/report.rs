//! How a tool ends: what it prints, and its exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::{Value, json};

use crate::Failure;

/// Also what `clap` exits with on a bad command line.
const COULD_NOT_RUN: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Sound,
    /// It ends in an unfinished write, which does not keep a server from starting.
    Torn,
    Damaged,
    /// A server starts all the same, but some of its past cannot be restored.
    HistoryDamaged,
    /// The input was damaged, and a sound output has been written that lacks nothing.
    Repaired,
    /// The input was damaged, and what is intact in it has been written.
    Salvaged,
    /// The input is sound, but no output can be made of it as asked.
    Refused,
    /// An output has been written or sent, whole.
    Done,
    Equal,
    Different,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sound => "sound",
            Self::Torn => "torn",
            Self::Damaged => "damaged",
            Self::HistoryDamaged => "history-damaged",
            Self::Repaired => "repaired",
            Self::Salvaged => "salvaged",
            Self::Refused => "refused",
            Self::Done => "done",
            Self::Equal => "equal",
            Self::Different => "different",
        }
    }

    fn exit_code(self) -> ExitCode {
        ExitCode::from(match self {
            Self::Damaged | Self::HistoryDamaged | Self::Salvaged | Self::Different => 1,
            Self::Refused => COULD_NOT_RUN,
            _ => 0,
        })
    }
}

/// What a tool found, in both forms.
#[derive(Clone, Debug)]
pub struct Report {
    pub verdict: Verdict,
    pub lines: Vec<String>,
    /// An object. It gains a `status` member when printed.
    pub json: Value,
}

impl Report {
    /// For a command whose output has said everything.
    pub fn silent(verdict: Verdict) -> Self {
        Self {
            verdict,
            lines: Vec::new(),
            json: Value::Null,
        }
    }

    fn text(mut self, as_json: bool) -> Option<String> {
        if self.lines.is_empty() {
            return None;
        }
        self.json["status"] = self.verdict.name().into();
        Some(match as_json {
            true => self.json.to_string(),
            false => self.lines.join("\n"),
        })
    }
}

/// One command of a tool, with its arguments.
pub trait Task {
    /// `as_json` is for what the command prints itself. The report comes in both forms.
    fn run(&self, as_json: bool) -> Result<Report, Failure>;

    /// Whether it writes data to standard output, so that its report goes to standard error.
    fn takes_stdout(&self) -> bool {
        false
    }
}

/// The end of a `--help` page.
pub fn help_with(examples: &[&str]) -> String {
    let statuses = "0 sound; 1 damaged; 2 could not run";
    help_with_statuses(examples, statuses)
}

/// The same, for a command whose exit statuses mean something else.
pub fn help_with_statuses(examples: &[&str], statuses: &str) -> String {
    let examples = examples.join("\n  ");
    format!("Examples:\n  {examples}\n\nExit status: {statuses}.")
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct OutputOptions {
    /// Print JSON: one line for a report, and a line for each item of a list
    #[arg(long, global = true)]
    pub json: bool,
}

impl OutputOptions {
    /// Runs a task, and prints its report or why it failed.
    pub fn run(self, program: &str, task: &dyn Task) -> ExitCode {
        let print = |text: &str| match task.takes_stdout() {
            true => writeln!(io::stderr(), "{text}"),
            false => writeln!(io::stdout(), "{text}"),
        };
        let report = match task.run(self.json) {
            Ok(report) => Ok(report),
            Err(Failure::Damaged(report)) => Ok(*report),
            Err(Failure::ClosedPipe) => return ExitCode::SUCCESS,
            Err(Failure::CouldNotRun(cause)) => Err(cause),
        };
        let printed = report.and_then(|report| {
            let code = report.verdict.exit_code();
            match report.text(self.json).map(|text| print(&text)) {
                Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
                    Err(format!("cannot write the report: {error}"))
                }
                _ => Ok(code),
            }
        });
        printed.unwrap_or_else(|cause| {
            // If these fail too, only the exit status is left to tell.
            if self.json && !task.takes_stdout() {
                let _ = print(&json!({ "status": "error", "error": cause }).to_string());
            }
            let _ = writeln!(io::stderr(), "{program}: {cause}");
            ExitCode::from(COULD_NOT_RUN)
        })
    }
}
