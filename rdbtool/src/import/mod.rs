//! `rdbtool import`.

mod collection;
mod json;
mod record;
mod stage;
mod stream;

use std::path::PathBuf;
use std::slice;

use holdfast_toolkit::convert::Rewrite;
use holdfast_toolkit::{Failure, Report, Task, help_with};

/// Make an RDB of the JSON Lines that `export` writes
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool import dump.jsonl -o dump.rdb",
    "rdbtool import dump.jsonl -o dump.rdb --target valkey-9 --not-expired",
    "rdbtool export dump.rdb | jq -c 'del(.expires_at)' | rdbtool import - -o kept.rdb",
]))]
pub struct Import {
    /// A file of JSON Lines
    file: PathBuf,
    #[command(flatten)]
    rewrite: Rewrite,
}

impl Task for Import {
    fn run(&self, as_json: bool) -> Result<Report, Failure> {
        let files = slice::from_ref(&self.file);
        self.rewrite.run(files, stage::stage, as_json)
    }

    fn takes_stdout(&self) -> bool {
        self.rewrite.takes_stdout()
    }
}
