//! Why a timeline cannot be read, or cannot give the moment asked for.

use super::{Position, Span};
use crate::disk::DiskError;
use crate::recovery::{Damage, ReadError};

#[derive(Debug, thiserror::Error)]
pub enum TimelineError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error(transparent)]
    Damage(#[from] Box<Damage>),
    #[error("there is no AOF here")]
    Nothing,
    #[error("this is no AOF or RDB, or it is cut short within its first command")]
    NothingWhole,
    #[error(
        "this is one file of a multi-part AOF, and holds only part of the data: name its folder"
    )]
    OnlyPart,
    /// The cut-off cannot be honoured. `reach` is what could be.
    #[error("{miss}")]
    OutOfReach { miss: Miss, reach: Vec<Span> },
    #[error("no command that `aoftool log` lists starts at {0}")]
    NoCommand(Position),
    #[error("the command to skip at {0} is not before the cut-off")]
    SkipAfterCutOff(Position),
    #[error(
        "--until needs times, and {} (a stock server writes them only with \
         aof-timestamp-enabled yes): use --before POSITION",
        .0.map_or("this log has none".into(), |at| format!("the commands from {at} have none"))
    )]
    NoTimes(Option<Position>),
    #[error("the log has been replaced by one that does not continue it")]
    Replaced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Miss {
    #[error("that time is before the oldest data that is kept")]
    TooEarly,
    #[error("that time is in a break in the log")]
    InBreak,
    #[error("that time is in the future")]
    Future,
    #[error("the file that holds {0} is not here")]
    NoFile(Position),
    #[error("the log has a break after {0}, which no replay can cross: add --until or --before")]
    BreakAfter(Position),
}

impl From<ReadError> for TimelineError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Disk(error) => error.into(),
            ReadError::Damage(damage) => damage.into(),
        }
    }
}
