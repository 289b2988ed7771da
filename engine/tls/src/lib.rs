//! TLS for the server and the tools: reading certificates, deciding whom to trust, and blocking
//! streams. The cryptography is `rustls` with `ring`.

mod certificate;
mod client;
mod files;
mod server;
mod trust;

pub use client::{Connector, NameCheck, Stream, explain};
pub use files::{Authorities, FileError, Identity};
pub use rustls;
pub use server::{Acceptor, ClientAuth, ServerTuning};

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::version::{TLS12, TLS13};
use rustls::{ALL_VERSIONS, SupportedProtocolVersion};

/// The versions of TLS that may be spoken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocols {
    #[default]
    Both,
    Only12,
    Only13,
}

impl Protocols {
    fn versions(self) -> &'static [&'static SupportedProtocolVersion] {
        static ONLY_12: &[&SupportedProtocolVersion] = &[&TLS12];
        static ONLY_13: &[&SupportedProtocolVersion] = &[&TLS13];
        match self {
            Self::Both => ALL_VERSIONS,
            Self::Only12 => ONLY_12,
            Self::Only13 => ONLY_13,
        }
    }
}

#[allow(
    deprecated,
    reason = "the provider with post-quantum key exchange is a far larger C library to build"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
