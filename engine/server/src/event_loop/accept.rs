//! Lets new connections in, or tells them why not.

use std::fmt::Display;
use std::io;

use mio::Token;
use tracing::{debug, warn};

use super::EventLoop;
use crate::acl::Users;
use crate::clients::Client;
use crate::config::Config;
use crate::net::Connection;
use crate::stats::Stats;

/// Bounded, so that a flood of connections does not hold up the clients already in.
const ACCEPTS_A_TURN: usize = 256;
/// Each of these will cost a signature, which takes up to a few milliseconds.
const TLS_ACCEPTS_A_TURN: usize = 8;
/// A TLS client can be told why it is refused only after a handshake. Beyond this many at once,
/// such clients are closed without a word.
const REFUSALS_AT_ONCE: usize = 8;

const TOO_MANY: &str = "-ERR max number of clients reached\r\n";
const PROTECTED: &str = "-DENIED Holdfast is in protected mode: it has no password, so it serves \
    only clients on its own machine. Set one with requirepass, or, if the network is trusted, \
    set protected-mode to no. From the server's machine, CONFIG SET can do either.\r\n";

/// The error with which to turn a connection away, if any.
fn refusal(
    config: &Config,
    users: &Users,
    connected: usize,
    is_local: bool,
) -> Option<&'static str> {
    if config.protected_mode && users.default_user().needs_no_password && !is_local {
        Some(PROTECTED)
    } else {
        (connected >= config.max_clients).then_some(TOO_MANY)
    }
}

/// Anybody can cause these, so ever fewer of them are warnings.
pub(super) fn report_failed_handshake(client: &Client, cause: &dyn Display, stats: &mut Stats) {
    stats.failed_handshakes += 1;
    let (peer, count) = (
        client.profile.connection.peer_name(),
        stats.failed_handshakes,
    );
    if count <= 8 || count.is_power_of_two() {
        warn!("The TLS handshake with {peer} failed: {cause} ({count} so far)");
    } else {
        debug!("The TLS handshake with {peer} failed: {cause}");
    }
}

impl EventLoop<'_> {
    pub(super) fn accept(&mut self) {
        let mut handshakes = 0;
        for _ in 0..ACCEPTS_A_TURN {
            let admitted = match self
                .services
                .sources
                .listeners
                .accept(&self.services.config)
            {
                Ok(Some(connection)) => {
                    handshakes += usize::from(connection.is_tls());
                    self.admit(connection)
                }
                Ok(None) => return self.accepting = false,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    // Trying again at once would spin, as when descriptors have run out.
                    warn!("Cannot accept a connection: {error}");
                    self.cron.retry_accept = true;
                    return self.accepting = false;
                }
            };
            if let Err(error) = admitted {
                debug!("Dropped a new connection: {error}");
            }
            if handshakes == TLS_ACCEPTS_A_TURN {
                return;
            }
        }
    }

    fn admit(&mut self, mut connection: Connection) -> io::Result<()> {
        let (config, users) = (&self.services.config, &self.services.users);
        let slot = self.clients.next_slot();
        let refusing = self.clients.count_refused();
        let connected = self.clients.len() - refusing;
        if let Some(error) = refusal(config, users, connected, connection.is_local()) {
            self.services.stats.connections_rejected += 1;
            connection.refuse(error)?;
            if !connection.is_tls() || refusing == REFUSALS_AT_ONCE {
                return Ok(());
            }
            self.clients.refused.push(slot);
        } else {
            debug!("Accepted {}", connection.peer_name());
            self.services.stats.connections_received += 1;
        }
        connection.keep_alive(config.tcp_keepalive_seconds)?;
        connection.register(self.services.sources.poll.registry(), Token(slot))?;
        self.clients
            .add(|slot, id| Client::new(slot, id, connection, users.anonymous()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn protected_mode_keeps_out_only_remote_clients_of_a_server_without_a_password() {
        let mut config = Config::default();
        let mut users = Users::new(&config);
        assert_eq!(refusal(&config, &users, 0, false), Some(PROTECTED));
        assert_eq!(refusal(&config, &users, 0, true), None);
        users.require_password(b"secret");
        assert_eq!(refusal(&config, &users, 0, false), None);
        users.require_password(b"");
        config.protected_mode = false;
        assert_eq!(refusal(&config, &users, 0, false), None);
    }
}
