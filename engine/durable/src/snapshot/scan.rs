//! Reads an RDB on several threads, with the outcome that one thread would have.
//!
//! Each worker takes the next span of the file, decodes its records into a batch, and hands the
//! batch in. Batches are committed in file order. A span's end is found by skimming, or by jumping
//! as far as a chunk mark says.
//!
//! Invariant: a batch is committed only if it was decoded from the very state (offset, database,
//! pending expiry) in which the batch before it ended. So a false mark can waste work but cannot
//! change the outcome: the batches after it are dropped, and the rest of the file is skimmed.
//!
//! Tested by `false_chunk_marks_change_nothing`.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use holdfast_format::rdb::{
    self, Cause, ChunkMark, Decoder, Directive, Error, KeyRecord, Record, RunningChecksum, Version,
};

use super::{AuxField, UNPOISONED, aux_field, lz4, on_threads};

/// Small enough that a skimmed span is still in the cache when it is decoded.
const SKIMMED_SPAN_BYTES: usize = 256 << 10;
const BACKLOG_POLL: Duration = Duration::from_micros(200);

/// The part of a scan that runs in parallel. It may be shown records that are later dropped.
pub trait Decode: Sync {
    /// What a worker keeps from span to span.
    type Scratch: Default;
    type Batch: Default + Send;
    type Cause: From<Cause> + Send;

    /// How many batches may wait for a slow commit, or for a slow span before them.
    const MOST_WAITING: usize = usize::MAX;

    fn key(
        &self,
        record: &KeyRecord<'_>,
        scratch: &mut Self::Scratch,
        batch: &mut Self::Batch,
    ) -> Result<(), Self::Cause>;

    fn directive(
        &self,
        directive: &Directive<'_>,
        batch: &mut Self::Batch,
    ) -> Result<(), Self::Cause>;
}

/// An RDB, out of its LZ4 frames if it had any.
pub struct Source<'a> {
    outer: &'a [u8],
    frames: Option<lz4::Frames<'a>>,
}

/// What any scan learns.
pub struct Scanned {
    pub version: Version,
    /// The bytes of the input that the RDB takes.
    pub length: usize,
    pub checksummed: bool,
    pub aux: Vec<AuxField>,
}

impl<'a> Source<'a> {
    pub fn open(outer: &'a [u8]) -> Result<Self, Error> {
        let mut frames = lz4::is_frame(outer).then(|| lz4::Frames::new(outer));
        if let Some(frames) = &mut frames {
            // Some other archive is not unpacked in vain.
            while frames.unpack_more()?
                && (frames.plain.len() < Version::HEADER_BYTES
                    || Decoder::new(&frames.plain).is_ok())
            {}
        }
        Ok(Self { outer, frames })
    }

    pub fn is_compressed(&self) -> bool {
        self.frames.is_some()
    }

    pub fn plain(&self) -> &[u8] {
        self.frames
            .as_ref()
            .map_or(self.outer, |frames| &frames.plain)
    }

    /// Decodes every record and checks the trailer. `commit` gets each batch in order, with a
    /// decoder at its first record. `progress` follows the position in the input.
    pub fn scan<D: Decode>(
        &self,
        threads: usize,
        progress: &AtomicU64,
        decode: &D,
        mut commit: impl FnMut(D::Batch, &Decoder<'_>) -> Result<(), Error<D::Cause>> + Send,
    ) -> Result<Scanned, Error<D::Cause>> {
        let bytes = self.plain();
        let packed_length = self.frames.as_ref().map(lz4::Frames::consumed);
        let mut position = Decoder::new(bytes).map_err(Error::widen)?;
        let threads = threads.min(bytes.len().div_ceil(SKIMMED_SPAN_BYTES));
        let (mut checksum, mut summed) = (RunningChecksum::default(), 0);
        let (mut aux, mut trailer) = (Vec::new(), None);

        let mut trust_marks = true;
        let (stored, covered) = loop {
            let mut failure = None;
            let planner = Planner {
                next: Some(position.clone()),
                taken: 0,
                trust_marks,
            };
            decode_in_order(planner, threads, decode, |start, outcome| {
                if !start.agrees_with(&position) {
                    return false;
                }
                let committed = outcome.and_then(|span| {
                    commit(span.batch, &start)?;
                    aux.extend(span.aux);
                    (position, trailer) = (span.end, span.trailer);
                    let upto = trailer.map_or(position.offset(), |(_, covered)| covered);
                    checksum.update(&bytes[summed..upto]);
                    summed = upto;
                    Ok(())
                });
                let scale = packed_length.unwrap_or(bytes.len()) as u128;
                progress.store(
                    (position.offset() as u128 * scale / bytes.len() as u128) as u64,
                    Relaxed,
                );
                failure = committed.err();
                failure.is_none() && trailer.is_none()
            });
            match (failure, trailer) {
                (Some(error), _) => return Err(error),
                (None, Some(trailer)) => break trailer,
                (None, None) => trust_marks = false,
            }
        };

        let computed = checksum.value();
        if stored != 0 && stored != computed {
            let whole = Error::at(covered, Cause::Checksum { stored, computed });
            return Err(first_damaged_chunk(bytes).unwrap_or(whole).widen());
        }
        if self.is_compressed() && position.offset() < bytes.len() {
            return Err(Error::at(position.offset(), lz4::OVERFULL));
        }
        Ok(Scanned {
            version: position.version(),
            length: packed_length.unwrap_or(position.offset()),
            checksummed: stored != 0,
            aux,
        })
    }
}

/// Shares the file out.
struct Planner<'a> {
    next: Option<Decoder<'a>>,
    taken: usize,
    trust_marks: bool,
}

impl<'a> Planner<'a> {
    /// The next span's number, its start, and the offset where it is expected to end.
    fn take(&mut self) -> Option<(usize, Decoder<'a>, usize)> {
        let start = self.next.take()?;
        self.next = self.end_of_span(start.clone());
        self.taken += 1;
        Some((
            self.taken - 1,
            start,
            self.next.as_ref().map_or(usize::MAX, Decoder::offset),
        ))
    }

    /// `None` if the span runs into the last record or an error, which its worker will meet too.
    fn end_of_span(&self, mut decoder: Decoder<'a>) -> Option<Decoder<'a>> {
        let enough = decoder.offset() + SKIMMED_SPAN_BYTES;
        while decoder.offset() < enough {
            match decoder.next_record().ok()? {
                Record::Other(Directive::End { .. }) => return None,
                Record::Other(directive) if self.trust_marks => {
                    if let Some(after) =
                        ChunkMark::parse(&directive).and_then(|mark| skip_chunk(&decoder, mark))
                    {
                        decoder = after;
                    }
                }
                _ => {}
            }
        }
        Some(decoder)
    }
}

fn skip_chunk<'a>(decoder: &Decoder<'a>, mark: ChunkMark) -> Option<Decoder<'a>> {
    decoder.resume_at(decoder.offset().checked_add(mark.length)?, mark.db)
}

/// A decoded span.
struct Span<'a, B> {
    batch: B,
    aux: Vec<AuxField>,
    end: Decoder<'a>,
    /// The stored checksum and the bytes that it covers, if this span is the last.
    trailer: Option<(u64, usize)>,
}

type Outcome<'a, D> = Result<Span<'a, <D as Decode>::Batch>, Error<<D as Decode>::Cause>>;

fn decode_span<'a, D: Decode>(
    decode: &D,
    scratch: &mut D::Scratch,
    mut decoder: Decoder<'a>,
    end: usize,
) -> Outcome<'a, D> {
    let (mut batch, mut aux, mut trailer) = (D::Batch::default(), Vec::new(), None);
    while decoder.offset() < end {
        let offset = decoder.offset();
        match decoder.next_record().map_err(Error::widen)? {
            Record::Key(record) => decode
                .key(&record, scratch, &mut batch)
                .map_err(|cause| record.error(cause))?,
            Record::Other(Directive::End { checksum, covered }) => {
                trailer = Some((checksum, covered));
                break;
            }
            Record::Other(directive) => {
                aux.extend(aux_field(&directive).map_err(|cause| Error::at(offset, cause))?);
                decode
                    .directive(&directive, &mut batch)
                    .map_err(|cause| Error::at(offset, cause))?;
            }
        }
    }
    Ok(Span {
        batch,
        aux,
        end: decoder,
        trailer,
    })
}

/// Decodes the planner's spans in parallel, and shows them to `accept` in order until it declines.
fn decode_in_order<'a, D: Decode>(
    planner: Planner<'a>,
    threads: usize,
    decode: &D,
    accept: impl FnMut(Decoder<'a>, Outcome<'a, D>) -> bool + Send,
) {
    let planner = Mutex::new(planner);
    let waiting = Mutex::new(BTreeMap::new());
    let committer = Mutex::new((0, accept));
    let stopped = AtomicBool::new(false);
    // A worker that finds another committing leaves its span to that one, or to the last call below.
    let commit_what_is_ready = || {
        let Ok(mut committer) = committer.try_lock() else {
            return;
        };
        let (next, accept) = &mut *committer;
        let ready = |number| waiting.lock().expect(UNPOISONED).remove(&number);
        while !stopped.load(Relaxed)
            && let Some((start, outcome)) = ready(*next)
        {
            stopped.store(!accept(start, outcome), Relaxed);
            *next += 1;
        }
    };
    on_threads(threads, || {
        let mut scratch = D::Scratch::default();
        let take = || {
            while waiting.lock().expect(UNPOISONED).len() > D::MOST_WAITING
                && !stopped.load(Relaxed)
            {
                thread::sleep(BACKLOG_POLL);
                commit_what_is_ready();
            }
            planner.lock().expect(UNPOISONED).take()
        };
        while !stopped.load(Relaxed)
            && let Some((number, start, end)) = take()
        {
            let outcome = decode_span(decode, &mut scratch, start.clone(), end);
            waiting
                .lock()
                .expect(UNPOISONED)
                .insert(number, (start, outcome));
            commit_what_is_ready();
        }
    });
    commit_what_is_ready();
}

/// Narrows down a wrong trailer to a chunk, if the file has marks.
fn first_damaged_chunk(bytes: &[u8]) -> Option<Error> {
    let mut decoder = Decoder::new(bytes).ok()?;
    loop {
        let mark = match decoder.next_record().ok()? {
            Record::Other(Directive::End { .. }) => return None,
            Record::Other(directive) => ChunkMark::parse(&directive),
            Record::Key(_) => None,
        };
        if let Some(mark) = mark {
            let start = decoder.offset();
            decoder = skip_chunk(&decoder, mark)?;
            if rdb::checksum(&bytes[start..decoder.offset()]) != mark.checksum {
                return Some(Error::at(
                    start,
                    Cause::ChunkChecksum {
                        length: mark.length as u64,
                    },
                ));
            }
        }
    }
}
