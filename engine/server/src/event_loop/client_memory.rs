//! `maxmemory-clients`: a limit on the buffers of all clients together.

use std::cmp::Reverse;

use tracing::warn;

use super::EventLoop;
use crate::clients::{Client, Fate, Peer};

impl EventLoop<'_> {
    /// Closes the clients that hold the most until the rest fit.
    pub(super) fn evict_clients(&mut self) {
        let config = &self.services.config;
        let Some(limit) = config.client_memory.bytes(config.max_memory_bytes) else {
            return;
        };
        let counted = || {
            (self.clients.iter())
                .filter(|it| it.profile.peer == Peer::Client && it.profile.fate != Fate::Closed)
        };
        let mut total: usize = counted().map(held_bytes).sum();
        if total <= limit {
            return;
        }
        let mut largest: Vec<_> = counted()
            .filter(|client| !client.profile.modes.no_evict && held_bytes(client) > 0)
            .map(|it| (held_bytes(it), it.slot, it.profile.connection.peer_name()))
            .collect();
        largest.sort_unstable_by_key(|&(bytes, ..)| Reverse(bytes));
        for (bytes, slot, name) in largest {
            if total <= limit {
                break;
            }
            total -= bytes;
            warn!("Closed {name}, which held {bytes} bytes of maxmemory-clients");
            self.services.stats.evicted_clients += 1;
            self.clients.close(slot, Fate::Closed);
        }
    }
}

fn held_bytes(client: &Client) -> usize {
    client.input_bytes() + client.output.unsent()
}
