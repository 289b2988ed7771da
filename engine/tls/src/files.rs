//! Certificates and keys, from PEM files.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::RootCertStore;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::certificate::Certificate;
use crate::provider;

const LARGEST_FILE_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{path:?}: {cause}")]
pub struct FileError {
    pub path: PathBuf,
    pub cause: String,
}

fn fault(path: &Path, cause: impl Display) -> FileError {
    FileError {
        path: path.into(),
        cause: cause.to_string(),
    }
}

/// The parser's own message is left out, since it may quote a key.
fn malformed(path: &Path) -> FileError {
    fault(path, "it is not valid PEM")
}

/// A pipe or a device is refused, since reading it might never end.
fn read(path: &Path) -> Result<Vec<u8>, FileError> {
    let metadata = fs::metadata(path).map_err(|error| fault(path, error))?;
    if !metadata.is_file() {
        return Err(fault(path, "it is not a regular file"));
    } else if metadata.len() > LARGEST_FILE_BYTES {
        return Err(fault(path, "it is larger than 16 MiB"));
    }
    let text = fs::read(path).map_err(|error| fault(path, error))?;
    Ok(text
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&text)
        .to_vec())
}

/// At least one.
fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, FileError> {
    match CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(fault(path, "it holds no PEM certificate")),
        found => found.map_err(|_| malformed(path)),
    }
}

fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>, FileError> {
    let text = read(path)?;
    PrivateKeyDer::from_pem_slice(&text).map_err(|error| match error {
        _ if String::from_utf8_lossy(&text).contains("ENCRYPTED") => fault(
            path,
            "the key has a passphrase, which `openssl pkey` can remove",
        ),
        pem::Error::NoItemsFound => fault(path, "it holds no PEM private key"),
        _ => malformed(path),
    })
}

/// A certificate, its chain and its private key.
#[derive(Clone)]
pub struct Identity(pub(crate) Arc<SingleCertAndKey>);

impl Identity {
    pub fn load(certificate_path: &Path, key_path: &Path) -> Result<Self, FileError> {
        let chain = read_certificates(certificate_path)?;
        let certificate = Certificate::parse(&chain[0])
            .ok_or_else(|| fault(certificate_path, "its first certificate is malformed"))?;
        let key = (provider().key_provider).load_private_key(read_key(key_path)?);
        let kinds = "the key is not RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519";
        let key = key.map_err(|_| fault(key_path, kinds))?;
        if (key.public_key()).is_some_and(|public| public.as_ref() != certificate.public_key) {
            let cause = format!("it is not the key of the certificate in {certificate_path:?}");
            return Err(fault(key_path, cause));
        }
        Ok(Self(Arc::new(CertifiedKey::new(chain, key).into())))
    }
}

/// The certificates that a peer's must lead to. There is at least one.
#[derive(Clone, Debug)]
pub struct Authorities {
    pub(crate) certificates: Arc<[CertificateDer<'static>]>,
    pub(crate) roots: Arc<RootCertStore>,
}

impl Authorities {
    /// Those in `file` and in the files of `folder`, or `None` if neither is given.
    pub fn load(file: Option<&Path>, folder: Option<&Path>) -> Result<Option<Self>, FileError> {
        let mut certificates = Vec::new();
        if let Some(file) = file {
            certificates = read_certificates(file)?;
            for certificate in &certificates {
                let added = RootCertStore::empty().add(certificate.clone());
                added.map_err(|_| fault(file, "one of its certificates is malformed"))?;
            }
        }
        if let Some(folder) = folder {
            let found = read_folder(folder)?;
            if found.is_empty() && file.is_none() {
                let cause = "it has no certificate under a hashed name: run `openssl rehash` on it";
                return Err(fault(folder, cause));
            }
            certificates.extend(found);
        }
        let Some(source) = file.or(folder) else {
            return Ok(None);
        };
        let unusable = || fault(source, "it holds no usable certificate");
        Self::of(certificates).ok_or_else(unusable).map(Some)
    }

    /// `None` if none of `certificates` can be read.
    pub fn of(certificates: Vec<CertificateDer<'static>>) -> Option<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        (!roots.is_empty()).then(|| Self {
            certificates: certificates.into(),
            roots: roots.into(),
        })
    }
}

/// As for OpenSSL, only names such as `5ad8a5d6.0` count. Any other file may be one that the
/// operator has chosen not to trust.
fn read_folder(folder: &Path) -> Result<Vec<CertificateDer<'static>>, FileError> {
    let is_hashed = |name: &str| {
        name.split_once('.').is_some_and(|(hash, number)| {
            hash.len() == 8
                && u32::from_str_radix(hash, 16).is_ok()
                && number.parse::<u32>().is_ok()
        })
    };
    let mut certificates = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| fault(folder, error))? {
        let entry = entry.map_err(|error| fault(folder, error))?;
        // A link outlives a certificate that has been removed.
        if entry.file_name().to_str().is_some_and(is_hashed) && entry.path().exists() {
            certificates.extend(read_certificates(&entry.path())?);
        }
    }
    Ok(certificates)
}
