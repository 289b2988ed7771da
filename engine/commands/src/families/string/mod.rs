//! Strings.

mod compare;
mod counter;
mod get;
mod lcs;
mod range;
mod set;
#[cfg(test)]
mod tests;

use crate::{Access, Categories, KeySpec, Spec};

const READ: &[KeySpec] = &[KeySpec::at(1, Access::READ)];
const READ_EDIT: &[KeySpec] = &[KeySpec::at(1, Access::READ_EDIT)];
const REPLACE: &[KeySpec] = &[KeySpec::at(1, Access::REPLACE)];
const CREATE: Access = Access::OW.union(Access::INSERT);

const STRING: Categories = Categories::STRING;

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    Spec::keyed(STRING, "get", 2, get::get, READ).read().fast(),
    Spec::keyed(STRING, "mget", -2, get::mget, &[KeySpec::range(1, -1, 1, Access::READ)]).read().fast(),
    Spec::keyed(STRING, "getdel", 2, get::getdel, &[KeySpec::at(1, Access::POP)]).write().fast(),
    Spec::keyed(STRING, "getex", -2, get::getex, READ_EDIT).write().fast(),

    Spec::keyed(STRING, "set", -3, set::set, &[KeySpec::at(1, Access::READ_EDIT).varying(set_access)]).grow(),
    Spec::keyed(STRING, "setnx", 3, set::msetnx, &[KeySpec::at(1, CREATE)]).grow().fast(),
    Spec::keyed(STRING, "setex", 4, set::setex, REPLACE).grow(),
    Spec::keyed(STRING, "psetex", 4, set::psetex, REPLACE).grow(),
    Spec::keyed(STRING, "getset", 3, set::getset, READ_EDIT).grow().fast(),
    Spec::keyed(STRING, "mset", -3, set::mset, &[KeySpec::range(1, -1, 2, Access::REPLACE)]).grow(),
    Spec::keyed(STRING, "msetnx", -3, set::msetnx, &[KeySpec::range(1, -1, 2, CREATE)]).grow(),
    Spec::keyed(STRING, "msetex", -4, set::msetex, &[KeySpec::counted_pairs(1, Access::REPLACE)]).grow(),

    Spec::keyed(STRING, "digest", 2, compare::digest, READ).read().fast(),
    Spec::keyed(STRING, "delex", -2, compare::delex, &[KeySpec::at(1, Access::TRIM.union(Access::VARIABLE_FLAGS))]).write().fast(),
    Spec::keyed(STRING, "delifeq", 3, compare::delifeq, &[KeySpec::at(1, Access::REMOVE)]).write().fast(),

    Spec::keyed(STRING, "incr", 2, counter::increment, READ_EDIT).grow().fast(),
    Spec::keyed(STRING, "incrby", 3, counter::increment, READ_EDIT).grow().fast(),
    Spec::keyed(STRING, "decr", 2, counter::decrement, READ_EDIT).grow().fast(),
    Spec::keyed(STRING, "decrby", 3, counter::decrement, READ_EDIT).grow().fast(),
    Spec::keyed(STRING, "incrbyfloat", 3, counter::incrbyfloat, READ_EDIT).grow().fast(),

    Spec::keyed(STRING, "strlen", 2, range::strlen, &[KeySpec::at(1, Access::RO)]).read().fast(),
    Spec::keyed(STRING, "getrange", 4, range::getrange, READ).read(),
    Spec::keyed(STRING, "substr", 4, range::getrange, READ).read(),
    Spec::keyed(STRING, "append", 3, range::append, &[KeySpec::at(1, Access::ADD)]).grow().fast(),
    Spec::keyed(STRING, "setrange", 4, range::setrange, &[KeySpec::at(1, Access::EDIT)]).grow(),
    Spec::keyed(STRING, "lcs", -3, lcs::lcs, &[KeySpec::range(1, 2, 1, Access::READ)]).read(),
];

/// SET reveals the old value only with its GET option.
fn set_access(argv: &[&[u8]]) -> Access {
    match argv
        .iter()
        .skip(3)
        .any(|word| word.eq_ignore_ascii_case(b"get"))
    {
        true => Access::READ_EDIT,
        false => Access::REPLACE,
    }
}
