//! The command line as `ps` shows it to every user of the machine.
//!
//! Invariant: only bytes that have just been compared with an argument are written, and before the
//! server starts any thread. The kernel lays the arguments out end to end in writable memory.

#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, c_char};
use std::os::unix::ffi::OsStringExt;

unsafe extern "C" {
    /// The C library's pointer to the first argument.
    static program_invocation_name: *mut c_char;
}

/// Lets `edit` change the bytes of the arguments, which `env::args` then gives as changed too.
pub fn overwrite_arguments(mut edit: impl FnMut(&mut [u8])) {
    // SAFETY: the C library sets it before `main`, and nothing here changes it.
    let mut next = unsafe { program_invocation_name };
    for mut argument in env::args_os().map(OsStringExt::into_vec) {
        // SAFETY: `next` is the first argument, or follows one that is not the last.
        if next.is_null() || unsafe { CStr::from_ptr(next) }.to_bytes() != argument {
            return;
        }
        edit(&mut argument);
        // SAFETY: see the module's invariant. The length is that of the bytes just compared.
        unsafe {
            next.copy_from_nonoverlapping(argument.as_ptr().cast(), argument.len());
            next = next.add(argument.len() + 1);
        }
    }
}
