//! One client's socket, which never blocks.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use holdfast_tls::rustls::ClientConnection;
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use socket2::{Socket, TcpKeepalive};

use super::tls::Tls;

/// What one read found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Received {
    /// Everything that had arrived, so there is no need to read again until the next event.
    All,
    /// There may be more.
    Part,
    /// The peer will send no more.
    End,
}

pub struct Connection {
    socket: Socket,
    /// `None` on a Unix socket.
    peer: Option<SocketAddr>,
    tls: Option<Box<Tls>>,
    /// The last write left something over.
    is_full: bool,
    watching_writes: bool,
}

impl Connection {
    pub(super) fn new(socket: Socket, peer: Option<SocketAddr>, tls: Option<Box<Tls>>) -> Self {
        Self {
            socket,
            peer,
            tls,
            is_full: false,
            watching_writes: false,
        }
    }

    /// One that this server has opened.
    pub fn outgoing(stream: TcpStream, session: Option<ClientConnection>) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let peer = stream.peer_addr()?;
        Ok(Self::new(stream.into(), Some(peer), session.map(Tls::new)))
    }

    pub fn is_tls(&self) -> bool {
        self.tls.is_some()
    }

    pub fn is_handshaking(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.is_handshaking())
    }

    /// Tells the peer why it will not be served. With TLS, that leaves only after the handshake,
    /// and the connection then reads as ended.
    pub fn refuse(&mut self, error: &str) -> io::Result<()> {
        if let Some(tls) = &mut self.tls {
            tls.is_refused = true;
        }
        self.send_aside(error.as_bytes())
    }

    pub fn is_refused(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.is_refused)
    }

    pub fn peer_ip(&self) -> Option<IpAddr> {
        self.peer.map(|peer| peer.ip().to_canonical())
    }

    /// The peer's IP address, or the name of this machine as seen from itself.
    pub fn peer_host(&self) -> String {
        (self.peer_ip()).map_or_else(|| "localhost".into(), |ip| ip.to_string())
    }

    pub fn fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }

    pub fn is_unix(&self) -> bool {
        self.peer.is_none()
    }

    /// Whether the peer is on this machine.
    pub fn is_local(&self) -> bool {
        is_local(self.peer)
    }

    pub fn peer_name(&self) -> String {
        self.peer
            .map_or_else(|| self.local_name(), |peer| peer.to_string())
    }

    pub fn local_name(&self) -> String {
        let local = self.socket.local_addr().ok();
        let tcp = local
            .as_ref()
            .and_then(|local| Some(local.as_socket()?.to_string()));
        let unix = || Some(format!("{}:0", local.as_ref()?.as_pathname()?.display()));
        tcp.or_else(unix).unwrap_or_else(|| "?:0".into())
    }

    /// Probes a TCP peer after `seconds` of silence, and gives up on it after as long again.
    pub fn keep_alive(&self, seconds: u32) -> io::Result<()> {
        const PROBES: u32 = 3;
        const LONGEST_ALLOWED: u32 = i16::MAX as u32;

        if seconds == 0 || self.is_unix() {
            return Ok(());
        }
        let seconds = seconds.min(LONGEST_ALLOWED);
        let keepalive = TcpKeepalive::new()
            .with_time(Duration::from_secs(seconds.into()))
            .with_interval(Duration::from_secs(seconds.div_ceil(PROBES).into()))
            .with_retries(PROBES);
        self.socket.set_tcp_keepalive(&keepalive)
    }

    pub fn register(&self, registry: &Registry, token: Token) -> io::Result<()> {
        registry.register(&mut SourceFd(&self.fd()), token, Interest::READABLE)
    }

    pub fn is_watching_writes(&self) -> bool {
        self.watching_writes
    }

    /// Whether a `send` is owed, even of nothing.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Asks for events that say there is room to write, for as long as the socket is full.
    #[inline]
    pub fn watch_for_room(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        if self.is_full == self.watching_writes {
            return Ok(());
        }
        self.watching_writes = self.is_full;
        let interest = if self.is_full {
            Interest::READABLE | Interest::WRITABLE
        } else {
            Interest::READABLE
        };
        registry.reregister(&mut SourceFd(&self.fd()), token, interest)
    }

    /// Reads once, into the spare capacity of `buffer`, of which there must be some.
    pub fn receive(&mut self, buffer: &mut Vec<u8>) -> io::Result<Received> {
        if let Some(tls) = &mut self.tls {
            let received = tls.receive(&self.socket, buffer);
            self.is_full |= tls.is_backed_up();
            return received;
        }
        match recv(&self.socket, spare_capacity(buffer), RecvFlags::empty()) {
            Ok((0, _)) => Ok(Received::End),
            Ok(_) if buffer.len() == buffer.capacity() => Ok(Received::Part),
            Ok(_) | Err(Errno::AGAIN) => Ok(Received::All),
            Err(Errno::INTR) => Ok(Received::Part),
            Err(error) => Err(error.into()),
        }
    }

    /// Writes as much as fits, and says how much that was. The next call must start with the rest.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(tls) = &mut self.tls {
            let sent = tls.send(&self.socket, bytes)?;
            self.is_full = tls.is_backed_up();
            return Ok(sent);
        }
        let sent =
            match rustix::io::retry_on_intr(|| send(&self.socket, bytes, SendFlags::NOSIGNAL)) {
                Err(Errno::AGAIN) => 0,
                result => result?,
            };
        self.is_full = sent < bytes.len();
        Ok(sent)
    }

    /// Writes a few bytes that may be lost, on a connection that has not begun to `send`.
    pub fn send_aside(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => tls.send_aside(&self.socket, bytes),
            None => Ok(send(&self.socket, bytes, SendFlags::NOSIGNAL).map(drop)?),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(tls) = &mut self.tls {
            tls.close(&self.socket);
        }
    }
}

fn is_local(peer: Option<SocketAddr>) -> bool {
    peer.is_none_or(|peer| peer.ip().to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_and_unix_peers_are_local() {
        assert!(is_local(None));
        for (peer, local) in [
            ("127.0.0.1:1", true),
            ("127.8.8.8:1", true),
            ("[::1]:1", true),
            ("[::ffff:127.0.0.1]:1", true),
            ("192.0.2.1:1", false),
            ("[2001:db8::1]:1", false),
        ] {
            assert_eq!(is_local(Some(peer.parse().unwrap())), local, "{peer}");
        }
    }
}
