//! What the list and sorted-set pops over several keys share.

use holdfast_format::number::IntText;

use crate::{Args, Call, CommandError, CommandResult, FromArg, Timeout};

pub const NO_KEYS: CommandError = CommandError::fixed("ERR numkeys should be greater than 0");
const NO_COUNT: CommandError = CommandError::fixed("ERR count should be greater than 0");

/// A pop from the first of `keys` that exists. `E` reads `LEFT|RIGHT` or `MIN|MAX`.
pub struct MultiPop<'a, E> {
    keys: &'a [&'a [u8]],
    pub end: E,
    /// `None` asks for one element, bare.
    pub count: Option<usize>,
    wait: Option<Timeout>,
}

impl<'a, E: FromArg<'a>> MultiPop<'a, E> {
    /// `numkeys key [key ...] end [COUNT count]`
    pub fn parse(mut args: Args<'a>) -> CommandResult<Self> {
        let key_count = args.at_least(1, NO_KEYS)?;
        let keys = args.several(key_count).ok_or(CommandError::SYNTAX)?;
        let end = args.take()?;
        let count = if args.accept("count") {
            args.at_least(1, NO_COUNT)?
        } else {
            1
        };
        args.finish()?;
        Ok(Self {
            keys,
            end,
            count: Some(count),
            wait: None,
        })
    }

    /// The same after a timeout, which comes first but is checked last.
    pub fn parse_blocking(mut args: Args<'a>) -> CommandResult<Self> {
        let timeout = args.bytes()?;
        let request = Self::parse(args)?;
        let wait = Some(Timeout::from_arg(timeout)?);
        Ok(Self { wait, ..request })
    }

    /// `key [key ...] timeout`
    pub fn parse_single(args: Args<'a>, end: E) -> CommandResult<Self> {
        let (timeout, keys) = args.rest().split_last().ok_or(CommandError::SYNTAX)?;
        let wait = Some(Timeout::from_arg(timeout)?);
        Ok(Self {
            keys,
            end,
            count: None,
            wait,
        })
    }

    /// Tries `pop` on each key, and if all are missing may wait for a value of this type. `pop`
    /// replies and says how many it took, which is logged as the `plain` command on that key.
    #[inline]
    pub fn run(
        &self,
        call: &mut Call<'_>,
        type_name: &'static str,
        plain: &[u8],
        mut pop: impl FnMut(&mut Call<'_>, &[u8]) -> CommandResult<Option<usize>>,
    ) -> CommandResult {
        for key in self.keys {
            if let Some(popped) = pop(call, key)? {
                match self.count {
                    Some(_) => call.record(&[plain, key, IntText::new(popped as i64).as_bytes()]),
                    None => call.record(&[plain, key]),
                }
                return Ok(());
            }
        }
        if !(self.wait).is_some_and(|timeout| call.block(self.keys, type_name, timeout)) {
            call.reply.null_array();
        }
        Ok(())
    }
}
