//! Shares the socket work of a round of clients among the `io-threads`.
//!
//! Invariant: the executor waits for the other threads before it goes on, and they touch only
//! sockets and buffers. So commands, the reply gate and forks never run beside them, and the round
//! that follows merely finds its reading or writing done.

use std::io;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::time::Instant;

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::EventLoop;
use crate::clients::{Client, Fate, SharedBuffer, Slot};
use crate::memory::Meter;
use crate::process::allocator::thread_balance;

/// Waking a thread costs about as much as a few reads or writes.
const FEWEST_CLIENTS_A_THREAD: usize = 4;

pub struct IoThreads {
    pool: ThreadPool,
    /// One for each thread, the executor included.
    buffers: Vec<SharedBuffer>,
}

impl IoThreads {
    /// `count` includes the executor, so for 1 there are none to start.
    pub fn start(count: usize) -> io::Result<Option<Self>> {
        if count == 1 {
            return Ok(None);
        }
        let pool = ThreadPoolBuilder::new()
            .num_threads(count - 1)
            .thread_name(|index| format!("io-{}", index + 1))
            .build()
            .map_err(io::Error::other)?;
        // No thread may still be starting when the server forks.
        pool.broadcast(|_| ());
        let buffers = (0..count).map(|_| SharedBuffer::default()).collect();
        Ok(Some(Self { pool, buffers }))
    }

    /// Does `work` on every job, and says how many of them the executor left to other threads.
    fn share<J: Send>(
        &mut self,
        jobs: &mut [J],
        meter: &mut Meter,
        work: impl Fn(&mut J, &mut SharedBuffer) + Sync,
    ) -> u64 {
        let total = jobs.len();
        let threads = (total / FEWEST_CLIENTS_A_THREAD).clamp(1, self.buffers.len());
        let mut shares = (jobs.chunks_mut(total.div_ceil(threads).max(1))).zip(&mut self.buffers);
        let Some((own, own_buffer)) = shares.next_back() else {
            return 0;
        };
        let (work, allocated) = (&work, &AtomicIsize::new(0));
        self.pool.in_place_scope(|scope| {
            for (share, buffer) in shares {
                scope.spawn(move |_| {
                    let before = thread_balance();
                    share.iter_mut().for_each(|job| work(job, buffer));
                    allocated.fetch_add(thread_balance().wrapping_sub(before), Relaxed);
                });
            }
            own.iter_mut().for_each(|job| work(job, own_buffer));
        });
        meter.count_in(allocated.load(Relaxed));
        (total - own.len()) as u64
    }
}

/// A checked-out client, and how many bytes it has moved.
type Job = (Box<Client>, io::Result<usize>);

impl EventLoop<'_> {
    #[inline]
    pub(super) fn is_worth_sharing(&self, round: &[Slot]) -> bool {
        round.len() >= 2 * FEWEST_CLIENTS_A_THREAD && self.services.sources.io_threads.is_some()
    }

    /// Makes the read with which serving each client of `round` would begin.
    pub(super) fn read_ahead(&mut self, round: &[Slot], now: Instant) {
        let limit = self.services.config.output_limits.normal;
        let mut jobs = self.check_out_where(round, |it| it.should_read() && !it.has_work(&limit));
        self.services.stats.threaded_reads += self.share(&mut jobs, |client, buffer| {
            let received = client.input.receive(&mut client.profile.connection, buffer);
            client.input.settle(buffer);
            received
        });
        for (mut client, received) in jobs {
            self.note_received(&mut client, received, now);
            self.clients.check_in(client);
        }
    }

    /// Sends what flushing each client of `round` would send.
    pub(super) fn send_ahead(&mut self, round: &[Slot], now: Instant) {
        let (limits, released) = (self.services.config.output_limits, self.released);
        let mut jobs = self.check_out_where(round, |client| {
            let limit = client.output_limit(&limits);
            client.profile.fate != Fate::Closed
                && !client.output.breaks(limit, now)
                && !client.output.sendable(released).is_empty()
        });
        self.services.stats.threaded_writes += self.share(&mut jobs, |client, _| {
            (client.profile.connection).send(client.output.sendable(released))
        });
        for (mut client, sent) in jobs {
            self.note_sent(&mut client, sent, now);
            self.clients.check_in(client);
        }
    }

    fn check_out_where(
        &mut self,
        round: &[Slot],
        wanted: impl Fn(&mut Client) -> bool,
    ) -> Vec<Job> {
        let mut jobs = Vec::with_capacity(round.len());
        for &slot in round {
            if self.clients.get_mut(slot).is_some_and(&wanted) {
                jobs.extend(self.clients.check_out(slot).map(|client| (client, Ok(0))));
            }
        }
        jobs
    }

    fn share(
        &mut self,
        jobs: &mut [Job],
        work: impl Fn(&mut Client, &mut SharedBuffer) -> io::Result<usize> + Sync,
    ) -> u64 {
        let threads = self.services.sources.io_threads.as_mut();
        threads.expect("the round is worth sharing").share(
            jobs,
            &mut self.services.memory.meter,
            |(client, moved), buffer| *moved = work(client, buffer),
        )
    }
}
