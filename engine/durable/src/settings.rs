//! The settings that persistence follows.

use std::path::PathBuf;
use std::time::Duration;

use crate::snapshot::Compression;

/// When the log is synced, which decides what a crash may lose. A crash of the process alone loses
/// no acknowledged write under any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FsyncPolicy {
    /// A power cut undoes nothing that a client has seen.
    Always,
    /// A power cut loses at most one second of writes. When the disk falls behind, writers wait.
    EverySec,
    /// A power cut loses whatever the last 30 seconds or so wrote.
    No,
}

/// The operator's choice between an RDB and an AOF that disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecoverFrom {
    Rdb,
    Aof,
}

/// Save once this long has passed with at least this many changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavePoint {
    pub seconds: u64,
    pub changes: u64,
}

/// How much is kept of the files that rewrites replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HistorySettings {
    /// Whether generations are added. Those that there are age either way.
    pub is_on: bool,
    pub retention: Duration,
    /// `None` for a size that suits the data.
    pub max_bytes: Option<u64>,
}

/// Each field is the setting of the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub dir: PathBuf,
    pub dbfilename: String,
    pub save: Vec<SavePoint>,
    pub stop_writes_on_bgsave_error: bool,
    pub rdbcompression: Compression,
    pub rdbchecksum: bool,
    pub appendonly: bool,
    /// Whether the operator set `appendonly`, as opposed to leaving the default.
    pub appendonly_is_explicit: bool,
    pub appendfsync: FsyncPolicy,
    pub appenddirname: String,
    pub appendfilename: String,
    pub aof_use_rdb_preamble: bool,
    pub aof_load_truncated: bool,
    pub aof_history: HistorySettings,
    pub auto_aof_rewrite_percentage: u64,
    pub auto_aof_rewrite_min_size: u64,
    /// How much of the replication stream a start recovers from the log.
    pub repl_backlog_size: usize,
    pub recover_from: Option<RecoverFrom>,
}

impl Settings {
    /// The options that name the AOF, where their values are not the defaults.
    pub fn unusual_aof_names(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let usual = Self::default();
        [
            ("--appenddirname", &self.appenddirname, usual.appenddirname),
            (
                "--appendfilename",
                &self.appendfilename,
                usual.appendfilename,
            ),
        ]
        .into_iter()
        .filter_map(|(option, name, usual)| (*name != usual).then_some((option, name.as_str())))
    }
}

impl Default for Settings {
    fn default() -> Self {
        let save = [(3600, 1), (300, 100), (60, 10_000)];
        Self {
            dir: ".".into(),
            dbfilename: "dump.rdb".into(),
            save: save
                .map(|(seconds, changes)| SavePoint { seconds, changes })
                .into(),
            stop_writes_on_bgsave_error: true,
            rdbcompression: Compression::Lzf,
            rdbchecksum: true,
            appendonly: true,
            appendonly_is_explicit: false,
            appendfsync: FsyncPolicy::Always,
            appenddirname: "appendonlydir".into(),
            appendfilename: "appendonly.aof".into(),
            aof_use_rdb_preamble: true,
            aof_load_truncated: true,
            aof_history: HistorySettings {
                is_on: true,
                retention: Duration::from_secs(24 * 3600),
                max_bytes: None,
            },
            auto_aof_rewrite_percentage: 100,
            auto_aof_rewrite_min_size: 64 << 20,
            repl_backlog_size: 1 << 20,
            recover_from: None,
        }
    }
}
