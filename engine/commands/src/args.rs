//! Turns a command's arguments into typed values.

use holdfast_format::number::{parse_f64, parse_i64};

use crate::error::{CommandError, CommandResult};

/// The arguments not yet taken. The command's name, and its subcommand's, are already gone.
#[derive(Clone, Copy)]
pub struct Args<'a>(&'a [&'a [u8]]);

/// A type that one argument can become.
pub trait FromArg<'a>: Sized {
    fn from_arg(arg: &'a [u8]) -> CommandResult<Self>;
}

impl<'a> FromArg<'a> for &'a [u8] {
    #[inline]
    fn from_arg(arg: &'a [u8]) -> CommandResult<Self> {
        Ok(arg)
    }
}

impl FromArg<'_> for i64 {
    #[inline]
    fn from_arg(arg: &[u8]) -> CommandResult<Self> {
        parse_i64(arg).ok_or(CommandError::NOT_AN_INTEGER)
    }
}

impl FromArg<'_> for f64 {
    #[inline]
    fn from_arg(arg: &[u8]) -> CommandResult<Self> {
        parse_f64(arg).ok_or(CommandError::NOT_A_FLOAT)
    }
}

impl<'a> Args<'a> {
    pub fn new(args: &'a [&'a [u8]]) -> Self {
        Self(args)
    }

    /// The next argument as a `T`. A missing one is a syntax error.
    #[inline]
    pub fn take<T: FromArg<'a>>(&mut self) -> CommandResult<T> {
        T::from_arg(self.take_bytes().ok_or(CommandError::SYNTAX)?)
    }

    /// The next argument as it is. A missing one is a syntax error.
    #[inline]
    pub fn bytes(&mut self) -> CommandResult<&'a [u8]> {
        self.take()
    }

    /// The next argument as a `T`, if there is one.
    #[inline]
    pub fn optional<T: FromArg<'a>>(&mut self) -> CommandResult<Option<T>> {
        self.take_bytes().map(T::from_arg).transpose()
    }

    /// The next argument as a number from `least` up. Anything else there is `error`.
    #[inline]
    pub fn at_least(&mut self, least: usize, error: CommandError) -> CommandResult<usize> {
        let number = parse_i64(self.bytes()?).and_then(|number| usize::try_from(number).ok());
        number.filter(|&number| number >= least).ok_or(error)
    }

    /// The next argument as a limit, where 0 means none. Anything below that is the error `negative`.
    pub fn limit(&mut self, negative: &'static str) -> CommandResult<usize> {
        let limit = self.at_least(0, CommandError::fixed(negative))?;
        Ok(if limit == 0 { usize::MAX } else { limit })
    }

    /// The next argument as an integer whose sign is a direction, so that it must have a negation.
    pub fn signed_count(&mut self) -> CommandResult<i64> {
        const LOPSIDED: &str = "ERR value is out of range, value must between \
                                -9223372036854775807 and 9223372036854775807";
        Some(self.take()?)
            .filter(|&count| count != i64::MIN)
            .ok_or(CommandError::fixed(LOPSIDED))
    }

    /// The next `count` arguments, if there are as many.
    pub fn several(&mut self, count: usize) -> Option<&'a [&'a [u8]]> {
        self.0.split_off(..count)
    }

    /// Takes the next argument if it is `word`, in any letter case.
    #[inline]
    pub fn accept(&mut self, word: &str) -> bool {
        let found = (self.0.first()).is_some_and(|arg| arg.eq_ignore_ascii_case(word.as_bytes()));
        found && self.take_bytes().is_some()
    }

    /// The next argument as an option's name, to `match` on.
    #[inline]
    pub fn keyword(&mut self) -> Option<Keyword<'a>> {
        self.take_bytes().map(Keyword::new)
    }

    /// Every argument not yet taken.
    #[inline]
    pub fn rest(&self) -> &'a [&'a [u8]] {
        self.0
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A syntax error if any argument is left.
    pub fn finish(&self) -> CommandResult {
        self.is_empty().then_some(()).ok_or(CommandError::SYNTAX)
    }

    #[inline]
    fn take_bytes(&mut self) -> Option<&'a [u8]> {
        self.0.split_off_first().copied()
    }
}

/// An argument that names an option, in any letter case.
pub struct Keyword<'a> {
    /// As the client sent it.
    pub sent: &'a [u8],
    lowercase: [u8; Keyword::LONGEST],
}

impl<'a> Keyword<'a> {
    const LONGEST: usize = 24;

    #[inline]
    pub fn new(sent: &'a [u8]) -> Self {
        let mut lowercase = [0; Self::LONGEST];
        for (lower, byte) in lowercase.iter_mut().zip(sent) {
            *lower = byte.to_ascii_lowercase();
        }
        Self { sent, lowercase }
    }

    /// In lower case; empty if it is longer than any option's name.
    #[inline]
    pub fn name(&self) -> &[u8] {
        self.lowercase.get(..self.sent.len()).unwrap_or_default()
    }
}

impl<'a> FromArg<'a> for Keyword<'a> {
    fn from_arg(arg: &'a [u8]) -> CommandResult<Self> {
        Ok(Self::new(arg))
    }
}

/// How long a blocking command may wait, given in seconds. `None` is for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeout {
    pub ms: Option<i64>,
}

impl Timeout {
    pub const NOT_AN_INTEGER: CommandError =
        CommandError::fixed("ERR timeout is not an integer or out of range");
    pub const NEGATIVE: CommandError = CommandError::fixed("ERR timeout is negative");
    pub const OUT_OF_RANGE: CommandError = CommandError::fixed("ERR timeout is out of range");
}

impl FromArg<'_> for Timeout {
    fn from_arg(arg: &[u8]) -> CommandResult<Self> {
        const NOT_A_FLOAT: &str = "ERR timeout is not a float or out of range";
        let seconds = parse_f64(arg).ok_or(CommandError::fixed(NOT_A_FLOAT))?;
        match (seconds * 1000.0).ceil() {
            ms if ms < 0.0 => Err(Self::NEGATIVE),
            ms if ms >= i64::MAX as f64 => Err(Self::OUT_OF_RANGE),
            ms => Ok(Self {
                ms: Some(ms as i64).filter(|&ms| ms > 0),
            }),
        }
    }
}
