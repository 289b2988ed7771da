//! The options that choose a moment of a log, and what is reported of them.

use std::path::Path;

use holdfast_durable::offline::timeline::{
    Conflicts, CutOff, Plan, Position, Stop, Timeline, Unit, Walked,
};
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{
    Failure, Report, counted, json, now_ms, parse_time, safe_path, safe_text, time_text,
};

use crate::input::{left_out, timeline_failure};

/// How many conflicts of each kind the text of a report lists.
const MOST_LISTED: usize = 10;

#[derive(clap::Args)]
#[command(next_help_heading = "Cut-offs")]
pub struct CutOffOptions {
    /// Stop after the last write at or before this time: RFC 3339, a local date and time, a Unix
    /// time, or "10m ago"
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "before")]
    until: Option<i64>,
    /// Stop before this command, or before its transaction. `aoftool log` shows positions
    #[arg(long, value_name = "POSITION")]
    before: Option<Position>,
    /// Leave out this command, or its transaction, and run those after it
    #[arg(long, value_name = "POSITION", value_delimiter = ',')]
    skip: Vec<Position>,
}

impl CutOffOptions {
    pub fn is_empty(&self) -> bool {
        self.until.is_none() && self.before.is_none() && self.skip.is_empty()
    }

    pub fn plan<'t>(&self, path: &Path, timeline: &'t Timeline) -> Result<Plan<'t>, Failure> {
        let stop = self
            .until
            .map(Stop::Until)
            .or(self.before.map(Stop::Before));
        let cut_off = CutOff {
            stop: stop.unwrap_or_default(),
            skip: self.skip.clone(),
        };
        timeline.plan(&cut_off, now_ms()).map_err(|error| {
            let failure = timeline_failure(path, error);
            let Failure::CouldNotRun(cause) = failure else {
                return failure;
            };
            let mut lines = vec![cause];
            lines.extend(self.until.map(|time| reading("--until", time)));
            lines.extend(left_out(timeline));
            Failure::new(lines.join("\n  "))
        })
    }
}

pub fn reading(option: &str, time_ms: i64) -> String {
    format!("{option} was read as {}", time_text(time_ms))
}

fn written(time_ms: Option<i64>) -> String {
    time_ms.map_or_else(String::new, |time| format!(", written {}", time_text(time)))
}

fn unit_text(unit: &Unit) -> String {
    let what = match unit.is_transaction {
        true => format!(
            "the whole transaction of {}",
            counted(unit.commands as u64, "command")
        ),
        false => safe_text(&unit.name),
    };
    format!("{what} at {}{}", unit.position, written(unit.time_ms))
}

fn unit_json(unit: &Unit) -> Value {
    json!({
        "position": unit.position.to_string(),
        "time_ms": unit.time_ms,
        "command": safe_text(&unit.name),
        "commands": unit.commands,
        "transaction": unit.is_transaction,
    })
}

/// Says which moment a plan came to.
pub fn add_plan(report: &mut Report, plan: &Plan<'_>, walked: &Walked) {
    let mut say = |line: String| report.lines.push(format!("  {line}"));
    let until = match plan.stop {
        Stop::Until(time) => Some(time),
        _ => None,
    };
    until
        .into_iter()
        .for_each(|time| say(reading("--until", time)));
    if plan.by_whole_seconds {
        say("a stock server's times are whole seconds, so all of that second is included".into());
    }
    let first_file = safe_path(&plan.first_file());
    let last =
        (walked.last).map(|at| format!(", the last at {at}{}", written(walked.last_time_ms)));
    say(format!("from: {first_file}"));
    say(format!(
        "ran: {}{}",
        counted(walked.commands, "command"),
        last.unwrap_or_default()
    ));
    for unit in &plan.skipped {
        say(format!("skipped: {}", unit_text(unit)));
    }
    match &plan.cut {
        Some(unit) => say(format!("stopped before: {}", unit_text(unit))),
        None if until.is_some() && plan.reaches_end => say("the log has no later write".into()),
        None => {}
    }
    if walked.torn_bytes > 0 {
        let size = counted(walked.torn_bytes as u64, "byte");
        say(format!(
            "left out: an unfinished write of {size} at the end"
        ));
    }
    if plan.stamped_earlier > 0 {
        say(format!(
            "warning: the clock was stepped back, and an earlier time is on {} after that",
            counted(plan.stamped_earlier, "command")
        ));
    }
    for (name, value) in [
        ("until_ms", until.into()),
        ("whole_seconds", plan.by_whole_seconds.into()),
        ("from", first_file.into()),
        ("commands", walked.commands.into()),
        ("last_position", walked.last.map(|at| at.to_string()).into()),
        ("last_time_ms", walked.last_time_ms.into()),
        ("skipped", plan.skipped.iter().map(unit_json).collect()),
        ("stopped_before", plan.cut.as_ref().map(unit_json).into()),
        ("torn_bytes", walked.torn_bytes.into()),
        ("stamped_earlier", plan.stamped_earlier.into()),
    ] {
        report.json[name] = value;
    }
}

/// Says what skipping did to the commands that followed.
pub fn add_conflicts(report: &mut Report, conflicts: &Conflicts) {
    let (mut failures, mut keys) = (Vec::new(), Vec::new());
    let mut lines = [Vec::new(), Vec::new()];
    for failed in &conflicts.first_failures {
        let (at, name) = (failed.position.to_string(), safe_text(&failed.name));
        let error = safe_text(failed.error.text().as_bytes());
        lines[0].push(format!("    {at} {name}: {error}"));
        failures.push(json!({ "position": at, "command": name, "error": error }));
    }
    for affected in &conflicts.keys {
        let (at, name) = (affected.first.to_string(), safe_text(&affected.name));
        let (db, key) = (affected.db, affected.key.as_deref().map(safe_text));
        let what =
            (key.as_ref()).map_or("whole databases".into(), |key| format!("db {db} \"{key}\""));
        let count = counted(affected.commands, "command");
        lines[1].push(format!("    {what}: {count}, from {name} at {at}"));
        keys.push(json!({
            "db": db, "key": key, "commands": affected.commands, "position": at, "command": name,
        }));
    }
    let kinds = [
        (conflicts.failed, "failed, and changed nothing"),
        (
            conflicts.affected,
            "changed data that the skip had made different",
        ),
    ];
    for ((count, what), mut lines) in kinds.into_iter().zip(lines) {
        if lines.len() > MOST_LISTED {
            lines.truncate(MOST_LISTED);
            lines.push("    and more, which --json lists".into());
        }
        if count > 0 {
            (report.lines).push(format!(
                "  conflict: {} {what}",
                counted(count, "later command")
            ));
            report.lines.extend(lines);
        }
    }
    if conflicts.expiries_undone > 0 {
        report.lines.push(format!(
            "  left out: {} of what would not have expired without the skipped commands",
            counted(conflicts.expiries_undone, "removal")
        ));
    }
    report.json["conflicts"] = json!({
        "failed": conflicts.failed,
        "failures": failures,
        "affected": conflicts.affected,
        "keys": keys,
        "expiries_undone": conflicts.expiries_undone,
    });
}
