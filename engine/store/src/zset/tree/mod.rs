//! A counted B+tree of (score, member) items: ordered like a sorted set, and addressable by rank.
//!
//! Invariants: all leaves are at one depth; every node but the root is at least a third full; a
//! branch has at least two children; and each child is labelled with its exact count and its exact
//! first item. So once an item has been removed, no copy of its member remains anywhere.
//!
//! Tested by `edits_agree_with_a_sorted_vector`.

mod node;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::mem;
use std::ops::Range;

use self::node::{BRANCH_CAPACITY, Child, Children, Items, LEAF_CAPACITY, Node};
use crate::footprint::{allocation, branches_over};

/// A handle on a member's bytes. Within one tree, handles are equal exactly when their bytes are.
pub trait Member: Copy + Eq {
    fn bytes(&self) -> &[u8];

    /// A hint that the bytes will be read soon.
    fn prefetch(&self) {}
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Item<M> {
    /// Never NaN or -0.
    pub score: f64,
    pub member: M,
}

impl<M: Member> Item<M> {
    #[inline]
    fn order(&self, other: &Self) -> Ordering {
        let by_member = || self.member.bytes().cmp(other.member.bytes());
        self.score.total_cmp(&other.score).then_with(by_member)
    }
}

pub struct Tree<M> {
    root: Box<Node<M>>,
    len: usize,
}

impl<M> Default for Tree<M> {
    fn default() -> Self {
        Self {
            root: Box::new(Node::Leaf(Items::new())),
            len: 0,
        }
    }
}

impl<M: Member> Tree<M> {
    /// Builds full nodes from distinct members, in linear time if they are in order or in reverse.
    pub fn from_items(mut items: Vec<Item<M>>) -> Self {
        items.sort_by(Item::order);
        let len = items.len();
        let mut level = pack::<_, _, LEAF_CAPACITY>(items, Node::Leaf);
        while level.len() > 1 {
            level = pack::<_, _, BRANCH_CAPACITY>(level, Node::Branch);
        }
        level.pop().map_or_else(Self::default, |top| Self {
            root: top.node,
            len,
        })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// What [`Self::from_items`] makes of `len` items.
    pub fn footprint(len: usize) -> usize {
        let leaves = len.div_ceil(LEAF_CAPACITY);
        (leaves + branches_over(leaves, BRANCH_CAPACITY)) * allocation(size_of::<Node<M>>())
    }

    /// An estimate that takes nodes to be four fifths full.
    pub fn heap_bytes(&self) -> usize {
        self.len.div_ceil(LEAF_CAPACITY * 4 / 5).max(1) * size_of::<Node<M>>()
    }

    /// Adds an item whose member is not in the tree.
    pub fn insert(&mut self, item: Item<M>) {
        if self.root.room() == 0 {
            self.grow_root();
        }
        self.len += 1;
        let mut node = &mut *self.root;
        loop {
            match node {
                Node::Branch(children) => {
                    let mut index = node::child_for(children, &item);
                    if children[index].node.room() == 0 {
                        node::make_room(children, index);
                        index = node::child_for(children, &item);
                    }
                    let child = &mut children[index];
                    child.count += 1;
                    if index == 0 && item.order(&child.first).is_lt() {
                        child.first = item;
                    }
                    node = &mut child.node;
                }
                Node::Leaf(items) => {
                    let tie = |member: &M| member.bytes() < item.member.bytes();
                    let index = node::count_before(items, |held| held, item.score, tie);
                    return items.insert(index, item);
                }
            }
        }
    }

    #[cold]
    fn grow_root(&mut self) {
        let old_root = mem::take(self).root;
        let only_child = Child::new(old_root);
        self.len = only_child.count;
        *self.root = Node::Branch(Children::from_iter([only_child]));
    }

    /// Removes an item that is in the tree.
    pub fn remove(&mut self, item: &Item<M>) {
        remove_under(&mut self.root, item);
        self.finish_removal(1);
    }

    /// Removes the items at `ranks`, showing them to `removed` in runs that the tree has let go of.
    pub fn remove_ranks(&mut self, ranks: Range<usize>, mut removed: impl FnMut(&[Item<M>])) {
        let mut left = ranks.len();
        let mut run = Items::new();
        while left > 0 {
            take_run_under(&mut self.root, self.len, ranks.start, left, &mut run);
            self.finish_removal(run.len());
            left -= run.len();
            run.iter().for_each(|item| item.member.prefetch());
            removed(&run);
            run.clear();
        }
    }

    fn finish_removal(&mut self, removed: usize) {
        self.len -= removed;
        if let Node::Branch(children) = &mut *self.root
            && children.len() == 1
        {
            self.root = children.remove(0).node;
        }
    }

    /// The rank of an item that is in the tree.
    pub fn rank(&self, item: &Item<M>) -> usize {
        self.descend(
            |children| node::child_for(children, item),
            |items| node::position_in(items, item),
        )
    }

    /// How many items have a score below `score`, or equal to it too if `inclusive`.
    pub fn count_below(&self, score: f64, inclusive: bool) -> usize {
        let tie = |_: &M| inclusive;
        self.descend(
            |children| node::count_before(&children[1..], |child| &child.first, score, tie),
            |items| node::count_before(items, |held| held, score, tie),
        )
    }

    /// The length of the leading run of members that pass `test`, if no later one passes.
    pub fn partition_point(&self, test: impl Fn(&[u8]) -> bool) -> usize {
        self.descend(
            |children| children[1..].partition_point(|child| test(child.first.member.bytes())),
            |items| items.partition_point(|item| test(item.member.bytes())),
        )
    }

    /// The rank at which a walk from the root ends.
    #[inline]
    fn descend(
        &self,
        pick_child: impl Fn(&[Child<M>]) -> usize,
        pick_item: impl FnOnce(&[Item<M>]) -> usize,
    ) -> usize {
        let (mut node, mut rank) = (&*self.root, 0);
        loop {
            match node {
                Node::Branch(children) => {
                    let index = pick_child(children);
                    rank += node::total(&children[..index]);
                    node = &children[index].node;
                }
                Node::Leaf(items) => return rank + pick_item(items),
            }
        }
    }

    /// The leaf that holds `rank`, and the index within it.
    #[inline]
    fn leaf_at(&self, mut rank: usize) -> (&[Item<M>], usize) {
        let (mut node, mut count) = (&*self.root, self.len);
        loop {
            match node {
                Node::Branch(children) => {
                    let index;
                    (index, rank) = node::child_at(children, count, rank);
                    (node, count) = (&children[index].node, children[index].count);
                }
                Node::Leaf(items) => return (items, rank),
            }
        }
    }

    /// The items at `ranks`, which must exist.
    #[inline]
    pub fn range(&self, ranks: Range<usize>) -> Iter<'_, M> {
        Iter {
            tree: self,
            front: [].iter(),
            unvisited: ranks,
            back: [].iter(),
        }
    }
}

/// Spreads `row` evenly over as few nodes as will hold it.
fn pack<T, M: Member, const CAPACITY: usize>(
    row: Vec<T>,
    make_node: fn(arrayvec::ArrayVec<T, CAPACITY>) -> Node<M>,
) -> Vec<Child<M>> {
    let nodes = row.len().div_ceil(CAPACITY);
    let mut row = row.into_iter();
    let fill = |nodes_left| {
        let width = row.len() / nodes_left;
        Child::new(Box::new(make_node(row.by_ref().take(width).collect())))
    };
    (1..=nodes).rev().map(fill).collect()
}

fn remove_under<M: Member>(node: &mut Node<M>, item: &Item<M>) {
    match node {
        Node::Branch(children) => {
            let index = node::child_for(children, item);
            remove_under(&mut children[index].node, item);
            node::repair(children, index, 1);
        }
        Node::Leaf(items) => {
            items.remove(node::position_in(items, item));
        }
    }
}

/// Moves up to `limit` items from `rank` on into `run`, stopping at the end of their leaf.
fn take_run_under<M: Member>(
    node: &mut Node<M>,
    count: usize,
    rank: usize,
    limit: usize,
    run: &mut Items<M>,
) {
    match node {
        Node::Branch(children) => {
            let (index, rank) = node::child_at(children, count, rank);
            let child = &mut children[index];
            take_run_under(&mut child.node, child.count, rank, limit, run);
            node::repair(children, index, run.len());
        }
        Node::Leaf(items) => run.extend(items.drain(rank..count.min(rank + limit))),
    }
}

/// Walks a range of ranks from either end. Each leaf is found afresh from the root, which costs
/// little an item and spares the nodes any links.
#[derive(Clone)]
pub struct Iter<'a, M> {
    tree: &'a Tree<M>,
    front: std::slice::Iter<'a, Item<M>>,
    unvisited: Range<usize>,
    back: std::slice::Iter<'a, Item<M>>,
}

impl<'a, M: Member> Iter<'a, M> {
    fn visit_front(&mut self) {
        let (leaf, index) = self.tree.leaf_at(self.unvisited.start);
        let run = &leaf[index..leaf.len().min(index + self.unvisited.len())];
        run.iter().for_each(|item| item.member.prefetch());
        self.unvisited.start += run.len();
        self.front = run.iter();
    }

    fn visit_back(&mut self) {
        let (leaf, index) = self.tree.leaf_at(self.unvisited.end - 1);
        let run = &leaf[(index + 1).saturating_sub(self.unvisited.len())..=index];
        run.iter().rev().for_each(|item| item.member.prefetch());
        self.unvisited.end -= run.len();
        self.back = run.iter();
    }
}

impl<'a, M: Member> Iterator for Iter<'a, M> {
    type Item = &'a Item<M>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.front.len() == 0 && !self.unvisited.is_empty() {
            self.visit_front();
        }
        self.front.next().or_else(|| self.back.next())
    }
}

impl<M: Member> DoubleEndedIterator for Iter<'_, M> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        if self.back.len() == 0 && !self.unvisited.is_empty() {
            self.visit_back();
        }
        self.back.next_back().or_else(|| self.front.next_back())
    }
}
