//! The rows of commands about clusters and modules, and of DEBUG and MIGRATE.
//!
//! Those that cannot work here have rows too, so that clients get the answer that they know from a
//! standalone Redis, and ACL rules that name them still load.

use std::ops::Range;

use crate::families::admin::{ADMIN, HostCommand, anytime};
use crate::{Access, Categories, Engine, Event, Flags, KeySpec, Keyword, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandaloneCommand {
    Debug,
    Lolwut,
    Migrate,
    ModuleList,
    /// Always answers with this error.
    Refuse(&'static str),
}

use StandaloneCommand::*;

const NO_CLUSTER: StandaloneCommand = Refuse("ERR This instance has cluster support disabled");
const NO_MODULES: StandaloneCommand =
    Refuse("ERR MODULE command not allowed. Holdfast does not support modules.");

const RECONFIGURES: Flags = Flags::ADMIN.union(Flags::NO_ASYNC_LOADING);
pub(super) const TOPOLOGY: Flags = RECONFIGURES.union(Flags::NOSCRIPT);
const RISKY: Categories = Categories::KEYSPACE.union(Categories::DANGEROUS);

const fn row(name: &'static str, arity: i32, command: StandaloneCommand) -> Spec {
    Spec::host(name, arity, HostCommand::Standalone(command))
}

const fn cluster(name: &'static str, arity: i32) -> Spec {
    row(name, arity, NO_CLUSTER).with(Flags::STALE)
}

const fn routing(name: &'static str) -> Spec {
    row(name, 1, NO_CLUSTER).fast().acl(Categories::CONNECTION)
}

const CLUSTER: &[Spec] = &[
    cluster("cluster|addslots", -3).with(RECONFIGURES),
    cluster("cluster|addslotsrange", -4).with(RECONFIGURES),
    cluster("cluster|bumpepoch", 2).with(RECONFIGURES),
    cluster("cluster|count-failure-reports", 3).with(Flags::ADMIN),
    cluster("cluster|countkeysinslot", 3),
    cluster("cluster|delslots", -3).with(RECONFIGURES),
    cluster("cluster|delslotsrange", -4).with(RECONFIGURES),
    cluster("cluster|failover", -2).with(RECONFIGURES),
    cluster("cluster|flushslots", 2).with(RECONFIGURES),
    cluster("cluster|forget", 3).with(RECONFIGURES),
    cluster("cluster|getkeysinslot", 4),
    cluster("cluster|help", 2).anytime(),
    cluster("cluster|info", 2),
    cluster("cluster|keyslot", 3),
    cluster("cluster|links", 2),
    cluster("cluster|meet", -4).with(RECONFIGURES),
    cluster("cluster|myid", 2),
    cluster("cluster|myshardid", 2),
    cluster("cluster|nodes", 2),
    cluster("cluster|replicas", 3).with(Flags::ADMIN),
    cluster("cluster|replicate", 3).with(RECONFIGURES),
    cluster("cluster|reset", -2).with(ADMIN),
    cluster("cluster|saveconfig", 2).with(RECONFIGURES),
    cluster("cluster|set-config-epoch", 3).with(RECONFIGURES),
    cluster("cluster|setslot", -4).with(RECONFIGURES),
    cluster("cluster|shards", 2).anytime(),
    cluster("cluster|slaves", 3).with(Flags::ADMIN),
    cluster("cluster|slots", 2).anytime(),
];

const MODULE: &[Spec] = &[
    row("module|list", 2, ModuleList).with(ADMIN),
    row("module|load", -3, NO_MODULES).with(TOPOLOGY),
    row("module|loadex", -3, NO_MODULES).with(TOPOLOGY),
    row("module|unload", 3, NO_MODULES).with(TOPOLOGY),
    anytime("module|help", 2, HostCommand::Help("module")),
];

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    row("debug", -2, Debug).with(ADMIN).anytime(),
    row("lolwut", -1, Lolwut).read().fast(),
    row("migrate", -6, Migrate).write().acl(RISKY).keys(&[KeySpec::parsed(migrated_keys, Access::POP)]),
    Spec::container("cluster", CLUSTER),
    routing("asking"),
    routing("readonly").anytime(),
    routing("readwrite").anytime(),
    Spec::container("module", MODULE),
];

/// MIGRATE's keys are those after its KEYS option, or else its third argument.
fn migrated_keys(argv: &[&[u8]]) -> Range<usize> {
    let mut at = 6;
    while let Some(word) = argv.get(at) {
        at += match Keyword::new(word).name() {
            b"keys" => return at + 1..argv.len(),
            b"auth" => 2,
            b"auth2" => 3,
            _ => 1,
        };
    }
    3..4
}

impl Engine {
    /// Removes keys that another server has taken over, and logs that as one DEL.
    pub fn give_up_keys(&mut self, db: usize, keys: &[&[u8]]) {
        let mut logged = vec![&b"DEL"[..]];
        for &key in keys {
            if let Some(entry) = self.store.db(db).take(key) {
                self.store.discard(entry);
                self.store.db(db).stamp(key);
                self.effects.count_changes(1);
                self.observers.key_changed(db, key, Event::DEL);
                logged.push(key);
            }
        }
        if logged.len() > 1 {
            self.effects.append(db, &logged);
        }
    }
}
