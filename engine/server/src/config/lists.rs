//! The settings whose value is several words.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::{io, vec};

use holdfast_durable::SavePoint;

use super::kinds::{Kind, Shape, from_text, parse_size};

fn words(text: &[u8]) -> Vec<&[u8]> {
    text.split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty())
        .collect()
}

fn join(items: impl Iterator<Item = String>) -> Vec<u8> {
    items.collect::<Vec<_>>().join(" ").into()
}

/// An address or host name to listen on. `*` and `::*` stand for every IPv4 and IPv6 address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress {
    host: String,
    /// Written with a leading `-`: the server starts even if the machine lacks the address.
    pub optional: bool,
}

impl BindAddress {
    pub fn resolve(&self, port: u16) -> io::Result<vec::IntoIter<SocketAddr>> {
        let every: IpAddr = match &*self.host {
            "*" => Ipv4Addr::UNSPECIFIED.into(),
            "::*" => Ipv6Addr::UNSPECIFIED.into(),
            host => return (host, port).to_socket_addrs(),
        };
        Ok(vec![SocketAddr::new(every, port)].into_iter())
    }
}

impl fmt::Display for BindAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.optional { "-" } else { "" }, self.host)
    }
}

pub struct Addresses;

impl Kind for Addresses {
    type Value = Vec<BindAddress>;
    const SHAPE: Shape = Shape::Words;

    fn parse(&self, text: &[u8], _: Option<&Self::Value>) -> Result<Self::Value, String> {
        let address = |word: &[u8]| {
            let host = word.strip_prefix(b"-");
            let optional = host.is_some();
            Some(BindAddress {
                host: from_text(host.unwrap_or(word))?,
                optional,
            })
        };
        let addresses: Option<_> = words(text).into_iter().map(address).collect();
        addresses.ok_or_else(|| "argument must be a list of addresses".into())
    }

    fn show(&self, value: &Self::Value) -> Vec<u8> {
        join(value.iter().map(BindAddress::to_string))
    }

    fn syntax(&self) -> String {
        "address ...".into()
    }
}

pub struct SavePoints;

impl Kind for SavePoints {
    type Value = Vec<SavePoint>;
    const SHAPE: Shape = Shape::Lines;

    fn parse(&self, text: &[u8], _: Option<&Self::Value>) -> Result<Self::Value, String> {
        let point = |pair: &[&[u8]]| {
            let seconds = from_text::<u32>(pair[0]).filter(|seconds| *seconds > 0)?;
            Some(SavePoint {
                seconds: seconds.into(),
                changes: from_text(pair.get(1)?)?,
            })
        };
        let points: Option<_> = words(text).chunks(2).map(point).collect();
        points.ok_or_else(|| "Invalid save parameters".into())
    }

    fn show(&self, value: &Self::Value) -> Vec<u8> {
        join(
            value
                .iter()
                .map(|point| format!("{} {}", point.seconds, point.changes)),
        )
    }

    fn syntax(&self) -> String {
        "seconds changes ...".into()
    }
}

/// How to stop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shutdown {
    /// Whether to take a snapshot, or `None` to go by `save`.
    pub save: Option<bool>,
    /// Do not wait for replicas.
    pub now: bool,
    /// Stop even if the data cannot be put on disk.
    pub force: bool,
}

impl Shutdown {
    /// The arguments of SHUTDOWN, unless one is unknown or contradicts another.
    pub fn from_options(options: &[&[u8]]) -> Option<Self> {
        let mut this = Self::default();
        for option in options {
            match (&option.to_ascii_lowercase()[..], this.save) {
                (b"save", None | Some(true)) => this.save = Some(true),
                (b"nosave", None | Some(false)) => this.save = Some(false),
                (b"now", _) => this.now = true,
                (b"force", _) => this.force = true,
                _ => return None,
            }
        }
        Some(this)
    }
}

pub struct ShutdownOptions;

impl Kind for ShutdownOptions {
    type Value = Shutdown;
    const SHAPE: Shape = Shape::Words;

    fn parse(&self, text: &[u8], _: Option<&Shutdown>) -> Result<Shutdown, String> {
        let mut options = words(text);
        options.retain(|option| !option.eq_ignore_ascii_case(b"default"));
        Shutdown::from_options(&options).ok_or_else(|| {
            "argument(s) must be default, or any of now, force and one of save and nosave".into()
        })
    }

    fn show(&self, value: &Shutdown) -> Vec<u8> {
        let options = [
            ("default", *value == Shutdown::default()),
            ("save", value.save == Some(true)),
            ("nosave", value.save == Some(false)),
            ("now", value.now),
            ("force", value.force),
        ];
        let chosen = options.into_iter().filter(|&(_, is_on)| is_on);
        join(chosen.map(|(name, _)| name.into()))
    }

    fn syntax(&self) -> String {
        "option ...".into()
    }
}

/// When a client that does not read its replies is dropped. A limit of zero is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputLimit {
    pub hard_bytes: usize,
    /// May be exceeded for `soft_seconds` on end.
    pub soft_bytes: usize,
    pub soft_seconds: u32,
}

impl OutputLimit {
    pub const NONE: Self = Self {
        hard_bytes: 0,
        soft_bytes: 0,
        soft_seconds: 0,
    };
}

/// An [`OutputLimit`] for each class of client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputLimits {
    pub normal: OutputLimit,
    pub replica: OutputLimit,
    pub pubsub: OutputLimit,
}

pub struct LimitsByClass;

impl Kind for LimitsByClass {
    type Value = OutputLimits;
    const SHAPE: Shape = Shape::Words;

    fn parse(&self, text: &[u8], current: Option<&OutputLimits>) -> Result<OutputLimits, String> {
        let mut limits = current.copied().unwrap_or_default();
        for group in words(text).chunks(4) {
            let [class, hard, soft, seconds] = group else {
                return Err("Wrong number of arguments in buffer limit configuration.".into());
            };
            let limit = match &class.to_ascii_lowercase()[..] {
                b"normal" => &mut limits.normal,
                b"replica" | b"slave" => &mut limits.replica,
                b"pubsub" => &mut limits.pubsub,
                _ => {
                    return Err(
                        "Invalid client class specified in buffer limit configuration.".into(),
                    );
                }
            };
            let (Some(hard_bytes), Some(soft_bytes), Some(soft_seconds)) =
                (parse_size(hard), parse_size(soft), from_text(seconds))
            else {
                return Err(
                    "Error in hard, soft or soft_seconds setting in buffer limit configuration."
                        .into(),
                );
            };
            *limit = OutputLimit {
                hard_bytes,
                soft_bytes,
                soft_seconds,
            };
        }
        Ok(limits)
    }

    fn show(&self, value: &OutputLimits) -> Vec<u8> {
        let classes = [
            ("normal", value.normal),
            ("slave", value.replica),
            ("pubsub", value.pubsub),
        ];
        join(classes.iter().map(|(class, limit)| {
            format!(
                "{class} {} {} {}",
                limit.hard_bytes, limit.soft_bytes, limit.soft_seconds
            )
        }))
    }

    fn syntax(&self) -> String {
        "class hard soft seconds ...".into()
    }
}
