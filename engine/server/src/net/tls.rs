//! TLS over a socket that never blocks. The handshake advances as its messages are read.
//!
//! Invariant: bytes count as sent only once their ciphertext is in the socket. So output limits,
//! draining and waiting for room need to know nothing of TLS.

use std::io::{self, BufRead, ErrorKind, Write};
use std::mem::MaybeUninit;

use holdfast_tls::explain;
use holdfast_tls::rustls::Connection as Session;
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use socket2::Socket;

use super::Received;

/// With the rest of a record from the read before, this still fits a client's read buffer.
const READ_BYTES: usize = 47 << 10;

pub struct Tls {
    session: Session,
    /// Bytes that have been encrypted, but not yet reported as sent.
    in_flight: usize,
    /// The connection ends with its handshake.
    pub is_refused: bool,
}

impl Tls {
    pub fn new(session: impl Into<Session>) -> Box<Self> {
        Box::new(Self {
            session: session.into(),
            in_flight: 0,
            is_refused: false,
        })
    }

    pub fn is_handshaking(&self) -> bool {
        self.session.is_handshaking()
    }

    /// Whether there is ciphertext that the socket has not taken.
    pub fn is_backed_up(&self) -> bool {
        self.session.wants_write()
    }

    /// Reads once, and appends all that can then be decrypted to `buffer`.
    pub fn receive(&mut self, socket: &Socket, buffer: &mut Vec<u8>) -> io::Result<Received> {
        let before = buffer.len();
        let received = self.decrypt(socket, buffer);
        // After a failure, this sends the alert that says why.
        let flushed = self.flush(socket);
        let received = received?;
        if self.is_refused && !self.is_handshaking() {
            buffer.truncate(before);
            return Ok(Received::End);
        }
        // Commands that arrived whole still run, even if their sender has gone.
        flushed
            .map(|_| received)
            .or_else(|error| match buffer.len() > before {
                true => Ok(received),
                false => Err(error),
            })
    }

    fn decrypt(&mut self, socket: &Socket, buffer: &mut Vec<u8>) -> io::Result<Received> {
        let before = buffer.len();
        if self.take_plaintext(buffer) {
            return Ok(Received::End);
        }
        let mut space = [MaybeUninit::uninit(); READ_BYTES];
        let (mut ciphertext, count) = match recv(socket, &mut space[..], RecvFlags::empty()) {
            Ok((_, 0)) => return Ok(Received::End),
            Ok(((filled, _), count)) => (&*filled, count),
            Err(Errno::AGAIN) => return Ok(Received::All),
            Err(Errno::INTR) => return Ok(Received::Part),
            Err(error) => return Err(error.into()),
        };
        while !ciphertext.is_empty() {
            self.session.read_tls(&mut ciphertext)?;
            self.session.process_new_packets().map_err(explain)?;
            if self.take_plaintext(buffer) {
                return Ok(Received::End);
            }
        }
        // A read that yields nothing would pass for the last, and hide an end behind it.
        let is_all = count < READ_BYTES && buffer.len() > before;
        Ok(if is_all {
            Received::All
        } else {
            Received::Part
        })
    }

    /// Says whether the peer has announced that it will send no more.
    fn take_plaintext(&mut self, buffer: &mut Vec<u8>) -> bool {
        let mut reader = self.session.reader();
        while let Ok(plaintext) = reader.fill_buf() {
            let count @ 1.. = plaintext.len() else {
                return true;
            };
            buffer.extend_from_slice(plaintext);
            reader.consume(count);
        }
        false
    }

    /// Says how much of `bytes` has left. The next call must start with the rest of them.
    pub fn send(&mut self, socket: &Socket, bytes: &[u8]) -> io::Result<usize> {
        let mut sent = 0;
        while self.flush(socket)? {
            sent += std::mem::take(&mut self.in_flight);
            self.in_flight = self.session.writer().write(&bytes[sent..])?;
            if self.in_flight == 0 {
                break;
            }
        }
        Ok(sent)
    }

    /// Sends a few bytes that nobody keeps count of, as soon as the handshake allows.
    pub fn send_aside(&mut self, socket: &Socket, bytes: &[u8]) -> io::Result<()> {
        self.session.writer().write_all(bytes)?;
        self.flush(socket).map(drop)
    }

    /// Lets the peer tell this end from a cut connection.
    pub fn close(&mut self, socket: &Socket) {
        self.session.send_close_notify();
        // If that fails, it is a cut connection.
        let _ = self.flush(socket);
    }

    /// Says whether the socket has taken all the ciphertext.
    fn flush(&mut self, mut socket: &Socket) -> io::Result<bool> {
        while self.session.wants_write() {
            match self.session.write_tls(&mut socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        Ok(true)
    }
}
