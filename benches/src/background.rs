//! Clients that keep running beside the work that a measure times.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use holdfast_testkit::{Reply, Server};

use crate::data::DataSet;
use crate::pump::{OK, Pump};

/// The probe reads the small keys numbered below this.
pub const PROBED_KEYS: u64 = 1000;

/// Runs `work`, and on another thread `side`, which must end once its argument gives false.
pub fn beside<S: Send, T>(
    side: impl FnOnce(&dyn Fn() -> bool) -> S + Send,
    work: impl FnOnce() -> T,
) -> (S, T) {
    /// Lowers the flag even if `work` panics, since the scope would otherwise never end.
    struct Lower<'a>(&'a AtomicBool);
    impl Drop for Lower<'_> {
        fn drop(&mut self) {
            self.0.store(false, Relaxed);
        }
    }

    let is_working = AtomicBool::new(true);
    scope(|scope| {
        let side = scope.spawn(|| side(&|| is_working.load(Relaxed)));
        let lower = Lower(&is_working);
        let outcome = work();
        drop(lower);
        (side.join().expect("a background client"), outcome)
    })
}

pub fn sleep_until(moment: Instant) {
    sleep(moment.saturating_duration_since(Instant::now()));
}

/// Calls `act` on a fixed schedule, and catches up after a delay.
pub fn every(period: Duration, goes_on: &dyn Fn() -> bool, mut act: impl FnMut()) {
    let mut due = Instant::now();
    while goes_on() {
        act();
        due += period;
        sleep_until(due);
    }
}

/// Sets 50,000 random small keys a second to the values that they have, while `work` runs.
///
/// The pace is fixed so that a faster server is not given more to do.
pub fn while_writing<T>(server: &Server, data: DataSet, work: impl FnOnce() -> T) -> T {
    const EACH_MS: u64 = 50;

    let (mut pump, mut rng) = (Pump::new(server, 1), Rng::with_seed(1));
    let write = move || {
        pump.run(0..EACH_MS, EACH_MS, |batch, _| {
            batch.add(&data.command(rng.u64(PROBED_KEYS..data.keys)), OK);
        });
    };
    beside(
        |goes_on| every(Duration::from_millis(1), goes_on, write),
        work,
    )
    .1
}

/// Times a `GET` of a small key every 200 µs while `work` runs.
///
/// Requests leave on schedule whether or not earlier ones were answered, so a stall counts once for
/// each request that it delays.
pub fn probe(server: &Server, data: DataSet, work: impl FnOnce()) -> Latencies {
    const PERIOD: Duration = Duration::from_micros(200);

    let sets: Vec<_> = (0..PROBED_KEYS).map(|n| data.command(n)).collect();
    let mut reader = server.client();
    reader.run_ok("PING");
    let mut writer = reader.try_clone().expect("a second handle on the socket");
    let send = |goes_on: &dyn Fn() -> bool| {
        let mut sent = Vec::new();
        every(PERIOD, goes_on, || {
            let key = &sets[sent.len() % sets.len()][1];
            sent.push(Instant::now());
            writer.send(&["GET", key]);
        });
        writer.send(&["PING"]);
        sent
    };
    let receive = |_: &dyn Fn() -> bool| {
        let mut received = Vec::new();
        loop {
            match reader.read() {
                Reply::Simple(text) if text == "PONG" => return received,
                reply => {
                    let value = &sets[received.len() % sets.len()][2];
                    received.push(Instant::now());
                    assert_eq!(reply, Reply::Bulk(value.clone().into()));
                }
            }
        }
    };
    let (received, (sent, ())) = beside(receive, || beside(send, work));
    assert_eq!(received.len(), sent.len(), "replies to the probe");
    Latencies::new(
        received
            .into_iter()
            .zip(sent)
            .map(|(end, start)| end - start),
    )
}

/// In ascending order.
pub struct Latencies(Vec<Duration>);

impl Latencies {
    pub fn new(samples: impl Iterator<Item = Duration>) -> Self {
        let mut samples: Vec<_> = samples.collect();
        assert!(!samples.is_empty(), "nothing was timed");
        samples.sort_unstable();
        Self(samples)
    }

    /// The milliseconds within which this many of every thousand ended.
    pub fn ms_at(&self, per_mille: usize) -> f64 {
        let rank = (self.0.len() * per_mille).div_ceil(1000).max(1);
        self.0[rank - 1].as_secs_f64() * 1e3
    }

    /// The 99.9th percentile and the worst.
    pub fn tail_ms(&self) -> [f64; 2] {
        [self.ms_at(999), self.ms_at(1000)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let latencies = Latencies::new((1..=2000).rev().map(Duration::from_secs));
        assert_eq!(latencies.ms_at(0), 1e3);
        assert_eq!(latencies.ms_at(500), 1000e3);
        assert_eq!(latencies.tail_ms(), [1998e3, 2000e3]);
    }
}
