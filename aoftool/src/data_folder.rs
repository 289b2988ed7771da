//! The new data folder that a command makes.

use std::path::Path;
use std::sync::Arc;

use holdfast_durable::Settings;
use holdfast_durable::disk::OsDisk;
use holdfast_durable::files::check_name;
use holdfast_durable::offline::{Aof, Output, databases_needed};
use holdfast_durable::runtime::OsRuntime;
use holdfast_store::Store;
use holdfast_toolkit::{Failure, Report, safe_path, shell_word};

const DEFAULT_DATABASES: usize = 16;

/// These go with an option named `output`.
#[derive(clap::Args)]
pub struct FolderOptions {
    /// If DIR exists, move it aside and take its place
    #[arg(long, requires = "output")]
    force: bool,
    /// The appenddirname of the server that will use DIR
    #[arg(long, value_name = "NAME", value_parser = plain_name, requires = "output")]
    appenddirname: Option<String>,
    /// The appendfilename of that server
    #[arg(long, value_name = "NAME", value_parser = plain_name, requires = "output")]
    appendfilename: Option<String>,
}

fn plain_name(name: &str) -> Result<String, String> {
    check_name(name).map_err(|reason| format!("it {reason}"))?;
    Ok(name.to_owned())
}

impl FolderOptions {
    /// Fails at once if the folder could not be put at `dir`.
    pub fn prepare<'a>(&self, dir: &'a Path, input: &Aof) -> Result<NewFolder<'a>, Failure> {
        let found = input.settings();
        let settings = Settings {
            appenddirname: self.appenddirname.clone().unwrap_or(found.appenddirname),
            appendfilename: self.appendfilename.clone().unwrap_or(found.appendfilename),
            ..found
        };
        let place = Output::new(Arc::new(OsDisk), dir, &[input.place()], self.force)?;
        place.check_data_folder(&settings)?;
        Ok(NewFolder {
            dir,
            place,
            settings,
        })
    }
}

pub struct NewFolder<'a> {
    dir: &'a Path,
    place: Output,
    settings: Settings,
}

impl NewFolder<'_> {
    /// Writes the folder, and adds to the report how to serve it.
    pub fn write(&self, store: &Store, report: &mut Report) -> Result<(), Failure> {
        let Self {
            dir,
            place,
            settings,
        } = self;
        let mut runtime = OsRuntime::new(|| {})
            .map_err(|error| Failure::new(format!("cannot start a thread: {error}")))?;
        let aside = place.write_data_folder(store, settings, &mut runtime)?;
        let start = start_command(dir, settings, databases_needed(store));
        (report.lines).extend(
            aside
                .iter()
                .map(|aside| format!("  the old {} is now {}", safe_path(dir), safe_path(aside))),
        );
        report.lines.push(format!("  to serve it: {start}"));
        report.json["output"] = safe_path(dir).into();
        report.json["moved_aside"] = aside.as_deref().map(safe_path).into();
        report.json["start"] = start.into();
        Ok(())
    }
}

fn start_command(dir: &Path, settings: &Settings, databases: usize) -> String {
    let mut words = vec!["holdfast --dir".into(), shell_word(dir)];
    for (option, name) in settings.unusual_aof_names() {
        words.extend([option.into(), shell_word(name)]);
    }
    words.extend((databases > DEFAULT_DATABASES).then(|| format!("--databases {databases}")));
    words.join(" ")
}
