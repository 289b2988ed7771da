//! The side that accepts connections.

use std::io;
use std::sync::Arc;

use rustls::server::NoServerSessionStorage;
use rustls::{ServerConfig, ServerConnection};

use crate::trust::TrustInClients;
use crate::{Authorities, Identity, Protocols, provider};

/// Whether clients must show a certificate, and who must have issued it.
pub enum ClientAuth<'a> {
    NotAsked,
    /// A certificate that is shown must still be good.
    Optional(&'a Authorities),
    Required(&'a Authorities),
}

pub struct ServerTuning {
    pub protocols: Protocols,
    pub resumes_sessions: bool,
    pub prefers_own_ciphers: bool,
}

#[derive(Clone)]
pub struct Acceptor(Arc<ServerConfig>);

impl Acceptor {
    pub fn new(identity: &Identity, clients: ClientAuth<'_>, tuning: ServerTuning) -> Self {
        let builder = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(tuning.protocols.versions())
            .expect("the provider speaks both versions");
        let builder = match clients {
            ClientAuth::NotAsked => builder.with_no_client_auth(),
            ClientAuth::Optional(authorities) | ClientAuth::Required(authorities) => {
                let is_mandatory = matches!(clients, ClientAuth::Required(_));
                let trust = TrustInClients::new(authorities, is_mandatory);
                builder.with_client_cert_verifier(Arc::new(trust))
            }
        };
        let mut config = builder.with_cert_resolver(identity.0.clone());
        config.ignore_client_order = tuning.prefers_own_ciphers;
        if !tuning.resumes_sessions {
            config.session_storage = Arc::new(NoServerSessionStorage {});
            config.send_tls13_tickets = 0;
        }
        Self(config.into())
    }

    /// The state of a new connection, whose handshake is yet to come.
    pub fn session(&self) -> io::Result<ServerConnection> {
        ServerConnection::new(Arc::clone(&self.0)).map_err(io::Error::other)
    }
}
