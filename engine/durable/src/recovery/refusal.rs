//! Tells the operator why the server will not start, and exactly what to run.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::damage::{Damage, DamageCause};
use super::decision::Conflict;
use crate::disk::DiskError;
use crate::files::AofNames;
use crate::settings::{RecoverFrom, Settings};
use crate::snapshot::LoadCause;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("another server is using {0:?}")]
    InUse(PathBuf),
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("{damage}")]
    Damaged {
        damage: Box<Damage>,
        side: RecoverFrom,
        /// Whether the other kind of file is there to fall back on.
        has_other: bool,
    },
    #[error("{}", describe(*.0))]
    Conflict(Conflict),
}

fn describe(conflict: Conflict) -> &'static str {
    match conflict {
        Conflict::OnlyAofButOff => "appendonly is no, but the only data here is in an AOF",
        Conflict::AofAbandoned => {
            "the AOF was switched off while the server ran, and the writes made after that were never saved"
        }
        Conflict::StockRanHere => {
            "there is both an RDB and an AOF, another kind of server has written here, and appendonly is not set, \
             so there is no telling which is current"
        }
        Conflict::RdbPutThere => {
            "the RDB is not the last one that this server saved beside the AOF; it may be a restored backup"
        }
        Conflict::Absent(RecoverFrom::Rdb) => "--recover-from rdb was given, but there is no RDB",
        Conflict::Absent(RecoverFrom::Aof) => "--recover-from aof was given, but there is no AOF",
    }
}

/// A word as a shell needs it.
fn quoted(word: impl AsRef<Path>) -> String {
    let text = word.as_ref().to_string_lossy().replace('\0', "");
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

fn with_suffix(path: &Path, suffix: &str) -> String {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    quoted(path)
}

/// A purpose, and the command that serves it.
type Way = (&'static str, String);

/// The command line again. It ends up in logs, so a password gives way to a shell variable, and
/// the shell runs nothing while that is unset.
fn start_command(command_line: &[String]) -> String {
    const SECRET: &str = r#""${PASSWORD:?}""#;
    let is_secret = |option: &str| {
        let option = option.to_ascii_lowercase();
        option.starts_with("--") && (option.ends_with("pass") || option.ends_with("auth"))
    };
    let mut follows_secret = false;
    let words = command_line.iter().map(|word| {
        if std::mem::take(&mut follows_secret) {
            return SECRET.to_owned();
        }
        match word.split_once(char::is_whitespace) {
            Some((option, _)) if is_secret(option) => format!("{} {SECRET}", quoted(option)),
            // How an ACL rule gives a password.
            _ if word.starts_with('>') || word.contains(" >") => {
                let mask = |part: &str| match part.starts_with('>') {
                    true => format!("'>'{SECRET}"),
                    false => quoted(part),
                };
                word.split(' ').map(mask).collect::<Vec<_>>().join(" ")
            }
            _ => {
                follows_secret = is_secret(word);
                quoted(word)
            }
        }
    });
    words.collect::<Vec<_>>().join(" ")
}

/// A tool as the shell finds it: beside the server, if that was started by its path.
fn tool(name: &str, command_line: &[String]) -> String {
    let server = command_line.first().map_or("", String::as_str);
    quoted(Path::new(server).with_file_name(name))
}

impl Refusal {
    /// The whole message. `command_line` is how the server was started.
    pub fn explain(&self, settings: &Settings, command_line: &[String]) -> String {
        let mut text = format!("Refusing to start: {self}.");
        if let Self::Conflict(_) = self {
            let [rdb, aof] =
                [&settings.dbfilename, &settings.appenddirname].map(|name| settings.dir.join(name));
            let _ = write!(
                text,
                "\nThe RDB's place is {rdb:?}, and the AOF's is {aof:?}."
            );
        }
        if !matches!(self, Self::Disk(_)) {
            text.push_str("\nNo data file has been changed.");
        }
        for (purpose, command) in self.ways_forward(settings, command_line) {
            let _ = write!(text, "\n{purpose}:\n    {command}");
        }
        text
    }

    fn ways_forward(&self, settings: &Settings, command_line: &[String]) -> Vec<Way> {
        let start = start_command(command_line);
        let choose = |side| match side {
            RecoverFrom::Rdb => (
                "To load the RDB and move the AOF aside",
                format!("{start} --recover-from rdb"),
            ),
            RecoverFrom::Aof => (
                "To load the AOF and move the RDB aside",
                format!("{start} --recover-from aof"),
            ),
        };
        match self {
            Self::InUse(_) => vec![(
                "Stop that server, or give this one a folder of its own",
                format!("{start} --dir ANOTHER_FOLDER"),
            )],
            Self::Disk(_) | Self::Conflict(Conflict::Absent(_)) => Vec::new(),
            Self::Conflict(Conflict::OnlyAofButOff) => vec![
                (
                    "To go on using the AOF",
                    format!("{start} --appendonly yes"),
                ),
                (
                    "To turn it into an RDB and go on without it",
                    format!("{start} --recover-from aof"),
                ),
            ],
            Self::Conflict(Conflict::AofAbandoned) => {
                vec![(
                    "To start from the AOF, without those writes",
                    format!("{start} --recover-from aof"),
                )]
            }
            Self::Conflict(Conflict::StockRanHere | Conflict::RdbPutThere) => {
                vec![choose(RecoverFrom::Rdb), choose(RecoverFrom::Aof)]
            }
            Self::Damaged {
                damage,
                side,
                has_other,
            } => {
                let other = match side {
                    RecoverFrom::Rdb => RecoverFrom::Aof,
                    RecoverFrom::Aof => RecoverFrom::Rdb,
                };
                let mut ways = remedies(damage, *side, *has_other, settings, command_line);
                ways.extend(has_other.then(|| choose(other)));
                ways
            }
        }
    }
}

fn remedies(
    damage: &Damage,
    side: RecoverFrom,
    has_other: bool,
    settings: &Settings,
    command_line: &[String],
) -> Vec<Way> {
    let (file, start) = (quoted(&damage.file), start_command(command_line));
    match (&damage.cause, side) {
        (
            DamageCause::Rdb {
                cause: LoadCause::NoSuchDatabase { db, .. },
                ..
            },
            _,
        ) => {
            vec![(
                "To allow more databases",
                format!("{start} --databases {}", db.saturating_add(1)),
            )]
        }
        (DamageCause::Replay { name, .. }, _)
            if ["SELECT", "MOVE", "COPY", "SWAPDB"].contains(&name.as_str()) =>
        {
            vec![(
                "To allow as many databases as the log uses",
                format!("{start} --databases COUNT"),
            )]
        }
        (DamageCause::TornAndForbidden(_), _) => {
            vec![(
                "To set the unfinished write aside",
                format!("{start} --aof-load-truncated yes"),
            )]
        }
        (DamageCause::SecondAof, _) => {
            let folder = settings.dir.join(&settings.appenddirname);
            vec![
                (
                    "To use the multi-part AOF",
                    format!("mv -n {file} {}", with_suffix(&damage.file, ".aside")),
                ),
                (
                    "To use the single file",
                    format!(
                        "mv -nT {} {}",
                        quoted(&folder),
                        with_suffix(&folder, ".aside")
                    ),
                ),
            ]
        }
        (cause, _) => {
            let upgrade = "To see whether a newer release can read it, install one and run";
            let mut ways = Vec::from_iter(cause.is_newer_format().then_some((upgrade, start)));
            ways.extend(match side {
                RecoverFrom::Rdb => copy_rdb(cause, has_other, settings, command_line),
                RecoverFrom::Aof => repair(damage, settings, command_line),
            });
            ways
        }
    }
}

/// Salvages a damaged RDB, or converts a sound one that holds what the server cannot.
fn copy_rdb(
    cause: &DamageCause,
    has_aof: bool,
    settings: &Settings,
    command_line: &[String],
) -> [Way; 2] {
    let (purpose, command, suffix, options) = match cause {
        // That target holds what the server holds.
        DamageCause::Rdb {
            cause: LoadCause::Unsupported(_),
            ..
        } => (
            "To copy all that this server can hold into a new file, and list the keys that lose anything",
            "convert",
            "converted",
            " --target redis-7.4 --allow-loss",
        ),
        _ => (
            "To copy every intact key into a new file, and see what is lost",
            "salvage",
            "salvaged",
            "",
        ),
    };
    let copy = format!("{}.{suffix}", settings.dbfilename);
    let [file, output] = [&settings.dbfilename, &copy].map(|name| quoted(settings.dir.join(name)));
    let (rdbtool, start) = (tool("rdbtool", command_line), start_command(command_line));
    // Beside an AOF, the new file would be refused as a restored backup.
    let choice = if has_aof { " --recover-from rdb" } else { "" };
    [
        (
            purpose,
            format!("{rdbtool} {command} {file} -o {output}{options}"),
        ),
        (
            "And then to start from that file, which is to be the dbfilename from then on",
            format!("{start} --dbfilename {}{choice}", quoted(copy)),
        ),
    ]
}

fn repair(damage: &Damage, settings: &Settings, command_line: &[String]) -> [Way; 2] {
    let manifest = AofNames::new(&settings.appendfilename).manifest();
    let aof = match settings.dir.join(&settings.appendfilename) {
        single if single == damage.file => quoted(single),
        _ => quoted(settings.dir.join(&settings.appenddirname).join(manifest)),
    };
    let repaired = quoted(settings.dir.join("repaired"));
    let names = settings.unusual_aof_names();
    let names: String = names
        .map(|(option, name)| format!(" {option}={}", quoted(name)))
        .collect();
    let (aoftool, start) = (tool("aoftool", command_line), start_command(command_line));
    let choice = if settings.appendonly {
        ""
    } else {
        " --recover-from aof"
    };
    [
        (
            "To copy all before the damage into a new folder, and see what is lost \
             (add --skip-damaged to keep what is intact after it too)",
            format!("{aoftool} repair {aof} -o {repaired}{names}"),
        ),
        (
            "And then to start from that folder, which is to be the dir from then on",
            format!("{start} --dir {repaired}{choice}"),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_is_repeated() {
        let words = [
            "./holdfast",
            "--requirepass",
            "s3cret",
            "--masterauth s3cret",
            "--user",
            "ann on >s3cret",
            "--port",
            "1",
        ];
        assert_eq!(
            start_command(&words.map(String::from)).replace(r#""${PASSWORD:?}""#, "P"),
            "./holdfast --requirepass P --masterauth P --user ann on '>'P --port 1"
        );
    }
}
