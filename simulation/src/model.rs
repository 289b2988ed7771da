//! Every state that the data has been in, and how far along them clients have been promised.
//!
//! What a reply reveals is worked out from the data alone, never from the store's own stamps.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use holdfast_durable::FsyncPolicy;
use holdfast_store::Store;

use crate::machine::Crash;

const EVERYSEC_WINDOW: Duration = Duration::from_secs(1);

/// A place in the history.
pub type Version = usize;

/// The fsync policy, or `None` with the AOF off.
pub type Promise = Option<FsyncPolicy>;

type Key = (usize, Vec<u8>);

/// Each key's expiry and fingerprint.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Data(BTreeMap<Key, (i64, u64)>);

impl Data {
    pub fn of(store: &Store) -> Self {
        let entries = (store.dicts().iter().enumerate()).flat_map(|(db, dict)| {
            dict.iter().map(move |entry| {
                let expiry = entry.expiry().unwrap_or(i64::MAX);
                ((db, entry.key().to_vec()), (expiry, entry.fingerprint(0)))
            })
        });
        Self(entries.collect())
    }

    fn live(&self, now_ms: i64) -> impl Iterator<Item = (&Key, &(i64, u64))> {
        (self.0.iter()).filter(move |(_, (expiry, _))| *expiry > now_ms)
    }

    /// A load may or may not drop what has expired.
    pub fn looks_like(&self, other: &Self, now_ms: i64) -> bool {
        self.live(now_ms).eq(other.live(now_ms))
    }
}

/// What showing a reply commits the server to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claim {
    pub reveals: Version,
    /// When the command ran, if it changed the data.
    pub wrote_at: Option<Duration>,
    /// It says that this much is on disk, whatever the policy.
    pub on_disk: Version,
    /// It answers the change of policy with this number.
    pub confirms: Option<u64>,
}

#[derive(Clone)]
pub struct Model {
    history: Vec<Data>,
    /// The states that crashes have undone.
    undone: Vec<Data>,
    last_changed: BTreeMap<Key, Version>,
    survives_power_cut: Version,
    survives_crash: Version,
    /// The writes shown under `everysec` that may still be lost, with when they were shown.
    at_risk: VecDeque<(Duration, Version)>,
    /// A weaker policy counts as soon as it is set, and a stronger one once that is answered.
    promised: Promise,
    configured: Promise,
    /// The version at which a sound log was switched off, until a snapshot is taken.
    pub switched_off_at: Option<Version>,
    policy_changes: u64,
    /// Memory may have moved past an AOF that was switched off, so a start may be refused.
    pub may_have_left_log: bool,
    /// The first write shown after that. No start may pass over it in silence.
    first_unlogged: Option<Version>,
}

fn strength(promise: Promise) -> u8 {
    match promise {
        None => 0,
        Some(FsyncPolicy::No) => 1,
        Some(FsyncPolicy::EverySec) => 2,
        Some(FsyncPolicy::Always) => 3,
    }
}

impl Model {
    /// The disk holds `data` for good.
    pub fn new(data: Data) -> Self {
        Self {
            history: vec![data],
            undone: Vec::new(),
            last_changed: BTreeMap::new(),
            survives_power_cut: 0,
            survives_crash: 0,
            at_risk: VecDeque::new(),
            promised: None,
            configured: None,
            switched_off_at: None,
            policy_changes: 0,
            may_have_left_log: false,
            first_unlogged: None,
        }
    }

    pub fn latest(&self) -> Version {
        self.history.len() - 1
    }

    pub fn data(&self) -> &Data {
        &self.history[self.latest()]
    }

    pub fn has_ever_been(&self, data: &Data, now_ms: i64) -> bool {
        (self.history.iter().chain(&self.undone)).any(|past| past.looks_like(data, now_ms))
    }

    pub fn last_change_of(&self, db: usize, key: &[u8]) -> Version {
        (self.last_changed.get(&(db, key.to_vec()))).map_or(0, |version| *version)
    }

    /// Takes the state after a command or a transaction, and says whether a client could tell it
    /// from the one before.
    pub fn record(&mut self, store: &Store) -> bool {
        let (new, old) = (Data::of(store), self.data());
        if new == *old {
            return false;
        }
        let differing = |one: &Data, other: &Data| -> Vec<Key> {
            let live = one.live(store.now_ms());
            let changed = live.filter(|(key, value)| other.0.get(*key) != Some(value));
            changed.map(|(key, _)| key.clone()).collect()
        };
        let changed = [differing(&new, old), differing(old, &new)].concat();
        self.history.push(new);
        self.may_have_left_log |= self.configured.is_none();
        let (version, is_visible) = (self.latest(), !changed.is_empty());
        (self.last_changed).extend(changed.into_iter().map(|key| (key, version)));
        is_visible
    }

    /// Notes a change that left the data as it was, which the server counts all the same.
    pub fn note_idle_write(&mut self) {
        self.may_have_left_log |= self.configured.is_none();
    }

    /// With the AOF off or on its way there, a fault may have left it incomplete, or kept the
    /// server from recording that it is.
    pub fn note_trouble(&mut self) {
        self.may_have_left_log |= self.configured.is_none();
        self.switched_off_at = None;
    }

    /// Returns the number of this change.
    pub fn configure(&mut self, promise: Promise) -> u64 {
        let was_logging = self.promised.is_some();
        self.may_have_left_log |= promise.is_none() && !was_logging;
        self.switched_off_at = (promise.is_none() && was_logging).then_some(self.latest());
        self.promised = std::cmp::min_by_key(self.promised, promise, |p| strength(*p));
        (self.configured, self.first_unlogged) = (promise, None);

        self.policy_changes += 1;
        self.policy_changes
    }

    pub fn note_on_disk(&mut self, version: Version) {
        self.survives_power_cut = self.survives_power_cut.max(version);
        self.survives_crash = self.survives_crash.max(version);
    }

    /// Every write that `everysec` acknowledged over a second before `time` must be on disk.
    pub fn close_window(&mut self, time: Duration) {
        while let Some((_, version)) =
            (self.at_risk).pop_front_if(|(shown, _)| *shown + EVERYSEC_WINDOW < time)
        {
            self.note_on_disk(version);
        }
    }

    pub fn show(&mut self, claim: Claim, now: Duration) {
        if claim.confirms == Some(self.policy_changes) {
            self.promised = self.configured;
        }
        self.note_on_disk(claim.on_disk);
        let Some(policy) = self.promised else {
            if claim.wrote_at.is_some()
                && self.switched_off_at.is_some_and(|off| claim.reveals > off)
            {
                self.first_unlogged.get_or_insert(claim.reveals);
            }
            return;
        };
        self.survives_crash = self.survives_crash.max(claim.reveals);
        match (policy, claim.wrote_at) {
            (FsyncPolicy::Always, _) => self.note_on_disk(claim.reveals),
            (FsyncPolicy::EverySec, Some(wrote_at)) => {
                self.close_window(wrote_at);
                self.at_risk.push_back((now, claim.reveals));
            }
            _ => {}
        }
        self.may_have_left_log &= claim.wrote_at.is_none();
    }

    /// A start that loads less than this without asking has taken a stale AOF for current.
    pub fn first_unlogged(&self) -> Option<Version> {
        self.switched_off_at.and(self.first_unlogged)
    }

    pub fn note_crash(&mut self, crash: Crash) {
        self.at_risk.clear();
        if crash != Crash::Process {
            self.survives_crash = self.survives_power_cut;
        }
    }

    /// Checks what a start has loaded, and goes on from there. Returns which version it is.
    pub fn resume(&mut self, data: Data, now_ms: i64, promise: Promise) -> Result<Version, String> {
        let (floor, latest) = (self.survives_crash, self.latest());
        let found = (self.history.iter()).rposition(|past| past.looks_like(&data, now_ms));
        let version = found.ok_or("the data was never in the state that was loaded")?;
        if version < floor {
            return Err(format!(
                "version {version} of {latest} was loaded, but clients were promised {floor}"
            ));
        }
        self.undone.extend(self.history.drain(version..));
        self.history.push(data);
        self.survives_crash = version;
        if promise.is_some() {
            // The server answers reads of it without waiting for anything.
            self.note_on_disk(version);
        }
        self.last_changed.clear();
        (self.promised, self.configured) = (promise, promise);
        (self.switched_off_at, self.first_unlogged) = (None, None);
        Ok(version)
    }
}
