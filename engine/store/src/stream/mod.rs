//! Streams: entries in order of ID, and the consumer groups that read them.
//!
//! Unlike the other collections, a stream with no entries is still a key.

mod footprint;
mod group;
mod messages;
mod node;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

pub use holdfast_format::stream_id::Id;

pub(crate) use self::footprint::footprint;
pub use self::group::{Consumer, ConsumerId, Group, Pending};
pub use self::messages::{Counters, Keep, Messages};
pub use self::node::Message;
use crate::{Collection, Store};

/// Set once any stream has held a node that is not portable, so that a store need not be searched
/// for one until then.
static UNPORTABLE_SEEN: AtomicBool = AtomicBool::new(false);

/// Counters stop here, the most that a command can state.
pub const MAX_COUNT: u64 = i64::MAX as u64;

pub type Groups = BTreeMap<Box<[u8]>, Group>;

#[derive(Clone, Default)]
pub struct Stream(Box<(Messages, Groups)>);

impl Stream {
    #[inline]
    pub fn messages(&self) -> &Messages {
        &self.0.0
    }

    #[inline]
    pub fn groups(&self) -> &Groups {
        &self.0.1
    }

    #[inline]
    pub fn parts_mut(&mut self) -> (&mut Messages, &mut Groups) {
        (&mut self.0.0, &mut self.0.1)
    }

    /// Whether every server can read its nodes. See `ListpackRef::is_portable`.
    pub fn is_portable(&self) -> bool {
        (self.messages().nodes()).all(|(_, listpack)| listpack.is_portable())
    }
}

impl Store {
    /// Whether every stock server can read every stream from an RDB.
    pub fn streams_are_portable(&self) -> bool {
        let entries = self.dicts().iter().flat_map(|dict| dict.iter());
        !UNPORTABLE_SEEN.load(Ordering::Relaxed)
            || entries
                .filter_map(|entry| entry.get())
                .all(Stream::is_portable)
    }
}

#[inline]
fn note_portability(portable: bool) {
    if !portable {
        UNPORTABLE_SEEN.store(true, Ordering::Relaxed);
    }
}

impl Collection for Stream {
    fn len(&self) -> usize {
        self.messages().len()
    }

    fn encoding(&self) -> &'static str {
        "stream"
    }

    fn heap_bytes(&self) -> usize {
        let groups = estimate(self.groups().iter(), |(name, group)| {
            size_of::<(Box<[u8]>, Group)>() + name.len() + group.heap_bytes()
        });
        size_of::<(Messages, Groups)>() + self.messages().heap_bytes() + groups
    }
}

/// The total size of `items`, judged by the first few.
fn estimate<T>(items: impl ExactSizeIterator<Item = T>, size: impl Fn(T) -> usize) -> usize {
    const SAMPLE: usize = 16;
    let count = items.len();
    items.take(SAMPLE).map(size).sum::<usize>() * count / count.clamp(1, SAMPLE)
}
