//! One connection to a server, on which nothing waits for longer than a timeout.

use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::ToSocketAddrs;
use std::time::Duration;

use holdfast_format::resp::{Reply, parse_reply, write_command};
use socket2::{SockAddr, Socket, Type};

use super::Address;
use super::address::Place;
use super::link::Link;
use super::tls::TlsOptions;
use crate::{Failure, safe_text};

const LONGEST_CONNECT: Duration = Duration::from_secs(10);
/// How a TLS server answers plain text.
const TLS_ALERT: &[u8] = b"\x15\x03";
const READ_BYTES: usize = 64 << 10;
const LONGEST_REPLY_BYTES: usize = 16 << 20;

// The URL is no typed argument, since `clap` would quote a bad one, password and all.
#[derive(clap::Args)]
pub struct ServerOptions {
    /// The server: redis://[user:password@]host[:port][/db] or unix://[user:password@]/path[?db=N].
    /// Use rediss:// for TLS. The password may be in REDISCLI_AUTH instead
    #[arg(long, value_name = "URL")]
    to: String,
    /// Give up on a server that is silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    #[command(flatten)]
    tls: TlsOptions,
}

impl ServerOptions {
    pub fn address(&self) -> Result<Address, Failure> {
        let password = std::env::var_os("REDISCLI_AUTH");
        let mut address =
            Address::parse(&self.to, password.as_ref().map(|p| p.as_encoded_bytes()))?;
        address.tls = self.tls.load(&address.place)?;
        Ok(address)
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }
}

pub struct Connection {
    /// The server's place, for messages.
    pub name: String,
    pub(super) socket: Link,
    pub(super) replies: Replies,
    pub(super) db: u64,
}

impl Connection {
    /// Connects and logs in. Database 0 is selected, whatever the address says.
    pub fn open(address: &Address, timeout: Duration) -> Result<Self, Failure> {
        let socket = connect(&address.place, timeout)
            .and_then(|socket| Link::open(socket, address.tls.as_ref()))
            .map_err(|error| Failure::new(format_args!("cannot connect to {address}: {error}")))?;
        let mut connection = Self {
            name: address.to_string(),
            socket,
            replies: Replies::default(),
            db: 0,
        };
        if !address.credentials.is_empty() {
            let mut command = vec![&b"AUTH"[..]];
            command.extend(address.credentials.iter().map(Vec::as_slice));
            // The reply is not quoted, since some repeat the arguments.
            if let Reply::Error(text) = connection.call(&command)? {
                return Err(connection.failure(match text.split(' ').next() {
                    Some("WRONGPASS") => "the user or the password is wrong",
                    Some("DENIED") => "the server is in protected mode",
                    _ if text.contains("max number of clients") => {
                        "the server has too many clients"
                    }
                    _ => "AUTH was refused: the password is wrong, or the server has none",
                }));
            }
        }
        Ok(connection)
    }

    /// Sends one command and gives its reply, which may be an error.
    pub fn call(&mut self, command: &[&[u8]]) -> Result<Reply, Failure> {
        let mut bytes = Vec::new();
        write_command(&mut bytes, command);
        self.exchange(&bytes)
    }

    /// Like [`Self::call`], for a command that is already RESP.
    pub(super) fn exchange(&mut self, command: &[u8]) -> Result<Reply, Failure> {
        ((&self.socket).write_all(command))
            .and_then(|()| self.replies.next(&self.socket))
            .map_err(|error| self.failure(explain(&error)))
    }

    /// Gives the server's words if it refuses.
    pub fn select(&mut self, db: u64) -> Result<Result<(), String>, Failure> {
        if db != self.db {
            if let Reply::Error(text) = self.call(&[b"SELECT", db.to_string().as_bytes()])? {
                return Ok(Err(safe_text(text.as_bytes())));
            }
            self.db = db;
        }
        Ok(Ok(()))
    }

    pub fn failure(&self, cause: impl Display) -> Failure {
        Failure::new(format_args!("{}: {cause}", self.name))
    }
}

fn connect(place: &Place, timeout: Duration) -> io::Result<Socket> {
    let candidates = match place {
        Place::Tcp { host, port, .. } => format!("{host}:{port}")
            .to_socket_addrs()?
            .map(SockAddr::from)
            .collect(),
        Place::Unix(path) => vec![SockAddr::unix(path)?],
    };
    let mut outcome = Err(io::Error::other("the name has no address"));
    for candidate in candidates {
        outcome = outcome.or_else(|_| {
            let socket = Socket::new(candidate.domain(), Type::STREAM, None)?;
            socket.connect_timeout(&candidate, timeout.min(LONGEST_CONNECT))?;
            socket.set_read_timeout(Some(timeout))?;
            socket.set_write_timeout(Some(timeout))?;
            if !candidate.is_unix() {
                socket.set_tcp_nodelay(true)?;
            }
            Ok(socket)
        });
    }
    outcome
}

pub(super) fn explain(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => "the server did not answer in time".into(),
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset => {
            "the server closed the connection".into()
        }
        _ => error.to_string(),
    }
}

/// What has been read from the server and not yet parsed.
#[derive(Default)]
pub(super) struct Replies {
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl Replies {
    #[inline]
    pub fn next(&mut self, socket: &Link) -> io::Result<Reply> {
        loop {
            match parse_reply(&self.buffer[self.start..self.end]) {
                Ok(Some((reply, used))) => {
                    self.start += used;
                    return Ok(reply);
                }
                Err(_) | Ok(None) if self.buffer[self.start..self.end].starts_with(TLS_ALERT) => {
                    return Err(io::Error::other("the server expects TLS: use rediss://"));
                }
                Ok(None) => self.read_more(socket)?,
                Err(error) => {
                    return Err(io::Error::other(format!("the reply is not RESP: {error}")));
                }
            }
        }
    }

    fn read_more(&mut self, mut socket: &Link) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end > LONGEST_REPLY_BYTES {
            return Err(io::Error::other("a reply is longer than 16 MiB"));
        }
        self.buffer.resize(self.end * 2 + READ_BYTES, 0);
        match socket.read(&mut self.buffer[self.end..]) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.end += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
