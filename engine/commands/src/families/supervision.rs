//! The commands that watch and steer clients, which the server runs: MONITOR, SLOWLOG, LATENCY,
//! and the subcommands of CLIENT that change how a client is served.

use super::admin::{ADMIN, HostCommand, anytime};
use crate::spec::{Flags, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SteeringCommand {
    Monitor,
    NoEvict,
    NoTouch,
    Pause,
    Reply,
    Unblock,
    Unpause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrackingCommand {
    Caching,
    GetRedirect,
    Info,
    Switch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlowLogCommand {
    Get,
    Len,
    Reset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LatencyCommand {
    Doctor,
    Graph,
    Histogram,
    History,
    Latest,
    Reset,
}

const fn slowlog(name: &'static str, arity: i32, command: SlowLogCommand) -> Spec {
    anytime(name, arity, HostCommand::SlowLog(command)).with(Flags::ADMIN)
}

const fn latency(name: &'static str, arity: i32, command: LatencyCommand) -> Spec {
    anytime(name, arity, HostCommand::Latency(command)).with(ADMIN)
}

const SLOWLOG: &[Spec] = &[
    slowlog("slowlog|get", -2, SlowLogCommand::Get),
    slowlog("slowlog|len", 2, SlowLogCommand::Len),
    slowlog("slowlog|reset", 2, SlowLogCommand::Reset),
    anytime("slowlog|help", 2, HostCommand::Help("slowlog")),
];

const LATENCY: &[Spec] = &[
    latency("latency|doctor", 2, LatencyCommand::Doctor),
    latency("latency|graph", 3, LatencyCommand::Graph),
    latency("latency|histogram", -2, LatencyCommand::Histogram),
    latency("latency|history", 3, LatencyCommand::History),
    latency("latency|latest", 2, LatencyCommand::Latest),
    latency("latency|reset", -2, LatencyCommand::Reset),
    anytime("latency|help", 2, HostCommand::Help("latency")),
];

pub const COMMANDS: &[Spec] = &[
    anytime("monitor", 1, HostCommand::Steer(SteeringCommand::Monitor)).with(ADMIN),
    Spec::container("slowlog", SLOWLOG),
    Spec::container("latency", LATENCY),
];
