//! The commands that the server runs itself: those of connections, settings and persistence.

use super::pubsub::PubSubCommand;
use super::supervision::{LatencyCommand, SlowLogCommand, SteeringCommand, TrackingCommand};
use crate::spec::{Categories, Flags, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostCommand {
    Acl(super::access::AclCommand),
    Auth,
    Hello,
    Quit,
    Reset,
    ClientGetName,
    ClientId,
    ClientInfo,
    ClientKill,
    ClientList,
    ClientSetInfo,
    ClientSetName,
    CommandCount,
    CommandDocs,
    CommandGetKeys,
    CommandGetKeysAndFlags,
    CommandInfo,
    CommandList,
    ConfigGet,
    ConfigResetStat,
    ConfigRewrite,
    ConfigSet,
    /// Lists the subcommands of the command with this name.
    Help(&'static str),
    Info,
    Latency(LatencyCommand),
    Memory(super::memory::MemoryCommand),
    PubSub(PubSubCommand),
    Replication(super::replication::ReplicationCommand),
    SlowLog(SlowLogCommand),
    Steer(SteeringCommand),
    Track(TrackingCommand),
    Time,
    BgRewriteAof,
    BgSave,
    LastSave,
    PurgeHistory,
    Save,
    Shutdown,
    Standalone(super::standalone::StandaloneCommand),
    Wait,
    WaitAof,
}

use HostCommand::*;

pub(super) const fn anytime(name: &'static str, arity: i32, command: HostCommand) -> Spec {
    Spec::host(name, arity, command).anytime()
}

const fn connection(name: &'static str, arity: i32, command: HostCommand) -> Spec {
    anytime(name, arity, command).acl(Categories::CONNECTION)
}

const fn client(name: &'static str, arity: i32, command: HostCommand) -> Spec {
    connection(name, arity, command).with(Flags::NOSCRIPT)
}

/// Open to a client that has not given the password.
const fn handshake(name: &'static str, arity: i32, command: HostCommand) -> Spec {
    client(name, arity, command)
        .fast()
        .with(Flags::NO_AUTH.union(Flags::ALLOW_BUSY))
}

const fn persistence(name: &'static str, arity: i32, command: HostCommand) -> Spec {
    Spec::host(name, arity, command).with(ADMIN.union(Flags::NO_ASYNC_LOADING))
}

pub(super) const ADMIN: Flags = Flags::ADMIN.union(Flags::NOSCRIPT);

const CLIENT: &[Spec] = &[
    client("client|getname", 2, ClientGetName),
    client("client|id", 2, ClientId),
    client("client|info", 2, ClientInfo),
    client("client|kill", -3, ClientKill).with(ADMIN),
    client("client|list", -2, ClientList).with(ADMIN),
    client("client|setinfo", 4, ClientSetInfo),
    client("client|setname", 3, ClientSetName),
    client("client|no-evict", 3, Steer(SteeringCommand::NoEvict)).with(ADMIN),
    client("client|no-touch", 3, Steer(SteeringCommand::NoTouch)),
    client("client|pause", -3, Steer(SteeringCommand::Pause)).with(ADMIN),
    client("client|reply", 3, Steer(SteeringCommand::Reply)),
    client("client|unblock", -3, Steer(SteeringCommand::Unblock)).with(ADMIN),
    client("client|unpause", 2, Steer(SteeringCommand::Unpause)).with(ADMIN),
    client("client|caching", 3, Track(TrackingCommand::Caching)),
    client("client|getredir", 2, Track(TrackingCommand::GetRedirect)),
    client("client|tracking", -3, Track(TrackingCommand::Switch)),
    client("client|trackinginfo", 2, Track(TrackingCommand::Info)),
    connection("client|help", 2, Help("client")),
];

const COMMAND: &[Spec] = &[
    connection("command|count", 2, CommandCount),
    connection("command|docs", -2, CommandDocs),
    connection("command|getkeys", -3, CommandGetKeys),
    connection("command|getkeysandflags", -3, CommandGetKeysAndFlags),
    connection("command|info", -2, CommandInfo),
    connection("command|list", -2, CommandList),
    connection("command|help", 2, Help("command")),
];

const CONFIG: &[Spec] = &[
    anytime("config|get", -3, ConfigGet).with(ADMIN),
    anytime("config|resetstat", 2, ConfigResetStat).with(ADMIN),
    anytime("config|rewrite", 2, ConfigRewrite).with(ADMIN),
    anytime("config|set", -4, ConfigSet).with(ADMIN),
    anytime("config|help", 2, Help("config")),
];

pub const COMMANDS: &[Spec] = &[
    handshake("auth", -2, Auth),
    handshake("hello", -1, Hello),
    handshake("quit", -1, Quit).with(Flags::UNQUEUED),
    handshake("reset", 1, Reset).with(Flags::UNQUEUED),
    Spec::container("client", CLIENT),
    connection("command", -1, CommandInfo).with_subcommands(COMMAND),
    Spec::container("config", CONFIG),
    anytime("info", -1, Info).acl(Categories::DANGEROUS),
    anytime("time", 1, Time).fast(),
    persistence("bgrewriteaof", 1, BgRewriteAof),
    persistence("bgsave", -1, BgSave),
    persistence("purgehistory", 1, PurgeHistory),
    persistence("save", 1, Save).with(Flags::NO_MULTI),
    anytime("lastsave", 1, LastSave)
        .fast()
        .acl(Categories::ADMIN.union(Categories::DANGEROUS)),
    anytime("shutdown", -1, Shutdown).with(ADMIN.union(Flags::NO_MULTI).union(Flags::ALLOW_BUSY)),
    Spec::host("wait", 3, Wait).acl(Categories::CONNECTION),
    Spec::host("waitaof", 4, WaitAof)
        .with(Flags::NOSCRIPT)
        .acl(Categories::CONNECTION),
];
