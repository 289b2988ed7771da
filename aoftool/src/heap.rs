//! The server's allocator, since a replay makes the same many small entries as a server does.

// Only for exporting jemalloc's options under the name that it looks for.
#![allow(unsafe_code)]

use tikv_jemallocator::Jemalloc;

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

/// Huge pages spare most page faults and TLB misses.
// SAFETY: jemalloc declares this symbol weakly, as a pointer to a NUL-terminated string.
#[unsafe(export_name = "_rjem_malloc_conf")]
static OPTIONS: &u8 = &c"thp:always,cache_oblivious:false".to_bytes_with_nul()[0];
