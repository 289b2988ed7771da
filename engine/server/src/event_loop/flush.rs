//! Sends replies, and closes the clients that are finished.

use std::io;
use std::time::Instant;

use mio::Token;
use tracing::{debug, warn};

use super::EventLoop;
use crate::clients::{Client, Fate};
use crate::config::Config;
use crate::stats::Stats;

impl EventLoop<'_> {
    /// Acts on what the log has done since the last turn.
    pub(super) fn release_replies(&mut self) {
        let log = self.services.storage.persistence();
        let log_has_failed = log.is_ok_and(|log| log.take_abandoned());
        let last_safe = self.services.released();
        if self.services.replication.take_abandoned() || log_has_failed {
            // Their writes may or may not survive, and no reply can say that.
            self.clients.close_where(|client| {
                client.output.sendable(last_safe);
                client.output.is_held()
            });
        }
        let released = self.services.released();
        if std::mem::replace(&mut self.released, released) != released {
            self.clients.gated.start_round(&mut self.round);
            self.round
                .iter()
                .for_each(|&slot| self.clients.to_flush.push(slot));
        }
        if !self.clients.awaiting_sync.is_empty() && !self.services.storage.is_shut_down() {
            let mut round = std::mem::take(&mut self.round);
            self.executor().answer_synced(&mut round);
            self.round = round;
        }
    }

    pub(super) fn flush_clients(&mut self, now: Instant) {
        let mut round = std::mem::take(&mut self.round);
        self.clients.to_flush.start_round(&mut round);
        if self.is_worth_sharing(&round) {
            self.send_ahead(&round, now);
        }
        for &slot in &round {
            let Some(mut client) = self.clients.check_out(slot) else {
                continue;
            };
            if self.flush(&mut client, now) {
                self.clients.check_in(client);
            } else {
                self.close(client);
            }
        }
        self.round = round;
    }

    /// Sends what may be sent, and says whether the client stays.
    fn flush(&mut self, client: &mut Client, now: Instant) -> bool {
        let (config, stats) = (&self.services.config, &mut self.services.stats);
        if client.profile.fate == Fate::Closed || breaks_output_limit(client, config, stats, now) {
            return false;
        }
        let ready = client.output.sendable(self.released);
        if !ready.is_empty() || client.profile.connection.is_full() {
            let sent = client.profile.connection.send(ready);
            self.note_sent(client, sent, now);
            if client.profile.fate == Fate::Closed {
                return false;
            }
        }
        if client.output.is_held() {
            self.clients.gated.push(client.slot);
        }
        // It may have been waiting for its replies to drain.
        if client.has_work(&self.services.config.output_limits.normal) {
            self.clients.to_serve.push(client.slot);
        }
        client.profile.fate == Fate::Open || client.output.unsent() > 0
    }

    #[inline]
    pub(super) fn note_sent(&mut self, client: &mut Client, sent: io::Result<usize>, now: Instant) {
        let noted = sent.and_then(|sent| {
            if sent > 0 {
                client.output.mark_sent(sent);
                client.profile.active_at = now;
                self.services.stats.writes += 1;
                self.services.stats.output_bytes += sent as u64;
            }
            let registry = self.services.sources.poll.registry();
            (client.profile.connection).watch_for_room(registry, Token(client.slot))
        });
        if let Err(error) = noted {
            debug!(
                "Writing to {}: {error}",
                client.profile.connection.peer_name()
            );
            client.profile.fate = Fate::Closed;
        }
    }

    fn close(&mut self, mut client: Box<Client>) {
        self.clients.end_wait(&mut client, self.engine);
        self.engine.reset_session(&mut client.session);
        (self.services.messaging).forget(&mut client.profile, &mut client.session);
        (self.services.messaging.tracking).client_closed(client.session.id);
        self.replicator().client_closed(client.slot);
        self.clients.remove(client);
        self.services.tune(self.engine, self.clients);
    }
}

#[inline]
pub(super) fn breaks_output_limit(
    client: &mut Client,
    config: &Config,
    stats: &mut Stats,
    now: Instant,
) -> bool {
    let limit = client.output_limit(&config.output_limits);
    let broken = client.output.breaks(limit, now);
    if broken {
        warn!(
            "Closed {}, which exceeded client-output-buffer-limit",
            client.profile.connection.peer_name()
        );
        stats.output_limit_disconnections += 1;
    }
    broken
}
