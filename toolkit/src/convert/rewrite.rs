//! A conversion as a command: its options, and the way from inputs to a report.

use std::path::{Path, PathBuf};

use super::{Conversion, Plan, Reporter};
use crate::dump::Dump;
use crate::{Content, Destination, Failure, Filter, Report, is_pipe_name};

/// The options of every command that makes one file of its inputs.
#[derive(clap::Args)]
pub struct Rewrite {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// Replace OUT if it exists
    #[arg(long)]
    pub force: bool,
    /// Put the output inside an LZ4 frame, which a stock server needs `lz4 -d` to undo
    #[arg(long, value_name = "HOW", value_parser = ["lz4"], ignore_case = true)]
    pub compress: Option<String>,
    #[command(flatten)]
    pub conversion: Conversion,
    #[command(flatten)]
    pub filter: Filter,
}

impl Rewrite {
    /// Makes one RDB of `files`.
    pub fn run(
        &self,
        files: &[PathBuf],
        open: impl Fn(&Path) -> Result<Dump, Failure>,
        as_json: bool,
    ) -> Result<Report, Failure> {
        if files.iter().filter(|file| is_pipe_name(file)).count() > 1 {
            return Err(Failure::new("standard input can be read only once"));
        }
        let destination = self.destination(files)?;
        let dumps = files.iter().map(|file| open(file));
        let dumps = dumps.collect::<Result<Vec<_>, _>>()?;
        let plan = Plan::new(&dumps, &self.filter, &self.conversion)?;
        let reporter = self.reporter(files);
        if plan.is_refused() {
            return reporter.refusal(&plan.outcome, as_json);
        }
        destination.write(|out| plan.write(out, self.compress.is_some()))?;
        Ok(reporter.report(&plan.outcome, &plan.outcome.target.version().to_string()))
    }

    pub fn destination(&self, inputs: &[PathBuf]) -> Result<Destination, Failure> {
        Destination::new(&self.output, self.force, inputs, Content::Binary)
    }

    pub fn reporter<'a>(&'a self, files: &'a [PathBuf]) -> Reporter<'a> {
        Reporter {
            files,
            output: &self.output,
            conversion: &self.conversion,
        }
    }

    pub fn takes_stdout(&self) -> bool {
        is_pipe_name(&self.output)
    }
}
