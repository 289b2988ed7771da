//! Counts the selected keys of a dump by database and type.

use std::collections::BTreeMap;
use std::iter::Sum;

use holdfast_durable::snapshot::scan::Scanned;
use holdfast_format::rdb::{Directive, Kind};
use holdfast_toolkit::Failure;
use holdfast_toolkit::dump::{Found, Selected};

#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Tally {
    pub keys: u64,
    /// Of the values, when not compressed.
    pub bytes: u64,
    pub expiring: u64,
    pub expired: u64,
}

impl Tally {
    fn add(&mut self, more: Self) {
        self.keys += more.keys;
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.expiring += more.expiring;
        self.expired += more.expired;
    }
}

impl<'a> Sum<&'a Self> for Tally {
    fn sum<I: Iterator<Item = &'a Self>>(tallies: I) -> Self {
        let mut total = Self::default();
        tallies.for_each(|tally| total.add(*tally));
        total
    }
}

#[derive(Default)]
pub struct Census {
    pub databases: BTreeMap<u64, BTreeMap<Kind, Tally>>,
    pub functions: u64,
}

impl Census {
    pub fn of(selected: &Selected<'_>) -> Result<(Self, Scanned), Failure> {
        let (mut census, now_ms) = (Self::default(), selected.selection.now_ms);
        let scanned = selected.fold(
            |found, _: &mut (), batch: &mut Self| {
                match found {
                    Found::Key(key) => batch.tally(key.db(), key.kind()).add(Tally {
                        keys: 1,
                        bytes: key.size()?,
                        expiring: key.expires_at().is_some().into(),
                        expired: key.expires_at().is_some_and(|at| at < now_ms).into(),
                    }),
                    Found::Other(Directive::Function(_)) => batch.functions += 1,
                    Found::Other(_) => {}
                }
                Ok(())
            },
            |batch| {
                census.functions += batch.functions;
                for (db, kinds) in batch.databases {
                    (kinds.into_iter()).for_each(|(kind, more)| census.tally(db, kind).add(more));
                }
                Ok(())
            },
        )?;
        Ok((census, scanned))
    }

    #[inline]
    fn tally(&mut self, db: u64, kind: Kind) -> &mut Tally {
        self.databases
            .entry(db)
            .or_default()
            .entry(kind)
            .or_default()
    }

    pub fn total(&self) -> Tally {
        self.databases.values().flat_map(BTreeMap::values).sum()
    }

    pub fn of_kind(&self, kind: Kind) -> Tally {
        (self.databases.values().filter_map(|kinds| kinds.get(&kind))).sum()
    }
}
