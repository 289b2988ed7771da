//! The values of one call, and the operations on them that cannot raise.
//!
//! Invariant: `arguments <= floor <= top <= capacity`, and `top` is Lua's own. Nothing up to `floor`
//! is popped and no string there is replaced, so arguments can be borrowed for the whole call.

use std::ffi::c_int;
use std::{ptr, slice};

use mlua_sys::{self as ffi, lua_State};

use super::Shared;
use crate::scripting::fault::{Fault, LuaResult};

/// A place on the stack, counted from 1.
pub type Slot = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// The slot is beyond the top.
    Absent,
    Nil,
    Bool(bool),
    Number(f64),
    Text(&'a [u8]),
    Table,
    Function,
    /// `cjson.null`, the only userdata that a script can hold.
    Null,
    Thread,
}

pub struct Stack<'a> {
    pub(super) state: *mut lua_State,
    pub(super) shared: &'a Shared,
    arguments: usize,
    pub(super) floor: Slot,
    pub(super) top: Slot,
    pub(super) capacity: Slot,
    pub(super) error_handler: c_int,
}

impl<'a> Stack<'a> {
    /// # Safety
    /// `state` must be a thread of a `Vm`, idle or at the start of a callback, and nothing else may
    /// use it for `'a`. `error_handler` must be 0 or the slot of a function.
    #[inline]
    pub(super) unsafe fn of(state: *mut lua_State, error_handler: c_int) -> Self {
        let mut shared = ptr::null_mut();
        // SAFETY: a `Vm` gives its allocator a `Shared` that outlives the state.
        let (top, shared) = unsafe {
            ffi::lua_getallocf(state, &mut shared);
            (ffi::lua_gettop(state) as Slot, &*shared.cast::<Shared>())
        };
        // Lua leaves this much room in the base frame, handler included, and in each callback.
        let capacity = top + ffi::LUA_MINSTACK as Slot - 1;
        Self {
            state,
            shared,
            arguments: top,
            floor: top,
            top,
            capacity,
            error_handler,
        }
    }

    #[inline]
    pub fn top(&self) -> Slot {
        self.top
    }

    #[inline]
    pub fn argument_count(&self) -> usize {
        self.arguments
    }

    /// Fails unless the state may grow by this much. Also bounds what a native builds outside it.
    #[inline]
    pub fn afford(&self, bytes: usize) -> LuaResult {
        let fits = self.shared.used.get().saturating_add(bytes) <= self.shared.limit.get();
        if fits { Ok(()) } else { Err(Fault::Memory) }
    }

    /// Counts `bytes` that a native holds as the state's own during `work`, which may nest.
    #[inline]
    pub fn holding<T>(&mut self, bytes: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        self.shared.used.set(self.shared.used.get() + bytes);
        let result = work(self);
        self.shared.used.set(self.shared.used.get() - bytes);
        result
    }

    pub fn used_bytes(&self) -> usize {
        self.shared.used.get()
    }

    #[inline]
    pub fn argument(&self, slot: Slot) -> Value<'a> {
        // SAFETY: no string leaves an argument's slot.
        unsafe { self.read(slot, self.arguments) }
    }

    #[inline]
    pub fn get(&self, slot: Slot) -> Value<'_> {
        // SAFETY: whatever removes a value needs `&mut self`.
        unsafe { self.read(slot, self.top) }
    }

    /// # Safety
    /// A string in `slot` must stay there for `'v`, and `last` must not be above the top.
    #[inline]
    unsafe fn read<'v>(&self, slot: Slot, last: Slot) -> Value<'v> {
        if slot.wrapping_sub(1) >= last {
            return Value::Absent;
        }
        // SAFETY: the slot exists, and the caller answers for a string.
        unsafe { self.read_index(slot as c_int) }
    }

    /// # Safety
    /// `index` must name a slot or an upvalue, and a string there must stay for `'v`.
    #[inline]
    pub(super) unsafe fn read_index<'v>(&self, index: c_int) -> Value<'v> {
        let state = self.state;
        // SAFETY: the index is valid, each value is read as its own type, and strings never move.
        unsafe {
            match ffi::lua_type(state, index) {
                ffi::LUA_TSTRING => {
                    let mut len = 0;
                    let bytes = ffi::lua_tolstring(state, index, &mut len);
                    Value::Text(slice::from_raw_parts(bytes.cast(), len))
                }
                ffi::LUA_TNUMBER => Value::Number(ffi::lua_tonumber(state, index)),
                ffi::LUA_TTABLE => Value::Table,
                ffi::LUA_TNIL => Value::Nil,
                ffi::LUA_TBOOLEAN => Value::Bool(ffi::lua_toboolean(state, index) != 0),
                ffi::LUA_TFUNCTION => Value::Function,
                ffi::LUA_TTHREAD => Value::Thread,
                _ => Value::Null,
            }
        }
    }

    /// A number, or a string that Lua reads as one.
    #[inline]
    pub fn to_number(&self, slot: Slot) -> Option<f64> {
        match self.get(slot) {
            Value::Number(number) => Some(number),
            // SAFETY: the slot exists, and these convert a copy.
            Value::Text(_) => unsafe {
                let index = slot as c_int;
                (ffi::lua_isnumber(self.state, index) != 0)
                    .then(|| ffi::lua_tonumber(self.state, index))
            },
            _ => None,
        }
    }

    /// Accounts for one value that is about to be pushed, and gives its slot.
    #[inline]
    pub(super) fn claim(&mut self) -> LuaResult<Slot> {
        const STEP: c_int = 16;
        if self.top == self.capacity {
            // SAFETY: this reports failure instead of raising.
            if unsafe { ffi::lua_checkstack(self.state, STEP) } == 0 {
                return Err(Fault::StackFull);
            }
            self.capacity += STEP as Slot;
        }
        self.top += 1;
        Ok(self.top)
    }

    /// Accounts for values that are about to be popped.
    #[inline]
    pub(super) fn consume(&mut self, count: usize) {
        assert!(count <= self.top - self.floor);
        self.top -= count;
    }

    #[inline]
    pub fn pop(&mut self, count: usize) {
        self.consume(count);
        // SAFETY: this only lowers the top.
        unsafe { ffi::lua_settop(self.state, self.top as c_int) };
    }

    #[inline]
    pub fn push_text(&mut self, text: &[u8]) -> LuaResult<Slot> {
        self.afford(text.len())?;
        let slot = self.claim()?;
        // SAFETY: there is room, and the allocator will not refuse.
        unsafe { ffi::lua_pushlstring_(self.state, text.as_ptr().cast(), text.len()) };
        Ok(slot)
    }

    /// Pushes a string, a number, a boolean, `Null`, or else nil.
    #[inline(always)]
    pub fn push(&mut self, value: Value<'_>) -> LuaResult<Slot> {
        if let Value::Text(text) = value {
            return self.push_text(text);
        }
        let slot = self.claim()?;
        // SAFETY: there is room.
        unsafe {
            match value {
                Value::Number(number) => ffi::lua_pushnumber(self.state, number),
                Value::Bool(flag) => ffi::lua_pushboolean(self.state, flag.into()),
                Value::Null => ffi::lua_pushlightuserdata(self.state, ptr::null_mut()),
                _ => ffi::lua_pushnil(self.state),
            }
        }
        Ok(slot)
    }

    #[inline]
    pub fn push_copy(&mut self, of: Slot) -> LuaResult<Slot> {
        assert!(of.wrapping_sub(1) < self.top);
        let slot = self.claim()?;
        // SAFETY: there is room, and the original exists.
        unsafe { ffi::lua_pushvalue(self.state, of as c_int) };
        Ok(slot)
    }
}
