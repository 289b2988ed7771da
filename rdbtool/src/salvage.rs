//! `rdbtool salvage`.

use std::path::PathBuf;

use holdfast_durable::offline::{Account, Salvaged};
use holdfast_toolkit::dump::{DamagedDump, starts_like_a_log};
use holdfast_toolkit::{
    Content, Destination, Failure, Filter, Report, Task, Verdict, add_account, counted,
    help_with_statuses, is_pipe_name, json, safe_path, shell_word,
};

/// Copy every intact key of a truncated or damaged file into a new one
#[derive(clap::Args)]
#[command(after_help = help_with_statuses(
    &[
        "rdbtool salvage dump.rdb -o salvaged.rdb",
        "rdbtool salvage backup.rdb.lz4 --match 'order:*' -o - | rdbtool keys -",
    ],
    "0 the input was sound; 1 it was damaged, and OUT has what is intact; 2 could not run",
))]
pub struct Salvage {
    /// An RDB file
    file: PathBuf,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Task for Salvage {
    fn run(&self, _: bool) -> Result<Report, Failure> {
        let destination =
            Destination::new(&self.output, self.force, &[&self.file], Content::Binary)?;
        let dump = DamagedDump::open(&self.file)?;
        let (salvaged, account) = destination.write(|out| dump.salvage(&self.filter, out))?;
        Ok(self.report(&salvaged, &account, dump.trailing(&salvaged)))
    }

    fn takes_stdout(&self) -> bool {
        is_pipe_name(&self.output)
    }
}

impl Salvage {
    fn report(&self, salvaged: &Salvaged, account: &Account, trailing: &[u8]) -> Report {
        let (file, output) = (safe_path(&self.file), safe_path(&self.output));
        let verdict = match salvaged.damaged {
            true => Verdict::Salvaged,
            false => Verdict::Sound,
        };
        let mut report = Report {
            verdict,
            lines: vec![
                format!("{file}: {}", verdict.name()),
                format!(
                    "  wrote {output}: {}, {} that no checksum vouches for",
                    counted(salvaged.keys, "key"),
                    salvaged.unvouched_keys
                ),
            ],
            json: json!({
                "file": file,
                "output": output,
                "keys": salvaged.keys,
                "unvouched_keys": salvaged.unvouched_keys,
                "trailing_bytes": trailing.len(),
            }),
        };
        add_account(&mut report, account);
        if starts_like_a_log(trailing) {
            report.lines.push(format!(
                "  warning: commands follow the RDB, and were left out; `aoftool repair {}` keeps them",
                shell_word(&self.file)
            ));
        } else if !trailing.is_empty() {
            let bytes = counted(trailing.len() as u64, "byte");
            (report.lines).push(format!("  warning: {bytes} after the end were left out"));
        }
        report
    }
}
