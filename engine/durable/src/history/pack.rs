//! Packs a generation's files as LZ4 frames.
//!
//! A plain file counts for as long as it is there, so a packed one needs no temporary name.

use std::io::{self, BufWriter, Read, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

use super::shelf::History;
use super::stored::PACKED_SUFFIX;
use crate::disk::{DiskError, Folder};

impl History {
    /// Gives up within a block once `stop` is set.
    pub(super) fn pack(&self, number: u64, stop: &AtomicBool) -> Result<(), DiskError> {
        let folder = self.folder_of(number);
        for name in self.plain_files(number, &folder.list()?)? {
            let packed = format!("{name}{PACKED_SUFFIX}");
            match write_packed(&folder, &name, &packed, stop) {
                Ok(true) => folder.remove(&name)?,
                // If it is the plain file that has gone, the packed one is all there is.
                unfinished if !folder.list()?.contains(&name) => return unfinished.map(drop),
                unfinished => return unfinished.map(drop).and(folder.remove(&packed)),
            }
        }
        Ok(())
    }
}

/// False if it was stopped.
fn write_packed(
    folder: &Folder,
    name: &str,
    packed: &str,
    stop: &AtomicBool,
) -> Result<bool, DiskError> {
    const BLOCK_BYTES: u64 = 256 << 10;
    let (mut plain, len) = folder.stream(name)?;
    let file = folder.create_afresh(packed)?;
    let info = FrameInfo::new()
        .block_size(match len <= 64 << 10 {
            true => BlockSize::Max64KB,
            false => BlockSize::Max256KB,
        })
        .content_size(Some(len))
        .content_checksum(true);
    let mut out = FrameEncoder::with_frame_info(info, BufWriter::new(file.writer()));
    let (mut block, mut left) = (vec![0; len.min(BLOCK_BYTES) as usize], len);
    while left > 0 {
        if stop.load(Relaxed) {
            return Ok(false);
        }
        let block = &mut block[..left.min(BLOCK_BYTES) as usize];
        (plain.read_exact(block)).map_err(|error| folder.error("read", name, error))?;
        (out.write_all(block)).map_err(|error| file.error("write", error))?;
        left -= block.len() as u64;
    }
    (out.finish().map_err(io::Error::from))
        .and_then(|mut out| out.flush())
        .map_err(|error| file.error("write", error))?;
    file.sync()?;
    folder.sync()?;
    Ok(true)
}
