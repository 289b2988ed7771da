//! `rdbtool replay`.

use std::path::PathBuf;

use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::remote::Sending;
use holdfast_toolkit::{Failure, Report, Task, help_with};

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
    sending: Sending,
}

impl Task for Replay {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let address = self.sending.server.address()?;
        let dump = Dump::open(&self.file)?;
        self.sending.send(&dump, &self.sending.filter, &address)
    }
}
