//! New names for keys, and new numbers for databases.

use std::collections::BTreeSet;
use std::ffi::OsString;

use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::{Failure, safe_text};

/// Each key and each database is changed at most once, so two can swap. Filters see the old ones.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Renames {
    /// Replace a prefix of keys; the longest that matches is used. OLD may be empty, and has \= for =
    #[arg(long = "rename", value_name = "OLD=NEW", value_parser = OsStringValueParser::new().try_map(prefix_pair))]
    pub prefixes: Vec<(Vec<u8>, Vec<u8>)>,
    /// Move the keys of one database to another
    #[arg(long = "map-db", value_name = "FROM=TO", value_delimiter = ',', value_parser = db_pair)]
    pub databases: Vec<(u64, u64)>,
}

fn prefix_pair(text: OsString) -> Result<(Vec<u8>, Vec<u8>), &'static str> {
    let (mut old, mut rest) = (Vec::new(), text.as_encoded_bytes());
    loop {
        rest = match rest {
            [] => return Err("expected OLD=NEW"),
            [b'=', new @ ..] => return Ok((old, new.to_vec())),
            [b'\\', byte @ b'=', after @ ..] | [byte, after @ ..] => {
                old.push(*byte);
                after
            }
        }
    }
}

fn db_pair(text: &str) -> Result<(u64, u64), &'static str> {
    let number = |text: &str| text.trim().parse::<u16>().ok().map(u64::from);
    (text.split_once('='))
        .and_then(|(from, to)| number(from).zip(number(to)))
        .ok_or("expected two database numbers below 65536, such as 3=0")
}

impl Renames {
    pub fn is_empty(&self) -> bool {
        self.prefixes.is_empty() && self.databases.is_empty()
    }

    pub(super) fn check(&self) -> Result<(), Failure> {
        let prefixes = (self.prefixes.iter()).map(|(old, _)| ("--rename", safe_text(old)));
        let databases = (self.databases.iter()).map(|(from, _)| ("--map-db", from.to_string()));
        let mut seen = BTreeSet::new();
        match (prefixes.chain(databases)).find(|rule| !seen.insert(rule.clone())) {
            Some((option, old)) => Err(Failure::new(format_args!(
                "{option} is given twice for \"{old}\""
            ))),
            None => Ok(()),
        }
    }

    #[inline]
    pub fn db(&self, db: u64) -> u64 {
        let rule = self.databases.iter().find(|(from, _)| *from == db);
        rule.map_or(db, |(_, to)| *to)
    }

    /// The new name, in `buffer`, if there is one.
    #[inline]
    pub fn key<'b>(&self, name: &[u8], buffer: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        let matching = self
            .prefixes
            .iter()
            .filter(|(old, _)| name.starts_with(old));
        let (old, new) = matching.max_by_key(|(old, _)| old.len())?;
        buffer.clear();
        buffer.extend_from_slice(new);
        buffer.extend_from_slice(&name[old.len()..]);
        Some(buffer)
    }
}
