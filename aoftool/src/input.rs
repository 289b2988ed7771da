//! The AOF that a command is given.

use std::path::Path;
use std::sync::Arc;

use holdfast_durable::disk::OsDisk;
use holdfast_durable::offline::timeline::{Span, Timeline, TimelineError};
use holdfast_durable::offline::{Aof, LocateError};
use holdfast_toolkit::{Failure, shell_word, threads, time_text};

use crate::damage::damaged;

pub fn locate(path: &Path) -> Result<Aof, Failure> {
    Aof::locate(Arc::new(OsDisk), path).map_err(|error| locate_failure(path, error))
}

pub fn locate_failure(path: &Path, error: LocateError) -> Failure {
    match &error {
        LocateError::Disk(error) => Failure::about(path, &error.source),
        LocateError::OnlyRdb(rdb) => for_rdbtool(path, &error.to_string(), rdb),
        _ => Failure::about(path, error),
    }
}

pub fn for_rdbtool(path: &Path, what: &str, rdb: &Path) -> Failure {
    let advice = format!("{what}: check it with `rdbtool verify {}`", shell_word(rdb));
    Failure::about(path, advice)
}

/// The AOF at `path`, with its history.
pub fn timeline(path: &Path, aof: &Aof) -> Result<Timeline, Failure> {
    Timeline::open(aof, threads()).map_err(|error| timeline_failure(path, error))
}

/// Why some generations are not in the timeline.
pub fn left_out(timeline: &Timeline) -> Vec<String> {
    timeline.left_out.iter().map(ToString::to_string).collect()
}

pub fn timeline_failure(path: &Path, error: TimelineError) -> Failure {
    match error {
        TimelineError::Damage(damage) if !damage.cause.is_newer_format() => {
            Failure::Damaged(Box::new(damaged(path, &damage)))
        }
        TimelineError::OutOfReach { miss, reach } => {
            Failure::about(path, format!("{miss}{}", reach_lines(&reach)))
        }
        error => Failure::about(path, error),
    }
}

/// Each span on a line of its own, to follow a message.
pub fn reach_lines(reach: &[Span]) -> String {
    let line = |span| format!("\n  reach: {}", span_text(span));
    reach.iter().map(line).collect()
}

pub fn span_text(span: &Span) -> String {
    let time = |time_ms: Option<i64>| time_ms.map_or("an unknown time".into(), time_text);
    let files = match span.files {
        Some((first, last)) if first == last => format!("positions in file {first}"),
        Some((first, last)) => format!("positions in files {first} to {last}"),
        None => "no commands".into(),
    };
    format!("{} to {}, {files}", time(span.from_ms), time(span.to_ms))
}
