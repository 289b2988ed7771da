//! How a native fails, and the checks of its arguments that Lua's own libraries make.

use std::borrow::Cow;

use super::number::push_general;
use super::vm::{Native, Slot, Stack, Value};

/// The deepest that tables may nest in a reply, JSON or MessagePack. It bounds our recursion.
pub const MAX_DEPTH: usize = 1000;

pub type LuaResult<T = ()> = Result<T, Fault>;

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    /// The error is the value at the top of the stack.
    Thrown,
    Memory,
    StackFull,
    /// A message that is raised as it is.
    Bare(Box<str>),
    /// A message that is raised after the caller's file and line.
    Located(Box<str>),
    Argument(u32, Box<str>),
}

impl Fault {
    #[cold]
    pub fn bare(text: impl Into<Box<str>>) -> Self {
        Self::Bare(text.into())
    }

    #[cold]
    pub fn located(text: impl Into<Box<str>>) -> Self {
        Self::Located(text.into())
    }

    #[cold]
    pub fn argument(slot: Slot, text: impl Into<Box<str>>) -> Self {
        Self::Argument(slot as u32, text.into())
    }

    /// The message, given the stack on which the fault arose.
    pub fn describe(self, stack: &Stack<'_>) -> String {
        let located = |text: &str| match stack.frame(1).and_then(|caller| caller.place) {
            Some((chunk, line)) => format!("{chunk}:{line}: {text}"),
            None => text.into(),
        };
        match self {
            Self::Thrown => match stack.get(stack.top()) {
                Value::Bool(flag) => flag.to_string(),
                other => other.to_text().map_or(other.type_name().into(), |text| {
                    String::from_utf8_lossy(&text).into()
                }),
            },
            Self::Memory => "not enough memory".into(),
            Self::StackFull => located("stack overflow"),
            Self::Bare(text) => text.into(),
            Self::Located(text) => located(&text),
            Self::Argument(slot, text) => {
                let frame = stack.frame(0).map(|frame| (frame.name, frame.is_method));
                let (name, is_method) = frame.unwrap_or_default();
                located(&match slot.saturating_sub(is_method.into()) {
                    0 => format!("calling '{name}' on bad self ({text})"),
                    number => format!("bad argument #{number} to '{name}' ({text})"),
                })
            }
        }
    }
}

impl<'a> Value<'a> {
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Absent => "no value",
            Self::Nil => "nil",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::Text(_) => "string",
            Self::Table => "table",
            Self::Function => "function",
            Self::Null => "userdata",
            Self::Thread => "thread",
        }
    }

    #[inline]
    pub fn is_missing(self) -> bool {
        matches!(self, Self::Absent | Self::Nil)
    }

    #[inline]
    pub fn is_true(self) -> bool {
        !matches!(self, Self::Absent | Self::Nil | Self::Bool(false))
    }

    /// A string, or a number as Lua prints it.
    #[inline]
    pub fn to_text(self) -> Option<Cow<'a, [u8]>> {
        match self {
            Self::Text(text) => Some(text.into()),
            Self::Number(number) => {
                let mut text = Vec::new();
                push_general(&mut text, number, 14);
                Some(text.into())
            }
            _ => None,
        }
    }
}

impl<'a> Stack<'a> {
    #[cold]
    pub fn mismatch(&self, slot: Slot, expected: &str) -> Fault {
        let found = self.argument(slot).type_name();
        Fault::argument(slot, format!("{expected} expected, got {found}"))
    }

    #[inline]
    pub fn text_argument(&self, slot: Slot) -> LuaResult<Cow<'a, [u8]>> {
        self.argument(slot)
            .to_text()
            .ok_or_else(|| self.mismatch(slot, "string"))
    }

    #[inline]
    pub fn number_argument(&self, slot: Slot) -> LuaResult<f64> {
        let number = self
            .to_number(slot)
            .filter(|_| slot <= self.argument_count());
        number.ok_or_else(|| self.mismatch(slot, "number"))
    }

    #[inline]
    pub fn integer_argument_or(&self, slot: Slot, default: i64) -> LuaResult<i64> {
        match self.argument(slot).is_missing() {
            true => Ok(default),
            false => Ok(self.number_argument(slot)? as i64),
        }
    }

    /// Makes `value` a native's one result.
    #[inline(always)]
    pub fn give(&mut self, value: Value<'_>) -> LuaResult<usize> {
        self.push(value).map(|_| 1)
    }

    /// Pushes `table[name]`.
    #[inline]
    pub fn push_field(&mut self, table: Slot, name: &str) -> LuaResult<Slot> {
        let slot = self.push_text(name.as_bytes())?;
        self.look_up(table);
        Ok(slot)
    }

    /// Sets `table[name]` to the one value that `push` leaves.
    #[inline]
    pub fn set_field(
        &mut self,
        table: Slot,
        name: &str,
        push: impl FnOnce(&mut Self) -> LuaResult<Slot>,
    ) -> LuaResult {
        self.push_text(name.as_bytes())?;
        push(self)?;
        self.set_pair(table)
    }

    /// Pushes `{name = value}`, with the one value that `push` leaves.
    #[inline]
    pub fn push_wrapped(
        &mut self,
        name: &str,
        push: impl FnOnce(&mut Self) -> LuaResult<Slot>,
    ) -> LuaResult<Slot> {
        let table = self.push_table(0, 1)?;
        self.set_field(table, name, push)?;
        Ok(table)
    }

    pub fn set_natives(&mut self, table: Slot, natives: &[(&str, Native)]) -> LuaResult {
        (natives.iter()).try_for_each(|&(name, native)| {
            self.set_field(table, name, |stack| stack.push_native(native, 0))
        })
    }

    pub fn set_constants(&mut self, table: Slot, constants: &[(&str, Value<'_>)]) -> LuaResult {
        (constants.iter())
            .try_for_each(|&(name, value)| self.set_field(table, name, |stack| stack.push(value)))
    }

    pub fn push_library(&mut self, natives: &[(&str, Native)]) -> LuaResult<Slot> {
        let table = self.push_table(0, 0)?;
        self.set_natives(table, natives)?;
        Ok(table)
    }

    #[inline]
    pub fn push_list(&mut self, items: &[&[u8]]) -> LuaResult<Slot> {
        let table = self.push_table(items.len(), 0)?;
        for (index, item) in (1..).zip(items) {
            self.push_text(item)?;
            self.set_item(table, index)?;
        }
        Ok(table)
    }
}
