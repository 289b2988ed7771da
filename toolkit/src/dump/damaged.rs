//! An RDB that may be damaged anywhere, its header and its LZ4 frames included.

use std::io::Write;
use std::path::{Path, PathBuf};

use holdfast_durable::disk::Contents;
use holdfast_durable::offline::{Account, Choice, Rescue, Salvaged};
use holdfast_durable::snapshot::{lz4, read_aux};
use holdfast_format::rdb::KeyRecord;

use super::{read_unless_aof, written_at_ms};
use crate::input::{spool, spool_failure};
use crate::{ExpiryChange, ExpiryEdit, Failure, Filter, with_progress};

pub struct DamagedDump {
    path: PathBuf,
    stored: Contents,
    unpacked: Option<(Contents, lz4::Unpacked)>,
}

impl DamagedDump {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let stored = read_unless_aof(path)?;
        let (mut plain, mut frames) = (None, None);
        if lz4::is_frame(&stored) {
            plain = Some(spool(|file| {
                frames = Some(lz4::unpack_what_can_be(&stored, file).map_err(spool_failure)?);
                Ok(())
            })?);
        }
        Ok(Self {
            path: path.to_owned(),
            unpacked: plain.zip(frames),
            stored,
        })
    }

    /// Writes an RDB of every intact key that passes the filter.
    pub fn salvage(
        &self,
        filter: &Filter,
        out: &mut dyn Write,
    ) -> Result<(Salvaged, Account), Failure> {
        let (plain, frames) = match &self.unpacked {
            Some((plain, frames)) => (plain, Some(frames)),
            None => (&self.stored, None),
        };
        let selection = filter.resolve(written_at_ms(&read_aux(plain).unwrap_or_default()))?;
        let admits = |name: &[u8], record: &KeyRecord<'_>| selection.has_key(name, record);
        let edit = |at| selection.expiry.apply(Some(at));
        let choice = Choice {
            admits: &admits,
            edit: (selection.expiry != ExpiryEdit::Keep).then_some(&edit),
            written_at_ms: (filter.expiry == ExpiryChange::ShiftByAge).then_some(selection.now_ms),
        };
        let rescue = Rescue::of_everything(&self.path, plain, frames, choice);
        let mut account = Account::default();
        let salvaged = with_progress(plain.len() as u64, |progress| {
            rescue.run(out, &mut account, progress)
        })?;
        Ok((salvaged, account))
    }

    /// What follows the RDB, if its end was reached.
    pub fn trailing(&self, salvaged: &Salvaged) -> &[u8] {
        salvaged.length.map_or(&[], |length| &self.stored[length..])
    }
}
