//! Builds a Lua state in which a script can reach nothing but its own values and the data.
//!
//! Invariant: nothing that one script does changes what another finds in a global or a library,
//! apart from the settings that `cjson` and `math.randomseed` offer. `sandbox.lua` hides the shared
//! tables behind views, and the guards here stop the standard functions that would get round one,
//! or that mishandle extreme arguments or run unwatched for long. Tested in `tests/sandbox.rs`.

use std::ffi::CString;

use super::fault::{Fault, LuaResult};
use super::run::{Job, Run};
use super::vm::{Handle, Native, Operator, Slot, Stack, Value, Vm};
use super::{Kind, api, libraries, sort};

/// The table behind the globals that scripts see.
pub const GLOBALS: Handle = Handle::fixed(0);
/// The same, while a function library loads.
pub const LIBRARY_GLOBALS: Handle = Handle::fixed(1);
const SHOW_GLOBALS: Handle = Handle::fixed(2);
const VIEWS: Handle = Handle::fixed(3);
const PLAIN_NEXT: Handle = Handle::fixed(4);
const GUARDED_NEXT: Handle = Handle::fixed(5);
/// The error handler that records where an error arose.
pub const NOTE_PLACE: Handle = Handle::fixed(6);
/// `Operator::Index`.
pub const INDEX: Handle = Handle::fixed(7);

/// The name of our own chunk, which errors do not point into.
pub const CHUNK: &str = "sandbox";

const GUARDS: &[(&str, &str, Native)] = &[
    ("_G", "collectgarbage", keep_collector_settings),
    ("_G", "next", see_through_view),
    ("_G", "rawget", see_through_view),
    ("_G", "rawset", refuse_view),
    ("_G", "setmetatable", refuse_view),
    ("_G", "unpack", check_unpack),
    ("coroutine", "create", count_coroutine),
    ("coroutine", "wrap", count_coroutine),
    ("table", "foreachi", check_walk),
    ("table", "insert", check_insert),
    ("table", "remove", check_remove),
    ("table", "sort", check_sort),
];

pub fn build(kind: Kind, memory_limit: usize) -> LuaResult<Vm> {
    let mut vm = Vm::new(memory_limit, note_place)?;
    let (stack, run) = (&mut vm.stack(), &mut Run::new(Job::Setup));
    let standard = stack.open_standard_libraries(run)?;
    let views = stack.push_table(0, 0)?;
    stack.push_copy(views)?;
    stack.keep_as(VIEWS);
    stack.push_native(note_place, 0)?;
    stack.keep_as(NOTE_PLACE);
    stack.push_operator(Operator::Index)?;
    stack.keep_as(INDEX);
    install_guards(stack, standard)?;

    let globals = stack.push_table(0, 0)?;
    stack.set_field(globals, "redis", |stack| api::push_for_scripts(stack, kind))?;
    libraries::install(stack, standard, globals)?;
    let library_globals = stack.push_wrapped("redis", api::push_for_loading)?;

    stack.compile(include_bytes!("sandbox.lua"), c"=sandbox")?;
    stack.push_copy(standard)?;
    stack.push_copy(views)?;
    let scopes = stack.push_wrapped("globals", |stack| stack.push_copy(globals))?;
    stack.set_field(scopes, "library_globals", |stack| {
        stack.push_copy(library_globals)
    })?;
    stack.push_native(load_string, 0)?;
    stack.call(run, 4)?;
    for handle in [SHOW_GLOBALS, LIBRARY_GLOBALS, GLOBALS] {
        stack.keep_as(handle);
    }
    Ok(vm)
}

/// Chooses the table in which every function of the state finds its globals.
/// It allocates nothing, so it works even after a library has used up the memory.
pub fn show_globals(stack: &mut Stack<'_>, globals: Handle) {
    let switch = |stack: &mut Stack<'_>| {
        stack.push_kept(SHOW_GLOBALS)?;
        stack.push_kept(globals)?;
        stack.call(&mut Run::new(Job::Setup), 1)
    };
    switch(stack).expect("assigning to an existing field cannot fail");
    stack.pop(1);
}

fn install_guards(stack: &mut Stack<'_>, standard: Slot) -> LuaResult {
    stack.push_field(standard, "next")?;
    stack.keep_as(PLAIN_NEXT);
    for &(library, name, check) in GUARDS {
        let library = stack.push_field(standard, library)?;
        stack.set_field(library, name, |stack| {
            stack.push_field(library, name)?;
            stack.guard(check)
        })?;
        stack.pop(1);
    }
    stack.push_field(standard, "next")?;
    stack.keep_as(GUARDED_NEXT);
    stack.set_natives(standard, &[("pairs", pairs)])
}

/// Records where an error arose, before the stack unwinds.
fn note_place(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    run.note_place(stack);
    Ok(1)
}

/// `loadstring(source [, name])`
fn load_string(stack: &mut Stack<'_>, _: &mut Run<'_, '_>) -> LuaResult<usize> {
    let source = stack.text_argument(1)?;
    let name = stack
        .argument(2)
        .to_text()
        .unwrap_or_else(|| source.clone());
    // Messages show only the start of a name.
    let name: Vec<u8> = name
        .iter()
        .copied()
        .take_while(|&byte| byte != 0)
        .take(256)
        .collect();
    let Err(fault) = stack.compile(&source, &CString::new(name).unwrap_or_default()) else {
        return Ok(1);
    };
    let message = fault.describe(stack);
    stack.push(Value::Nil)?;
    stack.push_text(message.as_bytes())?;
    Ok(2)
}

/// If the first argument is a view, leaves the table behind it at the top.
#[inline]
fn find_view(stack: &mut Stack<'_>) -> LuaResult<bool> {
    if stack.argument(1) != Value::Table || !stack.has_metatable(1)? {
        return Ok(false);
    }
    let views = stack.push_kept(VIEWS)?;
    let real = stack.push_copy(1)?;
    stack.look_up(views);
    Ok(stack.get(real) == Value::Table)
}

/// Only for functions that neither change nor return their first argument.
fn see_through_view(stack: &mut Stack<'_>, _: &mut Run<'_, '_>) -> LuaResult<usize> {
    if find_view(stack)? {
        stack.replace_table(1);
    }
    Ok(0)
}

fn refuse_view(stack: &mut Stack<'_>, _: &mut Run<'_, '_>) -> LuaResult<usize> {
    match find_view(stack)? {
        true => Err(Fault::bare("Attempt to modify a readonly table")),
        false => Ok(0),
    }
}

fn pairs(stack: &mut Stack<'_>, _: &mut Run<'_, '_>) -> LuaResult<usize> {
    if stack.argument(1) != Value::Table {
        return Err(stack.mismatch(1, "table"));
    }
    let next = if find_view(stack)? {
        GUARDED_NEXT
    } else {
        PLAIN_NEXT
    };
    stack.push_kept(next)?;
    stack.push_copy(1)?;
    stack.push(Value::Nil)?;
    Ok(3)
}

fn keep_collector_settings(stack: &mut Stack<'_>, _: &mut Run<'_, '_>) -> LuaResult<usize> {
    // Lua compares the option only as far as a NUL, so this lists what is allowed.
    match stack.argument(1) {
        Value::Absent | Value::Nil | Value::Text(b"collect" | b"count" | b"step" | b"restart") => {
            Ok(0)
        }
        _ => Err(Fault::argument(
            1,
            "scripts cannot stop or tune the collector",
        )),
    }
}

/// Whether an argument is a number on which Lua's 32-bit index arithmetic could overflow.
#[inline]
fn is_extreme(stack: &Stack<'_>, slot: Slot) -> bool {
    const SAFE: std::ops::Range<f64> = -1e9..1e9;
    stack
        .to_number(slot)
        .is_some_and(|index| !SAFE.contains(&index))
}

fn check_unpack(stack: &mut Stack<'_>, _: &mut Run<'_, '_>) -> LuaResult<usize> {
    match is_extreme(stack, 2) || is_extreme(stack, 3) {
        true => Err(Fault::located("too many results to unpack")),
        false => Ok(0),
    }
}

/// For a function that goes through every index from `first` to the length of its first argument,
/// with no hook to interrupt it. A few scattered keys can make that length a billion.
fn check_span(stack: &mut Stack<'_>, run: &mut Run<'_, '_>, first: f64) -> LuaResult<usize> {
    const BYTES_AN_ITEM: usize = 16;
    const SPARE_INDEXES: usize = 1_000_000;
    if stack.argument(1) == Value::Table {
        let indexes = (stack.length_of(1) as f64 - first) as usize;
        if indexes > stack.used_bytes() / BYTES_AN_ITEM + SPARE_INDEXES {
            return Err(Fault::argument(1, "table is too sparse"));
        }
        run.spend(stack, indexes)?;
    }
    Ok(0)
}

/// `check_span`, from the position in the second argument.
fn check_shift(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    match stack.to_number(2) {
        // Lua would wrap it round to any position.
        Some(_) if is_extreme(stack, 2) => check_walk(stack, run),
        Some(position) => check_span(stack, run, position),
        None => Ok(0),
    }
}

fn check_walk(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    check_span(stack, run, 1.0)
}

fn check_insert(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    if stack.argument_count() == 3 {
        if is_extreme(stack, 2) || stack.to_number(2).is_some_and(|at| at < -1e6) {
            return Err(Fault::argument(2, "position out of bounds"));
        }
        check_shift(stack, run)?;
    }
    refuse_view(stack, run)
}

/// Lua does nothing with a position below 1.
fn check_remove(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    match stack.to_number(2) {
        Some(..1.0) if !is_extreme(stack, 2) => Ok(0),
        _ => check_shift(stack, run),
    }
}

fn check_sort(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    check_walk(stack, run)?;
    sort::watch(stack, run)
}

/// Each coroutine counts its instructions afresh, so a tree of short ones would never be stopped.
fn count_coroutine(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    run.checkpoint(stack).map(|()| 0)
}
