//! Reads the commands of a run of files, with what the log implies about each.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_commands::{Access, CommandError, table};
use holdfast_format::aof::{Batch, Reader, Tail};
use holdfast_format::manifest::Listed;
use holdfast_format::number::parse_i64;

use super::{Part, Position, TimelineError};
use crate::files::base_id;
use crate::offline::DATABASES;
use crate::recovery::{
    Damage, DamageCause, FileReport, Progress, check_link, check_whole, for_each_batch,
    lacks_announced_frames,
};

/// One command. SELECT, MULTI and EXEC are no steps: they show in `db` and `transaction`.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    pub position: Position,
    /// That of its frame, or of the last `#TS:` line. A transaction has one time.
    pub time_ms: Option<i64>,
    /// Whether a stock server started its file, so that its time is a whole second.
    pub is_stock: bool,
    pub db: usize,
    /// Where its MULTI is. A script's effects are a transaction too.
    pub transaction: Option<Position>,
    /// Whether it is part of a base in the form of commands, and so nothing that a client did.
    pub in_snapshot: bool,
    /// Whether changes are missing between the step before and this one.
    pub follows_break: bool,
    pub argv: &'a [&'a [u8]],
}

/// What a command does to whole databases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sweep {
    FlushAll,
    Flush(usize),
    Swap(usize, usize),
}

impl<'a> Step<'a> {
    pub fn is(&self, name: &str) -> bool {
        self.argv[0].eq_ignore_ascii_case(name.as_bytes())
    }

    /// Whether Holdfast has this command.
    pub fn is_known(&self) -> bool {
        table::resolve(self.argv).is_ok()
    }

    /// The latest that it can have been written. A stock server's time stands for its whole second.
    pub fn latest_ms(&self) -> Option<i64> {
        Some(
            self.time_ms?
                .saturating_add(if self.is_stock { 999 } else { 0 }),
        )
    }

    /// Divides steps into transactions and lone commands.
    pub fn units(steps: &[Self]) -> impl Iterator<Item = &[Self]> {
        steps.chunk_by(|one, next| one.transaction.is_some() && one.transaction == next.transaction)
    }

    pub fn sweep(&self) -> Option<Sweep> {
        match self.argv {
            _ if self.is("flushall") => Some(Sweep::FlushAll),
            _ if self.is("flushdb") => Some(Sweep::Flush(self.db)),
            [_, one, other] if self.is("swapdb") => {
                Some(Sweep::Swap(database(one)?, database(other)?))
            }
            _ => None,
        }
    }

    /// Each key that it names, with its database and whether the command may change it.
    pub fn keys(&self) -> impl Iterator<Item = (usize, &'a [u8], bool)> + use<'a> {
        let (argv, db) = (self.argv, self.db);
        let elsewhere = match argv {
            [_, key, to] if self.is("move") => database(to).map(|to| (to, *key, true)),
            [_, _, key, options @ ..] if self.is("copy") => (options.windows(2))
                .rfind(|pair| pair[0].eq_ignore_ascii_case(b"db"))
                .and_then(|pair| Some((database(pair[1])?, *key, true))),
            _ => None,
        };
        let here = if elsewhere.is_some() { 1 } else { usize::MAX };
        (table::resolve(argv).into_iter())
            .flat_map(move |command| command.keys_in(argv))
            .map(move |(key, spec)| (db, key, !spec.access.contains(Access::RO)))
            .take(here)
            .chain(elsewhere)
    }
}

fn database(word: &[u8]) -> Option<usize> {
    (usize::try_from(parse_i64(word)?).ok()).filter(|&db| db < DATABASES)
}

/// Why a walk ended early.
enum Halt<E> {
    Enough,
    Failed(E),
}

fn damaged<E: From<TimelineError>>(damage: Box<Damage>) -> E {
    TimelineError::Damage(damage).into()
}

/// Goes through files in order, and checks each against the one before, as a server would.
pub(super) struct Walker<'p> {
    progress: &'p Progress,
    /// The last file that was read to its end.
    pub last: Option<FileReport>,
    db: usize,
    /// A stock server stamps only a change of second, even in a new file. This is the stamp that
    /// was in force when the current one began.
    carried_ms: Option<i64>,
    /// Whether the next file starts afresh, with no base before it.
    joins_midway: bool,
    follows_break: bool,
}

impl<'p> Walker<'p> {
    pub fn new(progress: &'p Progress) -> Self {
        Self {
            progress,
            last: None,
            db: 0,
            carried_ms: None,
            joins_midway: false,
            follows_break: false,
        }
    }

    /// For a walk that leaves out the base.
    pub fn midway(progress: &'p Progress) -> Self {
        Self {
            joins_midway: true,
            ..Self::new(progress)
        }
    }

    /// Goes on after a file that could not be read to its end.
    pub fn cross_break(&mut self) {
        (self.last, self.joins_midway, self.follows_break) = (None, true, true);
    }

    /// If `next` does not continue the last file, its first step says so, and that is no damage.
    pub fn allow_break_before(&mut self, next: &Part) {
        let Some(last) = &self.last else {
            return;
        };
        let continues = match next.header.map(|header| header.after) {
            Some(after) => (after.id, after.len) == (last.listed.id, last.size as u64),
            None => next.number.seq == last.log_end().seq + 1,
        };
        if !continues {
            self.cross_break();
        }
    }

    /// Gives `visit` the file's steps, some whole transactions at a time, until it has had enough.
    pub fn read<E: From<TimelineError>>(
        &mut self,
        part: &Part,
        visit: &mut impl FnMut(&[Step<'_>]) -> Result<ControlFlow<()>, E>,
    ) -> Result<ControlFlow<()>, E> {
        self.read_plain(part, &part.plain()?, visit)
    }

    /// Like `read`, for a file that has been unpacked.
    pub fn read_plain<E: From<TimelineError>>(
        &mut self,
        part: &Part,
        bytes: &[u8],
        visit: &mut impl FnMut(&[Step<'_>]) -> Result<ControlFlow<()>, E>,
    ) -> Result<ControlFlow<()>, E> {
        let done_before = self.progress.done.load(Relaxed);
        let rdb = part.rdb(bytes)?;
        let rdb_len = rdb.map_or(0, |rdb| rdb.length);
        let reader = Reader::new(bytes, rdb_len);
        let header = reader.header();
        let mut report = FileReport {
            folder: part.folder().clone(),
            listed: Listed {
                id: (rdb.and_then(|rdb| base_id(&rdb.aux))).or(header.map(|header| header.id)),
                ..part.listed.clone()
            },
            size: bytes.len(),
            rdb_len,
            header,
            ending: Default::default(),
        };
        if !std::mem::take(&mut self.joins_midway) {
            check_link(self.last.as_ref(), &report).map_err(damaged)?;
        }
        let stock_before = self.last.as_ref().filter(|last| last.listed.id.is_none());
        let carried_ms = stock_before.and_then(|last| last.ending.last_time_ms.or(self.carried_ms));
        self.carried_ms = (carried_ms.or(part.base_stamp_ms)).filter(|_| header.is_none());
        self.db = 0;
        if self.run(part, reader, &mut report, visit)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        if rdb.is_some_and(|rdb| lacks_announced_frames(&rdb.aux, report.ending)) {
            let offset = report.ending.good_len;
            return Err(damaged(Damage::new(
                part.path(),
                offset,
                DamageCause::Unsealed,
            )));
        }
        check_whole(&part.listed, &report, part.may_end_torn).map_err(damaged)?;
        self.last = Some(report);
        (self.progress.done).store(done_before + part.stored_len(), Relaxed);
        Ok(ControlFlow::Continue(()))
    }

    /// Reads what has been added to `part`, the last file read, which now holds `bytes`.
    pub fn read_more<E: From<TimelineError>>(
        &mut self,
        part: &Part,
        bytes: &[u8],
        visit: &mut impl FnMut(&[Step<'_>]) -> Result<ControlFlow<()>, E>,
    ) -> Result<ControlFlow<()>, E> {
        let mut report = (self.last.take())
            .filter(|report| report.ending.good_len <= bytes.len())
            .ok_or(TimelineError::Replaced)?;
        report.size = bytes.len();
        let reader = Reader::after(bytes, report.header, report.ending);
        let flow = self.run(part, reader, &mut report, visit)?;
        self.last = Some(report);
        Ok(flow)
    }

    fn run<E: From<TimelineError>>(
        &mut self,
        part: &Part,
        mut reader: Reader<'_>,
        report: &mut FileReport,
        visit: &mut impl FnMut(&[Step<'_>]) -> Result<ControlFlow<()>, E>,
    ) -> Result<ControlFlow<()>, E> {
        let (size, done_before) = (report.size, self.progress.done.load(Relaxed));
        let outcome = for_each_batch(&mut reader, size, |batch, offset| {
            let mut steps = Vec::with_capacity(batch.len());
            let sound = self.interpret(part, batch, &mut steps);
            if !steps.is_empty() && visit(&steps).map_err(Halt::Failed)?.is_break() {
                return Err(Halt::Enough);
            }
            let share = part.stored_len() as f64 * offset as f64 / size as f64;
            (self.progress.done).store(done_before + share as u64, Relaxed);
            sound.map_err(|damage| Halt::Failed(damaged(damage)))
        });
        match outcome {
            Err(Halt::Enough) => return Ok(ControlFlow::Break(())),
            Err(Halt::Failed(error)) => return Err(error),
            Ok(()) => report.ending = reader.finish(),
        }
        if let Tail::Corrupt { offset, flaw } = report.ending.tail {
            return Err(damaged(Damage::new(
                part.path(),
                offset,
                DamageCause::Commands(flaw),
            )));
        }
        Ok(ControlFlow::Continue(()))
    }

    fn interpret<'b>(
        &mut self,
        part: &Part,
        batch: &'b Batch<'_>,
        steps: &mut Vec<Step<'b>>,
    ) -> Result<(), Box<Damage>> {
        let mut open = None;
        for command in batch.iter() {
            let (file, offset, argv) = (part.number, command.offset, command.argv);
            let (position, time_ms) = (
                Position { file, offset },
                command.time_ms.or(self.carried_ms),
            );
            if command.is_bracket() {
                open = open.is_none().then_some((position, time_ms));
            } else if argv[0].eq_ignore_ascii_case(b"select") {
                let Some(db) = argv.get(1).and_then(|word| database(word)) else {
                    let error = CommandError::NO_SUCH_DATABASE;
                    let cause = DamageCause::replay(argv[0], error);
                    return Err(Damage::new(part.path(), offset, cause));
                };
                self.db = db;
            } else {
                steps.push(Step {
                    position,
                    time_ms: open.map_or(time_ms, |(_, time_ms)| time_ms),
                    is_stock: part.header.is_none(),
                    db: self.db,
                    transaction: open.map(|(multi, _)| multi),
                    in_snapshot: part.is_snapshot,
                    follows_break: std::mem::take(&mut self.follows_break),
                    argv,
                });
            }
        }
        Ok(())
    }
}
