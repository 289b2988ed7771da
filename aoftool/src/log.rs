//! `aoftool log`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use holdfast_durable::Progress;
use holdfast_durable::offline::Aof;
use holdfast_durable::offline::timeline::{LeftOut, Step, Sweep, TimelineError, Window};
use holdfast_format::glob;
use holdfast_toolkit::{
    Destination, Failure, Report, Task, Verdict, counted, help_with, parse_time,
};

use crate::cut_off::reading;
use crate::input;
use crate::log_line::{Form, Lines};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(50);

/// List the commands with their positions and times, history included
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "aoftool log /var/lib/holdfast --command flushall,flushdb",
    "aoftool log /var/lib/holdfast --key 'user:42' --since '1h ago'",
    "aoftool log /var/lib/holdfast --since now --follow --json",
]))]
pub struct Log {
    /// A data folder, an appendonlydir, a manifest or a single file, in use or not
    path: PathBuf,
    /// Only commands that name a key like this, and those that flush or swap databases
    #[arg(long, value_name = "GLOB", alias = "match")]
    key: Vec<OsString>,
    /// Only these commands, by the names that they are logged under
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    command: Vec<String>,
    /// Only commands that reach these databases
    #[arg(long, value_name = "N", value_delimiter = ',')]
    db: Vec<usize>,
    /// Only from this time on: RFC 3339, a local date and time, a Unix time, or "10m ago"
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<i64>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<i64>,
    /// Go on listing commands as they are written
    #[arg(short, long, conflicts_with = "until")]
    follow: bool,
    /// Do not shorten long commands. JSON is never shortened
    #[arg(long)]
    full: bool,
}

enum Halt {
    Input(TimelineError),
    Output(io::Error),
}

impl From<TimelineError> for Halt {
    fn from(error: TimelineError) -> Self {
        Self::Input(error)
    }
}

/// Standard output holds only commands.
fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "aoftool: {text}");
}

impl Task for Log {
    fn run(&self, as_json: bool) -> Result<Report, Failure> {
        for (option, time) in [("--since", self.since), ("--until", self.until)] {
            time.inspect(|&time| remark(&reading(option, time)));
        }
        if (self.since.zip(self.until)).is_some_and(|(since, until)| since > until) {
            return Err(Failure::new("--since is later than --until"));
        }
        let aof = input::locate(&self.path)?;
        let form = match (as_json, self.full) {
            (true, _) => Form::Json,
            (_, true) => Form::Full,
            _ => Form::Short,
        };
        Destination::STDOUT.write(|out| {
            let mut listing = Listing {
                options: self,
                lines: Lines::new(form),
                out,
                listed: 0,
                untimed: 0,
                has_times: false,
            };
            listing.run(&aof).map(Report::silent)
        })
    }

    fn takes_stdout(&self) -> bool {
        true
    }
}

impl Log {
    fn window(&self) -> Window {
        Window {
            since_ms: self.since,
            until_ms: self.until,
        }
    }

    fn wants(&self, step: &Step<'_>) -> bool {
        if !self.command.is_empty() && !self.command.iter().any(|name| step.is(name.trim())) {
            return false;
        }
        if self.key.is_empty() && self.db.is_empty() {
            return true;
        }
        let has_db = |db| self.db.is_empty() || self.db.contains(&db);
        let has_key = |key: &[u8]| {
            let matches = |pattern: &OsString| glob::matches(pattern.as_encoded_bytes(), key);
            self.key.is_empty() || self.key.iter().any(matches)
        };
        match step.sweep() {
            Some(Sweep::FlushAll) => true,
            Some(Sweep::Flush(db)) => has_db(db),
            Some(Sweep::Swap(one, other)) => has_db(one) || has_db(other),
            None if self.key.is_empty() && has_db(step.db) => true,
            None if step.keys().any(|(db, key, _)| has_db(db) && has_key(key)) => true,
            // The keys of a module's command are unknown, and nearly always come first.
            None => {
                !step.is_known()
                    && has_db(step.db)
                    && step.argv.get(1).is_some_and(|key| has_key(key))
            }
        }
    }
}

struct Listing<'a> {
    options: &'a Log,
    lines: Lines,
    out: &'a mut (dyn Write + Send),
    listed: u64,
    /// Commands that were left out only because the log does not say when they were written.
    untimed: u64,
    has_times: bool,
}

impl Listing<'_> {
    fn run(&mut self, aof: &Aof) -> Result<Verdict, Failure> {
        let Log { path, follow, .. } = self.options;
        let failure = |halt| match halt {
            Halt::Input(error) => input::timeline_failure(path, error),
            Halt::Output(error) => error.into(),
        };
        let (timeline, progress) = (input::timeline(path, aof)?, Progress::default());
        let listed = timeline.list(aof, self.options.window(), &progress, |steps| {
            self.take(steps)
        });
        self.out.flush()?;
        let (mut follower, left_out) = listed.map_err(failure)?;
        for why in &left_out {
            remark(&format!("warning: {why}"));
        }
        if self.untimed > 0 && !self.has_times {
            let cause = "--since and --until need times, and this log has none (a stock server \
                         writes them only with aof-timestamp-enabled yes)";
            return Err(Failure::about(path, cause));
        } else if self.untimed > 0 {
            let count = counted(self.untimed, "command");
            remark(&format!("warning: left out {count} with no time"));
        }
        if *follow {
            loop {
                thread::sleep(FOLLOW_INTERVAL);
                let outcome = follower.catch_up(|steps| self.take(steps));
                self.out.flush()?;
                outcome.map_err(failure)?;
            }
        }
        if self.listed == 0 {
            let reach = input::reach_lines(&input::timeline(path, aof)?.reach());
            remark(&format!("no command matches{reach}"));
        }
        let is_damaged = (left_out.iter()).any(|why| matches!(why, LeftOut::Damaged(_)));
        Ok(if is_damaged {
            Verdict::Damaged
        } else {
            Verdict::Sound
        })
    }

    fn take(&mut self, steps: &[Step<'_>]) -> Result<(), Halt> {
        let window = self.options.window();
        for step in steps {
            let is_in_time = window.holds(step);
            self.has_times |= step.time_ms.is_some();
            if step.follows_break && is_in_time != Some(false) {
                self.out.flush().map_err(Halt::Output)?;
                remark(&format!(
                    "warning: the log has a break before {}",
                    step.position
                ));
            }
            if is_in_time == Some(false) || !self.options.wants(step) {
                continue;
            }
            if is_in_time.is_none() {
                self.untimed += 1;
            } else {
                self.listed += 1;
                self.lines.write(step, self.out).map_err(Halt::Output)?;
            }
        }
        Ok(())
    }
}
