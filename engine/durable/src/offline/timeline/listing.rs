//! Lists what clients did, and goes on listing it as a running server writes more.

use std::fs::{self, File};
use std::ops::ControlFlow::Continue;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use super::part::expect;
use super::walk::Walker;
use super::{LONGEST_CLOCK_STEP_MS, LeftOut, Part, Segment, Step, Timeline, TimelineError};
use crate::offline::Aof;
use crate::recovery::Progress;

/// The times that matter to a listing, both included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub since_ms: Option<i64>,
    pub until_ms: Option<i64>,
}

impl Window {
    /// `None` if that takes a time, and the step has none. A stock server's time stands for the
    /// whole of its second.
    pub fn holds(&self, step: &Step<'_>) -> Option<bool> {
        if *self == Self::default() {
            return Some(true);
        }
        let (earliest, latest) = (step.time_ms?, step.latest_ms()?);
        Some(
            self.since_ms.is_none_or(|since| since <= latest)
                && self.until_ms.is_none_or(|until| earliest <= until),
        )
    }
}

enum Fault<E> {
    Log(TimelineError),
    Visitor(E),
}

impl<E> From<TimelineError> for Fault<E> {
    fn from(error: TimelineError) -> Self {
        Self::Log(error)
    }
}

/// Where a listing ended.
pub struct Follower<'a> {
    aof: &'a Aof,
    walker: Walker<'a>,
    /// The last file read.
    part: Part,
    /// That file, which a server without history deletes before its end may have been seen.
    held: Option<File>,
    threads: usize,
}

impl Timeline {
    /// Gives `visit` every step that may be in `window`, and some that are not. Bases are not read.
    /// Damage to a generation costs only the rest of it, and is added to what was left out.
    pub fn list<'a, E: From<TimelineError>>(
        mut self,
        aof: &'a Aof,
        window: Window,
        progress: &'a Progress,
        mut visit: impl FnMut(&[Step<'_>]) -> Result<(), E>,
    ) -> Result<(Follower<'a>, Vec<LeftOut>), E> {
        if let Some(until_ms) = window.until_ms {
            let last = self.under_way_at(until_ms.saturating_add(LONGEST_CLOCK_STEP_MS));
            self.segments.truncate(last + 1);
        }
        if let Some(since_ms) = window.since_ms {
            let first = self.under_way_at(since_ms.saturating_sub(LONGEST_CLOCK_STEP_MS));
            self.segments.drain(..first);
        }
        let held = self.hold_last();
        expect(progress, self.segments.iter().flat_map(Segment::changes));
        let mut walker = Walker::midway(progress);
        let mut left_out = std::mem::take(&mut self.left_out);
        let mut visit = |steps: &[Step<'_>]| visit(steps).map_err(Fault::Visitor);
        for (index, segment) in self.segments.iter().enumerate() {
            match read_run(&mut walker, segment.changes(), &mut visit) {
                Ok(()) => {}
                Err(Fault::Log(TimelineError::Damage(damage)))
                    if index + 1 < self.segments.len() =>
                {
                    left_out.push(LeftOut::Damaged(damage));
                    walker.cross_break();
                }
                Err(Fault::Log(error)) => return Err(error.into()),
                Err(Fault::Visitor(error)) => return Err(error),
            }
        }
        let follower = Follower {
            aof,
            walker,
            held,
            threads: self.threads,
            part: self.into_last(),
        };
        Ok((follower, left_out))
    }

    fn hold_last(&self) -> Option<File> {
        File::open(self.segments.last()?.last().path()).ok()
    }

    fn into_last(mut self) -> Part {
        let last = (self.segments.pop()).and_then(|mut segment| segment.parts.pop());
        last.expect("a timeline has a file")
    }
}

/// Reads files of one segment, the first of which may follow a break.
fn read_run<'p, E: From<TimelineError>>(
    walker: &mut Walker<'_>,
    parts: impl Iterator<Item = &'p Part>,
    visit: &mut impl FnMut(&[Step<'_>]) -> Result<(), E>,
) -> Result<(), E> {
    for (index, part) in parts.enumerate() {
        if index == 0 {
            walker.allow_break_before(part);
        }
        let _ = walker.read(part, &mut |steps| visit(steps).map(Continue))?;
    }
    Ok(())
}

impl Follower<'_> {
    /// Gives `visit` the steps that have been written since the last call.
    pub fn catch_up<E: From<TimelineError>>(
        &mut self,
        mut visit: impl FnMut(&[Step<'_>]) -> Result<(), E>,
    ) -> Result<(), E> {
        // A file is complete before a manifest lists the next, so the manifest is read first.
        let live = Segment::live(self.aof, self.threads)?;
        if live.last().is_same_file(&self.part) {
            if self.is_replaced(live.last()) {
                return Err(TimelineError::Replaced.into());
            }
            return self.read_rest(Some(live.last()), &mut visit);
        }
        let timeline = Timeline::open(self.aof, self.threads)?;
        let (held, number) = (timeline.hold_last(), self.part.number);
        let parts = || timeline.segments.iter().flat_map(Segment::changes);
        if parts().all(|part| part.number <= number) {
            return Err(TimelineError::Replaced.into());
        }
        let current = parts().find(|part| part.is_same_file(&self.part));
        self.read_rest(current, &mut visit)?;
        for segment in &timeline.segments {
            let later = segment.changes().filter(|part| part.number > number);
            read_run(&mut self.walker, later, &mut visit)?;
        }
        (self.part, self.held) = (timeline.into_last(), held);
        Ok(())
    }

    /// Whether a stock server has rewritten its single file, which nothing inside the file shows.
    fn is_replaced(&self, now: &Part) -> bool {
        let held = self.held.as_ref().and_then(|file| file.metadata().ok());
        let both = held.zip(fs::metadata(now.path()).ok());
        now.header.is_none() && both.is_some_and(|(held, named)| held.ino() != named.ino())
    }

    /// `found` is the last file read, as it is now, unless it has been deleted.
    fn read_rest<E: From<TimelineError>>(
        &mut self,
        found: Option<&Part>,
        visit: &mut impl FnMut(&[Step<'_>]) -> Result<(), E>,
    ) -> Result<(), E> {
        let bytes = match (found, &self.held) {
            _ if self.part.is_snapshot => return Ok(()),
            (Some(part), _) => part.plain()?,
            (None, Some(file)) => (self.part.folder().join("/proc/self/fd"))
                .read_existing(&file.as_raw_fd().to_string())
                .map_err(TimelineError::from)?,
            (None, None) => return Ok(()),
        };
        let mut visit = |steps: &[Step<'_>]| visit(steps).map(Continue);
        (self.walker.read_more(&self.part, &bytes, &mut visit)).map(drop)
    }
}
