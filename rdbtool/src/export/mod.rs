//! `rdbtool export`.

mod csv;
pub mod json;
pub mod json_text;
pub mod stream;

use std::path::PathBuf;

use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::{
    Content, Destination, Failure, Filter, Report, Task, Verdict, help_with, is_pipe_name,
};

/// Write keys in a format that other programs read
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool export dump.rdb -o dump.jsonl",
    "rdbtool export dump.rdb --type hash --match 'user:*' | jq -r .value.email",
    "rdbtool export dump.rdb --format csv --min-size 10kB -o large.csv",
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
}

impl Format {
    fn content(self) -> Content {
        match self {
            Self::Json | Self::Csv => Content::Text,
        }
    }
}

impl Task for Export {
    fn run(&self, _as_json: bool) -> Result<Report, Failure> {
        let content = self.format.content();
        let destination = Destination::new(&self.output, self.force, &[&self.file], content)?;
        let dump = Dump::open(&self.file)?;
        let selected = dump.select(&self.filter)?;
        destination.write(|out| match self.format {
            Format::Json => json::export(&selected, out),
            Format::Csv => csv::export(&selected, out),
        })?;
        Ok(Report::silent(Verdict::Done))
    }

    fn takes_stdout(&self) -> bool {
        is_pipe_name(&self.output)
    }
}
