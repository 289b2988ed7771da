//! One of the two files: a digest of each key, and then the keys that the other file cannot match.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use holdfast_format::rdb::Directive;
use holdfast_toolkit::Failure;
use holdfast_toolkit::dump::{Found, Key, Selected};
use holdfast_toolkit::rebuild::library_name;

use super::digest::{Digest, Room};

/// All that is kept of most keys. The digest is in halves so that no padding is needed.
#[derive(Clone, Copy)]
struct Print {
    digest: [u64; 2],
    offset: usize,
}

#[derive(Default)]
pub struct Survey {
    prints: Vec<Print>,
    /// Sources by name.
    pub libraries: BTreeMap<Vec<u8>, Vec<u8>>,
    /// Records that modules keep outside their values, which are not compared.
    pub module_records: u64,
}

impl Survey {
    pub fn of(selected: &Selected<'_>, digest: Digest) -> Result<Self, Failure> {
        // A repeated key or member has no one meaning, and digests alone would not notice it.
        let summary = selected.dump.verify()?;
        let mut survey = Self::default();
        survey.prints.reserve_exact(summary.counts.keys() as usize);
        selected.fold(
            |found, room: &mut Room, batch: &mut Self| {
                match found {
                    Found::Key(key) => {
                        batch
                            .prints
                            .extend(digest.of_key(&key, room)?.map(|digest| Print {
                                digest: [(digest >> 64) as u64, digest as u64],
                                offset: key.record.offset,
                            }));
                    }
                    Found::Other(Directive::Function(source)) => {
                        let source = source.to_vec()?;
                        batch.libraries.insert(library_name(&source), source);
                    }
                    Found::Other(Directive::ModuleAux(_) | Directive::KeyMetadata(_)) => {
                        batch.module_records += 1;
                    }
                    Found::Other(_) => {}
                }
                Ok(())
            },
            |batch| {
                survey.prints.extend(batch.prints);
                survey.libraries.extend(batch.libraries);
                survey.module_records += batch.module_records;
                Ok(())
            },
        )?;
        Ok(survey)
    }

    /// Drops from both the keys whose digests match, and gives how many pairs those were.
    pub fn cancel(&mut self, other: &mut Self) -> u64 {
        let sort = |prints: &mut [Print]| prints.sort_unstable_by_key(|print| print.digest);
        std::thread::scope(|scope| {
            scope.spawn(|| sort(&mut self.prints));
            sort(&mut other.prints);
        });
        let (before, theirs) = (self.prints.len(), &mut other.prints);
        let (mut read, mut kept) = (0, 0);
        self.prints.retain(|print| {
            while let Some(&next) = theirs.get(read) {
                match next.digest.cmp(&print.digest) {
                    Ordering::Less => theirs[kept] = next,
                    Ordering::Equal => {
                        read += 1;
                        return false;
                    }
                    Ordering::Greater => break,
                }
                (read, kept) = (read + 1, kept + 1);
            }
            true
        });
        theirs.drain(kept..read);
        (before - self.prints.len()) as u64
    }

    /// Goes through the file again for the names of the keys that are left.
    pub fn take_unmatched<'a>(&mut self, selected: Selected<'a>) -> Result<Unmatched<'a>, Failure> {
        let prints = std::mem::take(&mut self.prints).into_iter();
        let mut offsets: Vec<_> = prints.map(|print| print.offset).collect();
        offsets.shrink_to_fit();
        offsets.sort_unstable();
        let (mut names, mut keys) = (Vec::new(), Vec::with_capacity(offsets.len()));
        if !offsets.is_empty() {
            selected.fold(
                |found, _: &mut (), (names, keys): &mut (Vec<u8>, Vec<Place>)| {
                    if let Found::Key(key) = found
                        && offsets.binary_search(&key.record.offset).is_ok()
                    {
                        keys.push(Place {
                            db: key.db(),
                            name: names.len()..names.len() + key.name.len(),
                            offset: key.record.offset,
                            expires_at: key.expires_at(),
                        });
                        names.extend_from_slice(key.name);
                    }
                    Ok(())
                },
                |(more_names, more_keys)| {
                    keys.extend(more_keys.into_iter().map(|key| Place {
                        name: names.len() + key.name.start..names.len() + key.name.end,
                        ..key
                    }));
                    names.extend(more_names);
                    Ok(())
                },
            )?;
        }
        keys.sort_unstable_by_key(|key| (key.db, &names[key.name.clone()]));
        Ok(Unmatched {
            selected,
            names,
            keys,
        })
    }
}

struct Place {
    db: u64,
    name: Range<usize>,
    offset: usize,
    expires_at: Option<i64>,
}

/// The keys that are missing from the other file or different there.
pub struct Unmatched<'a> {
    selected: Selected<'a>,
    names: Vec<u8>,
    keys: Vec<Place>,
}

impl Unmatched<'_> {
    /// In order of database and name.
    pub fn iter(&self) -> impl Iterator<Item = Key<'_, '_>> {
        self.keys.iter().map(|place| {
            let record = self.selected.record_at(place.offset, place.db);
            let mut record = record.expect("this record has been read before");
            record.attributes.expires_at = place.expires_at;
            Key {
                name: &self.names[place.name.clone()],
                record,
                expiry: self.selected.selection.expiry,
            }
        })
    }
}
