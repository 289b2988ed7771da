//! The connected clients, and which of them need attention in this turn of the loop.

mod client;
mod input;
mod modes;
mod output;
mod post;
mod wait;

use std::collections::BTreeSet;
use std::time::Instant;

use slab::Slab;

pub use client::{Client, Fate, Peer, Profile};
pub use input::{Input, SharedBuffer};
pub use modes::{Modes, Replies};
pub use output::{Output, Overrun};
pub use post::Envelope;
pub use wait::{AckWait, Awaited, Reached, Wait};

/// A client's index in the table. A later client may get the same one.
pub type Slot = usize;

/// Slots in order of arrival, each at most once.
///
/// A slot may stay queued after its client has gone, so a visit must always be harmless.
#[derive(Default)]
pub struct SlotQueue {
    order: Vec<Slot>,
    queued: Vec<bool>,
}

impl SlotQueue {
    #[inline]
    pub fn push(&mut self, slot: Slot) {
        if slot >= self.queued.len() {
            self.queued.resize(slot + 1, false);
        }
        if !std::mem::replace(&mut self.queued[slot], true) {
            self.order.push(slot);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    /// Empties the queue into `round`, so that slots can be queued again while it is visited.
    pub fn start_round(&mut self, round: &mut Vec<Slot>) {
        round.clear();
        std::mem::swap(round, &mut self.order);
        for &slot in round.iter() {
            self.queued[slot] = false;
        }
    }
}

#[derive(Default)]
pub struct Clients {
    /// `None` while the client is checked out.
    slots: Slab<Option<Box<Client>>>,
    ids_issued: u64,
    /// May have requests to read or to run.
    pub to_serve: SlotQueue,
    /// May have replies to send, or be due to close.
    pub to_flush: SlotQueue,
    /// Have replies that wait for the log.
    pub gated: SlotQueue,
    /// Are in `WAIT` or `WAITAOF`.
    pub awaiting_sync: SlotQueue,
    /// Are here only until their TLS handshake lets them be told that they are refused.
    pub refused: Vec<Slot>,
    pub post: post::Post,
    /// When each wait that has a timeout ends.
    pub deadlines: BTreeSet<(Instant, Slot)>,
}

impl Clients {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn count_refused(&mut self) -> usize {
        self.refused.retain(|&slot| {
            let client = self.slots.get(slot).and_then(Option::as_deref);
            client.is_some_and(|client| client.profile.connection.is_refused())
        });
        self.refused.len()
    }

    /// Adds the client that `build` makes from its slot and its id.
    pub fn add(&mut self, build: impl FnOnce(Slot, u64) -> Client) {
        self.ids_issued += 1;
        let vacant = self.slots.vacant_entry();
        let client = build(vacant.key(), self.ids_issued);
        vacant.insert(Some(Box::new(client)));
    }

    pub fn next_slot(&self) -> Slot {
        self.slots.vacant_key()
    }

    #[inline]
    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut Client> {
        self.slots.get_mut(slot)?.as_deref_mut()
    }

    /// Takes a client out of the table, so that its commands can look at all the others.
    #[inline]
    pub fn check_out(&mut self, slot: Slot) -> Option<Box<Client>> {
        self.slots.get_mut(slot)?.take()
    }

    #[inline]
    pub fn check_in(&mut self, mut client: Box<Client>) {
        self.collect_parcels(&mut client);
        let slot = client.slot;
        self.slots[slot] = Some(client);
    }

    /// Frees the slot of a client that is checked out, and closes its connection.
    pub fn remove(&mut self, mut client: Box<Client>) {
        self.collect_parcels(&mut client);
        self.slots.remove(client.slot);
    }

    /// Every client that is not checked out.
    pub fn iter(&self) -> impl Iterator<Item = &Client> {
        self.slots
            .iter()
            .filter_map(|(_, client)| client.as_deref())
    }

    /// Where the client with this id is, unless it is checked out.
    pub fn slot_of(&self, id: i64) -> Option<Slot> {
        let found = self
            .iter()
            .find(|client| client.session.id.cast_signed() == id);
        found.map(|client| client.slot)
    }

    /// Ends a client that is not checked out, as `fate` says.
    pub fn close(&mut self, slot: Slot, fate: Fate) {
        if let Some(client) = self.get_mut(slot) {
            client.profile.fate = fate;
            self.to_flush.push(slot);
        }
    }

    /// Closes, by the end of this turn, each client that `doomed` picks. Says how many.
    pub fn close_where(&mut self, mut doomed: impl FnMut(&mut Client) -> bool) -> usize {
        let mut count = 0;
        for client in self
            .slots
            .iter_mut()
            .filter_map(|(_, client)| client.as_deref_mut())
        {
            if client.profile.fate != Fate::Closed && doomed(client) {
                client.profile.fate = Fate::Closed;
                self.to_flush.push(client.slot);
                count += 1;
            }
        }
        count
    }
}
