//! `aoftool replay`.
//!
//! The log runs here, and only its outcome is sent. A live server would expire keys that later
//! commands go on to use, and a logged FLUSHALL or SWAPDB would reach data that is not the log's.

use std::path::PathBuf;

use holdfast_toolkit::remote::{Connection, Sending};
use holdfast_toolkit::{Failure, Report, Task, help_with};

use crate::cut_off::CutOffOptions;
use crate::source::Input;

/// Send what the base and the commands come to, to a running Redis-compatible server
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "aoftool replay /var/lib/holdfast --to redis://localhost:6380",
    "aoftool replay /var/lib/holdfast --before 7:52311 --match 'user:*' --on-conflict skip --to redis://localhost",
]))]
pub struct Replay {
    /// A data folder, an appendonlydir, a manifest, a single AOF or RDB file, or - for a pipe
    path: PathBuf,
    #[command(flatten)]
    sending: Sending,
    #[command(flatten)]
    cut_off: CutOffOptions,
}

impl Task for Replay {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let (path, sending) = (&self.path, &self.sending);
        let address = sending.server.address()?;
        let input = Input::open(path)?;
        // A wrong address or password is told before a long replay, which a connection might not outlast.
        Connection::open(&address, sending.server.timeout())?;
        let (source, remarks) = input.load(path, &self.cut_off, &sending.filter)?;
        let (dump, filter) = source.into_dump(path, &sending.filter)?;
        Ok(remarks.add_to(sending.send(&dump, &filter, &address)?))
    }
}
