//! Becoming a primary or a replica: at the start, and on REPLICAOF.

use std::time::Instant;

use holdfast_commands::Feed;
use holdfast_format::replication::StreamPoint;
use tracing::{info, warn};

use super::{Replicator, Upstream, new_id};
use crate::clients::{Awaited, Fate};
use crate::config::Address;

impl Replicator<'_> {
    /// Takes up the configured role, with the stream that recovery found, before any change.
    pub fn start(&mut self) {
        match self.config.primary.clone() {
            Some(primary) => self.follow(primary, false),
            None => {
                self.doubt_recovered_data();
                self.lead();
            }
        }
        self.reconsider();
    }

    /// The log does not say which of its changes the replicas had, so all count as new.
    fn doubt_recovered_data(&mut self) {
        let (needed, store) = (self.config.replicas_to_ack, &mut self.engine.store);
        if needed > 0 && (self.engine.effects.feed().is_some() || store.key_count() > 0) {
            warn!("Reads wait until min-replicas-to-ack ({needed}) replicas have the loaded data");
            self.state.replicas.doubt_beyond(self.storage.released());
            store.db(0).stamp_everything();
            store.take_observed();
        }
    }

    /// Follows the settings, after a command has changed them.
    pub fn reconsider(&mut self) {
        if !self.storage.is_serving() {
            return;
        }
        self.state.is_reconfigured = false;
        let is_ordered = std::mem::take(&mut self.state.is_ordered);
        match (self.config.primary.clone(), &mut self.state.upstream) {
            (Some(wanted), Some(upstream)) if wanted == upstream.address && upstream.is_up() => {}
            (Some(wanted), _) if is_ordered => self.follow(wanted, true),
            (None, Some(_)) => {
                info!("This server is now a primary");
                self.lead();
            }
            _ => {}
        }
        if self.state.upstream.is_none() && self.config.replicas_to_ack > 0 {
            self.ensure_stream();
        }
        self.apply_rules(Instant::now());
    }

    /// Writes from here on are a history of their own, whatever this server did before.
    pub(super) fn lead(&mut self) {
        self.drop_link();
        self.state.upstream = None;
        self.config.primary = None;
        // They reconnect, and so learn the new name.
        self.close_replicas();
        if let Some(feed) = self.engine.effects.feed_mut() {
            feed.branch(new_id());
        }
        self.engine.effects.start_feeding();
        // No epoch may hold changes of both histories.
        self.engine.store.close_epoch();
    }

    pub(super) fn follow(&mut self, primary: Address, is_ordered: bool) {
        info!("This server is now a replica of {primary}");
        if self.state.upstream.is_none() {
            self.engine.effects.stop_feeding();
            self.state.abandoned_beyond = self.state.replicas.quorum_epoch();
            self.turn_blocked_clients_away();
        }
        self.drop_link();
        self.config.primary = Some(primary.clone());
        self.state.upstream = Some(Upstream::new(primary, is_ordered));
    }

    /// Starts a stream if there is none. Changes so far are in no history, so it gets a new name.
    pub(super) fn ensure_stream(&mut self) {
        if self.engine.effects.feed().is_none() {
            let (id, offset, db) = (new_id(), 0, 0);
            self.restart_stream(Some(StreamPoint { id, offset, db }));
            self.engine.effects.start_feeding();
        }
    }

    /// Forgets the stream, and with it every replica's place.
    pub(super) fn restart_stream(&mut self, at: Option<StreamPoint>) {
        self.close_replicas();
        self.state.milestones = Default::default();
        self.state.idle_id = new_id();
        (self.engine.effects).set_feed(at.map(|point| Feed::at(point, Vec::new())));
    }

    /// They wait for writes or acknowledgements that will no longer come here.
    fn turn_blocked_clients_away(&mut self) {
        const UNBLOCKED: &str = "UNBLOCKED force unblock from blocking operation, instance state \
                                 changed (master -> replica?)";
        let blocked = self.clients.iter().filter(|client| {
            let awaited = client.wait.as_ref().map(|wait| &wait.awaited);
            matches!(awaited, Some(Awaited::Keys { .. } | Awaited::Acks(_)))
        });
        for slot in blocked.map(|client| client.slot).collect::<Vec<_>>() {
            if let Some(mut client) = self.clients.check_out(slot) {
                client.output.reply.error(UNBLOCKED);
                client.profile.fate = Fate::Draining;
                self.clients.end_wait(&mut client, self.engine);
                self.clients.check_in(client);
            }
        }
    }
}
