//! The turn that the loop takes from inside a script that has run for too long.
//!
//! It only accepts, reads and answers. Commits, timers, expiry, messages and signals wait for the
//! script to end, so nothing shows or saves half of it. The engine refuses most commands meanwhile.

use std::time::{Duration, Instant};

use mio::Events;
use tracing::warn;

use super::{EVENTS_A_POLL, EventLoop};
use crate::clients::Client;

impl EventLoop<'_> {
    pub fn turn_while_busy(mut self) {
        self.services.sources.unattended = true;
        self.released = self.services.released();
        if let Err(error) = self.poll(&mut Events::with_capacity(EVENTS_A_POLL), Duration::ZERO) {
            return warn!("{error}");
        }
        self.accept();
        // These may be in the round that the script interrupted, and so in no queue.
        let has_input = |client: &&Client| client.input.is_readable() || client.input.has_backlog();
        let waiting: Vec<_> = self
            .clients
            .iter()
            .filter(has_input)
            .map(|client| client.slot)
            .collect();
        waiting
            .into_iter()
            .for_each(|slot| self.clients.to_serve.push(slot));
        let now = Instant::now();
        self.serve_clients(now);
        self.flush_clients(now);
    }
}
