//! Where another server listens, and how to log in there.

use std::fmt;

use super::kinds::{Kind, Shape, from_text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// The arguments of REPLICAOF. `NO ONE` gives `None`.
    pub fn of_primary(host: &[u8], port: &[u8]) -> Result<Option<Self>, &'static str> {
        if host.eq_ignore_ascii_case(b"no") && port.eq_ignore_ascii_case(b"one") {
            return Ok(None);
        }
        Ok(Some(Self {
            port: from_text(port).ok_or("Invalid master port")?,
            host: Self::host_name(host)?,
        }))
    }

    /// A name or an IP address, which can then stand in INFO, a log or a file without quotes.
    pub fn host_name(text: &[u8]) -> Result<String, &'static str> {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_:%".contains(byte);
        (from_text(text))
            .filter(|_| (1..256).contains(&text.len()) && text.iter().all(is_plain))
            .ok_or("Invalid host name")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// With no password, no login is tried.
#[derive(Clone, Default)]
pub struct Credentials {
    pub user: Vec<u8>,
    pub password: Vec<u8>,
}

pub struct Primary;

impl Kind for Primary {
    type Value = Option<Address>;
    const SHAPE: Shape = Shape::Words;

    fn parse(&self, text: &[u8], _: Option<&Self::Value>) -> Result<Self::Value, String> {
        match text.split(|byte| *byte == b' ').collect::<Vec<_>>()[..] {
            [b""] => Ok(None),
            [host, port] => Ok(Address::of_primary(host, port)?),
            _ => Err("argument must be a host and a port".into()),
        }
    }

    fn show(&self, value: &Self::Value) -> Vec<u8> {
        let words = value.as_ref().map(|it| format!("{} {}", it.host, it.port));
        words.unwrap_or_default().into()
    }

    fn syntax(&self) -> String {
        "host port".into()
    }
}
