//! Turns each selected key into bytes, on every core, and hands them on in file order.
//!
//! Invariant: memory does not grow with the file or with a collection. A large value is left until
//! its turn has come, and then rendered straight to the consumer.

use std::io::{self, Write};

use holdfast_durable::snapshot::scan::Scanned;
use holdfast_format::rdb::{Attributes, Cause, Sink};

use super::{Found, Key, Selected, Stop};
use crate::Failure;

/// A value of this size is streamed, and so is all that follows this much output in one batch.
const LARGE_VALUE_BYTES: u64 = 1 << 20;
const FULL_BATCH_BYTES: usize = 6 << 20;
const PIECE_BYTES: usize = 256 << 10;

/// Some output, for keys of one database or for one record that is not a key.
pub struct Rendered<'b> {
    pub db: Option<u64>,
    pub bytes: &'b [u8],
    /// False for each piece of a key that is too large to come at once.
    pub is_whole: bool,
}

type Consumer<'c> = &'c mut (dyn FnMut(Rendered<'_>) -> Result<(), Failure> + Send);

/// Where a renderer writes. It appends to `buffer`, and calls `relieve` after each element.
pub struct Spill<'s> {
    pub buffer: &'s mut Vec<u8>,
    outlet: Option<Outlet<'s>>,
}

struct Outlet<'s> {
    consume: Consumer<'s>,
    db: u64,
    has_spilled: bool,
    /// After a failure, the rest of the value is rendered to nowhere.
    outcome: Result<(), Failure>,
}

impl<'s> Spill<'s> {
    /// One that keeps everything in `buffer`.
    pub fn in_memory(buffer: &'s mut Vec<u8>) -> Self {
        let outlet = None;
        Self { buffer, outlet }
    }

    #[cold]
    fn spill(&mut self, is_last: bool) {
        if let Some(outlet) = &mut self.outlet {
            if outlet.outcome.is_ok() {
                outlet.outcome = (outlet.consume)(Rendered {
                    db: Some(outlet.db),
                    bytes: self.buffer,
                    is_whole: is_last && !outlet.has_spilled,
                });
            }
            outlet.has_spilled = true;
            self.buffer.clear();
        }
    }
}

impl Sink for Spill<'_> {
    #[inline]
    fn buffer(&mut self) -> &mut Vec<u8> {
        self.buffer
    }

    #[inline]
    fn relieve(&mut self) {
        if self.outlet.is_some() && self.buffer.len() >= PIECE_BYTES {
            self.spill(false);
        }
    }
}

impl Write for Spill<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE_BYTES)];
        self.buffer.extend_from_slice(piece);
        self.relieve();
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Piece {
    Ready(Option<u64>, Vec<u8>),
    Left {
        offset: usize,
        db: u64,
        attributes: Attributes,
    },
}

#[derive(Default)]
struct Batch {
    pieces: Vec<Piece>,
    bytes: usize,
}

impl Batch {
    #[inline]
    fn buffer_for(&mut self, db: Option<u64>) -> &mut Vec<u8> {
        if !matches!(self.pieces.last(), Some(Piece::Ready(last @ Some(_), _)) if *last == db) {
            self.pieces.push(Piece::Ready(db, Vec::new()));
        }
        match self.pieces.last_mut() {
            Some(Piece::Ready(_, buffer)) => buffer,
            _ => unreachable!("one has just been added"),
        }
    }
}

impl Selected<'_> {
    /// Like [`Self::fold`], where a batch is the bytes that `render` writes. `consume` is never
    /// given none.
    pub fn render<Room: Default + Send>(
        &self,
        render: impl Fn(Found<'_, '_>, &mut Room, &mut Spill<'_>) -> Result<(), Stop> + Sync,
        mut consume: impl FnMut(Rendered<'_>) -> Result<(), Failure> + Send,
    ) -> Result<Scanned, Failure> {
        let mut consume = |rendered: Rendered<'_>| match rendered.bytes {
            [] => Ok(()),
            _ => consume(rendered),
        };
        let (mut room, mut name, mut buffer) = (Room::default(), Vec::new(), Vec::new());
        let mut stream = |consume: Consumer<'_>, offset, db, attributes| {
            let mut record = (self.record_at(offset, db)).expect("a worker has read this record");
            record.attributes = attributes;
            let mut spill = Spill {
                buffer: &mut buffer,
                outlet: Some(Outlet {
                    consume,
                    db,
                    has_spilled: false,
                    outcome: Ok(()),
                }),
            };
            let expiry = self.selection.expiry;
            (record.key.bytes(&mut name).map_err(Stop::from))
                .map(|name| {
                    Found::Key(Key {
                        name,
                        record,
                        expiry,
                    })
                })
                .and_then(|key| render(key, &mut room, &mut spill))
                .map_err(|stop| self.failure(record.error(stop)))?;
            spill.spill(true);
            spill.outlet.map_or(Ok(()), |outlet| outlet.outcome)
        };
        self.fold(
            |found, room: &mut Room, batch: &mut Batch| {
                let db = match found {
                    Found::Key(key) if must_wait(&key, batch)? => {
                        batch.pieces.push(Piece::Left {
                            offset: key.record.offset,
                            db: key.db(),
                            attributes: key.record.attributes,
                        });
                        return Ok(());
                    }
                    Found::Key(key) => Some(key.db()),
                    Found::Other(_) => None,
                };
                let buffer = batch.buffer_for(db);
                let before = buffer.len();
                let outlet = None;
                render(found, room, &mut Spill { buffer, outlet })?;
                let added = buffer.len() - before;
                batch.bytes += added;
                Ok(())
            },
            |batch| {
                batch.pieces.into_iter().try_for_each(|piece| match piece {
                    Piece::Ready(db, bytes) => consume(Rendered {
                        db,
                        bytes: &bytes,
                        is_whole: true,
                    }),
                    Piece::Left {
                        offset,
                        db,
                        attributes,
                    } => stream(&mut consume, offset, db, attributes),
                })
            },
        )
    }

    /// [`Self::render`] to a writer.
    pub fn render_to<Room: Default + Send>(
        &self,
        out: &mut (dyn Write + Send),
        render: impl Fn(Found<'_, '_>, &mut Room, &mut Spill<'_>) -> Result<(), Stop> + Sync,
    ) -> Result<Scanned, Failure> {
        self.render(render, |rendered| Ok(out.write_all(rendered.bytes)?))
    }
}

#[inline]
fn must_wait(key: &Key<'_, '_>, batch: &Batch) -> Result<bool, Cause> {
    Ok(batch.bytes >= FULL_BATCH_BYTES || key.size()? >= LARGE_VALUE_BYTES)
}
