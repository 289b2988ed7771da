//! Estimates every selected key, and adds the estimates up in each way that the report shows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::AddAssign;

use holdfast_format::rdb::{Kind, Scratch};
use holdfast_store::{Dict, Thresholds, footprint};
use holdfast_toolkit::Failure;
use holdfast_toolkit::dump::{Found, Selected};

use super::shape::Shape;

const MINUTE_MS: i64 = 60_000;
const HOUR_MS: i64 = 60 * MINUTE_MS;
const DAY_MS: i64 = 24 * HOUR_MS;

/// The histogram's bars: a name, and the time left that its keys stay under.
pub const EXPIRY_BANDS: [(&str, i64); 9] = [
    ("expired", 0),
    ("< 1 minute", MINUTE_MS),
    ("< 1 hour", HOUR_MS),
    ("< 1 day", DAY_MS),
    ("< 1 week", 7 * DAY_MS),
    ("< 30 days", 30 * DAY_MS),
    ("< 1 year", 365 * DAY_MS),
    ("later", i64::MAX),
    ("never", i64::MAX),
];
pub const EXPIRED: usize = 0;
const LATER: usize = EXPIRY_BANDS.len() - 2;
const NEVER: usize = EXPIRY_BANDS.len() - 1;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub keys: u64,
    pub expiring: u64,
    /// Without the keys' share of the tables that index them.
    pub bytes: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.keys += more.keys;
        self.expiring += more.expiring;
        self.bytes += more.bytes;
    }
}

/// A tally for each of `Kind::ALL`.
pub type ByKind = [Tally; Kind::ALL.len()];

/// One key. Of two that are as large, the earlier in the file counts as the larger.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Estimate {
    pub bytes: u64,
    pub offset: Reverse<usize>,
    pub db: u64,
    pub len: u64,
    pub expires_at: Option<i64>,
    pub kind: Kind,
    node: u32,
}

pub struct Ledger {
    /// For each node of the shape, the keys that go no deeper.
    pub nodes: Vec<ByKind>,
    pub expiry: [Tally; EXPIRY_BANDS.len()],
    /// Largest first.
    pub largest: Vec<Estimate>,
    /// The tables of all the databases.
    pub table_bytes: u64,
}

impl Ledger {
    pub fn of(selected: &Selected<'_>, shape: &Shape<'_>, top: usize) -> Result<Self, Failure> {
        let (thresholds, now_ms) = (Thresholds::default(), selected.selection.now_ms);
        let mut nodes = vec![ByKind::default(); shape.nodes.len()];
        let mut expiry = [Tally::default(); EXPIRY_BANDS.len()];
        let mut largest = BinaryHeap::new();
        let mut databases = BTreeMap::<u64, usize>::new();
        selected.fold(
            |found, scratch: &mut Scratch, batch: &mut Vec<Estimate>| {
                let Found::Key(key) = found else {
                    return Ok(());
                };
                let (value, expires) = (&key.record.value, key.expires_at().is_some());
                let size = footprint::of_key(key.name.len(), value, expires, &thresholds, scratch)?;
                batch.extend(size.map(|size| Estimate {
                    bytes: size.bytes as u64,
                    offset: Reverse(key.record.offset),
                    db: key.db(),
                    len: size.len as u64,
                    expires_at: key.expires_at(),
                    kind: key.kind(),
                    node: shape.place(key.name) as u32,
                }));
                Ok(())
            },
            |batch| {
                for run in batch.chunk_by(|a, b| a.db == b.db) {
                    *databases.entry(run[0].db).or_default() += run.len();
                }
                for key in batch {
                    let tally = Tally {
                        keys: 1,
                        expiring: key.expires_at.is_some().into(),
                        bytes: key.bytes,
                    };
                    nodes[key.node as usize][key.kind as usize] += tally;
                    expiry[band_of(key.expires_at, now_ms)] += tally;
                    if largest.len() < top {
                        largest.push(Reverse(key));
                    } else if let Some(mut least) = largest.peek_mut().filter(|least| least.0 < key)
                    {
                        least.0 = key;
                    }
                }
                Ok(())
            },
        )?;
        Ok(Self {
            nodes,
            expiry,
            largest: largest
                .into_sorted_vec()
                .into_iter()
                .map(|key| key.0)
                .collect(),
            table_bytes: databases.into_values().map(Dict::footprint).sum::<usize>() as u64,
        })
    }
}

#[inline]
fn band_of(expires_at: Option<i64>, now_ms: i64) -> usize {
    expires_at.map_or(NEVER, |at| {
        let left_ms = at.saturating_sub(now_ms);
        EXPIRY_BANDS[..LATER].partition_point(|(_, under_ms)| left_ms >= *under_ms)
    })
}
