//! Chooses the generations that are to go, and removes them. The oldest always goes first.

use std::collections::BTreeMap;

use super::entry::Entry;
use super::shelf::History;
use crate::disk::DiskError;
use crate::settings::HistorySettings;

/// The least that the automatic size allows.
const AUTOMATIC_BYTES: u64 = 2 << 30;
/// The automatic size has room for this many of the largest generation. It does not follow the
/// live data, which shrinks to nothing in just the mistakes that history is for.
const AUTOMATIC_GENERATIONS: u64 = 4;
/// Files that are about to be packed count for this share of their size, so that nothing is pruned
/// to make room for bytes that will be gone in a moment.
const HOPED_PACKING: u64 = 4;

/// The numbers of the generations that the settings have no room for, rising.
pub(super) fn surplus(
    entries: &BTreeMap<u64, Entry>,
    settings: &HistorySettings,
    now_ms: i64,
    is_packing: bool,
) -> Vec<u64> {
    let size = |entry: &Entry| match is_packing {
        _ if entry.is_remnant => 0,
        true => entry.bytes - entry.plain_bytes + entry.plain_bytes / HOPED_PACKING,
        false => entry.bytes,
    };
    let largest = entries.values().map(size).max().unwrap_or(0);
    let automatic = AUTOMATIC_BYTES.max(largest.saturating_mul(AUTOMATIC_GENERATIONS));
    let cap = settings.max_bytes.unwrap_or(automatic);
    let retention_ms = i64::try_from(settings.retention.as_millis()).unwrap_or(i64::MAX);
    let oldest_ms = now_ms.saturating_sub(retention_ms);

    let (mut total, mut is_past_limit) = (0, false);
    let mut numbers = Vec::new();
    for (&number, entry) in entries.iter().rev() {
        total += size(entry);
        is_past_limit |= total > cap || entry.retired_ms.is_some_and(|ms| ms <= oldest_ms);
        if is_past_limit || entry.is_remnant {
            numbers.push(number);
        }
    }
    numbers.reverse();
    numbers
}

impl History {
    /// Removes these generations in turn, telling `removed` of each. A failure spares the rest,
    /// so that it leaves no gap, unless it is one that would hold them up for ever.
    pub(super) fn prune(
        &self,
        numbers: impl IntoIterator<Item = u64>,
        mut removed: impl FnMut(u64),
    ) -> Result<(), DiskError> {
        let mut outcome = Ok(());
        for number in numbers {
            match self.remove(number) {
                Ok(()) => removed(number),
                Err(error) if error.is_forbidden() => {
                    outcome = Err(error);
                }
                Err(error) => return Err(error),
            }
        }
        outcome
    }

    fn remove(&self, number: u64) -> Result<(), DiskError> {
        let folder = self.folder_of(number);
        if !folder.list()?.is_empty() {
            // It must have stopped being a generation before it stops being whole.
            folder.remove(&self.names.manifest())?;
            folder.sync()?;
        }
        self.folder.remove_folder(&self.name_of(number))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const NOW_MS: i64 = 1_000_000;
    const GIB: u64 = 1 << 30;

    fn packed(age_seconds: i64, bytes: u64) -> Entry {
        Entry {
            retired_ms: Some(NOW_MS - age_seconds * 1000),
            bytes,
            ..Entry::default()
        }
    }

    fn pruned(entries: &[Entry], max_bytes: Option<u64>, is_packing: bool) -> Vec<u64> {
        let settings = HistorySettings {
            is_on: true,
            retention: Duration::from_secs(60),
            max_bytes,
        };
        let entries = (1..).zip(entries.iter().copied()).collect();
        surplus(&entries, &settings, NOW_MS, is_packing)
    }

    #[test]
    fn age_prunes_a_prefix_even_if_the_clock_went_back_or_a_time_is_lost() {
        let ages = |ages: [i64; 3]| pruned(&ages.map(|age| packed(age, 1)), None, true);
        assert_eq!(ages([61, 59, 0]), [1]);
        assert_eq!(ages([-500, 61, 0]), [1, 2]);
        assert_eq!(pruned(&[Entry::default(), packed(0, 1)], None, true), []);
        let undated_first = [Entry::default(), packed(61, 1)];
        assert_eq!(pruned(&undated_first, None, true), [1, 2]);
    }

    #[test]
    fn a_set_size_is_kept_to_but_waits_for_packing() {
        let plain = Entry {
            plain_bytes: 200,
            ..packed(0, 200)
        };
        let entries = [packed(2, 1), packed(1, 50), plain];
        assert_eq!(pruned(&entries, Some(100), true), [1]);
        assert_eq!(pruned(&entries, Some(100), false), [1, 2, 3]);
    }

    #[test]
    fn the_automatic_size_keeps_large_data_that_has_since_been_flushed() {
        let entries = [packed(2, 50 * GIB), packed(1, 100), packed(0, 100)];
        assert_eq!(pruned(&entries, None, true), []);
        assert_eq!(pruned(&[packed(0, 50 * GIB); 6], None, true), [1, 2]);
        assert_eq!(pruned(&[packed(0, GIB / 8); 17], None, true), [1]);
    }
}
