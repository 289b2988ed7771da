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
mod preflight;
mod process;
mod replication;
mod startup;
mod stats;
mod storage;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

pub use acl::Users;
pub use config::{Change, Config, Known, Loaded, SETTINGS, Setting};

use process::daemon::{self, Side};
use process::logging::printable;
use process::supervisor::Supervisor;

/// Why the server could not start, or could not go on.
type Fatal = Box<dyn std::error::Error + Send + Sync>;

/// Does what the command line says.
pub fn run() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let mut masker = config::Masker::default();
    process::title::overwrite_arguments(|argument| masker.mask(argument));
    dispatch(arguments).unwrap_or_else(|error| fail(&*error))
}

fn dispatch(mut arguments: Vec<OsString>) -> Result<ExitCode, Fatal> {
    let check = arguments.iter().position(|it| it == "--check-config");
    let text = match (arguments.first().and_then(|first| first.to_str()), check) {
        (Some("-h"), _) => config::help(),
        _ if arguments.iter().any(|it| it == "--help") => config::help(),
        (Some("-v" | "--version"), _) => format!("holdfast {}\n", env!("CARGO_PKG_VERSION")),
        (_, Some(at)) => {
            arguments.remove(at);
            preflight::check(Loaded::from_arguments(arguments)?)?;
            "The configuration is sound.\n".into()
        }
        (_, None) => return serve(Loaded::from_arguments(arguments)?),
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn serve(loaded: Loaded) -> Result<ExitCode, Fatal> {
    let config = &loaded.config;
    let supervisor = match Supervisor::find(config) {
        Some(systemd) => systemd,
        None if !config.daemonizes => Supervisor::Nobody,
        None => match daemon::split().map_err(process::cannot("go into the background"))? {
            Side::Parent(parent) => return Ok(parent.wait()?),
            Side::Daemon(daemon) => Supervisor::Parent(daemon),
        },
    };
    let logs_elsewhere = config.log_file.is_some() || config.uses_syslog;
    startup::run(loaded, supervisor).inspect_err(|error| {
        for line in error.to_string().lines().filter(|_| logs_elsewhere) {
            tracing::error!("{line}");
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn fail(error: &dyn std::error::Error) -> ExitCode {
    let lines: Vec<_> = error.to_string().lines().map(printable).collect();
    // If standard error has gone too, the exit code still tells.
    let _ = writeln!(io::stderr(), "holdfast: {}", lines.join("\n"));
    ExitCode::FAILURE
}
