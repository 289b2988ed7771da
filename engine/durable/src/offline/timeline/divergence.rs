//! Follows what skipping a command changes, through the commands after it.
//!
//! Invariant: a key that is not in `differing` is the same as it was on the server at that point.
//! `original` holds the others as the server had them, so it costs only as much as the skip changes.
//!
//! The log's removals of expired keys were decided on the server's data. Where a key differs they
//! do not apply, and the key ends when its own expiry says, for which the log has no removal.

use std::collections::BTreeMap;

use foldhash::HashMap;
use holdfast_commands::CommandError;
use holdfast_store::Entry;
use holdfast_store::hash::Hash;

use super::state::Runner;
use super::{Position, Step, Sweep};

/// How many failures, and how many keys, are described. The rest are only counted.
const MOST_DESCRIBED: usize = 1000;
/// Comparing a collection reads all of it, so after this many times it is done ever more rarely.
const ALWAYS_COMPARED: u64 = 16;

/// The later commands that a skip gave another meaning.
#[derive(Debug, Default)]
pub struct Conflicts {
    /// How many now fail, and so change nothing.
    pub failed: u64,
    pub first_failures: Vec<Failed>,
    /// How many others changed data that differs from what the server had.
    pub affected: u64,
    /// The first of the keys that those changed.
    pub keys: Vec<Affected>,
    /// Logged removals of keys or fields that, without the skipped commands, had not expired.
    pub expiries_undone: u64,
}

#[derive(Debug)]
pub struct Failed {
    pub position: Position,
    pub name: Vec<u8>,
    pub error: CommandError,
}

#[derive(Debug)]
pub struct Affected {
    pub db: usize,
    /// `None` for commands that change whole databases.
    pub key: Option<Vec<u8>>,
    pub commands: u64,
    /// The position and the name of the first.
    pub first: Position,
    pub name: Vec<u8>,
}

pub(super) struct Divergence {
    original: Runner,
    /// By database, with the number of commands that have named each key.
    differing: BTreeMap<usize, HashMap<Vec<u8>, u64>>,
    conflicts: Conflicts,
    /// Indexes into `conflicts.keys`.
    described: HashMap<(usize, Option<Vec<u8>>), usize>,
    has_skipped_keyless: bool,
}

fn entry<'r>(runner: &'r Runner, db: usize, key: &[u8]) -> Option<&'r Entry> {
    runner.engine.store.dicts()[db].get(key)
}

/// When a key ends, or a field of it.
fn expiry(runner: &Runner, db: usize, key: &[u8], field: Option<&[u8]>) -> Option<i64> {
    let entry = entry(runner, db, key)?;
    match field {
        Some(field) => entry.get::<Hash>()?.expiry_of(field)?,
        None => entry.expiry(),
    }
}

impl Divergence {
    pub fn new(now_ms: i64) -> Self {
        Self {
            original: Runner::new(now_ms),
            differing: BTreeMap::new(),
            conflicts: Conflicts::default(),
            described: HashMap::default(),
            has_skipped_keyless: false,
        }
    }

    pub fn finish(self) -> Conflicts {
        self.conflicts
    }

    fn differs(&self, db: usize, key: &[u8]) -> bool {
        (self.differing.get(&db)).is_some_and(|keys| keys.contains_key(key))
    }

    /// Takes a command that ran on the server, and does not run in `restored`.
    pub fn skip(&mut self, step: &Step<'_>, restored: &mut Runner) {
        let dicts = restored.engine.store.dicts();
        let mut keys: Vec<_> = step.keys().map(|(db, key, _)| (db, key)).collect();
        let keys_of = |db: usize| dicts[db].iter().map(move |entry| (db, entry.key()));
        match step.sweep() {
            None => self.has_skipped_keyless |= keys.is_empty(),
            Some(Sweep::Swap(one, other)) => {
                let known = [one, other].map(|db| self.differing.get(&db).cloned());
                let known = known
                    .iter()
                    .flatten()
                    .flat_map(HashMap::keys)
                    .map(Vec::as_slice);
                let names = keys_of(one).chain(keys_of(other)).map(|(_, key)| key);
                let both = names
                    .chain(known)
                    .flat_map(|key| [(one, key), (other, key)]);
                return self.run_original(step, &both.collect::<Vec<_>>(), restored);
            }
            Some(flush) => {
                let is_flushed =
                    |&db: &usize| flush == Sweep::FlushAll || flush == Sweep::Flush(db);
                for db in (0..dicts.len()).filter(is_flushed) {
                    self.differing.remove(&db);
                    if !dicts[db].is_empty() {
                        let names = keys_of(db).map(|(_, key)| (key.to_vec(), 0));
                        self.differing.insert(db, names.collect());
                    }
                }
            }
        }
        keys.dedup();
        self.run_original(step, &keys, restored);
    }

    /// Runs a later command. It is an error only if it fails for no reason that a skip gave it.
    pub fn run(&mut self, step: &Step<'_>, restored: &mut Runner) -> Result<(), CommandError> {
        if let Some(sweep) = step.sweep() {
            self.sweep(step, sweep);
            return restored.run(step.db, step.argv);
        }
        if !step.keys().any(|(db, key, _)| self.differs(db, key)) {
            return match restored.run(step.db, step.argv) {
                Err(error) if self.has_skipped_keyless => {
                    self.note_failure(step, error);
                    Ok(())
                }
                outcome => outcome,
            };
        }
        let keys: Vec<_> = step.keys().map(|(db, key, _)| (db, key)).collect();
        let is_expiry = self.is_removal_of_expired(step);
        let mut has_expired = false;
        for &(db, key) in &keys {
            has_expired |= self.expire(step, db, key, is_expiry, restored);
        }
        if is_expiry {
            let was_there = entry(restored, step.db, step.argv[1]).is_some();
            self.conflicts.expiries_undone += u64::from(was_there && !has_expired);
            self.run_original(step, &keys, restored);
            return Ok(());
        }
        if has_expired {
            self.compare(&keys, restored);
        }
        let is_conflict = keys.iter().any(|&(db, key)| self.differs(db, key));
        let changed: Vec<_> = step.keys().filter(|&(.., may_change)| may_change).collect();
        let differed: Vec<_> =
            (changed.iter().map(|&(db, key, _)| self.differs(db, key))).collect();
        self.admit(&keys, restored);
        let _ = self.original.run(step.db, step.argv);
        let outcome = restored.run(step.db, step.argv);
        self.compare(&keys, restored);
        match outcome {
            Err(error) => self.note_failure(step, error),
            Ok(()) if is_conflict => {
                self.conflicts.affected += 1;
                for (&(db, key, _), differed) in changed.iter().zip(differed) {
                    if differed || self.differs(db, key) {
                        self.note_key(step, db, Some(key));
                    }
                }
            }
            Ok(()) => {}
        }
        Ok(())
    }

    fn sweep(&mut self, step: &Step<'_>, sweep: Sweep) {
        let _ = self.original.run(step.db, step.argv);
        let mut take = |db| self.differing.remove(&db).unwrap_or_default();
        let is_conflict = match sweep {
            Sweep::Flush(db) => !take(db).is_empty(),
            Sweep::Swap(one, other) if one == other => false,
            Sweep::Swap(one, other) => {
                let swapped = [(other, take(one)), (one, take(other))];
                let is_conflict = swapped.iter().any(|(_, keys)| !keys.is_empty());
                self.differing.extend(swapped);
                is_conflict
            }
            Sweep::FlushAll => {
                (std::mem::take(&mut self.differing).values()).any(|keys| !keys.is_empty())
            }
        };
        if is_conflict {
            self.conflicts.affected += 1;
            self.note_key(step, step.db, None);
        }
    }

    /// Whether the server logged this because a key or some fields had expired.
    fn is_removal_of_expired(&self, step: &Step<'_>) -> bool {
        let Some(latest_ms) = step.latest_ms() else {
            return false;
        };
        let had_ended = |field| {
            expiry(&self.original, step.db, step.argv[1], field).is_some_and(|at| at <= latest_ms)
        };
        match step.argv {
            [_, _] if step.is("del") || step.is("unlink") => had_ended(None),
            [_, _, fields @ ..] if step.is("hdel") => {
                fields.iter().all(|field| had_ended(Some(field)))
            }
            _ => false,
        }
    }

    /// Removes the key, or the fields that the command names, if they have expired in `restored`.
    /// An expiry that the server had too waits for the logged removal, which is in the right order.
    fn expire(
        &self,
        step: &Step<'_>,
        db: usize,
        key: &[u8],
        is_logged: bool,
        restored: &mut Runner,
    ) -> bool {
        if !self.differs(db, key) {
            return false;
        }
        let mut has_expired = false;
        let fields = step.argv.iter().skip(2).map(|&word| Some(word));
        let is_hash = entry(restored, db, key).is_some_and(|entry| entry.get::<Hash>().is_some());
        for field in [None].into_iter().chain(fields.filter(|_| is_hash)) {
            let Some(at) = expiry(restored, db, key, field) else {
                continue;
            };
            let is_due = match expiry(&self.original, db, key, field) == Some(at) {
                true => is_logged && field.is_some() == step.is("hdel"),
                false => step.time_ms.is_some_and(|time_ms| at < time_ms),
            };
            if is_due {
                let removal =
                    field.map_or(vec![&b"DEL"[..], key], |field| vec![b"HDEL", key, field]);
                has_expired |= restored.run(db, &removal).is_ok();
            }
        }
        has_expired
    }

    fn run_original(&mut self, step: &Step<'_>, keys: &[(usize, &[u8])], restored: &Runner) {
        self.admit(keys, restored);
        // It ran on the server. If it fails here, there is nothing to undo.
        let _ = self.original.run(step.db, step.argv);
        self.compare(keys, restored);
    }

    /// Gives `original` its own copy of each key that is about to be used.
    fn admit(&mut self, keys: &[(usize, &[u8])], restored: &Runner) {
        for &(db, key) in keys {
            if !self.differs(db, key) {
                self.differing
                    .entry(db)
                    .or_default()
                    .insert(key.to_vec(), 0);
                if let Some(entry) = entry(restored, db, key) {
                    self.original.engine.store.db(db).put(entry.copied_to(key));
                }
            }
        }
    }

    /// Forgets each key that is the same on both sides.
    fn compare(&mut self, keys: &[(usize, &[u8])], restored: &Runner) {
        for &(db, key) in keys {
            let differing = self.differing.entry(db).or_default();
            let Some(uses) = differing.get_mut(key) else {
                continue;
            };
            *uses += 1;
            let is_same = match (entry(&self.original, db, key), entry(restored, db, key)) {
                (None, None) => true,
                (Some(one), Some(other)) => match one.as_string().zip(other.as_string()) {
                    Some((text, other_text)) => {
                        one.expiry() == other.expiry() && text == other_text
                    }
                    None => {
                        (*uses <= ALWAYS_COMPARED || uses.is_power_of_two())
                            && one.fingerprint(i64::MIN) == other.fingerprint(i64::MIN)
                    }
                },
                _ => false,
            };
            if is_same {
                differing.remove(key);
                self.original.engine.store.db(db).remove(key);
            }
        }
    }

    fn note_failure(&mut self, step: &Step<'_>, error: CommandError) {
        self.conflicts.failed += 1;
        if self.conflicts.first_failures.len() < MOST_DESCRIBED {
            self.conflicts.first_failures.push(Failed {
                position: step.position,
                name: step.argv[0].to_ascii_uppercase(),
                error,
            });
        }
    }

    fn note_key(&mut self, step: &Step<'_>, db: usize, key: Option<&[u8]>) {
        let (keys, name) = (&mut self.conflicts.keys, (db, key.map(<[u8]>::to_vec)));
        if let Some(&index) = self.described.get(&name) {
            keys[index].commands += 1;
        } else if keys.len() < MOST_DESCRIBED {
            self.described.insert(name.clone(), keys.len());
            keys.push(Affected {
                db,
                key: name.1,
                commands: 1,
                first: step.position,
                name: step.argv[0].to_ascii_uppercase(),
            });
        }
    }
}
