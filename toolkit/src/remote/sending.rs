//! Sending a dump as a command: its options and its report.

use serde_json::json;

use super::{Address, Connection, Replay, ServerOptions};
use crate::dump::Dump;
use crate::rebuild::{OnConflict, Survey};
use crate::{Failure, Filter, Report, Verdict, counted, safe_path};

/// The options of every command that sends keys to a server.
#[derive(clap::Args)]
pub struct Sending {
    #[command(flatten)]
    pub server: ServerOptions,
    /// What to do about a key or a function library that the server already has
    #[arg(
        long,
        value_name = "HOW",
        value_enum,
        ignore_case = true,
        default_value_t
    )]
    on_conflict: OnConflict,
    /// Go on without what the server cannot hold
    #[arg(long)]
    allow_loss: bool,
    #[command(flatten)]
    pub filter: Filter,
}

impl Sending {
    /// `filter` is what has yet to be applied of [`Self::filter`].
    pub fn send(&self, dump: &Dump, filter: &Filter, address: &Address) -> Result<Report, Failure> {
        let selected = dump.select(filter)?;
        dump.verify()?;
        let replay = Replay {
            on_conflict: self.on_conflict,
            allow_loss: self.allow_loss,
            into_db: address.db,
        };
        let mut connection = Connection::open(address, self.server.timeout())?;
        let replayed = replay.run(&selected, &mut connection)?;

        let file = safe_path(dump.path());
        let mut report = report_of(&replayed.survey, &format!("{file}: sent to {address}"));
        let (keys, libraries) = (replayed.existing_keys, replayed.existing_libraries);
        if keys + libraries > 0 {
            let existing = keys_and_libraries(keys, libraries);
            (report.lines).push(format!("  skipped {existing} that the server had"));
        }
        (report.lines).extend(replayed.note.map(|note| format!("  note: {note}")));
        report.json["note"] = replayed.note.into();
        report.json["file"] = file.into();
        report.json["server"] = address.to_string().into();
        report.json["existing_keys"] = keys.into();
        report.json["existing_libraries"] = libraries.into();
        Ok(report)
    }
}

fn keys_and_libraries(keys: u64, libraries: u64) -> String {
    let keys = counted(keys, "key");
    match libraries {
        0 => keys,
        1 => format!("{keys} and 1 function library"),
        _ => format!("{keys} and {libraries} function libraries"),
    }
}

/// What has been rebuilt as commands, and what has not.
pub fn report_of(survey: &Survey, heading: &str) -> Report {
    let libraries = survey.libraries.len() as u64;
    let mut lines = vec![
        heading.into(),
        format!("  {}", keys_and_libraries(survey.keys, libraries)),
    ];
    if survey.expired > 0 {
        lines.push(format!(
            "  skipped {} that had expired",
            counted(survey.expired, "key")
        ));
    }
    lines.extend(survey.loss_lines().map(|line| format!("  lost: {line}")));
    let losses = (survey.losses.iter())
        .map(|(what, lost)| json!({ "what": what, "count": lost.count, "examples": lost.names }));
    Report {
        verdict: Verdict::Done,
        lines,
        json: json!({
            "keys": survey.keys,
            "libraries": libraries,
            "expired": survey.expired,
            "losses": Vec::from_iter(losses),
        }),
    }
}
