//! The sockets on which clients connect.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, chown};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use nix::errno::Errno;
use socket2::{SockAddr, Socket, Type};
use tracing::{info, warn};

use super::Connection;
use super::tls::Tls;
use crate::config::Config;
use crate::process::{RuntimeFile, SetupError, cannot, group_id};

pub struct Listeners {
    sockets: Vec<Socket>,
    /// Those that are for TLS come last, so that a flood of handshakes keeps nobody else out.
    first_tls: usize,
    _socket_file: Option<RuntimeFile>,
}

impl Listeners {
    /// Listens wherever `config` says. Every listener reports under the one `token`.
    pub fn open(config: &Config, registry: &Registry, token: Token) -> Result<Self, SetupError> {
        let mut sockets = bind_all(config, config.port, "")?;
        let mut socket_file = None;
        if let Some(path) = &config.unix_socket {
            let bound = bind_unix(path, config.unix_socket_mode);
            sockets.push(bound.map_err(cannot(format!("listen on {path:?}")))?);
            socket_file = Some(RuntimeFile(path.clone()));
            group_id(&config.unix_socket_group)
                .and_then(|group| group.map_or(Ok(()), |_| chown(path, None, group)))
                .map_err(cannot(format!("set the group of {path:?}")))?;
            info!("Listening on {path:?}");
        }
        let first_tls = sockets.len();
        sockets.extend(bind_all(config, config.tls_port, "for TLS ")?);
        if sockets.is_empty() {
            return Err(nowhere_to_listen());
        }
        let listen = |socket: &Socket| {
            socket.listen(config.tcp_backlog)?;
            registry.register(
                &mut SourceFd(&socket.as_raw_fd()),
                token,
                Interest::READABLE,
            )
        };
        sockets
            .iter()
            .try_for_each(listen)
            .map_err(cannot("listen"))?;
        Ok(Self {
            sockets,
            first_tls,
            _socket_file: socket_file,
        })
    }

    /// The next connection that is waiting on any listener.
    pub fn accept(&self, config: &Config) -> io::Result<Option<Connection>> {
        for (index, listener) in self.sockets.iter().enumerate() {
            match listener.accept4(nix::libc::SOCK_CLOEXEC | nix::libc::SOCK_NONBLOCK) {
                Ok((socket, peer)) => {
                    let acceptor = || config.tls.acceptor().expect("there is a tls-port");
                    let session = (index >= self.first_tls).then(|| acceptor().session());
                    let tls = session.transpose()?.map(Tls::new);
                    return Ok(Some(Connection::new(socket, peer.as_socket(), tls)));
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

fn bind_all(config: &Config, port: u16, purpose: &str) -> Result<Vec<Socket>, SetupError> {
    let mut sockets = Vec::new();
    for address in config.bind.iter().filter(|_| port != 0) {
        let bound = address.resolve(port).and_then(|mut candidates| {
            let first = candidates.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
            bind(&first.into()).inspect(|_| info!("Listening {purpose}on {first}"))
        });
        match bound {
            Ok(socket) => sockets.push(socket),
            Err(error) if address.optional && is_absent(&error) => {
                warn!("Skipping the optional address {address}: {error}");
            }
            Err(error) => {
                return Err(cannot(format!("listen on {address} port {port}"))(error));
            }
        }
    }
    Ok(sockets)
}

fn bind(address: &SockAddr) -> io::Result<Socket> {
    let socket = Socket::new(address.domain(), Type::STREAM.nonblocking(), None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    if !address.is_unix() {
        socket.set_reuse_address(true)?;
        // Accepted sockets inherit this.
        socket.set_tcp_nodelay(true)?;
    }
    bind_patiently(&socket, address)?;
    Ok(socket)
}

/// A server that was killed just after a fork leaves a child that holds its port for a moment.
fn bind_patiently(socket: &Socket, address: &SockAddr) -> io::Result<()> {
    const PAUSE: Duration = Duration::from_millis(10);
    const PATIENCE: Duration = Duration::from_secs(2);

    let is_taken = |error: &io::Error| error.kind() == io::ErrorKind::AddrInUse;
    let (started, mut bound) = (Instant::now(), socket.bind(address));
    if let Some(address) = address.as_socket()
        && bound.as_ref().is_err_and(is_taken)
    {
        info!("Waiting briefly for {address}, which is taken");
        while bound.as_ref().is_err_and(is_taken) && started.elapsed() < PATIENCE {
            thread::sleep(PAUSE);
            bound = socket.bind(&address.into());
        }
    }
    bound
}

pub fn nowhere_to_listen() -> SetupError {
    let cause = io::Error::other("set bind and port or tls-port, or else unixsocket");
    cannot("listen anywhere")(cause)
}

/// The mode is set before the socket listens, so nobody connects under a looser one.
fn bind_unix(path: &Path, mode: u32) -> io::Result<Socket> {
    // Only what a crash left is replaced: never another kind of file, nor a live server's socket.
    if fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket())
        && UnixStream::connect(path).is_err_and(|e| e.kind() == io::ErrorKind::ConnectionRefused)
    {
        fs::remove_file(path)?;
    }
    let socket = bind(&SockAddr::unix(path)?)?;
    if mode != 0 {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    Ok(socket)
}

/// Whether the machine lacks the address or its whole family, as opposed to its being taken.
fn is_absent(error: &io::Error) -> bool {
    let errno = error.raw_os_error().map(Errno::from_raw);
    matches!(
        errno,
        Some(Errno::EADDRNOTAVAIL | Errno::EAFNOSUPPORT | Errno::EPROTONOSUPPORT)
    )
}
