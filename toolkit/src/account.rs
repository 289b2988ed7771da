//! What a repair or a salvage lost, as part of a report.

use std::ops::Range;
use std::path::Path;

use holdfast_durable::offline::{Account, Loss};
use serde_json::{Value, json};

use crate::text::quoted_start;
use crate::{Report, counted, safe_file_name, safe_path, safe_text, time_text};

/// The text shows this many losses, and as many doubts. The JSON has them all.
const SHOWN_ENTRIES: usize = 20;
const SHOWN_KEYS: usize = 8;
const SHOWN_KEY_BYTES: usize = 80;

pub fn add_account(report: &mut Report, account: &Account) {
    let Account { losses, doubts } = account;
    for loss in losses.iter().take(SHOWN_ENTRIES) {
        let label = if loss.span.is_empty() {
            "fault"
        } else {
            "lost"
        };
        (report.lines).push(format!(
            "  {label}: {}: {}",
            place(&loss.file, &loss.span),
            loss.cause
        ));
        report.lines.extend(contents(loss));
    }
    for doubt in doubts.iter().take(SHOWN_ENTRIES) {
        (report.lines).push(format!(
            "  warning: {}: {}",
            place(&doubt.file, &doubt.span),
            doubt.reason
        ));
    }
    let hidden = [losses.len(), doubts.len()].map(|count| count.saturating_sub(SHOWN_ENTRIES));
    if hidden != [0, 0] {
        (report.lines).push(format!(
            "  and {} more, which --json lists",
            hidden[0] + hidden[1]
        ));
    }

    let entry = |file, span: &Range<usize>, cause: String| json!({ "file": safe_path(file), "offset": span.start, "bytes": span.len(), "cause": cause });
    let lost = losses.iter().map(|loss| {
        let mut entry = entry(&loss.file, &loss.span, loss.cause.to_string());
        entry["keys"] = loss.keys.iter().map(|key| safe_text(key)).collect();
        entry["commands"] = loss.commands.into();
        entry["after_ms"] = loss.after_ms.into();
        entry
    });
    report.json["lost"] = lost.collect::<Value>();
    report.json["warnings"] = (doubts.iter())
        .map(|doubt| entry(&doubt.file, &doubt.span, doubt.reason.to_string()))
        .collect();
}

fn place(file: &Path, span: &Range<usize>) -> String {
    let name = safe_file_name(file);
    match (span.start, span.len() as u64) {
        (0, 0) => name,
        (start, 0) => format!("{name}, at offset {start}"),
        (start, len) => format!("{name}, {} from offset {start}", counted(len, "byte")),
    }
}

/// What can be made out in the lost bytes.
fn contents(loss: &Loss) -> Vec<String> {
    let mut lines = Vec::new();
    if loss.commands > 0 {
        let after = loss
            .after_ms
            .map(|time| format!(", written at or after {}", time_text(time)));
        lines.push(format!(
            "    {}{}",
            counted(loss.commands, "legible command"),
            after.unwrap_or_default()
        ));
    }
    let show = |key: &Vec<u8>| quoted_start(key, SHOWN_KEY_BYTES);
    let mut keys: Vec<_> = loss.keys.iter().take(SHOWN_KEYS).map(show).collect();
    if loss.keys.len() > SHOWN_KEYS {
        let bound = if loss.keys.len() == Loss::MOST_KEYS {
            "at least "
        } else {
            ""
        };
        keys.push(format!("and {bound}{} more", loss.keys.len() - SHOWN_KEYS));
    }
    lines.extend((!keys.is_empty()).then(|| format!("    keys: {}", keys.join(", "))));
    lines
}
