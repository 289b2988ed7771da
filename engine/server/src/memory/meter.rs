//! How much of the heap counts against `maxmemory`, cheaply enough to ask before each command.
//!
//! Asking the allocator for its total takes tens of microseconds, so that is done once a tick.
//! In between, the total moves by what this thread and the reaper allocate and free, which the
//! allocator counts for each thread anyway.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::Sender;

use holdfast_commands::Engine;
use holdfast_durable::runtime::background_worker;
use holdfast_store::Garbage;

use crate::process::allocator::{self, HeapUsage};

/// An estimate of a value's size leaves out the allocator's rounding and comes from a sample.
/// Erring high only puts evictions off until the reaper is done; erring low would lose keys.
const ESTIMATE_MARGIN: usize = 2;

#[derive(Default)]
pub struct Meter {
    /// The allocator's total less `balances`, when it was last asked.
    offset: Option<isize>,
    /// The reaper's balance when it last finished something.
    reaper_balance: Arc<AtomicIsize>,
}

impl Meter {
    /// Starts the thread that frees large values.
    pub fn start_reaper(&self) -> io::Result<Sender<Garbage>> {
        let balance = Arc::clone(&self.reaper_balance);
        background_worker("reaper", move |garbage: Garbage| {
            let receipt = garbage.free();
            allocator::flush_thread_cache();
            // In this order, the memory is never both still counted and out of the backlog.
            balance.store(allocator::thread_balance(), SeqCst);
            drop(receipt);
        })
    }

    /// Has the next reading ask the allocator, which takes in the work of every other thread.
    pub fn expire(&mut self) {
        self.offset = None;
    }

    /// Takes in what other threads have just allocated, less what they freed, for this one.
    pub fn count_in(&mut self, bytes: isize) {
        self.offset = self.offset.map(|offset| offset.wrapping_add(bytes));
    }

    #[inline]
    fn balances(&self) -> isize {
        allocator::thread_balance().wrapping_add(self.reaper_balance.load(SeqCst))
    }

    /// The bytes in use, without the log's buffers and what the reaper is about to free. That is
    /// unknown, and taken as nothing, while the reaper has a flushed database.
    #[inline]
    pub fn counted(&mut self, engine: &Engine) -> usize {
        let Some(doomed) = engine.store.backlog().bytes() else {
            return 0;
        };
        let offset = self.offset.unwrap_or_else(|| self.calibrate());
        let used = offset.wrapping_add(self.balances()).max(0).cast_unsigned();
        used.saturating_sub(doomed * ESTIMATE_MARGIN + log_buffer_bytes(engine))
    }

    /// What the reaper frees meanwhile is taken off twice until the next tick, which errs safely.
    #[cold]
    fn calibrate(&mut self) -> isize {
        let balances = self.balances();
        let allocated = HeapUsage::measure().allocated.cast_signed();
        *self.offset.insert(allocated.wrapping_sub(balances))
    }
}

/// Evictions are logged too, so counting these would have each eviction call for the next.
#[inline]
pub fn log_buffer_bytes(engine: &Engine) -> usize {
    let capacities = engine.effects.capacities().into_iter();
    capacities.map(allocator::rounded).sum()
}
