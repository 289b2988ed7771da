//! Holdfast: a Redis-compatible server built around durability.

mod acl;
mod clients;
mod clock;
mod config;
mod diagnostics;
mod event_loop;
mod execute;
mod host;
mod key_counts;
mod memory;
mod messaging;
mod net;
mod process;
mod replication;
mod startup;
mod stats;
mod storage;

use std::io::{self, Write};
use std::process::ExitCode;

pub use acl::Users;
pub use config::{Change, Config, Known, Loaded, SETTINGS, Setting};

/// Why the server could not start, or could not go on.
type Fatal = Box<dyn std::error::Error + Send + Sync>;

/// Does what the command line says.
pub fn run() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let text = match arguments.first().and_then(|first| first.to_str()) {
        Some("-h" | "--help") => config::help(),
        Some("-v" | "--version") => format!("holdfast {}\n", env!("CARGO_PKG_VERSION")),
        _ => return serve(arguments),
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => fail(&error),
        _ => ExitCode::SUCCESS,
    }
}

fn serve(arguments: Vec<std::ffi::OsString>) -> ExitCode {
    let loaded = match config::Loaded::from_arguments(arguments) {
        Ok(loaded) => loaded,
        Err(error) => return fail(&error),
    };
    let logs_to_file = loaded.config.log_file.is_some();
    let Err(error) = startup::run(loaded) else {
        return ExitCode::SUCCESS;
    };
    if logs_to_file {
        tracing::error!("{error}");
    }
    fail(&*error)
}

fn fail(error: &dyn std::error::Error) -> ExitCode {
    // If standard error has gone too, the exit code still tells.
    let _ = writeln!(io::stderr(), "holdfast: {error}");
    ExitCode::FAILURE
}
