//! Work that time brings due: expiry, persistence, and the care of idle clients.

use std::time::{Duration, Instant};

use tracing::debug;

use super::EventLoop;
use crate::clients::Peer;
use crate::process::allocator::HeapUsage;
use crate::storage::Storage;

/// The longest that expiry keeps clients waiting, and the pause that it leaves them afterwards.
const SWEEP_SLICE: Duration = Duration::from_micros(500);
const SWEEP_PAUSE: Duration = Duration::from_millis(1);
/// Entries read between two looks at the clock.
const SWEEP_STEP: usize = 1024;
/// While at least one entry in this many has expired, sweeping does not wait for the next tick.
const WORTHWHILE_YIELD: u64 = 100;
const CLIENT_CHECK_PERIOD: Duration = Duration::from_secs(1);

/// When each kind of work is next due.
pub struct Cron {
    tick: Instant,
    sweep: Instant,
    client_check: Instant,
    pub retry_accept: bool,
    /// As of the last client check.
    heap: HeapUsage,
}

impl Cron {
    pub fn starting_at(now: Instant) -> Self {
        Self {
            tick: now,
            sweep: now,
            client_check: now,
            retry_accept: false,
            heap: HeapUsage::default(),
        }
    }

    pub fn next_due(&self) -> Instant {
        self.tick.min(self.sweep)
    }

    /// Brings the next tick forward, as when a child process has ended.
    pub fn hurry(&mut self) {
        self.tick = Instant::now();
    }
}

impl EventLoop<'_> {
    #[inline]
    pub(super) fn run_cron(&mut self, now: Instant) {
        let is_due = now >= self.cron.next_due() || self.services.memory.is_behind();
        if !is_due || self.services.storage.is_shut_down() {
            return;
        }
        self.executor().read_clock();
        if now >= self.cron.tick {
            self.tick(now);
        }
        if let Some(limit) = self.services.memory_limit() {
            self.services.memory.catch_up(self.engine, limit);
        }
        if now >= self.cron.sweep {
            let has_more = self.services.sweeps_expired && self.sweep();
            self.cron.sweep = if has_more {
                Instant::now() + SWEEP_PAUSE
            } else {
                self.cron.tick
            };
        }
    }

    fn tick(&mut self, now: Instant) {
        self.cron.tick = now + self.services.config.cron_period();
        self.accepting |= std::mem::take(&mut self.cron.retry_accept);
        self.services.storage.tick(self.engine, now);
        if let Ok(persistence) = self.services.storage.persistence() {
            let status = persistence.status(self.engine);
            (self.services.diagnostics.latency).offer_fork(status.forks, status.last_fork);
            (self.services.huge_pages).tend(status.has_child, status.forks, &self.cron.heap);
            (self.services.oom_score).follow(&self.services.config, status.forks);
        }
        self.evict_clients();
        let released = self.services.released();
        (self.services.safe_key_counts).refresh(&self.engine.store, released);
        self.services.memory.meter.expire();
        let stats = &mut self.services.stats;
        stats.sample(now, self.engine.stats.commands_processed());
        if now >= self.cron.client_check {
            self.cron.client_check = now + CLIENT_CHECK_PERIOD;
            let heap = HeapUsage::measure();
            stats.peak_memory_bytes = stats.peak_memory_bytes.max(heap.allocated);
            self.cron.heap = heap;
            self.check_clients(now);
            if let Storage::Loading(loader) = &self.services.storage {
                self.services.supervisor.loading(loader.progress());
            }
        }
    }

    /// Removes expired keys for one slice of time, and says whether many remain.
    fn sweep(&mut self) -> bool {
        let start = Instant::now();
        let expired_before = self.engine.store.stats().expired;
        let mut examined = 0;
        loop {
            let (read, unfinished) = self.engine.sweep(SWEEP_STEP);
            examined += read as u64;
            if !unfinished || start.elapsed() >= SWEEP_SLICE {
                (self.services.diagnostics.latency).offer("expire-cycle", start.elapsed());
                let expired = self.engine.store.stats().expired - expired_before;
                return unfinished && expired * WORTHWHILE_YIELD >= examined;
            }
        }
    }

    /// Frees the buffers of quiet clients, and closes those that are past a time limit.
    fn check_clients(&mut self, now: Instant) {
        let config = &self.services.config;
        let stats = &mut self.services.stats;
        let timeout = Duration::from_secs(config.idle_timeout_seconds.into());
        self.clients.close_where(|client| {
            let idle = now.saturating_duration_since(client.profile.active_at);
            if idle >= CLIENT_CHECK_PERIOD {
                client.input.release_memory();
                client.output.release_memory();
            }
            if client.profile.connection.is_handshaking()
                && idle.as_secs() >= config.tls_handshake_seconds.into()
            {
                super::report_failed_handshake(client, &"it took too long", stats);
                return true;
            }
            let waits_for_server = client.wait.is_some()
                || client.output.is_held()
                || client.is_listener()
                || client.profile.peer != Peer::Client;
            if !timeout.is_zero() && idle > timeout && !waits_for_server {
                debug!(
                    "Closed {}, which was idle",
                    client.profile.connection.peer_name()
                );
                return true;
            }
            super::flush::breaks_output_limit(client, config, stats, now)
        });
    }
}
