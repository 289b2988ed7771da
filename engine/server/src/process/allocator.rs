//! What jemalloc, which the binary installs, says of the heap.

// For the parts of jemalloc's C interface that have no safe wrapper.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use tikv_jemalloc_ctl::thread::{ThreadLocal, allocatedp, deallocatedp};
use tikv_jemalloc_ctl::{epoch, raw, stats};

/// The allocator's figures, in bytes.
#[derive(Clone, Copy, Default)]
pub struct HeapUsage {
    /// Handed out and not yet freed.
    pub allocated: usize,
    /// In pages that hold at least one allocation.
    pub active: usize,
    pub resident: usize,
    /// How often it has returned pages to the system.
    pub purges: u64,
}

impl HeapUsage {
    pub fn measure() -> Self {
        flush_thread_cache();
        let read = || {
            epoch::advance()?;
            tikv_jemalloc_ctl::Result::Ok(Self {
                allocated: stats::allocated::read()?,
                active: stats::active::read()?,
                resident: stats::resident::read()?,
                // SAFETY: that counter is 64 bits wide.
                purges: unsafe { raw::read(b"stats.arenas.4096.dirty_nmadvise\0")? },
            })
        };
        read().expect("jemalloc is built with statistics")
    }
}

/// The bytes that this thread has allocated, less those that it has freed.
#[inline]
pub fn thread_balance() -> isize {
    thread_local! {
        static COUNTERS: [ThreadLocal<u64>; 2] = [allocatedp::read(), deallocatedp::read()]
            .map(|counter| counter.expect("jemalloc is built with statistics"));
    }
    // SAFETY: the counters are this thread's own, and it is still running.
    COUNTERS.with(|[taken, freed]| unsafe { taken.get().wrapping_sub(freed.get()) } as isize)
}

/// The bytes that an allocation of `size` really takes.
#[inline]
pub fn rounded(size: usize) -> usize {
    match size {
        0 => 0,
        // SAFETY: the size is not zero, and the call only computes.
        _ => unsafe { tikv_jemalloc_sys::nallocx(size, 0) },
    }
}

/// Runs a control that takes and gives no value, and says whether it worked.
fn trigger(name: &CStr) -> bool {
    // SAFETY: the name ends in NUL, and there is no buffer to read or write.
    unsafe { tikv_jemalloc_sys::mallctl(name.as_ptr(), null_mut(), null_mut(), null_mut(), 0) == 0 }
}

/// What a thread has freed counts as allocated for as long as the thread keeps it for reuse.
pub fn flush_thread_cache() {
    trigger(c"thread.tcache.flush");
}

/// Returns every unused page to the system, and says whether that worked.
pub fn purge() -> bool {
    flush_thread_cache();
    // This index stands for all arenas.
    trigger(c"arena.4096.purge")
}

/// The allocator's own account of itself.
pub fn report() -> String {
    extern "C" fn append(report: *mut c_void, text: *const c_char) {
        // SAFETY: `report` is the string below, lent for the call, and `text` ends in NUL.
        unsafe { (*report.cast::<String>()).push_str(&CStr::from_ptr(text).to_string_lossy()) };
    }
    let mut report = String::new();
    // SAFETY: `append` is called only before this returns, and with the pointer given here.
    unsafe {
        tikv_jemalloc_sys::malloc_stats_print(Some(append), (&raw mut report).cast(), null())
    };
    report
}

#[cfg(test)]
mod tests {
    use super::*;

    use holdfast_heap as _;

    #[test]
    fn the_balance_follows_what_allocations_really_take() {
        for size in [1, 100, 5000, 3_000_001] {
            let before = thread_balance();
            let held = std::hint::black_box(Vec::<u8>::with_capacity(size));
            assert_eq!(thread_balance() - before, rounded(size).cast_signed());
            drop(held);
            assert_eq!(thread_balance(), before);
        }
    }
}
