//! Sends commands without waiting for each reply, and checks every one.
//!
//! Invariant: the reading thread learns of a command before its last byte is written. So whenever
//! the server has something to say, someone is reading, and neither side can block the other.
//! The queue between the threads is short, which bounds memory on both sides, and how much is
//! sent after a command that fails.

use std::io::{self, Write};
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use holdfast_format::resp::{Reply, write_command};

use super::connection::{Replies, explain};
use super::framer::{Framer, Heads};
use super::link::Link;
use super::{Connection, Sent};
use crate::{Failure, counted, safe_text};

const PIECE_BYTES: usize = 128 << 10;
const MOST_PIECES_WAITING: usize = 8;

/// Takes well-formed RESP commands, cut anywhere.
pub struct Pipe<'a> {
    socket: &'a Link,
    framer: Framer,
    unanswered: SyncSender<Heads>,
    has_failed: &'a AtomicBool,
    /// Small sends are gathered here.
    buffer: Vec<u8>,
    db: u64,
    write_error: Option<io::Error>,
}

impl Pipe<'_> {
    /// Fails once any command has. The pipeline then tells why.
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        for piece in bytes.chunks(PIECE_BYTES) {
            self.buffer.extend_from_slice(piece);
            if self.buffer.len() >= PIECE_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Between commands, sends `SELECT` unless the last call did. Not for use beside raw `SELECT`s.
    pub fn select(&mut self, db: u64) {
        if std::mem::replace(&mut self.db, db) != db {
            write_command(&mut self.buffer, &["SELECT", &db.to_string()]);
        }
    }

    fn flush(&mut self) -> Result<(), Failure> {
        let stopped = || Failure::new("the pipeline has stopped");
        if self.has_failed.load(Relaxed) {
            return Err(stopped());
        }
        (self.unanswered.send(self.framer.feed(&self.buffer))).map_err(|_| stopped())?;
        if let Err(error) = self.socket.write_all(&self.buffer) {
            // The server may have said why, and otherwise the reader need not wait for it.
            let _ = self.unanswered.send(self.framer.abandon());
            let _ = self.socket.shutdown(Shutdown::Read);
            self.write_error = Some(error);
            return Err(stopped());
        }
        self.buffer.clear();
        Ok(())
    }
}

/// What became of the commands.
#[derive(Default)]
struct Account {
    accepted: u64,
    refused: u64,
    unanswered: u64,
    first_refusal: Option<String>,
    /// Why replies ended, and the first command without one.
    breakage: Option<(io::Error, String)>,
    last: Option<String>,
}

impl Connection {
    /// Runs `work`, and waits for the reply to all that it sends. An error reply is a failure, and
    /// so is any other that `judge` objects to. After a failure the connection is of no further use.
    pub fn pipeline<T>(
        &mut self,
        judge: impl FnMut(Sent<'_>, &Reply) -> Result<(), String> + Send,
        work: impl FnOnce(&mut Pipe<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (unanswered, queue) = sync_channel(MOST_PIECES_WAITING);
        let (socket, replies) = (&self.socket, &mut self.replies);
        let has_failed = &AtomicBool::new(false);
        let mut pipe = Pipe {
            socket,
            framer: Framer::new(self.db),
            unanswered,
            has_failed,
            buffer: Vec::new(),
            db: self.db,
            write_error: None,
        };
        let (outcome, write_error, account) = thread::scope(|scope| {
            let reader = scope.spawn(|| read_replies(socket, replies, queue, has_failed, judge));
            let outcome = work(&mut pipe).and_then(|value| pipe.flush().map(|()| value));
            self.db = pipe.framer.db();
            let write_error = pipe.write_error.take();
            drop(pipe);
            let account = reader.join().expect("the reader does not panic");
            (outcome, write_error, account)
        });
        let cause = match (account.first_refusal, account.breakage, write_error) {
            (Some(refusal), ..) => refusal,
            (_, Some((read_error, command)), write_error) => {
                let error = write_error.filter(|error| error.kind() == io::ErrorKind::WouldBlock);
                format!("{}, at {command}", explain(&error.unwrap_or(read_error)))
            }
            (.., Some(error)) => explain(&error),
            (None, None, None) => return outcome,
        };
        let (accepted, refused, unanswered) =
            (account.accepted, account.refused, account.unanswered);
        Err(self.failure(format_args!(
            "{cause}\n  sent {}: {accepted} accepted, {refused} refused, {unanswered} unanswered\n  the last was {}",
            counted(accepted + refused + unanswered, "command"),
            account.last.as_deref().unwrap_or("not begun"),
        )))
    }
}

/// Goes on after a failure until the queue ends, so that the account is whole.
fn read_replies(
    socket: &Link,
    replies: &mut Replies,
    queue: Receiver<Heads>,
    has_failed: &AtomicBool,
    mut judge: impl FnMut(Sent<'_>, &Reply) -> Result<(), String>,
) -> Account {
    let mut account = Account::default();
    for heads in queue {
        for sent in heads.iter() {
            if account.breakage.is_some() {
                account.unanswered += 1;
                continue;
            }
            let verdict = match replies.next(socket) {
                Ok(Reply::Error(text)) => Err(safe_text(text.as_bytes())),
                Ok(reply) => judge(sent, &reply),
                Err(error) => {
                    has_failed.store(true, Relaxed);
                    // This frees a writer that is blocked.
                    let _ = socket.shutdown(Shutdown::Both);
                    account.breakage = Some((error, sent.to_string()));
                    account.unanswered += 1;
                    continue;
                }
            };
            match verdict {
                Ok(()) => account.accepted += 1,
                Err(why) => {
                    has_failed.store(true, Relaxed);
                    account.refused += 1;
                    (account.first_refusal).get_or_insert_with(|| format!("{sent} failed: {why}"));
                }
            }
        }
        let last = heads.iter().next_back().map(|sent| sent.to_string());
        account.last = last.or(account.last);
    }
    account
}
