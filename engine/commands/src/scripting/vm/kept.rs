//! Values that outlive a call, in Lua's registry.

use std::ffi::c_int;

use mlua_sys::{self as ffi, LUA_REGISTRYINDEX};

use super::{Slot, Stack};
use crate::scripting::fault::LuaResult;

/// Names a value that is kept from the collector.
#[derive(Clone, Copy, Debug)]
pub struct Handle(c_int);

impl Handle {
    /// One of the few that are agreed in advance, and filled by `keep_as`.
    pub const fn fixed(number: u8) -> Self {
        Self(ffi::LUA_NOREF - 1 - number as c_int)
    }
}

impl Stack<'_> {
    /// Pops a value and keeps it until `release`.
    pub fn keep(&mut self) -> Handle {
        self.consume(1);
        // SAFETY: a value is there.
        Handle(unsafe { ffi::luaL_ref(self.state, LUA_REGISTRYINDEX) })
    }

    pub fn keep_as(&mut self, handle: Handle) {
        self.consume(1);
        // SAFETY: a value is there.
        unsafe { ffi::lua_rawseti_(self.state, LUA_REGISTRYINDEX, handle.0) };
    }

    pub fn release(&mut self, handle: Handle) {
        assert!(self.top < self.capacity);
        // SAFETY: there is room for the one value that this pushes in passing.
        unsafe { ffi::luaL_unref(self.state, LUA_REGISTRYINDEX, handle.0) };
    }

    #[inline]
    pub fn push_kept(&mut self, handle: Handle) -> LuaResult<Slot> {
        let slot = self.claim()?;
        // SAFETY: there is room.
        unsafe { ffi::lua_rawgeti_(self.state, LUA_REGISTRYINDEX, handle.0) };
        Ok(slot)
    }
}
