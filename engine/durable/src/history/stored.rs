//! One file of a log, plain or packed, held so that it stays readable whatever happens to its name.

use std::io::{self, Read};
use std::ops::Deref;
use std::sync::Arc;

use holdfast_format::aof::FileHeader;
use holdfast_format::manifest::Listed;
use lz4_flex::frame::FrameDecoder;

use crate::disk::{Contents, DiskError, Folder};
use crate::recovery::{Damage, DamageCause, ReadError};
use crate::snapshot::lz4;

pub const PACKED_SUFFIX: &str = ".lz4";

/// Whether `name` is that of `file`, plain or packed.
pub(super) fn is_form_of(name: &str, file: &Listed) -> bool {
    name == file.name || name.strip_suffix(PACKED_SUFFIX) == Some(&file.name)
}

#[derive(Clone)]
pub struct Stored {
    pub folder: Folder,
    /// The name on disk, which ends in `PACKED_SUFFIX` if the file is packed.
    pub name: String,
    pub is_packed: bool,
    bytes: Arc<Contents>,
}

impl Stored {
    /// Maps a plain file.
    pub fn plain(folder: &Folder, name: &str) -> Result<Option<Self>, DiskError> {
        Ok(folder.read(name)?.map(|bytes| Self {
            folder: folder.clone(),
            name: name.to_owned(),
            is_packed: false,
            bytes: Arc::new(bytes),
        }))
    }

    /// Maps the file in whichever form it has. The packed one is there before the plain one goes,
    /// so looking in this order cannot miss both.
    pub fn find(folder: &Folder, name: &str) -> Result<Option<Self>, DiskError> {
        if let Some(plain) = Self::plain(folder, name)? {
            return Ok(Some(plain));
        }
        let packed = Self::plain(folder, &format!("{name}{PACKED_SUFFIX}"))?;
        Ok(packed.map(|packed| Self {
            is_packed: true,
            ..packed
        }))
    }

    /// The bytes as they are on disk.
    pub fn bytes(&self) -> &[u8] {
        self
    }

    /// `None` for a file that was packed by hand, without its size.
    pub fn plain_len(&self) -> Option<u64> {
        match self.is_packed {
            true => lz4::declared_len(self),
            false => Some(self.len() as u64),
        }
    }

    /// The first line of a file of frames. Unpacks one block at most.
    pub fn header(&self) -> Option<FileHeader> {
        header_of(self.bytes(), self.is_packed)
    }

    /// The same file, unpacked once and for all.
    pub fn as_plain(&self) -> Result<Self, ReadError> {
        Ok(Self {
            bytes: Arc::new(self.unpack()?),
            is_packed: false,
            ..self.clone()
        })
    }

    /// The plain bytes. A packed file is unpacked into a temporary one at each call.
    pub fn unpack(&self) -> Result<Contents, ReadError> {
        match self.unpack_intact()? {
            (plain, None) => Ok(plain),
            (_, Some(offset)) => {
                let path = self.folder.path_of(&self.name);
                Err(Damage::new(path, offset, DamageCause::Packing).into())
            }
        }
    }

    /// The plain bytes before any damage to the packing, and the offset of that damage.
    pub fn unpack_intact(&self) -> Result<(Contents, Option<usize>), DiskError> {
        if !self.is_packed {
            return Ok((Box::new(self.clone()), None));
        }
        let mut flaw = None;
        let plain = self.folder.spool(&self.name, &mut |out| {
            let mut frames = lz4::Frames::new(self);
            loop {
                let has_more = frames.unpack_more();
                out.write_all(&frames.plain)?;
                frames.pass_on();
                if has_more != Ok(true) {
                    flaw = has_more.err().map(|_| frames.consumed());
                    return Ok::<_, io::Error>(());
                }
            }
        })?;
        let is_short = (self.plain_len()).is_some_and(|len| len != plain.len() as u64);
        Ok((plain, flaw.or(is_short.then_some(self.len()))))
    }
}

impl Deref for Stored {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

/// `None` for a stock server's file, and for one that cannot be read.
pub(super) fn header_of(stored: impl Read, is_packed: bool) -> Option<FileHeader> {
    const LONGEST_HEADER: u64 = 256;
    let mut start = Vec::new();
    match is_packed {
        true => (FrameDecoder::new(stored).take(LONGEST_HEADER)).read_to_end(&mut start),
        false => stored.take(LONGEST_HEADER).read_to_end(&mut start),
    }
    .ok()?;
    Some(FileHeader::read(&start).ok()??.0)
}
