//! Intersections, unions and differences.
//!
//! Each is worked out as members borrowed from the sources, so a reply copies a member once and a
//! stored result is built at its final size.

use foldhash::{HashSet, HashSetExt};
use holdfast_format::listpack::Element;
use holdfast_store::set::{Set, SetBuilder};
use holdfast_store::{Collection, Db, Entry};

use crate::families::collection::store_result;
use crate::multi_pop::NO_KEYS;
use crate::{Args, Call, CommandError, CommandResult, EventClass};

/// One for each key named; `None` where it is missing.
type Sources<'a> = Vec<Option<&'a Set>>;
type Operation = fn(Sources<'_>) -> Vec<Element<'_>>;

fn sources<'a>(db: &'a mut Db<'_>, keys: &[&[u8]]) -> CommandResult<Sources<'a>> {
    let as_set = |entry: &'a Entry| entry.get().ok_or(CommandError::WRONG_TYPE);
    db.read_all(keys)
        .into_iter()
        .map(|entry| entry.map(as_set).transpose())
        .collect()
}

/// The sets that exist, each once, smallest first.
fn distinct_by_size<'a>(sources: &[Option<&'a Set>]) -> Vec<&'a Set> {
    let mut sets: Vec<_> = sources.iter().copied().flatten().collect();
    sets.sort_unstable_by_key(|&set| (set.len(), std::ptr::from_ref(set)));
    sets.dedup_by_key(|&mut set| std::ptr::from_ref(set));
    sets
}

/// Shows `found` the members of `base` whose membership of each of `others` is as `wanted`, until
/// it returns false. Small batches stay in the cache while they meet each set.
fn sift<'a>(
    base: &'a Set,
    others: &[&Set],
    wanted: bool,
    mut found: impl FnMut(&[Element<'a>]) -> bool,
) {
    const BATCH: usize = 64;
    let mut members = base.iter();
    let mut batch = Vec::with_capacity(BATCH);
    for _ in 0..base.len().div_ceil(BATCH) {
        batch.clear();
        batch.extend(members.by_ref().take(BATCH));
        for other in others {
            other.filter(&mut batch, wanted);
            if batch.is_empty() {
                break;
            }
        }
        if !found(&batch) {
            break;
        }
    }
}

fn keep_in<'a>(result: &mut Vec<Element<'a>>) -> impl FnMut(&[Element<'a>]) -> bool {
    |batch| {
        result.extend_from_slice(batch);
        true
    }
}

fn intersect<'a>(sources: &[Option<&'a Set>], found: impl FnMut(&[Element<'a>]) -> bool) {
    if sources.iter().all(Option::is_some)
        && let Some((smallest, others)) = distinct_by_size(sources).split_first()
    {
        sift(smallest, others, true, found);
    }
}

fn intersection(sources: Sources<'_>) -> Vec<Element<'_>> {
    let mut result = Vec::new();
    intersect(&sources, keep_in(&mut result));
    result
}

fn union(sources: Sources<'_>) -> Vec<Element<'_>> {
    let sets = distinct_by_size(&sources);
    let Some((&largest, others)) = sets.split_last() else {
        return Vec::new();
    };
    let mut result = Vec::with_capacity(largest.len());
    result.extend(largest.iter());
    let mut seen = HashSet::new();
    for set in others {
        sift(set, &[largest], false, |batch| {
            // The members of a single other set cannot repeat each other.
            result.extend(
                batch
                    .iter()
                    .filter(|&&member| others.len() == 1 || seen.insert(member)),
            );
            true
        });
    }
    result
}

fn difference(sources: Sources<'_>) -> Vec<Element<'_>> {
    let mut result = Vec::new();
    let [Some(first), others @ ..] = &sources[..] else {
        return result;
    };
    let mut others = distinct_by_size(others);
    others.reverse();
    // Asking many small sets about every member costs more than gathering them once.
    let small_from = others.partition_point(|other| other.len() >= first.len() / 4);
    let gathered = if others.len() - small_from > 1 {
        others.split_off(small_from)
    } else {
        Vec::new()
    };
    sift(first, &others, false, keep_in(&mut result));
    if !gathered.is_empty() {
        let excluded: HashSet<_> = gathered.into_iter().flat_map(Set::iter).collect();
        result.retain(|member| !excluded.contains(member));
    }
    result
}

fn reply_with(call: &mut Call<'_>, args: Args<'_>, operation: Operation) -> CommandResult {
    let members = operation(sources(&mut call.db, args.rest())?);
    call.reply.set(members.len());
    members
        .into_iter()
        .for_each(|member| call.reply.element(member));
    Ok(())
}

fn store(call: &mut Call<'_>, mut args: Args<'_>, operation: Operation) -> CommandResult {
    let destination = args.bytes()?;
    let members = operation(sources(&mut call.db, args.rest())?);
    let mut builder = SetBuilder::new(members.len(), call.thresholds);
    members.into_iter().for_each(|member| builder.push(member));
    let set = (builder.finish()).expect("each operation gives a member once");
    store_result(call, destination, set, EventClass::Set);
    Ok(())
}

/// `SINTER key [key ...]`
pub fn sinter(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    reply_with(call, args, intersection)
}

/// `SUNION key [key ...]`
pub fn sunion(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    reply_with(call, args, union)
}

/// `SDIFF key [key ...]`
pub fn sdiff(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    reply_with(call, args, difference)
}

/// `SINTERSTORE destination key [key ...]`
pub fn sinterstore(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    store(call, args, intersection)
}

/// `SUNIONSTORE destination key [key ...]`
pub fn sunionstore(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    store(call, args, union)
}

/// `SDIFFSTORE destination key [key ...]`
pub fn sdiffstore(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    store(call, args, difference)
}

/// `SINTERCARD numkeys key [key ...] [LIMIT limit]`
pub fn sintercard(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let key_count = args.at_least(1, NO_KEYS)?;
    let keys = args.several(key_count).ok_or(CommandError::TOO_MANY_KEYS)?;
    let mut limit = usize::MAX;
    while args.accept("limit") {
        limit = args.limit("ERR LIMIT can't be negative")?;
    }
    args.finish()?;
    let mut count = 0;
    intersect(&sources(&mut call.db, keys)?, |batch| {
        count += batch.len();
        count < limit
    });
    call.reply.count(count.min(limit));
    Ok(())
}
