//! Sets.

mod algebra;
mod members;
#[cfg(test)]
mod tests;

use holdfast_store::set::Set;

use super::collection::{ADD, MEASURE, MOVE, POP, READ, TRIM, length};
use crate::sample::random_elements;
use crate::{Access, Categories, KeySpec, Spec};

const READ_ALL: &[KeySpec] = &[KeySpec::range(1, -1, 1, Access::READ)];
const READ_COUNTED: &[KeySpec] = &[KeySpec::counted(1, Access::READ)];
const SOURCES: KeySpec = KeySpec::range(2, -1, 1, Access::READ);
const STORE: &[KeySpec] = &[KeySpec::at(1, Access::REPLACE), SOURCES];
/// Redis 7.2 describes SINTERSTORE's destination differently from those of the other two.
const INTER_STORE: &[KeySpec] = &[KeySpec::at(1, Access::EDIT), SOURCES];

const SET: Categories = Categories::SET;

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    Spec::keyed(SET, "sadd", -3, members::sadd, ADD).grow().fast(),
    Spec::keyed(SET, "scard", 2, length::<Set>, MEASURE).read().fast(),
    Spec::keyed(SET, "sdiff", -2, algebra::sdiff, READ_ALL).read(),
    Spec::keyed(SET, "sdiffstore", -3, algebra::sdiffstore, STORE).grow(),
    Spec::keyed(SET, "sinter", -2, algebra::sinter, READ_ALL).read(),
    Spec::keyed(SET, "sintercard", -3, algebra::sintercard, READ_COUNTED).read(),
    Spec::keyed(SET, "sinterstore", -3, algebra::sinterstore, INTER_STORE).grow(),
    Spec::keyed(SET, "sismember", 3, members::sismember, MEASURE).read().fast(),
    Spec::keyed(SET, "smembers", 2, members::smembers, READ).read(),
    Spec::keyed(SET, "smismember", -3, members::smismember, READ).read().fast(),
    Spec::keyed(SET, "smove", 4, members::smove, MOVE).write().fast(),
    Spec::keyed(SET, "spop", -2, members::spop, POP).write().fast(),
    Spec::keyed(SET, "srandmember", -2, random_elements::<Set>, READ).read(),
    Spec::keyed(SET, "srem", -3, members::srem, TRIM).write().fast(),
    Spec::keyed(SET, "sscan", -3, members::sscan, READ).read(),
    Spec::keyed(SET, "sunion", -2, algebra::sunion, READ_ALL).read(),
    Spec::keyed(SET, "sunionstore", -3, algebra::sunionstore, STORE).grow(),
];
