//! Raw reads and writes of the tables on a stack. No metamethod runs.

use std::ffi::c_int;

use mlua_sys as ffi;

use super::{Slot, Stack, Value};
use crate::scripting::fault::{Fault, LuaResult};

impl Stack<'_> {
    #[inline]
    fn table(&self, slot: Slot) -> c_int {
        // SAFETY: the slot is first seen to exist.
        let is_table = || unsafe { ffi::lua_type(self.state, slot as c_int) == ffi::LUA_TTABLE };
        assert!(slot.wrapping_sub(1) < self.top && is_table());
        slot as c_int
    }

    /// What `#table` gives. With holes, that can be far more than it holds.
    #[inline]
    pub fn length_of(&self, table: Slot) -> usize {
        // SAFETY: it is a table.
        unsafe { ffi::lua_objlen(self.state, self.table(table)) }
    }

    #[inline]
    pub fn push_table(&mut self, items: usize, fields: u8) -> LuaResult<Slot> {
        const BYTES_AN_ITEM: usize = 16;
        self.afford(items.saturating_mul(BYTES_AN_ITEM))?;
        let slot = self.claim()?;
        // SAFETY: there is room, and the memory limit keeps the size valid.
        unsafe { ffi::lua_createtable(self.state, items as c_int, fields.into()) };
        Ok(slot)
    }

    /// Pushes `table[index]`.
    #[inline]
    pub fn push_item(&mut self, table: Slot, index: usize) -> LuaResult<Slot> {
        let (table, slot) = (self.table(table), self.claim()?);
        // SAFETY: it is a table, and there is room.
        unsafe { ffi::lua_rawgeti_(self.state, table, index.try_into().unwrap_or(c_int::MAX)) };
        Ok(slot)
    }

    /// Pops a value into `table[index]`.
    #[inline]
    pub fn set_item(&mut self, table: Slot, index: usize) -> LuaResult {
        self.afford(0)?;
        let (table, index) = (self.table(table), index.try_into().or(Err(Fault::Memory))?);
        self.consume(1);
        // SAFETY: it is a table, which the memory limit keeps from overflowing.
        unsafe { ffi::lua_rawseti_(self.state, table, index) };
        Ok(())
    }

    /// Replaces the key at the top with its value in `table`.
    #[inline]
    pub fn look_up(&mut self, table: Slot) {
        assert!(self.top > self.floor);
        // SAFETY: it is a table, and a key is there.
        unsafe { ffi::lua_rawget_(self.state, self.table(table)) };
    }

    /// Pops a value and the key below it into `table`.
    #[inline]
    pub fn set_pair(&mut self, table: Slot) -> LuaResult {
        self.afford(0)?;
        match self.get(self.top - 1) {
            Value::Nil => return Err(Fault::bare("table index is nil")),
            Value::Number(key) if key.is_nan() => return Err(Fault::bare("table index is NaN")),
            _ => {}
        }
        let table = self.table(table);
        self.consume(2);
        // SAFETY: as for `set_item`, and the key is valid.
        unsafe { ffi::lua_rawset(self.state, table) };
        Ok(())
    }

    /// Calls `visit` with the slots of each key and value. It must not add keys to the table.
    #[inline]
    pub fn each_pair(
        &mut self,
        table: Slot,
        mut visit: impl FnMut(&mut Self, Slot, Slot) -> LuaResult,
    ) -> LuaResult {
        let (table, floor) = (self.table(table), self.floor);
        let key = self.push(Value::Nil)?;
        loop {
            let value = self.claim()?;
            // SAFETY: there is room, and the key is the one that Lua gave last.
            if unsafe { ffi::lua_next(self.state, table) } == 0 {
                self.top -= 2;
                return Ok(());
            }
            self.floor = key;
            let visited = visit(self, key, value);
            self.floor = floor;
            visited?;
            self.pop(self.top - key);
        }
    }

    #[inline]
    pub fn has_metatable(&mut self, table: Slot) -> LuaResult<bool> {
        let (table, _) = (self.table(table), self.claim()?);
        // SAFETY: there is room for the metatable, which is pushed if there is one.
        let found = unsafe { ffi::lua_getmetatable(self.state, table) } != 0;
        if found {
            self.pop(1)
        } else {
            self.top -= 1
        }
        Ok(found)
    }

    /// Pops a value into a slot that holds a table.
    pub fn replace_table(&mut self, table: Slot) {
        let table = self.table(table);
        self.consume(1);
        // SAFETY: the slot exists, and what leaves it is not a string.
        unsafe { ffi::lua_replace(self.state, table) };
    }
}
