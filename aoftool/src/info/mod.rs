//! `aoftool info`.

mod busiest;
mod census;

use std::path::{Path, PathBuf};

use holdfast_durable::Progress;
use holdfast_durable::offline::timeline::{
    FileOutline, LeftOut, Outline, Span, Timeline, TimelineError, Window,
};
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{
    Failure, Report, Task, Verdict, counted, following, help_with, json, safe_file_name, safe_path,
    size_text, time_text,
};

use crate::damage::damage_json;
use crate::input;
use census::Census;

/// Show the files, the history, what can be restored, the commands by kind and the most written keys
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "aoftool info /var/lib/holdfast",
    "aoftool info /var/lib/holdfast --top 100 --json | jq .most_written",
]))]
pub struct Info {
    /// A data folder, an appendonlydir, a manifest or a single file, in use or not
    path: PathBuf,
    /// How many of the most written keys to list
    #[arg(long, value_name = "COUNT", default_value_t = 10,
          value_parser = clap::value_parser!(u16).range(..=10_000))]
    top: u16,
}

impl Task for Info {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let path = &self.path;
        let aof = input::locate(path)?;
        let timeline = input::timeline(path, &aof)?;
        let mut report = describe(path, &timeline);

        let (mut census, progress) = (Census::new(), Progress::default());
        let listed = following(&progress.total, &progress.done, || {
            let follower = timeline.list(&aof, Window::default(), &progress, |steps| {
                steps.iter().for_each(|step| census.count(step));
                Ok(())
            });
            follower.map(drop)
        });
        match listed {
            Ok(()) => {}
            Err(TimelineError::Damage(damage)) if !damage.cause.is_newer_format() => {
                report.verdict = Verdict::Damaged;
                report.json["damage"] = damage_json(&damage);
                (report.lines).push(format!("  damaged, so the counts end there: {damage}"));
            }
            Err(error) => return Err(input::timeline_failure(path, error)),
        }
        census.add_to(&mut report, self.top.into());
        Ok(report)
    }
}

fn describe(path: &Path, timeline: &Timeline) -> Report {
    let (outline, reach) = (timeline.outline(), timeline.reach());
    let (live, history) = outline.split_last().expect("a timeline has live files");
    let mut lines = vec![format!("{}: {}", safe_path(path), summary(live))];
    for file in &live.files {
        let size = size_text(file.stored_bytes);
        lines.push(format!("    {}: {size}", safe_file_name(&file.path)));
    }
    lines.push(format!(
        "  history: {}, {}",
        counted(history.len() as u64, "generation"),
        size_text(history.iter().map(stored_bytes).sum())
    ));
    for generation in history {
        let name = safe_file_name(&generation.folder);
        lines.push(format!("    {name}: {}", summary(generation)));
    }
    let left_out = input::left_out(timeline);
    lines.extend(left_out.iter().map(|why| format!("  left out: {why}")));
    lines.extend((reach.iter()).map(|span| format!("  reach: {}", input::span_text(span))));
    let is_damaged = |left_out: &LeftOut| matches!(left_out, LeftOut::Damaged(_));
    Report {
        verdict: match timeline.left_out.iter().any(is_damaged) {
            true => Verdict::HistoryDamaged,
            false => Verdict::Done,
        },
        lines,
        json: json!({
            "path": safe_path(path),
            "live": outline_json(live),
            "history": history.iter().map(outline_json).collect::<Value>(),
            "left_out": left_out,
            "reach": reach.iter().map(span_json).collect::<Value>(),
        }),
    }
}

fn stored_bytes(outline: &Outline) -> u64 {
    outline.files.iter().map(|file| file.stored_bytes).sum()
}

fn summary(outline: &Outline) -> String {
    let (stored, files) = (stored_bytes(outline), outline.files.len() as u64);
    let mut facts = vec![counted(files, "file"), size_text(stored)];
    let plain: Option<u64> = outline.files.iter().map(|file| file.plain_bytes).sum();
    let plain = plain.filter(|&plain| plain != stored);
    facts.extend(plain.map(|plain| format!("packed from {}", size_text(plain))));
    facts.extend((outline.start_ms).map(|time| format!("since {}", time_text(time))));
    facts.join(", ")
}

fn outline_json(outline: &Outline) -> Value {
    let file = |file: &FileOutline| {
        json!({
            "file": safe_path(&file.path),
            "bytes": file.stored_bytes,
            "unpacked_bytes": file.plain_bytes,
        })
    };
    json!({
        "folder": safe_path(&outline.folder),
        "start_ms": outline.start_ms,
        "files": outline.files.iter().map(file).collect::<Value>(),
    })
}

fn span_json(span: &Span) -> Value {
    json!({
        "from_ms": span.from_ms,
        "to_ms": span.to_ms,
        "first_file": span.files.map(|(first, _)| first.to_string()),
        "last_file": span.files.map(|(_, last)| last.to_string()),
    })
}
