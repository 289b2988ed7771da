//! Turns still-encoded keys into the commands that make them, in pieces of bounded size.
//!
//! Invariant: a key gets its expiry from its last command. Were it sooner, the key could expire
//! half-way, and the commands left would bring a part of it back for good.

mod file;
mod plan;
mod restore;
mod stream;
mod survey;

use holdfast_format::number::{FloatText, IntText};
use holdfast_format::rdb::{Cause, Directive, Item, Kind, Scratch, Sink};
use holdfast_format::resp::write_command;
use holdfast_store::records::{Batch, expire_fields};

use crate::dump::{Found, Key, Stop};

pub use file::write_commands;
pub use plan::{Abilities, Plan, Way};
pub use restore::{Form, write_restore};
pub use survey::{Examples, Survey, library_name};

/// Half of the least that a server can be set to take in one command.
const STRING_PIECE_BYTES: usize = 512 << 10;

/// What to do about a key or a function library that the server already has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum OnConflict {
    /// Send nothing at all
    #[default]
    Fail,
    /// Leave the server's as it is
    Skip,
    /// Delete the server's first
    Replace,
}

pub struct Rebuilder {
    pub abilities: Abilities,
    /// Unless it is `Replace`, the caller sees to it that the keys are absent.
    pub on_conflict: OnConflict,
    /// Where every key is bound for, if not for its own database.
    pub into_db: Option<u64>,
    /// What has expired by this time is left out.
    pub now_ms: i64,
}

/// Buffers to reuse from key to key.
#[derive(Default)]
pub struct Room {
    scratch: Scratch,
    batch: Batch,
    /// Those of the batch's fields that expire.
    timed: Vec<(i64, Vec<u8>)>,
}

#[inline]
fn emit(out: &mut impl Sink, command: &[&[u8]]) {
    write_command(out.buffer(), command);
    out.relieve();
}

impl Rebuilder {
    #[inline]
    pub fn db_of(&self, key: &Key<'_, '_>) -> u64 {
        self.into_db.unwrap_or(key.db())
    }

    fn replaces(&self) -> bool {
        self.on_conflict == OnConflict::Replace
    }

    /// Writes the commands for a key or a library, less what a [`Survey`] counts as lost. The
    /// caller selects the database.
    #[inline]
    pub fn write(
        &self,
        found: Found<'_, '_>,
        room: &mut Room,
        out: &mut impl Sink,
    ) -> Result<(), Stop> {
        match found {
            Found::Key(key) => self.write_key(&key, room, out)?,
            Found::Other(Directive::Function(source)) if self.holds_library(source) => {
                let source = source.to_vec()?;
                match self.replaces() {
                    true => emit(out, &[b"FUNCTION", b"LOAD", b"REPLACE", &source]),
                    false => emit(out, &[b"FUNCTION", b"LOAD", &source]),
                }
            }
            Found::Other(_) => {}
        }
        Ok(())
    }

    fn write_key(
        &self,
        key: &Key<'_, '_>,
        room: &mut Room,
        out: &mut impl Sink,
    ) -> Result<(), Cause> {
        let (value, mut expiry) = (&key.record.value, key.expires_at());
        match (self.plan(key, room)?.way, key.kind()) {
            (Way::Expired | Way::LeftOut, _) => return Ok(()),
            (Way::Restore(_), _) => {
                write_restore(key.name, value, expiry.take(), self.replaces(), out)
            }
            (Way::Commands, Kind::String) => {
                self.write_string(key.name, value.string(&mut room.scratch)?, &mut expiry, out);
            }
            (Way::Commands, kind) => {
                if let Some(delete) = self.abilities.delete.filter(|_| self.replaces()) {
                    emit(out, &[delete.as_bytes(), key.name]);
                }
                match kind {
                    Kind::Stream => stream::write(key.name, value, &self.abilities, out)?,
                    _ => self.write_collection(key, room, out)?,
                }
            }
        }
        if let Some(at) = expiry {
            emit(out, &[b"PEXPIREAT", key.name, IntText::new(at).as_bytes()]);
        }
        Ok(())
    }

    /// Takes `expiry` if one command can do it all.
    #[inline]
    fn write_string(
        &self,
        key: &[u8],
        bytes: &[u8],
        expiry: &mut Option<i64>,
        out: &mut impl Sink,
    ) {
        let (first, rest) = bytes.split_at(bytes.len().min(STRING_PIECE_BYTES));
        let at_once = rest.is_empty() && self.abilities.set_with_expiry;
        let at = expiry.take_if(|at| at_once && *at > 0).map(IntText::new);
        match (at, self.replaces()) {
            (Some(at), true) => emit(out, &[b"SET", key, first, b"PXAT", at.as_bytes()]),
            (Some(at), false) => emit(out, &[b"SET", key, first, b"PXAT", at.as_bytes(), b"NX"]),
            (None, true) => emit(out, &[b"SET", key, first]),
            (None, false) => emit(out, &[b"SETNX", key, first]),
        }
        for piece in rest.chunks(STRING_PIECE_BYTES) {
            emit(out, &[b"APPEND", key, piece]);
        }
    }

    fn write_collection<S: Sink>(
        &self,
        key: &Key<'_, '_>,
        room: &mut Room,
        out: &mut S,
    ) -> Result<(), Cause> {
        let command: &[u8] = match key.kind() {
            Kind::List => b"RPUSH",
            Kind::Set => b"SADD",
            Kind::SortedSet => b"ZADD",
            // Before Redis 4.0, HSET takes one field.
            _ => b"HMSET",
        };
        let flush = |batch: &mut Batch, timed: &mut Vec<(i64, Vec<u8>)>, out: &mut S| {
            batch.drain_into(out.buffer(), &[command, key.name]);
            out.relieve();
            expire_fields(key.name, timed, |command| {
                emit(out, command);
                Ok(())
            })
            .map(|()| timed.clear())
        };
        let Room {
            scratch,
            batch,
            timed,
        } = room;
        let outcome = key.for_each_item(scratch, |item| {
            match item {
                Item::Single(element) => batch.push([&element.text()]),
                Item::Scored { member, score } => {
                    batch.push([FloatText::new(score).as_bytes(), &member.text()]);
                }
                Item::Field { expires_at, .. } if self.has_passed(expires_at) => {}
                Item::Field {
                    name,
                    value,
                    expires_at,
                } => {
                    batch.push([&name.text(), &value.text()]);
                    let times = expires_at.zip(self.abilities.latest_field_expiry);
                    timed.extend(times.map(|(at, latest)| (at.min(latest), name.to_vec())));
                }
            }
            match batch.is_full() {
                true => flush(batch, timed, out),
                false => Ok(()),
            }
        });
        // Even after an error, so that the room is clean for the next key.
        outcome.and(flush(batch, timed, out))
    }
}
