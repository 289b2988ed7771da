//! Streams, in all five layouts.

use super::reader::Reader;
use super::{Cause, Encoding, RawString};
use crate::listpack::{Element, Iter, ListpackRef};
pub use crate::stream_id::Id;

pub const FLAG_DELETED: i64 = 1;
pub const FLAG_SAME_FIELDS: i64 = 2;
/// The seconds and the size that Redis gives a stream's idempotency records unless told otherwise.
pub const DEFAULT_IDEMPOTENCY: (u64, u64) = (100, 100);
const BAD_NODE: Cause = Cause::Invalid("stream node");

impl Id {
    fn read_lengths(reader: &mut Reader<'_>) -> Result<Self, Cause> {
        Ok(Self {
            ms: reader.length()?,
            sequence: reader.length()?,
        })
    }

    fn read_bytes(reader: &mut Reader<'_>) -> Result<Self, Cause> {
        reader.array().map(Self::from_bytes)
    }
}

/// The counters that streams have had since Redis 7.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct History {
    pub first_id: Id,
    pub max_deleted_id: Id,
    pub entries_added: u64,
}

/// The parts of a stream, in stored order. Each belongs to the latest part that can own it.
#[derive(Clone, Copy, Debug)]
pub enum Part<'a> {
    Node(Node<'a>),
    /// Old servers left some `length`s that disagree with the entries.
    Totals {
        length: u64,
        last_id: Id,
        history: Option<History>,
    },
    Group {
        name: RawString<'a>,
        last_delivered: Id,
        entries_read: Option<u64>,
    },
    Pending {
        id: Id,
        delivered_at: i64,
        deliveries: u64,
    },
    /// `active_at` is absent before Redis 7.2, and -1 for never.
    Consumer {
        name: RawString<'a>,
        seen_at: i64,
        active_at: Option<i64>,
    },
    /// A pending entry that the consumer owns.
    Owned(Id),
    /// A pending entry that `XNACK` has left with no owner.
    Released(Id),
    Idempotency {
        seconds: u64,
        max_size: u64,
    },
    Producer(RawString<'a>),
    Produced {
        message: RawString<'a>,
        id: Id,
    },
    IdempotencyTotals {
        added: u64,
        duplicates: u64,
    },
}

pub(super) fn read<'a, E: From<Cause>>(
    encoding: Encoding,
    reader: &mut Reader<'a>,
    mut visit: impl FnMut(Part<'a>) -> Result<(), E>,
) -> Result<(), E> {
    read_entries(encoding, reader, &mut visit)?;
    read_groups(encoding, reader, visit)
}

fn layout(encoding: Encoding) -> u8 {
    match encoding {
        Encoding::Stream1 => 1,
        Encoding::Stream2 => 2,
        Encoding::Stream3 => 3,
        Encoding::Stream4 => 4,
        _ => 5,
    }
}

/// Reads the nodes and the totals.
pub(super) fn read_entries<'a, E: From<Cause>>(
    encoding: Encoding,
    reader: &mut Reader<'a>,
    mut visit: impl FnMut(Part<'a>) -> Result<(), E>,
) -> Result<(), E> {
    for _ in 0..reader.length()? {
        visit(Part::Node(Node {
            master: reader.string()?,
            listpack: reader.string()?,
        }))?;
    }
    let (length, last_id) = (reader.length()?, Id::read_lengths(reader)?);
    let history = match layout(encoding) {
        1 => None,
        _ => Some(History {
            first_id: Id::read_lengths(reader)?,
            max_deleted_id: Id::read_lengths(reader)?,
            entries_added: reader.length()?,
        }),
    };
    visit(Part::Totals {
        length,
        last_id,
        history,
    })
}

/// Reads all that follows the totals.
pub(super) fn read_groups<'a, E: From<Cause>>(
    encoding: Encoding,
    reader: &mut Reader<'a>,
    mut visit: impl FnMut(Part<'a>) -> Result<(), E>,
) -> Result<(), E> {
    let layout = layout(encoding);
    for _ in 0..reader.length()? {
        read_group(layout, reader, &mut visit)?;
    }
    if layout >= 4 {
        visit(Part::Idempotency {
            seconds: reader.length()?,
            max_size: reader.length()?,
        })?;
        for _ in 0..reader.length()? {
            visit(Part::Producer(reader.string()?))?;
            for _ in 0..reader.length()? {
                visit(Part::Produced {
                    message: reader.string()?,
                    id: Id::read_lengths(reader)?,
                })?;
            }
        }
        visit(Part::IdempotencyTotals {
            added: reader.length()?,
            duplicates: reader.length()?,
        })?;
    }
    Ok(())
}

fn read_group<'a, E: From<Cause>>(
    layout: u8,
    reader: &mut Reader<'a>,
    visit: &mut impl FnMut(Part<'a>) -> Result<(), E>,
) -> Result<(), E> {
    visit(Part::Group {
        name: reader.string()?,
        last_delivered: Id::read_lengths(reader)?,
        entries_read: (layout >= 2)
            .then(|| reader.length())
            .transpose()?
            .filter(|read| *read != u64::MAX),
    })?;
    for _ in 0..reader.length()? {
        visit(Part::Pending {
            id: Id::read_bytes(reader)?,
            delivered_at: reader.i64()?,
            deliveries: reader.length()?,
        })?;
    }
    for _ in 0..reader.length()? {
        visit(Part::Consumer {
            name: reader.string()?,
            seen_at: reader.i64()?,
            active_at: (layout >= 3).then(|| reader.i64()).transpose()?,
        })?;
        for _ in 0..reader.length()? {
            visit(Part::Owned(Id::read_bytes(reader)?))?;
        }
    }
    if layout >= 5 {
        for _ in 0..reader.length()? {
            visit(Part::Released(Id::read_bytes(reader)?))?;
        }
    }
    Ok(())
}

/// A run of entries in one listpack, with IDs relative to the node's master ID.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    pub master: RawString<'a>,
    pub listpack: RawString<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub id: Id,
    /// A deleted entry keeps its place until its whole node goes.
    pub deleted: bool,
    pub fields: &'a [(Element<'a>, Element<'a>)],
}

impl Node<'_> {
    pub fn master_id(&self, buffer: &mut Vec<u8>) -> Result<Id, Cause> {
        let bytes = self
            .master
            .bytes(buffer)?
            .try_into()
            .map_err(|_| BAD_NODE)?;
        Ok(Id::from_bytes(bytes))
    }

    /// The master ID and the listpack, whose entries have not been looked at.
    pub fn open<'b>(&'b self, buffer: &'b mut Vec<u8>) -> Result<(Id, ListpackRef<'b>), Cause> {
        let master = self.master_id(buffer)?;
        Ok((master, ListpackRef::validate(self.listpack.bytes(buffer)?)?))
    }

    pub fn for_each_entry<E: From<Cause>>(
        &self,
        buffer: &mut Vec<u8>,
        visit: impl FnMut(Entry<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (master, listpack) = self.open(buffer)?;
        for_each_entry(master, listpack, visit)
    }
}

/// Goes through the listpack of a node, checking its layout.
pub fn for_each_entry<E: From<Cause>>(
    master: Id,
    listpack: ListpackRef<'_>,
    mut visit: impl FnMut(Entry<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let items = &mut listpack.iter();
    let stated = [next_int(items)?, next_int(items)?];
    let master_fields = (0..next_count(items)?)
        .map(|_| next(items))
        .collect::<Result<Vec<_>, _>>()?;
    if next_int(items)? != 0 {
        return Err(BAD_NODE.into());
    }
    let (mut fields, mut found) = (Vec::new(), [0, 0]);
    while let Some(flags) = items.next() {
        let flags = flags.as_int().ok_or(BAD_NODE)?;
        let id = Id {
            ms: master.ms.wrapping_add_signed(next_int(items)?),
            sequence: master.sequence.wrapping_add_signed(next_int(items)?),
        };
        fields.clear();
        let items_used = if flags & FLAG_SAME_FIELDS != 0 {
            for name in &master_fields {
                fields.push((*name, next(items)?));
            }
            3 + fields.len()
        } else {
            for _ in 0..next_count(items)? {
                fields.push((next(items)?, next(items)?));
            }
            4 + 2 * fields.len()
        };
        if next_count(items)? != items_used {
            return Err(BAD_NODE.into());
        }
        let deleted = flags & FLAG_DELETED != 0;
        found[usize::from(deleted)] += 1;
        visit(Entry {
            id,
            deleted,
            fields: &fields,
        })?;
    }
    if found == stated {
        Ok(())
    } else {
        Err(BAD_NODE.into())
    }
}

fn next<'a>(items: &mut Iter<'a>) -> Result<Element<'a>, Cause> {
    items.next().ok_or(BAD_NODE)
}

fn next_int(items: &mut Iter<'_>) -> Result<i64, Cause> {
    next(items)?.as_int().ok_or(BAD_NODE)
}

fn next_count(items: &mut Iter<'_>) -> Result<usize, Cause> {
    usize::try_from(next_int(items)?).map_err(|_| BAD_NODE)
}
