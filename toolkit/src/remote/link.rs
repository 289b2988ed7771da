//! A socket, with or without TLS, that one thread can write while another reads.
//!
//! Invariant: nothing waits for the socket while it holds the TLS state.

use std::io::{self, ErrorKind, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::sync::{Mutex, MutexGuard};

use holdfast_tls::explain;
use holdfast_tls::rustls::ClientConnection;
use socket2::Socket;

use super::tls::Tls;

pub(super) struct Link {
    socket: Socket,
    session: Option<Box<Mutex<ClientConnection>>>,
}

impl Link {
    pub fn open(mut socket: Socket, tls: Option<&Tls>) -> io::Result<Self> {
        let session = tls.map(|tls| tls.connector.connect(&tls.server_name, &mut socket));
        let session = session.transpose()?.map(Mutex::new).map(Box::new);
        Ok(Self { socket, session })
    }

    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket.shutdown(how)
    }
}

fn lock(session: &Mutex<ClientConnection>) -> MutexGuard<'_, ClientConnection> {
    session.lock().expect("neither thread panics")
}

impl Read for &Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(session) = &self.session else {
            return (&self.socket).read(buffer);
        };
        loop {
            match lock(session).reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
            self.socket.peek(&mut [MaybeUninit::uninit()])?;
            let mut session = lock(session);
            session.read_tls(&mut &self.socket)?;
            session.process_new_packets().map_err(explain)?;
        }
    }
}

impl Write for &Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(session) = &self.session else {
            return (&self.socket).write(bytes);
        };
        let (mut session, mut ciphertext) = (lock(session), Vec::new());
        let taken = session.writer().write(bytes)?;
        while session.wants_write() {
            session.write_tls(&mut ciphertext)?;
        }
        drop(session);
        (&self.socket).write_all(&ciphertext).map(|()| taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
