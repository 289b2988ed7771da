//! Settings. One table drives the file, the command line, `CONFIG` and `--help`.

mod address;
mod foreign;
mod help;
mod kinds;
mod lists;
mod load;
mod rewrite;
mod secrets;
mod table;
mod tls;

use std::path::Path;
use std::time::Duration;

use holdfast_durable::{HistorySettings, Settings};
use holdfast_store::Thresholds;

pub use address::{Address, Credentials};
pub use help::help;
pub use kinds::{Kind, Shape};
pub use lists::{OutputLimit, OutputLimits, Shutdown};
pub use load::{Loaded, Place, Source, without_byte_order_mark};
pub use rewrite::{replace_file, rewrite};
pub use secrets::{Masker, is_secret, name_alone};
pub use table::{Change, Config, DisklessLoad, SETTINGS, Setting};

/// What a setting's name refers to.
#[derive(Clone, Copy)]
pub enum Known {
    Ours(&'static Setting),
    /// A name, and the only value that it may have.
    Pinned(&'static str, &'static str),
    Ignored(&'static str),
    Refused(&'static str),
}

impl Known {
    /// Every name, old ones too, with what it refers to.
    pub fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let ours = SETTINGS.iter().flat_map(|setting| {
            setting
                .names
                .iter()
                .map(|name| (*name, Self::Ours(setting)))
        });
        let pinned = foreign::PINNED
            .iter()
            .map(|&(name, value)| Self::Pinned(name, value));
        let ignored = foreign::IGNORED.split_ascii_whitespace().map(Self::Ignored);
        let refused = foreign::REFUSED.iter().copied().map(Self::Refused);
        ours.chain(
            pinned
                .chain(ignored)
                .chain(refused)
                .map(|known| (known.name(), known)),
        )
    }

    pub fn find(name: &[u8]) -> Option<Self> {
        let found =
            Self::all().find(|(candidate, _)| name.eq_ignore_ascii_case(candidate.as_bytes()));
        found.map(|(_, known)| known)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Ours(setting) => setting.names[0],
            Self::Pinned(name, _) | Self::Ignored(name) | Self::Refused(name) => name,
        }
    }
}

fn nearest_name(typed: &[u8]) -> &'static str {
    const LONGEST_COMPARED: usize = 64;

    let typed = name_alone(&typed[..typed.len().min(LONGEST_COMPARED)]).to_lowercase();
    let names = Known::all()
        .map(|(name, _)| name)
        .chain(["include", "rename-command", "user"]);
    names
        .min_by_key(|name| strsim::osa_distance(name, &typed))
        .unwrap_or_default()
}

impl Config {
    /// The value as `CONFIG GET` shows it, for a setting that has one.
    pub fn get(&self, known: Known) -> Option<Vec<u8>> {
        match known {
            Known::Ours(setting) => Some((setting.get)(self)),
            Known::Pinned(_, value) => Some(value.into()),
            Known::Ignored(_) | Known::Refused(_) => None,
        }
    }

    /// Changes the value held here, and nothing that depends on it. The error is the reason.
    pub fn set(&mut self, known: Known, text: &[u8]) -> Result<(), String> {
        match known {
            Known::Ours(setting) => (setting.set)(self, text)?,
            Known::Pinned(_, only) => {
                let is_zero = only == "0" && kinds::parse_size(text) == Some(0);
                if !is_zero && !text.eq_ignore_ascii_case(only.as_bytes()) {
                    return Err(format!(
                        "Holdfast does not support any value but \"{only}\""
                    ));
                }
            }
            Known::Ignored(_) => {}
            Known::Refused(_) => return Err("Holdfast does not support this setting".into()),
        }
        if !self.was_given(known.name()) {
            self.given.push(known.name());
        }
        Ok(())
    }

    fn was_given(&self, name: &str) -> bool {
        self.given.contains(&name)
    }

    pub fn dir(&self) -> &Path {
        self.dir.as_deref().unwrap_or(Path::new("."))
    }

    pub fn syslog_socket(&self) -> &Path {
        self.syslog_path.as_deref().unwrap_or(Path::new(""))
    }

    pub fn effective_hz(&self) -> u32 {
        self.hz.clamp(1, 500)
    }

    /// The time between rounds of background work.
    pub fn cron_period(&self) -> Duration {
        Duration::from_secs(1) / self.effective_hz()
    }

    pub fn replication_timeout(&self) -> Duration {
        Duration::from_secs(self.replication_timeout_seconds.into())
    }

    pub fn primary_credentials(&self) -> Credentials {
        Credentials {
            user: self.primary_user.clone(),
            password: self.primary_password.clone(),
        }
    }

    pub fn persistence(&self) -> Settings {
        Settings {
            dir: self.dir().into(),
            dbfilename: self.rdb_file_name.clone(),
            save: self.save_points.clone(),
            stop_writes_on_bgsave_error: self.stop_writes_on_save_error,
            rdbcompression: self.rdb_compression,
            rdbchecksum: self.rdb_checksum,
            appendonly: self.append_only,
            appendonly_is_explicit: self.was_given("appendonly"),
            appendfsync: self.fsync,
            appenddirname: self.aof_dir_name.clone(),
            appendfilename: self.aof_file_name.clone(),
            aof_use_rdb_preamble: self.aof_rdb_base,
            aof_load_truncated: self.aof_load_truncated,
            aof_history: HistorySettings {
                is_on: self.keeps_history,
                retention: Duration::from_secs(self.history_seconds.into()),
                max_bytes: (self.history_bytes > 0).then_some(self.history_bytes as u64),
            },
            auto_aof_rewrite_percentage: self.rewrite_percentage.into(),
            auto_aof_rewrite_min_size: self.rewrite_min_bytes as u64,
            repl_backlog_size: self.backlog_bytes,
            recover_from: self.recover_from,
        }
    }

    pub fn thresholds(&self) -> Thresholds {
        Thresholds {
            hash_max_listpack_entries: self.hash_entries,
            hash_max_listpack_value: self.hash_value_bytes,
            list_max_listpack_size: self.list_chunk_size.into(),
            set_max_intset_entries: self.intset_entries,
            set_max_listpack_entries: self.set_entries,
            set_max_listpack_value: self.set_value_bytes,
            stream_node_max_bytes: self.stream_node_bytes,
            stream_node_max_entries: self.stream_node_entries,
            zset_max_listpack_entries: self.zset_entries,
            zset_max_listpack_value: self.zset_value_bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_name_is_declared_twice() {
        let mut seen = HashSet::new();
        for (name, _) in Known::all() {
            assert!(seen.insert(name), "{name}");
        }
    }

    #[test]
    fn every_value_reads_back_as_it_is_shown() {
        let mut config = Config::default();
        for setting in SETTINGS {
            let shown = (setting.get)(&config);
            (setting.set)(&mut config, &shown).unwrap();
            assert!(config == Config::default(), "{}", setting.names[0]);
        }
    }

    #[test]
    fn defaults_agree_with_those_of_the_libraries() {
        assert_eq!(Config::default().persistence(), Settings::default());
        assert_eq!(Config::default().thresholds(), Thresholds::default());
    }
}
