//! Tells whoever started the server how far it has come.

use std::env;

use sd_notify::NotifyState;
use tracing::warn;

use super::daemon::Daemon;
use crate::config::Config;

/// How long systemd is asked to wait for the next sign of progress in a load.
const LOADING_PATIENCE_MICROS: u32 = 90_000_000;

/// What `supervised` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supervision {
    No,
    Systemd,
    Auto,
}

pub enum Supervisor {
    Nobody,
    Systemd {
        loaded_bytes: u64,
    },
    /// The process that `daemonize` left waiting.
    Parent(Daemon),
}

impl Supervisor {
    /// systemd, if `config` allows it and it is listening.
    pub fn find(config: &Config) -> Option<Self> {
        let is_listening = env::var_os("NOTIFY_SOCKET").is_some_and(|name| !name.is_empty());
        (config.supervision != Supervision::No && is_listening)
            .then_some(Self::Systemd { loaded_bytes: 0 })
    }

    /// Points out the settings that will not do what they were probably given for.
    pub fn review(&self, config: &Config) {
        match self {
            Self::Systemd { .. } => return,
            Self::Parent(_) if config.log_file.is_none() && !config.uses_syslog => {
                warn!("A daemon with no logfile discards its log once it is ready");
            }
            _ => {}
        }
        if config.supervision == Supervision::Systemd {
            warn!("supervised systemd has no effect, because NOTIFY_SOCKET is not set");
        }
    }

    /// As INFO names it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Systemd { .. } => "systemd",
            _ => "no",
        }
    }

    /// Keeps systemd from giving up on a long load, for as long as the load advances.
    pub fn loading(&mut self, (done, total): (u64, u64)) {
        if let Self::Systemd { loaded_bytes } = self
            && std::mem::replace(loaded_bytes, done) != done
        {
            notify(&[
                NotifyState::Status(&format!("Loading: {done} of {total} bytes")),
                NotifyState::ExtendTimeoutUsec(LOADING_PATIENCE_MICROS),
            ]);
        }
    }

    /// The data has been loaded.
    pub fn ready(&mut self) {
        if let Self::Systemd { .. } = self {
            let status = NotifyState::Status("Ready to accept connections");
            notify(&[status, NotifyState::Ready]);
        } else if let Self::Parent(daemon) = std::mem::replace(self, Self::Nobody)
            && let Err(error) = daemon.detach()
        {
            warn!("Cannot let go of the terminal: {error}");
        }
    }

    /// Call this only once the data is on disk. A shutdown that fails leaves the server running,
    /// and systemd kills a service that lingers after saying this.
    pub fn stopping(&self) {
        if let Self::Systemd { .. } = self {
            notify(&[NotifyState::Status("Shutting down"), NotifyState::Stopping]);
        }
    }
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        warn!("Cannot notify systemd: {error}");
    }
}
