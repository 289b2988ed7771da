//! Hashes: a listpack of alternating fields and values while small, then a table.

mod build;
mod expiry;
#[cfg(test)]
mod tests;

use std::convert::Infallible;

use either::Either;
use holdfast_format::listpack::{Element, Encoded, Listpack, ListpackRef};

pub use self::build::HashBuilder;
use self::expiry::Table;
use crate::bulk::{fill_at_once, table_of};
use crate::{Collection, Dict, Entry, Thresholds};

/// A map from strings to strings.
#[derive(Clone)]
pub struct Hash(Form);

#[derive(Clone)]
enum Form {
    Compact(Listpack),
    Table(Box<Table>),
}

/// A field and its value.
pub type Pair<'a> = (Element<'a>, Element<'a>);

#[inline]
fn pair_of(entry: &Entry) -> Pair<'_> {
    let value = entry
        .as_string()
        .expect("a hash's table holds only strings");
    (entry.key().into(), value.into())
}

impl Hash {
    /// What a large hash keeps in a box, besides what its table owns.
    pub(crate) const TABLE_BOX_BYTES: usize = size_of::<Table>();

    /// The fields and values as one listpack, if that is how they are held.
    pub fn as_listpack(&self) -> Option<ListpackRef<'_>> {
        match &self.0 {
            Form::Compact(listpack) => Some(listpack.view()),
            Form::Table(_) => None,
        }
    }

    /// The table of a large hash, in which each field is a key.
    #[inline]
    pub fn as_table(&self) -> Option<&Dict> {
        match &self.0 {
            Form::Compact(_) => None,
            Form::Table(table) => Some(&table.fields),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Pair<'_>> + Clone {
        match &self.0 {
            Form::Compact(listpack) => Either::Left(listpack.iter().pairs()),
            Form::Table(table) => Either::Right(table.fields.iter().map(pair_of)),
        }
    }

    /// See [`Dict::scan`]. A small hash is visited whole.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(Pair<'a>)) -> u64 {
        let Some(table) = self.as_table() else {
            self.iter().for_each(visit);
            return 0;
        };
        table.scan(cursor, count, |entry| visit(pair_of(entry)))
    }

    /// A pair at random, if the hash is large. A small one would have to be walked.
    pub fn quick_random(&self) -> Option<Pair<'_>> {
        self.as_table()?.random().map(pair_of)
    }

    #[inline]
    pub fn get(&self, field: &[u8]) -> Option<Element<'_>> {
        match &self.0 {
            Form::Compact(listpack) => listpack.iter_from(listpack.find(field, 2)?).nth(1),
            Form::Table(table) => table.fields.get(field).map(|entry| pair_of(entry).1),
        }
    }

    /// Prepares for `count` fields to be set at once, which might all be new.
    #[inline]
    pub fn expect(&mut self, count: usize, thresholds: &Thresholds) {
        if count > thresholds.hash_max_listpack_entries {
            self.table_with_room_for(count);
        }
    }

    /// Sets each field to the value after it, and says how many were new.
    #[inline]
    pub fn insert_all(&mut self, pairs: &[[&[u8]; 2]], thresholds: &Thresholds) -> usize {
        self.expect(pairs.len(), thresholds);
        if let Form::Compact(listpack) = &mut self.0
            && fill_at_once(
                listpack,
                pairs.as_flattened(),
                2,
                thresholds.hash_max_listpack_value,
            )
        {
            return pairs.len();
        }
        (pairs.iter())
            .filter(|[field, value]| self.insert(field, value, thresholds))
            .count()
    }

    /// Whether `field` was new. It loses any expiry.
    #[inline]
    pub fn insert(&mut self, field: &[u8], value: &[u8], thresholds: &Thresholds) -> bool {
        if let Form::Table(table) = &mut self.0 {
            let mut spot = table.fields.spot(field);
            let added = spot.entry().is_none();
            spot.put_string(field, value, None);
            return added;
        }
        let Ok((_, added)) = self.update(field, thresholds, |_| Ok::<_, Infallible>(value));
        added
    }

    /// Sets `field` to what `change` makes of its present value, with one lookup. Gives the new
    /// value and whether the field was new. It keeps its expiry. If `change` fails, nothing has
    /// changed.
    #[inline]
    pub fn update<V: AsRef<[u8]>, E>(
        &mut self,
        field: &[u8],
        thresholds: &Thresholds,
        change: impl FnOnce(Option<Element<'_>>) -> Result<V, E>,
    ) -> Result<(V, bool), E> {
        let listpack = match &mut self.0 {
            Form::Compact(listpack) => listpack,
            Form::Table(table) => {
                let mut spot = table.fields.spot(field);
                let added = spot.entry().is_none();
                let value = change(spot.entry().map(|entry| pair_of(entry).1))?;
                let expiry = spot.entry().and_then(Entry::expiry);
                spot.put_string(field, value.as_ref(), expiry);
                return Ok((value, added));
            }
        };

        let value_at = listpack.find(field, 2).map(|at| listpack.advance(at, 1));
        let value = change(value_at.and_then(|at| listpack.get(at)))?;
        let bytes = value.as_ref();
        let added = value_at.is_none();
        let len = listpack.len() / 2 + usize::from(added);
        let stays_compact = len <= thresholds.hash_max_listpack_entries
            && field.len().max(bytes.len()) <= thresholds.hash_max_listpack_value
            && listpack.has_room_for(field.len() + bytes.len());
        match value_at {
            _ if !stays_compact => {
                self.table_with_room_for(len)
                    .fields
                    .insert(Entry::string(field, bytes, None));
            }
            Some(at) => listpack.replace(at, bytes),
            None => listpack.splice(listpack.end(), 0, &[field, bytes].map(Encoded::new)),
        }
        Ok((value, added))
    }

    /// Whether `field` was there.
    pub fn remove(&mut self, field: &[u8]) -> bool {
        match &mut self.0 {
            Form::Compact(listpack) => listpack
                .find(field, 2)
                .map(|at| listpack.remove(at, 2))
                .is_some(),
            Form::Table(table) => table.fields.remove(field).is_some(),
        }
    }

    /// Converts a small hash. A table is left as it is.
    fn table_with_room_for(&mut self, len: usize) -> &mut Table {
        if let Form::Compact(listpack) = &self.0 {
            self.0 = Form::Table(Table::of(*table_of(len, listpack.iter().pairs())));
        }
        let Form::Table(table) = &mut self.0 else {
            unreachable!("it was just converted")
        };
        table
    }
}

impl Default for Hash {
    fn default() -> Self {
        Self(Form::Compact(Listpack::new()))
    }
}

impl Collection for Hash {
    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Form::Compact(listpack) => listpack.len() / 2,
            Form::Table(table) => table.fields.len(),
        }
    }

    fn encoding(&self) -> &'static str {
        match &self.0 {
            Form::Compact(_) => "listpack",
            Form::Table(_) => "hashtable",
        }
    }

    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Compact(listpack) => listpack.heap_bytes(),
            Form::Table(table) => size_of::<Table>() + table.fields.heap_bytes(),
        }
    }
}
