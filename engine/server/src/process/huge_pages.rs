//! Puts the heap back on huge pages, which keep the next fork short.
//!
//! The kernel splits a huge page when it is written to while a child shares it, and when the
//! allocator returns part of it. Left alone, it would take hours to join them again.
//!
//! The kernel's own joining fills holes whatever their size, and the allocator never returns those
//! pages again. So while the heap is below its peak, and has holes, the process opts out of that.
//!
//! Invariant: nothing is joined while a child runs, since that copies what the two share.

// For two system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::time::Instant;
use std::{fs, io, ptr, thread};

use holdfast_durable::runtime::background_worker;
use nix::sys::prctl::set_thp_disable;

use super::allocator::HeapUsage;

const HUGE_BYTES: usize = 2 << 20;
const SMALLEST_PAGE_BYTES: usize = 4096;
/// Joining fills a range's holes. One may be this many parts empty, and the whole heap this many.
const EMPTIEST_RANGE: usize = 4;
const EMPTIEST_HEAP: usize = 24;
/// `MADV_COLLAPSE`, which not every C library names. Linux before 6.1 refuses it.
const COLLAPSE: libc::c_int = 25;

#[derive(Default)]
struct Shared {
    has_child: AtomicBool,
    is_working: AtomicBool,
}

/// When any of these moves, there may be pages to join.
#[derive(Clone, Copy, Default, PartialEq)]
struct Changes {
    forks: u64,
    purges: u64,
    size: usize,
}

pub struct HugePages {
    /// `None` where the system has none, or its operator has turned them off.
    passes: Option<Sender<()>>,
    shared: Arc<Shared>,
    /// The state of the heap when the last pass began.
    seen: Changes,
}

impl HugePages {
    pub fn start() -> io::Result<Self> {
        let mode = fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
        let shared = Arc::new(Shared::default());
        let state = Arc::clone(&shared);
        let mut peak = 0;
        let pass = move |()| {
            let heap = HeapUsage::measure();
            peak = heap.active.max(peak);
            // If any of this fails, forks are only slower.
            let _ = set_thp_disable(false);
            let _ = join_heap(heap, &state.has_child);
            let _ = set_thp_disable(heap.active + HUGE_BYTES / 2 < peak);
            state.is_working.store(false, Relaxed);
        };
        let is_on = mode.is_ok_and(|mode| !mode.contains("[never]"));
        Ok(Self {
            passes: is_on
                .then(|| background_worker("huge-pages", pass))
                .transpose()?,
            shared,
            seen: Changes::default(),
        })
    }

    /// `heap` may be up to a second old.
    pub fn tend(&mut self, has_child: bool, forks: u64, heap: &HeapUsage) {
        let now = Changes {
            forks,
            purges: heap.purges,
            size: heap.active / HUGE_BYTES,
        };
        self.shared.has_child.store(has_child, Relaxed);
        if let Some(passes) = &self.passes
            && !has_child
            && now != self.seen
            && !self.shared.is_working.swap(true, Relaxed)
        {
            self.seen = now;
            (passes.send(())).expect("the thread lives as long as its sender");
        }
    }
}

fn join_heap(heap: HeapUsage, has_child: &AtomicBool) -> io::Result<()> {
    // What earlier passes filled in, and the allocator has not used since.
    let filled = anonymous_bytes()?.saturating_sub(heap.resident);
    let mut allowance = (heap.active / EMPTIEST_HEAP).saturating_sub(filled);
    let maps = fs::read_to_string("/proc/self/maps")?;
    for start in maps.lines().filter_map(heap_range).flat_map(huge_starts) {
        if has_child.load(Relaxed) {
            break;
        }
        let missing = missing_bytes(start);
        if missing <= allowance.min(HUGE_BYTES / EMPTIEST_RANGE) {
            allowance -= missing;
            let started = Instant::now();
            // SAFETY: this changes which pages hold the bytes, and no byte.
            unsafe { libc::madvise(ptr::without_provenance_mut(start), HUGE_BYTES, COLLAPSE) };
            // A thread that touches the range meanwhile waits, so it is given as long to catch up.
            thread::sleep(started.elapsed());
        }
    }
    Ok(())
}

fn anonymous_bytes() -> io::Result<usize> {
    let status = fs::read_to_string("/proc/self/status")?;
    let field = status.lines().find_map(|it| it.strip_prefix("RssAnon:"));
    let kib = field.and_then(|text| text.strip_suffix("kB")?.trim().parse::<usize>().ok());
    Ok(kib.ok_or(io::ErrorKind::InvalidData)? << 10)
}

/// The addresses in a line of `/proc/self/maps`, if they are private, writable and of no file.
fn heap_range(line: &str) -> Option<Range<usize>> {
    let [range, "rw-p", _, _, "0"] = line.split_ascii_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (start, end) = range.split_once('-')?;
    Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
}

fn huge_starts(range: Range<usize>) -> impl Iterator<Item = usize> {
    (range.start.div_ceil(HUGE_BYTES)..range.end / HUGE_BYTES).map(|index| index * HUGE_BYTES)
}

/// How much of the huge page's worth at `start` is not in memory.
fn missing_bytes(start: usize) -> usize {
    let mut present = [0; HUGE_BYTES / SMALLEST_PAGE_BYTES];
    let address = ptr::without_provenance_mut(start);
    // SAFETY: it writes at most a byte a page. If the range has been unmapped, it writes none.
    unsafe { libc::mincore(address, HUGE_BYTES, present.as_mut_ptr()) };
    let pages = present.iter().filter(|&&state| state & 1 != 0).count();
    HUGE_BYTES.saturating_sub(pages * rustix::param::page_size())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_huge_pages_of_anonymous_memory_are_considered() {
        let starts = |line| Vec::from_iter(heap_range(line).into_iter().flat_map(huge_starts));
        assert_eq!(
            starts("100000-7ff000 rw-p 00000000 00:00 0 "),
            [2 << 20, 4 << 20]
        );
        assert_eq!(starts("200000-600000 rw-p 00000000 fe:00 12   /a"), [0; 0]);
        assert_eq!(
            starts("200000-600000 rw-p 00000000 00:00 0   [stack]"),
            [0; 0]
        );
    }

    #[test]
    fn written_pages_are_present_and_unmapped_ones_missing() {
        let mut bytes = vec![0u8; 8 * HUGE_BYTES];
        let start = bytes.as_ptr().addr().next_multiple_of(HUGE_BYTES);
        bytes.fill(1);
        std::hint::black_box(&bytes);
        assert_eq!((missing_bytes(start), missing_bytes(0)), (0, HUGE_BYTES));
    }
}
