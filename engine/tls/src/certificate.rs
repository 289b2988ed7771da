//! The few fields of an X.509 certificate that are needed where `rustls` will not read it.

use std::time::Duration;

use der::asn1::{AnyRef, BitStringRef, GeneralizedTime, UtcTime};
use der::{Decode, Reader, SliceReader};
use rustls::CertificateError;
use rustls::pki_types::{SignatureVerificationAlgorithm, TrustAnchor, UnixTime};

pub type Algorithm = &'static dyn SignatureVerificationAlgorithm;

/// The tag of the version field, which version 1 leaves out.
const VERSION_TAG: u8 = 0xa0;

pub struct Certificate<'a> {
    pub is_version_1: bool,
    /// The whole `SubjectPublicKeyInfo`.
    pub public_key: &'a [u8],
    issuer: &'a [u8],
    not_before: UnixTime,
    not_after: UnixTime,
    signed: &'a [u8],
    algorithm: &'a [u8],
    signature: &'a [u8],
}

fn contents(element: &[u8]) -> Option<&[u8]> {
    Some(AnyRef::from_der(element).ok()?.value())
}

/// Splits the contents of a sequence.
fn elements(contents: &[u8]) -> Option<Vec<&[u8]>> {
    let mut reader = SliceReader::new(contents).ok()?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.tlv_bytes().ok())).collect()
}

fn bits(element: &[u8]) -> Option<&[u8]> {
    BitStringRef::from_der(element).ok()?.as_bytes()
}

fn time(element: &[u8]) -> Option<UnixTime> {
    let since_epoch: Duration = match UtcTime::from_der(element) {
        Ok(time) => time.to_unix_duration(),
        Err(_) => GeneralizedTime::from_der(element).ok()?.to_unix_duration(),
    };
    Some(UnixTime::since_unix_epoch(since_epoch))
}

/// Whether the key, given as the contents of its `SubjectPublicKeyInfo`, made `signature`.
fn signs(key: &[u8], algorithm: Algorithm, message: &[u8], signature: &[u8]) -> bool {
    let Some(&[kind, key]) = elements(key).as_deref() else {
        return false;
    };
    contents(kind) == Some(algorithm.public_key_alg_id().as_ref())
        && bits(key).is_some_and(|key| algorithm.verify_signature(key, message, signature).is_ok())
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Option<Self> {
        let [signed, algorithm, signature] = elements(contents(der)?)?[..] else {
            return None;
        };
        let fields = elements(contents(signed)?)?;
        let is_version_1 = fields.first()?.first() != Some(&VERSION_TAG);
        let [
            _serial,
            signed_algorithm,
            issuer,
            validity,
            _subject,
            public_key,
            ref rest @ ..,
        ] = fields[usize::from(!is_version_1)..]
        else {
            return None;
        };
        let [not_before, not_after] = elements(contents(validity)?)?[..] else {
            return None;
        };
        if signed_algorithm != algorithm || (is_version_1 && !rest.is_empty()) {
            return None;
        }
        Some(Self {
            is_version_1,
            public_key,
            issuer: contents(issuer)?,
            not_before: time(not_before)?,
            not_after: time(not_after)?,
            signed,
            algorithm: contents(algorithm)?,
            signature: bits(signature)?,
        })
    }

    pub fn has_signed(&self, algorithm: Algorithm, message: &[u8], signature: &[u8]) -> bool {
        contents(self.public_key).is_some_and(|key| signs(key, algorithm, message, signature))
    }

    /// An authority that is limited to certain names does not count, since no name is checked here.
    pub fn is_issued_by(&self, authority: &TrustAnchor<'_>, algorithms: &[Algorithm]) -> bool {
        let key = &authority.subject_public_key_info;
        authority.name_constraints.is_none()
            && authority.subject.as_ref() == self.issuer
            && algorithms.iter().any(|&algorithm| {
                algorithm.signature_alg_id().as_ref() == self.algorithm
                    && signs(key, algorithm, self.signed, self.signature)
            })
    }

    pub fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        if now < self.not_before {
            Err(CertificateError::NotValidYet)
        } else if now > self.not_after {
            Err(CertificateError::Expired)
        } else {
            Ok(())
        }
    }
}
