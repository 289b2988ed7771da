//! Counts a log's commands by name, and its writes by key.

use std::cmp::Reverse;

use foldhash::HashMap;
use holdfast_commands::table;
use holdfast_durable::offline::timeline::Step;
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{Report, counted, json, safe_text, size_text};

use super::busiest::{Busiest, Tally};

/// Counts are exact up to this many different keys, which take 25 MB at the most.
const TRACKED_KEYS: usize = 50_000;

#[derive(Default)]
struct Usage {
    count: u64,
    /// Of the arguments.
    bytes: u64,
}

pub struct Census {
    by_name: HashMap<&'static str, Usage>,
    keys: Busiest,
}

impl Census {
    pub fn new() -> Self {
        Self {
            by_name: HashMap::default(),
            keys: Busiest::new(TRACKED_KEYS),
        }
    }

    pub fn count(&mut self, step: &Step<'_>) {
        // Names from the log itself could be without number.
        let name = table::resolve(step.argv).map_or("(unknown)", |command| command.name);
        let usage = self.by_name.entry(name).or_default();
        usage.count += 1;
        usage.bytes += step.argv[1..].iter().map(|it| it.len() as u64).sum::<u64>();
        for (db, key, _) in step.keys().filter(|(_, _, is_written)| *is_written) {
            self.keys.count(db, key);
        }
    }

    pub fn add_to(self, report: &mut Report, top: usize) {
        let mut kinds = Vec::from_iter(self.by_name);
        kinds.sort_unstable_by_key(|(name, usage)| (Reverse(usage.count), *name));
        let total: u64 = kinds.iter().map(|(_, usage)| usage.count).sum();
        let (lines, mut kinds_json) = (&mut report.lines, Vec::new());
        lines.push(format!("  logged: {}", counted(total, "command")));
        let row = |count: &str, size: &str, name: &str| format!("{count:>12} {size:>11}  {name}");
        if total > 0 {
            lines.extend([String::new(), row("count", "size", "command")]);
        }
        for (name, Usage { count, bytes }) in kinds {
            let name = name.to_ascii_uppercase().replace('|', " ");
            lines.push(row(&count.to_string(), &size_text(bytes), &name));
            kinds_json.push(json!({ "command": name, "count": count, "bytes": bytes }));
        }

        let keys = self.keys.into_top(top);
        if !keys.is_empty() {
            lines.extend([String::new(), row("writes", "db", "key")]);
        }
        for key in &keys {
            let writes = format!("{}{}", key.writes, if key.unseen > 0 { "+" } else { "" });
            let more = if key.is_cut { "..." } else { "" };
            let name = format!("\"{}\"{more}", safe_text(&key.name));
            lines.push(row(&writes, &key.db.to_string(), &name));
        }
        report.json["commands"] = total.into();
        report.json["by_command"] = kinds_json.into();
        report.json["most_written"] = keys.iter().map(key_json).collect();
    }
}

fn key_json(key: &Tally) -> Value {
    json!({
        "db": key.db,
        "key": safe_text(&key.name),
        "key_is_cut": key.is_cut,
        "writes": key.writes,
        "writes_at_most": key.writes + key.unseen,
    })
}
