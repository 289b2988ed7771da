//! Filters for data that is in memory.

use holdfast_format::rdb::dump::Payload;
use holdfast_format::rdb::{Cause, Kind};
use holdfast_store::hash::Hash;
use holdfast_store::records::dump_payload;
use holdfast_store::{Entry, Store, ValueRef};

use crate::{ExpiryEdit, Failure, Selection, safe_text};

impl Selection<'_> {
    /// Removes the keys that do not pass, and edits the expiries of the rest.
    pub fn apply_to(&self, store: &mut Store) -> Result<(), Failure> {
        for db in 0..store.dicts().len() {
            let dict = std::mem::take(&mut store.dicts_mut()[db]);
            if dict.is_empty() || !self.has_db(db as u64) {
                continue;
            }
            for mut entry in dict.into_entries() {
                if self.has_name(entry.key()) && self.has_entry(&entry)? {
                    self.edit_expiries(&mut entry);
                    store.db(db).put(entry);
                }
            }
        }
        Ok(())
    }

    fn has_entry(&self, entry: &Entry) -> Result<bool, Failure> {
        let value = entry.value();
        (self.has_value(kind_of(value), entry.expiry(), || size_in_rdb(value))).map_err(|cause| {
            let key = safe_text(entry.key());
            Failure::new(format!("cannot measure the key \"{key}\": {cause}"))
        })
    }

    fn edit_expiries(&self, entry: &mut Entry) {
        if self.expiry == ExpiryEdit::Keep {
            return;
        }
        entry.set_expiry(self.expiry.apply(entry.expiry()));
        let Some(hash) = entry.get_mut::<Hash>() else {
            return;
        };
        let fields = hash.as_table().into_iter().flat_map(|table| table.iter());
        let timed: Vec<_> = fields
            .filter_map(|field| field.expiry().map(|at| (field.key().to_vec(), at)))
            .collect();
        for (field, at) in timed {
            hash.set_expiry(&field, self.expiry.apply(Some(at)));
        }
    }
}

fn kind_of(value: ValueRef<'_>) -> Kind {
    match value {
        ValueRef::Inline(_) | ValueRef::Raw(_) => Kind::String,
        ValueRef::List(_) => Kind::List,
        ValueRef::Set(_) => Kind::Set,
        ValueRef::Hash(_) => Kind::Hash,
        ValueRef::SortedSet(_) => Kind::SortedSet,
        ValueRef::Stream(_) => Kind::Stream,
    }
}

/// The size that the same filter sees when the value is in an RDB.
fn size_in_rdb(value: ValueRef<'_>) -> Result<u64, Cause> {
    match value {
        ValueRef::Inline(bytes) | ValueRef::Raw(bytes) => Ok(bytes.len() as u64),
        _ => Payload::open(&dump_payload(value))?.value()?.plain_size(),
    }
}
