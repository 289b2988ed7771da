//! Checks and parses a large file on another thread, ahead of the one that runs its commands.

use std::sync::mpsc;
use std::thread;

use holdfast_format::aof::{Batch, Reader};

use crate::cushion;

/// Large enough that handing a batch over costs nothing, and small enough to stay in the cache.
const COMMANDS_A_BATCH: usize = 2048;
const BATCHES_AHEAD: usize = 8;
/// A smaller file is read before a thread would have helped.
const WORTH_A_THREAD: usize = 16 << 20;

/// Gives `take` each batch in order, with the offset just after it, until it fails.
pub fn for_each_batch<'a, E>(
    reader: &mut Reader<'a>,
    file_len: usize,
    mut take: impl FnMut(&Batch<'a>, usize) -> Result<(), E>,
) -> Result<(), E> {
    if file_len - reader.offset() < WORTH_A_THREAD {
        let mut batch = Batch::default();
        while reader.fill(&mut batch, COMMANDS_A_BATCH) {
            take(&batch, reader.offset())?;
        }
        return Ok(());
    }
    thread::scope(|scope| {
        let (send_full, full) = mpsc::sync_channel(BATCHES_AHEAD);
        let (send_spent, spent) = mpsc::channel();
        let parser = scope.spawn(move || {
            let mut batch = Batch::default();
            while reader.fill(&mut batch, COMMANDS_A_BATCH)
                && send_full.send((batch, reader.offset())).is_ok()
            {
                cushion::refill();
                batch = spent.try_recv().unwrap_or_default();
            }
        });
        let outcome = full.into_iter().try_for_each(|(batch, offset)| {
            take(&batch, offset)?;
            // The parser has no use for it once it has reached the end.
            let _ = send_spent.send(batch);
            Ok(())
        });
        // The scope alone does not wait for a thread's exit, during which a fork is unsafe.
        parser
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome
    })
}

#[cfg(test)]
mod tests {
    use holdfast_format::resp::write_command;

    use super::*;

    #[test]
    fn a_large_file_arrives_whole_and_in_order_and_can_be_left_early() {
        let mut bytes = Vec::new();
        for number in 0..20_000 {
            write_command(&mut bytes, &["SET", &number.to_string(), &"x".repeat(1000)]);
        }
        assert!(bytes.len() > WORTH_A_THREAD);
        for (stop_at, outcome) in [(usize::MAX, Ok(())), (7, Err(7))] {
            let mut seen = 0;
            let result = for_each_batch(&mut Reader::new(&bytes, 0), bytes.len(), |batch, _| {
                batch.iter().try_for_each(|command| {
                    assert_eq!(command.argv[1], seen.to_string().as_bytes());
                    seen += 1;
                    if seen == stop_at { Err(seen) } else { Ok(()) }
                })
            });
            assert_eq!((result, seen), (outcome, stop_at.min(20_000)));
        }
    }
}
