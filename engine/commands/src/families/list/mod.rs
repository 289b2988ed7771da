//! Lists.

mod edit;
mod pop;
mod read;
#[cfg(test)]
mod tests;
mod transfer;

use holdfast_store::list::{End, List};

use super::collection::{ADD, EDIT, MEASURE, MOVE, POP, READ, TRIM, length};
use crate::{Access, Categories, CommandError, CommandResult, FromArg, KeySpec, Keyword, Spec};

const POP_ANY: &[KeySpec] = &[KeySpec::range(1, -2, 1, Access::POP)];
const POP_COUNTED: &[KeySpec] = &[KeySpec::counted(1, Access::POP)];
const AWAIT_COUNTED: &[KeySpec] = &[KeySpec::counted(2, Access::POP)];

const LIST: Categories = Categories::LIST;

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    Spec::keyed(LIST, "blmove", 6, transfer::blmove, MOVE).grow().blocking(),
    Spec::keyed(LIST, "blmpop", -5, pop::blmpop, AWAIT_COUNTED).write().blocking(),
    Spec::keyed(LIST, "blpop", -3, pop::blpop, POP_ANY).write().blocking(),
    Spec::keyed(LIST, "brpop", -3, pop::brpop, POP_ANY).write().blocking(),
    Spec::keyed(LIST, "brpoplpush", 4, transfer::brpoplpush, MOVE).grow().blocking(),
    Spec::keyed(LIST, "lindex", 3, read::lindex, READ).read(),
    Spec::keyed(LIST, "linsert", 5, edit::linsert, ADD).grow(),
    Spec::keyed(LIST, "llen", 2, length::<List>, MEASURE).read().fast(),
    Spec::keyed(LIST, "lmove", 5, transfer::lmove, MOVE).grow(),
    Spec::keyed(LIST, "lmpop", -4, pop::lmpop, POP_COUNTED).write(),
    Spec::keyed(LIST, "lpop", -2, pop::lpop, POP).write().fast(),
    Spec::keyed(LIST, "lpos", -3, read::lpos, READ).read(),
    Spec::keyed(LIST, "lpush", -3, edit::lpush, ADD).grow().fast(),
    Spec::keyed(LIST, "lpushx", -3, edit::lpushx, ADD).grow().fast(),
    Spec::keyed(LIST, "lrange", 4, read::lrange, READ).read(),
    Spec::keyed(LIST, "lrem", 4, edit::lrem, TRIM).write(),
    Spec::keyed(LIST, "lset", 4, edit::lset, EDIT).grow(),
    Spec::keyed(LIST, "ltrim", 4, edit::ltrim, TRIM).write(),
    Spec::keyed(LIST, "rpop", -2, pop::rpop, POP).write().fast(),
    Spec::keyed(LIST, "rpoplpush", 3, transfer::rpoplpush, MOVE).grow(),
    Spec::keyed(LIST, "rpush", -3, edit::rpush, ADD).grow().fast(),
    Spec::keyed(LIST, "rpushx", -3, edit::rpushx, ADD).grow().fast(),
];

impl FromArg<'_> for End {
    fn from_arg(arg: &[u8]) -> CommandResult<Self> {
        match Keyword::new(arg).name() {
            b"left" => Ok(Self::Head),
            b"right" => Ok(Self::Tail),
            _ => Err(CommandError::SYNTAX),
        }
    }
}

/// The end that a signed count or index starts from.
fn end_by_sign(number: i64) -> End {
    if number < 0 { End::Tail } else { End::Head }
}

/// The index from the head of an element that exists. A negative `index` counts from the tail.
fn resolve_index(index: i64, len: usize) -> Option<usize> {
    let index = if index < 0 { index + len as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < len)
}
