//! The first pass: checks every selected value, and notes what it needs and what it will be called.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use holdfast_format::rdb::{
    Cause, Decoder, Dialect, Directive, Features, FieldEdit, Kind, Record, Transcoder, Validator,
};

use super::extras::Extra;
use super::{Conversion, Holder, Place, Usage};
use crate::dump::{Dump, Found, Key, Selected, Stop};
use crate::{Failure, Feature, Filter};

/// Names are compared a bucket at a time, so that each fits in the cache.
const BUCKETS: usize = 256;

/// Keys of one new name have equal hashes exactly when they go to the same database.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fingerprint {
    pub hash: u64,
    pub place: Place,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub keys: u64,
    pub expiring: u64,
}

#[derive(Default)]
pub(super) struct Survey<'a> {
    pub inputs: Vec<Selected<'a>>,
    pub trailing_bytes: Vec<usize>,
    /// Of each database of the output.
    pub sizes: BTreeMap<u64, Size>,
    pub buckets: Vec<Vec<Fingerprint>>,
    /// The selected keys that are not to be written, in order.
    pub left_out: Vec<Place>,
    pub empty_keys: u64,
    /// The keys that need anything, in order.
    pub needs: Vec<(Place, Features)>,
    pub metadata: BTreeMap<Place, Vec<u8>>,
    pub extras: Vec<Extra>,
    /// The first key of each run of keys of one database of an input.
    runs: Vec<(Place, u64)>,
}

#[derive(Default)]
struct Batch {
    runs: Vec<(Place, u64, Size)>,
    fingerprints: Vec<Fingerprint>,
    left_out: Vec<Place>,
    empty_keys: u64,
    needs: Vec<(Place, Features)>,
    metadata: Vec<(Place, Vec<u8>)>,
    extras: Vec<Extra>,
}

type Room = (Validator, Transcoder, Vec<u8>);

struct Surveyor<'s> {
    conversion: &'s Conversion,
    hasher: &'s RandomState,
    input: usize,
    selected: Selected<'s>,
}

impl<'a> Survey<'a> {
    pub fn of(
        dumps: &'a [Dump],
        filter: &'a Filter,
        conversion: &Conversion,
    ) -> Result<Self, Failure> {
        if dumps.len() > Place::MOST_INPUTS {
            let most = Place::MOST_INPUTS;
            return Err(Failure::new(format_args!(
                "at most {most} inputs can be merged"
            )));
        }
        let mut survey = Self {
            buckets: vec![Vec::new(); BUCKETS],
            ..Self::default()
        };
        let hasher = &RandomState::default();
        for (input, dump) in dumps.iter().enumerate() {
            let selected = dump.select(filter)?;
            let surveyor = Surveyor {
                conversion,
                hasher,
                input,
                selected,
            };
            let scanned = selected.fold(
                |found, room, batch| match found {
                    Found::Key(key) => surveyor.key(&key, room, batch),
                    Found::Other(directive) => surveyor.directive(directive, batch),
                },
                |batch| {
                    survey.add(batch, conversion);
                    Ok(())
                },
            )?;
            survey.inputs.push(selected);
            (survey.trailing_bytes).push(dump.trailing_bytes(scanned.length));
        }
        survey.keep_metadata_of_written_keys();
        Ok(survey)
    }

    fn add(&mut self, batch: Batch, conversion: &Conversion) {
        for (place, db, size) in batch.runs {
            self.runs.push((place, db));
            let total = self.sizes.entry(conversion.renames.db(db)).or_default();
            total.keys += size.keys;
            total.expiring += size.expiring;
        }
        for fingerprint in batch.fingerprints {
            // The lowest bits differ with the database.
            self.buckets[(fingerprint.hash >> 32) as usize % BUCKETS].push(fingerprint);
        }
        self.left_out.extend(batch.left_out);
        self.empty_keys += batch.empty_keys;
        self.needs.extend(batch.needs);
        self.metadata.extend(batch.metadata);
        self.extras.extend(batch.extras);
    }

    /// Metadata is met before its key, and so before the filter has judged that.
    fn keep_metadata_of_written_keys(&mut self) {
        if self.metadata.is_empty() {
            return;
        }
        let mut met = std::mem::take(&mut self.metadata);
        for &Fingerprint { place, .. } in self.buckets.iter().flatten() {
            if let Some(metadata) = met.remove(&place) {
                self.metadata.insert(place, metadata);
                self.needs.push((place, Feature::KeyMetadata.into()));
            }
        }
        self.needs.sort_by_key(|&(place, _)| place);
    }

    /// The selected key at `place`.
    pub fn holder(&self, place: Place) -> Holder {
        let (_, db) = self.runs[self.runs.partition_point(|&(first, _)| first <= place) - 1];
        let record = self.inputs[place.input()].record_at(place.offset(), db);
        Holder {
            input: place.input(),
            db: Some(db),
            name: (record.and_then(|record| record.key.to_vec().ok()))
                .expect("this key has been read before"),
        }
    }

    pub fn usages(&self) -> BTreeMap<Feature, Usage> {
        let mut usages = BTreeMap::<_, Usage>::new();
        for &(place, needs) in &self.needs {
            for feature in needs.iter() {
                usages
                    .entry(feature)
                    .or_default()
                    .add(|| self.holder(place));
            }
        }
        for extra in &self.extras {
            (usages.entry(extra.feature).or_default()).add(|| extra.holder.clone());
        }
        usages
    }
}

impl Surveyor<'_> {
    #[inline]
    fn key(&self, key: &Key<'_, '_>, room: &mut Room, batch: &mut Batch) -> Result<(), Stop> {
        let (validator, transcoder, name) = room;
        let (value, place) = (&key.record.value, Place::new(self.input, key.record.offset));
        if batch.runs.last().is_none_or(|&(_, db, _)| db != key.db()) {
            batch.runs.push((place, key.db(), Size::default()));
        }
        if validator.validate(value)? == 0 && key.kind() != Kind::Stream {
            batch.empty_keys += 1;
            batch.left_out.push(place);
            return Ok(());
        }
        let edit = &|at| key.expiry.apply(Some(at));
        let needs = transcoder.needs(value, Some(edit))?;
        if !needs.is_empty() {
            batch.needs.push((place, needs));
            if self.is_lost_whole(key, needs, edit, transcoder)? {
                batch.left_out.push(place);
                return Ok(());
            }
        }
        let renames = &self.conversion.renames;
        let name = renames.key(key.name, name).unwrap_or(key.name);
        let hash = self.hasher.hash_one(name) ^ renames.db(key.db());
        batch.fingerprints.push(Fingerprint { hash, place });
        let (_, _, size) = batch.runs.last_mut().expect("this key is in a run");
        size.keys += 1;
        size.expiring += u64::from(key.expires_at().is_some());
        Ok(())
    }

    fn is_lost_whole(
        &self,
        key: &Key<'_, '_>,
        needs: Features,
        edit: FieldEdit<'_>,
        transcoder: &mut Transcoder,
    ) -> Result<bool, Stop> {
        let Some(target) = self.conversion.target else {
            return Ok(false);
        };
        if (needs.iter()).all(|feature| self.conversion.holds(target, feature)) {
            return Ok(false);
        }
        let dialect = Dialect {
            target,
            edit: Some(edit),
            now_ms: self.selected.selection.now_ms,
        };
        Ok(matches!(key.kind(), Kind::Array | Kind::Module)
            || transcoder.has_lapsed(&key.record.value, &dialect)?)
    }

    fn directive(&self, directive: Directive<'_>, batch: &mut Batch) -> Result<(), Stop> {
        if let Directive::KeyMetadata(metadata) = directive {
            let owner = self.next_key_after(metadata);
            let owner = owner.ok_or(Cause::Invalid("key metadata: no key follows it"))?;
            batch.metadata.push((owner, metadata.to_vec()));
        }
        batch.extras.extend(Extra::of(directive, self.input)?);
        Ok(())
    }

    /// `record` is the end of a record of the input.
    fn next_key_after(&self, record: &[u8]) -> Option<Place> {
        let (bytes, version) = (self.selected.dump.bytes(), self.selected.dump.version);
        let offset = record.as_ptr_range().end.addr() - bytes.as_ptr().addr();
        let next = Decoder::assuming(bytes, version)
            .resume_at(offset, 0)?
            .next_record();
        match next.ok()? {
            Record::Key(key) => Some(Place::new(self.input, key.offset)),
            Record::Other(_) => None,
        }
    }
}
