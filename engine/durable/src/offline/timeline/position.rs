//! The name of one command.

use std::fmt;
use std::str::FromStr;

/// Which file a position is in. Positions sort in the order of their commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileNumber {
    /// False for a single-file AOF, which comes before any incremental file.
    pub is_incremental: bool,
    pub seq: u64,
}

/// `7:1234` is the command at offset 1234 of incremental file 7, unpacked. In a single-file
/// AOF it is `b1:1234`. Neither part changes when the file is archived or copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub file: FileNumber,
    pub offset: usize,
}

impl fmt::Display for FileNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.is_incremental { "" } else { "b" };
        write!(f, "{mark}{}", self.seq)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.offset)
    }
}

impl FromStr for Position {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (file, offset) = text.trim().split_once(':')?;
            let base = file.strip_prefix(['b', 'B']);
            let file = FileNumber {
                seq: base.unwrap_or(file).parse().ok()?,
                is_incremental: base.is_none(),
            };
            let offset = offset.parse().ok()?;
            Some(Self { file, offset })
        };
        parse().ok_or("expected a position as `aoftool log` prints it, such as 7:1234")
    }
}
