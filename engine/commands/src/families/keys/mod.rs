//! Commands on keys of any type, and on whole databases.

mod connection;
mod database;
mod expire;
mod inspect;
mod relocate;
mod sort;
#[cfg(test)]
mod tests;

use crate::families::deadline::Clock::{Ex, ExAt, Px, PxAt};
use crate::{Access, Categories, KeySpec, Spec};

const SOURCE: KeySpec = KeySpec::at(1, Access::READ);
const READ: &[KeySpec] = &[SOURCE];
const EDIT: &[KeySpec] = &[KeySpec::at(1, Access::EDIT)];
const PROBE_ALL: &[KeySpec] = &[KeySpec::range(1, -1, 1, Access::RO)];
const REMOVE_ALL: &[KeySpec] = &[KeySpec::range(1, -1, 1, Access::REMOVE)];
const OBJECT_KEY: &[KeySpec] = &[KeySpec::at(2, Access::RO)];
const RENAMED: KeySpec = KeySpec::at(1, Access::POP);
const DESTINATION: KeySpec = KeySpec::at(2, Access::REPLACE);
const NEW_DESTINATION: KeySpec = KeySpec::at(2, Access::OW.union(Access::INSERT));
/// The keys that BY and GET read, which no argument names.
const NAMED_BY_DATA: KeySpec = KeySpec::parsed(|_| 0..0, Access::READ);
const SORT_KEYS: &[KeySpec] = &[
    SOURCE,
    NAMED_BY_DATA,
    KeySpec::parsed(sort::destination_at, Access::REPLACE),
];

const DANGEROUS: Categories = Categories::DANGEROUS;
const SORTING: Categories = (Categories::SET.union(Categories::SORTEDSET))
    .union(Categories::LIST)
    .union(DANGEROUS);

const KEYSPACE: Categories = Categories::KEYSPACE;

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    Spec::keyed(KEYSPACE, "exists", -2, inspect::exists, PROBE_ALL).read().fast(),
    Spec::keyed(KEYSPACE, "touch", -2, inspect::touch, PROBE_ALL).read().fast(),
    Spec::keyed(KEYSPACE, "type", 2, inspect::type_of, &[KeySpec::at(1, Access::RO)]).read().fast(),
    Spec::container("object", &[
        Spec::keyed(KEYSPACE, "object|encoding", 3, inspect::encoding, OBJECT_KEY).read(),
        Spec::keyed(KEYSPACE, "object|freq", 3, inspect::freq, OBJECT_KEY).read(),
        Spec::keyed(KEYSPACE, "object|idletime", 3, inspect::idletime, OBJECT_KEY).read(),
        Spec::keyed(KEYSPACE, "object|refcount", 3, inspect::refcount, OBJECT_KEY).read(),
        Spec::keyed(KEYSPACE, "object|help", 2, inspect::help, &[]).anytime(),
    ]),

    Spec::keyed(KEYSPACE, "del", -2, relocate::del, REMOVE_ALL).write(),
    Spec::keyed(KEYSPACE, "unlink", -2, relocate::del, REMOVE_ALL).write().fast(),
    Spec::keyed(KEYSPACE, "rename", 3, relocate::rename, &[RENAMED, DESTINATION]).write(),
    Spec::keyed(KEYSPACE, "renamenx", 3, relocate::renamenx, &[RENAMED, NEW_DESTINATION]).write().fast(),
    Spec::keyed(KEYSPACE, "copy", -3, relocate::copy, &[SOURCE, DESTINATION]).grow(),
    Spec::keyed(KEYSPACE, "move", 3, relocate::move_key, &[KeySpec::at(1, Access::READ_EDIT)]).write().fast(),

    Spec::keyed(KEYSPACE, "expire", -3, |call, args| expire::set(call, args, Ex), EDIT).write().fast(),
    Spec::keyed(KEYSPACE, "pexpire", -3, |call, args| expire::set(call, args, Px), EDIT).write().fast(),
    Spec::keyed(KEYSPACE, "expireat", -3, |call, args| expire::set(call, args, ExAt), EDIT).write().fast(),
    Spec::keyed(KEYSPACE, "pexpireat", -3, |call, args| expire::set(call, args, PxAt), EDIT).write().fast(),
    Spec::keyed(KEYSPACE, "ttl", 2, |call, args| expire::get(call, args, Ex), READ).read().fast(),
    Spec::keyed(KEYSPACE, "pttl", 2, |call, args| expire::get(call, args, Px), READ).read().fast(),
    Spec::keyed(KEYSPACE, "expiretime", 2, |call, args| expire::get(call, args, ExAt), READ).read().fast(),
    Spec::keyed(KEYSPACE, "pexpiretime", 2, |call, args| expire::get(call, args, PxAt), READ).read().fast(),
    Spec::keyed(KEYSPACE, "persist", 2, expire::persist, EDIT).write().fast(),

    Spec::keyed(KEYSPACE, "dbsize", 1, database::dbsize, &[]).read().fast(),
    Spec::keyed(KEYSPACE, "keys", 2, database::keys, &[]).read().acl(DANGEROUS),
    Spec::keyed(KEYSPACE, "scan", -2, database::scan, &[]).read(),
    Spec::keyed(KEYSPACE, "randomkey", 1, database::randomkey, &[]).read(),
    Spec::keyed(KEYSPACE, "flushdb", -1, database::flushdb, &[]).write().acl(DANGEROUS),
    Spec::keyed(KEYSPACE, "flushall", -1, database::flushall, &[]).write().acl(DANGEROUS),
    Spec::keyed(KEYSPACE, "swapdb", 3, database::swapdb, &[]).write().fast().acl(DANGEROUS),

    Spec::data("sort", -2, sort::sort).grow().keys(SORT_KEYS).acl(SORTING),
    Spec::data("sort_ro", -2, sort::sort_ro).read().keys(&[SOURCE, NAMED_BY_DATA]).acl(SORTING),

    Spec::control("select", 2, connection::select).fast().anytime().acl(Categories::CONNECTION),
    Spec::control("echo", 2, connection::echo).fast().anytime().acl(Categories::CONNECTION),
    Spec::control("ping", -1, connection::ping).fast().acl(Categories::CONNECTION),
];
