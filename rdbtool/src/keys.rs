//! `rdbtool keys`.

use std::io::Write;
use std::path::PathBuf;

use holdfast_toolkit::dump::{Dump, Found, Key, Spill, Stop};
use holdfast_toolkit::{
    Destination, Failure, Filter, Report, Task, Verdict, help_with, json, safe_text, time_text,
};

/// List keys, each with its database, type, size in bytes and expiry
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool keys dump.rdb --db 0 --type hash --match 'user:*'",
    "rdbtool keys dump.rdb --min-size 1MB | sort -k3 -n",
    "rdbtool keys --json dump.rdb --expired | jq -r .key",
]))]
pub struct Keys {
    /// An RDB file
    file: PathBuf,
    #[command(flatten)]
    filter: Filter,
}

impl Task for Keys {
    fn run(&self, as_json: bool) -> Result<Report, Failure> {
        let dump = Dump::open(&self.file)?;
        let selected = dump.select(&self.filter)?;
        Destination::STDOUT.write(|out| {
            selected.render_to(out, |found, _: &mut (), out| match found {
                Found::Key(key) if as_json => write_object(&key, out),
                Found::Key(key) => write_row(&key, out),
                Found::Other(_) => Ok(()),
            })
        })?;
        Ok(Report::silent(Verdict::Sound))
    }

    fn takes_stdout(&self) -> bool {
        true
    }
}

/// The name comes last, so that its spaces shift no column.
fn write_row(key: &Key<'_, '_>, out: &mut Spill<'_>) -> Result<(), Stop> {
    let expiry = key.expires_at().map(time_text);
    Ok(writeln!(
        out,
        "{:<2} {:<6} {:>10} {:<24} {}",
        key.db(),
        key.kind().name(),
        key.size()?,
        expiry.as_deref().unwrap_or("-"),
        safe_text(key.name)
    )?)
}

fn write_object(key: &Key<'_, '_>, out: &mut Spill<'_>) -> Result<(), Stop> {
    let object = json!({
        "db": key.db(),
        "key": safe_text(key.name),
        "type": key.kind().name(),
        "size": key.size()?,
        "expires_at": key.expires_at(),
    });
    Ok(writeln!(out, "{object}")?)
}
