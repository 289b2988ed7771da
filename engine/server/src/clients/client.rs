//! One connection's state.

use std::time::Instant;

use holdfast_commands::{Origin, Session};
use holdfast_store::Epoch;

use super::{Input, Modes, Output, Replies, Slot, Wait};
use crate::acl::Login;
use crate::config::OutputLimit;
use crate::net::Connection;
use crate::replication::Greeting;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Open,
    /// Runs no more commands, and closes once its replies are sent.
    Draining,
    /// Closes in this turn, with whatever is unsent.
    Closed,
}

/// What is at the other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Client,
    Replica,
    Primary,
}

/// The part of a client that the server's own commands read and change.
pub struct Profile {
    pub connection: Connection,
    pub fate: Fate,
    pub peer: Peer,
    /// What it has said of itself, ahead of asking for the replication stream.
    pub greeting: Option<Box<Greeting>>,
    pub login: Login,
    pub name: Box<str>,
    pub library_name: Box<str>,
    pub library_version: Box<str>,
    pub connected_at: Instant,
    pub active_at: Instant,
    /// When it last sent anything.
    pub heard_at: Instant,
    pub last_command: Option<&'static str>,
    /// The latest changes that the client has made or seen.
    pub observed: Epoch,
    pub modes: Modes,
}

impl Profile {
    /// A reply would be taken for part of the stream, so there are none from now on.
    pub fn become_peer(&mut self, peer: Peer) {
        self.peer = peer;
        (self.modes.replies, self.modes.unusual) = (Replies::Off, true);
    }
}

pub struct Client {
    pub slot: Slot,
    pub profile: Profile,
    pub session: Session,
    pub input: Input,
    pub output: Output,
    /// Set while a command waits, which holds up those behind it.
    pub wait: Option<Wait>,
}

impl Client {
    pub fn new(slot: Slot, id: u64, connection: Connection, login: Login) -> Self {
        let now = Instant::now();
        Self {
            slot,
            profile: Profile {
                connection,
                fate: Fate::Open,
                peer: Peer::Client,
                greeting: None,
                login,
                name: Box::default(),
                library_name: Box::default(),
                library_version: Box::default(),
                connected_at: now,
                active_at: now,
                heard_at: now,
                last_command: None,
                observed: Epoch::default(),
                modes: Modes::new(slot),
            },
            session: Session::new(id, Origin::Client),
            input: Input::default(),
            output: Output::default(),
            wait: None,
        }
    }

    /// Whether its next command may run now.
    #[inline]
    pub fn may_run(&self, limit: &OutputLimit) -> bool {
        self.profile.fate == Fate::Open && self.wait.is_none() && !self.output.is_backed_up(limit)
    }

    #[inline]
    pub fn has_work(&self, limit: &OutputLimit) -> bool {
        self.input.has_backlog() && self.may_run(limit)
    }

    #[inline]
    pub fn should_read(&self) -> bool {
        // A primary does not wait for replies, so its socket can hold it back instead.
        let is_held_back = self.profile.peer == Peer::Primary && self.wait.is_some();
        self.input.is_readable() && self.profile.fate == Fate::Open && !is_held_back
    }

    /// The memory that its two buffers take, used or not.
    pub fn buffer_bytes(&self) -> usize {
        self.input.capacity() + self.output.reply.capacity()
    }

    /// The bytes of commands that have not run, in a transaction or not.
    pub fn input_bytes(&self) -> usize {
        self.input.unread().len() + self.session.queued().map_or(0, |(_, bytes)| bytes)
    }
}
