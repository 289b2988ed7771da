//! Keeps `table.sort` from running long unwatched.
//!
//! Lua's quicksort is quadratic on some orders, and its own comparisons reach no hook. So a long
//! list of plain items is sorted here, and any other long sort gets a comparison that counts.

use std::cmp::Ordering;

use super::fault::LuaResult;
use super::run::Run;
use super::vm::{Operator, Slot, Stack, Value};

const MOST_UNWATCHED_ITEMS: usize = 10_000;
const LONGEST_UNWATCHED_TEXT: usize = 1024;
/// Sorting this many takes under a second, during which nobody is answered.
const MOST_PLAIN_ITEMS: usize = 1_000_000;
const MOST_PLAIN_BYTES: usize = 32 << 20;
const LIST: Slot = 1;

/// A guard for `table.sort(list)`.
pub fn watch(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    if stack.argument(LIST) != Value::Table || !stack.argument(2).is_missing() {
        return Ok(0);
    }
    let len = stack.length_of(LIST);
    if len <= MOST_UNWATCHED_ITEMS {
        let is_short = |item: Value<'_>| (text_len(item) <= LONGEST_UNWATCHED_TEXT).then_some(());
        if gather(stack, len, is_short)?.is_some() {
            return run.spend(stack, len * len / 64).map(|()| 0);
        }
    } else if len <= MOST_PLAIN_ITEMS && sort_plain(stack, len)? {
        run.spend(stack, len * 32)?;
        // Lua's own sort is left nothing to do.
        stack.push_table(0, 0)?;
        stack.replace_table(LIST);
        return Ok(0);
    }
    stack.push_operator(Operator::Less)?;
    stack.guard(count_comparison).map(|_| 1)
}

/// Sorts a list of only numbers or only strings, and says whether it was one.
fn sort_plain(stack: &mut Stack<'_>, len: usize) -> LuaResult<bool> {
    let as_number = |item: Value<'_>| match item {
        Value::Number(number) if !number.is_nan() => Some(number),
        _ => None,
    };
    if let Some(numbers) = gather(stack, len, as_number)? {
        return store_sorted(stack, numbers, f64::total_cmp, |&number| {
            Value::Number(number)
        });
    }
    let mut bytes = 0;
    let as_text = |item: Value<'_>| {
        bytes += text_len(item);
        match item {
            Value::Text(text) if bytes <= MOST_PLAIN_BYTES => Some(text.to_vec()),
            _ => None,
        }
    };
    match gather(stack, len, as_text)? {
        Some(texts) => store_sorted(stack, texts, Vec::cmp, |text| Value::Text(text)),
        None => Ok(false),
    }
}

/// What `read` makes of each item, if it takes them all.
fn gather<T>(
    stack: &mut Stack<'_>,
    len: usize,
    mut read: impl FnMut(Value<'_>) -> Option<T>,
) -> LuaResult<Option<Vec<T>>> {
    (1..=len)
        .map(|index| {
            let slot = stack.push_item(LIST, index)?;
            let item = read(stack.get(slot));
            stack.pop(1);
            Ok(item)
        })
        .collect()
}

fn store_sorted<T>(
    stack: &mut Stack<'_>,
    mut items: Vec<T>,
    order: impl Fn(&T, &T) -> Ordering,
    as_value: impl Fn(&T) -> Value<'_>,
) -> LuaResult<bool> {
    items.sort_unstable_by(order);
    for (index, item) in (1..).zip(&items) {
        stack.push(as_value(item))?;
        stack.set_item(LIST, index)?;
    }
    Ok(true)
}

fn count_comparison(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    let steps = 1 + text_len(stack.argument(1)) / 64;
    run.spend(stack, steps).map(|()| 0)
}

fn text_len(value: Value<'_>) -> usize {
    match value {
        Value::Text(text) => text.len(),
        _ => 0,
    }
}
