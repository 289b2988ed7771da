//! Keeping, dropping or shifting expiries on the way through a tool.

use std::str::FromStr;

use crate::Target;
use crate::time::parse_duration;

/// What the user asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExpiryChange {
    #[default]
    Keep,
    Drop,
    /// Each key gets back the time that it had left when the input was written.
    ShiftByAge,
    ShiftBy(i64),
}

impl FromStr for ExpiryChange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "keep" => Ok(Self::Keep),
            "drop" => Ok(Self::Drop),
            "shift" => Ok(Self::ShiftByAge),
            other => (parse_duration(other).map(Self::ShiftBy))
                .ok_or("expected keep, drop, shift, or a duration such as +2h or -30m"),
        }
    }
}

/// What happens to the expiry of each key and each field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpiryEdit {
    Keep,
    Drop,
    Shift { ms: i64 },
}

impl ExpiryEdit {
    /// A shift never takes a time past what servers accept, unless it was there already.
    #[inline]
    pub fn apply(self, expires_at: Option<i64>) -> Option<i64> {
        match self {
            Self::Keep => expires_at,
            Self::Drop => None,
            Self::Shift { ms } => expires_at.map(|at| {
                at.saturating_add(ms)
                    .clamp(1, at.max(Target::LATEST_REDIS_FIELD_EXPIRY))
            }),
        }
    }
}
