//! Handlers and key specs that are the same for every type of collection.

use std::ops::Range;

use holdfast_store::{Collection, Entry, Need, Stored, Thresholds};

use crate::{Access, Args, Call, CommandResult, Event, EventClass, KeySpec};

pub const READ: &[KeySpec] = &[KeySpec::at(1, Access::READ)];
pub const MEASURE: &[KeySpec] = &[KeySpec::at(1, Access::RO)];
pub const ADD: &[KeySpec] = &[KeySpec::at(1, Access::ADD)];
pub const EDIT: &[KeySpec] = &[KeySpec::at(1, Access::EDIT)];
pub const READ_EDIT: &[KeySpec] = &[KeySpec::at(1, Access::READ_EDIT)];
pub const TRIM: &[KeySpec] = &[KeySpec::at(1, Access::TRIM)];
pub const POP: &[KeySpec] = &[KeySpec::at(1, Access::POP)];
pub const MOVE: &[KeySpec] = &[KeySpec::at(1, Access::POP), KeySpec::at(2, Access::ADD)];

/// `LLEN key` and its kin.
pub fn length<T: Stored + Collection>(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    call.reply
        .count(call.db.get::<T>(args.bytes()?)?.map_or(0, T::len));
    Ok(())
}

/// Replies with how many elements `remove` took out of `key`, and drops the key if that was all.
pub fn remove_from<T: Stored + Collection>(
    call: &mut Call<'_>,
    key: &[u8],
    event: Event,
    remove: impl FnOnce(&mut T, &Thresholds) -> usize,
) -> CommandResult {
    remove_some(call, key, Need::Everything, event, remove)
}

/// `remove_from`, where `remove` may need only part of a hash.
#[inline]
pub fn remove_some<T: Stored + Collection>(
    call: &mut Call<'_>,
    key: &[u8],
    need: Need<'_>,
    event: Event,
    remove: impl FnOnce(&mut T, &Thresholds) -> usize,
) -> CommandResult {
    let mut removed = 0;
    if let Some(collection) = call.db.open_for(key, need).into_mut::<T>()? {
        removed = remove(collection, call.thresholds);
        if removed > 0 {
            let emptied = collection.is_empty();
            call.shrunk(key, event, emptied);
        }
    }
    call.reply.count(removed);
    Ok(())
}

/// The elements from `start` to `stop` inclusive that exist. Either may count from the end.
pub fn resolve_range(start: i64, stop: i64, len: usize) -> Range<usize> {
    let from_start = |index: i64| if index < 0 { index + len as i64 } else { index };
    let end = from_start(stop).saturating_add(1).clamp(0, len as i64);
    from_start(start).clamp(0, end) as usize..end as usize
}

/// Makes `result` the value of `destination`, or removes the key if it is empty, and replies with
/// its length. The event is named after the command.
pub fn store_result<T: Stored + Collection>(
    call: &mut Call<'_>,
    destination: &[u8],
    result: T,
    class: EventClass,
) {
    call.reply.count(result.len());
    if !result.is_empty() {
        call.db.put(Entry::with_value(destination, result, None));
        call.changed(destination, class.event(call.name));
    } else if call.db.remove(destination) {
        call.changed(destination, Event::DEL);
    }
}
