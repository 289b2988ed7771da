//! Lets new connections in, or tells them why not.

use std::io;

use mio::Token;
use tracing::{debug, warn};

use super::EventLoop;
use crate::acl::Users;
use crate::clients::Client;
use crate::config::Config;
use crate::net::Connection;

/// Bounded, so that a flood of connections does not hold up the clients already in.
const ACCEPTS_A_TURN: usize = 256;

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

impl EventLoop<'_> {
    pub(super) fn accept(&mut self) {
        for _ in 0..ACCEPTS_A_TURN {
            let admitted = match self.services.sources.listeners.accept() {
                Ok(Some(connection)) => self.admit(connection),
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
        }
    }

    fn admit(&mut self, mut connection: Connection) -> io::Result<()> {
        let (config, users) = (&self.services.config, &self.services.users);
        if let Some(error) = refusal(config, users, self.clients.len(), connection.is_local()) {
            self.services.stats.connections_rejected += 1;
            return connection.send(error.as_bytes()).map(drop);
        }
        connection.keep_alive(config.tcp_keepalive_seconds)?;
        connection.register(
            self.services.sources.poll.registry(),
            Token(self.clients.next_slot()),
        )?;
        debug!("Accepted {}", connection.peer_name());
        self.services.stats.connections_received += 1;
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
