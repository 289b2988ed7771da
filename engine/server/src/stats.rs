//! The server's own counters, for INFO. Those of commands and keys are the engine's.

use std::collections::VecDeque;
use std::time::Instant;

/// Rates are averaged over this many rounds of background work.
const SAMPLES: usize = 16;

#[derive(Default)]
pub struct Stats {
    pub connections_received: u64,
    pub connections_rejected: u64,
    pub failed_handshakes: u64,
    pub input_bytes: u64,
    pub output_bytes: u64,
    pub reads: u64,
    pub writes: u64,
    /// Those that threads other than the executor made.
    pub threaded_reads: u64,
    pub threaded_writes: u64,
    pub loop_turns: u64,
    pub input_limit_disconnections: u64,
    pub output_limit_disconnections: u64,
    pub evicted_clients: u64,
    /// By `acl::Reason`.
    pub denials: [u64; 4],
    pub http_requests: u64,
    pub peak_memory_bytes: usize,
    /// Running totals of commands, bytes in and bytes out.
    samples: VecDeque<(Instant, [u64; 3])>,
}

/// Recent activity, a second.
#[derive(Default)]
pub struct Rates {
    pub commands: f64,
    pub input_bytes: f64,
    pub output_bytes: f64,
}

impl Stats {
    pub fn sample(&mut self, now: Instant, commands: u64) {
        self.samples.truncate(SAMPLES);
        self.samples
            .push_front((now, [commands, self.input_bytes, self.output_bytes]));
    }

    pub fn rates(&self) -> Rates {
        match (self.samples.back(), self.samples.front()) {
            (Some((start, before)), Some((end, after))) if start < end => {
                let seconds = (*end - *start).as_secs_f64();
                let rate =
                    |index: usize| after[index].saturating_sub(before[index]) as f64 / seconds;
                Rates {
                    commands: rate(0),
                    input_bytes: rate(1),
                    output_bytes: rate(2),
                }
            }
            _ => Rates::default(),
        }
    }
}
