//! A value that is still encoded, and the ways to go through it without holding it whole.

use super::reader::Reader;
use super::{Cause, Encoding, Kind, RawString, array, legacy, module, stream};
use crate::intset::IntsetRef;
use crate::listpack::{Element, ListpackRef};
use crate::number::parse_f64_lenient;

pub(super) const NODE_BARE: u64 = 1;
pub(super) const NODE_LISTPACK: u64 = 2;
pub(super) const NO_EXPIRY_VALKEY: i64 = -1;

/// Room to unpack the two strings that an item can have. Reuse it from value to value.
#[derive(Default)]
pub struct Scratch([Vec<u8>; 2]);

/// One item of a string, list, set, sorted set or hash.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    /// A whole string, a list element or a set member.
    Single(Element<'a>),
    /// The score is never NaN.
    Scored { member: Element<'a>, score: f64 },
    Field {
        name: Element<'a>,
        value: Element<'a>,
        expires_at: Option<i64>,
    },
}

impl<'a> Item<'a> {
    /// The element, member or field name.
    #[inline]
    pub fn name(&self) -> Element<'a> {
        let (Self::Single(name) | Self::Scored { member: name, .. } | Self::Field { name, .. }) =
            *self;
        name
    }
}

/// A part of an [`Encoding::ListNodes`] list.
#[derive(Clone, Copy, Debug)]
pub enum ListNode<'a> {
    Bare(&'a [u8]),
    Listpack(ListpackRef<'a>),
}

/// The bytes of one value. Its lengths add up; nothing more has been checked.
///
/// The accessors that are for one kind or encoding fail on any other.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    encoding: Encoding,
    bytes: &'a [u8],
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub(super) fn read(encoding: Encoding, reader: &mut Reader<'a>) -> Result<Self, Cause> {
        let bytes = reader.span(
            #[inline(always)]
            |reader| match encoding {
                Encoding::String => reader.string().map(drop),
                _ => skip(encoding, *reader).map(|rest| *reader = rest),
            },
        )?;
        Ok(Self { encoding, bytes })
    }

    #[inline]
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        self.encoding.kind()
    }

    /// The value as stored, after its type byte and key.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The number of items or list nodes, where it is stated. It is at most the size in bytes.
    pub fn stated_len(&self) -> Option<usize> {
        use Encoding::{Hash, List, ListNodes, Set, SortedSet, SortedSetText};
        let counted = matches!(
            self.encoding,
            List | ListNodes | Set | SortedSet | SortedSetText | Hash
        );
        Reader(self.bytes)
            .length()
            .ok()
            .filter(|_| counted)
            .map(|count| count as usize)
    }

    #[inline]
    fn reader_if(&self, suits: bool) -> Result<Reader<'a>, Cause> {
        suits
            .then_some(Reader(self.bytes))
            .ok_or(Cause::Invalid("kind of value"))
    }

    #[inline(always)]
    pub fn string<'b>(&self, scratch: &'b mut Scratch) -> Result<&'b [u8], Cause>
    where
        'a: 'b,
    {
        self.reader_if(self.encoding == Encoding::String)?
            .string()?
            .bytes(&mut scratch.0[0])
    }

    /// The listpack of a compact hash, set or sorted set.
    pub fn listpack<'b>(&self, scratch: &'b mut Scratch) -> Result<ListpackRef<'b>, Cause>
    where
        'a: 'b,
    {
        use Encoding::{HashListpack, SetListpack, SortedSetListpack};
        let mut reader = self.reader_if(matches!(
            self.encoding,
            HashListpack | SetListpack | SortedSetListpack
        ))?;
        read_listpack(&mut reader, &mut scratch.0[0])
    }

    pub fn intset<'b>(&self, scratch: &'b mut Scratch) -> Result<IntsetRef<'b>, Cause>
    where
        'a: 'b,
    {
        let blob = self
            .reader_if(self.encoding == Encoding::SetIntset)?
            .string()?;
        Ok(IntsetRef::validate(blob.bytes(&mut scratch.0[0])?)?)
    }

    pub fn module(&self) -> Result<module::Data<'a>, Cause> {
        module::Data::read(&mut self.reader_if(self.encoding == Encoding::Module)?)
    }

    pub fn for_each_list_node<E: From<Cause>>(
        &self,
        scratch: &mut Scratch,
        mut visit: impl FnMut(ListNode<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut reader = self.reader_if(self.encoding == Encoding::ListNodes)?;
        let buffer = &mut scratch.0[0];
        for _ in 0..reader.length()? {
            visit(match reader.length()? {
                NODE_BARE => ListNode::Bare(reader.string()?.bytes(buffer)?),
                NODE_LISTPACK => ListNode::Listpack(read_listpack(&mut reader, buffer)?),
                _ => return Err(Cause::Invalid("kind of list node").into()),
            })?;
        }
        Ok(())
    }

    pub fn for_each_stream_part<E: From<Cause>>(
        &self,
        visit: impl FnMut(stream::Part<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        stream::read(
            self.encoding,
            &mut self.reader_if(self.kind() == Kind::Stream)?,
            visit,
        )
    }

    pub fn for_each_array_part<E: From<Cause>>(
        &self,
        visit: impl FnMut(array::Part<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        array::read(&mut self.reader_if(self.kind() == Kind::Array)?, visit)
    }

    /// Goes through a string, list, set, sorted set or hash in stored order, whatever its encoding.
    pub fn for_each_item<E: From<Cause>>(
        &self,
        scratch: &mut Scratch,
        mut visit: impl FnMut(Item<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (encoding, visit) = (self.encoding, &mut visit);
        let mut reader = Reader(self.bytes);
        let buffer = &mut scratch.0[0];
        match encoding {
            Encoding::String => visit(Item::Single(element(reader.string()?, buffer)?)),
            Encoding::SetIntset => group(
                encoding,
                self.intset(scratch)?.iter().map(Element::Int),
                visit,
            ),
            Encoding::HashZipmap => group(
                encoding,
                legacy::zipmap(reader.string()?.bytes(buffer)?)?,
                visit,
            ),
            Encoding::ListZiplist | Encoding::SortedSetZiplist | Encoding::HashZiplist => group(
                encoding,
                legacy::ziplist(reader.string()?.bytes(buffer)?)?,
                visit,
            ),
            Encoding::ListZiplists => (0..reader.length()?).try_for_each(|_| {
                group(
                    encoding,
                    legacy::ziplist(reader.string()?.bytes(buffer)?)?,
                    visit,
                )
            }),
            Encoding::ListNodes => self.for_each_list_node(scratch, |node| match node {
                ListNode::Bare(bytes) => visit(Item::Single(bytes.into())),
                ListNode::Listpack(listpack) => group(encoding, listpack.iter(), visit),
            }),
            Encoding::HashListpack
            | Encoding::SetListpack
            | Encoding::SortedSetListpack
            | Encoding::ExpiringListpackPreview
            | Encoding::ExpiringListpack => {
                if encoding == Encoding::ExpiringListpack {
                    let _earliest = reader.i64()?;
                }
                group(encoding, read_listpack(&mut reader, buffer)?.iter(), visit)
            }
            _ => {
                let [first, second] = &mut scratch.0;
                read_rows(encoding, &mut reader, |name, rest| {
                    let name = element(name, first)?;
                    visit(match rest {
                        Rest::Nothing => Item::Single(name),
                        Rest::Score(score) if score.is_nan() => return Err(Cause::BadScore.into()),
                        Rest::Score(score) => Item::Scored {
                            member: name,
                            score,
                        },
                        Rest::Value(value, expires_at) => Item::Field {
                            name,
                            value: element(value, second)?,
                            expires_at,
                        },
                    })
                })
            }
        }
    }
}

#[inline]
fn element<'a>(string: RawString<'a>, buffer: &'a mut Vec<u8>) -> Result<Element<'a>, Cause> {
    match string {
        RawString::Int(number) => Ok(Element::Int(number.into())),
        _ => string.bytes(buffer).map(Element::Bytes),
    }
}

fn read_listpack<'a: 'b, 'b>(
    reader: &mut Reader<'a>,
    buffer: &'b mut Vec<u8>,
) -> Result<ListpackRef<'b>, Cause> {
    Ok(ListpackRef::validate(reader.string()?.bytes(buffer)?)?)
}

/// Gives what follows a value.
fn skip(encoding: Encoding, mut reader: Reader<'_>) -> Result<Reader<'_>, Cause> {
    match encoding {
        _ if encoding.is_one_blob() => reader.string().map(drop),
        Encoding::ExpiringListpack => reader.i64().and_then(|_| reader.string()).map(drop),
        Encoding::ListZiplists => (0..reader.length()?).try_for_each(|_| reader.string().map(drop)),
        Encoding::ListNodes => (0..reader.length()?)
            .try_for_each(|_| reader.length().and_then(|_| reader.string()).map(drop)),
        Encoding::Module => module::Data::read(&mut reader).map(drop),
        Encoding::Array => array::read(&mut reader, |_| Ok(())),
        _ if encoding.kind() == Kind::Stream => stream::read(encoding, &mut reader, |_| Ok(())),
        _ => read_rows(encoding, &mut reader, |_, _| Ok(())),
    }?;
    Ok(reader)
}

/// What a row holds besides its first string.
pub(super) enum Rest<'a> {
    Nothing,
    Score(f64),
    Value(RawString<'a>, Option<i64>),
}

/// Reads the encodings that are a count and that many rows.
#[inline]
pub(super) fn read_rows<'a, E: From<Cause>>(
    encoding: Encoding,
    reader: &mut Reader<'a>,
    mut visit: impl FnMut(RawString<'a>, Rest<'a>) -> Result<(), E>,
) -> Result<(), E> {
    // A leading expiry is zero for none, and otherwise counts from here.
    let origin = match encoding {
        Encoding::ExpiringHash => Some(i128::from(reader.i64()?) - 1),
        Encoding::ExpiringHashPreview => Some(0),
        _ => None,
    };
    for _ in 0..reader.length()? {
        let leading = match origin {
            Some(origin) => match reader.length()? {
                0 => None,
                delta => Some(field_expiry(origin + i128::from(delta))?),
            },
            None => None,
        };
        let name = reader.string()?;
        let rest = match encoding {
            Encoding::List | Encoding::Set => Rest::Nothing,
            Encoding::SortedSet => Rest::Score(f64::from_le_bytes(reader.array()?)),
            Encoding::SortedSetText => Rest::Score(read_text_score(reader)?),
            Encoding::Hash | Encoding::ExpiringHash | Encoding::ExpiringHashPreview => {
                Rest::Value(reader.string()?, leading)
            }
            Encoding::ExpiringHashValkey => match (reader.string()?, reader.i64()?) {
                (value, NO_EXPIRY_VALKEY) => Rest::Value(value, None),
                (value, time) => Rest::Value(value, Some(field_expiry(time.into())?)),
            },
            _ => return Err(Cause::Invalid("kind of value").into()),
        };
        visit(name, rest)?;
    }
    Ok(())
}

fn field_expiry(time: i128) -> Result<i64, Cause> {
    i64::try_from(time)
        .ok()
        .filter(|time| *time >= 0)
        .ok_or(Cause::Invalid("field expiry"))
}

fn read_text_score(reader: &mut Reader<'_>) -> Result<f64, Cause> {
    Ok(match reader.byte()? {
        253 => f64::NAN,
        254 => f64::INFINITY,
        255 => f64::NEG_INFINITY,
        length => parse_f64_lenient(reader.take(length.into())?).unwrap_or(f64::NAN),
    })
}

/// Makes items of the flat run of elements in a compact encoding.
#[inline]
fn group<'a, E: From<Cause>>(
    encoding: Encoding,
    mut elements: impl Iterator<Item = Element<'a>>,
    visit: &mut impl FnMut(Item<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let (kind, expiring) = (encoding.kind(), encoding.has_field_expiry());
    while let Some(name) = elements.next() {
        let mut next = || elements.next().ok_or(Cause::Invalid("number of elements"));
        visit(match kind {
            Kind::SortedSet => Item::Scored {
                member: name,
                score: match next()? {
                    Element::Int(score) => score as f64,
                    Element::Bytes(text) => parse_f64_lenient(text).ok_or(Cause::BadScore)?,
                },
            },
            Kind::Hash if expiring => Item::Field {
                name,
                value: next()?,
                expires_at: match next()?.as_int().ok_or(Cause::Invalid("field expiry"))? {
                    0 => None,
                    time => Some(field_expiry(time.into())?),
                },
            },
            Kind::Hash => Item::Field {
                name,
                value: next()?,
                expires_at: None,
            },
            _ => Item::Single(name),
        })?;
    }
    Ok(())
}
