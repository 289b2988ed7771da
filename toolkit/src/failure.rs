//! Why a command stopped before its end.

use std::fmt::Display;
use std::io;
use std::path::Path;

use holdfast_durable::offline::OutputError;
use holdfast_format::rdb::{self, Cause};
use serde_json::json;

use crate::{Report, Verdict, safe_path, safe_text};

#[derive(Clone, Debug)]
pub enum Failure {
    /// No verdict could be reached.
    CouldNotRun(String),
    /// An input turned out to be damaged.
    Damaged(Box<Report>),
    /// Whoever reads the output has seen all that they want.
    ClosedPipe,
}

impl Failure {
    pub fn new(cause: impl Display) -> Self {
        Self::CouldNotRun(cause.to_string())
    }

    pub fn about(path: &Path, cause: impl Display) -> Self {
        Self::new(format_args!("{}: {cause}", safe_path(path)))
    }

    /// What an error from the RDB at `path` means to the user.
    pub fn in_rdb(path: &Path, error: &rdb::Error) -> Self {
        if let Cause::UnsupportedVersion(_) = error.cause {
            return Self::about(path, &error.cause);
        }
        Self::Damaged(Box::new(Report {
            verdict: Verdict::Damaged,
            lines: vec![format!("{}: damaged {error}", safe_path(path))],
            json: json!({
                "file": safe_path(path),
                "offset": error.offset,
                "key": error.key.as_deref().map(safe_text),
                "cause": error.cause.to_string(),
            }),
        }))
    }
}

/// For errors in writing the output, which is why `?` is no way to report any other.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::new(format_args!("cannot write the output: {error}")),
        }
    }
}

impl From<OutputError> for Failure {
    fn from(error: OutputError) -> Self {
        Self::new(error)
    }
}
