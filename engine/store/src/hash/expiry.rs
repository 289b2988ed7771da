//! Fields that expire. Only a table can hold them, since its entries have room for a time.
//!
//! A lookup of the key deals with every overdue field that its command could see, so that
//! nothing else here has to ask what the time is.

use either::Either;

use super::{Form, Hash, Pair, pair_of};
use crate::{Collection, Dict, Entry};

#[derive(Clone)]
pub(super) struct Table {
    pub fields: Dict,
    /// No field expires before this. It saves asking every partition.
    due_ms: i64,
    /// Overdue fields that commands must not see, but whose removal cannot be logged yet.
    withheld: Option<Box<Dict>>,
}

impl Table {
    pub fn of(fields: Dict) -> Box<Self> {
        Box::new(Self {
            due_ms: fields.earliest_expiry().unwrap_or(i64::MAX),
            fields,
            withheld: None,
        })
    }

    fn sweep(&mut self, now_ms: i64, budget: usize, expired: impl FnMut(Entry)) -> usize {
        let examined = self.fields.sweep(now_ms, budget, expired);
        self.due_ms = self.fields.earliest_expiry().unwrap_or(i64::MAX);
        examined
    }
}

impl Hash {
    #[inline]
    fn table(&self) -> Option<&Table> {
        match &self.0 {
            Form::Compact(_) => None,
            Form::Table(table) => Some(table),
        }
    }

    /// No field expires before this; `None` exactly when no field has an expiry.
    #[inline]
    pub fn earliest_expiry(&self) -> Option<i64> {
        let table = self.table()?;
        match table.withheld {
            Some(_) => Some(i64::MIN),
            None => (table.fields.volatile_len() > 0).then_some(table.due_ms),
        }
    }

    /// Whether some field may have expired before `now_ms`.
    #[inline]
    pub fn is_due(&self, now_ms: i64) -> bool {
        self.earliest_expiry().is_some_and(|at| at < now_ms)
    }

    /// `None` if there is no such field, and otherwise its expiry if it has one.
    #[inline]
    pub fn expiry_of(&self, field: &[u8]) -> Option<Option<i64>> {
        match self.as_table() {
            Some(table) => table.get(field).map(Entry::expiry),
            None => self.get(field).map(|_| None),
        }
    }

    /// Sets or clears the expiry of a field that is there. For a hash in the keyspace,
    /// `Db::note_field_expiry` must follow.
    pub fn set_expiry(&mut self, field: &[u8], expiry: Option<i64>) {
        let table = self.table_with_room_for(self.len());
        table.fields.spot(field).set_expiry(expiry);
        table.due_ms = table.due_ms.min(expiry.unwrap_or(i64::MAX));
    }

    /// Adds or replaces a field with this expiry. The same duty follows as after `set_expiry`.
    pub fn insert_until(&mut self, field: &[u8], value: &[u8], at: i64) {
        let table = self.table_with_room_for(self.len() + 1);
        table.fields.spot(field).put_string(field, value, Some(at));
        table.due_ms = table.due_ms.min(at);
    }

    /// Every field that a file must hold, withheld ones too, with its expiry.
    pub fn records(&self) -> impl Iterator<Item = (Pair<'_>, Option<i64>)> {
        match self.table() {
            None => Either::Left(self.iter().map(|pair| (pair, None))),
            Some(table) => {
                let withheld = table.withheld.iter().flat_map(|withheld| withheld.iter());
                let entries = table.fields.iter().chain(withheld);
                Either::Right(entries.map(|entry| (pair_of(entry), entry.expiry())))
            }
        }
    }

    /// How many `records` there are.
    pub fn record_count(&self) -> usize {
        let withheld = self.table().and_then(|table| table.withheld.as_ref());
        self.len() + withheld.map_or(0, |withheld| withheld.len())
    }

    /// Removes overdue fields, as [`Dict::sweep`] describes.
    pub fn sweep(&mut self, now_ms: i64, budget: usize, expired: impl FnMut(Entry)) -> usize {
        self.release_withheld();
        match &mut self.0 {
            Form::Compact(_) => 0,
            Form::Table(table) => table.sweep(now_ms, budget, expired),
        }
    }

    pub(crate) fn take_if_overdue(&mut self, field: &[u8], now_ms: i64) -> Option<Entry> {
        let Form::Table(table) = &mut self.0 else {
            return None;
        };
        let mut spot = table.fields.spot(field);
        spot.entry().filter(|entry| entry.is_expired(now_ms))?;
        spot.take()
    }

    /// Whether some field has no expiry.
    pub(crate) fn has_lasting_field(&self) -> bool {
        self.len() > self.as_table().map_or(0, Dict::volatile_len)
    }

    /// Puts overdue fields out of commands' sight, without changing what would be saved.
    pub(crate) fn withhold_overdue(&mut self, now_ms: i64) {
        if let Form::Table(table) = &mut self.0
            && table.due_ms < now_ms
        {
            let mut withheld = table.withheld.take();
            table.sweep(now_ms, usize::MAX, |field| {
                withheld.get_or_insert_default().insert(field);
            });
            table.withheld = withheld;
        }
    }

    pub(crate) fn release_withheld(&mut self) {
        if let Form::Table(table) = &mut self.0
            && let Some(withheld) = table.withheld.take()
        {
            table.due_ms = table
                .due_ms
                .min(withheld.earliest_expiry().unwrap_or(i64::MAX));
            withheld
                .into_entries()
                .for_each(|field| _ = table.fields.insert(field));
        }
    }
}
