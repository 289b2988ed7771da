//! The report's contents, as the text, the JSON and the page all show them.

use std::cmp::Reverse;

use holdfast_format::rdb::Kind;
use holdfast_toolkit::dump::Selected;
use holdfast_toolkit::{Failure, safe_path, safe_text, time_text};
use serde::Serialize;

use super::ledger::{ByKind, EXPIRED, EXPIRY_BANDS, Ledger, Tally};
use super::shape::Shape;

#[derive(Serialize)]
pub struct Findings {
    pub file: String,
    /// When expiry was judged.
    pub as_of: String,
    pub keys: u64,
    pub bytes: u64,
    /// The part of `bytes` that a server would drop as it loads the file.
    pub expired_bytes: u64,
    pub types: Vec<Share>,
    pub expiry: Vec<Share>,
    pub largest: Vec<LargeKey>,
    pub prefixes: Prefix,
}

#[derive(Serialize)]
pub struct Share {
    pub name: &'static str,
    pub keys: u64,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct LargeKey {
    pub db: u64,
    pub key: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub bytes: u64,
    pub length: Option<u64>,
    pub expires_at: Option<i64>,
}

#[derive(Serialize)]
pub struct Prefix {
    /// What it adds to its parent's prefix.
    pub name: String,
    pub keys: u64,
    pub expiring: u64,
    pub bytes: u64,
    /// The type that takes most of its bytes.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// Largest first. They leave out the keys that fit none of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Prefix>,
}

fn total(tallies: &[Tally]) -> Tally {
    let mut total = Tally::default();
    tallies.iter().for_each(|tally| total += *tally);
    total
}

struct Reckoner<'a> {
    shape: &'a Shape<'a>,
    ledger: &'a Ledger,
    keys: u64,
}

impl Reckoner<'_> {
    /// Every key bears an equal part of the tables.
    fn bytes(&self, keys: u64, own_bytes: u64) -> u64 {
        let tables = u128::from(self.ledger.table_bytes) * u128::from(keys);
        own_bytes + (tables / u128::from(self.keys.max(1))) as u64
    }

    fn share(&self, name: &'static str, tally: Tally) -> Share {
        Share {
            name,
            keys: tally.keys,
            bytes: self.bytes(tally.keys, tally.bytes),
        }
    }

    /// Those that are present, largest first.
    fn types(&self, kinds: &ByKind) -> Vec<Share> {
        let present = Kind::ALL
            .into_iter()
            .zip(kinds)
            .filter(|(_, tally)| tally.keys > 0);
        let mut types =
            Vec::from_iter(present.map(|(kind, tally)| self.share(kind.name(), *tally)));
        types.sort_by_key(|share| Reverse(share.bytes));
        types
    }

    /// A node with all that is under it. A lone child that has all its keys is joined to it.
    fn prefix(&self, node: usize, mut name: String) -> (Prefix, ByKind) {
        let (mut kinds, mut children) = (self.ledger.nodes[node], Vec::new());
        for (segment, &child) in &self.shape.nodes[node].children {
            let name = safe_text(segment.word) + &safe_text(segment.separator);
            let (child, below) = self.prefix(child, name);
            kinds
                .iter_mut()
                .zip(below)
                .for_each(|(tally, more)| *tally += more);
            children.extend((child.keys > 0).then_some(child));
        }
        children.sort_by_key(|child| Reverse(child.bytes));
        let all = total(&kinds);
        if let Some(only) = children.pop_if(|child| child.keys == all.keys && node != 0) {
            name += &only.name;
            children = only.children;
        }
        let prefix = Prefix {
            name,
            keys: all.keys,
            expiring: all.expiring,
            bytes: self.bytes(all.keys, all.bytes),
            kind: self
                .types(&kinds)
                .first()
                .map_or("none", |share| share.name),
            children,
        };
        (prefix, kinds)
    }
}

impl Findings {
    pub fn new(
        selected: &Selected<'_>,
        shape: &Shape<'_>,
        ledger: &Ledger,
    ) -> Result<Self, Failure> {
        let keys = total(&ledger.expiry).keys;
        let reckoner = Reckoner {
            shape,
            ledger,
            keys,
        };
        let (prefixes, kinds) = reckoner.prefix(0, String::new());
        let bands = EXPIRY_BANDS.iter().zip(ledger.expiry);
        let expiry = Vec::from_iter(bands.map(|((name, _), tally)| reckoner.share(name, tally)));
        let largest = ledger.largest.iter().map(|key| {
            let record = selected.record_at(key.offset.0, key.db);
            let name = record
                .expect("this record has been read before")
                .key
                .to_vec();
            Ok(LargeKey {
                db: key.db,
                key: safe_text(&name.map_err(Failure::new)?),
                kind: key.kind.name(),
                bytes: reckoner.bytes(1, key.bytes),
                length: (!matches!(key.kind, Kind::Array | Kind::Module)).then_some(key.len),
                expires_at: key.expires_at,
            })
        });
        Ok(Self {
            file: safe_path(selected.dump.path()),
            as_of: time_text(selected.selection.now_ms),
            keys,
            bytes: prefixes.bytes,
            expired_bytes: expiry[EXPIRED].bytes,
            types: reckoner.types(&kinds),
            expiry,
            largest: largest.collect::<Result<_, Failure>>()?,
            prefixes,
        })
    }
}
