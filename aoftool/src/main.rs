//! The `aoftool` command line.

mod backup;
mod convert;
mod cut_off;
mod damage;
mod data_folder;
mod info;
mod input;
mod log;
mod log_line;
mod repair;
mod replay;
mod restore;
mod source;
mod state;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use holdfast_heap as _;
use holdfast_toolkit::{Manuals, OutputOptions, Task, help_with};

/// Inspects, backs up, rewinds and repairs append-only files written by Redis, Valkey and Holdfast. It never changes them.
#[derive(Parser)]
#[command(version, propagate_version = true, after_help = help_with(&[
    "aoftool verify /var/lib/holdfast",
    "aoftool repair /var/lib/holdfast --skip-damaged -o /var/lib/repaired",
]))]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: OutputOptions,
}

#[derive(Subcommand)]
enum Command {
    Info(info::Info),
    Verify(verify::Verify),
    Backup(backup::Backup),
    Log(log::Log),
    Restore(Box<restore::Restore>),
    Repair(repair::Repair),
    Convert(convert::Convert),
    Replay(replay::Replay),
    Manuals(Manuals<Cli>),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let task: &dyn Task = match &cli.command {
        Command::Info(task) => task,
        Command::Verify(task) => task,
        Command::Backup(task) => task,
        Command::Log(task) => task,
        Command::Restore(task) => &**task,
        Command::Repair(task) => task,
        Command::Convert(task) => task,
        Command::Replay(task) => task,
        Command::Manuals(task) => task,
    };
    cli.output.run("aoftool", task)
}
