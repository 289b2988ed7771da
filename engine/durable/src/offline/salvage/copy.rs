//! Copies the records that are sound and wanted, byte for byte, and accounts for the others.

use std::hash::BuildHasher;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use foldhash::HashSet;
use foldhash::quality::RandomState;
use holdfast_format::rdb::{
    Cause, Decoder, Dialect, Directive, Encoder, Family, KeyRecord, Kind, RawString, Record,
    Scratch, Target, Transcoder, Validator, Version, resync,
};
use holdfast_store::{Store, Thresholds, records};

use super::{Choice, Salvaged};
use crate::offline::{Account, DATABASES, Doubt, Loss, LossCause, Reason};
use crate::snapshot::{LoadCause, LoadOptions, RdbWriter, load_rdb};

/// The AUX fields that still hold of a file with keys missing. A replication offset does not.
const KEPT_FIELDS: [&[u8]; 4] = [b"redis-ver", b"valkey-ver", b"redis-bits", b"ctime"];
const SEEN_TABLES: usize = 256;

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
    version: Version,
    choice: Option<Choice<'a>>,
    account: &'o mut Account,
    writer: Encoder<RdbWriter<&'o mut dyn Write>>,
    salvaged: Salvaged,
    /// 128 bits of hash for each key copied, which are too many to collide.
    /// They are spread over tables, since one that grows briefly takes half as much again.
    seen: Vec<HashSet<[u64; 2]>>,
    hashers: [RandomState; 2],
    /// Keys from damaged chunks go last, so that a garbled name cannot displace a sound key.
    /// These are runs of neighbours, each with its database.
    doubtful: Vec<(Range<usize>, u64)>,
    /// Where the metadata just met lies. It goes wherever its key goes.
    metadata: Option<Range<usize>>,
    /// Runs of neighbouring keys that were copied without proof, and the number in each.
    unvouched: Vec<(Range<usize>, u64)>,
    has_text_keys: bool,
    has_binary_keys: bool,
    /// The records other than keys that were copied, after the header.
    directives: Vec<u8>,
    room: (Validator, Scratch),
    transcoder: Transcoder,
    name: Vec<u8>,
}

impl<'a, 'o> Copier<'a, 'o> {
    pub fn new(
        file: &'a Path,
        bytes: &'a [u8],
        version: Version,
        choice: Option<Choice<'a>>,
        out: &'o mut dyn Write,
        account: &'o mut Account,
    ) -> Self {
        let mut encoder = Encoder::new(Vec::new(), false);
        encoder.header(version);
        Self {
            file,
            bytes,
            version,
            choice,
            metadata: None,
            transcoder: Transcoder::default(),
            name: Vec::new(),
            account,
            writer: Encoder::new(RdbWriter::of_version(out, version), false),
            salvaged: Salvaged {
                keys: 0,
                unvouched_keys: 0,
                damaged: false,
                length: None,
            },
            seen: vec![HashSet::default(); SEEN_TABLES],
            hashers: Default::default(),
            doubtful: Vec::new(),
            unvouched: Vec::new(),
            has_text_keys: false,
            has_binary_keys: false,
            directives: encoder.sink,
            room: Default::default(),
        }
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
            mut span,
            record,
            proof,
            ..
        } = found;
        let metadata = self.metadata.take().filter(|lead| lead.end == span.start);
        match (record, metadata) {
            (Record::Other(Directive::KeyMetadata(_)), _) if self.choice.is_some() => {
                self.metadata = Some(span);
                return Ok(true);
            }
            (Record::Key(_), Some(lead)) => span.start = lead.start,
            _ => {}
        }
        let (checked, key) = match record {
            Record::Key(key) => (self.check_key(&key), Some(key)),
            Record::Other(directive) => (self.check_directive(&directive, &span), None),
        };
        match (checked, key) {
            (Ok(false), _) => {}
            (Ok(true), Some(key)) if proof == Proof::InDamagedChunk => {
                match self.doubtful.last_mut() {
                    Some((run, db)) if (run.end, *db) == (span.start, key.db) => run.end = span.end,
                    _ => self.doubtful.push((span, key.db)),
                }
            }
            (Ok(true), Some(key)) => self.copy_key(&key, span, proof)?,
            (Ok(true), None) => self.copy_directive(record, span)?,
            (Err(cause), _) => {
                let is_sound = matches!(cause, LoadCause::Unsupported(_));
                self.lose(span, cause)
                    .name(key.and_then(|key| key.key.to_vec().ok()));
                return Ok(is_sound);
            }
        }
        Ok(true)
    }

    /// Whether the key is to be copied. Servers skip an empty collection.
    fn check_key(&mut self, record: &KeyRecord<'_>) -> Result<bool, LoadCause> {
        if record.db >= DATABASES as u64 {
            return Err(Cause::Invalid("database number").into());
        }
        let (validator, scratch) = &mut self.room;
        let key = record.key.bytes(&mut self.name)?;
        let elements = validator.validate(&record.value)?;
        let is_text = resync::is_text(record.key);
        self.has_text_keys |= is_text;
        self.has_binary_keys |= !is_text;
        if let Some(choice) = self.choice {
            let exists = elements > 0 || record.value.kind() == Kind::Stream;
            return Ok(exists && (choice.admits)(key, record)?);
        }
        let entry = records::read_entry(key, &record.value, None, &Thresholds::default(), scratch);
        Ok(entry?.is_some())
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
            Directive::ModuleAux(data) if self.choice.is_some() && is_bare => {
                data.validate()?;
                Ok(true)
            }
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

    fn copy_directive(&mut self, record: Record<'_>, span: Range<usize>) -> io::Result<()> {
        const TIME_FIELD: &[u8] = b"ctime";
        match (record, self.choice.and_then(|choice| choice.written_at_ms)) {
            (
                Record::Other(Directive::Aux {
                    name: RawString::Plain(TIME_FIELD),
                    ..
                }),
                Some(ms),
            ) => {
                let mut field = Encoder::new(Vec::new(), false);
                field.aux(TIME_FIELD, (ms / 1000).to_string().as_bytes());
                self.writer.sink.unmarked(&field.sink)
            }
            _ => self.writer.sink.unmarked(&self.bytes[span]),
        }
    }

    fn copy_key(
        &mut self,
        record: &KeyRecord<'_>,
        span: Range<usize>,
        proof: Proof,
    ) -> io::Result<()> {
        let key = record.key.bytes(&mut self.name).unwrap_or_default();
        let hash = self
            .hashers
            .each_ref()
            .map(|hasher| hasher.hash_one((record.db, key)));
        if !self.seen[hash[0] as usize % SEEN_TABLES].insert(hash) {
            let key = key.to_vec();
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
        self.write_key(record, span)
    }

    /// The first key in a span that has been read before, with its metadata and its end.
    fn reread(&self, span: &Range<usize>, db: u64) -> (KeyRecord<'a>, Option<&'a [u8]>, usize) {
        let file = Decoder::assuming(self.bytes, self.version);
        let mut decoder = (file.resume_at(span.start, db)).expect("the span is in the file");
        let mut metadata = None;
        loop {
            match decoder.next_record().expect("the span has been read") {
                Record::Key(record) => return (record, metadata, decoder.offset()),
                Record::Other(Directive::KeyMetadata(stored)) => metadata = Some(stored),
                Record::Other(_) => {}
            }
        }
    }

    fn write_key(&mut self, record: &KeyRecord<'_>, span: Range<usize>) -> io::Result<()> {
        let edit = self.choice.and_then(|choice| choice.edit);
        let mut attributes = record.attributes;
        if let Some(edit) = edit {
            attributes.expires_at = attributes.expires_at.and_then(edit);
        }
        self.writer.sink.select(record.db);
        self.writer.attributes(&attributes);
        if span.start < record.offset
            && let (_, Some(metadata), _) = self.reread(&span, record.db)
        {
            self.writer.key_metadata(metadata);
        }
        if edit.is_some() && record.value.encoding().has_field_expiry() {
            let target = match self.version.family {
                Family::Redis => Target::Redis74,
                Family::Valkey => Target::Valkey9,
            };
            let dialect = Dialect {
                target,
                edit,
                now_ms: i64::MIN,
            };
            (self
                .transcoder
                .write(Some(record.key), &record.value, &dialect, &mut self.writer))
            .expect("the value has been validated");
        } else {
            self.writer.encoded(&self.bytes[record.offset..span.end]);
        }
        self.writer.sink.end_key()
    }

    pub fn finish(mut self, length: Option<usize>) -> io::Result<Salvaged> {
        for (mut run, db) in std::mem::take(&mut self.doubtful) {
            while !run.is_empty() {
                let (record, _, end) = self.reread(&run, db);
                self.copy_key(&record, run.start..end, Proof::InDamagedChunk)?;
                run.start = end;
            }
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
