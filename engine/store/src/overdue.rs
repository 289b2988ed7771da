//! What lookups and sweeps do with a hash that has overdue fields.
//!
//! Invariant: no reply depends on an overdue field. A lookup removes those that its command could
//! see, and in a large hash leaves the rest to sweeps. They stay in the log and in snapshots until
//! then, so a replay finds what the command found.

use crate::dict::Spot;
use crate::entry::Entry;
use crate::hash::Hash;
use crate::store::{Expiry, Tracking};
use crate::value::Collection;

/// How many fields are read at a time. A hash with no more is dealt with whole.
const SLICE: usize = 1024;

/// What a command may see of a hash.
#[derive(Clone, Copy)]
pub enum Need<'a> {
    Everything,
    /// Whether the key exists.
    Presence,
    /// These fields, none of which it adds.
    Fields(&'a [&'a [u8]]),
    /// The fields that it may add: every other word, from the first.
    Pairs(&'a [&'a [u8]]),
}

/// Fields that have been removed from one hash, which has yet to be logged and announced.
pub struct ExpiredFields {
    pub db: usize,
    pub key: Vec<u8>,
    pub fields: Vec<Entry>,
    /// Whether they were its last, so that the key has gone too.
    pub emptied: bool,
}

impl Tracking {
    /// Applies `self.expiry` to as much of the hash at `spot` as a command needs.
    #[cold]
    pub(crate) fn meet(&mut self, need: Need<'_>, db: usize, spot: &mut Spot<'_>) {
        let now_ms = self.now_ms;
        let key_expires = spot.entry().is_some_and(Entry::is_volatile);
        self.expire_fields_by(db, spot, |hash, removed| {
            let need = if hash.len() > SLICE {
                need
            } else {
                Need::Everything
            };
            let (named, step, needs_presence) = match need {
                Need::Everything => {
                    return hash.sweep(now_ms, usize::MAX, |field| removed.push(field));
                }
                Need::Presence => (&[][..], 1, true),
                Need::Fields(fields) => (fields, 1, false),
                // A key that has gone with its last field must not pass on its own expiry.
                Need::Pairs(words) => (words, 2, key_expires),
            };
            hash.release_withheld();
            let named = named.iter().step_by(step);
            removed.extend(named.filter_map(|field| hash.take_if_overdue(field, now_ms)));
            if needs_presence {
                sweep_until_one_lives(hash, now_ms, removed);
            }
            0
        });
    }

    /// Applies `self.expiry` to the fields of the hash at `spot`, reading about `budget` of them.
    /// Returns how many it read in order to remove some.
    pub(crate) fn expire_fields(&mut self, db: usize, spot: &mut Spot<'_>, budget: usize) -> usize {
        let now_ms = self.now_ms;
        self.expire_fields_by(db, spot, |hash, removed| {
            hash.sweep(now_ms, budget, |field| removed.push(field))
        })
    }

    /// Calls `remove` if fields may be removed now, and passes on its result.
    fn expire_fields_by(
        &mut self,
        db: usize,
        spot: &mut Spot<'_>,
        remove: impl FnOnce(&mut Hash, &mut Vec<Entry>) -> usize,
    ) -> usize {
        let Some(hash) = spot.get_mut::<Hash>() else {
            return 0;
        };
        let (mut fields, mut examined) = (Vec::new(), 0);
        match self.expiry {
            Expiry::Ignore => hash.release_withheld(),
            Expiry::Hide => hash.withhold_overdue(self.now_ms),
            Expiry::Remove => examined = remove(hash, &mut fields),
        }
        let emptied = hash.is_empty();
        if let Some(entry) = spot.entry().filter(|_| !fields.is_empty()) {
            let key = entry.key().to_vec();
            self.expired_fields.push(ExpiredFields {
                db,
                key,
                fields,
                emptied,
            });
            if emptied {
                spot.take();
            }
        }
        examined
    }
}

/// Afterwards the hash is empty unless some field is live.
fn sweep_until_one_lives(hash: &mut Hash, now_ms: i64, removed: &mut Vec<Entry>) {
    while !hash.has_lasting_field() {
        let before = removed.len();
        let examined = hash.sweep(now_ms, SLICE, |field| removed.push(field));
        if examined < SLICE || examined > removed.len() - before {
            break;
        }
    }
}
