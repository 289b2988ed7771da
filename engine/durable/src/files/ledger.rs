//! Records which RDB files are this server's own, and how each stands to the AOF.
//!
//! With both an RDB and an AOF in a folder, only this can tell the usual case from a restored
//! backup or an AOF that was switched off. It is a file of its own because a stock server erases
//! unknown fields from the manifest.

use std::fmt::{self, Write};

use holdfast_format::aof::frame_checksum;

/// Tells one RDB from another without reading all of it. Its start holds the time of the save, and
/// its end the checksum of everything.
pub fn fingerprint(rdb: &[u8]) -> u64 {
    let edge = rdb.len().min(4096);
    let len = (rdb.len() as u64).to_le_bytes();
    frame_checksum(&[&rdb[..edge], &rdb[rdb.len() - edge..], &len].concat())
}

/// How far an AOF reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogEnd {
    /// The number of its last incremental file, or 0 if it has none.
    pub seq: u64,
    pub len: u64,
    /// Whether a stock server wrote its last commands.
    pub unframed: bool,
}

impl LogEnd {
    /// The end of a log to which no frame will be added, however much of it a power cut leaves.
    pub fn closed(self) -> Self {
        let len = if self.unframed { self.len } else { u64::MAX };
        Self { len, ..self }
    }

    /// Whether nothing has been logged since the log ended at `earlier`.
    pub fn is_within(self, earlier: Self) -> bool {
        match self.unframed {
            true => self == earlier,
            false => (self.seq, self.len) <= (earlier.seq, earlier.len),
        }
    }

    fn parse(words: &[&str]) -> Option<Self> {
        let [seq, len, unframed] = words else {
            return None;
        };
        Some(Self {
            seq: seq.parse().ok()?,
            len: len.parse().ok()?,
            unframed: unframed.parse().ok()?,
        })
    }
}

impl fmt::Display for LogEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.seq, self.len, self.unframed)
    }
}

/// An RDB that this server wrote or loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Save {
    pub fingerprint: u64,
    /// Where the log ended, if the RDB holds changes that the log did not.
    pub ahead_of: Option<LogEnd>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    /// The current RDB and, while it is being replaced, those that a crash could leave instead.
    pub saves: Vec<Save>,
    /// Where the log ended, if it was switched off and the data has changed since.
    pub abandoned_at: Option<LogEnd>,
}

impl Ledger {
    pub fn find(&self, fingerprint: u64) -> Option<Save> {
        (self.saves.iter().rev().copied()).find(|save| save.fingerprint == fingerprint)
    }

    /// Whether the data has had changes that a log which ends at `end` lacks.
    pub fn is_ahead_of(&self, end: LogEnd) -> bool {
        let saved = self.saves.iter().filter_map(|save| save.ahead_of);
        (saved.chain(self.abandoned_at)).any(|then| end.is_within(then))
    }

    /// `None` if it is damaged, in which case it vouches for nothing.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (body, check) = str::from_utf8(bytes).ok()?.rsplit_once("check ")?;
        if u64::from_str_radix(check.trim_end(), 16) != Ok(frame_checksum(body.as_bytes())) {
            return None;
        }
        let mut ledger = Self::default();
        for line in body.lines() {
            match &line.split(' ').collect::<Vec<_>>()[..] {
                ["save", fingerprint, standing @ ..] => ledger.saves.push(Save {
                    fingerprint: u64::from_str_radix(fingerprint, 16).ok()?,
                    ahead_of: match standing {
                        [] => None,
                        ["ahead-of", end @ ..] => Some(LogEnd::parse(end)?),
                        _ => return None,
                    },
                }),
                ["abandoned-at", end @ ..] => ledger.abandoned_at = Some(LogEnd::parse(end)?),
                _ => return None,
            }
        }
        Some(ledger)
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut body = String::new();
        for save in &self.saves {
            write!(body, "save {:016x}", save.fingerprint)?;
            if let Some(end) = save.ahead_of {
                write!(body, " ahead-of {end}")?;
            }
            body.push('\n');
        }
        if let Some(end) = self.abandoned_at {
            writeln!(body, "abandoned-at {end}")?;
        }
        writeln!(f, "{body}check {:016x}", frame_checksum(body.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ledger_round_trips_and_no_flipped_bit_changes_what_it_says() {
        let end = LogEnd {
            seq: 3,
            len: 70,
            unframed: false,
        };
        let ledger = Ledger {
            saves: [None, Some(end)]
                .map(|ahead_of| Save {
                    fingerprint: 9,
                    ahead_of,
                })
                .into(),
            abandoned_at: Some(end.closed()),
        };
        let bytes = ledger.to_string().into_bytes();
        assert_eq!(Ledger::parse(&bytes).as_ref(), Some(&ledger));
        for bit in 0..bytes.len() * 8 {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(Ledger::parse(&damaged).is_none_or(|read| read == ledger));
        }
    }
}
