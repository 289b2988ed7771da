//! What a value means, as 128-bit digests that ignore its order and encoding.
//!
//! The digests are SipHash under a key drawn for each run, so no file can be made to collide with
//! another. Members that have no order are hashed one by one and summed.

use std::hash::{BuildHasher, Hasher, RandomState};

use holdfast_format::listpack::Element;
use holdfast_format::rdb::stream::{Id, Part};
use holdfast_format::rdb::{Cause, Item, Kind, RawString, Scratch, Value, array, module};
use holdfast_toolkit::dump::Key;
use siphasher::sip128::{Hasher128, SipHasher13};

/// A way in which two keys of one name can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Type,
    Value,
    Expiry,
    FieldExpiry,
    Groups,
    Counters,
    Idempotency,
}

impl Aspect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Type => "type",
            Self::Value => "value",
            Self::Expiry => "expiry",
            Self::FieldExpiry => "field expiry",
            Self::Groups => "groups",
            Self::Counters => "counters",
            Self::Idempotency => "idempotency",
        }
    }
}

/// The digests of one value. `None` is for what its layout has no place for.
#[derive(Clone, Copy, Default)]
pub struct Facets {
    value: u128,
    field_expiry: u128,
    groups: u128,
    /// A stream's last ID or an array's cursor.
    position: u128,
    /// The counters that streams have had since Redis 7.0.
    history: Option<u128>,
    produced: u128,
    idempotency_settings: Option<u128>,
}

impl Facets {
    pub fn changes(&self, other: &Self) -> impl Iterator<Item = Aspect> + use<> {
        let both_differ = |a: Option<u128>, b| a.zip(b).is_some_and(|(a, b)| a != b);
        [
            (Aspect::Value, self.value != other.value),
            (Aspect::FieldExpiry, self.field_expiry != other.field_expiry),
            (Aspect::Groups, self.groups != other.groups),
            (
                Aspect::Counters,
                self.position != other.position || both_differ(self.history, other.history),
            ),
            (
                Aspect::Idempotency,
                self.produced != other.produced
                    || both_differ(self.idempotency_settings, other.idempotency_settings),
            ),
        ]
        .into_iter()
        .filter_map(|(aspect, differs)| differs.then_some(aspect))
    }

    pub fn has_history(&self) -> bool {
        self.history.is_some()
    }
}

/// Buffers to reuse from value to value.
#[derive(Default)]
pub struct Room {
    scratch: Scratch,
    buffer: Vec<u8>,
}

/// A hash under way. Each part says where it ends, so different runs of parts never read alike.
#[derive(Clone, Copy)]
pub struct Digest(SipHasher13);

impl Digest {
    pub fn with_random_key() -> Self {
        let random = RandomState::new();
        Self(SipHasher13::new_with_keys(
            random.hash_one(0),
            random.hash_one(1),
        ))
    }

    #[inline]
    fn number(mut self, number: u64) -> Self {
        self.0.write_u64(number);
        self
    }

    #[inline]
    fn bytes(self, bytes: &[u8]) -> Self {
        let mut digest = self.number(bytes.len() as u64);
        digest.0.write(bytes);
        digest
    }

    /// An integer and the text that spells it hash alike.
    #[inline]
    fn element(self, element: Element<'_>) -> Self {
        const NO_LENGTH: u64 = u64::MAX;
        match element.canonical() {
            Element::Int(integer) => self.number(NO_LENGTH).number(integer.cast_unsigned()),
            Element::Bytes(bytes) => self.bytes(bytes),
        }
    }

    fn string(self, string: RawString<'_>, buffer: &mut Vec<u8>) -> Result<Self, Cause> {
        Ok(self.element(string.bytes(buffer)?.into()))
    }

    #[inline]
    fn optional(self, number: Option<u64>) -> Self {
        number.map_or(self.number(0), |number| self.number(1).number(number))
    }

    fn id(self, id: Id) -> Self {
        self.number(id.ms).number(id.sequence)
    }

    #[inline]
    fn wide(self, digest: u128) -> Self {
        self.number(digest as u64).number((digest >> 64) as u64)
    }

    #[inline]
    fn finish(self) -> u128 {
        self.0.finish128().as_u128()
    }

    #[inline]
    fn add_to(self, sum: &mut u128) {
        *sum = sum.wrapping_add(self.finish());
    }

    /// One digest of a key's database, name, expiry and value. `None` is as for [`Self::facets`].
    #[inline]
    pub fn of_key(self, key: &Key<'_, '_>, room: &mut Room) -> Result<Option<u128>, Cause> {
        let head = self
            .number(key.db())
            .number(key.kind() as u64)
            .bytes(key.name);
        let head = head.optional(key.expires_at().map(i64::cast_unsigned));
        if key.kind() == Kind::String {
            let string = key.record.value.string(&mut room.scratch)?;
            return Ok(Some(head.bytes(string).finish()));
        }
        Ok(self.facets(key, room)?.map(|facets| {
            let parts = [
                facets.value,
                facets.field_expiry,
                facets.groups,
                facets.position,
                facets.history.unwrap_or(0),
                facets.produced,
                facets.idempotency_settings.unwrap_or(0),
            ];
            parts.into_iter().fold(head, Self::wide).finish()
        }))
    }

    /// `None` for an empty collection, which servers skip.
    pub fn facets(self, key: &Key<'_, '_>, room: &mut Room) -> Result<Option<Facets>, Cause> {
        let (value, buffer) = (&key.record.value, &mut room.buffer);
        match key.kind() {
            Kind::Stream => self.of_stream(value, buffer).map(Some),
            Kind::Array => self.of_array(value, buffer).map(Some),
            Kind::Module => self.of_module(value, buffer).map(Some),
            _ => self.of_items(key, &mut room.scratch),
        }
    }

    fn of_items(self, key: &Key<'_, '_>, scratch: &mut Scratch) -> Result<Option<Facets>, Cause> {
        let (mut facets, mut sequence, mut is_empty) = (Facets::default(), self, true);
        let is_ordered = key.kind() == Kind::List;
        key.for_each_item(scratch, |item| {
            is_empty = false;
            match item {
                Item::Single(element) if is_ordered => sequence = sequence.element(element),
                Item::Single(member) => self.element(member).add_to(&mut facets.value),
                Item::Scored { member, score } => {
                    // Adding zero turns -0 into 0.
                    let score = (score + 0.0).to_bits();
                    self.element(member).number(score).add_to(&mut facets.value);
                }
                Item::Field {
                    name,
                    value,
                    expires_at,
                } => {
                    let field = self.element(name);
                    field.element(value).add_to(&mut facets.value);
                    if let Some(at) = expires_at {
                        field
                            .number(at.cast_unsigned())
                            .add_to(&mut facets.field_expiry);
                    }
                }
            }
            Ok::<_, Cause>(())
        })?;
        if is_ordered {
            facets.value = sequence.finish();
        }
        Ok((!is_empty).then_some(facets))
    }

    /// Leaves out when consumers were last seen, which like LRU moves with mere reading, and the
    /// stated length and first ID, which follow from the entries.
    fn of_stream(self, value: &Value<'_>, buffer: &mut Vec<u8>) -> Result<Facets, Cause> {
        let (mut facets, mut entries) = (Facets::default(), self);
        // The latest of each, which owns the parts that follow.
        let (mut group, mut consumer, mut producer) = (self, self, self);
        value.for_each_stream_part(|part| {
            let Facets {
                groups,
                position,
                produced,
                history: counters,
                idempotency_settings: settings,
                ..
            } = &mut facets;
            match part {
                Part::Node(node) => node.for_each_entry(buffer, |entry| {
                    if !entry.deleted {
                        entries = entries.id(entry.id).number(entry.fields.len() as u64);
                        for &(name, value) in entry.fields {
                            entries = entries.element(name).element(value);
                        }
                    }
                    Ok::<_, Cause>(())
                })?,
                Part::Totals {
                    last_id, history, ..
                } => {
                    *position = self.id(last_id).finish();
                    *counters = history.map(|past| {
                        self.id(past.max_deleted_id)
                            .number(past.entries_added)
                            .finish()
                    });
                }
                Part::Group {
                    name,
                    last_delivered,
                    entries_read,
                } => {
                    group = self.string(name, buffer)?;
                    group.bytes(b"at").id(last_delivered).add_to(groups);
                    if let Some((counters, read)) = counters.as_mut().zip(entries_read) {
                        group.number(read).add_to(counters);
                    }
                }
                Part::Pending {
                    id,
                    delivered_at,
                    deliveries,
                } => {
                    let pending = group.bytes(b"pending").id(id).number(deliveries);
                    pending.number(delivered_at.cast_unsigned()).add_to(groups);
                }
                Part::Consumer { name, .. } => {
                    consumer = group.bytes(b"consumer").string(name, buffer)?;
                    consumer.add_to(groups);
                }
                Part::Owned(id) => consumer.id(id).add_to(groups),
                Part::Released(id) => group.bytes(b"released").id(id).add_to(groups),
                Part::Idempotency { seconds, max_size } => {
                    *settings = Some(self.number(seconds).number(max_size).finish());
                }
                Part::Producer(name) => producer = self.string(name, buffer)?,
                Part::Produced { message, id } => {
                    let record = producer.string(message, buffer)?;
                    record.id(id).add_to(produced);
                }
                Part::IdempotencyTotals { added, duplicates } => {
                    *settings = settings
                        .map(|so_far| self.wide(so_far).number(added).number(duplicates).finish());
                }
            }
            Ok::<_, Cause>(())
        })?;
        facets.value = entries.finish();
        Ok(facets)
    }

    fn of_array(self, value: &Value<'_>, buffer: &mut Vec<u8>) -> Result<Facets, Cause> {
        let mut facets = Facets::default();
        value.for_each_array_part(|part| {
            match part {
                array::Part::Cursor(index) => facets.position = self.number(index).finish(),
                array::Part::Slot { index, content } => {
                    let slot = match content {
                        array::Content::String(string) => self.number(0).string(string, buffer)?,
                        array::Content::Int(integer) => self.number(0).element(integer.into()),
                        array::Content::Float(float) => self.number(1).number(float.to_bits()),
                    };
                    slot.number(index).add_to(&mut facets.value);
                }
            }
            Ok::<_, Cause>(())
        })?;
        Ok(facets)
    }

    /// Only the module knows whether order matters, so it does here.
    fn of_module(self, value: &Value<'_>, buffer: &mut Vec<u8>) -> Result<Facets, Cause> {
        let data = value.module()?;
        let mut items = self
            .bytes(data.name().as_bytes())
            .number(data.version().into());
        data.for_each_item(|item| {
            items = match item {
                module::Item::Signed(number) => items.number(0).number(number.cast_unsigned()),
                module::Item::Unsigned(number) => items.number(1).number(number),
                module::Item::Float(float) => items.number(2).number(float.to_bits().into()),
                module::Item::Double(double) => items.number(3).number(double.to_bits()),
                module::Item::String(string) => items.number(4).string(string, buffer)?,
            };
            Ok::<_, Cause>(())
        })?;
        Ok(Facets {
            value: items.finish(),
            ..Facets::default()
        })
    }
}
