//! `rdbtool replay`.

use std::path::PathBuf;

use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::rebuild::{OnConflict, Survey};
use holdfast_toolkit::remote::{self, Connection, ServerOptions};
use holdfast_toolkit::{
    Failure, Filter, Report, Task, Verdict, counted, help_with, json, safe_path,
};

/// Send the keys and function libraries to a running Redis-compatible server
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool replay dump.rdb --to redis://localhost:6379",
    "REDISCLI_AUTH=secret rdbtool replay dump.rdb --to redis://ann@db1:6379 --on-conflict skip",
    "rdbtool replay old.rdb --to 'unix:///run/redis.sock?db=5' --db 0 --match 'user:*' --expiry shift",
]))]
pub struct Replay {
    /// An RDB file
    file: PathBuf,
    #[command(flatten)]
    server: ServerOptions,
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
    filter: Filter,
}

impl Task for Replay {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let address = self.server.address()?;
        let dump = Dump::open(&self.file)?;
        let selected = dump.select(&self.filter)?;
        dump.verify()?;
        let replay = remote::Replay {
            on_conflict: self.on_conflict,
            allow_loss: self.allow_loss,
            into_db: address.db,
        };
        let mut connection = Connection::open(&address, self.server.timeout())?;
        let replayed = replay.run(&selected, &mut connection)?;

        let file = safe_path(&self.file);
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
