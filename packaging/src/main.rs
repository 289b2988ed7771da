//! Writes the packaged files that follow from the server's table of settings.

mod command_line;
mod sample_config;

use std::path::PathBuf;
use std::{fs, io};

use clap::Parser;

/// Writes the server's sample configuration, man page and completions.
#[derive(Parser)]
struct Options {
    /// The root of the package's tree
    root: PathBuf,
}

fn main() -> io::Result<()> {
    let root = Options::parse().root;
    holdfast_toolkit::write_manuals(command_line::command(), &root.join("usr/share"))?;
    let folder = root.join("etc/holdfast");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("holdfast.conf"), sample_config::text())
}
