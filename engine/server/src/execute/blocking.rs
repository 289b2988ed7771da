//! Ends clients' waits: when a key gets data, when the log is synced, and when time runs out.

use std::time::Instant;

use holdfast_commands::Outcome;

use super::{Executor, as_slices};
use crate::clients::{Awaited, Client, Fate, Slot, Wait};

impl Executor<'_> {
    /// Runs blocked commands again, longest waiting first, until no key has data for any.
    pub(super) fn serve_ready_keys(&mut self) {
        while let Some(slot) = self
            .engine
            .observers
            .waiters
            .next_to_serve(&self.engine.store)
        {
            self.visit(slot as Slot, Self::run_again);
        }
    }

    fn run_again(&mut self, client: &mut Client) {
        // Whatever is popped for a client that has gone is lost.
        if client.profile.fate != Fate::Open {
            return;
        }
        let wait = client.wait.take();
        client.profile.modes.retrying = true;
        let answered = match &wait {
            Some(Wait {
                awaited: Awaited::Keys { command, .. },
                ..
            }) => !matches!(
                self.execute(client, &as_slices(command)),
                Outcome::Blocked(_)
            ),
            _ => false,
        };
        client.wait = wait;
        client.profile.modes.retrying = false;
        if answered {
            self.clients.end_wait(client, self.engine);
        }
    }

    /// Answers each `WAIT` and `WAITAOF` whose changes have got far enough.
    pub fn answer_synced(&mut self, round: &mut Vec<Slot>) {
        self.clients.awaiting_sync.start_round(round);
        for &slot in round.iter() {
            self.visit(slot, |executor, client| {
                let Some(Wait {
                    awaited: Awaited::Acks(acks),
                    ..
                }) = client.wait
                else {
                    return;
                };
                let reply_start = client.output.reply.len();
                let reached = executor.services.reached(acks);
                if acks.local == Some(true) && reached.local.is_none() {
                    client
                        .output
                        .reply
                        .error(crate::host::WAITAOF_NEEDS_LOG.text());
                } else if acks.is_met(reached) {
                    acks.reply(reached, &mut client.output.reply);
                } else {
                    return executor.clients.awaiting_sync.push(slot);
                }
                client.settle_modes(reply_start);
                executor.clients.end_wait(client, executor.engine);
            });
        }
    }

    pub fn time_out_waits(&mut self, now: Instant) {
        while let Some(&(deadline, slot)) = self.clients.deadlines.first()
            && deadline <= now
        {
            self.clients.deadlines.pop_first();
            self.unblock(slot, None);
        }
    }

    /// Ends a client's wait with an error, or else as its timeout would. Says whether it had one.
    pub fn unblock(&mut self, slot: Slot, error: Option<&str>) -> bool {
        let mut unblocked = false;
        self.visit(slot, |executor, client| {
            let reply = &mut client.output.reply;
            let reply_start = reply.len();
            match (client.wait.as_ref().map(|wait| &wait.awaited), error) {
                (None | Some(Awaited::Unpause { .. } | Awaited::Room), _) => return,
                (_, Some(error)) => reply.error(error),
                (Some(Awaited::Acks(acks)), _) => {
                    acks.reply(executor.services.reached(*acks), reply);
                }
                // That the keys are empty was observed, and held for, when the command blocked.
                (Some(Awaited::Keys { .. }), _) => reply.null_array(),
            }
            client.settle_modes(reply_start);
            executor.clients.end_wait(client, executor.engine);
            unblocked = true;
        });
        unblocked
    }

    pub(super) fn visit(&mut self, slot: Slot, action: impl FnOnce(&mut Self, &mut Client)) {
        if let Some(mut client) = self.clients.check_out(slot) {
            action(self, &mut client);
            self.clients.check_in(client);
        }
    }
}
