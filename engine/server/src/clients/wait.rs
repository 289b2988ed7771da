//! What a client whose command has not been answered is waiting for.

use std::time::{Duration, Instant};

use holdfast_commands::{Engine, Ticket};
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::Epoch;

use super::{Client, Clients};

pub struct Wait {
    pub awaited: Awaited,
    pub deadline: Option<Instant>,
}

pub enum Awaited {
    /// Data under one of some keys, upon which the command runs again.
    Keys {
        ticket: Ticket,
        command: Vec<Vec<u8>>,
    },
    Acks(AckWait),
    /// Room in the log, or the end of a script, for the stream from the primary.
    Room,
    /// The end of CLIENT PAUSE, upon which the command runs for the first time.
    Unpause {
        command: Vec<Vec<u8>>,
    },
}

/// A `WAIT` or a `WAITAOF`.
#[derive(Clone, Copy)]
pub struct AckWait {
    pub epoch: Epoch,
    /// For `WAITAOF`, whether the local log must have been synced.
    pub local: Option<bool>,
    pub replicas: usize,
}

/// How far the changes that an `AckWait` is for have got.
#[derive(Clone, Copy)]
pub struct Reached {
    /// Whether they are on disk here, if there is a log.
    pub local: Option<bool>,
    pub replicas: usize,
}

impl AckWait {
    pub fn is_met(&self, reached: Reached) -> bool {
        reached.replicas >= self.replicas
            && (self.local != Some(true) || reached.local == Some(true))
    }

    pub fn reply(&self, reached: Reached, reply: &mut ReplyBuffer) {
        if self.local.is_some() {
            reply.array(2);
            reply.flag(reached.local == Some(true));
        }
        reply.count(reached.replicas);
    }
}

impl Clients {
    pub fn begin_wait(&mut self, client: &mut Client, awaited: Awaited, timeout_ms: Option<i64>) {
        let timeout = timeout_ms.map(|ms| Duration::from_millis(ms.unsigned_abs()));
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.deadlines
            .extend(deadline.map(|deadline| (deadline, client.slot)));
        if let Awaited::Acks(_) = awaited {
            self.awaiting_sync.push(client.slot);
        }
        client.wait = Some(Wait { awaited, deadline });
    }

    /// Ends the client's wait, if it has one, and lets it go on.
    pub fn end_wait(&mut self, client: &mut Client, engine: &mut Engine) {
        let Some(Wait { awaited, deadline }) = client.wait.take() else {
            return;
        };
        if let Some(deadline) = deadline {
            self.deadlines.remove(&(deadline, client.slot));
        }
        if let Awaited::Keys { ticket, .. } = awaited {
            engine.observers.waiters.leave(ticket);
        }
        client.profile.active_at = Instant::now();
        self.to_serve.push(client.slot);
        self.to_flush.push(client.slot);
    }
}
