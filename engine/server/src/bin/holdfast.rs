//! The server's binary.

use holdfast_heap as _;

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
