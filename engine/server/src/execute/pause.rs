//! CLIENT PAUSE: sets commands aside, and stops expiry, so that the data stands still.

use std::time::{Duration, Instant};

use holdfast_commands::{Command, CommandResult, Timeout};

use super::{Executor, as_slices};
use crate::clients::{Awaited, Client, Fate, Peer, SlotQueue};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Paused {
    Writes,
    Everything,
}

#[derive(Default)]
pub struct Pause {
    /// Stays set past its end, until the commands that it set aside have run.
    current: Option<(Paused, Instant)>,
    parked: SlotQueue,
}

impl Pause {
    #[inline]
    pub fn ends_at(&self) -> Option<Instant> {
        self.current.map(|(_, end)| end)
    }

    pub fn is_in_force(&self) -> bool {
        self.in_force().is_some()
    }

    fn in_force(&self) -> Option<(Paused, Instant)> {
        self.current.filter(|&(_, end)| Instant::now() < end)
    }

    /// A pause that is in force is never made shorter or milder.
    pub fn extend(&mut self, paused: Paused, duration: Duration) -> CommandResult {
        let end = (Instant::now().checked_add(duration)).ok_or(Timeout::OUT_OF_RANGE)?;
        let earlier = self.in_force().unwrap_or((paused, end));
        self.current = Some((paused.max(earlier.0), end.max(earlier.1)));
        Ok(())
    }

    pub fn end(&mut self) {
        if let Some((_, end)) = &mut self.current {
            *end = Instant::now();
        }
    }
}

impl Executor<'_> {
    /// Brings expiry into line with the pause. Only between top-level commands, since none that
    /// writes may run while expired keys stay.
    fn apply_pause(&mut self) -> Option<Paused> {
        let paused = self.services.pause.in_force().map(|(paused, _)| paused);
        let holds_expiry = paused.is_some() || self.services.replication.holds_expiry();
        self.engine.store.pause_expiry(holds_expiry);
        paused
    }

    /// Sets a command aside if the pause covers it, and says whether it did.
    #[cold]
    pub(super) fn park(&mut self, client: &mut Client, argv: &[&[u8]]) -> bool {
        let (Some(paused), Ok(command)) = (self.apply_pause(), self.engine.renames.resolve(argv))
        else {
            return false;
        };
        let covered = (paused == Paused::Everything && client.profile.peer == Peer::Client)
            || command.may_replicate()
            || (command.name == "exec"
                && client.session.queued_commands().any(Command::may_replicate));
        if covered {
            let command = argv.iter().map(|word| word.to_vec()).collect();
            (self.clients).begin_wait(client, Awaited::Unpause { command }, None);
            self.services.pause.parked.push(client.slot);
        }
        covered
    }

    /// Once the pause has ended, runs the commands that it set aside, in order of arrival.
    #[inline]
    pub fn resume_if_due(&mut self) {
        if self.services.pause.current.is_none() || self.apply_pause().is_some() {
            return;
        }
        self.services.pause.current = None;
        let mut round = Vec::new();
        self.services.pause.parked.start_round(&mut round);
        for slot in round {
            self.visit(slot, Self::resume);
        }
    }

    fn resume(&mut self, client: &mut Client) {
        let awaited = client.wait.as_mut().map(|wait| &mut wait.awaited);
        if let Some(Awaited::Unpause { command }) = awaited {
            let command = std::mem::take(command);
            self.clients.end_wait(client, self.engine);
            if client.profile.fate == Fate::Open && !self.services.storage.is_shut_down() {
                self.read_clock();
                let _ = self.run(client, &as_slices(&command));
            }
        }
    }
}
