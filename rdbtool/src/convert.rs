//! `rdbtool convert`.

use std::path::PathBuf;

use holdfast_toolkit::convert::Rewrite;
use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::{Failure, Report, Task, help_with};

/// Rewrite files for another server or version, and merge, filter or rename on the way
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool convert redis8.rdb -o dump.rdb --target valkey-9",
    "rdbtool convert shard-*.rdb -o all.rdb --on-conflict last",
    "rdbtool convert dump.rdb -o staging.rdb --db 3 --map-db 3=0 --rename prod:=staging:",
    "rdbtool convert dump.rdb -o - --compress lz4 --not-expired | ssh backup 'cat > dump.rdb.lz4'",
]))]
pub struct Convert {
    /// RDB files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    rewrite: Rewrite,
}

impl Task for Convert {
    fn run(&self, as_json: bool) -> Result<Report, Failure> {
        self.rewrite.run(&self.files, Dump::open, as_json)
    }

    fn takes_stdout(&self) -> bool {
        self.rewrite.takes_stdout()
    }
}
