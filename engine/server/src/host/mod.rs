//! The server as commands see it: who may run what, and the commands that the server runs itself.

mod acl;
mod client;
mod client_row;
mod command;
mod config;
mod debug;
mod diagnostics;
mod guard;
mod info;
mod manual;
mod memory;
mod migrate;
mod persistence;
mod pubsub;
mod replication;
mod session;
mod standalone;
mod steering;
mod syntax;
mod trace;
mod tracking;

use std::time::Duration;

use holdfast_commands::{
    Args, Command, CommandError, CommandResult, Engine, Handler, Host, HostCall, HostCommand,
    Stage, Traced,
};
use holdfast_store::Epoch;

use crate::acl::{Log, Request, Users};
use crate::clients::{AckWait, Clients, Peer, Profile, Reached};
use crate::clock::unix_time;
use crate::config::{Config, Shutdown};
use crate::diagnostics::Diagnostics;
use crate::event_loop::{EventLoop, Sources};
use crate::execute::Pause;
use crate::key_counts::SafeKeyCounts;
use crate::memory::Memory;
use crate::messaging::Messaging;
use crate::process::huge_pages::HugePages;
use crate::process::logging::Logger;
use crate::process::oom_score::OomScore;
use crate::process::supervisor::Supervisor;
use crate::replication::{Replication, Replicator};
use crate::stats::Stats;
use crate::storage::Storage;

pub use client_row::describe_client;
pub use config::configure_engine;
pub use info::Instance;
pub use persistence::WAITAOF_NEEDS_LOG;

/// The release of Redis whose commands and replies are followed. Clients choose features by it.
pub const REDIS_VERSION: &str = "7.2.4";

/// What the server has besides its data and its clients.
pub struct Services {
    pub sources: Sources,
    pub config: Config,
    pub users: Users,
    pub acl_log: Log,
    /// Off only after `DEBUG SET-ACTIVE-EXPIRE 0`.
    pub sweeps_expired: bool,
    pub storage: Storage,
    pub replication: Replication,
    pub stats: Stats,
    pub safe_key_counts: SafeKeyCounts,
    pub memory: Memory,
    pub huge_pages: HugePages,
    pub messaging: Messaging,
    pub diagnostics: Diagnostics,
    pub pause: Pause,
    pub logger: Logger,
    pub supervisor: Supervisor,
    pub oom_score: OomScore,
    pub instance: Instance,
}

impl Services {
    /// `maxmemory`, if it is set and applies. A load or a replica never evicts or fails for memory.
    #[inline]
    pub fn memory_limit(&self) -> Option<usize> {
        let applies = || self.storage.is_serving() && self.replication.upstream.is_none();
        Some(self.config.max_memory_bytes).filter(|&limit| limit != 0 && applies())
    }

    /// Replies that depend on nothing later than this may leave.
    #[inline]
    pub fn released(&self) -> Epoch {
        let logged = self.storage.released();
        (self.replication.release_limit()).map_or(logged, |limit| limit.min(logged))
    }

    /// If this fails, the server goes on, so that nothing is lost.
    pub fn shut_down(&mut self, engine: &mut Engine, how: Shutdown) {
        self.storage.shut_down(engine, how.save, how.force);
        if how.now && self.storage.is_shut_down() {
            self.config.shutdown_timeout_seconds = 0;
        }
    }

    pub fn reached(&mut self, acks: AckWait) -> Reached {
        Reached {
            local: self.storage.synced().map(|synced| synced >= acks.epoch),
            replicas: (self.replication).replicas_with(acks.epoch, acks.local.is_some()),
        }
    }

    #[inline]
    pub fn replicator<'a>(
        &'a mut self,
        engine: &'a mut Engine,
        clients: &'a mut Clients,
    ) -> Replicator<'a> {
        Replicator {
            state: &mut self.replication,
            engine,
            clients,
            config: &mut self.config,
            storage: &mut self.storage,
            pause: &mut self.pause,
            users: &self.users,
            registry: self.sources.poll.registry(),
        }
    }

    /// Has the engine report what the settings, and the clients that listen, call for.
    pub fn tune(&mut self, engine: &mut Engine, clients: &mut Clients) {
        self.messaging.tune(engine, clients, &self.config);
        let slow = self.diagnostics.configure(&self.config);
        (engine.observers.stopwatch).configure(slow, self.config.latency_tracking);
    }
}

/// The host of one client's command.
pub struct ServerHost<'a> {
    pub services: &'a mut Services,
    /// Every client but the caller.
    pub others: &'a mut Clients,
    pub caller: &'a mut Profile,
    /// Set by a command that must wait before it replies, with its timeout in milliseconds.
    pub ack_wait: Option<(AckWait, Option<i64>)>,
}

impl Host for ServerHost<'_> {
    #[inline]
    fn admit(
        &mut self,
        engine: &mut Engine,
        command: &'static Command,
        argv: &[&[u8]],
        stage: Stage,
    ) -> CommandResult {
        if self.caller.peer == Peer::Primary {
            return admit_from_primary(command);
        }
        if !self.caller.login.is_unrestricted() {
            self.check_access(Request { command, argv }, stage)?;
        }
        self.caller.modes.admit(command, stage)?;
        self.services.replication.admit(command)?;
        self.services.memory.admit(command, stage)?;
        self.services.storage.admit(engine, command, argv, stage)
    }

    fn run(
        &mut self,
        command: HostCommand,
        mut call: HostCall<'_>,
        args: Args<'_>,
    ) -> CommandResult {
        let call = &mut call;
        // What a transaction has done so far is heard before its messages, and by the same clients.
        (self.services.messaging).relay(call.engine, self.others, Some(self.caller.modes.slot));
        match command {
            HostCommand::Acl(command) => acl::run(command, self, call, args)?,
            HostCommand::Auth => session::auth(self, call, args)?,
            HostCommand::Hello => session::hello(self, call, args)?,
            HostCommand::Quit => session::quit(self, call),
            HostCommand::Reset => session::reset(self, call),
            HostCommand::ClientGetName => client::get_name(self, call),
            HostCommand::ClientId => call.reply.int(call.session.id.cast_signed()),
            HostCommand::ClientInfo => client::info(self, call),
            HostCommand::ClientKill => client::kill(self, call, args)?,
            HostCommand::ClientList => client::list(self, call, args)?,
            HostCommand::ClientSetInfo => client::set_info(self, call, args)?,
            HostCommand::ClientSetName => client::set_name(self, call, args)?,
            HostCommand::CommandCount => command::count(call),
            HostCommand::CommandDocs => command::docs(call, args),
            HostCommand::CommandGetKeys => command::get_keys(call, args, false)?,
            HostCommand::CommandGetKeysAndFlags => command::get_keys(call, args, true)?,
            HostCommand::CommandInfo => command::info(call, args),
            HostCommand::CommandList => command::list(call, args)?,
            HostCommand::ConfigGet => config::get(&self.services.config, call.reply, args),
            HostCommand::ConfigResetStat => config::reset_stats(self, call),
            HostCommand::ConfigRewrite => config::rewrite(self.services, call.reply)?,
            HostCommand::ConfigSet => config::set(self, call, args)?,
            HostCommand::Help(parent) => manual::help(call.reply, parent),
            HostCommand::Info => info::info(self, call, args),
            HostCommand::Memory(command) => memory::run(command, self, call, args)?,
            HostCommand::PubSub(command) => pubsub::run(self, call, command, args)?,
            HostCommand::Latency(command) => diagnostics::latency(self, call, command, args)?,
            HostCommand::Replication(command) => replication::run(command, self, call, args)?,
            HostCommand::SlowLog(command) => diagnostics::slow_log(self, call, command, args)?,
            HostCommand::Steer(command) => steering::run(self, call, command, args)?,
            HostCommand::Track(command) => tracking::run(self, call, command, args)?,
            HostCommand::Time => time(call),
            HostCommand::PurgeHistory => persistence::purge_history(self, call)?,
            HostCommand::BgRewriteAof => persistence::background_rewrite(self, call)?,
            HostCommand::BgSave => persistence::background_save(self, call, args)?,
            HostCommand::LastSave => persistence::last_save(self, call),
            HostCommand::Save => persistence::save(self, call)?,
            HostCommand::Shutdown => persistence::shutdown(self, call, args)?,
            HostCommand::Standalone(command) => standalone::run(command, self, call, args)?,
            HostCommand::Wait => persistence::wait(self, call, args)?,
            HostCommand::WaitAof => persistence::wait_aof(self, call, args)?,
        }
        self.services.tune(call.engine, self.others);
        Ok(())
    }

    fn admit_growth(&self) -> CommandResult {
        self.services.memory.admit_growth()
    }

    fn permits(&self, command: &'static Command, argv: &[&[u8]]) -> bool {
        (self.caller.login.user().check(Request { command, argv })).is_ok()
    }

    fn poll_while_busy(&mut self, engine: &mut Engine) {
        EventLoop::new(engine, self.services, self.others).turn_while_busy();
    }

    fn command_starting(&mut self, engine: &mut Engine, traced: Traced<'_>) {
        self.trace_start(engine, traced);
    }

    fn command_ended(&mut self, engine: &mut Engine, traced: Traced<'_>) {
        self.trace_end(engine, traced);
    }

    fn command_was_slow(&mut self, traced: Traced<'_>, took: Duration) {
        self.note_slow(traced, took);
    }
}

/// A primary may change any data, but has no say in how this server is run.
#[inline]
fn admit_from_primary(command: &Command) -> CommandResult {
    match (command.handler, command.name) {
        (_, "publish" | "spublish" | "replconf") => Ok(()),
        (Handler::Host(_), _) => Err(CommandError::fixed(
            "ERR a primary may not send this command",
        )),
        _ => Ok(()),
    }
}

/// Refuses extra arguments to a subcommand whose arity has no upper bound.
fn at_most(most: usize, args: Args<'_>, parent: &str, name: &str) -> CommandResult {
    if args.len() <= most {
        return Ok(());
    }
    Err(CommandError::subcommand(parent, name))
}

fn time(call: &mut HostCall<'_>) {
    let now = unix_time();
    call.reply.array(2);
    call.reply.bulk(now.as_secs().to_string().as_bytes());
    call.reply.bulk(now.subsec_micros().to_string().as_bytes());
}
