//! What the engine remembers about one connection, or one replay.

use std::collections::HashMap;

use crate::families::transaction::{Transaction, Watch};
use crate::table::Command;

/// Who sends a session's commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Client,
    /// Commands that already ran once, so that today's limits must not refuse them.
    Log,
}

pub struct Session {
    pub id: u64,
    pub origin: Origin,
    pub db: usize,
    /// Has a pub/sub subscription of any kind.
    pub subscribed: bool,
    pub(crate) transaction: Option<Transaction>,
    pub(crate) watching: HashMap<(usize, Box<[u8]>), Watch>,
}

impl Session {
    /// A session that has used WATCH must end with `Engine::reset_session`.
    pub fn new(id: u64, origin: Origin) -> Self {
        Self {
            id,
            origin,
            db: 0,
            subscribed: false,
            transaction: None,
            watching: HashMap::new(),
        }
    }

    /// The number of commands queued since MULTI, and their size in bytes.
    pub fn queued(&self) -> Option<(usize, usize)> {
        self.transaction.as_ref().map(Transaction::size)
    }

    pub fn queued_commands(&self) -> impl Iterator<Item = &'static Command> {
        self.transaction.iter().flat_map(Transaction::queued)
    }
}
