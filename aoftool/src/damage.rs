//! Damage in a log, as every command reports it.

use std::path::Path;

use holdfast_durable::recovery::Damage;
use holdfast_toolkit::serde_json::Value;
use holdfast_toolkit::{Report, Verdict, is_pipe_name, json, safe_path, shell_word};

pub fn damage_json(damage: &Damage) -> Value {
    json!({
        "file": safe_path(&damage.file),
        "offset": damage.offset,
        "cause": damage.cause.to_string(),
    })
}

pub fn damaged(path: &Path, damage: &Damage) -> Report {
    let mut json = damage_json(damage);
    json["path"] = safe_path(path).into();
    Report {
        verdict: Verdict::Damaged,
        lines: vec![
            format!("{}: damaged", safe_path(path)),
            format!("  {damage}"),
            format!(
                "  to see what can be kept: aoftool repair {}",
                match is_pipe_name(path) {
                    true => "FILE, on a copy of it".into(),
                    false => shell_word(path),
                }
            ),
        ],
        json,
    }
}
