//! What the soak samples, and when a series has levelled off.

use std::fs;
use std::path::Path;

use holdfast_testkit::{ReplyExt, Server};

use crate::process::{entries, resident_mb};

pub struct Gauge {
    pub name: &'static str,
    pub read: fn(&Server) -> f64,
    /// The rise that counts as noise, given the earlier level.
    allowance: fn(f64) -> f64,
}

pub const GAUGES: [Gauge; 5] = [
    Gauge {
        name: "resident MB",
        read: resident_mb,
        allowance: |level| level * 0.05,
    },
    // Under `maxmemory`, a leak displaces keys instead of raising the total.
    Gauge {
        name: "allocated bytes a key",
        read: |server| {
            let mut client = server.client();
            client.info_int("used_memory") as f64 / client.run_ok("DBSIZE").int().max(1) as f64
        },
        allowance: |level| level * 0.05,
    },
    Gauge {
        name: "descriptors",
        read: |server| entries(server, "fd") as f64,
        allowance: |_| 1.0,
    },
    Gauge {
        name: "threads",
        read: |server| entries(server, "task") as f64,
        allowance: |_| 0.5,
    },
    Gauge {
        name: "disk MB",
        read: |server| bytes_under(server.dir()) as f64 / 1e6,
        allowance: |level| level * 0.15,
    },
];

/// A file that is removed meanwhile counts as empty.
fn bytes_under(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|e| bytes_under(&e.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

/// The mean of each quarter of a run.
pub fn quarters(samples: &[f64]) -> [f64; 4] {
    [0, 1, 2, 3].map(|n| {
        let quarter = &samples[samples.len() * n / 4..samples.len() * (n + 1) / 4];
        quarter.iter().sum::<f64>() / quarter.len() as f64
    })
}

impl Gauge {
    /// The first quarter is for filling up. The last is held against the second.
    pub fn is_level(&self, [_, second, _, last]: [f64; 4]) -> bool {
        last - second <= (self.allowance)(second)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sawtooth_after_filling_up_is_level_and_a_steady_rise_is_not() {
        let series = |at: fn(u32) -> u32| (0..400).map(|n| at(n).into()).collect::<Vec<f64>>();
        for gauge in GAUGES {
            assert!(gauge.is_level(quarters(&series(|n| n.min(100) + n % 20))));
            assert!(!gauge.is_level(quarters(&series(|n| 100 + n / 8))));
        }
    }
}
