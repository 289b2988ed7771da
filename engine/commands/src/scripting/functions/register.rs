//! `redis.register_function`, which the body of a library calls.

use std::collections::BTreeMap;

use crate::Origin;
use crate::scripting::api::throw;
use crate::scripting::fault::{Fault, LuaResult};
use crate::scripting::header::{ScriptFlags, checked_name};
use crate::scripting::run::{Job, Run};
use crate::scripting::vm::{Handle, Slot, Stack, Value};

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub description: Option<Vec<u8>>,
    pub flags: ScriptFlags,
    pub callback: Handle,
}

/// What a library's body has registered so far.
pub struct Registration {
    pub functions: BTreeMap<String, Function>,
    instructions_left: usize,
}

impl Registration {
    /// The body's time is counted in instructions, so that a library that loaded once always
    /// will. One in a file gets more, since the server that accepted it went by the clock.
    pub fn new(origin: Origin) -> Self {
        let instructions_left = match origin {
            Origin::Client => 20_000_000,
            Origin::Log => 1_000_000_000,
        };
        Self {
            functions: BTreeMap::new(),
            instructions_left,
        }
    }

    /// Gives the reason to stop, if there is one.
    pub fn spend(&mut self, instructions: usize) -> Option<&'static str> {
        self.instructions_left = self.instructions_left.saturating_sub(instructions);
        (self.instructions_left == 0).then_some("ERR FUNCTION LOAD timeout")
    }
}

/// `redis.register_function(name, callback)`, or the same with one table of named arguments.
pub fn register(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    let Job::Register(registration) = &mut run.job else {
        return Err(throw(
            stack,
            "ERR redis.register_function can only be called on FUNCTION LOAD command",
        ));
    };
    let (name, description, flags) = match (stack.argument_count(), stack.argument(1)) {
        (1, Value::Table) => read_named(stack)?,
        (1, _) => {
            return Err(throw(
                stack,
                "ERR calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).",
            ));
        }
        (2, _) => {
            let name = text(stack, 1, "first argument")?;
            expect_function(stack, 2, "second argument")?;
            stack.push_copy(2)?;
            (name, None, ScriptFlags::empty())
        }
        _ => {
            return Err(throw(
                stack,
                "ERR wrong number of arguments to redis.register_function",
            ));
        }
    };
    let name = checked_name(&name).map_err(|error| throw(stack, error.text()))?;
    if registration.functions.contains_key(&name) {
        return Err(throw(stack, "ERR Function already exists in the library"));
    }
    // What is kept outside the state counts against its limit too.
    let copied = name.len() + description.as_ref().map_or(0, Vec::len);
    stack.afford(copied.saturating_mul(registration.functions.len() + 1))?;
    let function = Function {
        name: name.clone(),
        description,
        flags,
        callback: stack.keep(),
    };
    registration.functions.insert(name, function);
    Ok(0)
}

/// Gives the name, the description and the flags, and pushes the callback.
fn read_named(stack: &mut Stack<'_>) -> LuaResult<(Vec<u8>, Option<Vec<u8>>, ScriptFlags)> {
    let (mut name, mut description, mut flags, mut callback_key) =
        (None, None, ScriptFlags::empty(), None);
    stack.each_pair(1, |stack, key, value| {
        let key = stack.get(key).to_text().unwrap_or_default().into_owned();
        match &key.to_ascii_lowercase()[..] {
            b"function_name" => name = Some(text(stack, value, "function_name argument given")?),
            b"description" => description = Some(text(stack, value, "description argument given")?),
            b"flags" => flags = read_flags(stack, value)?,
            b"callback" => {
                expect_function(stack, value, "callback argument given")?;
                callback_key = Some(key);
            }
            _ => {
                return Err(throw(
                    stack,
                    "ERR unknown argument given to redis.register_function",
                ));
            }
        }
        Ok(())
    })?;
    let name = name.ok_or_else(|| missing(stack, "function name"))?;
    let callback_key = callback_key.ok_or_else(|| missing(stack, "callback"))?;
    stack.push_text(&callback_key)?;
    stack.look_up(1);
    Ok((name, description, flags))
}

fn read_flags(stack: &mut Stack<'_>, table: Slot) -> LuaResult<ScriptFlags> {
    if stack.get(table) != Value::Table {
        return Err(throw(
            stack,
            "ERR flags argument to redis.register_function must be a table representing function flags",
        ));
    }
    let mut flags = ScriptFlags::empty();
    for index in 1.. {
        let item = stack.push_item(table, index)?;
        let flag = match stack.get(item) {
            Value::Nil => break,
            Value::Text(word) => ScriptFlags::parse(&word.to_ascii_lowercase()),
            _ => None,
        };
        flags |= flag.ok_or_else(|| throw(stack, "ERR unknown flag given"))?;
        stack.pop(1);
    }
    Ok(flags)
}

fn text(stack: &mut Stack<'_>, slot: Slot, what: &str) -> LuaResult<Vec<u8>> {
    let text = stack.get(slot).to_text().map(|text| text.into_owned());
    text.ok_or_else(|| {
        throw(
            stack,
            &format!("ERR {what} to redis.register_function must be a string"),
        )
    })
}

fn expect_function(stack: &mut Stack<'_>, slot: Slot, what: &str) -> LuaResult {
    match stack.get(slot) {
        Value::Function => Ok(()),
        _ => Err(throw(
            stack,
            &format!("ERR {what} to redis.register_function must be a function"),
        )),
    }
}

fn missing(stack: &mut Stack<'_>, what: &str) -> Fault {
    throw(
        stack,
        &format!("ERR redis.register_function must get a {what} argument"),
    )
}
