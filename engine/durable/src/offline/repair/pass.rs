//! Replays a log that may be damaged, and accounts for every byte that it leaves out.
//!
//! Invariant: a frame or a transaction is run whole or not at all. The one exception is a command
//! that fails when reading past damage, which is left out alone, as a stock server does.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use holdfast_commands::Engine;
use holdfast_format::aof::{Batch, Ending, FrameHeader, Reader, Tail};
use holdfast_format::manifest::{Listed, Role};

use super::chain::{Chain, Link};
use super::resume::{Frames, next_bare_command};
use super::{Repaired, legible};
use crate::offline::{Account, Loss, LossCause, Reach, Reason, empty_engine, salvage};
use crate::recovery::{
    DamageCause, FileReport, Progress, Replay, Sink, check_link, check_whole, expects_successor,
    lacks_announced_frames,
};
use crate::snapshot::{is_rdb, read_aux};

pub(super) fn replay(chain: Chain, reach: Reach, threads: usize, progress: &Progress) -> Repaired {
    let mut hindsight = Hindsight::default();
    loop {
        let mut engine = empty_engine();
        let mut pass = Pass {
            replay: Replay::new(&mut engine, threads),
            reach,
            progress,
            hindsight: &mut hindsight,
            account: Account::default(),
            commands: 0,
            last_time_ms: None,
            stopped: false,
        };
        if pass.run(&chain).is_ok() {
            let Pass {
                mut account,
                commands,
                last_time_ms,
                stopped,
                ..
            } = pass;
            for (file, reason) in chain.notes {
                account.doubt(&file, 0..0, reason);
            }
            return Repaired {
                engine,
                files: chain.links.iter().map(Link::path).collect(),
                manifest_fault: chain.manifest_fault,
                stand_in: chain.stand_in,
                account,
                commands,
                last_time_ms,
                stopped,
            };
        }
    }
}

/// Memory holds something that must not be kept, so the replay starts again, with hindsight.
struct Rewind;

/// What earlier passes learned. Files go by name.
#[derive(Default)]
struct Hindsight {
    /// The RDB parts that do not load as they are.
    damaged_rdbs: Vec<String>,
    /// The start of the transaction, or of the lone command, that fails, and why it does.
    failure: Option<(String, usize, DamageCause)>,
}

struct Pass<'a> {
    replay: Replay<'a>,
    reach: Reach,
    progress: &'a Progress,
    hindsight: &'a mut Hindsight,
    account: Account,
    commands: u64,
    last_time_ms: Option<i64>,
    stopped: bool,
}

/// The file read last.
struct Previous {
    report: FileReport,
    /// It disagrees with the manifest, and only the next file's header can say which is wrong.
    is_disputed: bool,
}

impl Pass<'_> {
    fn run(&mut self, chain: &Chain) -> Result<(), Rewind> {
        let total = chain
            .links
            .iter()
            .map(|link| link.bytes().len() as u64)
            .sum();
        self.progress.total.store(total, Relaxed);
        let (mut previous, mut done) = (None, 0);
        for (index, link) in chain.links.iter().enumerate() {
            self.progress.done.store(done, Relaxed);
            done += link.bytes().len() as u64;
            let mut report = FileReport {
                folder: link.folder.clone(),
                listed: Listed {
                    id: link.id(),
                    ..link.listed.clone()
                },
                size: link.bytes().len(),
                rdb_len: 0,
                header: link.header(),
                ending: Ending::default(),
            };
            if !self.admit(link, &report, previous.take(), index == 0) {
                continue;
            }
            let is_last = index + 1 == chain.links.len();
            let Some(ending) = self.read(link, is_last)? else {
                continue;
            };
            report.ending = ending;
            let aux = read_aux(link.bytes()).unwrap_or_default();
            let fault = match check_whole(&link.listed, &report, is_last) {
                _ if lacks_announced_frames(&aux, ending) => Some(DamageCause::Unsealed),
                outcome => outcome.err().map(|damage| damage.cause),
            };
            let is_disputed = fault.is_some();
            let end = ending.good_len..ending.good_len;
            match fault {
                Some(cause @ (DamageCause::Shortened(_) | DamageCause::Replaced)) => {
                    self.note(link, end, cause);
                }
                Some(cause) => self.lose(link, end, cause),
                None if is_last && !chain.is_part && expects_successor(&report) => {
                    self.note(link, end, DamageCause::NoSuccessor);
                }
                None => {}
            }
            previous = Some(Previous {
                report,
                is_disputed,
            });
        }
        Ok(())
    }

    /// Whether to read a file. After one that was not read to its end, there is no `previous`.
    fn admit(
        &mut self,
        link: &Link,
        file: &FileReport,
        previous: Option<Previous>,
        is_first: bool,
    ) -> bool {
        if link.bytes.is_none() {
            self.lose(link, 0..0, DamageCause::Missing);
            return false;
        }
        let is_damaged = file.header.is_none() && link.listed.id.is_some() && file.size > 0;
        let before = previous.as_ref().map(|previous| &previous.report);
        let skips_a_number = |before: &FileReport| {
            let is_guessed = !link.is_listed && file.header.is_none();
            is_guessed
                && before.listed.role == Role::Incremental
                && before.listed.seq + 1 != file.listed.seq
        };
        let is_disputed = previous
            .as_ref()
            .is_some_and(|previous| previous.is_disputed);
        match check_link(before, file) {
            _ if self.stopped || is_damaged || (before.is_none() && !is_first) => {}
            Err(_)
                if file.header.is_some()
                    && link.listed.id.is_some_and(|id| Some(id) != file.listed.id) =>
            {
                self.lose(link, 0..file.size, DamageCause::Replaced);
                return false;
            }
            outcome if is_disputed && (outcome.is_err() || file.header.is_none()) => {
                self.stopped = self.reach == Reach::FirstDamage;
            }
            Ok(()) if !before.is_some_and(skips_a_number) => {}
            _ => self.lose(link, 0..0, DamageCause::Gap),
        }
        if self.stopped {
            self.note(link, 0..file.size, LossCause::AfterDamage);
        }
        !self.stopped
    }

    /// Records a loss, and gives the last database that its bytes select.
    fn note(
        &mut self,
        link: &Link,
        span: Range<usize>,
        cause: impl Into<LossCause>,
    ) -> Option<u64> {
        let mut loss = Loss::new(&link.path(), span, cause);
        loss.after_ms = self.last_time_ms;
        let selected = legible::describe(&mut loss, link.bytes());
        self.account.losses.push(loss);
        selected
    }

    /// Records a loss that leaves a hole in the log.
    fn lose(&mut self, link: &Link, span: Range<usize>, cause: impl Into<LossCause>) {
        self.note(link, span, cause);
        self.stopped = self.reach == Reach::FirstDamage;
    }

    /// How the file ends, unless it is damaged.
    fn read(&mut self, link: &Link, is_last: bool) -> Result<Option<Ending>, Rewind> {
        self.replay.start_file();
        let bytes = link.bytes();
        let (mut start, mut is_whole) = (Some(0), true);
        if is_rdb(bytes) || link.listed.name.ends_with(".rdb") {
            (start, is_whole) = self.read_rdb(link)?;
        }
        match start {
            Some(start) if self.stopped && start < bytes.len() => {
                self.note(link, start..bytes.len(), LossCause::AfterDamage);
            }
            Some(start) if !self.stopped => {
                return Ok(self
                    .read_commands(link, start, is_last)?
                    .filter(|_| is_whole));
            }
            _ => {}
        }
        Ok(None)
    }

    /// The length of the RDB if its end was found, and whether it is free of damage.
    fn read_rdb(&mut self, link: &Link) -> Result<(Option<usize>, bool), Rewind> {
        let (path, done) = (link.path(), &self.progress.done);
        if !self.hindsight.damaged_rdbs.contains(&link.listed.name) {
            // A base of ours whose trailer is erased still has the checksums of its chunks.
            let part = self.replay.rdb(link.bytes(), done).ok();
            if let Some(part) = part.filter(|part| part.checksummed || link.id().is_none()) {
                return Ok((Some(part.length), true));
            }
            self.hindsight.damaged_rdbs.push(link.listed.name.clone());
            return Err(Rewind);
        }
        let mut sound = Vec::new();
        let salvaged = salvage(
            &path,
            link.bytes(),
            self.reach,
            &mut sound,
            &mut self.account,
            done,
        );
        let salvaged = salvaged.expect("a Vec takes any write");
        let mut is_whole = !salvaged.damaged;
        if self.account.losses.is_empty() {
            self.note(link, 0..0, DamageCause::ChecksumErased);
        }
        // Only a key that an earlier file holds too can fail here.
        if let Err(error) = self.replay.rdb(&sound, &AtomicU64::new(0)) {
            self.note(link, 0..0, error.cause);
            is_whole = false;
        }
        self.stopped = !is_whole && self.reach == Reach::FirstDamage;
        Ok((salvaged.length, is_whole))
    }

    fn read_commands(
        &mut self,
        link: &Link,
        start: usize,
        is_last: bool,
    ) -> Result<Option<Ending>, Rewind> {
        let bytes = link.bytes();
        let mut reader = Reader::new(bytes, start);
        let mut frames = reader.header().map(|header| Frames {
            id: header.id,
            shift: 0,
        });
        let mut is_whole = true;
        loop {
            self.run_commands(link, &mut reader)?;
            if self.stopped {
                return Ok(None);
            }
            let ending = reader.finish();
            let (at, cause) = match ending.tail {
                Tail::Clean => return Ok(is_whole.then_some(ending)),
                Tail::Torn(flaw) if is_last => (ending.good_len, LossCause::Torn(flaw)),
                Tail::Torn(flaw) => (ending.good_len, DamageCause::Commands(flaw).into()),
                Tail::Corrupt { offset, flaw } => (offset, DamageCause::Commands(flaw).into()),
            };
            // A file whose first line is damaged passes for a stock server's.
            if frames.is_none() && ending.commands_end == start {
                let id = FrameHeader::implied_file(bytes);
                frames = id.map(|id| Frames { id, shift: 0 });
            }
            let has_frames_ahead = !ending.unframed || ending.commands_end == start;
            let resume = match frames.as_mut().filter(|_| has_frames_ahead) {
                _ if self.reach == Reach::FirstDamage => None,
                Some(frames) => frames
                    .next(bytes, at)
                    .map(|(at, header)| (at, Some((frames.id, header)))),
                None if matches!(ending.tail, Tail::Torn(_)) => None,
                None => next_bare_command(bytes, at).map(|at| (at, None)),
            };
            let Some((resume_at, frame)) = resume else {
                let (rest, is_torn) = (
                    ending.good_len..bytes.len(),
                    matches!(cause, LossCause::Torn(_)),
                );
                if is_torn {
                    self.note(link, rest, cause);
                } else {
                    self.lose(link, rest, cause);
                }
                return Ok((is_torn && is_whole).then_some(ending));
            };
            let selected = self.note(link, ending.good_len..resume_at, cause);
            is_whole = false;
            reader = match frame {
                Some((id, header)) => Reader::resume(bytes, resume_at, id, header.offset),
                None => {
                    self.account
                        .doubt(&link.path(), resume_at..resume_at, Reason::Resumed);
                    Reader::new(bytes, resume_at)
                }
            };
            if let Some(db) = frame.map(|(_, header)| header.db).or(selected) {
                // A number out of range can only come from the bytes that were left out.
                let _ = self.replay.run(&[b"select", db.to_string().as_bytes()]);
            }
        }
    }

    fn run_commands<'b>(&mut self, link: &'b Link, reader: &mut Reader<'b>) -> Result<(), Rewind> {
        let (mut batch, mut transaction, mut counted) = (Batch::default(), None, reader.offset());
        while reader.fill(&mut batch, Engine::PREFETCH_BATCH) {
            for command in batch.iter() {
                let is_here = |(name, offset, _): &mut (String, usize, _)| {
                    *offset == command.offset && *name == link.listed.name
                };
                if let Some((_, offset, cause)) = self.hindsight.failure.take_if(is_here) {
                    self.lose(link, offset..link.bytes().len(), cause);
                    return Ok(());
                }
                if command.is_bracket() {
                    transaction = transaction.xor(Some(command.offset));
                    continue;
                }
                let Err(error) = self.replay.run(command.argv) else {
                    self.commands += u64::from(!command.argv[0].eq_ignore_ascii_case(b"select"));
                    self.last_time_ms = command.time_ms.or(self.last_time_ms);
                    continue;
                };
                let cause = DamageCause::replay(command.argv[0], error);
                if self.reach == Reach::FirstDamage {
                    let start = transaction.unwrap_or(command.offset);
                    self.hindsight.failure = Some((link.listed.name.clone(), start, cause));
                    return Err(Rewind);
                }
                self.note(link, command.offset..command.end(link.bytes()), cause);
            }
            self.progress
                .done
                .fetch_add((reader.offset() - counted) as u64, Relaxed);
            counted = reader.offset();
        }
        Ok(())
    }
}
