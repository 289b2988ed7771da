//! Sorted sets.

mod add;
mod combine;
mod members;
mod output;
mod pop;
mod range;
mod selection;
#[cfg(test)]
mod tests;

use holdfast_store::zset::End::{Max, Min};
use holdfast_store::zset::SortedSet;

pub(super) use self::add::zadd;
use self::combine::Operation::{Difference, Intersection, Union};
pub(super) use self::output::{collect, store_spelled_out};
use self::selection::By;
use super::collection::{EDIT, MEASURE, POP, READ, READ_EDIT, TRIM, length};
use crate::keys::{Access, KeySpec};
use crate::sample::random_elements;
use crate::spec::{Categories, DataHandler, Spec};

const WAITS: &[KeySpec] = &[KeySpec::range(1, -2, 1, Access::POP)];
const COMBINES: &[KeySpec] = &[KeySpec::counted(1, Access::READ)];
const DESTINATION: KeySpec = KeySpec::at(1, Access::REPLACE);
const STORES: &[KeySpec] = &[DESTINATION, KeySpec::counted(2, Access::READ)];

const SORTEDSET: Categories = Categories::SORTEDSET;

const fn reader(name: &'static str, arity: i32, run: DataHandler) -> Spec {
    Spec::keyed(SORTEDSET, name, arity, run, READ).read()
}

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    Spec::keyed(SORTEDSET, "zadd", -4, add::zadd, EDIT).grow().fast(),
    Spec::keyed(SORTEDSET, "zincrby", 4, add::zincrby, READ_EDIT).grow().fast(),

    Spec::keyed(SORTEDSET, "zrem", -3, members::zrem, TRIM).write().fast(),
    Spec::keyed(SORTEDSET, "zcard", 2, length::<SortedSet>, MEASURE).read().fast(),
    reader("zscore", 3, members::zscore).fast(),
    reader("zmscore", -3, members::zmscore).fast(),
    reader("zrank", -3, |call, args| members::rank(call, args, Min)).fast(),
    reader("zrevrank", -3, |call, args| members::rank(call, args, Max)).fast(),
    reader("zrandmember", -2, random_elements::<SortedSet>),
    reader("zscan", -3, members::zscan),

    reader("zrange", -4, range::zrange),
    reader("zrevrange", -4, |call, args| range::read(call, args, By::Rank, Max)),
    reader("zrangebyscore", -4, |call, args| range::read(call, args, By::Score, Min)),
    reader("zrevrangebyscore", -4, |call, args| range::read(call, args, By::Score, Max)),
    reader("zrangebylex", -4, |call, args| range::read(call, args, By::Lex, Min)),
    reader("zrevrangebylex", -4, |call, args| range::read(call, args, By::Lex, Max)),
    reader("zcount", 4, |call, args| range::count(call, args, By::Score)).fast(),
    reader("zlexcount", 4, |call, args| range::count(call, args, By::Lex)).fast(),
    Spec::keyed(SORTEDSET, "zrangestore", -5, range::zrangestore, &[DESTINATION, KeySpec::at(2, Access::READ)]).grow(),
    Spec::keyed(SORTEDSET, "zremrangebyrank", 4, |call, args| range::remove(call, args, By::Rank), TRIM).write(),
    Spec::keyed(SORTEDSET, "zremrangebyscore", 4, |call, args| range::remove(call, args, By::Score), TRIM).write(),
    Spec::keyed(SORTEDSET, "zremrangebylex", 4, |call, args| range::remove(call, args, By::Lex), TRIM).write(),

    Spec::keyed(SORTEDSET, "zpopmin", -2, |call, args| pop::pop(call, args, Min), POP).write().fast(),
    Spec::keyed(SORTEDSET, "zpopmax", -2, |call, args| pop::pop(call, args, Max), POP).write().fast(),
    Spec::keyed(SORTEDSET, "zmpop", -4, pop::zmpop, &[KeySpec::counted(1, Access::POP)]).write(),
    Spec::keyed(SORTEDSET, "bzpopmin", -3, |call, args| pop::pop_or_wait(call, args, Min), WAITS).write().fast().blocking(),
    Spec::keyed(SORTEDSET, "bzpopmax", -3, |call, args| pop::pop_or_wait(call, args, Max), WAITS).write().fast().blocking(),
    Spec::keyed(SORTEDSET, "bzmpop", -5, pop::bzmpop, &[KeySpec::counted(2, Access::POP)]).write().blocking(),

    Spec::keyed(SORTEDSET, "zunion", -3, |call, args| combine::read(call, args, Union), COMBINES).read(),
    Spec::keyed(SORTEDSET, "zinter", -3, |call, args| combine::read(call, args, Intersection), COMBINES).read(),
    Spec::keyed(SORTEDSET, "zdiff", -3, |call, args| combine::read(call, args, Difference), COMBINES).read(),
    Spec::keyed(SORTEDSET, "zintercard", -3, combine::zintercard, COMBINES).read(),
    Spec::keyed(SORTEDSET, "zunionstore", -4, |call, args| combine::store(call, args, Union), STORES).grow(),
    Spec::keyed(SORTEDSET, "zinterstore", -4, |call, args| combine::store(call, args, Intersection), STORES).grow(),
    Spec::keyed(SORTEDSET, "zdiffstore", -4, |call, args| combine::store(call, args, Difference), STORES).grow(),
];
