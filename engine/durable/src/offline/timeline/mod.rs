//! An AOF and its history as one run of commands, any moment of which can be rebuilt.
//!
//! A *segment* is a generation or the live files: a base, and the files that followed it. Where one
//! segment *continues* another, its base is only a short cut, and a replay may pass it by.
//!
//! Invariant: every file is mapped on opening, so a running server may move, pack or prune it
//! meanwhile; and file numbers only rise, so a position names one command.

mod divergence;
mod error;
mod listing;
mod outline;
mod part;
mod plan;
mod position;
mod segment;
mod split;
mod state;
mod walk;

use std::path::PathBuf;

pub use divergence::{Affected, Conflicts, Failed};
pub use error::{Miss, TimelineError};
pub use listing::{Follower, Window};
pub use outline::{FileOutline, Outline};
use part::Part;
pub use plan::{CutOff, Plan, Stop, Unit, Walked};
pub use position::{FileNumber, Position};
use segment::Segment;
pub use state::Restored;
pub use walk::{Step, Sweep};

use super::Aof;
use crate::history::History;
use crate::recovery::{Damage, ReadError};

/// A generation that ended this long before a time may still hold a later frame, if the clock was
/// stepped back. Older ones are not read, so that one stray time cannot hide all that follows.
const LONGEST_CLOCK_STEP_MS: i64 = 3_600_000;

pub struct Timeline {
    /// Oldest first. The last is the live files.
    segments: Vec<Segment>,
    /// The generations that are there and are no part of it.
    pub left_out: Vec<LeftOut>,
    /// Whether it is one file of a multi-part AOF.
    is_fragment: bool,
    threads: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum LeftOut {
    #[error("a generation is damaged: {0}")]
    Damaged(Box<Damage>),
    #[error("{0:?} is from an earlier log, whose positions are in use again: name it to read it")]
    Renumbered(PathBuf),
}

/// A stretch without a break, any moment of which can be restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub from_ms: Option<i64>,
    /// When it was last written.
    pub to_ms: Option<i64>,
    /// The first and the last file that positions can be in.
    pub files: Option<(FileNumber, FileNumber)>,
}

impl Timeline {
    pub fn open(aof: &Aof, threads: usize) -> Result<Self, TimelineError> {
        let live = Segment::live(aof, threads)?;
        let generations = match aof.parent {
            Some(_) => History::of(&aof.folder, &aof.names).generations()?,
            None => Vec::new(),
        };
        let (mut older, mut left_out) = (Vec::new(), Vec::new());
        for generation in generations {
            match generation.map(|generation| Segment::retired(&generation, threads)) {
                // A rewrite has retired the live files since they were opened.
                Ok(segment) if segment.starts_like(&live) => break,
                Ok(segment) => older.push(segment),
                Err(ReadError::Damage(damage)) => left_out.push(LeftOut::Damaged(damage)),
                Err(ReadError::Disk(error)) => return Err(error.into()),
            }
        }
        let mut segments = vec![live];
        for mut segment in older.into_iter().rev() {
            let next = segments.last_mut().expect("it starts with the live files");
            if segment.is_numbered_before(next) {
                segment.join_to(next);
                segments.push(segment);
            } else {
                left_out.push(LeftOut::Renumbered(segment.folder().to_owned()));
            }
        }
        segments.reverse();
        Ok(Self {
            segments,
            left_out,
            is_fragment: segment::fragment(aof).is_some(),
            threads,
        })
    }

    /// What can be restored, oldest first. It reads the last file of each span.
    pub fn reach(&self) -> Vec<Span> {
        let span = |run: &[Segment]| {
            let changes = || run.iter().flat_map(Segment::changes);
            let ends = changes().next().zip(changes().next_back());
            Span {
                from_ms: (run[0].start_ms).or_else(|| changes().find_map(Part::first_time_ms)),
                to_ms: changes().rev().find_map(Part::last_time_ms),
                files: ends.map(|(first, last)| (first.number, last.number)),
            }
        };
        (self.segments.chunk_by(|_, next| next.continues))
            .map(span)
            .collect()
    }

    /// The index of the segment that was being written at `time_ms`, going by when each starts.
    fn under_way_at(&self, time_ms: i64) -> usize {
        (self.segments[1..].iter())
            .take_while(|next| next.start_ms.is_none_or(|start| start <= time_ms))
            .count()
    }
}
