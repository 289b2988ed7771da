//! Sets: an intset or a listpack while small, then a table whose values are empty.

mod build;
#[cfg(test)]
mod tests;

use either::Either;
use holdfast_format::intset::{Intset, IntsetRef};
use holdfast_format::listpack::{Element, Listpack, ListpackRef};

pub use self::build::SetBuilder;
use crate::bulk::{fill_at_once, table_of};
use crate::{Collection, Dict, Entry, KeyHash, PREFETCH_DISTANCE, Thresholds};

const NO_VALUE: Element<'static> = Element::Bytes(b"");
/// Keeps an intset's size within 32 bits, whatever the threshold.
const MAX_INTSET_LEN: usize = 1 << 28;

/// A set of strings.
#[derive(Clone)]
pub struct Set(Form);

#[derive(Clone)]
enum Form {
    Integers(Intset),
    Compact(Listpack),
    Table(Box<Dict>),
}

pub(crate) fn max_intset_len(thresholds: &Thresholds) -> usize {
    thresholds.set_max_intset_entries.min(MAX_INTSET_LEN)
}

impl Set {
    /// The members as an intset, if that is how they are held.
    pub fn as_intset(&self) -> Option<IntsetRef<'_>> {
        match &self.0 {
            Form::Integers(intset) => Some(intset.view()),
            _ => None,
        }
    }

    /// The members as a listpack, if that is how they are held.
    pub fn as_listpack(&self) -> Option<ListpackRef<'_>> {
        match &self.0 {
            Form::Compact(listpack) => Some(listpack.view()),
            _ => None,
        }
    }

    /// The table of a large set, in which each member is a key.
    #[inline]
    pub fn as_table(&self) -> Option<&Dict> {
        match &self.0 {
            Form::Table(table) => Some(table),
            _ => None,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Element<'_>> + Clone {
        match &self.0 {
            Form::Integers(intset) => Either::Left(Either::Left(intset.iter().map(Element::Int))),
            Form::Compact(listpack) => Either::Left(Either::Right(listpack.iter())),
            Form::Table(table) => Either::Right(table.iter().map(|entry| entry.key().into())),
        }
    }

    /// See [`Dict::scan`]. A small set is visited whole.
    pub fn scan<'a>(
        &'a self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(Element<'a>),
    ) -> u64 {
        match self.as_table() {
            Some(table) => table.scan(cursor, count, |entry| visit(entry.key().into())),
            None => {
                self.iter().for_each(visit);
                0
            }
        }
    }

    /// A member at random, unless that would take a walk.
    pub fn quick_random(&self) -> Option<Element<'_>> {
        match &self.0 {
            Form::Integers(intset) => fastrand::choice(intset.iter()).map(Element::Int),
            Form::Compact(_) => None,
            Form::Table(table) => table.random().map(|entry| entry.key().into()),
        }
    }

    #[inline]
    pub fn contains<'a>(&self, member: impl Into<Element<'a>>) -> bool {
        let member = member.into();
        match &self.0 {
            Form::Integers(intset) => member.as_int().is_some_and(|value| intset.contains(value)),
            Form::Compact(listpack) => listpack.find(member, 1).is_some(),
            Form::Table(table) => table.get(&member.text()).is_some(),
        }
    }

    /// Keeps those of `candidates` whose membership is as `wanted`, overlapping the cache misses.
    pub fn filter(&self, candidates: &mut Vec<Element<'_>>, wanted: bool) {
        const BATCH: usize = PREFETCH_DISTANCE * 2;
        let Some(table) = self.as_table() else {
            return candidates.retain(|&candidate| self.contains(candidate) == wanted);
        };
        let mut kept = 0;
        let mut hashes = [KeyHash(0); BATCH];
        for start in (0..candidates.len()).step_by(BATCH) {
            let hashes = &mut hashes[..BATCH.min(candidates.len() - start)];
            for (hash, candidate) in hashes.iter_mut().zip(&candidates[start..]) {
                *hash = KeyHash::of(&candidate.text());
                table.prefetch_slot(*hash);
            }
            hashes.iter().for_each(|&hash| table.prefetch_entry(hash));
            for (index, &hash) in (start..).zip(&*hashes) {
                let candidate = candidates[index];
                candidates[kept] = candidate;
                kept += usize::from(table.get_hashed(hash, &candidate.text()).is_some() == wanted);
            }
        }
        candidates.truncate(kept);
    }

    /// Says how many of `members` were new.
    #[inline]
    pub fn insert_all(&mut self, members: &[&[u8]], thresholds: &Thresholds) -> usize {
        self.expect(members, thresholds);
        if let Form::Compact(listpack) = &mut self.0
            && fill_at_once(listpack, members, 1, thresholds.set_max_listpack_value)
        {
            return members.len();
        }
        members
            .iter()
            .filter(|member| self.insert(member, thresholds))
            .count()
    }

    /// Chooses an encoding that suits `members`, which might all be new.
    #[inline]
    fn expect(&mut self, members: &[&[u8]], thresholds: &Thresholds) {
        let count = members.len();
        let fits_listpack = count <= thresholds.set_max_listpack_entries;
        let fits_intset = count <= max_intset_len(thresholds);
        let fits = match &self.0 {
            Form::Integers(intset) if intset.is_empty() => {
                let is_integer = |&first: &&[u8]| Element::Bytes(first).as_int().is_some();
                let as_intset = fits_intset && members.first().is_some_and(is_integer);
                if fits_listpack && !as_intset {
                    self.0 = Form::Compact(Listpack::new());
                }
                as_intset || fits_listpack
            }
            Form::Integers(_) => fits_intset,
            Form::Compact(_) => fits_listpack,
            Form::Table(_) => true,
        };
        if !fits {
            self.convert_to_table(count);
        }
    }

    /// Whether `member` was new.
    #[inline]
    pub fn insert(&mut self, member: &[u8], thresholds: &Thresholds) -> bool {
        let fits_listpack = |len: usize| {
            len < thresholds.set_max_listpack_entries
                && member.len() <= thresholds.set_max_listpack_value
        };
        match &mut self.0 {
            Form::Table(table) => {
                let mut spot = table.spot(member);
                return spot.entry().is_none()
                    && spot.put(Entry::string(member, b"", None)).is_none();
            }
            Form::Compact(listpack) => {
                if listpack.find(member, 1).is_some() {
                    return false;
                }
                if fits_listpack(listpack.len()) && listpack.has_room_for(member.len()) {
                    listpack.push(member);
                    return true;
                }
            }
            Form::Integers(intset) => {
                let mut members = intset.iter().map(Element::Int);
                if let Some(value) = Element::Bytes(member).as_int() {
                    if intset.len() < max_intset_len(thresholds) || intset.contains(value) {
                        return intset.insert(value);
                    }
                } else if fits_listpack(intset.len())
                    && members.all(|held| held.fits(thresholds.set_max_listpack_value))
                {
                    self.0 = Form::Compact(intset.iter().collect());
                    return self.insert(member, thresholds);
                }
            }
        }
        self.convert_to_table(self.len() + 1);
        self.insert(member, thresholds)
    }

    /// Whether `member` was there.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Form::Integers(intset) => Element::Bytes(member)
                .as_int()
                .is_some_and(|value| intset.remove(value)),
            Form::Compact(listpack) => listpack
                .find(member, 1)
                .map(|at| listpack.remove(at, 1))
                .is_some(),
            Form::Table(table) => table.remove(member).is_some(),
        }
    }

    /// Removes up to `count` members at random, showing each to `removed`.
    pub fn pop_random(&mut self, count: usize, mut removed: impl FnMut(&[u8])) {
        let mut wanted = count.min(self.len());
        if let Form::Compact(listpack) = &mut self.0 {
            if wanted == 1 {
                let at = listpack.position_of(fastrand::usize(..listpack.len()));
                listpack.get(at).inspect(|member| removed(&member.text()));
                return listpack.remove(at, 1);
            }
            let mut unseen = listpack.len();
            return listpack.retain(|member| {
                let chosen = fastrand::usize(..unseen) < wanted;
                unseen -= 1;
                if chosen {
                    wanted -= 1;
                    removed(&member.text());
                }
                !chosen
            });
        }
        let mut member = Vec::new();
        for _ in 0..wanted {
            let Some(chosen) = self.quick_random() else {
                break;
            };
            chosen.text()[..].clone_into(&mut member);
            self.remove(&member);
            removed(&member);
        }
    }

    #[cold]
    fn convert_to_table(&mut self, room_for: usize) {
        self.0 = Form::Table(table_of(
            room_for,
            self.iter().map(|member| (member, NO_VALUE)),
        ));
    }
}

impl Default for Set {
    fn default() -> Self {
        Self(Form::Integers(Intset::new()))
    }
}

impl Collection for Set {
    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Form::Integers(intset) => intset.len(),
            Form::Compact(listpack) => listpack.len(),
            Form::Table(table) => table.len(),
        }
    }

    fn encoding(&self) -> &'static str {
        match &self.0 {
            Form::Integers(_) => "intset",
            Form::Compact(_) => "listpack",
            Form::Table(_) => "hashtable",
        }
    }

    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Integers(intset) => intset.heap_bytes(),
            Form::Compact(listpack) => listpack.heap_bytes(),
            Form::Table(table) => size_of::<Dict>() + table.heap_bytes(),
        }
    }
}
