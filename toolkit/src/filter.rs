//! Which keys a command works on. Every command of both tools takes these options.

use std::ffi::OsString;

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use holdfast_format::glob;
use holdfast_format::rdb::{Cause, KeyRecord, Kind};

use crate::{ExpiryChange, ExpiryEdit, Failure, now_ms, parse_time};

/// A key must pass every option given. An option that is repeated passes on any of its values.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// Only these databases
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub db: Vec<u64>,
    /// Not these databases
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub not_db: Vec<u64>,
    /// Only keys that match a pattern, as in KEYS
    #[arg(long = "match", value_name = "GLOB")]
    pub pattern: Vec<OsString>,
    /// No keys that match a pattern
    #[arg(long = "not-match", value_name = "GLOB")]
    pub not_pattern: Vec<OsString>,
    /// Only these types
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', ignore_case = true, value_parser = kinds())]
    pub kind: Vec<Kind>,
    /// Not these types
    #[arg(long = "not-type", value_name = "TYPE", value_delimiter = ',', ignore_case = true, value_parser = kinds())]
    pub not_kind: Vec<Kind>,
    /// Only values of at least this size when not compressed, such as 512, 10kB or 1MiB
    #[arg(long, value_name = "SIZE")]
    pub min_size: Option<ByteSize>,
    /// Only values of at most this size
    #[arg(long, value_name = "SIZE")]
    pub max_size: Option<ByteSize>,
    /// Only keys that have expired
    #[arg(long, conflicts_with = "not_expired")]
    pub expired: bool,
    /// Only keys that have not expired
    #[arg(long)]
    pub not_expired: bool,
    /// Judge expiry at this time instead of now
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub as_of: Option<i64>,
    /// What to do with expiries: keep, drop, shift (each key gets back the time that it had left
    /// when the input was written), or a duration to add, such as +2h
    #[arg(
        long,
        value_name = "HOW",
        default_value = "keep",
        allow_hyphen_values = true
    )]
    pub expiry: ExpiryChange,
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::ALL.map(Kind::name)).try_map(|name| {
        let mut kinds = Kind::ALL.into_iter();
        (kinds.find(|kind| kind.name().eq_ignore_ascii_case(&name))).ok_or("no such type")
    })
}

impl Filter {
    /// Whether every key passes, unchanged.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Fixes the times, for an input that was written at `written_at_ms` if that is known.
    pub fn resolve(&self, written_at_ms: Option<i64>) -> Result<Selection<'_>, Failure> {
        const NO_AGE: &str = "the input does not say when it was written: give --expiry a duration";
        let now_ms = self.as_of.unwrap_or_else(now_ms);
        let expiry = match self.expiry {
            ExpiryChange::Keep => ExpiryEdit::Keep,
            ExpiryChange::Drop => ExpiryEdit::Drop,
            ExpiryChange::ShiftBy(ms) => ExpiryEdit::Shift { ms },
            ExpiryChange::ShiftByAge => ExpiryEdit::Shift {
                ms: now_ms.saturating_sub(written_at_ms.ok_or_else(|| Failure::new(NO_AGE))?),
            },
        };
        Ok(Selection {
            filter: self,
            now_ms,
            expiry,
        })
    }
}

/// A filter, applied to one input.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    filter: &'a Filter,
    /// When expiry is judged.
    pub now_ms: i64,
    pub expiry: ExpiryEdit,
}

#[inline]
fn passes<T>(wanted: &[T], unwanted: &[T], is_it: impl Fn(&T) -> bool) -> bool {
    (wanted.is_empty() || wanted.iter().any(&is_it)) && !unwanted.iter().any(&is_it)
}

impl Selection<'_> {
    #[inline]
    pub fn has_db(&self, db: u64) -> bool {
        passes(&self.filter.db, &self.filter.not_db, |&each| each == db)
    }

    #[inline]
    pub fn has_name(&self, name: &[u8]) -> bool {
        passes(&self.filter.pattern, &self.filter.not_pattern, |pattern| {
            glob::matches(pattern.as_encoded_bytes(), name)
        })
    }

    /// Whether a key of an RDB passes.
    #[inline]
    pub fn has_key(&self, name: &[u8], record: &KeyRecord<'_>) -> Result<bool, Cause> {
        let (value, expires_at) = (record.value, record.attributes.expires_at);
        Ok(self.has_db(record.db)
            && self.has_name(name)
            && self.has_value(value.kind(), expires_at, || value.plain_size())?)
    }

    /// Whether a value passes. `expires_at` is as stored: it is judged after any shift, but before
    /// it is dropped. `size` is asked for only if it matters.
    #[inline]
    pub fn has_value<E>(
        &self,
        kind: Kind,
        expires_at: Option<i64>,
        size: impl FnOnce() -> Result<u64, E>,
    ) -> Result<bool, E> {
        let filter = self.filter;
        let judged = self.expiry.apply(expires_at).or(expires_at);
        let is_excluded = match judged.is_some_and(|at| at < self.now_ms) {
            true => filter.not_expired,
            false => filter.expired,
        };
        if is_excluded || !passes(&filter.kind, &filter.not_kind, |&each| each == kind) {
            return Ok(false);
        }
        Ok(match (filter.min_size, filter.max_size) {
            (None, None) => true,
            (least, most) => {
                let size = ByteSize(size()?);
                least.is_none_or(|least| size >= least) && most.is_none_or(|most| size <= most)
            }
        })
    }
}
