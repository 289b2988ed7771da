//! Decides whether to trust a peer's certificate.
//!
//! `rustls` checks the chain. It turns down two kinds of certificate that OpenSSL accepts, and that
//! the usual recipes for Redis make: version 1, and an authority's own, used by a server. Such a one
//! is trusted if it is in date and one of the authorities has signed it directly.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use crate::certificate::Certificate;
use crate::{Authorities, provider};

type Proof = Result<HandshakeSignatureValid, Error>;

#[derive(Debug)]
struct Trust {
    authorities: Authorities,
    algorithms: WebPkiSupportedAlgorithms,
}

fn version_1<'a>(der: &'a CertificateDer<'_>) -> Option<Certificate<'a>> {
    Certificate::parse(der).filter(|certificate| certificate.is_version_1)
}

impl Trust {
    fn new(authorities: &Authorities) -> Self {
        Self {
            authorities: authorities.clone(),
            algorithms: provider().signature_verification_algorithms,
        }
    }

    /// For a certificate that `rustls` has turned down with `refusal`.
    fn reconsider(
        &self,
        der: &CertificateDer<'_>,
        now: UnixTime,
        refusal: Error,
    ) -> Result<(), Error> {
        let is_authority = self.authorities.certificates.iter().any(|it| it == der);
        let certificate = Certificate::parse(der).filter(|it| it.is_version_1 || is_authority);
        let certificate = certificate.ok_or(refusal)?;
        let mut anchors = self.authorities.roots.roots.iter();
        if !anchors.any(|anchor| certificate.is_issued_by(anchor, self.algorithms.all)) {
            return Err(CertificateError::UnknownIssuer.into());
        }
        Ok(certificate.check_dates(now)?)
    }

    fn prove_12(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Proof {
        let Some(certificate) = version_1(der) else {
            return crypto::verify_tls12_signature(message, der, signed, &self.algorithms);
        };
        (self.algorithms.mapping.iter())
            .filter(|(scheme, _)| *scheme == signed.scheme)
            .flat_map(|(_, algorithms)| *algorithms)
            .any(|&algorithm| certificate.has_signed(algorithm, message, signed.signature()))
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn prove_13(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Proof {
        match version_1(der).map(|certificate| certificate.public_key.into()) {
            Some(key) => {
                crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
            }
            None => crypto::verify_tls13_signature(message, der, signed, &self.algorithms),
        }
    }
}

/// The methods with which either kind of verifier checks that the peer holds its key.
macro_rules! proofs_of_possession {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            der: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Proof {
            self.trust.prove_12(message, der, signed)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            der: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Proof {
            self.trust.prove_13(message, der, signed)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.trust.algorithms.supported_schemes()
        }
    };
}

#[derive(Debug)]
pub struct TrustInServers {
    trust: Trust,
    checks_name: bool,
}

impl TrustInServers {
    pub fn new(authorities: &Authorities, checks_name: bool) -> Self {
        let trust = Trust::new(authorities);
        Self { trust, checks_name }
    }
}

impl ServerCertVerifier for TrustInServers {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (roots, algorithms) = (&self.trust.authorities.roots, self.trust.algorithms.all);
        ParsedCertificate::try_from(der)
            .and_then(|it| {
                verify_server_cert_signed_by_trust_anchor(
                    &it,
                    roots,
                    intermediates,
                    now,
                    algorithms,
                )
            })
            .or_else(|refusal| self.trust.reconsider(der, now, refusal))?;
        if self.checks_name {
            verify_server_name(&ParsedCertificate::try_from(der)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    proofs_of_possession!();
}

#[derive(Debug)]
pub struct TrustInClients {
    trust: Trust,
    chains: Arc<dyn ClientCertVerifier>,
    is_mandatory: bool,
}

impl TrustInClients {
    pub fn new(authorities: &Authorities, is_mandatory: bool) -> Self {
        let roots = Arc::clone(&authorities.roots);
        let chains = WebPkiClientVerifier::builder_with_provider(roots, provider()).build();
        Self {
            trust: Trust::new(authorities),
            chains: chains.expect("there is at least one authority"),
            is_mandatory,
        }
    }
}

impl ClientCertVerifier for TrustInClients {
    fn client_auth_mandatory(&self) -> bool {
        self.is_mandatory
    }

    /// None, which lets a client offer whichever certificate it has.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if let Err(refusal) = self.chains.verify_client_cert(der, intermediates, now) {
            self.trust.reconsider(der, now, refusal)?;
        }
        Ok(ClientCertVerified::assertion())
    }

    proofs_of_possession!();
}
