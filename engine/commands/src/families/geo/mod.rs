//! Places on Earth, as the members of a sorted set whose scores are their grid cells.

mod area;
mod grid;
mod members;
mod output;
mod polygon;
mod query;
mod search;
#[cfg(test)]
mod tests;

use self::query::{Dialect, stored_key};
use self::search::search;
use super::collection::{EDIT, READ};
use crate::{Access, Categories, KeySpec, Spec};

const MAY_STORE: &[KeySpec] = &[
    KeySpec::at(1, Access::READ),
    KeySpec::parsed(stored_key, Access::REPLACE),
];
const STORES: &[KeySpec] = &[
    KeySpec::at(1, Access::REPLACE),
    KeySpec::at(2, Access::READ),
];

const GEO: Categories = Categories::GEO;

const fn radius(by_member: bool, may_store: bool) -> Dialect {
    Dialect::Radius {
        by_member,
        may_store,
    }
}

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    Spec::keyed(GEO, "geoadd", -5, members::geoadd, EDIT).grow(),
    Spec::keyed(GEO, "geodist", -4, members::geodist, READ).read(),
    Spec::keyed(GEO, "geohash", -2, members::geohash, READ).read(),
    Spec::keyed(GEO, "geopos", -2, members::geopos, READ).read(),
    Spec::keyed(GEO, "geosearch", -7, |call, args| search(call, args, Dialect::Search), READ).read(),
    Spec::keyed(GEO, "geosearchstore", -8, |call, args| search(call, args, Dialect::SearchStore), STORES).grow(),
    Spec::keyed(GEO, "georadius", -6, |call, args| search(call, args, radius(false, true)), MAY_STORE).grow(),
    Spec::keyed(GEO, "georadius_ro", -6, |call, args| search(call, args, radius(false, false)), READ).read(),
    Spec::keyed(GEO, "georadiusbymember", -5, |call, args| search(call, args, radius(true, true)), MAY_STORE).grow(),
    Spec::keyed(GEO, "georadiusbymember_ro", -5, |call, args| search(call, args, radius(true, false)), READ).read(),
];
