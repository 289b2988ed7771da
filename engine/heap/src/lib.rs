//! The allocator of each program that holds a keyspace, which links it with `use holdfast_heap as _`.
//!
//! It is jemalloc, which survives `fork` in a threaded process and can account for itself.

// Only for exporting jemalloc's options under the name that it looks for.
#![allow(unsafe_code)]

use tikv_jemallocator::Jemalloc;

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

// SAFETY: jemalloc declares this symbol weakly, as a pointer to a NUL-terminated string.
#[unsafe(export_name = "_rjem_malloc_conf")]
static OPTIONS: &u8 = &concat!(
    // Huge pages shorten the page tables that `fork` copies, and lookups miss the TLB less.
    "thp:always,cache_oblivious:false,",
    // Freed memory goes back to the system even while the program is idle.
    "background_thread:true,max_background_threads:1,dirty_decay_ms:1000,muzzy_decay_ms:0,",
    // Each arena would hold huge pages of its own. Shards keep loading threads apart instead.
    "narenas:1,bin_shards:1-1024:4,",
    // Otherwise a buffer of 8 MB would be returned, and cleared again, each time that it is used.
    "oversize_threshold:0,",
    // A large free block may be cut up for small ones, which is how a replay gets memory ready.
    "lg_extent_max_active_fit:16\0"
)
.as_bytes()[0];
