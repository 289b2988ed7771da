//! Replication, in Redis's protocol, as a primary and as a replica.
//!
//! The stream itself is `holdfast_commands::Feed`, beside the effects that it is made of. Here are
//! the connections that carry it, and the rules that follow from the server's role.
//!
//! Invariant: no replica is sent a change before the log has released it, and with
//! `min-replicas-to-ack` no client is shown one before enough replicas have synced it.

mod errand;
mod failover;
mod milestones;
mod primary;
mod replica;
mod role;
mod wire;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use holdfast_commands::{Command, CommandError, CommandResult, Engine, Flags};
use holdfast_format::replication::ReplicationId;
use holdfast_store::Epoch;
use mio::{Registry, Waker};

use crate::acl::Users;
use crate::clients::{Clients, Slot};
use crate::config::Config;
use crate::execute::Pause;
use crate::storage::Storage;
use errand::Runner;
pub use failover::Failover;
use milestones::Milestones;
pub use primary::{Greeting, Replica, Replicas, target_of_release};
pub use replica::{Link, Upstream};

/// How often links are checked, and silent ones are given a sign of life.
const HEARTBEAT: Duration = Duration::from_secs(1);

const READ_ONLY: CommandError =
    CommandError::fixed("READONLY You can't write against a read only replica.");
const STALE: CommandError = CommandError::fixed(
    "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
);
const NO_REPLICAS: CommandError =
    CommandError::fixed("NOREPLICAS Not enough good replicas to write.");

pub struct Replication {
    pub replicas: Replicas,
    /// Set while this server is a replica.
    pub upstream: Option<Upstream>,
    pub failover: Option<Failover>,
    /// What INFO shows while there is no stream.
    pub idle_id: ReplicationId,
    /// A command has changed the role or the settings. That takes effect once it has ended, so
    /// that a transaction runs under one set of rules.
    pub is_reconfigured: bool,
    /// That command was REPLICAOF.
    pub is_ordered: bool,
    milestones: Milestones,
    refuses_writes: Option<CommandError>,
    refuses_reads: bool,
    /// Replies that were held beyond this when the server stopped being a primary.
    abandoned_beyond: Option<Epoch>,
    runner: Runner,
    /// The runner holds a copy while it loads a snapshot.
    loading: Arc<()>,
    bars_forks: bool,
    next_heartbeat: Instant,
}

impl Replication {
    pub fn new(waker: Arc<Waker>) -> io::Result<Self> {
        Ok(Self {
            replicas: Replicas::default(),
            upstream: None,
            failover: None,
            idle_id: new_id(),
            is_reconfigured: false,
            is_ordered: false,
            milestones: Milestones::default(),
            refuses_writes: None,
            refuses_reads: false,
            abandoned_beyond: None,
            runner: Runner::start(waker)?,
            loading: Arc::default(),
            bars_forks: false,
            next_heartbeat: Instant::now(),
        })
    }

    /// Refuses a client's command that the role, or a lack of replicas, rules out.
    #[inline]
    pub fn admit(&self, command: &Command) -> CommandResult {
        match &self.refuses_writes {
            None => Ok(()),
            Some(refusal) if command.flags.contains(Flags::WRITE) => Err(refusal.clone()),
            Some(_) if self.refuses_reads && !command.flags.contains(Flags::STALE) => Err(STALE),
            Some(_) => Ok(()),
        }
    }

    /// Whether expired keys must stay, since removing one is a write too.
    pub fn holds_expiry(&self) -> bool {
        self.refuses_writes.is_some()
    }

    /// No reply beyond this may leave, however far the log has got.
    #[inline]
    pub fn release_limit(&self) -> Option<Epoch> {
        self.abandoned_beyond.or(self.replicas.quorum_epoch())
    }

    /// True once after a demotion. Clients with replies held beyond the limit until then must be
    /// disconnected, since the new primary may or may not have their writes.
    pub fn take_abandoned(&mut self) -> bool {
        self.abandoned_beyond.take().is_some()
    }

    /// How many replicas have applied, or with `synced` have synced, the changes up to `epoch`.
    pub fn replicas_with(&self, epoch: Epoch, synced: bool) -> usize {
        let offsets = self.replicas.acknowledged(synced);
        offsets
            .filter(|&offset| self.milestones.epoch_at(offset) >= epoch)
            .count()
    }

    /// How soon there is something to do even if nothing arrives.
    pub fn due_in(&self) -> Option<Duration> {
        self.replicas.due_in()
    }
}

fn new_id() -> ReplicationId {
    let mut id = ReplicationId::default();
    getrandom::fill(&mut id.0).expect("the system provides random bytes");
    id
}

/// What replication works with.
pub struct Replicator<'a> {
    pub state: &'a mut Replication,
    pub engine: &'a mut Engine,
    pub clients: &'a mut Clients,
    pub config: &'a mut Config,
    pub storage: &'a mut Storage,
    pub pause: &'a mut Pause,
    pub users: &'a Users,
    pub registry: &'a Registry,
}

impl Replicator<'_> {
    #[inline]
    fn is_idle(&self) -> bool {
        let state = &self.state;
        let has_part = state.upstream.is_some() || self.engine.effects.feed().is_some();
        !(has_part || state.bars_forks) || !self.storage.is_serving()
    }

    /// Runs once a turn, before the log's frame is written.
    #[inline]
    pub fn before_commit(&mut self, now: Instant) {
        if self.is_idle() {
            return;
        }
        if now >= self.state.next_heartbeat {
            self.state.next_heartbeat = now + HEARTBEAT;
            self.check_replicas(now);
            self.check_link(now);
        }
        self.advance_link(now);
        self.advance_failover(now);
        if self.state.is_reconfigured {
            self.reconsider();
        }
        self.ask_for_acks(now);
    }

    /// Runs once a turn, after it.
    #[inline]
    pub fn after_commit(&mut self, now: Instant) {
        if self.is_idle() {
            return;
        }
        self.pass_milestone();
        self.advance_transfer(now);
        self.stream_to_replicas();
        self.acknowledge();
        self.apply_rules(now);
    }

    fn pass_milestone(&mut self) {
        if let Some(feed) = self.engine.effects.feed() {
            // A primary's effects join the stream as their epoch closes; a replica's come from it.
            let epoch = match self.state.upstream {
                None => self.engine.store.last_closed_change(),
                Some(_) => self.engine.store.last_change(),
            };
            self.state.milestones.pass(epoch, feed.point().offset);
        }
    }

    pub fn client_closed(&mut self, slot: Slot) {
        self.forget_replica(slot);
        self.lose_link(slot);
    }

    /// Brings what is refused and held into line with the role and the replicas.
    fn apply_rules(&mut self, now: Instant) {
        self.update_quorum();
        let state = &mut *self.state;
        state.refuses_writes = match &state.upstream {
            Some(_) => Some(READ_ONLY),
            None => (!state.replicas.are_enough(self.config, now)).then_some(NO_REPLICAS),
        };
        let is_cut_off = (state.upstream.as_ref()).is_some_and(|upstream| !upstream.is_up());
        state.refuses_reads = is_cut_off && !self.config.serve_stale_data;
        (self.engine.store).pause_expiry(state.holds_expiry() || self.pause.is_in_force());
    }
}
