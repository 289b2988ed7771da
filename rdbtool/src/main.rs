//! The `rdbtool` command line.

mod census;
mod convert;
mod diff;
mod export;
mod get;
mod import;
mod info;
mod keys;
mod memory;
mod replay;
mod salvage;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use holdfast_toolkit::{Manuals, OutputOptions, Task, help_with};

/// Inspects, checks, converts, compares and salvages RDB files written by Redis 2.x to 8.8, Valkey
/// and Holdfast. It never changes them. FILE may be inside LZ4, and - is a pipe.
#[derive(Parser)]
#[command(version, propagate_version = true, after_help = help_with(&[
    "rdbtool info dump.rdb",
    "rdbtool keys dump.rdb --match 'session:*' --min-size 1MB",
    "rdbtool verify --json backup.rdb.lz4 | jq .keys",
    "rdbtool convert dump.rdb -o valkey.rdb --target valkey-9",
    "rdbtool salvage dump.rdb -o salvaged.rdb",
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
    Keys(keys::Keys),
    Get(get::Get),
    Export(export::Export),
    Import(import::Import),
    Convert(convert::Convert),
    Diff(diff::Diff),
    Memory(memory::Memory),
    Salvage(salvage::Salvage),
    Replay(replay::Replay),
    Manuals(Manuals<Cli>),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let task: &dyn Task = match &cli.command {
        Command::Info(task) => task,
        Command::Verify(task) => task,
        Command::Keys(task) => task,
        Command::Get(task) => task,
        Command::Export(task) => task,
        Command::Import(task) => task,
        Command::Convert(task) => task,
        Command::Diff(task) => task,
        Command::Memory(task) => task,
        Command::Salvage(task) => task,
        Command::Replay(task) => task,
        Command::Manuals(task) => task,
    };
    cli.output.run("rdbtool", task)
}
