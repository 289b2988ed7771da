//! The options that go with `rediss://`.

use std::path::PathBuf;

use holdfast_tls::{Authorities, Connector, FileError, Identity, NameCheck, Protocols};

use super::address::Place;
use crate::Failure;

#[derive(clap::Args, Default, PartialEq)]
pub(super) struct TlsOptions {
    /// Trust the authorities in this PEM file instead of the system's. As in redis-cli, the name in
    /// the server's certificate is then not checked, unless --sni is given
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// As --cacert, for a folder prepared by `openssl rehash`
    #[arg(long, value_name = "DIR")]
    cacertdir: Option<PathBuf>,
    /// The client certificate to show, in PEM
    #[arg(long, value_name = "FILE", requires = "cert_key")]
    cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    cert_key: Option<PathBuf>,
    /// Ask for this server name, and require it in the server's certificate
    #[arg(long, value_name = "NAME")]
    sni: Option<String>,
}

pub(super) struct Tls {
    pub connector: Connector,
    pub server_name: String,
}

fn unusable(error: FileError) -> Failure {
    Failure::new(format_args!("cannot use {error}"))
}

fn system_authorities() -> Result<Authorities, Failure> {
    Authorities::of(rustls_native_certs::load_native_certs().certs)
        .ok_or_else(|| Failure::new("this system has no certificate authorities: give --cacert"))
}

impl TlsOptions {
    /// `None` for a place that is not reached over TLS.
    pub fn load(&self, place: &Place) -> Result<Option<Tls>, Failure> {
        let host = match place {
            Place::Tcp {
                host, is_tls: true, ..
            } => host,
            _ if *self == Self::default() => return Ok(None),
            _ => {
                return Err(Failure::new(
                    "TLS options need a URL that starts with rediss://",
                ));
            }
        };
        let own = Authorities::load(self.cacert.as_deref(), self.cacertdir.as_deref());
        // Public authorities certify anybody, so under them only the name tells servers apart.
        let (authorities, names) = match own.map_err(unusable)? {
            Some(own) if self.sni.is_none() => (own, NameCheck::Skipped),
            Some(own) => (own, NameCheck::Required),
            None => (system_authorities()?, NameCheck::Required),
        };
        let files = self.cert.as_ref().zip(self.cert_key.as_ref());
        let identity = files.map(|(certificate, key)| Identity::load(certificate, key));
        let identity = identity.transpose().map_err(unusable)?;
        Ok(Some(Tls {
            connector: Connector::new(&authorities, names, identity.as_ref(), Protocols::Both),
            server_name: self.sni.as_ref().unwrap_or(host).clone(),
        }))
    }
}
