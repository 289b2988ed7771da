//! This server's link to its primary, from connecting to acknowledging.
//!
//! Invariant: the old data is served, and stays on disk, until a snapshot has loaded whole.

mod guard;
mod handshake;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use holdfast_commands::{Feed, Origin};
use holdfast_durable::Progress;
use holdfast_format::number::IntText;
use holdfast_format::replication::{ReplicationId, StreamPoint};
use holdfast_format::resp::write_command;
use holdfast_store::{Epoch, Store};
use mio::Token;
use tracing::{info, warn};

use super::Replicator;
use super::errand::Errand;
use crate::clients::{Awaited, Client, Fate, Peer, Slot};
use crate::config::Address;
use crate::net::Connection;
use guard::Guard;
use handshake::{Greeted, Order, Setback};

/// The first and the longest wait before another attempt. It doubles in between.
const RETRY: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
/// Each attempt costs the primary a snapshot.
const RETRY_SYNC: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

pub enum Link {
    Down {
        retry_at: Instant,
    },
    Connecting(Errand<Result<Greeted, Setback>>),
    Loading {
        errand: Errand<Result<(Store, StreamPoint), Setback>>,
        socket: (Connection, Vec<u8>),
    },
    Up(Session),
}

/// A link over which the stream is arriving.
pub struct Session {
    slot: Slot,
    /// The start of a transaction, which joins the stream only with its EXEC.
    pub unfinished: Vec<u8>,
    /// The primary has asked how far we have got.
    pub is_asked: bool,
    owes_ack: bool,
    /// The primary waits to hear that this much is on disk.
    owes_sync_to: u64,
    told_synced: u64,
    /// After a full sync, the epoch whose release says that the new data is on disk.
    settles_at: Option<Epoch>,
}

pub struct Upstream {
    pub address: Address,
    pub link: Link,
    /// When the link was last up, if it has been.
    pub lost_at: Option<Instant>,
    /// Why the link is down.
    pub trouble: Option<String>,
    /// How much of a snapshot has arrived.
    pub progress: Arc<Progress>,
    /// REPLICAOF has asked for this primary, whatever it holds, and that has yet to be done.
    is_ordered: bool,
    /// The run of the primary that was found to have come back empty.
    shunned_run: Option<String>,
    /// The history that the data here came from, once its stream has been abandoned.
    abandoned_id: Option<ReplicationId>,
    failures: u32,
}

impl Upstream {
    pub(super) fn new(address: Address, is_ordered: bool) -> Self {
        Self {
            address,
            link: Link::Down {
                retry_at: Instant::now(),
            },
            lost_at: None,
            trouble: None,
            progress: Arc::default(),
            is_ordered,
            shunned_run: None,
            abandoned_id: None,
            failures: 0,
        }
    }

    pub fn is_up(&self) -> bool {
        self.slot().is_some()
    }

    /// Where the primary's connection is among the clients.
    pub fn slot(&self) -> Option<Slot> {
        match &self.link {
            Link::Up(session) => Some(session.slot),
            _ => None,
        }
    }

    pub fn session(&mut self) -> Option<&mut Session> {
        match &mut self.link {
            Link::Up(session) => Some(session),
            _ => None,
        }
    }

    /// Whether a snapshot is arriving, loading or being written to disk.
    pub fn is_syncing(&self) -> bool {
        match self.link {
            Link::Connecting(_) => self.progress.done.load(Relaxed) > 0,
            Link::Loading { .. } => true,
            Link::Up(ref session) => session.settles_at.is_some(),
            Link::Down { .. } => false,
        }
    }

    /// Whether the last attempt came to nothing, and another REPLICAOF would change something.
    pub fn is_stuck(&self) -> bool {
        self.trouble.is_some() && !self.is_up()
    }

    fn go_down(&mut self, trouble: String, [first, longest]: [Duration; 2]) {
        if self.is_up() {
            self.lost_at = Some(Instant::now());
        }
        if self.trouble.as_ref() != Some(&trouble) {
            warn!("Not following {}: {trouble}", self.address);
        }
        let wait = first
            .saturating_mul(1 << self.failures.min(16))
            .min(longest);
        self.link = Link::Down {
            retry_at: Instant::now() + wait,
        };
        (self.trouble, self.failures) = (Some(trouble), self.failures.saturating_add(1));
        self.progress = Arc::default();
    }
}

impl Replicator<'_> {
    pub(super) fn advance_link(&mut self, now: Instant) {
        self.bar_forks_while_loading();
        let Some(upstream) = &mut self.state.upstream else {
            return;
        };
        let stepped = match &upstream.link {
            Link::Down { retry_at } if now >= *retry_at => return self.connect(),
            Link::Connecting(errand) if let Some(greeted) = errand.take_outcome() => {
                greeted.and_then(|greeted| self.take_greeting(greeted))
            }
            Link::Loading { errand, .. } if let Some(loaded) = errand.take_outcome() => {
                loaded.and_then(|(data, point)| self.adopt(data, point))
            }
            _ => return,
        };
        let (Err(setback), Some(upstream)) = (stepped, &mut self.state.upstream) else {
            return;
        };
        let trouble = setback.to_string();
        match setback {
            _ if self.state.failover.is_some() => self.abort_failover(&trouble),
            Setback::Unreachable(_) => upstream.go_down(trouble, RETRY),
            Setback::CameBackEmpty { run: Some(run) } => {
                upstream.shunned_run = Some(run);
                upstream.go_down(trouble, RETRY);
            }
            Setback::CameBackEmpty { run: None } | Setback::Unloadable(_) => {
                upstream.go_down(trouble, RETRY_SYNC)
            }
        }
    }

    /// A load starts and ends threads, even if its outcome is no longer wanted.
    fn bar_forks_while_loading(&mut self) {
        self.state.bars_forks = Arc::strong_count(&self.state.loading) > 1;
        if let Ok(persistence) = self.storage.persistence() {
            persistence.bar_forks(self.state.bars_forks);
        }
    }

    /// What keeps an automatic reconnect from wiping data that this server was told to keep.
    fn guard(&self) -> Option<Guard> {
        let upstream = self.state.upstream.as_ref()?;
        let persists = self.config.append_only || !self.config.save_points.is_empty();
        let keys = self.engine.store.key_count() as u64;
        (persists && keys > 0 && !upstream.is_ordered).then(|| Guard {
            keys,
            id: self.stream_id().or(upstream.abandoned_id),
            shunned_run: upstream.shunned_run.clone(),
        })
    }

    fn stream_id(&self) -> Option<ReplicationId> {
        self.engine.effects.feed().map(|feed| feed.point().id)
    }

    fn connect(&mut self) {
        let guard = self.guard();
        let Some(upstream) = &mut self.state.upstream else {
            return;
        };
        let reached = self.engine.effects.feed().map(|feed| {
            let StreamPoint { id, offset, .. } = feed.point();
            // A history to which nothing has been added is better known under its old name.
            let unchanged = feed.branched_from().filter(|&(_, until)| until == offset);
            unchanged
                .filter(|_| self.state.failover.is_none())
                .unwrap_or((id, offset))
        });
        let order = Order {
            address: upstream.address.clone(),
            reached,
            hands_over: self.state.failover.is_some(),
            guard,
            config: self.config.clone(),
            progress: Arc::clone(&upstream.progress),
        };
        upstream.link =
            Link::Connecting(self.state.runner.run(|interest| order.carry_out(interest)));
    }

    fn take_greeting(&mut self, greeted: Greeted) -> Result<(), Setback> {
        self.end_failover();
        let Some(snapshot) = greeted.snapshot else {
            self.continue_as(greeted.id);
            return Ok(self.open_session(greeted.socket, None)?);
        };
        let (twin, loading) = (
            self.engine.store.empty_twin(),
            Arc::clone(&self.state.loading),
        );
        self.bar_forks_while_loading();
        let errand = self.state.runner.run(move |_| {
            let loaded = snapshot.load(twin, greeted.id);
            drop(loading);
            loaded
        });
        if let Some(upstream) = &mut self.state.upstream {
            let socket = greeted.socket;
            upstream.link = Link::Loading { errand, socket };
        }
        Ok(())
    }

    fn continue_as(&mut self, id: ReplicationId) {
        if let Some(feed) = self.engine.effects.feed_mut()
            && feed.point().id != id
        {
            feed.branch(id);
            self.close_replicas();
        }
    }

    fn adopt(&mut self, data: Store, point: StreamPoint) -> Result<(), Setback> {
        // The primary may have refused INFO, or lost its data since it answered.
        if data.key_count() == 0 && self.guard().is_some_and(|guard| guard.id != Some(point.id)) {
            return Err(Setback::CameBackEmpty { run: None });
        }
        let down = Link::Down {
            retry_at: Instant::now(),
        };
        let link = (self.state.upstream.as_mut()).map(|it| std::mem::replace(&mut it.link, down));
        let (Some(Link::Loading { socket, .. }), true) = (link, self.storage.is_serving()) else {
            return Ok(());
        };
        info!("Loaded {} keys from the primary", data.key_count());
        self.bar_forks_while_loading();
        self.close_replicas();
        self.state.milestones = Default::default();
        if let Ok(persistence) = self.storage.persistence() {
            persistence.replace_data(self.engine, data, Feed::at(point, Vec::new()));
        }
        Ok(self.open_session(socket, Some(self.engine.store.last_change()))?)
    }

    /// Makes the primary a client, whose commands are the stream.
    fn open_session(
        &mut self,
        (connection, unread): (Connection, Vec<u8>),
        settles_at: Option<Epoch>,
    ) -> io::Result<()> {
        let (Some(upstream), Some(feed)) = (&mut self.state.upstream, self.engine.effects.feed())
        else {
            return Err(io::Error::other(
                "it went on from where this server has not been",
            ));
        };
        let slot = self.clients.next_slot();
        connection.keep_alive(self.config.tcp_keepalive_seconds)?;
        connection.register(self.registry, Token(slot))?;
        self.clients.add(|slot, id| {
            let mut client = Client::new(slot, id, connection, self.users.anonymous());
            client.profile.become_peer(Peer::Primary);
            (client.session.origin, client.session.db) = (Origin::Log, feed.point().db as usize);
            client.input.preload(unread);
            client
        });
        self.clients.to_serve.push(slot);
        info!(
            "Following {} from offset {}",
            upstream.address,
            feed.point().offset
        );
        upstream.link = Link::Up(Session {
            slot,
            unfinished: Vec::new(),
            is_asked: true,
            owes_ack: true,
            owes_sync_to: 0,
            told_synced: 0,
            settles_at,
        });
        (upstream.is_ordered, upstream.trouble, upstream.shunned_run) = (false, None, None);
        upstream.progress = Arc::default();
        Ok(())
    }

    /// Once a heartbeat: shows the primary that we live, and gives up on one that does not.
    pub(super) fn check_link(&mut self, now: Instant) {
        let Some(upstream) = &mut self.state.upstream else {
            return;
        };
        match &mut upstream.link {
            // If this fails, so will the first read.
            Link::Loading { socket, .. } => drop(socket.0.send_aside(b"\n")),
            Link::Up(session) if let Some(mut client) = self.clients.check_out(session.slot) => {
                session.owes_ack = true;
                let silence = now.saturating_duration_since(client.profile.heard_at);
                if let Some(Awaited::Room) = client.wait.as_ref().map(|wait| &wait.awaited) {
                    self.clients.end_wait(&mut client, self.engine);
                    client.profile.heard_at = now;
                } else if silence > self.config.replication_timeout() {
                    client.profile.fate = Fate::Closed;
                    self.clients.to_flush.push(client.slot);
                    upstream.go_down("it was silent for repl-timeout".into(), RETRY);
                } else if now.saturating_duration_since(client.profile.connected_at) > RETRY[1] {
                    upstream.failures = 0;
                }
                self.clients.check_in(client);
            }
            _ => {}
        }
    }

    /// Tells the primary how far we have got, when it has asked and again once that is on disk.
    pub(super) fn acknowledge(&mut self) {
        let session = self.state.upstream.as_mut().and_then(Upstream::session);
        let (Some(session), Some(feed), Ok(persistence)) = (
            session,
            self.engine.effects.feed(),
            self.storage.persistence(),
        ) else {
            return;
        };
        let applied = feed.point().offset;
        (session.settles_at).take_if(|epoch| *epoch <= persistence.released());
        if std::mem::take(&mut session.is_asked) {
            (session.owes_ack, session.owes_sync_to) = (true, applied);
            persistence.want_sync(self.engine.store.last_change());
        }
        let synced = persistence
            .synced()
            .map(|epoch| self.state.milestones.offset_at(epoch));
        let has_news =
            session.told_synced < session.owes_sync_to && synced > Some(session.told_synced);
        if let Some(client) = self.clients.get_mut(session.slot)
            && (std::mem::take(&mut session.owes_ack) || has_news)
        {
            session.told_synced = synced.unwrap_or(0);
            let [applied, on_disk] = [applied, session.told_synced].map(|n| IntText::new(n as i64));
            let words = [
                b"REPLCONF",
                &b"ACK"[..],
                applied.as_bytes(),
                b"FACK",
                on_disk.as_bytes(),
            ];
            let count = if synced.is_some() { 5 } else { 3 };
            write_command(client.output.reply.bytes_mut(), &words[..count]);
            self.clients.to_flush.push(session.slot);
        }
    }

    /// Gives up on a stream that could not be applied. The data may be between two of its points,
    /// so only a full sync will do.
    pub fn abandon_stream(&mut self, cause: &str) {
        let id = self.stream_id();
        self.restart_stream(None);
        if let Some(upstream) = &mut self.state.upstream {
            upstream.abandoned_id = id;
            upstream.go_down(format!("{cause}; trying a full sync"), RETRY_SYNC);
        }
    }

    pub(super) fn lose_link(&mut self, slot: Slot) {
        if let Some(upstream) = &mut self.state.upstream
            && upstream.slot() == Some(slot)
        {
            upstream.go_down("the connection was lost".into(), RETRY);
        }
    }

    pub(super) fn drop_link(&mut self) {
        if let Some(slot) = self.state.upstream.as_ref().and_then(Upstream::slot) {
            self.clients.close(slot, Fate::Closed);
        }
    }
}
