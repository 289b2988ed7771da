//! The commands, one module a family.

pub mod access;
pub mod admin;
mod bitmap;
mod collection;
mod deadline;
mod dump;
mod geo;
mod hash;
mod hyperloglog;
mod keys;
mod list;
pub mod memory;
pub mod pubsub;
pub mod replication;
mod set;
pub mod standalone;
mod stream;
mod string;
pub mod supervision;
pub(crate) mod transaction;
mod zset;

use crate::spec::Spec;

pub(crate) const FAMILIES: &[&[Spec]] = &[
    string::COMMANDS,
    keys::COMMANDS,
    bitmap::COMMANDS,
    hyperloglog::COMMANDS,
    geo::COMMANDS,
    hash::COMMANDS,
    list::COMMANDS,
    set::COMMANDS,
    zset::COMMANDS,
    stream::COMMANDS,
    dump::COMMANDS,
    pubsub::COMMANDS,
    supervision::COMMANDS,
    transaction::COMMANDS,
    crate::scripting::COMMANDS,
    admin::COMMANDS,
    access::COMMANDS,
    memory::COMMANDS,
    standalone::COMMANDS,
    replication::COMMANDS,
];
