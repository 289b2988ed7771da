//! Makes functions, calls them, and describes those that are running.

use std::ffi::{CStr, c_int, c_void};
use std::{mem, ptr};

use mlua_sys::{self as ffi, lua_State};

use super::{Native, Slot, Stack, Value, enter, enter_guarded};
use crate::scripting::fault::{Fault, LuaResult};
use crate::scripting::run::Run;

/// A function that is running.
pub struct Frame {
    /// As its caller knew it, or `?`.
    pub name: String,
    /// Called as `value:name()`, so that its caller does not count the first argument.
    pub is_method: bool,
    /// The chunk's name and the current line, unless it is not written in Lua.
    pub place: Option<(String, u32)>,
}

/// One of Lua's operators, metamethods included, as a function of two arguments. Unlike a function
/// written in Lua, it adds no place to its errors.
#[derive(Clone, Copy)]
pub enum Operator {
    Index,
    Less,
}

unsafe extern "C-unwind" fn index(state: *mut lua_State) -> c_int {
    // SAFETY: both operands are made to exist. If Lua raises, this frame owns nothing.
    unsafe {
        ffi::lua_settop(state, 2);
        ffi::lua_gettable_(state, 1);
    }
    1
}

unsafe extern "C-unwind" fn less(state: *mut lua_State) -> c_int {
    // SAFETY: as for `index`, and a callback has room for its result.
    unsafe {
        ffi::lua_settop(state, 2);
        ffi::lua_pushboolean(state, ffi::lua_lessthan(state, 1, 2));
    }
    1
}

impl<'a> Stack<'a> {
    pub fn push_operator(&mut self, operator: Operator) -> LuaResult<Slot> {
        self.push_bare(match operator {
            Operator::Index => index,
            Operator::Less => less,
        })
    }

    fn push_bare(&mut self, function: ffi::lua_CFunction) -> LuaResult<Slot> {
        let slot = self.claim()?;
        // SAFETY: there is room.
        unsafe { ffi::lua_pushcclosure(self.state, function, 0) };
        Ok(slot)
    }

    /// Pushes a native. It takes that many values from the top with it, for `captured`.
    pub fn push_native(&mut self, native: Native, captures: usize) -> LuaResult<Slot> {
        self.push_closure(enter, native, captures)
    }

    /// Replaces the standard function at the top with one that runs `check` first. A result of
    /// the check takes the place of every argument after the first.
    pub fn guard(&mut self, check: Native) -> LuaResult<Slot> {
        assert!(self.top > self.floor && self.top < self.capacity);
        // SAFETY: a value is there, with room for an upvalue, whose presence is a bug.
        assert!(unsafe {
            ffi::lua_iscfunction(self.state, -1) != 0
                && ffi::lua_getupvalue(self.state, -1, 1).is_null()
        });
        self.push_closure(enter_guarded, check, 1)
    }

    fn push_closure(
        &mut self,
        entry: ffi::lua_CFunction,
        native: Native,
        captures: usize,
    ) -> LuaResult<Slot> {
        self.afford(0)?;
        self.claim()?;
        self.consume(captures + 1);
        self.top += 1;
        // SAFETY: there is room for the pointer, and the captured values are below it.
        unsafe {
            ffi::lua_pushlightuserdata(self.state, native as *mut c_void);
            ffi::lua_insert(self.state, self.top as c_int);
            ffi::lua_pushcclosure(self.state, entry, captures as c_int + 1);
        }
        Ok(self.top)
    }

    /// One of the values that the running native captured, counted from 0.
    #[inline]
    pub fn captured(&self, index: u8) -> Value<'a> {
        assert_eq!(self.error_handler, 0, "only a native has upvalues");
        // SAFETY: a closure is running, and no captured string is ever replaced.
        unsafe { self.read_index(ffi::lua_upvalueindex(2 + c_int::from(index))) }
    }

    #[inline]
    pub fn set_captured_number(&mut self, index: u8, number: f64) -> LuaResult {
        assert!(matches!(self.captured(index), Value::Number(_)));
        self.push(Value::Number(number))?;
        self.consume(1);
        // SAFETY: the upvalue exists, and what leaves it is not a string.
        unsafe { ffi::lua_replace(self.state, ffi::lua_upvalueindex(2 + c_int::from(index))) };
        Ok(())
    }

    /// Pushes the first value that the running native captured, or nil.
    #[inline]
    pub fn push_captured(&mut self) -> LuaResult<Slot> {
        assert_eq!(self.error_handler, 0, "only a native has upvalues");
        let slot = self.claim()?;
        // SAFETY: there is room, and a closure is running.
        unsafe { ffi::lua_pushvalue(self.state, ffi::lua_upvalueindex(2)) };
        Ok(slot)
    }

    /// Opens the standard libraries that touch nothing outside the state, and pushes the globals.
    pub fn open_standard_libraries(&mut self, run: &mut Run<'_, '_>) -> LuaResult<Slot> {
        for open in [
            ffi::luaopen_table,
            ffi::luaopen_string,
            ffi::luaopen_math,
            ffi::luaopen_base,
        ] {
            self.push_bare(open)?;
            self.call(run, 0)?;
        }
        Ok(self.top)
    }

    /// Compiles source text and pushes the function, or else the error, as `Fault::Thrown`.
    pub fn compile(&mut self, source: &[u8], name: &CStr) -> LuaResult<Slot> {
        /// Far below the lengths at which the lexer's counters overflow.
        const MAX_SOURCE_BYTES: usize = 256 << 20;
        const BYTECODE_MARK: u8 = 0x1b;
        if source.first() == Some(&BYTECODE_MARK) {
            return Err(Fault::bare("bytecode is not accepted"));
        }
        if source.len() > MAX_SOURCE_BYTES {
            return Err(Fault::bare("the source is longer than 256 MB"));
        }
        // The parser does not keep the chunk's name from the collector. Equal strings are one
        // object, so this copy does.
        let slot = self.push_text(name.to_bytes())?;
        self.claim()?;
        self.top = slot;
        self.shared.in_lua.set(true);
        // SAFETY: loading is protected, and there is room for the one value that it leaves.
        let status = unsafe {
            let status = ffi::luaL_loadbuffer(
                self.state,
                source.as_ptr().cast(),
                source.len(),
                name.as_ptr(),
            );
            ffi::lua_replace(self.state, slot as c_int);
            status
        };
        self.shared.in_lua.set(false);
        if status == 0 {
            Ok(slot)
        } else {
            Err(Fault::Thrown)
        }
    }

    /// Replaces a function and its arguments with its first result, or else with its error, as
    /// `Fault::Thrown`.
    #[inline]
    pub fn call(&mut self, run: &mut Run<'_, '_>, arguments: usize) -> LuaResult<Slot> {
        self.call_handled(run, arguments, self.error_handler as Slot)
    }

    /// Like `call`, but the function in `handler`, unless that is 0, sees an error where it arises.
    #[inline]
    pub fn call_handled(
        &mut self,
        run: &mut Run<'_, '_>,
        arguments: usize,
        handler: Slot,
    ) -> LuaResult<Slot> {
        self.consume(arguments + 1);
        assert!(handler <= self.top);
        self.top += 1;
        let outer = self.shared.run.replace(ptr::from_mut(run).cast());
        self.shared.in_lua.set(true);
        // SAFETY: the call is protected, its values are there, and `run` stays borrowed.
        let status = unsafe { ffi::lua_pcall(self.state, arguments as c_int, 1, handler as c_int) };
        self.shared.in_lua.set(false);
        self.shared.run.set(outer);
        if status == 0 {
            Ok(self.top)
        } else {
            Err(Fault::Thrown)
        }
    }

    /// Level 0 is the running function, 1 its caller, and so on.
    pub fn frame(&self, level: u8) -> Option<Frame> {
        // SAFETY: all zeros is a valid record. Lua fills it with C strings that live as long as
        // the frame, and these options push nothing.
        unsafe {
            let mut record: ffi::lua_Debug = mem::zeroed();
            if ffi::lua_getstack(self.state, level.into(), &mut record) == 0 {
                return None;
            }
            ffi::lua_getinfo(self.state, c"nSl".as_ptr(), &mut record);
            let text = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
            let line = u32::try_from(record.currentline).ok();
            Some(Frame {
                name: if record.name.is_null() {
                    "?".into()
                } else {
                    text(record.name)
                },
                is_method: !record.namewhat.is_null()
                    && CStr::from_ptr(record.namewhat) == c"method",
                place: line.map(|line| (text(record.short_src.as_ptr()), line)),
            })
        }
    }
}
