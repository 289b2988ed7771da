//! Goes through the selected keys of a dump, on every core.

use std::marker::PhantomData;

use holdfast_durable::snapshot::scan::{Decode, Scanned, Source};
use holdfast_format::rdb::{self, Cause, Decoder, Directive, KeyRecord, Record};

use super::{Dump, Found, Key, Stop};
use crate::{Failure, Selection, threads, with_progress};

/// The keys of a dump that pass a filter.
#[derive(Clone, Copy)]
pub struct Selected<'a> {
    pub dump: &'a Dump,
    pub selection: Selection<'a>,
}

impl<'a> Selected<'a> {
    /// The record as a key, if it passes. `buffer` holds a name that had to be unpacked.
    #[inline]
    pub fn admit<'r: 'n, 'n>(
        &self,
        record: &KeyRecord<'r>,
        buffer: &'n mut Vec<u8>,
    ) -> Result<Option<Key<'r, 'n>>, Cause> {
        let (selection, mut record) = (&self.selection, *record);
        let name = record.key.bytes(buffer)?;
        let passes = selection.has_key(name, &record)?;
        record.attributes.expires_at = selection.expiry.apply(record.attributes.expires_at);
        Ok(passes.then_some(Key {
            name,
            record,
            expiry: selection.expiry,
        }))
    }

    /// The record whose type byte is at `offset`, with no attributes.
    pub fn record_at(&self, offset: usize, db: u64) -> Option<KeyRecord<'a>> {
        let start = Decoder::assuming(self.dump.bytes(), self.dump.version);
        match start.resume_at(offset, db)?.next_record() {
            Ok(Record::Key(record)) => Some(record),
            _ => None,
        }
    }

    /// Runs `visit` on every core, with a `Room` for each, to fill batches that `commit` gets in
    /// file order. A batch may be thrown away and made again, so `visit` changes nothing else.
    pub fn fold<Room: Default, Batch: Default + Send>(
        &self,
        visit: impl Fn(Found<'_, '_>, &mut Room, &mut Batch) -> Result<(), Stop> + Sync,
        mut commit: impl FnMut(Batch) -> Result<(), Failure> + Send,
    ) -> Result<Scanned, Failure> {
        let visitor = Visitor {
            selected: self,
            visit,
            types: PhantomData,
        };
        let bytes = self.dump.bytes();
        let source = Source::open(bytes).map_err(|error| self.dump.damaged(&error))?;
        let scanned = with_progress(bytes.len() as u64, |progress| {
            source.scan(threads(), progress, &visitor, |batch, start| {
                commit(batch).map_err(|failure| rdb::Error::at(start.offset(), failure))
            })
        });
        let scanned = scanned.map_err(|error| self.failure(error))?;
        self.dump.check_end(scanned.length)?;
        Ok(scanned)
    }

    /// What a stop at some place in this dump means to the user.
    pub fn failure(&self, error: rdb::Error<Stop>) -> Failure {
        let rdb::Error { offset, key, cause } = error;
        match cause {
            Stop::Damaged(cause) => self.dump.damaged(&rdb::Error { offset, key, cause }),
            Stop::Failed(failure) => failure,
        }
    }
}

struct Visitor<'s, F, Room, Batch> {
    selected: &'s Selected<'s>,
    visit: F,
    types: PhantomData<fn() -> (Room, Batch)>,
}

impl<F, Room: Default, Batch: Default + Send> Decode for Visitor<'_, F, Room, Batch>
where
    F: Fn(Found<'_, '_>, &mut Room, &mut Batch) -> Result<(), Stop> + Sync,
{
    type Scratch = (Vec<u8>, Room);
    type Batch = Batch;
    type Cause = Stop;

    const MOST_WAITING: usize = 4;

    #[inline]
    fn key(
        &self,
        record: &KeyRecord<'_>,
        (buffer, room): &mut Self::Scratch,
        batch: &mut Batch,
    ) -> Result<(), Stop> {
        match self.selected.admit(record, buffer)? {
            Some(key) => (self.visit)(Found::Key(key), room, batch),
            None => Ok(()),
        }
    }

    fn directive(&self, directive: &Directive<'_>, batch: &mut Batch) -> Result<(), Stop> {
        (self.visit)(Found::Other(*directive), &mut Room::default(), batch)
    }
}
