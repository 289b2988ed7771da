//! The rows of the commands that set replication up and report on it. The server runs them.

use super::admin::{ADMIN, HostCommand};
use super::standalone::TOPOLOGY;
use crate::{Categories, Flags, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicationCommand {
    Failover,
    PSync,
    ReplConf,
    ReplicaOf,
    Role,
    Sync,
}

use ReplicationCommand::*;

const fn replication(name: &'static str, arity: i32, command: ReplicationCommand) -> Spec {
    Spec::host(name, arity, HostCommand::Replication(command))
}

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    replication("role", 1, Role).fast().anytime().with(Flags::NOSCRIPT).acl(Categories::ADMIN.union(Categories::DANGEROUS)),
    replication("failover", -1, Failover).with(ADMIN).with(Flags::STALE),
    replication("replicaof", 3, ReplicaOf).with(TOPOLOGY).with(Flags::STALE),
    replication("slaveof", 3, ReplicaOf).with(TOPOLOGY).with(Flags::STALE),
    replication("replconf", -1, ReplConf).with(ADMIN).anytime().with(Flags::ALLOW_BUSY),
    replication("psync", -3, PSync).with(TOPOLOGY).with(Flags::NO_MULTI),
    replication("sync", 1, Sync).with(TOPOLOGY).with(Flags::NO_MULTI),
];
