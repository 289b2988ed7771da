//! Bytes received and not yet run.
//!
//! A client reads into a buffer that all share, and keeps one of its own only for what is left
//! over, so an idle client holds no memory and a busy one reads into a warm cache.

use std::io;

use holdfast_format::resp::RequestParser;

use crate::net::{Connection, Received};

const READ_BYTES: usize = 64 * 1024;

pub struct SharedBuffer(Vec<u8>);

impl Default for SharedBuffer {
    fn default() -> Self {
        Self(Vec::with_capacity(READ_BYTES))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Socket {
    /// Nothing to read until the next event.
    #[default]
    Drained,
    Readable,
    /// The peer has closed its side. No further event will come, so read until the end.
    Closing,
    Ended,
}

#[derive(Default)]
pub struct Input {
    buffer: Vec<u8>,
    consumed: usize,
    is_shared: bool,
    socket: Socket,
    parser: RequestParser,
    /// The buffer may hold whole requests.
    has_backlog: bool,
}

impl Input {
    /// Notes an event that says there is something to read.
    #[inline]
    pub fn notify(&mut self, peer_closed: bool) {
        self.socket = match self.socket {
            Socket::Drained | Socket::Readable if peer_closed => Socket::Closing,
            Socket::Drained => Socket::Readable,
            other => other,
        };
    }

    /// Starts with bytes that were read before the connection became a client's.
    pub fn preload(&mut self, bytes: Vec<u8>) {
        (self.buffer, self.has_backlog, self.socket) = (bytes, true, Socket::Readable);
    }

    pub fn is_readable(&self) -> bool {
        matches!(self.socket, Socket::Readable | Socket::Closing)
    }

    pub fn has_ended(&self) -> bool {
        self.socket == Socket::Ended
    }

    pub fn has_backlog(&self) -> bool {
        self.has_backlog
    }

    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    pub fn capacity(&self) -> usize {
        self.buffer.capacity()
    }

    /// Reads once, and says how many bytes came. `settle` must follow before another client reads.
    #[inline]
    pub fn receive(
        &mut self,
        connection: &mut Connection,
        shared: &mut SharedBuffer,
    ) -> io::Result<usize> {
        if self.buffer.capacity() == 0 {
            std::mem::swap(&mut self.buffer, &mut shared.0);
            self.is_shared = true;
        } else if self.consumed > self.buffer.len() / 2 {
            self.buffer.drain(..std::mem::take(&mut self.consumed));
        }
        self.buffer.reserve(READ_BYTES);
        let before = self.buffer.len();
        let received = connection.receive(&mut self.buffer)?;
        let count = self.buffer.len() - before;
        self.has_backlog |= count > 0;
        self.socket = match (received, self.socket) {
            (Received::End, _) => Socket::Ended,
            (Received::All, Socket::Closing) if count > 0 => Socket::Closing,
            (Received::All, _) => Socket::Drained,
            (Received::Part, socket) => socket,
        };
        Ok(count)
    }

    /// The unread bytes, and the parser that knows how far into them it has looked.
    #[inline]
    pub fn for_parsing(&mut self) -> (&[u8], &mut RequestParser) {
        (&self.buffer[self.consumed..], &mut self.parser)
    }

    /// Drops the requests that have run. `exhausted` says that the rest holds no whole request.
    #[inline]
    pub fn consume(&mut self, bytes: usize, exhausted: bool) {
        self.consumed += bytes;
        self.has_backlog = !exhausted;
        if !exhausted {
            // It may have looked ahead to a request other than the next.
            self.parser = RequestParser::default();
        }
    }

    /// Gives the shared buffer back.
    #[inline]
    pub fn settle(&mut self, shared: &mut SharedBuffer) {
        if std::mem::take(&mut self.is_shared) {
            let leftover = self.unread().to_vec();
            shared.0 = std::mem::replace(&mut self.buffer, leftover);
            shared.0.clear();
            self.consumed = 0;
        } else if self.unread().is_empty() {
            self.buffer.clear();
            self.consumed = 0;
            // A client that sends large values will probably send another.
            if self.buffer.capacity() <= 2 * READ_BYTES {
                self.release_memory();
            }
        }
    }

    pub fn release_memory(&mut self) {
        if self.buffer.is_empty() {
            self.buffer = Vec::new();
        }
    }
}
