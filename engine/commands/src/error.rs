//! Why a command was refused, in the words that the client receives.

use std::borrow::Cow;

use holdfast_store::WrongType;

/// An error reply, starting with its code. Clients match on these texts, so they follow Redis's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CommandError(Cow<'static, str>);

pub type CommandResult<T = ()> = Result<T, CommandError>;

impl CommandError {
    pub const SYNTAX: Self = Self::fixed("ERR syntax error");
    pub const WRONG_TYPE: Self =
        Self::fixed("WRONGTYPE Operation against a key holding the wrong kind of value");
    pub const NOT_AN_INTEGER: Self = Self::fixed("ERR value is not an integer or out of range");
    pub const NOT_A_FLOAT: Self = Self::fixed("ERR value is not a valid float");
    pub const NOT_POSITIVE: Self = Self::fixed("ERR value is out of range, must be positive");
    pub const NO_SUCH_KEY: Self = Self::fixed("ERR no such key");
    pub const OVERFLOW: Self = Self::fixed("ERR increment or decrement would overflow");
    pub const NO_SUCH_DATABASE: Self = Self::fixed("ERR DB index is out of range");
    pub const NOT_FINITE: Self = Self::fixed("ERR increment would produce NaN or Infinity");
    pub const BAD_DUMP_FOOTER: Self = Self::fixed("ERR DUMP payload version or checksum are wrong");
    pub const TOO_MANY_KEYS: Self =
        Self::fixed("ERR Number of keys can't be greater than number of args");
    pub const INSIDE_TRANSACTION: Self =
        Self::fixed("ERR Command not allowed inside a transaction");

    pub const fn fixed(text: &'static str) -> Self {
        Self(Cow::Borrowed(text))
    }

    pub fn new(text: String) -> Self {
        Self(Cow::Owned(text))
    }

    pub fn arity(command: &str) -> Self {
        Self::new(format!(
            "ERR wrong number of arguments for '{command}' command"
        ))
    }

    /// For a subcommand that `parent` lacks, or arguments that it does not take.
    pub fn subcommand(parent: &str, name: &str) -> Self {
        Self::new(format!(
            "ERR unknown subcommand or wrong number of arguments for '{name}'. Try {parent} HELP."
        ))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// The first word, such as `ERR` or `WRONGTYPE`.
    pub fn code(&self) -> &str {
        self.0.split_once(' ').map_or(&self.0, |(code, _)| code)
    }
}

impl From<WrongType> for CommandError {
    fn from(_: WrongType) -> Self {
        Self::WRONG_TYPE
    }
}

/// The most of a client's argument that an error repeats.
pub const ECHO_LIMIT: usize = 128;

/// The start of a client's argument, for an error to repeat. As in Redis, a NUL ends it.
pub fn echo(argument: &[u8]) -> Cow<'_, str> {
    let start = &argument[..argument.len().min(ECHO_LIMIT)];
    String::from_utf8_lossy(start.split(|&byte| byte == 0).next().unwrap_or(start))
}
