//! `rdbtool export`.

mod csv;
pub mod json;
mod stream;

use std::path::PathBuf;

use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::rebuild::write_commands;
use holdfast_toolkit::remote::report_of;
use holdfast_toolkit::{
    Content, Destination, Failure, Filter, Report, Task, Verdict, help_with, is_pipe_name,
    safe_path,
};

/// Write keys in a format that other programs read
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool export dump.rdb -o dump.jsonl",
    "rdbtool export dump.rdb --type hash --match 'user:*' | jq -r .value.email",
    "rdbtool export dump.rdb --format csv --min-size 10kB -o large.csv",
    "rdbtool export dump.rdb --format resp | redis-cli --pipe",
]))]
pub struct Export {
    /// An RDB file
    file: PathBuf,
    /// What to write
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Where to write it
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// JSON Lines, which `import` turns back into an RDB
    #[default]
    #[value(alias = "jsonl")]
    Json,
    /// A row for each key, with its size but not its value
    Csv,
    /// Commands for `redis-cli --pipe`, which replace keys of the same names
    Resp,
}

impl Format {
    fn content(self) -> Content {
        match self {
            Self::Json | Self::Csv => Content::Text,
            Self::Resp => Content::Binary,
        }
    }
}

impl Task for Export {
    fn run(&self, _as_json: bool) -> Result<Report, Failure> {
        let content = self.format.content();
        let destination = Destination::new(&self.output, self.force, &[&self.file], content)?;
        let dump = Dump::open(&self.file)?;
        let selected = dump.select(&self.filter)?;
        let silent = |()| Report::silent(Verdict::Done);
        let heading = format!("{}: written as commands", safe_path(&self.file));
        destination.write(|out| match self.format {
            Format::Json => json::export(&selected, out).map(silent),
            Format::Csv => csv::export(&selected, out).map(silent),
            Format::Resp => {
                write_commands(&selected, out).map(|survey| report_of(&survey, &heading))
            }
        })
    }

    fn takes_stdout(&self) -> bool {
        is_pipe_name(&self.output)
    }
}
