//! Encodes a list, set, sorted set or hash.
//!
//! Invariant: elements keep their order, so a compact encoding that sorts them is used only where
//! they are sorted already. Servers make the other small values compact as they load them.

use std::borrow::Cow;

use holdfast_format::intset::Intset;
use holdfast_format::listpack::{Element, ListpackBuilder};
use holdfast_format::number::{FloatText, parse_i64};
use holdfast_format::rdb::{Encoder, Encoding, Kind, Sink};

use super::json::{Json, Outcome};

/// The defaults up to which servers keep a value in one listpack.
const MOST_COMPACT_ROWS: u64 = 128;
const LONGEST_COMPACT_ELEMENT: usize = 64;

#[derive(Default)]
struct Row<'a> {
    name: Cow<'a, [u8]>,
    score: Option<f64>,
    value: Option<Cow<'a, [u8]>>,
    expires_at: Option<i64>,
}

/// A collection that has been checked and counted.
pub struct Collection<'a> {
    kind: Kind,
    json: Json<'a>,
    count: u64,
    earliest_expiry: Option<i64>,
    /// All of them, if they suit a listpack.
    compact_rows: Option<Vec<Row<'a>>>,
}

impl<'a> Collection<'a> {
    pub fn survey(kind: Kind, json: Json<'a>) -> Outcome<Self> {
        let (mut count, mut earliest_expiry, mut compact_rows) = (0, None, Some(Vec::new()));
        for_each_row(kind, json, |row| {
            count += 1;
            earliest_expiry = earliest_expiry.into_iter().chain(row.expires_at).min();
            match &mut compact_rows {
                Some(rows) if count <= MOST_COMPACT_ROWS && row.may_follow(rows.last()) => {
                    rows.push(row);
                }
                _ => compact_rows = None,
            }
        })?;
        Ok(Self {
            kind,
            json,
            count,
            earliest_expiry,
            compact_rows: compact_rows.filter(|rows| !rows.is_empty()),
        })
    }

    pub fn write(&self, key: &[u8], encoder: &mut Encoder<impl Sink>) -> Outcome {
        if let Some(rows) = &self.compact_rows {
            write_compact(self.kind, key, rows, encoder);
            return Ok(());
        }
        let encoding = match (self.kind, self.earliest_expiry) {
            (Kind::List, _) => Encoding::List,
            (Kind::Set, _) => Encoding::Set,
            (Kind::SortedSet, _) => Encoding::SortedSet,
            (_, None) => Encoding::Hash,
            (_, Some(_)) => Encoding::ExpiringHash,
        };
        encoder.begin_value(encoding, Some(key));
        if let Some(earliest) = self.earliest_expiry {
            encoder.time(earliest);
        }
        encoder.length(self.count);
        for_each_row(self.kind, self.json, |row| {
            if let Some(earliest) = self.earliest_expiry {
                encoder.length(row.expires_at.map_or(0, |at| at.abs_diff(earliest) + 1));
            }
            encoder.string(&row.name);
            if let Some(score) = row.score {
                encoder.score(score);
            }
            if let Some(value) = &row.value {
                encoder.string(value);
            }
        })
    }
}

impl Row<'_> {
    /// Whether it can come next in a listpack, where servers would read a score of -0 as 0.
    fn may_follow(&self, previous: Option<&Self>) -> bool {
        let longest = (self.value.as_deref()).map_or(0, <[u8]>::len);
        let is_in_place = self.score.is_none_or(|score| {
            score.to_bits() != (-0.0_f64).to_bits()
                && previous.is_none_or(|row| (row.score, &row.name) < (self.score, &self.name))
        });
        longest.max(self.name.len()) <= LONGEST_COMPACT_ELEMENT
            && self.expires_at.is_none()
            && is_in_place
    }
}

fn write_compact(kind: Kind, key: &[u8], rows: &[Row<'_>], encoder: &mut Encoder<impl Sink>) {
    if kind == Kind::Set
        && let Some(numbers) =
            (rows.iter().map(|row| parse_i64(&row.name))).collect::<Option<Vec<_>>>()
        && numbers.is_sorted_by(|left, right| left < right)
    {
        encoder.begin_value(Encoding::SetIntset, Some(key));
        return encoder.string(Intset::from_iter(numbers).as_bytes());
    }
    let mut listpack = ListpackBuilder::new();
    for row in rows {
        let score = row.score.map(FloatText::new);
        let score = score.as_ref().map(FloatText::as_bytes);
        for element in [Some(&*row.name), score, row.value.as_deref()] {
            element.inspect(|bytes| listpack.push(Element::Bytes(bytes)));
        }
    }
    let encoding = match kind {
        Kind::List => Encoding::ListNodes,
        Kind::Set => Encoding::SetListpack,
        Kind::SortedSet => Encoding::SortedSetListpack,
        _ => Encoding::HashListpack,
    };
    encoder.begin_value(encoding, Some(key));
    if kind == Kind::List {
        encoder.length(1);
        encoder.listpack_node(listpack.view().as_bytes());
    } else {
        encoder.string(listpack.view().as_bytes());
    }
}

fn for_each_row<'a>(kind: Kind, json: Json<'a>, mut visit: impl FnMut(Row<'a>)) -> Outcome {
    if matches!(kind, Kind::List | Kind::Set) {
        return json.for_each_element(|element| {
            visit(Row {
                name: element.bytes()?,
                ..Row::default()
            });
            Ok(())
        });
    }
    json.for_each_member(|name, content| {
        let mut row = Row {
            name: name.name_bytes()?,
            ..Row::default()
        };
        match kind {
            Kind::SortedSet => row.score = Some(read_score(content)?),
            _ => read_field(content, &mut row)?,
        }
        visit(row);
        Ok(())
    })
}

fn read_score(json: Json<'_>) -> Outcome<f64> {
    let text = json.text().ok();
    (text.and_then(|text| text.parse().ok()))
        .filter(|score: &f64| !score.is_nan())
        .ok_or_else(|| json.expected(r#"a score: a number, "inf" or "-inf""#))
}

fn read_field<'a>(json: Json<'a>, row: &mut Row<'a>) -> Outcome {
    if !json.is_object() {
        row.value = Some(json.bytes()?);
        return Ok(());
    }
    let [value, expires_at, base64] = json.members(["value", "expires_at", "base64"])?;
    row.value = Some(match base64.value {
        Some(_) => json.bytes()?,
        None => value.bytes()?,
    });
    row.expires_at = expires_at.integer()?;
    match row.expires_at {
        Some(..=0) => Err(json.fault("a field's \"expires_at\" must be above 0")),
        _ => Ok(()),
    }
}
