//! One round of slow work on the generations, for a thread other than the executor.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::Entry;
use super::shelf::History;
use crate::disk::DiskError;

/// Each list holds the numbers of generations, rising.
#[derive(Default)]
pub(super) struct Errand {
    pub prune: Vec<u64>,
    pub pack: Vec<u64>,
    /// To look at again, in case an operator has changed them.
    pub examine: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Report {
    /// What each generation has become. `None` for one that has gone.
    pub found: Vec<(u64, Option<Entry>)>,
    pub error: Option<DiskError>,
    pub packing_error: Option<DiskError>,
}

impl Errand {
    pub fn is_empty(&self) -> bool {
        self.prune.is_empty() && self.pack.is_empty() && self.examine.is_empty()
    }

    /// Leaves the rest undone soon after `stop` is set.
    pub fn run(self, history: &History, stop: &AtomicBool) -> Report {
        let until_stopped = |numbers: Vec<u64>| numbers.into_iter().filter(|_| !stop.load(Relaxed));
        let mut report = Report::default();
        let removed = |number| report.found.push((number, None));
        report.error = history.prune(until_stopped(self.prune), removed).err();
        for number in until_stopped(self.pack) {
            let packed = history.pack(number, stop);
            report.examine(history, number);
            if let Err(error) = packed
                && report.packing_error.insert(error).is_out_of_space()
            {
                break;
            }
        }
        until_stopped(self.examine).for_each(|number| report.examine(history, number));
        report
    }
}

impl Report {
    pub fn examine(&mut self, history: &History, number: u64) {
        match history.examine(number) {
            Ok(entry) => self.found.push((number, entry)),
            Err(error) => self.error = Some(error),
        }
    }
}
