//! Replies that have not been sent: those that wait for the log, and those that wait for the client.

use std::time::{Duration, Instant};

use holdfast_durable::gate::Gate;
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::Epoch;

use crate::config::OutputLimit;

/// With no limit set, a client's commands pause while it leaves this much unread.
const BACKED_UP_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Output {
    pub reply: ReplyBuffer,
    /// How much of `reply` has been sent.
    sent: usize,
    /// How many bytes came before `reply`. The gate counts from the start of the connection.
    discarded: u64,
    gate: Gate,
    overrun: Overrun,
    /// Where the pushes start whose epoch is not yet known, counted as the gate counts.
    unsealed_from: Option<u64>,
    /// At least as many bytes as the pushes that wait.
    pushed: usize,
    /// A push has been dropped, so nothing more may be sent.
    overflowed: bool,
}

impl Output {
    #[inline]
    pub fn unsent(&self) -> usize {
        self.reply.len() - self.sent
    }

    /// Holds back everything from `offset` in `reply` on, until `epoch` is released.
    #[inline]
    pub fn hold_from(&mut self, offset: usize, epoch: Epoch) {
        // Positions must rise, and a push that is still unsealed will be held from its start.
        let position = self.unsealed_from.unwrap_or(self.discarded + offset as u64);
        self.gate.hold(position, epoch);
    }

    /// Appends a push, to be held until `seal`, and says whether it is the first since the last.
    #[inline]
    pub(super) fn push(&mut self, header: &[u8], body: &[u8], limit_bytes: usize) -> bool {
        let is_first = self.unsealed_from.is_none();
        if is_first {
            self.unsealed_from = Some(self.discarded + self.reply.len() as u64);
        }
        self.pushed = self.pushed.min(self.unsent()) + header.len() + body.len();
        self.overflowed |= limit_bytes != 0 && self.pushed >= limit_bytes;
        if !self.overflowed {
            self.reply.raw(header);
            self.reply.raw(body);
        }
        is_first
    }

    #[inline]
    pub(super) fn seal(&mut self, epoch: Epoch) {
        if let Some(position) = self.unsealed_from.take() {
            self.gate.hold(position, epoch);
        }
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        self.gate.is_holding()
    }

    /// The bytes that may leave, now that the log has got as far as `released`.
    #[inline]
    pub fn sendable(&mut self, released: Epoch) -> &[u8] {
        let held_from = self.gate.release(released).or(self.unsealed_from);
        let end = held_from.map_or(self.reply.len(), |at| (at - self.discarded) as usize);
        &self.reply.as_bytes()[self.sent..end]
    }

    #[inline]
    pub fn mark_sent(&mut self, bytes: usize) {
        self.sent += bytes;
        // Moving no more than has been sent keeps the cost linear.
        if self.sent >= self.unsent() {
            self.reply.bytes_mut().drain(..self.sent);
            self.discarded += std::mem::take(&mut self.sent) as u64;
        }
    }

    /// Frees the buffer if it is empty.
    pub fn release_memory(&mut self) {
        if self.reply.is_empty() {
            self.reply.bytes_mut().shrink_to_fit();
        }
    }

    #[inline]
    pub fn is_backed_up(&self, limit: &OutputLimit) -> bool {
        self.unsent() >= BACKED_UP_BYTES && limit.hard_bytes == 0 && limit.soft_bytes == 0
    }

    #[inline]
    pub fn breaks(&mut self, limit: &OutputLimit, now: Instant) -> bool {
        self.overrun.breaks(limit, self.unsent(), now) || self.overflowed
    }
}

/// Since when a connection has been over its soft limit.
#[derive(Default)]
pub struct Overrun(Option<Instant>);

impl Overrun {
    #[inline]
    pub fn breaks(&mut self, limit: &OutputLimit, unsent: usize, now: Instant) -> bool {
        let reaches = |bytes: usize| bytes != 0 && unsent >= bytes;
        self.0 = reaches(limit.soft_bytes).then(|| self.0.unwrap_or(now));
        let grace = Duration::from_secs(limit.soft_seconds.into());
        reaches(limit.hard_bytes) || self.0.is_some_and(|since| now - since > grace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_push_waits_for_its_seal_and_then_for_its_epoch_even_with_a_reply_behind_it() {
        let mut output = Output::default();
        output.reply.raw(b"before ");
        output.push(b"push", b" ", 0);
        let reply_start = output.reply.len();
        output.reply.raw(b"after");
        output.hold_from(reply_start, Epoch(1));
        assert_eq!(output.sendable(Epoch(0)), b"before ");
        assert_eq!(output.sendable(Epoch(1)), b"before ");
        output.seal(Epoch(2));
        assert_eq!(output.sendable(Epoch(1)), b"before ");
        assert_eq!(output.sendable(Epoch(2)), b"before push after");
    }
}
