//! The servers that replicate this one: admitting them, streaming to them, and dropping them.

mod dialect;
mod quorum;
mod transfer;
mod vetting;

use std::time::{Duration, Instant};

use holdfast_commands::{CommandError, CommandResult};
use holdfast_format::rdb::Target;
use holdfast_format::replication::ReplicationId;
use tracing::{info, warn};

use super::Replicator;
use super::errand::Errand;
use crate::clients::{Clients, Fate, Overrun, Peer, Profile, Slot};
use crate::config::Address;
pub use dialect::target_of_release;
use quorum::Quorum;
use transfer::Transfer;

/// A replica's connection is topped up to this many unsent bytes. The rest stays in the backlog,
/// which all replicas share.
const WINDOW_BYTES: usize = 1 << 20;

/// What a connection has said of itself with REPLCONF.
#[derive(Clone, Default)]
pub struct Greeting {
    pub port: u16,
    pub host: Option<String>,
    /// It takes a snapshot whose length is not known in advance.
    pub takes_end_mark: bool,
    /// It can go on under a new replication id.
    pub takes_new_id: bool,
    /// It wants the snapshot and nothing after it.
    pub wants_only_snapshot: bool,
    /// The newest files that it is known to load.
    pub target: Option<Target>,
}

enum Stage {
    /// It is about to be told that it can go on where it left off.
    Continuing,
    AwaitingSnapshot,
    Receiving,
    /// Anything sent now would hide the mark at the end of its snapshot.
    Loading,
    Online,
}

pub struct Replica {
    slot: Slot,
    /// Where it says that it listens.
    pub address: Address,
    greeting: Greeting,
    /// It came with SYNC, and so knows nothing of offsets.
    is_mute: bool,
    /// The data needs a later release, and it is being asked for its own.
    inquiry: Option<Errand<Option<Target>>>,
    stage: Stage,
    stage_since: Instant,
    /// The offset of the next byte to send it, once its snapshot has been taken.
    next: Option<u64>,
    pub applied: u64,
    /// `None` if it has no log.
    synced: Option<u64>,
    acked_at: Instant,
    overrun: Overrun,
}

impl Replica {
    pub fn is_online(&self) -> bool {
        matches!(self.stage, Stage::Online | Stage::Continuing)
    }

    /// As INFO names it.
    pub fn state_name(&self) -> &'static str {
        match self.stage {
            Stage::AwaitingSnapshot => "wait_bgsave",
            Stage::Receiving | Stage::Loading => "send_bulk",
            Stage::Continuing | Stage::Online => "online",
        }
    }

    pub fn lag_seconds(&self, now: Instant) -> u64 {
        now.saturating_duration_since(self.acked_at).as_secs()
    }

    fn enter(&mut self, stage: Stage) {
        (self.stage, self.stage_since) = (stage, Instant::now());
        self.acked_at = self.stage_since;
    }

    fn send(&self, clients: &mut Clients, bytes: &[u8]) {
        if let Some(client) = clients.get_mut(self.slot) {
            client.output.reply.raw(bytes);
            clients.to_flush.push(self.slot);
        }
    }

    /// How many more bytes its connection should be given now.
    fn room(&self, clients: &mut Clients) -> usize {
        let unsent = clients.get_mut(self.slot).map(|it| it.output.unsent());
        unsent.map_or(0, |unsent| WINDOW_BYTES.saturating_sub(unsent))
    }
}

#[derive(Clone, Copy, Default)]
pub struct SyncCounts {
    pub full: u64,
    pub partial: u64,
    pub partial_refused: u64,
}

impl SyncCounts {
    fn turn_partial_into_full(&mut self) {
        // The counts may have been reset meanwhile.
        self.partial = self.partial.saturating_sub(1);
        self.partial_refused += 1;
        self.full += 1;
    }
}

#[derive(Default)]
pub struct Replicas {
    list: Vec<Replica>,
    pub counts: SyncCounts,
    transfer: Option<Transfer>,
    quorum: Quorum,
    /// The last turn sent something, and may have left more.
    is_flowing: bool,
    heartbeats_since_ping: u32,
    heartbeats_alone: u32,
}

impl Replicas {
    pub fn iter(&self) -> impl Iterator<Item = &Replica> + Clone {
        self.list.iter()
    }

    pub(super) fn due_in(&self) -> Option<Duration> {
        (self.is_flowing.then_some(Duration::ZERO)).or_else(|| self.next_ask_in())
    }
}

impl Replicator<'_> {
    /// Takes on the caller of SYNC, or of PSYNC with the place that it has reached, if any.
    pub fn attach(
        &mut self,
        caller: &mut Profile,
        reached: Option<Option<(ReplicationId, u64)>>,
    ) -> CommandResult {
        if self.state.failover.is_some() {
            return Err(CommandError::fixed(
                "NOMASTERLINK Can't SYNC while failing over",
            ));
        } else if (self.state.upstream.as_ref()).is_some_and(|upstream| !upstream.is_up()) {
            return Err(CommandError::fixed(
                "NOMASTERLINK Can't SYNC while not connected with my master",
            ));
        }
        self.ensure_stream();
        let greeting = *caller.greeting.take().unwrap_or_default();
        let address = Address {
            host: (greeting.host.clone()).unwrap_or_else(|| caller.connection.peer_host()),
            port: greeting.port,
        };
        let feed = self.engine.effects.feed().expect("it has just been made");
        let next = (reached.flatten())
            .filter(|&(id, _)| greeting.takes_new_id || id == feed.point().id)
            .filter(|&(id, offset)| feed.can_continue(id, offset))
            .map(|(_, offset)| offset);
        let counts = &mut self.state.replicas.counts;
        let stage = if let Some(offset) = next {
            info!("Replica {address} goes on from offset {offset}");
            counts.partial += 1;
            Stage::Continuing
        } else {
            info!("Replica {address} needs a full sync");
            counts.full += 1;
            counts.partial_refused += u64::from(reached.flatten().is_some());
            Stage::AwaitingSnapshot
        };
        caller.become_peer(Peer::Replica);
        self.state.replicas.list.push(Replica {
            slot: caller.modes.slot,
            address,
            greeting,
            is_mute: reached.is_none(),
            inquiry: None,
            stage,
            stage_since: Instant::now(),
            next,
            applied: 0,
            synced: None,
            acked_at: Instant::now(),
            overrun: Overrun::default(),
        });
        self.state.replicas.want_acks();
        Ok(())
    }

    pub(super) fn stream_to_replicas(&mut self) {
        self.vet_for_stream();
        let (replicas, effects) = (&mut self.state.replicas, &mut self.engine.effects);
        let Some(feed) = effects.feed_mut() else {
            return;
        };
        let end = self.state.milestones.offset_at(self.storage.released());
        for replica in replicas.list.iter_mut().filter(|it| it.inquiry.is_none()) {
            if let Stage::Continuing = replica.stage {
                let id = feed.point().id;
                let name = (replica.greeting.takes_new_id).then(|| format!(" {id}"));
                let line = format!("+CONTINUE{}\r\n", name.unwrap_or_default());
                replica.send(self.clients, line.as_bytes());
                replica.enter(Stage::Online);
            }
            if let (Stage::Online, Some(next)) = (&replica.stage, replica.next)
                && next < end
            {
                let bytes = feed.bytes_from(next);
                let count =
                    (bytes.len().min((end - next) as usize)).min(replica.room(self.clients));
                replica.send(self.clients, &bytes[..count]);
                replica.next = Some(next + count as u64);
                replicas.is_flowing |= count > 0 && replica.next < Some(end);
            }
        }
        let kept_from = end.saturating_sub(self.config.backlog_bytes as u64);
        let needed = replicas.list.iter().filter_map(|replica| replica.next);
        feed.trim_to(needed.fold(kept_from, u64::min));
        self.drop_replicas_past_limit();
    }

    /// For a server that has stopped: goes on streaming, and says whether any is left to send.
    pub fn send_last_of_stream(&mut self) -> bool {
        self.pass_milestone();
        self.stream_to_replicas();
        let mut online = self.state.replicas.iter().filter(|it| it.is_online());
        online.any(|replica| {
            self.clients.to_flush.push(replica.slot);
            replica.room(self.clients) < WINDOW_BYTES
        })
    }

    fn drop_replicas_past_limit(&mut self) {
        let end = self.engine.effects.feed().map(|feed| feed.point().offset);
        let (config, now) = (&*self.config, Instant::now());
        let (limit, backlog_bytes) = (config.output_limits.replica, config.backlog_bytes);
        self.drop_replicas(|replica, _| {
            let behind = end?.saturating_sub(replica.next?) as usize;
            // What the backlog holds anyway costs nothing.
            let costly = if behind > backlog_bytes { behind } else { 0 };
            (replica.overrun.breaks(&limit, costly, now))
                .then_some("it exceeded client-output-buffer-limit")
        });
    }

    /// Once a heartbeat: drops silent replicas, pings the rest, and ends a stream that has none.
    pub(super) fn check_replicas(&mut self, now: Instant) {
        let timeout = self.config.replication_timeout();
        let is_sending = (self.state.replicas.transfer.as_ref()).is_some_and(Transfer::has_begun);
        self.drop_replicas(|replica, clients| {
            let profile = &clients.get_mut(replica.slot)?.profile;
            let sign_of_life = match replica.stage {
                Stage::Receiving if is_sending => profile.active_at,
                Stage::Loading | Stage::Online if !replica.is_mute => profile.heard_at,
                Stage::Loading | Stage::Online | Stage::Continuing => return None,
                Stage::AwaitingSnapshot | Stage::Receiving => {
                    replica.send(clients, b"\n");
                    return None;
                }
            };
            let silence = now.saturating_duration_since(sign_of_life.max(replica.stage_since));
            (silence > timeout).then_some("it was silent for repl-timeout")
        });

        let replicas = &mut self.state.replicas;
        if !replicas.list.is_empty() || self.state.upstream.is_some() {
            replicas.heartbeats_alone = 0;
            replicas.heartbeats_since_ping += 1;
            // A failover waits for the stream to stand still.
            if replicas.heartbeats_since_ping >= self.config.ping_period_seconds
                && self.state.failover.is_none()
            {
                replicas.heartbeats_since_ping = 0;
                self.engine.effects.send_aside(&[b"PING"]);
            }
        } else if self.config.replicas_to_ack == 0 && self.config.backlog_ttl_seconds > 0 {
            replicas.heartbeats_alone += 1;
            if replicas.heartbeats_alone > self.config.backlog_ttl_seconds {
                replicas.heartbeats_alone = 0;
                info!(
                    "Dropping the replication backlog, which no replica has used for repl-backlog-ttl"
                );
                self.restart_stream(None);
            }
        }
    }

    /// Disconnects each replica for which `verdict` gives a reason.
    fn drop_replicas<'r>(
        &mut self,
        mut verdict: impl FnMut(&mut Replica, &mut Clients) -> Option<&'r str>,
    ) {
        self.state.replicas.list.retain_mut(|replica| {
            let reason = verdict(replica, self.clients);
            if let Some(reason) = reason {
                warn!("Disconnected replica {}: {reason}", replica.address);
                self.clients.close(replica.slot, Fate::Closed);
            }
            reason.is_none()
        });
    }

    pub(super) fn close_replicas(&mut self) {
        self.drop_replicas(|_, _| Some("this server's history has changed"));
        self.end_transfer();
    }

    pub(super) fn forget_replica(&mut self, slot: Slot) {
        let list = &mut self.state.replicas.list;
        for replica in list.extract_if(.., |replica| replica.slot == slot) {
            info!("Lost the connection to replica {}", replica.address);
        }
    }
}
