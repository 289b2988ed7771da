//! Where a command's one output file goes: to a path, whole or not at all, or down a pipe.

use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use holdfast_durable::disk::OsDisk;
use holdfast_durable::offline::Output;
use nix::fcntl::{FcntlArg, fcntl};

use crate::{Failure, is_pipe_name};

const BUFFER_BYTES: usize = 128 << 10;
/// The most that Linux grants by default. A smaller pipe has its two ends take turns.
const PIPE_BYTES: i32 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Every control character in it is escaped.
    Text,
    /// It holds users' bytes as they are, so it never goes to a terminal.
    Binary,
}

pub struct Destination(Place);

enum Place {
    Stdout,
    /// A named pipe or a device, which a rename would replace.
    Special(PathBuf),
    File(Output),
}

impl Destination {
    pub const STDOUT: Self = Self(Place::Stdout);

    /// Fails now if `path` is one of `inputs`, or would be replaced without `force`.
    pub fn new(
        path: &Path,
        force: bool,
        inputs: &[impl AsRef<Path>],
        content: Content,
    ) -> Result<Self, Failure> {
        if is_pipe_name(path) {
            if content == Content::Binary && io::stdout().is_terminal() {
                return Err(Failure::new("this output is not text: pipe it, or give -o"));
            }
            return Ok(Self::STDOUT);
        }
        if fs::metadata(path).is_ok_and(|found| found.is_dir()) {
            return Err(Failure::about(path, "this is a folder"));
        }
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return Ok(Self(Place::Special(path.to_owned())));
        }
        let output = Output::new(Arc::new(OsDisk), path, inputs, force)?;
        output.replaces()?;
        Ok(Self(Place::File(output)))
    }

    /// A file gets its name only if `fill` succeeds.
    pub fn write<T>(
        &self,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        match &self.0 {
            Place::Stdout => {
                // Only a matter of speed, and it fails on anything but a pipe.
                let _ = fcntl(io::stdout(), FcntlArg::F_SETPIPE_SZ(PIPE_BYTES));
                buffered(io::stdout(), fill)
            }
            Place::Special(path) => {
                let opened = OpenOptions::new().write(true).open(path);
                buffered(opened.map_err(|error| Failure::about(path, error))?, fill)
            }
            Place::File(output) => output.write_file(|draft| buffered(draft.writer(), fill)),
        }
    }
}

fn buffered<T>(
    out: impl Write + Send,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    let outcome = fill(&mut out)?;
    out.flush()?;
    Ok(outcome)
}
