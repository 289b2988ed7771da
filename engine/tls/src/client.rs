//! The side that opens connections.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Ipv4Addr;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::{AlertDescription, CertificateError, ClientConfig, ClientConnection, Error};

use crate::trust::TrustInServers;
use crate::{Authorities, Identity, Protocols, provider};

/// Whether a server's certificate must also bear the name by which it was reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameCheck {
    /// As in Redis. This is sound only with authorities that certify nobody but one's own servers.
    Skipped,
    Required,
}

#[derive(Clone)]
pub struct Connector {
    config: Arc<ClientConfig>,
    names: NameCheck,
}

impl Connector {
    pub fn new(
        authorities: &Authorities,
        names: NameCheck,
        identity: Option<&Identity>,
        protocols: Protocols,
    ) -> Self {
        let trust = TrustInServers::new(authorities, names == NameCheck::Required);
        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(protocols.versions())
            .expect("the provider speaks both versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(trust));
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(identity.0.clone()),
            None => builder.with_no_client_auth(),
        };
        // Sessions are remembered by host, which servers on different ports share.
        config.resumption = Resumption::disabled();
        let config = config.into();
        Self { config, names }
    }

    /// Shakes hands with `host` over a transport that blocks.
    pub fn connect(
        &self,
        host: &str,
        transport: &mut (impl Read + Write),
    ) -> io::Result<ClientConnection> {
        let name = match ServerName::try_from(host.trim_matches(['[', ']']).to_owned()) {
            Ok(name) => name,
            // An address is not sent to the server, so this stands for no name.
            Err(_) if self.names == NameCheck::Skipped => Ipv4Addr::UNSPECIFIED.into(),
            Err(_) => return Err(io::Error::other("no certificate can bear that name")),
        };
        let session = ClientConnection::new(Arc::clone(&self.config), name);
        let mut session = session.map_err(explain)?;
        while session.is_handshaking() {
            session.complete_io(transport).map_err(|error| {
                let cause = match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                        "no answer in time; is that a TLS port?".into()
                    }
                    ErrorKind::UnexpectedEof => "the connection was closed".into(),
                    _ => reword(error).to_string(),
                };
                io::Error::other(format!("the TLS handshake failed: {cause}"))
            })?;
        }
        Ok(session)
    }
}

/// Puts the commonest failures in words that say what to mend.
pub fn explain(error: Error) -> io::Error {
    use AlertDescription::{
        BadCertificate, CertificateExpired, CertificateRequired, DecryptError, UnknownCA,
    };

    io::Error::other(match error {
        Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "its certificate is not from a trusted authority".into(),
        Error::AlertReceived(CertificateRequired) => "it requires a client certificate".into(),
        Error::AlertReceived(
            alert @ (UnknownCA | BadCertificate | CertificateExpired | DecryptError),
        ) => {
            format!("it refused our certificate ({alert:?})")
        }
        Error::InvalidMessage(cause) => format!("what it sent is not TLS ({cause:?})"),
        other => other.to_string(),
    })
}

fn reword(error: io::Error) -> io::Error {
    error.downcast().map_or_else(|other| other, explain)
}

/// A blocking connection, with or without TLS.
#[derive(Debug)]
pub struct Stream<T> {
    pub transport: T,
    pub session: Option<Box<ClientConnection>>,
}

impl<T: Read + Write> Stream<T> {
    /// Plain, if there is no `connector`.
    pub fn open(mut transport: T, host: &str, connector: Option<&Connector>) -> io::Result<Self> {
        let session = connector.map(|connector| connector.connect(host, &mut transport));
        let session = session.transpose()?.map(Box::new);
        Ok(Self { transport, session })
    }
}

impl<T: Read + Write> Read for Stream<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.session.as_deref_mut() {
            Some(session) => rustls::Stream::new(session, &mut self.transport)
                .read(buffer)
                .map_err(reword),
            None => self.transport.read(buffer),
        }
    }
}

/// What `write` has taken, it has sent.
impl<T: Read + Write> Write for Stream<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(session) = &mut self.session else {
            return self.transport.write(bytes);
        };
        let taken = session.writer().write(bytes)?;
        while session.wants_write() {
            session.write_tls(&mut self.transport)?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.transport.flush()
    }
}
