//! A Lua 5.1 state behind safe types. This is the only code that uses Lua's C interface.
//!
//! Lua raises an error by `longjmp`. Invariant: no jump crosses a Rust frame that owns anything.
//!
//! - Rust enters Lua only by a protected call.
//! - `Stack` offers only raw operations, and checks whatever would make one raise.
//! - The allocator refuses nothing while Rust is running. `Stack` checks the limit itself.
//! - A script cannot make a userdata, so a collection runs no finalizer.
//! - A `Native` returns its error, and `enter` raises it once the native's frames are gone.
//!
//! Tested by `stack_matches_a_model`. Debug builds also turn on Lua's own checks of its interface.

#![allow(unsafe_code)]

mod functions;
mod kept;
mod stack;
mod tables;
#[cfg(test)]
mod tests;

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use mlua_sys::{self as ffi, lua_State};

use super::fault::{Fault, LuaResult};
use super::run::Run;
pub use functions::Operator;
pub use kept::Handle;
pub use stack::{Slot, Stack, Value};

/// A function for Lua to call. It returns how many values at the top of the stack are results.
pub type Native = fn(&mut Stack<'_>, &mut Run<'_, '_>) -> LuaResult<usize>;

/// The most instructions that run between calls of `Run::must_stop`.
pub const INSTRUCTIONS_A_TICK: usize = 10_000;

/// One instruction, such as a concatenation or a call of `upper`, can take time in proportion to
/// the memory in use. So beyond this much, ticks come sooner in the same proportion.
const FULL_PACE_BYTES: usize = 2 << 20;

/// Below the size at which a table can have so many slots that Lua raises "table overflow".
pub const MAX_MEMORY_BYTES: usize = 1 << 30;

/// What the allocator and the callbacks of one state share.
struct Shared {
    used: Cell<usize>,
    limit: Cell<usize>,
    /// Lua's own code is running, and can take a refusal from the allocator.
    in_lua: Cell<bool>,
    /// The `Run` that the innermost `Stack::call` has borrowed.
    run: Cell<*mut c_void>,
    main_thread: Cell<*mut lua_State>,
    /// Once more than this is in use, the main thread's next tick is too far off.
    paced_up_to: Cell<usize>,
}

impl Shared {
    /// Starts the count to a thread's next tick.
    ///
    /// # Safety
    /// `thread` must be a live thread of this state.
    #[inline]
    unsafe fn pace(&self, thread: *mut lua_State) {
        let used = self.used.get().max(FULL_PACE_BYTES);
        let instructions = (INSTRUCTIONS_A_TICK * FULL_PACE_BYTES / used).max(1) as c_int;
        if thread == self.main_thread.get() {
            self.paced_up_to.set(2 * used);
        }
        // SAFETY: this only sets fields of the thread, and Lua allows it at any moment.
        unsafe { ffi::lua_sethook(thread, Some(tick), ffi::LUA_MASKCOUNT, instructions) };
    }
}

pub struct Vm {
    state: NonNull<lua_State>,
    shared: NonNull<Shared>,
    used_after_collection: usize,
}

// SAFETY: the state and `Shared` belong to this value alone, and are tied to no thread.
unsafe impl Send for Vm {}

impl Vm {
    /// A state with no globals. `on_error` sees each error that is about to end a call.
    pub fn new(memory_limit: usize, on_error: Native) -> LuaResult<Self> {
        let shared = NonNull::from(Box::leak(Box::new(Shared {
            used: Cell::new(0),
            limit: Cell::new(memory_limit.min(MAX_MEMORY_BYTES)),
            in_lua: Cell::new(false),
            run: Cell::new(ptr::null_mut()),
            main_thread: Cell::new(ptr::null_mut()),
            paced_up_to: Cell::new(usize::MAX),
        })));
        // SAFETY: `shared` outlives the state, as `drop` shows.
        let state = unsafe { ffi::lua_newstate(allocate, shared.as_ptr().cast()) };
        let vm = Self {
            state: NonNull::new(state).expect("the allocator refuses nothing outside Lua"),
            shared,
            used_after_collection: 0,
        };
        vm.shared().main_thread.set(state);
        // SAFETY: the state is live and idle.
        unsafe { Stack::of(state, 0) }.push_native(on_error, 0)?;
        Ok(vm)
    }

    /// An empty stack.
    #[inline]
    pub fn stack(&mut self) -> Stack<'_> {
        const ERROR_HANDLER: c_int = 1;
        let state = self.state.as_ptr();
        // SAFETY: the state is idle and stays borrowed, and the handler never leaves its slot.
        unsafe {
            ffi::lua_settop(state, ERROR_HANDLER);
            self.shared().pace(state);
            Stack::of(state, ERROR_HANDLER)
        }
    }

    pub fn used_bytes(&self) -> usize {
        self.shared().used.get()
    }

    /// Whether so much may be garbage that it should not wait for later scripts to collect it.
    #[inline]
    pub fn is_swollen(&self) -> bool {
        let slack = self.shared().limit.get() / 64;
        self.used_bytes() > self.used_after_collection + self.used_after_collection / 2 + slack
    }

    pub fn collect(&mut self) {
        self.stack();
        // SAFETY: the state is idle, and a collection cannot raise.
        unsafe { ffi::lua_gc(self.state.as_ptr(), ffi::LUA_GCCOLLECT, 0) };
        self.used_after_collection = self.used_bytes();
    }

    fn shared(&self) -> &Shared {
        // SAFETY: it is freed only by `drop`, and changed only through its cells.
        unsafe { self.shared.as_ref() }
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the state, and once it is closed nothing points to `shared`.
        unsafe {
            ffi::lua_close(self.state.as_ptr());
            drop(Box::from_raw(self.shared.as_ptr()));
        }
    }
}

unsafe extern "C" fn allocate(
    shared: *mut c_void,
    block: *mut c_void,
    old: usize,
    new: usize,
) -> *mut c_void {
    const ALIGNMENT: usize = 8;
    // SAFETY: Lua passes the pointer that `Vm::new` gave it.
    let shared = unsafe { &*shared.cast::<Shared>() };
    let used = (shared.used.get() - old).saturating_add(new);
    if used > shared.limit.get() && new > old && shared.in_lua.get() {
        return ptr::null_mut();
    }
    shared.used.set(used);
    if used > shared.paced_up_to.get() && new > old {
        // SAFETY: only `pace` lowers the bound, once the thread exists, and closing it only frees.
        unsafe { shared.pace(shared.main_thread.get()) };
    }
    // SAFETY: `block` is null or has `old` bytes from this function. Either the check above or
    // `Stack` has held `new` to a small multiple of the limit, so both layouts are valid.
    unsafe {
        let layout = |size| Layout::from_size_align_unchecked(size, ALIGNMENT);
        if new == 0 {
            if !block.is_null() {
                alloc::dealloc(block.cast(), layout(old));
            }
            return ptr::null_mut();
        }
        let moved = match block.is_null() {
            true => alloc::alloc(layout(new)),
            false => alloc::realloc(block.cast(), layout(old), new),
        };
        if moved.is_null() {
            alloc::handle_alloc_error(layout(new));
        }
        moved.cast()
    }
}

/// Runs the `Native` in the first upvalue, and raises its error.
///
/// # Safety
/// Lua must be calling a closure that `Stack` made, under `Stack::call`.
#[inline(always)]
unsafe fn run_native(state: *mut lua_State) -> c_int {
    // SAFETY: the upvalue is a `Native`, since scripts cannot reach upvalues, and `Stack::call`
    // has lent its `Run`. When `lua_error` jumps, this frame owns nothing.
    unsafe {
        let mut stack = Stack::of(state, 0);
        let shared = stack.shared;
        let native = ffi::lua_touserdata(state, ffi::lua_upvalueindex(1));
        let native = std::mem::transmute::<*mut c_void, Native>(native);
        shared.in_lua.set(false);
        let results = match native(&mut stack, &mut *shared.run.get().cast()) {
            Ok(count) => Some(count.min(stack.top()) as c_int),
            Err(fault) => {
                leave_error(&mut stack, fault);
                None
            }
        };
        shared.in_lua.set(true);
        results.unwrap_or_else(|| ffi::lua_error(state))
    }
}

#[cold]
fn leave_error(stack: &mut Stack<'_>, fault: Fault) {
    if fault != Fault::Thrown || stack.top() == 0 {
        let text = fault.describe(stack);
        // SAFETY: the native has returned, so nothing borrows its arguments, and an empty frame
        // has room for one value.
        unsafe {
            ffi::lua_settop(stack.state, 0);
            ffi::lua_pushlstring_(stack.state, text.as_ptr().cast(), text.len());
        }
    }
}

unsafe extern "C-unwind" fn enter(state: *mut lua_State) -> c_int {
    // SAFETY: only `Stack::push_native` hands this function to Lua.
    unsafe { run_native(state) }
}

/// Runs a native as a check, and then the C function in the second upvalue in the same frame.
unsafe extern "C-unwind" fn enter_guarded(state: *mut lua_State) -> c_int {
    // SAFETY: only `Stack::guard` hands this function to Lua, with a C function that has no
    // upvalues of its own. If that raises, this frame owns nothing.
    unsafe {
        let arguments = ffi::lua_gettop(state);
        if run_native(state) == 1 && arguments >= 1 {
            ffi::lua_insert(state, 2);
            ffi::lua_settop(state, 2);
        } else {
            ffi::lua_settop(state, arguments);
        }
        ffi::lua_tocfunction(state, ffi::lua_upvalueindex(2)).map_or(0, |original| original(state))
    }
}

/// Stops a script as if memory had run out, because that is the one error for which Lua calls no
/// `xpcall` handler, which would run with hooks off. It is raised again at each later instruction,
/// so `pcall` cannot hold it.
unsafe extern "C-unwind" fn tick(state: *mut lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: instructions run only under `Stack::call`, which has lent its `Run`. A hook has room
    // on the stack, and when the refused allocation jumps, this frame owns nothing.
    unsafe {
        let stack = Stack::of(state, 0);
        let run = &mut *stack.shared.run.get().cast::<Run<'_, '_>>();
        if run.must_stop(&stack, ffi::lua_gethookcount(state) as usize) {
            ffi::lua_sethook(state, Some(tick), ffi::LUA_MASKCOUNT, 1);
            ffi::lua_newuserdata(state, MAX_MEMORY_BYTES + 1);
        } else {
            stack.shared.pace(state);
        }
    }
}
