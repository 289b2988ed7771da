//! Copies the records that the server can hold, byte for byte, and accounts for the others.

use std::hash::BuildHasher;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use foldhash::HashSet;
use foldhash::quality::RandomState;
use holdfast_format::rdb::{
    Cause, Directive, Encoder, KeyRecord, RawString, Record, Scratch, Validator, Version, resync,
};
use holdfast_store::{Store, Thresholds, records};

use super::Salvaged;
use crate::offline::{Account, DATABASES, Doubt, Loss, LossCause, Reason};
use crate::snapshot::{LoadCause, LoadOptions, RdbWriter, load_rdb};

/// The AUX fields that still hold of a file with keys missing. A replication offset does not.
const KEPT_FIELDS: [&[u8]; 4] = [b"redis-ver", b"valkey-ver", b"redis-bits", b"ctime"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Proof {
    Checksum,
    None,
    InDamagedChunk,
}

/// A record, with the opcodes that lead up to it.
pub(super) struct Found<'a> {
    pub span: Range<usize>,
    pub db_before: u64,
    pub record: Record<'a>,
    pub proof: Proof,
}

pub(super) struct Copier<'a, 'o> {
    file: &'a Path,
    bytes: &'a [u8],
    account: &'o mut Account,
    writer: Encoder<RdbWriter<&'o mut dyn Write>>,
    salvaged: Salvaged,
    /// 128 bits of hash for each key copied, which are too many to collide.
    seen: HashSet<[u64; 2]>,
    hashers: [RandomState; 2],
    /// Keys from damaged chunks go last, so that a garbled name cannot displace a sound key.
    doubtful: Vec<(KeyRecord<'a>, Range<usize>)>,
    /// Runs of neighbouring keys that were copied without proof, and the number in each.
    unvouched: Vec<(Range<usize>, u64)>,
    has_text_keys: bool,
    has_binary_keys: bool,
    /// The records other than keys that were copied, after the header.
    directives: Vec<u8>,
    room: (Validator, Scratch),
}

impl<'a, 'o> Copier<'a, 'o> {
    pub fn new(
        file: &'a Path,
        bytes: &'a [u8],
        version: Version,
        out: &'o mut dyn Write,
        account: &'o mut Account,
    ) -> io::Result<Self> {
        let mut encoder = Encoder::new(Vec::new(), false);
        encoder.header(version);
        Ok(Self {
            file,
            bytes,
            account,
            writer: Encoder::new(RdbWriter::of_version(out, version), false),
            salvaged: Salvaged {
                keys: 0,
                unvouched_keys: 0,
                damaged: false,
                length: None,
            },
            seen: HashSet::default(),
            hashers: Default::default(),
            doubtful: Vec::new(),
            unvouched: Vec::new(),
            has_text_keys: false,
            has_binary_keys: false,
            directives: encoder.sink,
            room: Default::default(),
        })
    }

    pub fn may_have_binary_keys(&self) -> bool {
        self.has_binary_keys || !self.has_text_keys
    }

    pub fn has_met_damage(&self) -> bool {
        self.salvaged.damaged
    }

    pub fn lose(&mut self, span: Range<usize>, cause: impl Into<LossCause>) -> &mut Loss {
        let loss = Loss::new(self.file, span, cause);
        self.salvaged.damaged |=
            !matches!(loss.cause, LossCause::Record(LoadCause::Unsupported(_)));
        self.account.losses.push_mut(loss)
    }

    pub fn doubt(&mut self, offset: usize, reason: Reason) {
        self.account.doubt(self.file, offset..offset, reason);
    }

    /// Copies a record or accounts for it. False if it is damaged.
    pub fn take(&mut self, found: Found<'a>) -> io::Result<bool> {
        let Found {
            span,
            record,
            proof,
            ..
        } = found;
        let (checked, key) = match record {
            Record::Key(key) => (self.check_key(&key), Some(key)),
            Record::Other(directive) => (self.check_directive(&directive, &span), None),
        };
        match (checked, key) {
            (Ok(false), _) => {}
            (Ok(true), Some(key)) if proof == Proof::InDamagedChunk => {
                self.doubtful.push((key, span))
            }
            (Ok(true), Some(key)) => self.copy_key(&key, span, proof)?,
            (Ok(true), None) => self.writer.sink.unmarked(&self.bytes[span])?,
            (Err(cause), _) => {
                let is_sound = matches!(cause, LoadCause::Unsupported(_));
                self.lose(span, cause)
                    .name(key.and_then(|key| key.key.to_vec().ok()));
                return Ok(is_sound);
            }
        }
        Ok(true)
    }

    /// Whether the server would store the key. It skips an empty collection.
    fn check_key(&mut self, record: &KeyRecord<'_>) -> Result<bool, LoadCause> {
        if record.db >= DATABASES as u64 {
            return Err(Cause::Invalid("database number").into());
        }
        let (validator, scratch) = &mut self.room;
        let key = record.key.to_vec()?;
        validator.validate(&record.value)?;
        let is_text = resync::is_text(record.key);
        self.has_text_keys |= is_text;
        self.has_binary_keys |= !is_text;
        Ok(
            records::read_entry(&key, &record.value, None, &Thresholds::default(), scratch)?
                .is_some(),
        )
    }

    /// Whether the record is to be copied. The loader itself is asked about those that hold data.
    fn check_directive(
        &mut self,
        directive: &Directive<'_>,
        span: &Range<usize>,
    ) -> Result<bool, LoadCause> {
        // An expiry in front of such a record would pass to whichever key is copied next.
        let is_bare = resync::is_bare(&self.bytes[span.clone()]);
        match directive {
            Directive::Aux { name, value } => {
                let is_kept = KEPT_FIELDS
                    .iter()
                    .any(|kept| *name == RawString::Plain(kept));
                Ok(is_kept && is_bare && resync::is_text(*value))
            }
            Directive::Select(_)
            | Directive::SizeHint { .. }
            | Directive::SlotSizes { .. }
            | Directive::End { .. } => Ok(false),
            Directive::Function(_) if !is_bare => Err(Cause::Invalid("function library").into()),
            Directive::Function(_)
            | Directive::ModuleAux(_)
            | Directive::KeyMetadata(_)
            | Directive::SlotImport(_) => {
                let record = &self.bytes[span.clone()];
                let mut trial = Encoder::new([&self.directives, record].concat(), false);
                trial.end();
                trial.sink.extend([0; 8]);
                let options = LoadOptions {
                    drop_expired_before: None,
                    threads: 1,
                };
                load_rdb(
                    &trial.sink,
                    &mut Store::new(1),
                    &options,
                    &AtomicU64::new(0),
                )
                .map_err(|error| error.cause)?;
                self.directives.extend(record);
                Ok(true)
            }
        }
    }

    fn copy_key(
        &mut self,
        record: &KeyRecord<'_>,
        span: Range<usize>,
        proof: Proof,
    ) -> io::Result<()> {
        let key = record.key.to_vec().unwrap_or_default();
        let hash = self
            .hashers
            .each_ref()
            .map(|hasher| hasher.hash_one((record.db, &key)));
        if !self.seen.insert(hash) {
            self.lose(span, LoadCause::from(Cause::DuplicateKey))
                .name([key]);
            return Ok(());
        }
        self.salvaged.keys += 1;
        if proof != Proof::Checksum {
            self.salvaged.unvouched_keys += 1;
            match self.unvouched.last_mut() {
                Some((run, keys)) if run.end == span.start => {
                    (run.end, *keys) = (span.end, *keys + 1)
                }
                _ => self.unvouched.push((span.clone(), 1)),
            }
        }
        self.writer.sink.select(record.db);
        self.writer.attributes(&record.attributes);
        self.writer.encoded(&self.bytes[record.offset..span.end]);
        self.writer.sink.end_key()
    }

    pub fn finish(mut self, length: Option<usize>) -> io::Result<Salvaged> {
        for (record, span) in std::mem::take(&mut self.doubtful) {
            self.copy_key(&record, span, Proof::InDamagedChunk)?;
        }
        self.unvouched.sort_by_key(|(span, _)| span.start);
        self.account
            .doubts
            .extend(self.unvouched.into_iter().map(|(span, keys)| Doubt {
                file: self.file.to_owned(),
                span,
                reason: Reason::UnvouchedKeys(keys),
            }));
        self.writer.sink.finish()?;
        Ok(Salvaged {
            length,
            ..self.salvaged
        })
    }
}
