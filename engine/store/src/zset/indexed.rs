//! The large encoding: a hash index from member to score, and a tree of the same pairs in order.
//!
//! A member's bytes exist once, in the index's entry. The tree holds the entry's address.
//!
//! Invariant: every `Handle` is the address of a live entry that its holder also owns. It holds
//! because only this module makes handles or changes an index; an entry here is only ever
//! overwritten with eight bytes and no expiry, which leaves it in place; an entry is freed only
//! after the tree has let go of it; and handles leave this module only as borrowed bytes.
//!
//! Tested by `behaves_like_a_sorted_vector`.

#![allow(unsafe_code)]

use std::ops::Range;

use super::tree::{self, Item, Member, Tree};
use super::{Change, SortedSetError, settle};
use crate::footprint::allocation;
use crate::{Address, Dict, Entry, KeyHash};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Handle(Address);

impl Member for Handle {
    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: the module's invariant.
        unsafe { self.0.key() }
    }

    #[inline]
    fn prefetch(&self) {
        self.0.prefetch();
    }
}

#[inline]
pub fn entry_for(member: &[u8], score: f64) -> Entry {
    Entry::string(member, &score.to_ne_bytes(), None)
}

#[inline]
pub fn score_of(entry: &Entry) -> f64 {
    let bytes = entry.as_string().and_then(|bytes| bytes.try_into().ok());
    f64::from_ne_bytes(bytes.expect("an index holds only scores"))
}

#[inline]
fn item_of(entry: &Entry) -> Item<Handle> {
    Item {
        score: score_of(entry),
        member: Handle(entry.address()),
    }
}

pub struct Indexed {
    index: Dict,
    tree: Tree<Handle>,
}

/// What a loaded set of `len` members takes, without their entries.
pub fn indexed_footprint(len: usize) -> usize {
    allocation(size_of::<Indexed>()) + Dict::footprint(len) + Tree::<Handle>::footprint(len)
}

impl Indexed {
    /// Orders a table of entries that [`entry_for`] made.
    pub fn from_index(index: Dict) -> Self {
        let mut items = Vec::with_capacity(index.len());
        index.iter().for_each(|entry| items.push(item_of(entry)));
        let tree = Tree::from_items(items);
        Self { index, tree }
    }

    #[inline]
    pub fn index(&self) -> &Dict {
        &self.index
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.tree.len()
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.index.heap_bytes() + self.tree.heap_bytes()
    }

    #[inline]
    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        let item = item_of(self.index.get(member)?);
        Some((self.tree.rank(&item), item.score))
    }

    #[inline]
    pub fn count_below(&self, score: f64, inclusive: bool) -> usize {
        self.tree.count_below(score, inclusive)
    }

    #[inline]
    pub fn partition_point(&self, test: impl Fn(&[u8]) -> bool) -> usize {
        self.tree.partition_point(test)
    }

    #[inline]
    pub fn range(&self, ranks: Range<usize>) -> Iter<'_> {
        Iter(self.tree.range(ranks))
    }

    #[inline]
    pub fn update(
        &mut self,
        member: &[u8],
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> Change {
        let mut spot = self.index.spot(member);
        let held = spot.entry().map(item_of);
        let Some(score) = settle(held.map(|item| item.score), decide) else {
            return Change::Nothing;
        };
        let Some(held) = held else {
            let entry = entry_for(member, score);
            self.tree.insert(item_of(&entry));
            spot.put(entry);
            return Change::Added;
        };
        let moved = spot.put_string(member, &score.to_ne_bytes(), None);
        assert!(moved.is_none(), "a score is overwritten in place");
        self.tree.remove(&held);
        self.tree.insert(Item { score, ..held });
        Change::Rescored
    }

    #[inline]
    pub fn remove(&mut self, member: &[u8]) -> bool {
        let removed = self.index.remove(member);
        (removed.inspect(|entry| self.tree.remove(&item_of(entry)))).is_some()
    }

    pub fn remove_ranks(&mut self, ranks: Range<usize>) {
        self.tree.remove_ranks(ranks, |run| {
            if run.len() > 1 {
                self.index
                    .prefetch(run.iter().map(|item| item.member.bytes()));
            }
            for item in run {
                // The key is borrowed from the entry, which `remove` returns rather than frees.
                self.index.remove(item.member.bytes());
            }
        });
    }
}

impl Clone for Indexed {
    fn clone(&self) -> Self {
        let mut copy = Loader::with_capacity(self.len());
        (self.range(0..self.len())).for_each(|(member, score)| copy.push(member, score));
        copy.finish().expect("members are distinct")
    }
}

#[derive(Clone)]
pub struct Iter<'a>(tree::Iter<'a, Handle>);

impl<'a> Iterator for Iter<'a> {
    type Item = (&'a [u8], f64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|item| (item.member.bytes(), item.score))
    }
}

impl DoubleEndedIterator for Iter<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        (self.0.next_back()).map(|item| (item.member.bytes(), item.score))
    }
}

/// Collects pairs in the order given, so that sorted input needs no sorting.
pub struct Loader {
    index: Dict,
    unindexed: Vec<(KeyHash, Entry)>,
    /// A repeated member frees entries, so it ends the list and every handle in it.
    items: Result<Vec<Item<Handle>>, SortedSetError>,
}

impl Loader {
    const BATCH: usize = 512;

    pub fn with_capacity(len: usize) -> Self {
        Self {
            index: Dict::with_capacity(len),
            unindexed: Vec::with_capacity(len.min(Self::BATCH)),
            items: Ok(Vec::with_capacity(len)),
        }
    }

    #[inline]
    pub fn push(&mut self, member: &[u8], score: f64) {
        let Ok(items) = &mut self.items else { return };
        let entry = entry_for(member, score);
        items.push(item_of(&entry));
        self.unindexed.push((KeyHash::of(member), entry));
        if self.unindexed.len() == Self::BATCH {
            self.index_batch();
        }
    }

    fn index_batch(&mut self) {
        if self.index.insert_batch(&mut self.unindexed).is_some() {
            self.items = Err(SortedSetError::RepeatedMember);
        }
    }

    pub fn finish(mut self) -> Result<Indexed, SortedSetError> {
        self.index_batch();
        Ok(Indexed {
            tree: Tree::from_items(self.items?),
            index: self.index,
        })
    }
}
