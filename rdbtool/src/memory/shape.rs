//! The tree of prefixes worth showing, chosen from a sample before any key is counted.
//!
//! Since the tree is fixed by then, memory does not grow with the keys, and every count is exact.

use std::collections::{BTreeMap, BinaryHeap};

use super::sample::Sampled;
use super::segments::{Segment, Separators, WILDCARD, is_id, readable_part};

const MOST_NODES: usize = 3000;
const MOST_DEPTH: usize = 12;
/// More different words than this in one place are taken for names of things, such as users.
const FEW_WORDS: usize = 32;
/// Even among many, a word stays if it has this share of its parent, or this many sampled keys.
const NOTABLE_SHARE: f64 = 0.02;
const NOTABLE_KEYS: usize = 24;
const MOST_WORDS: usize = 200;

/// Node 0 is the root, and a child comes after its parent.
pub struct Shape<'a> {
    separators: &'a Separators,
    pub nodes: Vec<Node<'a>>,
}

#[derive(Default)]
pub struct Node<'a> {
    pub children: BTreeMap<Segment<'a>, usize>,
}

/// A sampled key, and what is left of its name below some node.
type Tail<'a> = (&'a Sampled, Option<&'a [u8]>);

fn weight_of(tails: &[Tail<'_>]) -> f64 {
    tails.iter().map(|(key, _)| key.weight).sum()
}

fn any_word(segment: Segment<'_>) -> Segment<'_> {
    Segment {
        word: WILDCARD,
        ..segment
    }
}

impl<'a> Shape<'a> {
    /// Opens the heaviest nodes first, for as long as there is room.
    pub fn learn(sample: &'a [Sampled], separators: &'a Separators) -> Self {
        let mut nodes = vec![Node::default()];
        let mut tails = vec![Vec::from_iter(
            sample.iter().map(|key| (key, Some(&*key.name))),
        )];
        let mut unopened = BinaryHeap::from([(0, 0, 0)]);
        while let Some((_, node, depth)) = unopened.pop() {
            let groups = divide(std::mem::take(&mut tails[node]), separators);
            if depth == MOST_DEPTH || nodes.len() + groups.len() > MOST_NODES {
                continue;
            }
            for (segment, group) in groups {
                let child = nodes.len();
                nodes[node].children.insert(segment, child);
                nodes.push(Node::default());
                unopened.push((weight_of(&group) as u64, child, depth + 1));
                tails.push(group);
            }
        }
        Self { separators, nodes }
    }

    /// The deepest node that `name` reaches.
    #[inline]
    pub fn place(&self, name: &[u8]) -> usize {
        let (mut node, mut rest) = (0, Some(readable_part(name)));
        while let Some(name) = rest {
            let (segment, after) = self.separators.split(name);
            let children = &self.nodes[node].children;
            match children
                .get(&segment)
                .or_else(|| children.get(&any_word(segment)))
            {
                Some(&child) => (node, rest) = (child, after),
                None => break,
            }
        }
        node
    }
}

/// Groups keys by their next segment, with the words that are not worth naming folded together.
fn divide<'a>(
    tails: Vec<Tail<'a>>,
    separators: &Separators,
) -> BTreeMap<Segment<'a>, Vec<Tail<'a>>> {
    let total = weight_of(&tails);
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (key, name) in tails
        .into_iter()
        .filter_map(|(key, rest)| Some((key, rest?)))
    {
        let (segment, rest) = separators.split(name);
        let segment = if is_id(segment.word) {
            any_word(segment)
        } else {
            segment
        };
        groups.entry(segment).or_default().push((key, rest));
    }
    // Whole names do not crowd out prefixes, nor the other way round.
    let is_last = |segment: &Segment<'_>| usize::from(segment.separator.is_empty());
    let mut words = [0; 2];
    let mut named: Vec<_> = (groups.iter())
        .filter(|(segment, _)| segment.word != WILDCARD)
        .map(|(segment, group)| (*segment, weight_of(group)))
        .inspect(|(segment, _)| words[is_last(segment)] += 1)
        .collect();
    named.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut kept = 0;
    for (segment, weight) in named {
        let group = &groups[&segment];
        // A key that was drawn by chance says nothing about its own word.
        let is_real = group.len() > 1 || group[0].0.is_certain;
        let is_notable = weight >= total * NOTABLE_SHARE || group.len() >= NOTABLE_KEYS;
        if is_real && (words[is_last(&segment)] <= FEW_WORDS || is_notable) && kept < MOST_WORDS {
            kept += 1;
        } else if let Some(group) = groups.remove(&segment) {
            groups.entry(any_word(segment)).or_default().extend(group);
        }
    }
    groups
}
