//! The server's log of events: on standard output or in a file, and to syslog besides.

mod line;
mod syslog;

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, Write};
use std::panic;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber, error, warn};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry, reload};

use super::{SetupError, cannot};
use crate::config::Config;
use line::Style;
pub use line::{Format, TimeFormat, printable};
use syslog::Syslog;

/// Keeps the installed logger in step with the settings.
pub struct Logger {
    level: (LevelFilter, reload::Handle<LevelFilter, Registry>),
    style: (Style, Arc<RwLock<Style>>),
}

impl Logger {
    pub fn install(config: &Config) -> Result<Self, SetupError> {
        if let Some(path) = &config.log_file {
            open(path).map_err(cannot(format!("open the log file {path:?}")))?;
            log_panics();
        }
        let syslog = config.uses_syslog.then(|| Syslog::new(config)).transpose();
        let syslog = syslog.map_err(cannot("make a socket for syslog"))?;
        let unreachable = syslog.as_ref().and_then(|syslog| syslog.probe().err());

        let style = Style::of(config);
        let shared = Arc::new(RwLock::new(style));
        let (filter, handle) = reload::Layer::new(config.log_level);
        let lines = Lines {
            style: Arc::clone(&shared),
            zone: TimeZone::system(),
            file: config.log_file.clone(),
            syslog,
        };
        tracing_subscriber::registry()
            .with(filter)
            .with(lines)
            .init();
        if let Some(error) = unreachable {
            warn!(
                "Cannot reach syslog at {:?}: {error}",
                config.syslog_socket()
            );
        }
        Ok(Self {
            level: (config.log_level, handle),
            style: (style, shared),
        })
    }

    /// Sends warnings to standard error as bare sentences, for a run that is not a server's.
    pub fn install_bare() {
        tracing_subscriber::fmt()
            .with_max_level(LevelFilter::WARN)
            .without_time()
            .with_level(false)
            .with_target(false)
            .log_internal_errors(false)
            .with_writer(io::stderr)
            .init();
    }

    /// Takes up the level, the formats and the role. It costs nothing unless one has changed.
    #[inline]
    pub fn follow(&mut self, config: &Config) {
        let ((level, filter), (style, shared)) = (&mut self.level, &mut self.style);
        if std::mem::replace(level, config.log_level) != *level {
            (filter.reload(*level)).expect("the logger lasts as long as the process");
        }
        if std::mem::replace(style, Style::of(config)) != *style {
            *shared.write().unwrap_or_else(PoisonError::into_inner) = *style;
        }
    }
}

/// Standard error may lead nowhere when there is a log file.
fn log_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        error!("Stopping on an internal error: {panic}");
    }));
}

struct Lines {
    style: Arc<RwLock<Style>>,
    zone: TimeZone,
    file: Option<PathBuf>,
    syslog: Option<Syslog>,
}

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        let (level, message) = (*event.metadata().level(), printable(&message));
        let style = *self.style.read().unwrap_or_else(PoisonError::into_inner);
        let now = Timestamp::now().to_zoned_datetime(self.zone.clone());
        let line = style.line(std::process::id(), &now, level, &message);

        // Opening the file for each line lets it be rotated with no signal. A line that cannot be
        // written, as on a full disk, has nowhere to be reported.
        let _ = match self.file.as_deref().map(open) {
            Some(Ok(mut file)) => file.write_all(line.as_bytes()),
            Some(Err(_)) => io::stderr().write_all(line.as_bytes()),
            None => io::stdout().write_all(line.as_bytes()),
        };
        if let Some(syslog) = &self.syslog {
            syslog.send(level, &message);
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}
