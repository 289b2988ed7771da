//! The server's binary. Its heap is jemalloc, which survives `fork` in a threaded process and can
//! account for itself.

// Only for exporting jemalloc's options under the name that it looks for.
#![allow(unsafe_code)]

use tikv_jemallocator::Jemalloc;

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

/// Huge pages shorten the page tables that `fork` copies, and lookups miss the TLB less. The
/// background thread returns freed memory to the system even while the server is idle. Each arena
/// would hold huge pages of its own, so there is one, whose shards keep loading threads apart.
// SAFETY: jemalloc declares this symbol weakly, as a pointer to a NUL-terminated string.
#[unsafe(export_name = "_rjem_malloc_conf")]
static OPTIONS: &u8 = &c"thp:always,background_thread:true,max_background_threads:1,\
    dirty_decay_ms:1000,muzzy_decay_ms:0,cache_oblivious:false,narenas:1,bin_shards:1-1024:4"
    .to_bytes_with_nul()[0];

fn main() -> std::process::ExitCode {
    holdfast::run()
}

#[cfg(test)]
mod tests {
    #[test]
    fn jemalloc_reads_our_options() {
        assert_eq!(tikv_jemalloc_ctl::opt::background_thread::read(), Ok(true));
    }
}
