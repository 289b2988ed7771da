//! The libraries that scripts expect beyond Lua's own.

mod bit;
mod json;
mod msgpack;
mod random;
mod records;
mod strings;

use std::sync::LazyLock;
use std::time::Instant;

use super::fault::LuaResult;
use super::vm::{Slot, Stack, Value};
pub use random::Random;

/// Adds ours to `globals`, and replaces some functions of the `standard` libraries.
pub fn install(stack: &mut Stack<'_>, standard: Slot, globals: Slot) -> LuaResult {
    stack.set_field(globals, "bit", |stack| stack.push_library(bit::NATIVES))?;
    stack.set_field(globals, "cjson", json::push_library)?;
    stack.set_field(globals, "cmsgpack", |stack| {
        stack.push_library(msgpack::NATIVES)
    })?;
    stack.set_field(globals, "struct", |stack| {
        stack.push_library(records::NATIVES)
    })?;
    stack.set_field(globals, "os", |stack| {
        stack.push_library(&[("clock", |stack, _| stack.give(clock()))])
    })?;
    for (name, natives) in [("math", random::NATIVES), ("string", strings::NATIVES)] {
        let library = stack.push_field(standard, name)?;
        stack.set_natives(library, natives)?;
        stack.pop(1);
    }
    Ok(())
}

/// Seconds from some fixed moment, for a script to time itself by.
fn clock() -> Value<'static> {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    Value::Number(ORIGIN.elapsed().as_secs_f64())
}

/// How many keys a table has and, if all are positive integers, the largest.
fn survey(stack: &mut Stack<'_>, table: Slot) -> LuaResult<(usize, Option<usize>)> {
    let (mut count, mut largest) = (0, Some(0));
    stack.each_pair(table, |stack, key, _| {
        count += 1;
        largest = largest.and_then(|largest: usize| match stack.get(key) {
            Value::Number(index) if index >= 1.0 && index as u32 as f64 == index => {
                Some(largest.max(index as usize))
            }
            _ => None,
        });
        Ok(())
    })?;
    Ok((count, largest))
}
