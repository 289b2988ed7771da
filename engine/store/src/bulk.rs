//! What the collections share for handling many elements at once.

use std::collections::HashSet;

use holdfast_format::listpack::{Element, Listpack};

use crate::{Dict, Entry, KeyHash, PREFETCH_DISTANCE};

/// Why well-encoded elements do not make a collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the elements do not come in pairs")]
    Unpaired,
    #[error("a field or member appears twice")]
    Duplicate,
}

/// Refuses repeats among `len` elements out of a canonical listpack.
pub(crate) fn check_distinct<'a>(
    len: usize,
    mut elements: impl Iterator<Item = Element<'a>> + Clone,
) -> Result<(), Malformed> {
    const FEW: usize = 32;
    let mut prints = elements.clone().map(|element| match element {
        Element::Int(value) => value as u64,
        Element::Bytes(bytes) => KeyHash::of(bytes).0,
    });
    let suspect = if len <= FEW {
        let (mut earlier, mut count) = ([0; FEW], 0);
        prints.any(|print| {
            earlier[count] = print;
            count += 1;
            earlier[..count - 1].contains(&print)
        })
    } else {
        let mut sorted = Vec::with_capacity(len);
        sorted.extend(prints);
        sorted.sort_unstable();
        sorted.windows(2).any(|pair| pair[0] == pair[1])
    };
    if suspect {
        let mut seen = HashSet::new();
        if !elements.all(|element| seen.insert(element)) {
            return Err(Malformed::Duplicate);
        }
    }
    Ok(())
}

/// Appends all of `words` at once, which spares a search and perhaps a reallocation for each. That
/// works only if the listpack is empty, no word is longer than `longest`, and every `stride`th is
/// distinct. Says whether it did.
pub(crate) fn fill_at_once(
    listpack: &mut Listpack,
    words: &[&[u8]],
    stride: usize,
    longest: usize,
) -> bool {
    let elements = words.iter().map(|&word| Element::Bytes(word));
    let fits = words.len() > stride
        && listpack.is_empty()
        && words.iter().all(|word| word.len() <= longest)
        && listpack.has_room_for(words.iter().map(|word| word.len()).sum())
        && check_distinct(words.len() / stride, elements.clone().step_by(stride)).is_ok();
    if fits {
        listpack.extend(elements);
    }
    fits
}

/// Fills a table in batches, so that each insert finds its slot already in the cache.
pub(crate) struct TableBuilder {
    table: Box<Dict>,
    batch: Vec<(KeyHash, Entry)>,
    repeated: bool,
}

impl TableBuilder {
    const BATCH: usize = 256;

    pub fn new(expected: usize) -> Self {
        Self {
            table: Box::new(Dict::with_capacity(expected)),
            batch: Vec::with_capacity(expected.min(Self::BATCH)),
            repeated: false,
        }
    }

    #[inline]
    pub fn push(&mut self, key: Element<'_>, value: Element<'_>) {
        self.push_until(key, value, None);
    }

    #[inline]
    pub fn push_until(&mut self, key: Element<'_>, value: Element<'_>, expiry: Option<i64>) {
        let key = key.text();
        self.batch.push((
            KeyHash::of(&key),
            Entry::string(&key, &value.text(), expiry),
        ));
        if self.batch.len() == Self::BATCH {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.repeated |= self.table.insert_batch(&mut self.batch).is_some();
    }

    pub fn finish(mut self) -> Result<Box<Dict>, Malformed> {
        self.flush();
        if self.repeated {
            Err(Malformed::Duplicate)
        } else {
            Ok(self.table)
        }
    }
}

/// A table of `pairs`, with room for `expected`. Of two pairs with one key, the later stays.
pub(crate) fn table_of<'a>(
    expected: usize,
    pairs: impl Iterator<Item = (Element<'a>, Element<'a>)>,
) -> Box<Dict> {
    let mut table = Box::new(Dict::with_capacity(expected));
    for (key, value) in pairs {
        table.insert(Entry::string(&key.text(), &value.text(), None));
    }
    table
}

/// Gives `keys` in order, a batch at a time, having started to fetch each batch from `table`.
pub fn with_prefetch<'k>(
    table: Option<&Dict>,
    keys: &[&'k [u8]],
) -> impl Iterator<Item = &'k [u8]> {
    keys.chunks(PREFETCH_DISTANCE).flat_map(move |batch| {
        if let Some(table) = table {
            let hashes = batch.iter().map(|key| KeyHash::of(key));
            hashes.clone().for_each(|hash| table.prefetch_slot(hash));
            hashes.for_each(|hash| table.prefetch_entry(hash));
        }
        batch.iter().copied()
    })
}
