//! Goes through a damaged RDB record by record, and finds its feet again after each fault.
//!
//! Damage is often noticed only a record or two after it starts: a wrong length still gives a
//! value, and noise can read as a record. So records that no checksum vouches for wait in a short
//! queue, from which a fault takes back those that it may have touched.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use holdfast_format::rdb::{
    self, Cause, ChunkMark, Decoder, Directive, RawString, Record, Version, resync,
};

use super::Salvaged;
use super::copy::{Copier, Found, Proof};
use crate::offline::{LossCause, Reach, Reason};
use crate::snapshot::LoadCause;

const WAITING_RECORDS: usize = 8;
/// Two empty keys in a row, which only a run of zeros gives.
const ZEROS: [u8; 6] = [0; 6];

/// The marked chunk that is being read.
#[derive(Clone, Copy, Default)]
struct Chunk {
    end: usize,
    is_intact: bool,
}

/// What says that the selected database is the right one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Witness {
    /// Damage may have hidden a switch.
    None,
    /// The record that selected it.
    Switch,
    /// That, and a chunk's mark.
    Both,
}

/// What a step leads to.
enum Next {
    Record,
    /// The RDB's length, if its end was reached.
    Stop(Option<usize>),
}

pub(super) struct Walk<'a, 'o> {
    bytes: &'a [u8],
    decoder: Decoder<'a>,
    reach: Reach,
    copier: Copier<'a, 'o>,
    /// Whether the checksum of the whole file holds.
    is_intact: bool,
    chunk: Chunk,
    witness: Witness,
    waiting: VecDeque<Found<'a>>,
}

impl<'a, 'o> Walk<'a, 'o> {
    pub fn new(bytes: &'a [u8], version: Version, reach: Reach, copier: Copier<'a, 'o>) -> Self {
        let decoder = Decoder::assuming(bytes, version);
        Self {
            bytes,
            is_intact: is_intact(bytes, decoder.clone()),
            decoder,
            reach,
            copier,
            chunk: Chunk::default(),
            witness: Witness::None,
            waiting: VecDeque::new(),
        }
    }

    pub fn run(mut self, progress: &AtomicU64) -> io::Result<Salvaged> {
        loop {
            progress.store(self.decoder.offset() as u64, Relaxed);
            if let Next::Stop(length) = self.step()? {
                self.release(0)?;
                return self.copier.finish(length);
            }
        }
    }

    fn step(&mut self) -> io::Result<Next> {
        let (start, db_before) = (self.decoder.offset(), self.decoder.db());
        let record = match self.decoder.next_record() {
            Ok(record) => record,
            Err(error) => return self.fault(start, db_before, error.cause),
        };
        let end = self.decoder.offset();
        // A chunk that has lost bytes, or whose stated length is wrong, ends early.
        if !self.chunk.is_intact && resync::opens_a_database(&self.bytes[start..]) {
            self.chunk = Chunk::default();
        }
        let is_in_chunk = start < self.chunk.end;
        let proof = match (is_in_chunk, self.chunk.is_intact) {
            _ if self.is_intact => Proof::Checksum,
            (true, true) => Proof::Checksum,
            (true, false) => Proof::InDamagedChunk,
            (false, _) => Proof::None,
        };
        match record {
            _ if is_in_chunk && end > self.chunk.end => {
                return self.fault(start, db_before, Cause::Invalid("length"));
            }
            Record::Key(key)
                if proof != Proof::Checksum && self.bytes[key.offset..].starts_with(&ZEROS) =>
            {
                return self.fault(start, db_before, Cause::Invalid("run of zeros"));
            }
            Record::Other(Directive::End { checksum, covered }) => {
                return self.end(start, checksum, covered);
            }
            // A chunk holds nothing but keys, and what is attached to them.
            Record::Other(Directive::KeyMetadata(_)) => {}
            Record::Other(aux) if is_in_chunk && ChunkMark::parse(&aux).is_none() => {
                return self.fault(start, db_before, Cause::Invalid("record"));
            }
            Record::Other(Directive::Select(_)) => self.witness = Witness::Switch,
            Record::Other(aux) if !self.is_intact => {
                if let Some(mark) = ChunkMark::parse(&aux) {
                    return self.enter_chunk(mark);
                }
            }
            _ => {}
        }
        let span = start..end;
        self.waiting.push_back(Found {
            span,
            db_before,
            record,
            proof,
        });
        self.release(if proof == Proof::Checksum {
            0
        } else {
            WAITING_RECORDS
        })
    }

    /// Passes on all but the last `keep` waiting records.
    fn release(&mut self, keep: usize) -> io::Result<Next> {
        while self.waiting.len() > keep
            && let Some(found) = self.waiting.pop_front()
        {
            let end = found.span.end;
            if !self.copier.take(found)? && self.reach == Reach::FirstDamage {
                self.waiting.clear();
                self.copier
                    .lose(end..self.bytes.len(), LossCause::AfterDamage);
                return Ok(Next::Stop(None));
            }
        }
        Ok(Next::Record)
    }

    fn enter_chunk(&mut self, mark: ChunkMark) -> io::Result<Next> {
        let next = self.release(0)?;
        if let Next::Stop(_) = next {
            return Ok(next);
        }
        let start = self.decoder.offset();
        let end = start.saturating_add(mark.length);
        let is_intact = self
            .bytes
            .get(start..end)
            .map(|chunk| rdb::checksum(chunk) == mark.checksum);
        // Where the file ends within the chunk, the last record will say so.
        if is_intact == Some(false) {
            let cause = LoadCause::from(Cause::ChunkChecksum {
                length: mark.length as u64,
            });
            if self.reach == Reach::FirstDamage {
                self.copier.lose(start..self.bytes.len(), cause);
                return Ok(Next::Stop(None));
            }
            self.copier.lose(start..start, cause);
        }
        self.chunk = Chunk {
            end,
            is_intact: is_intact == Some(true),
        };

        // No checksum covers a mark's database, so it must agree with what came before.
        if mark.db == self.decoder.db() {
            self.witness = Witness::Both;
        } else {
            let db = match self.witness {
                Witness::Both => self.decoder.db(),
                _ => mark.db,
            };
            self.chunk.is_intact &= self.witness != Witness::Switch;
            self.copier.doubt(start, Reason::Database(db));
            self.resume_at(start, db);
        }
        Ok(Next::Record)
    }

    fn end(&mut self, start: usize, stored: u64, covered: usize) -> io::Result<Next> {
        let (end, db) = (self.decoder.offset(), self.decoder.db());
        if !self.is_intact
            && !resync::may_follow_the_end(&self.bytes[end..])
            && self.next_start(start + 1).is_some()
        {
            return self.fault(start, db, Cause::Invalid("end of file"));
        }
        let next = self.release(0)?;
        if !self.is_intact && stored != 0 && !self.copier.has_met_damage() {
            let computed = rdb::checksum(&self.bytes[..covered]);
            self.copier.lose(
                covered..covered,
                LoadCause::from(Cause::Checksum { stored, computed }),
            );
        }
        Ok(if let Next::Stop(_) = next {
            next
        } else {
            Next::Stop(Some(end))
        })
    }

    /// No record can be read at `at`, where `db` was selected.
    fn fault(&mut self, at: usize, mut db: u64, cause: Cause) -> io::Result<Next> {
        let (mut from, mut keys) = (at, Vec::from_iter(self.text_key_at(at)));
        let is_cut = cause == Cause::Truncated && self.next_start(at + 1).is_none();
        while !is_cut && let Some(last) = self.waiting.back() {
            let ends_well = if self.bytes[from..].starts_with(&ZEROS) {
                self.bytes[from - 1] != 0
            } else {
                self.text_key_at(from).is_some()
            };
            let (start, is_believable) = (last.span.start, self.is_believable(last));
            if is_believable && (ends_well || matches!(last.record, Record::Other(_))) {
                break;
            }
            (from, db) = (start, last.db_before);
            keys.extend(self.text_key_at(from));
            self.waiting.pop_back();
            if is_believable {
                break;
            }
        }
        if let stop @ Next::Stop(_) = self.release(0)? {
            return Ok(stop);
        }

        let resume = match self.reach {
            Reach::PastDamage if !is_cut => self.next_start(from + 1),
            _ => None,
        };
        let span = from..resume.unwrap_or(self.bytes.len());
        self.copier.lose(span, LoadCause::from(cause)).name(keys);
        let Some(resume) = resume else {
            return Ok(Next::Stop(None));
        };
        self.resume_at(resume, db);
        self.witness = Witness::None;
        if resume >= self.chunk.end
            && let Ok(Record::Key(_)) = self.decoder.clone().next_record()
        {
            self.copier.doubt(resume, Reason::Database(db));
        }
        Ok(Next::Record)
    }

    fn resume_at(&mut self, offset: usize, db: u64) {
        self.decoder = (self.decoder.resume_at(offset, db)).expect("the offset is in the file");
    }

    fn next_start(&self, from: usize) -> Option<usize> {
        resync::next_start(
            self.bytes,
            &self.decoder,
            from,
            self.copier.may_have_binary_keys(),
        )
    }

    fn text_key_at(&self, offset: usize) -> Option<Vec<u8>> {
        let (_, key) = resync::opening(&self.bytes[offset..])?;
        let is_legible = !matches!(key, RawString::Int(_)) && resync::is_text(key);
        is_legible.then(|| key.to_vec().ok())?
    }

    /// Whether a record next to damage looks like one that a server wrote.
    fn is_believable(&self, found: &Found<'_>) -> bool {
        match found.record {
            Record::Key(key) => resync::is_text(key.key) || self.copier.may_have_binary_keys(),
            Record::Other(Directive::Aux { name, .. }) => resync::is_text(name),
            Record::Other(Directive::Function(source)) => source
                .to_vec()
                .is_ok_and(|source| source.starts_with(b"#!")),
            Record::Other(Directive::Select(_)) => {
                resync::opens_a_database(&self.bytes[found.span.start..])
                    || !self.decoder.version().has_aux()
            }
            Record::Other(_) => false,
        }
    }
}

/// Whether the records lead to a trailer that matches.
fn is_intact(bytes: &[u8], mut decoder: Decoder<'_>) -> bool {
    loop {
        match decoder.next_record() {
            Ok(Record::Other(Directive::End { checksum, covered })) => {
                return checksum != 0 && checksum == rdb::checksum(&bytes[..covered]);
            }
            Ok(_) => {}
            Err(_) => return false,
        }
    }
}
