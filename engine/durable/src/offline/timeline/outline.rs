//! The files of a timeline, described without reading them.

use std::path::PathBuf;

use super::{Part, Segment, Timeline};

/// A generation, or the live files.
pub struct Outline {
    pub folder: PathBuf,
    /// When its base was taken.
    pub start_ms: Option<i64>,
    pub files: Vec<FileOutline>,
}

pub struct FileOutline {
    pub path: PathBuf,
    pub stored_bytes: u64,
    pub plain_bytes: Option<u64>,
}

impl Timeline {
    /// Oldest first. The last is the live files.
    pub fn outline(&self) -> Vec<Outline> {
        let file = |part: &Part| FileOutline {
            path: part.path(),
            stored_bytes: part.stored_len(),
            plain_bytes: part.plain_len(),
        };
        let outline = |segment: &Segment| Outline {
            folder: segment.folder().to_owned(),
            start_ms: segment.start_ms,
            files: segment.parts.iter().map(file).collect(),
        };
        self.segments.iter().map(outline).collect()
    }
}
