//! A base and the files that follow it, held open and found sound.

use holdfast_format::aof::{Ending, FileHeader, Predecessor};
use holdfast_format::manifest::{Listed, Manifest, Role};

use super::{BackupError, BackupOptions};
use crate::files::Ledger;
use crate::history::{Generation, PACKED_SUFFIX, Stored};
use crate::offline::Aof;
use crate::recovery::{Check, FileReport, ReadError, Survey, read_log};

#[derive(Clone)]
pub(super) struct Piece {
    pub listed: Listed,
    pub stored: Stored,
    pub header: Option<FileHeader>,
    pub ending: Ending,
}

impl Piece {
    /// The bytes to copy: a packed file as it is, and a plain one without any unfinished write.
    pub fn bytes(&self) -> &[u8] {
        match self.stored.is_packed {
            true => &self.stored,
            false => &self.stored[..self.ending.good_len],
        }
    }

    /// A plain file up to its last command. What follows says nothing about the data, and a server
    /// may add to it or cut it away without having been written to.
    pub fn substance(&self) -> &[u8] {
        &self.stored[..self.ending.commands_end]
    }

    pub fn stored_name(&self) -> String {
        let suffix = if self.stored.is_packed {
            PACKED_SUFFIX
        } else {
            ""
        };
        format!("{}{suffix}", self.listed.name)
    }

    pub fn unpacked(&self) -> Result<Self, ReadError> {
        Ok(Self {
            stored: self.stored.as_plain()?,
            ..self.clone()
        })
    }
}

/// Invariant: it has at least one file.
#[derive(Clone)]
pub(super) struct Checked {
    pub files: Vec<Piece>,
    pub retired_ms: Option<i64>,
}

impl Checked {
    /// The live files as they are now, which hold every write that has been acknowledged. A
    /// single-file AOF is listed as `single_name`.
    pub fn live(
        aof: &Aof,
        single_name: &str,
        options: &BackupOptions<'_>,
    ) -> Result<Self, BackupError> {
        // A server records that its log is behind before it acknowledges what the log lacks.
        let ledger = aof.folder.read(&aof.names.ledger())?;
        let ledger = ledger.and_then(|bytes| Ledger::parse(&bytes));
        let survey = aof.hold()?.ok_or(BackupError::Nothing)?;
        let (mut log, last) = Self::read(&survey, options)?;
        if ledger.is_some_and(|ledger| ledger.is_ahead_of(last.log_end())) {
            return Err(BackupError::Stale);
        }
        // Were a power cut to take from the source what the copy has, the two would part ways.
        // A file that has moved away was synced first, and one on a read-only disk needs no sync.
        let tip = &log.last().stored;
        let _ = tip.folder.sync_file(&tip.name);
        if aof.parent.is_none() {
            single_name.clone_into(&mut log.files[0].listed.name);
        }
        Ok(log)
    }

    pub fn retired(
        generation: &Generation,
        options: &BackupOptions<'_>,
    ) -> Result<Self, ReadError> {
        let (mut log, _) = Self::read(&generation.survey(), options)?;
        log.retired_ms = Some(generation.retired_ms.unwrap_or(options.now_ms));
        Ok(log)
    }

    fn read(survey: &Survey, options: &BackupOptions<'_>) -> Result<(Self, FileReport), ReadError> {
        let mut check = Check {
            threads: options.threads,
            ..Check::default()
        };
        let mut reports = read_log(survey, &mut check, options.progress)?;
        let piece = |report: &FileReport| {
            Ok(Piece {
                stored: survey.stored(&report.listed)?,
                listed: report.listed.clone(),
                header: report.header,
                ending: report.ending,
            })
        };
        let log = Self {
            files: reports
                .iter()
                .map(piece)
                .collect::<Result<_, ReadError>>()?,
            retired_ms: None,
        };
        Ok((log, reports.pop().expect("a manifest lists a live file")))
    }

    pub fn manifest(&self) -> Manifest {
        let mut files = Vec::from_iter(self.files.iter().map(|file| file.listed.clone()));
        // A single file is rewritten under its own name, and one rename must be able to replace it.
        if let [only] = &mut files[..] {
            (only.id, only.min_len) = (None, None);
        }
        Manifest { files }
    }

    pub fn find(&self, name: &str) -> Option<&Piece> {
        self.files.iter().find(|file| file.listed.name == name)
    }

    pub fn last(&self) -> &Piece {
        self.files.last().expect("a log has a file")
    }

    pub fn first_incremental(&self) -> Option<&Piece> {
        (self.files.iter()).find(|file| file.listed.role == Role::Incremental)
    }

    pub fn last_time_ms(&self) -> Option<i64> {
        (self.files.iter().rev()).find_map(|file| file.ending.last_time_ms)
    }

    /// Whether `next` says that it starts exactly where this ends.
    pub fn leads_to(&self, next: &Self) -> bool {
        let end = Predecessor {
            id: self.last().listed.id,
            len: self.last().ending.good_len as u64,
        };
        next.first_header().is_some_and(|first| first.after == end)
    }

    pub fn first_header(&self) -> Option<FileHeader> {
        self.first_incremental()?.header
    }
}
