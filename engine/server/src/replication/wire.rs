//! A blocking connection to another server, for an errand. Every wait ends at a timeout, and soon
//! after the errand is dropped.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use holdfast_format::resp::write_command;
use holdfast_tls::{Connector, Stream};
use socket2::{Domain, Socket, Type};

use super::errand::Interest;
use crate::config::Credentials;
use crate::net::Connection;

const SLICE: Duration = Duration::from_millis(50);
const BUFFER_BYTES: usize = 256 << 10;
const LONGEST_LINE: u64 = 4096;
/// The first byte with which a TLS server answers plain text.
const TLS_ALERT: u8 = 0x15;
const LONGEST_INFO: u64 = 16 << 20;

/// The fields of an INFO reply.
pub type Info = HashMap<String, String>;

pub struct Wire(BufReader<Endless>);

/// A stream whose end is an error, since more is always expected.
struct Endless(Stream<Patient>);

struct Patient {
    stream: TcpStream,
    timeout: Duration,
    interest: Interest,
}

/// Repeats an attempt that gives up after each `SLICE`.
fn persist<T>(
    interest: &Interest,
    timeout: Duration,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let started = Instant::now();
    loop {
        interest.check()?;
        match attempt() {
            Err(error) if is_unfinished(&error) && started.elapsed() < timeout => {}
            Err(error) if is_unfinished(&error) => return Err(ErrorKind::TimedOut.into()),
            outcome => return outcome,
        }
    }
}

fn is_unfinished(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
        || matches!(
            error.raw_os_error(),
            Some(libc::EINPROGRESS | libc::EALREADY)
        )
}

impl Read for Endless {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(error),
            Ok(count @ 1..) => Ok(count),
            _ => Err(io::Error::other("it closed the connection")),
        }
    }
}

impl Read for Patient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        persist(&self.interest, self.timeout, || self.stream.read(buffer))
    }
}

impl Write for Patient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        persist(&self.interest, self.timeout, || self.stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn reach(address: SocketAddr, timeout: Duration, interest: &Interest) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_read_timeout(Some(SLICE))?;
    // This bounds `connect` too, which can then be called again to go on waiting.
    socket.set_write_timeout(Some(SLICE))?;
    persist(interest, timeout, || socket.connect(&address.into()))?;
    socket.set_tcp_nodelay(true)?;
    Ok(socket.into())
}

impl Wire {
    pub fn connect(
        to: (&str, u16),
        tls: Option<&Connector>,
        credentials: &Credentials,
        timeout: Duration,
        interest: Interest,
    ) -> io::Result<Self> {
        let mut reached = Err(io::Error::other("the name has no address"));
        for address in to.to_socket_addrs()? {
            reached = reached.or_else(|_| reach(address, timeout, &interest));
        }
        let patient = Patient {
            stream: reached?,
            timeout,
            interest,
        };
        let stream = Endless(Stream::open(patient, to.0, tls)?);
        let mut wire = Self(BufReader::with_capacity(BUFFER_BYTES, stream));
        let Credentials { user, password } = credentials;
        let answer = match (&user[..], &password[..]) {
            (_, []) => return Ok(wire),
            ([], _) => wire.ask(&[b"AUTH", password])?,
            _ => wire.ask(&[b"AUTH", user, password])?,
        };
        match answer.split(' ').next() {
            Some("+OK") => Ok(wire),
            // The rest of the reply could echo the password.
            code => Err(io::Error::other(format!(
                "it refused masteruser and masterauth ({})",
                code.unwrap_or_default()
            ))),
        }
    }

    /// Sends a command, and gives the first line of its reply.
    pub fn ask(&mut self, command: &[&[u8]]) -> io::Result<String> {
        let mut bytes = Vec::new();
        write_command(&mut bytes, command);
        self.0.get_mut().0.write_all(&bytes)?;
        self.line()
    }

    /// The next line that is not a mere sign of life, as text that is safe to log.
    pub fn line(&mut self) -> io::Result<String> {
        loop {
            let mut line = Vec::new();
            if self.0.fill_buf()?.first() == Some(&TLS_ALERT) {
                return Err(io::Error::other("it expects TLS: set tls-replication"));
            }
            (self.0.by_ref().take(LONGEST_LINE)).read_until(b'\n', &mut line)?;
            match line.trim_ascii_end() {
                _ if !line.ends_with(b"\n") => return Err(io::Error::other("it is not Redis")),
                [] => {}
                text => return Ok(text.escape_ascii().to_string().replace("\\'", "'")),
            }
        }
    }

    /// Empty if the server refuses the command.
    pub fn info(&mut self) -> io::Result<Info> {
        let header = self.ask(&[b"INFO"])?;
        let length = header.strip_prefix('$').and_then(|n| n.parse::<u64>().ok());
        let mut text = Vec::new();
        if let Some(length) = length {
            (self.0.by_ref().take(length.min(LONGEST_INFO) + 2)).read_to_end(&mut text)?;
        }
        let text = String::from_utf8_lossy(&text);
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Ok(fields
            .map(|(name, value)| (name.into(), value.into()))
            .collect())
    }

    pub fn reader(&mut self) -> &mut impl BufRead {
        &mut self.0
    }

    /// The connection, which no longer blocks, and what has been read from it but not used.
    pub fn into_parts(self) -> io::Result<(Connection, Vec<u8>)> {
        let unread = self.0.buffer().to_vec();
        let Stream { transport, session } = self.0.into_inner().0;
        let connection = Connection::outgoing(transport.stream, session.map(|it| *it))?;
        Ok((connection, unread))
    }
}
