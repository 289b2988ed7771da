//! `rdbtool diff`.
//!
//! Each key of both files becomes one digest, and equal digests cancel. Only the keys left over are
//! looked at again, to name them and to say what has changed.

mod digest;
mod listing;
mod side;

use std::path::PathBuf;

use holdfast_toolkit::dump::{Dump, Key};
use holdfast_toolkit::{
    Destination, Failure, Filter, Report, Task, Verdict, help_with_statuses, is_pipe_name, now_ms,
};
use itertools::{EitherOrBoth, Itertools};

use self::digest::{Aspect, Digest, Room};
use self::listing::Listing;
use self::side::Survey;

/// List the keys and function libraries added, removed and changed from A to B, whatever their
/// order and encoding
#[derive(clap::Args)]
#[command(after_help = help_with_statuses(&[
    "rdbtool diff monday.rdb tuesday.rdb",
    "rdbtool diff redis.rdb valkey.rdb --not-expired --expiry drop",
    "rdbtool diff --json a.rdb b.rdb | jq -r 'select(.change == \"removed\") | .key'",
], "0 equal; 1 different; 2 could not run, or a file is damaged"))]
pub struct Diff {
    /// The older RDB file
    a: PathBuf,
    /// The newer RDB file
    b: PathBuf,
    #[command(flatten)]
    filter: Filter,
}

impl Task for Diff {
    fn run(&self, as_json: bool) -> Result<Report, Failure> {
        match self.compare(as_json) {
            // Here an exit status of 1 means that the files differ.
            Err(Failure::Damaged(report)) => Err(Failure::new(report.lines.join("\n"))),
            // Only differences are written, so there was one.
            Err(Failure::ClosedPipe) => Ok(Report::silent(Verdict::Different)),
            other => other,
        }
    }
}

impl Diff {
    fn compare(&self, as_json: bool) -> Result<Report, Failure> {
        if is_pipe_name(&self.a) && is_pipe_name(&self.b) {
            return Err(Failure::new("only one of the files can be standard input"));
        }
        // Both files are judged at the same moment.
        let mut filter = self.filter.clone();
        filter.as_of.get_or_insert_with(now_ms);
        let dumps = (Dump::open(&self.a)?, Dump::open(&self.b)?);
        let (a, b) = (dumps.0.select(&filter)?, dumps.1.select(&filter)?);

        let digest = Digest::with_random_key();
        let (mut old, mut new) = (Survey::of(&a, digest)?, Survey::of(&b, digest)?);
        let equal = old.cancel(&mut new);
        let (old_keys, new_keys) = (old.take_unmatched(a)?, new.take_unmatched(b)?);

        let mut summary = Destination::STDOUT.write(|out| {
            let (mut listing, mut room) = (Listing::new(out, as_json), Room::default());
            for pair in old
                .libraries
                .iter()
                .merge_join_by(&new.libraries, |a, b| a.0.cmp(b.0))
            {
                if pair.as_ref().both().is_none_or(|(old, new)| old != new) {
                    listing.library(pair.map_any(|old| &old.0[..], |new| &new.0[..]))?;
                }
            }
            let by_name =
                |a: &Key<'_, '_>, b: &Key<'_, '_>| (a.db(), a.name).cmp(&(b.db(), b.name));
            for pair in old_keys.iter().merge_join_by(new_keys.iter(), by_name) {
                let mut aspects = Vec::new();
                if let EitherOrBoth::Both(old, new) = &pair {
                    let lacks_counters = find_changes([old, new], digest, &mut room, &mut aspects)?;
                    listing.summary.streams_without_counters += u64::from(lacks_counters);
                    if aspects.is_empty() {
                        listing.summary.equal += 1;
                        continue;
                    }
                }
                listing.key(pair, &aspects)?;
            }
            Ok(listing.summary)
        })?;
        summary.equal += equal;
        summary.module_records = old.module_records + new.module_records;
        Ok(summary.report())
    }
}

/// Adds how two keys differ to `aspects`. Says whether just one of them has stream counters.
fn find_changes(
    [old, new]: [&Key<'_, '_>; 2],
    digest: Digest,
    room: &mut Room,
    aspects: &mut Vec<Aspect>,
) -> Result<bool, Failure> {
    let mut lacks_counters = false;
    if old.kind() == new.kind() {
        let mut facets = |key| digest.facets(key, room).map_err(Failure::new);
        let (old, new) = (
            facets(old)?.unwrap_or_default(),
            facets(new)?.unwrap_or_default(),
        );
        aspects.extend(old.changes(&new));
        lacks_counters = old.has_history() != new.has_history();
    } else {
        aspects.push(Aspect::Type);
    }
    if old.expires_at() != new.expires_at() {
        aspects.push(Aspect::Expiry);
    }
    Ok(lacks_counters)
}
