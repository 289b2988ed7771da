//! Copies of the log's messages for the system's logger.
//!
//! The C library's `syslog` waits for a logger that has fallen behind, and every client would wait
//! with it. Here such a message is dropped instead.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use tracing::Level;

use super::printable;
use crate::config::Config;

pub struct Syslog {
    /// Never connected, so that a logger that restarts is found again.
    socket: UnixDatagram,
    path: PathBuf,
    ident: String,
    facility: i32,
}

impl Syslog {
    pub fn new(config: &Config) -> io::Result<Self> {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket,
            path: config.syslog_socket().into(),
            ident: printable(&String::from_utf8_lossy(&config.syslog_ident)),
            facility: config.syslog_facility,
        })
    }

    /// Whether a logger is there at this moment.
    pub fn probe(&self) -> io::Result<()> {
        UnixDatagram::unbound()?.connect(&self.path)
    }

    pub fn send(&self, level: Level, message: &str) {
        let severity = match level {
            Level::TRACE => libc::LOG_DEBUG,
            Level::DEBUG => libc::LOG_INFO,
            Level::INFO => libc::LOG_NOTICE,
            Level::WARN => libc::LOG_WARNING,
            Level::ERROR => libc::LOG_ERR,
        };
        let (priority, pid) = (self.facility | severity, std::process::id());
        let packet = format!("<{priority}>{}[{pid}]: {message}", self.ident);
        let _ = self.socket.send_to(packet.as_bytes(), &self.path);
    }
}
