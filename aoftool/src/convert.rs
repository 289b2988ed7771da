//! `aoftool convert`.
//!
//! An AOF is written without frames or annotations, so that a server of any age loads it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::slice;

use holdfast_durable::snapshot::{Compression, write_commands, write_expiry_commands};
use holdfast_format::resp::write_command;
use holdfast_store::hash::Hash;
use holdfast_store::{Dict, Store};
use holdfast_toolkit::convert::{Outcome, Plan, Rewrite};
use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::rebuild::{Abilities, OnConflict, Rebuilder};
use holdfast_toolkit::{Destination, Failure, Filter, Report, Target, Task, help_with, spool};

use crate::cut_off::CutOffOptions;
use crate::source::{Input, Source};
use crate::state::State;

/// Compact a log, or an RDB, into one file for any server
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "aoftool convert /var/lib/holdfast --to rdb -o dump.rdb",
    "aoftool convert /var/lib/holdfast --until '1h ago' --to aof --target redis-6.2 -o appendonly.aof",
    "ssh db1 cat dump.rdb.lz4 | aoftool convert - --to hybrid -o appendonly.aof",
]))]
pub struct Convert {
    /// A data folder, an appendonlydir, a manifest, a single AOF or RDB file, or - for a pipe
    path: PathBuf,
    /// The kind of file to write
    #[arg(long, value_name = "FORM", ignore_case = true)]
    to: Form,
    #[command(flatten)]
    rewrite: Rewrite,
    #[command(flatten)]
    cut_off: CutOffOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    /// A snapshot, to load as dump.rdb
    Rdb,
    /// Commands alone, to load as appendonly.aof
    Aof,
    /// An AOF that starts with an RDB, to load as appendonly.aof
    Hybrid,
}

impl Task for Convert {
    fn run(&self, as_json: bool) -> Result<Report, Failure> {
        let (path, rewrite) = (&self.path, &self.rewrite);
        if rewrite.compress.is_some() && self.to != Form::Rdb {
            return Err(Failure::new(
                "--compress goes only with --to rdb, since stock servers load no AOF inside LZ4",
            ));
        }
        let input = Input::open(path)?;
        let destination = rewrite.destination(&[input.place()])?;
        let (source, remarks) = input.load(path, &self.cut_off, &rewrite.filter)?;
        let report = if let Source::Log(state) = &source
            && let Some(target) = self.suited_target(&state.store)
        {
            destination.write(|out| Ok(self.write_state(state, out)?))?;
            // In a hybrid, field expiry is among the commands.
            let rdb_for = match self.to {
                Form::Rdb => target,
                Form::Aof | Form::Hybrid => Target::Redis72,
            };
            self.report(
                &Outcome::whole(target, state.store.key_count() as u64),
                rdb_for,
            )
        } else {
            let (dump, filter) = source.into_dump(path, &rewrite.filter)?;
            self.convert(dump, &filter, &destination, as_json)?
        };
        Ok(remarks.add_to(report))
    }

    fn takes_stdout(&self) -> bool {
        self.rewrite.takes_stdout()
    }
}

impl Convert {
    /// The target for which the engine's own way of writing `store` is what was asked for, if any.
    fn suited_target(&self, store: &Store) -> Option<Target> {
        let conversion = &self.rewrite.conversion;
        let hashes = store.dicts().iter().flat_map(Dict::with_field_expiry);
        let latest = (hashes.filter_map(|entry| entry.get()))
            .flat_map(|hash: &Hash| hash.records().filter_map(|(_, at)| at))
            .max();
        let target = match latest {
            None => Target::Redis72,
            Some(at) if at <= Target::LATEST_REDIS_FIELD_EXPIRY => Target::Redis74,
            Some(_) => return None,
        };
        // Commands carry field expiry to both families, but no version of RDB does.
        let is_foreign =
            |wanted| wanted == Target::Valkey9 && target == Target::Redis74 && self.to == Form::Rdb;
        let suits = conversion
            .target
            .is_none_or(|wanted| wanted >= target && !is_foreign(wanted))
            && conversion.renames.is_empty()
            && store.streams_are_portable();
        suits.then_some(target)
    }

    fn write_state(&self, state: &State, out: &mut (dyn Write + Send)) -> io::Result<()> {
        match self.to {
            Form::Rdb => {
                let lz4 = self.rewrite.compress.as_ref().map(|_| Compression::Lz4);
                state.write_rdb(out, lz4.unwrap_or(Compression::Lzf), false)
            }
            Form::Hybrid => {
                state.write_rdb(out, Compression::Lzf, true)?;
                begin_commands(out)?;
                write_expiry_commands(&state.store, |_, commands| out.write_all(commands))
            }
            Form::Aof => {
                begin_commands(out)?;
                write_commands(&state.store, |_, commands| out.write_all(commands))
            }
        }
    }

    fn convert(
        &self,
        dump: Dump,
        filter: &Filter,
        destination: &Destination,
        as_json: bool,
    ) -> Result<Report, Failure> {
        let rewrite = &self.rewrite;
        let mut plan = Plan::new(slice::from_ref(&dump), filter, &rewrite.conversion)?;
        if self.to == Form::Aof {
            plan.restrict_to_commands();
        }
        if plan.is_refused() {
            let reporter = rewrite.reporter(slice::from_ref(&self.path));
            return reporter.refusal(&plan.outcome, as_json);
        }
        match self.to {
            Form::Rdb => destination.write(|out| plan.write(out, rewrite.compress.is_some()))?,
            Form::Hybrid => destination.write(|out| {
                plan.write(out, false)?;
                Ok(begin_commands(out)?)
            })?,
            Form::Aof => destination.write(|out| self.write_as_commands(&plan, out))?,
        }
        Ok(self.report(&plan.outcome, plan.outcome.target))
    }

    fn write_as_commands(
        &self,
        plan: &Plan<'_>,
        out: &mut (dyn Write + Send),
    ) -> Result<(), Failure> {
        let converted = Dump::of(&self.path, spool(|file| plan.write(file, false))?)?;
        let everything = Filter::default();
        let rebuilder = Rebuilder {
            abilities: Abilities::loading(plan.outcome.target),
            on_conflict: OnConflict::Replace,
            into_db: None,
            // Whether to keep what has expired is for the filters to say.
            now_ms: i64::MIN,
        };
        begin_commands(out)?;
        rebuilder.write_all(&converted.select(&everything)?, out)
    }

    fn report(&self, outcome: &Outcome, rdb_for: Target) -> Report {
        let version = rdb_for.version();
        let format = match self.to {
            Form::Rdb => version.to_string(),
            Form::Aof => "commands".into(),
            Form::Hybrid => format!("{version} and commands"),
        };
        (self.rewrite.reporter(slice::from_ref(&self.path))).report(outcome, &format)
    }
}

/// With one command, a file is plainly an AOF, whatever its name and however little it holds.
fn begin_commands(out: &mut dyn Write) -> io::Result<()> {
    let mut command = Vec::new();
    write_command(&mut command, &["SELECT", "0"]);
    out.write_all(&command)
}
