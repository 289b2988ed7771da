//! Writes a value so that a chosen target loads it, without holding it whole.
//!
//! A value is copied as it is stored wherever the target reads that safely. Values must have passed
//! a [`Validator`](super::Validator), since what is copied is not looked at.

mod stream;
mod ziplist;

use super::reader::Reader;
use super::value::NODE_BARE;
use super::{
    Cause, Encoder, Encoding, Feature, Features, Item, Kind, ListNode, RawString, Scratch, Sink,
    Target, Value,
};
use crate::listpack::{self, ListpackRef};
use ziplist::ZiplistBuilder;

/// A listpack of this size has too few elements to overflow the count of a ziplist.
const LARGEST_ZIPLIST_SOURCE: usize = 2 * u16::MAX as usize;

/// Changes the expiry of each of a hash's fields, or removes it.
pub type FieldEdit<'a> = &'a (dyn Fn(i64) -> Option<i64> + Sync);

/// How values are to be written.
#[derive(Clone, Copy)]
pub struct Dialect<'a> {
    pub target: Target,
    pub edit: Option<FieldEdit<'a>>,
    /// A target without field expiry does not get the fields that expire before this time.
    pub now_ms: i64,
}

/// What becomes of one field.
enum Fate {
    Kept(Option<i64>),
    Lapsed,
}

impl Dialect<'_> {
    fn fate(&self, expires_at: Option<i64>) -> Fate {
        match edited(self.edit, expires_at) {
            Some(at) if self.target.holds(Feature::DistantFieldExpiry) => Fate::Kept(Some(at)),
            // To Redis, zero means no expiry.
            Some(at) if self.target.holds(Feature::FieldExpiry) => {
                Fate::Kept(Some(at.clamp(1, Target::LATEST_REDIS_FIELD_EXPIRY)))
            }
            Some(at) if at < self.now_ms => Fate::Lapsed,
            _ => Fate::Kept(None),
        }
    }
}

fn edited(edit: Option<FieldEdit<'_>>, expires_at: Option<i64>) -> Option<i64> {
    edit.map_or(expires_at, |edit| expires_at.and_then(edit))
}

/// The rows that a collection will have.
#[derive(Default)]
struct Rows {
    count: u64,
    earliest_expiry: Option<i64>,
    has_changed: bool,
}

/// Room to work in. Reuse it from value to value.
#[derive(Default)]
pub struct Transcoder {
    scratch: Scratch,
    buffer: Vec<u8>,
    ziplist: ZiplistBuilder,
}

impl Transcoder {
    /// What a target must hold to take the value with nothing lost.
    #[inline]
    pub fn needs(
        &mut self,
        value: &Value<'_>,
        edit: Option<FieldEdit<'_>>,
    ) -> Result<Features, Cause> {
        Ok(match value.kind() {
            Kind::Array => Feature::Array.into(),
            Kind::Module if value.module()?.name() == "vectorset" => Feature::VectorSet.into(),
            Kind::Module => Feature::ModuleValue.into(),
            Kind::Stream => stream::needs(value, &mut self.buffer)?,
            _ if value.encoding().has_field_expiry() => self.field_needs(value, edit)?,
            _ => Features::default(),
        })
    }

    fn field_needs(
        &mut self,
        value: &Value<'_>,
        edit: Option<FieldEdit<'_>>,
    ) -> Result<Features, Cause> {
        let mut latest = None;
        value.for_each_item(&mut self.scratch, |item| {
            latest = latest.max(edited(edit, expiry_of(&item)));
            Ok::<_, Cause>(())
        })?;
        let mut needs = Features::default();
        needs.insert_if(latest.is_some(), Feature::FieldExpiry);
        let is_distant = latest > Some(Target::LATEST_REDIS_FIELD_EXPIRY);
        needs.insert_if(is_distant, Feature::DistantFieldExpiry);
        Ok(needs)
    }

    /// Whether this is a hash of which no field would be written.
    pub fn has_lapsed(&mut self, value: &Value<'_>, dialect: &Dialect<'_>) -> Result<bool, Cause> {
        Ok(value.encoding().has_field_expiry() && self.rows(value, dialect)?.count == 0)
    }

    /// Writes the type byte, the key unless this is a `DUMP` payload, and the value, less any part
    /// that the target cannot hold. An array or a module's value is copied whatever the target.
    #[inline]
    pub fn write<S: Sink>(
        &mut self,
        key: Option<RawString<'_>>,
        value: &Value<'_>,
        dialect: &Dialect<'_>,
        out: &mut Encoder<S>,
    ) -> Result<(), Cause> {
        let (encoding, target) = (value.encoding(), dialect.target);
        let is_copied = match value.kind() {
            Kind::String | Kind::Array | Kind::Module => true,
            Kind::Stream => return stream::write(key, value, target, &mut self.buffer, out),
            _ => target.reads(encoding) && self.is_safe_to_copy(value, dialect)?,
        };
        if is_copied {
            begin(encoding, key, out);
            out.encoded(value.as_bytes());
            Ok(())
        } else if !target.reads(encoding) && suits_ziplists(value)? {
            self.write_ziplists(key, value, out)
        } else {
            self.write_rows(key, value, dialect, out)
        }
    }

    fn is_safe_to_copy(&mut self, value: &Value<'_>, dialect: &Dialect<'_>) -> Result<bool, Cause> {
        let mut is_safe = true;
        for_each_blob(value, |blob, is_bare| {
            is_safe &= is_bare || is_portable(blob, &mut self.buffer)?;
            Ok(())
        })?;
        let expires = value.encoding().has_field_expiry();
        Ok(is_safe && !(expires && self.rows(value, dialect)?.has_changed))
    }

    fn write_ziplists<S: Sink>(
        &mut self,
        key: Option<RawString<'_>>,
        value: &Value<'_>,
        out: &mut Encoder<S>,
    ) -> Result<(), Cause> {
        let encoding = match value.kind() {
            Kind::List => Encoding::ListZiplists,
            Kind::Hash => Encoding::HashZiplist,
            _ => Encoding::SortedSetZiplist,
        };
        begin(encoding, key, out);
        let Some(nodes) = value.stated_len() else {
            out.string(self.ziplist.of(value.listpack(&mut self.scratch)?.iter()));
            return Ok(());
        };
        out.length(nodes as u64);
        value.for_each_list_node(&mut self.scratch, |node| {
            out.string(match node {
                ListNode::Bare(bytes) => self.ziplist.of([bytes.into()]),
                ListNode::Listpack(listpack) => self.ziplist.of(listpack.iter()),
            });
            Ok(())
        })
    }

    fn rows(&mut self, value: &Value<'_>, dialect: &Dialect<'_>) -> Result<Rows, Cause> {
        let mut rows = Rows::default();
        value.for_each_item(&mut self.scratch, |item| {
            let stored = expiry_of(&item);
            match dialect.fate(stored) {
                Fate::Lapsed => rows.has_changed = true,
                Fate::Kept(at) => {
                    rows.count += 1;
                    rows.has_changed |= at != stored;
                    rows.earliest_expiry = rows.earliest_expiry.into_iter().chain(at).min();
                }
            }
            Ok::<_, Cause>(())
        })?;
        Ok(rows)
    }

    /// The encodings that are a count and that many rows, which have no listpack to disagree on.
    fn write_rows<S: Sink>(
        &mut self,
        key: Option<RawString<'_>>,
        value: &Value<'_>,
        dialect: &Dialect<'_>,
        out: &mut Encoder<S>,
    ) -> Result<(), Cause> {
        let rows = self.rows(value, dialect)?;
        let encoding = match (value.kind(), rows.earliest_expiry) {
            (Kind::List, _) => Encoding::List,
            (Kind::Set, _) => Encoding::Set,
            (Kind::SortedSet, _) => Encoding::SortedSet,
            (_, None) => Encoding::Hash,
            _ if dialect.target.reads(Encoding::ExpiringHash) => Encoding::ExpiringHash,
            _ => Encoding::ExpiringHashValkey,
        };
        begin(encoding, key, out);
        let origin = (rows.earliest_expiry).filter(|_| encoding == Encoding::ExpiringHash);
        if let Some(earliest) = origin {
            out.time(earliest);
        }
        out.length(rows.count);
        value.for_each_item(&mut self.scratch, |item| {
            let Fate::Kept(expires_at) = dialect.fate(expiry_of(&item)) else {
                return Ok(());
            };
            if let Some(earliest) = origin {
                out.length(expires_at.map_or(0, |at| at.abs_diff(earliest) + 1));
            }
            out.element(item.name());
            match item {
                Item::Single(_) => {}
                Item::Scored { score, .. } => out.score(score),
                Item::Field { value, .. } => out.element(value),
            }
            if encoding == Encoding::ExpiringHashValkey {
                out.time(expires_at.unwrap_or(super::value::NO_EXPIRY_VALKEY));
            }
            Ok(())
        })
    }
}

fn expiry_of(item: &Item<'_>) -> Option<i64> {
    match item {
        Item::Field { expires_at, .. } => *expires_at,
        _ => None,
    }
}

#[inline]
fn begin<S: Sink>(encoding: Encoding, key: Option<RawString<'_>>, out: &mut Encoder<S>) {
    out.begin_value(encoding, None);
    if let Some(key) = key {
        out.stored_string(key);
    }
}

/// Shows each of a collection's listpacks, still packed, and each list node that is bare instead.
fn for_each_blob<'a>(
    value: &Value<'a>,
    mut visit: impl FnMut(RawString<'a>, bool) -> Result<(), Cause>,
) -> Result<(), Cause> {
    let mut reader = Reader(value.as_bytes());
    match value.encoding() {
        Encoding::HashListpack | Encoding::SetListpack | Encoding::SortedSetListpack => {
            visit(reader.string()?, false)
        }
        Encoding::ExpiringListpack => visit(reader.i64().and_then(|_| reader.string())?, false),
        Encoding::ListNodes => (0..reader.length()?).try_for_each(|_| {
            let is_bare = reader.length()? == NODE_BARE;
            visit(reader.string()?, is_bare)
        }),
        _ => Ok(()),
    }
}

/// Most listpacks are too small to be worth unpacking.
fn is_portable(blob: RawString<'_>, buffer: &mut Vec<u8>) -> Result<bool, Cause> {
    Ok(blob.plain_len() <= listpack::ALWAYS_PORTABLE_SIZE
        || ListpackRef::validate(blob.bytes(buffer)?)?.is_portable())
}

fn suits_ziplists(value: &Value<'_>) -> Result<bool, Cause> {
    use Encoding::{HashListpack, ListNodes, SortedSetListpack};
    let mut suits = matches!(
        value.encoding(),
        HashListpack | ListNodes | SortedSetListpack
    );
    for_each_blob(value, |blob, _| {
        suits &= blob.plain_len() <= LARGEST_ZIPLIST_SOURCE;
        Ok(())
    })?;
    Ok(suits)
}
