//! Whole data sets to and from bytes, on every core. Files and processes are the caller's business.

mod commands;
mod load;
pub mod lz4;
pub mod scan;
#[cfg(test)]
mod tests;
mod verify;
mod write;
mod writer;

use std::thread;

use holdfast_format::rdb::{self, ChunkMark, Decoder, Directive, Record, Version};

pub use commands::{write_commands, write_expiry_commands};
pub use load::{LoadCause, LoadError, LoadOptions, Loaded, load_rdb};
pub use verify::{Counts, Summary, verify_rdb, verify_rdb_with_progress};
pub use write::{Compression, SaveOptions, write_rdb};
pub use writer::RdbWriter;

/// The name and the value of an AUX field.
pub type AuxField = (Vec<u8>, Vec<u8>);

/// Whether `bytes` start like an RDB of any version, or like the LZ4 frame that may hold one.
pub fn is_rdb(bytes: &[u8]) -> bool {
    lz4::is_frame(bytes) || Version::from_header(bytes) != Err(rdb::Cause::NotRdb)
}

/// The AUX fields that an RDB starts with. It reads no further, so no checksum vouches for them.
pub fn read_aux(bytes: &[u8]) -> Result<Vec<AuxField>, rdb::Error> {
    if !lz4::is_frame(bytes) {
        return leading_aux(bytes);
    }
    let mut frames = lz4::Frames::new(bytes);
    loop {
        let more = frames.unpack_more()?;
        match leading_aux(&frames.plain) {
            Err(error) if more && error.cause == rdb::Cause::Truncated => {}
            outcome => return outcome,
        }
    }
}

fn leading_aux(bytes: &[u8]) -> Result<Vec<AuxField>, rdb::Error> {
    let mut decoder = Decoder::new(bytes)?;
    let mut fields = Vec::new();
    loop {
        let offset = decoder.offset();
        let Record::Other(directive @ Directive::Aux { .. }) = decoder.next_record()? else {
            return Ok(fields);
        };
        fields.extend(aux_field(&directive).map_err(|cause| rdb::Error::at(offset, cause))?);
    }
}

/// The field in an AUX record that is not a chunk mark.
fn aux_field(directive: &Directive<'_>) -> Result<Option<AuxField>, rdb::Cause> {
    let Directive::Aux { name, value } = *directive else {
        return Ok(None);
    };
    let field = (name.to_vec()?, value.to_vec()?);
    Ok((!ChunkMark::is_name(&field.0)).then_some(field))
}

/// Runs `work` on this thread and on up to `threads - 1` others, which must share it out among
/// themselves. A thread that cannot be started only makes it slower.
fn on_threads(threads: usize, work: impl Fn() + Sync) {
    thread::scope(|scope| {
        let helpers: Vec<_> = (1..threads)
            .filter_map(|_| thread::Builder::new().spawn_scoped(scope, &work).ok())
            .collect();
        work();
        // The scope alone does not wait for a thread's exit, during which a fork is unsafe.
        for helper in helpers {
            helper
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}

/// For locks that `on_threads` workers share: it passes on the panic that poisoned one.
const UNPOISONED: &str = "no other worker has panicked";
