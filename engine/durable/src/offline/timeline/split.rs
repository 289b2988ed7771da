//! Finds where a time falls among the commands of a segment.

use std::ops::ControlFlow::Continue;

use super::walk::Walker;
use super::{Position, Segment, Step, TimelineError, Unit};
use crate::recovery::Progress;

/// How the commands of one segment lie around a time.
#[derive(Default)]
pub(super) struct Split {
    pub cut: Option<Unit>,
    pub stamped_earlier: u64,
    pub has_earlier: bool,
    /// The start of the commands without times that nothing shows to be in time.
    pub untimed_from: Option<Position>,
    /// The last time in the segment, if it was read to its end.
    pub end_ms: Option<i64>,
    pub by_whole_seconds: bool,
}

impl Split {
    pub fn of(segment: &Segment, time_ms: i64) -> Result<Self, TimelineError> {
        let (mut split, progress) = (Self::default(), Progress::default());
        let mut walker = Walker::midway(&progress);
        for part in segment.changes() {
            let had_cut = split.cut.is_some();
            // Whatever came before a file that was started in time is in time, stamped or not.
            if !had_cut && part.header.is_some_and(|it| it.created_ms <= time_ms) {
                (split.has_earlier, split.untimed_from) = (true, None);
            }
            let outcome = walker.read(part, &mut |steps| {
                Step::units(steps).for_each(|unit| split.take(unit, time_ms));
                Ok::<_, TimelineError>(Continue(()))
            });
            let ending = (walker.last.as_ref().map(|file| file.ending)).filter(|_| outcome.is_ok());
            if !had_cut {
                split.by_whole_seconds = ending.map_or(part.header.is_none(), |it| it.unframed);
            }
            match outcome {
                // Damage after the cut harms nothing that is needed.
                Err(_) if split.cut.is_some() => break,
                Err(error) => return Err(error),
                Ok(_) => split.end_ms = ending.and_then(|it| it.last_time_ms).or(split.end_ms),
            }
        }
        Ok(split)
    }

    fn take(&mut self, unit: &[Step<'_>], time_ms: i64) {
        match (unit[0].time_ms.map(|stamp| stamp <= time_ms), &self.cut) {
            (Some(true), Some(_)) => self.stamped_earlier += unit.len() as u64,
            (_, Some(_)) => {}
            (Some(true), None) => (self.has_earlier, self.untimed_from) = (true, None),
            (Some(false), None) => self.cut = Some(Unit::of(unit)),
            (None, None) => self.untimed_from = self.untimed_from.or(Some(unit[0].position)),
        }
    }
}
