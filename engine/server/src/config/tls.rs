//! What the `tls-*` settings name, once read from disk.

use std::path::Path;
use std::sync::Arc;

use holdfast_tls::{
    Acceptor, Authorities, ClientAuth, Connector, FileError, Identity, NameCheck, Protocols,
    ServerTuning,
};

use super::{Config, Kind, Shape};

/// What `tls-auth-clients` asks of clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientCertificate {
    NotAsked,
    Optional,
    Required,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot use {0}")]
    File(#[from] FileError),
    #[error("{0}")]
    Missing(&'static str),
}

/// One reading of the files. A connection keeps the one that it began with.
#[derive(Clone, Default)]
pub struct Tls(Option<Arc<Sides>>);

struct Sides {
    acceptor: Option<Acceptor>,
    connector: Option<Connector>,
}

impl PartialEq for Tls {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl Tls {
    /// There is one whenever there is a `tls-port`.
    pub fn acceptor(&self) -> Option<&Acceptor> {
        self.0.as_ref()?.acceptor.as_ref()
    }

    /// There is one whenever TLS is in use and an authority has been named.
    pub fn connector(&self) -> Option<&Connector> {
        self.0.as_ref()?.connector.as_ref()
    }
}

impl Config {
    /// Reads the certificates afresh, if TLS is in use. A failure changes nothing.
    pub fn load_tls(&mut self) -> Result<(), TlsError> {
        let connects = self.tls_replication || self.tls_migrate;
        if self.tls_port == 0 && !connects {
            self.tls = Tls::default();
            return Ok(());
        }
        let own = identity(
            [self.tls_certificate.as_deref(), self.tls_key.as_deref()],
            "tls-cert-file and tls-key-file must be given together",
        )?;
        let as_client = identity(
            [
                self.tls_client_certificate.as_deref(),
                self.tls_client_key.as_deref(),
            ],
            "tls-client-cert-file and tls-client-key-file must be given together",
        )?;
        let authorities =
            Authorities::load(self.tls_ca_file.as_deref(), self.tls_ca_dir.as_deref())?;
        if connects && authorities.is_none() {
            return Err(TlsError::Missing(
                "tls-replication and tls-cluster need tls-ca-cert-file or tls-ca-cert-dir",
            ));
        }
        let acceptor = (self.tls_port != 0)
            .then(|| self.acceptor(own.as_ref(), authorities.as_ref()))
            .transpose()?;
        let connector = authorities.map(|authorities| {
            let identity = as_client.as_ref().or(own.as_ref());
            Connector::new(
                &authorities,
                NameCheck::Skipped,
                identity,
                self.tls_protocols,
            )
        });
        self.tls = Tls(Some(Arc::new(Sides {
            acceptor,
            connector,
        })));
        Ok(())
    }

    fn acceptor(
        &self,
        identity: Option<&Identity>,
        authorities: Option<&Authorities>,
    ) -> Result<Acceptor, TlsError> {
        let identity = identity.ok_or(TlsError::Missing(
            "tls-port needs tls-cert-file and tls-key-file",
        ))?;
        let clients = match (self.tls_client_auth, authorities) {
            (ClientCertificate::NotAsked, _) => ClientAuth::NotAsked,
            (ClientCertificate::Optional, Some(authorities)) => ClientAuth::Optional(authorities),
            (ClientCertificate::Required, Some(authorities)) => ClientAuth::Required(authorities),
            (_, None) => {
                return Err(TlsError::Missing(
                    "tls-port needs tls-ca-cert-file or tls-ca-cert-dir, or else tls-auth-clients no",
                ));
            }
        };
        let tuning = ServerTuning {
            protocols: self.tls_protocols,
            resumes_sessions: self.tls_resumes_sessions,
            prefers_own_ciphers: self.tls_prefers_own_ciphers,
        };
        Ok(Acceptor::new(identity, clients, tuning))
    }

    /// How to reach a primary, or `None` for plain TCP.
    pub fn replication_connector(&self) -> Option<&Connector> {
        self.tls_replication.then(|| self.required_connector())
    }

    /// How to reach the target of MIGRATE, or `None` for plain TCP.
    pub fn migration_connector(&self) -> Option<&Connector> {
        self.tls_migrate.then(|| self.required_connector())
    }

    fn required_connector(&self) -> &Connector {
        self.tls.connector().expect("`load_tls` has succeeded")
    }
}

fn identity(
    paths: [Option<&Path>; 2],
    if_half: &'static str,
) -> Result<Option<Identity>, TlsError> {
    match paths {
        [Some(certificate), Some(key)] => Ok(Some(Identity::load(certificate, key)?)),
        [None, None] => Ok(None),
        _ => Err(TlsError::Missing(if_half)),
    }
}

/// Names of TLS versions, where none means all.
pub struct Versions;

impl Kind for Versions {
    type Value = Protocols;
    const SHAPE: Shape = Shape::Words;

    fn parse(&self, text: &[u8], _: Option<&Protocols>) -> Result<Protocols, String> {
        let (mut has_12, mut has_13) = (false, false);
        for word in String::from_utf8_lossy(text)
            .to_lowercase()
            .split_whitespace()
        {
            match word {
                "tlsv1.2" => has_12 = true,
                "tlsv1.3" => has_13 = true,
                _ => return Err("Holdfast supports only TLSv1.2 and TLSv1.3".into()),
            }
        }
        Ok(match (has_12, has_13) {
            (true, false) => Protocols::Only12,
            (false, true) => Protocols::Only13,
            _ => Protocols::Both,
        })
    }

    fn show(&self, value: &Protocols) -> Vec<u8> {
        match value {
            Protocols::Both => "TLSv1.2 TLSv1.3",
            Protocols::Only12 => "TLSv1.2",
            Protocols::Only13 => "TLSv1.3",
        }
        .into()
    }

    fn syntax(&self) -> String {
        "version ...".into()
    }
}
