//! `rdbtool memory`.
//!
//! A first pass samples the keys' names, from which the tree of prefixes is chosen. A second
//! estimates every key and counts it into that tree.

mod findings;
mod ledger;
mod page;
mod sample;
mod segments;
mod shape;
mod text;

use std::ffi::OsString;
use std::path::PathBuf;

use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::{
    Content, Destination, Failure, Filter, Report, Task, Verdict, help_with, is_pipe_name, json,
    safe_path,
};

use self::findings::Findings;
use self::ledger::Ledger;
use self::segments::Separators;
use self::shape::Shape;

/// Estimate the memory that the keys would take in Holdfast: by prefix, type and expiry, and the
/// largest keys
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool memory dump.rdb --top 50 --html report.html",
    "rdbtool memory dump.rdb --separator / --separator . --db 0 --not-expired",
    "rdbtool memory --json dump.rdb --match 'session:*' | jq .bytes",
]))]
pub struct Memory {
    /// An RDB file
    file: PathBuf,
    /// How many of the largest keys to list
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(..=10_000))]
    top: u32,
    /// What divides a key's name into prefixes. It may be repeated
    #[arg(
        long,
        value_name = "TEXT",
        default_value = ":",
        allow_hyphen_values = true
    )]
    separator: Vec<OsString>,
    /// Also write the report as one offline page, with a treemap
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(long, requires = "html")]
    force: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Task for Memory {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let destination = (self.html.as_ref())
            .map(|path| Destination::new(path, self.force, &[&self.file], Content::Text))
            .transpose()?;
        let separators = self.separator.iter().cloned();
        let separators = Separators::new(separators.map(OsString::into_encoded_bytes).collect());
        let dump = Dump::open(&self.file)?;
        let selected = dump.select(&self.filter)?;

        let sample = sample::sample(&selected)?;
        let shape = Shape::learn(&sample, &separators);
        let ledger = Ledger::of(&selected, &shape, self.top as usize)?;
        let findings = Findings::new(&selected, &shape, &ledger)?;

        let (mut lines, json) = (text::lines(&findings), json!(findings));
        if let Some((destination, path)) = destination.zip(self.html.as_ref()) {
            destination.write(|out| Ok(page::write(findings, out)?))?;
            if !is_pipe_name(path) {
                lines.extend([String::new(), format!("wrote {}", safe_path(path))]);
            }
        }
        Ok(Report {
            verdict: Verdict::Sound,
            lines,
            json,
        })
    }

    fn takes_stdout(&self) -> bool {
        self.html.as_deref().is_some_and(is_pipe_name)
    }
}
