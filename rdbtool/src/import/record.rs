//! Turns each line's object into an RDB record.

use std::borrow::Cow;
use std::io::Write;

use holdfast_commands::LibraryLoader;
use holdfast_format::rdb::dump::Payload;
use holdfast_format::rdb::{
    Attributes, Cause, Decoder, Directive, Encoder, Encoding, Kind, Record, Target,
};
use holdfast_toolkit::{RdbWriter, safe_text};

use super::collection::Collection;
use super::json::{Fault, Json, Member, Outcome};
use super::stream::write_stream;

/// It has a type byte for everything that JSON can give.
const STAGING_TARGET: Target = Target::Redis8;

/// What became of a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Written {
    Key,
    Other,
}

/// Metadata that waits for its key, since it goes between that key's attributes and its value.
struct Metadata<'a> {
    line: Json<'a>,
    key: Cow<'a, [u8]>,
    record: Vec<u8>,
}

pub struct Records<'a, W: Write> {
    /// Its sink keeps any error in writing until the end.
    encoder: Encoder<RdbWriter<W>>,
    libraries: LibraryLoader,
    metadata: Option<Metadata<'a>>,
}

impl<'a, W: Write> Records<'a, W> {
    pub fn new(out: W) -> Self {
        Self {
            encoder: Encoder::new(RdbWriter::new(out, STAGING_TARGET, None, false), true),
            libraries: LibraryLoader::after(&Default::default()),
            metadata: None,
        }
    }

    pub fn finish(mut self) -> Outcome<RdbWriter<W>> {
        self.take_metadata_of(None)?;
        Ok(self.encoder.sink)
    }

    pub fn write(&mut self, line: Json<'a>) -> Outcome<Written> {
        if line.is_array() {
            return Err(line.fault("expected an object a line: `jq -c '.[]'` splits an array"));
        }
        let [db, key, kind, expires_at, idle_seconds, frequency, value] = line.members([
            "db",
            "key",
            "type",
            "expires_at",
            "idle_seconds",
            "frequency",
            "value",
        ])?;
        let value = value.required()?;
        let kind = match kind.value {
            Some(name) => match &*name.text()?.to_ascii_lowercase() {
                "function" => return self.write_function(value),
                "module_aux" => return self.write_module_aux(value),
                "key_metadata" => return self.hold_metadata(value),
                text => kind_named(text).ok_or_else(|| unknown_type(name))?,
            },
            None if value.bytes().is_ok() => Kind::String,
            None => return Err(line.fault("\"type\" is missing, and the value is not a string")),
        };
        let attributes = Attributes {
            expires_at: expires_at.integer()?,
            idle_seconds: idle_seconds.integer::<u32>()?.map(u64::from),
            frequency: frequency.integer()?,
        };
        self.write_key(database(db)?, &key.bytes()?, kind, &attributes, value)
    }

    fn write_key(
        &mut self,
        db: u64,
        key: &[u8],
        kind: Kind,
        attributes: &Attributes,
        value: Json<'a>,
    ) -> Outcome<Written> {
        let metadata = self.take_metadata_of(Some(key))?;
        let encoder = &mut self.encoder;
        encoder.sink.select(db);
        encoder.attributes(attributes);
        encoder.encoded(&metadata);
        match kind {
            Kind::String => {
                encoder.begin_value(Encoding::String, Some(key));
                encoder.string(&value.bytes()?);
            }
            Kind::List | Kind::Set | Kind::SortedSet | Kind::Hash => {
                Collection::survey(kind, value)?.write(key, encoder)?;
            }
            Kind::Stream => write_stream(key, value, encoder)?,
            Kind::Array | Kind::Module => {
                let [_module, dump] = value.members(["module", "dump"])?;
                let payload = dump.required()?.base64()?;
                let opened = Payload::open(&payload).and_then(|payload| payload.value());
                let opened =
                    opened.map_err(|cause| value.fault(format!("bad \"dump\": {cause}")))?;
                if opened.kind() != kind {
                    let found = opened.kind().name();
                    return Err(value.fault(format!("the type of this \"dump\" is {found}")));
                }
                encoder.begin_value(opened.encoding(), Some(key));
                encoder.encoded(opened.as_bytes());
            }
        }
        let _kept = encoder.sink.end_key();
        Ok(Written::Key)
    }

    fn write_function(&mut self, value: Json<'_>) -> Outcome<Written> {
        let source = value.bytes()?;
        self.libraries.add(&source).map_err(|cause| {
            value.fault(format!("bad library: {}", safe_text(cause.as_bytes())))
        })?;
        let _kept = self.encoder.sink.function(&source);
        Ok(Written::Other)
    }

    fn write_module_aux(&mut self, value: Json<'_>) -> Outcome<Written> {
        let [_module, data] = value.members(["module", "data"])?;
        let record = opaque_record(data, Encoder::module_aux)?;
        let _kept = self.encoder.sink.unmarked(&record);
        Ok(Written::Other)
    }

    fn hold_metadata(&mut self, value: Json<'a>) -> Outcome<Written> {
        let [key, data] = value.members(["key", "data"])?;
        self.take_metadata_of(None)?;
        self.metadata = Some(Metadata {
            line: value,
            key: key.bytes()?,
            record: opaque_record(data, Encoder::key_metadata)?,
        });
        Ok(Written::Other)
    }

    /// The record that waits, or no bytes. It is a fault if it waits for another key.
    fn take_metadata_of(&mut self, key: Option<&[u8]>) -> Outcome<Vec<u8>> {
        match self.metadata.take() {
            None => Ok(Vec::new()),
            Some(waiting) if Some(&*waiting.key) == key => Ok(waiting.record),
            Some(waiting) => Err((waiting.line).fault("the key of this metadata must come next")),
        }
    }
}

fn kind_named(name: &str) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| kind.name() == name)
}

fn unknown_type(name: Json<'_>) -> Fault {
    let kinds = Kind::ALL.map(Kind::name).join(", ");
    name.expected(format_args!("one of the types {kinds} or function"))
}

/// Servers number their databases with a C `int`.
fn database(db: Member<'_>) -> Outcome<u64> {
    let number = db.integer::<u32>()?.unwrap_or(0);
    match i32::try_from(number) {
        Ok(_) => Ok(number.into()),
        Err(_) => Err(db.required()?.expected("a database below 2147483648")),
    }
}

/// The record that `encode` makes of some base64, if that is one whole record and no more.
fn opaque_record(data: Member<'_>, encode: fn(&mut Encoder<Vec<u8>>, &[u8])) -> Outcome<Vec<u8>> {
    let data = data.required()?;
    let mut file = Encoder::new(Vec::new(), false);
    file.header(STAGING_TARGET.version());
    let start = file.sink.len();
    encode(&mut file, &data.base64()?);

    let mut decoder = Decoder::assuming(&file.sink, STAGING_TARGET.version());
    let checked = match decoder.next_record().map_err(|error| error.cause) {
        Ok(_) if decoder.offset() < file.sink.len() => {
            Err(Cause::Invalid("bytes after the record"))
        }
        Ok(Record::Other(Directive::ModuleAux(data))) => data.validate(),
        other => other.map(drop),
    };
    checked.map_err(|cause| data.fault(format!("bad \"data\": {cause}")))?;
    Ok(file.sink.split_off(start))
}
