//! Turns a cut-off into a base and the commands to run after it.
//!
//! Invariant: a plan gives exactly the moment asked for, or there is no plan. Every position has
//! been found, and every time placed, before anything is run or sent.

use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;

use super::part::expect;
use super::split::Split;
use super::walk::Walker;
use super::{LONGEST_CLOCK_STEP_MS, Miss, Part, Position, Segment, Step, Timeline, TimelineError};
use crate::disk::Contents;
use crate::recovery::{Damage, DamageCause, Progress, expects_successor};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stop {
    #[default]
    AtEnd,
    /// At the first command that was stamped later than this.
    Until(i64),
    Before(Position),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CutOff {
    pub stop: Stop,
    pub skip: Vec<Position>,
}

/// A lone command, or a whole transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// That of its first command.
    pub position: Position,
    pub time_ms: Option<i64>,
    pub commands: usize,
    pub is_transaction: bool,
    /// The name of its first command.
    pub name: Vec<u8>,
}

impl Unit {
    pub(super) fn of(steps: &[Step<'_>]) -> Self {
        Self {
            position: steps[0].position,
            time_ms: steps[0].time_ms,
            commands: steps.len(),
            is_transaction: steps[0].transaction.is_some(),
            name: steps[0].argv[0].to_ascii_uppercase(),
        }
    }
}

pub struct Plan<'t> {
    pub(super) timeline: &'t Timeline,
    /// The base, if there is one, and then the files whose commands follow it.
    pub(super) parts: Vec<&'t Part>,
    pub stop: Stop,
    /// The first command that the cut-off leaves out.
    pub cut: Option<Unit>,
    /// In order.
    pub skipped: Vec<Unit>,
    /// Commands after `cut` that were stamped in time, because the clock was stepped back.
    pub stamped_earlier: u64,
    /// Whether `Stop::Until` was judged by a stock server's times, which are whole seconds.
    pub by_whole_seconds: bool,
    /// Whether the live files are the last that it reads.
    pub reaches_end: bool,
    base_time_ms: Option<i64>,
    pub(super) now_ms: i64,
}

/// What a plan's commands came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Walked {
    /// Not counting those of a base.
    pub commands: u64,
    pub last: Option<Position>,
    pub last_time_ms: Option<i64>,
    /// The moment at which the data was in this state.
    pub moment_ms: Option<i64>,
    /// The unfinished write at the end of the log, if the walk went that far.
    pub torn_bytes: usize,
}

impl Timeline {
    /// `now_ms` tells which times are in the future.
    pub fn plan(&self, cut_off: &CutOff, now_ms: i64) -> Result<Plan<'_>, TimelineError> {
        if self.is_fragment {
            return Err(TimelineError::OnlyPart);
        }
        let mut plan = Plan {
            timeline: self,
            parts: Vec::new(),
            stop: cut_off.stop,
            cut: None,
            skipped: Vec::new(),
            stamped_earlier: 0,
            by_whole_seconds: false,
            reaches_end: false,
            base_time_ms: None,
            now_ms,
        };
        let last = match cut_off.stop {
            Stop::AtEnd => self.segments.len() - 1,
            Stop::Until(time_ms) => plan.place(time_ms)?,
            Stop::Before(position) => {
                plan.cut = self.units_at(&[position])?.pop();
                self.holder(position)?.0
            }
        };
        plan.skipped = self.units_at(&cut_off.skip)?;
        let mut first = last;
        for unit in plan.skipped.iter().rev() {
            let is_cut = |cut: &Unit| unit.position >= cut.position;
            first = self.holder(unit.position)?.0;
            if first > last || plan.cut.as_ref().is_some_and(is_cut) {
                return Err(TimelineError::SkipAfterCutOff(unit.position));
            }
            if !(self.segments[first + 1..=last].iter()).all(|segment| segment.continues) {
                return Err(self.missed(Miss::BreakAfter(unit.position)));
            }
        }
        let later = self.segments[first + 1..=last]
            .iter()
            .flat_map(Segment::changes);
        plan.parts = self.segments[first].parts.iter().chain(later).collect();
        plan.base_time_ms = self.segments[first].start_ms;
        plan.reaches_end = last + 1 == self.segments.len();
        Ok(plan)
    }

    fn missed(&self, miss: Miss) -> TimelineError {
        let reach = self.reach();
        TimelineError::OutOfReach { miss, reach }
    }

    /// The file that a position is in, and the index of its segment.
    fn holder(&self, position: Position) -> Result<(usize, &Part), TimelineError> {
        let mut segments = self.segments.iter().enumerate().rev();
        let found = segments.find_map(|(index, segment)| {
            Some((
                index,
                segment
                    .changes()
                    .find(|part| part.number == position.file)?,
            ))
        });
        found.ok_or_else(|| self.missed(Miss::NoFile(position)))
    }

    /// The units that hold these positions, in order and each once.
    fn units_at(&self, positions: &[Position]) -> Result<Vec<Unit>, TimelineError> {
        let (mut positions, mut units) = (positions.to_vec(), Vec::new());
        positions.sort();
        for mut wanted in positions.chunk_by(|one, next| one.file == next.file) {
            let (_, part) = self.holder(wanted[0])?;
            let _ = Walker::midway(&Progress::default()).read(part, &mut |steps| {
                for unit in Step::units(steps) {
                    let end = unit[unit.len() - 1].position;
                    let (here, later) = wanted.split_at(wanted.partition_point(|&at| at <= end));
                    let is_named = |at| {
                        unit[0].transaction == Some(at)
                            || unit.binary_search_by_key(&at, |step| step.position).is_ok()
                    };
                    if let Some(&stray) = here.iter().find(|&&at| !is_named(at)) {
                        return Err(TimelineError::NoCommand(stray));
                    }
                    units.extend((!here.is_empty()).then(|| Unit::of(unit)));
                    wanted = later;
                }
                Ok(if wanted.is_empty() {
                    Break(())
                } else {
                    Continue(())
                })
            })?;
            if let Some(&stray) = wanted.first() {
                return Err(TimelineError::NoCommand(stray));
            }
        }
        Ok(units)
    }
}

impl Plan<'_> {
    /// Finds where `time_ms` cuts the log, and gives the index of that segment.
    fn place(&mut self, time_ms: i64) -> Result<usize, TimelineError> {
        let (timeline, segments) = (self.timeline, &self.timeline.segments);
        let expected = timeline.under_way_at(time_ms);
        let earlier =
            timeline.under_way_at(time_ms.saturating_sub(LONGEST_CLOCK_STEP_MS))..expected;
        let stepped_back = earlier.into_iter().find_map(|index| {
            let split = Split::of(&segments[index], time_ms).ok()?;
            split.cut.is_some().then_some((index, split))
        });
        let (index, split) = match stepped_back {
            Some(found) => found,
            None => (expected, Split::of(&segments[expected], time_ms)?),
        };

        let (segment, next) = (&segments[index], segments.get(index + 1));
        let starts_later = segment.start_ms.is_some_and(|start| start > time_ms);
        if split.untimed_from.is_some() && !starts_later
            || (segment.start_ms.or(split.end_ms)).is_none()
        {
            let has_some = split.cut.is_some() || split.end_ms.is_some() || segments.len() > 1;
            return Err(TimelineError::NoTimes(
                split.untimed_from.filter(|_| has_some),
            ));
        }
        let precision_ms = if split.by_whole_seconds { 999 } else { 0 };
        let end_ms = split.end_ms.or(segment.start_ms);
        let is_past_end = split.cut.is_none()
            && end_ms.is_none_or(|end| end.saturating_add(precision_ms) < time_ms);
        let has_begun = split.has_earlier || segment.start_ms.is_some_and(|start| start <= time_ms);
        let miss = match next {
            _ if !has_begun && index == 0 => Miss::TooEarly,
            _ if !has_begun && !segment.continues => Miss::InBreak,
            Some(next) if is_past_end && !next.continues => Miss::InBreak,
            None if is_past_end && time_ms > self.now_ms => Miss::Future,
            _ => {
                (self.cut, self.stamped_earlier) = (split.cut, split.stamped_earlier);
                self.by_whole_seconds = split.by_whole_seconds;
                return Ok(index);
            }
        };
        Err(timeline.missed(miss))
    }

    /// The file that the plan starts from.
    pub fn first_file(&self) -> PathBuf {
        self.parts[0].path()
    }

    /// Gives `visit` the commands after the RDB, some whole transactions at a time, and whether they
    /// are skipped. `first` is the plain bytes of the first file.
    pub(super) fn walk<E: From<TimelineError>>(
        &self,
        first: Contents,
        progress: &Progress,
        mut visit: impl FnMut(&[Step<'_>], bool) -> Result<(), E>,
    ) -> Result<Walked, E> {
        let (mut walked, mut skipped) = (Walked::default(), self.skipped.iter().peekable());
        let mut take = |mut steps: &[Step<'_>]| loop {
            let index_of = |unit: &Unit| {
                let found = steps.binary_search_by_key(&unit.position, |step| step.position);
                found.ok()
            };
            let skip_at = skipped.peek().and_then(|unit| index_of(unit));
            let cut_at = self.cut.as_ref().and_then(index_of);
            let (kept, rest) = steps.split_at(skip_at.or(cut_at).unwrap_or(steps.len()));
            if let Some(last) = kept.last() {
                visit(kept, false)?;
                if !last.in_snapshot {
                    walked.commands += kept.len() as u64;
                    (walked.last, walked.last_time_ms) = (Some(last.position), last.time_ms);
                }
            }
            let Some(unit) = skipped.next_if(|_| skip_at.is_some()) else {
                return Ok::<_, E>(cut_at.map_or(Continue(()), |_| Break(())));
            };
            visit(&rest[..unit.commands], true)?;
            steps = &rest[unit.commands..];
        };
        expect(progress, self.parts.iter().copied());
        let mut walker = Walker::new(progress);
        let mut first = Some(first);
        for part in &self.parts {
            let bytes = first.take().map_or_else(|| part.plain(), Ok)?;
            if walker.read_plain(part, &bytes, &mut take)?.is_break() {
                break;
            }
        }
        if let Some(last) = walker
            .last
            .as_ref()
            .filter(|last| self.parts.len() == 1 && expects_successor(last))
        {
            let damage = Damage::whole(last.path(), DamageCause::NoSuccessor);
            return Err(TimelineError::from(damage).into());
        }
        if let Some(last) = walker.last.as_ref().filter(|_| self.cut.is_none()) {
            walked.torn_bytes = last.size - last.ending.good_len;
            if self.parts.len() == 1 && last.size > 0 && last.ending.good_len == 0 {
                return Err(TimelineError::NothingWhole.into());
            }
        }
        let end_ms = || walker.last.as_ref()?.ending.last_time_ms;
        walked.moment_ms = match (self.stop, &self.cut) {
            (Stop::Until(time_ms), _) => Some(time_ms),
            (_, Some(cut)) => cut.time_ms,
            _ if walked.last.is_some() => end_ms(),
            _ => end_ms().or(self.base_time_ms),
        };
        Ok(walked)
    }
}
