//! The URL of a server.
//!
//! Invariant: no message quotes the URL. In a mistyped one, any part may be a piece of the password.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use fluent_uri::Uri;

use super::tls::Tls;
use crate::{Failure, safe_path};

const DEFAULT_PORT: u16 = 6379;
const FORMS: &str = "expected redis[s]://[user:password@]host[:port][/db] or unix://[user:password@]/path[?db=N], \
    with characters such as @ / ? # % and space percent-encoded in the password";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Place {
    Tcp {
        /// An IPv6 address is in brackets.
        host: String,
        port: u16,
        is_tls: bool,
    },
    Unix(PathBuf),
}

/// It shows as the server's place alone.
pub struct Address {
    pub(super) place: Place,
    /// What follows `AUTH`: nothing, a password, or a user and a password.
    pub(super) credentials: Vec<Vec<u8>>,
    pub db: Option<u64>,
    pub(super) tls: Option<Tls>,
}

impl Address {
    /// `fallback` is the password to use if the URL has none.
    pub(super) fn parse(url: &str, fallback: Option<&[u8]>) -> Result<Self, Failure> {
        let invalid = |what: &str| Failure::new(format_args!("the server's URL {what}: {FORMS}"));
        let url = Uri::parse(url.trim()).map_err(|_| invalid("is not valid"))?;
        let authority = url.authority().ok_or_else(|| invalid("is not valid"))?;
        let db_in_query = (url.query())
            .map(|query| query.as_str().strip_prefix("db="))
            .map(|db| db.ok_or_else(|| invalid("has an option other than db")))
            .transpose()?;
        let (host, path) = (authority.host(), url.path());
        let (place, db) = match &*url.scheme().as_str().to_ascii_lowercase() {
            _ if url.has_fragment() => return Err(invalid("has a #")),
            scheme @ ("redis" | "valkey" | "rediss" | "valkeys") if !host.is_empty() => {
                let port = (authority.port_to_u16()).map_err(|_| invalid("has no valid port"))?;
                let place = Place::Tcp {
                    host: host.into(),
                    port: port.unwrap_or(DEFAULT_PORT),
                    is_tls: matches!(scheme, "rediss" | "valkeys"),
                };
                let db = path.as_str().strip_prefix('/').filter(|db| !db.is_empty());
                if db.is_some() && db_in_query.is_some() {
                    return Err(invalid("names two databases"));
                }
                (place, db.or(db_in_query))
            }
            "unix" if host.is_empty() && !path.is_empty() => {
                let path = path.decode().to_bytes();
                (Place::Unix(OsStr::from_bytes(&path).into()), db_in_query)
            }
            _ => return Err(invalid("is not valid")),
        };
        let db = db.map(str::parse).transpose();
        let db = db.map_err(|_| invalid("has a database that is not a number"))?;

        let fallback = fallback.filter(|password| !password.is_empty());
        let parts = authority.userinfo().map(|both| match both.split_once(':') {
            Some((user, password)) => [Some(user), Some(password)],
            None if fallback.is_some() => [Some(both), None],
            // As in `redis-cli`, a word alone is the password.
            None => [None, Some(both)],
        });
        let [user, password] = parts.unwrap_or_default().map(|part| {
            let part = part.filter(|part| !part.is_empty());
            part.map(|part| part.decode().to_bytes().into_owned())
        });
        let credentials = match (user, password.or(fallback.map(<[u8]>::to_vec))) {
            // Servers with no users know only the short form.
            (Some(user), Some(password)) if user == b"default" => vec![password],
            (Some(user), password) => vec![user, password.unwrap_or_default()],
            (None, password) => Vec::from_iter(password),
        };
        Ok(Self {
            place,
            credentials,
            db,
            tls: None,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Tcp { host, port, .. } => write!(f, "{host}:{port}"),
            Place::Unix(path) => f.write_str(&safe_path(path)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(url: &str, fallback: Option<&str>) -> String {
        let address = Address::parse(url, fallback.map(str::as_bytes)).unwrap();
        let credentials = address.credentials.join(&b' ');
        format!("{address} {:?} {}", address.db, credentials.escape_ascii())
    }

    #[test]
    fn each_form_gives_its_place_database_and_credentials() {
        for (url, fallback, expected) in [
            ("redis://host", None, "host:6379 None "),
            (" REDIS://[::1]:7000/3\n", None, "[::1]:7000 Some(3) "),
            (
                "redis://a%20b:p%40%ff:@h/",
                None,
                "h:6379 None a b p@\\xff:",
            ),
            ("redis://secret@h", None, "h:6379 None secret"),
            (
                "redis://default:secret@h",
                Some("env"),
                "h:6379 None secret",
            ),
            ("redis://ann@h", Some("env"), "h:6379 None ann env"),
            ("redis://h?db=2", Some("env"), "h:6379 Some(2) env"),
            ("unix://:secret@/a%20b?db=1", None, "/a b Some(1) secret"),
        ] {
            assert_eq!(parsed(url, fallback), expected);
        }
    }

    #[test]
    fn a_refusal_never_quotes_the_url() {
        for url in [
            "rediss://:secret@h#",
            "redis://u:secret/1@h",
            "redis://u:1/secret@h",
            "redis://u:1?secret@h",
            "redis://u:1#secret@h",
            "redis://u:se@secret@h",
            "redis://:secret@h:70000",
            "redis://:secret@",
            "secret:6379",
            "unix://secret",
        ] {
            let refusal = Address::parse(url, None).err().expect(url);
            assert!(!format!("{refusal:?}").contains("secret"), "{url}");
        }
    }
}
