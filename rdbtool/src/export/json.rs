//! The JSON Lines form of a dump, as `docs/rdbtool.md` describes it.
//!
//! Invariant: a line depends on what a key holds and on the order of its elements, never on how it
//! was encoded. It is written in one pass, with no collection held in memory.

use std::collections::HashMap;
use std::io::Write;
use std::sync::LazyLock;

use holdfast_format::number::FloatText;
use holdfast_format::rdb::{
    Decoder, Directive, Item, Kind, RawString, Record, RunningChecksum, Scratch, Value,
};
use holdfast_toolkit::Failure;
use holdfast_toolkit::dump::{Found, Key, Selected, Spill, Stop};
use holdfast_toolkit::json_text::Line;

use super::stream::write_stream;

/// The first RDB versions with these types, so that `RESTORE` takes a payload wherever it can.
const MODULE_PAYLOAD_VERSION: u16 = 8;
const ARRAY_PAYLOAD_VERSION: u16 = 14;

pub fn export(selected: &Selected<'_>, out: &mut (dyn Write + Send)) -> Result<(), Failure> {
    let owners = LazyLock::new(|| metadata_owners(selected));
    selected.render_to(out, |found, scratch, out| match found {
        Found::Key(key) => write_key(&key, scratch, out),
        Found::Other(Directive::KeyMetadata(data)) => match owners.get(&data.as_ptr().addr()) {
            Some(owner) => write_metadata(*owner, data, &mut Line(out)),
            None => Ok(()),
        },
        Found::Other(directive) => write_directive(directive, &mut Line(out)),
    })?;
    Ok(())
}

#[inline]
pub fn write_key(
    key: &Key<'_, '_>,
    scratch: &mut Scratch,
    out: &mut Spill<'_>,
) -> Result<(), Stop> {
    let (line, attributes, value) = (&mut Line(out), key.record.attributes, key.record.value);
    line.raw(r#"{"db":"#).number(key.db());
    line.raw(r#","key":"#).bytes(key.name)?;
    line.raw(r#","type":"#).quoted(key.kind().name());
    if let Some(time) = attributes.expires_at {
        line.raw(r#","expires_at":"#).number(time);
    }
    if let Some(seconds) = attributes.idle_seconds {
        line.raw(r#","idle_seconds":"#).number(seconds);
    }
    if let Some(frequency) = attributes.frequency {
        line.raw(r#","frequency":"#).number(frequency);
    }
    line.raw(r#","value":"#);
    match key.kind() {
        Kind::String => drop(line.bytes(value.string(scratch)?)?),
        Kind::List | Kind::Set => write_items(key, ["[", "]"], scratch, line)?,
        Kind::SortedSet | Kind::Hash => write_items(key, ["{", "}"], scratch, line)?,
        Kind::Stream => write_stream(&value, line)?,
        Kind::Array => write_opaque(&value, ARRAY_PAYLOAD_VERSION, line.raw("{"))?,
        Kind::Module => {
            line.raw(r#"{"module":"#).quoted(value.module()?.name());
            write_opaque(&value, MODULE_PAYLOAD_VERSION, line.raw(","))?;
        }
    }
    line.raw("}\n");
    Ok(())
}

fn write_items(
    key: &Key<'_, '_>,
    [open, close]: [&str; 2],
    scratch: &mut Scratch,
    line: &mut Line<'_, '_>,
) -> Result<(), Stop> {
    let mut is_first = true;
    line.raw(open);
    key.for_each_item(scratch, |item| {
        line.separate(&mut is_first);
        match item {
            Item::Single(element) => line.element(element)?,
            Item::Scored { member, score } => match score.is_finite() {
                true => line.name(member)?.raw(FloatText::new(score)),
                false => line.name(member)?.quoted(FloatText::new(score)),
            },
            Item::Field {
                name,
                value,
                expires_at,
            } => match expires_at {
                None => line.name(name)?.element(value)?,
                Some(time) => {
                    line.name(name)?.raw(r#"{"value":"#).element(value)?;
                    line.raw(r#","expires_at":"#).number(time).raw("}")
                }
            },
        };
        Ok::<_, Stop>(())
    })?;
    line.raw(close);
    Ok(())
}

/// Ends an object with what `DUMP` would give for the value.
fn write_opaque(value: &Value<'_>, version: u16, line: &mut Line<'_, '_>) -> Result<(), Stop> {
    let (kind, version) = ([value.encoding().byte()], version.to_le_bytes());
    let mut checksum = RunningChecksum::default();
    for piece in [&kind, value.as_bytes(), &version] {
        checksum.update(piece);
    }
    let checksum = checksum.value().to_le_bytes();
    line.raw(r#""dump":""#);
    line.base64(&[&kind, value.as_bytes(), &version, &checksum])?;
    line.raw(r#""}"#);
    Ok(())
}

/// The other records describe the file or the server that wrote it, and hold no data.
fn write_directive(directive: Directive<'_>, line: &mut Line<'_, '_>) -> Result<(), Stop> {
    match directive {
        Directive::Function(source) => {
            line.raw(r#"{"type":"function","value":"#);
            line.bytes(&source.to_vec()?)?.raw("}\n");
        }
        Directive::ModuleAux(data) => {
            line.raw(r#"{"type":"module_aux","value":{"module":"#);
            line.quoted(data.name()).raw(r#","data":""#);
            line.base64(&[data.as_bytes()])?.raw("\"}}\n");
        }
        _ => {}
    }
    Ok(())
}

/// The name of each selected key that has metadata, by the address of that record. It comes before
/// its key, so a walk meets it too early to know whether the filter wants it.
fn metadata_owners<'a>(selected: &Selected<'a>) -> HashMap<usize, RawString<'a>> {
    let mut decoder = Decoder::assuming(selected.dump.bytes(), selected.dump.version);
    let (mut owners, mut waiting, mut buffer) = (HashMap::new(), None, Vec::new());
    loop {
        match decoder.next_record() {
            Ok(Record::Other(Directive::KeyMetadata(data))) => waiting = Some(data.as_ptr().addr()),
            Ok(Record::Key(record)) => {
                if let Some(address) = waiting.take()
                    && matches!(selected.admit(&record, &mut buffer), Ok(Some(_)))
                {
                    owners.insert(address, record.key);
                }
            }
            // The walk itself reports damage.
            Ok(Record::Other(Directive::End { .. })) | Err(_) => return owners,
            Ok(Record::Other(_)) => {}
        }
    }
}

fn write_metadata(owner: RawString<'_>, data: &[u8], line: &mut Line<'_, '_>) -> Result<(), Stop> {
    line.raw(r#"{"type":"key_metadata","value":{"key":"#);
    line.bytes(&owner.to_vec()?)?.raw(r#","data":""#);
    line.base64(&[data])?.raw("\"}}\n");
    Ok(())
}
