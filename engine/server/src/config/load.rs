//! Builds the configuration from a `redis.conf` and `--name value` arguments.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use holdfast_commands::{RenameError, Renames};
use holdfast_format::words;

use super::kinds::Shape;
use super::{Change, Config, Known, is_secret, name_alone, nearest_name};
use crate::acl::Declaration;

const MAX_INCLUDE_DEPTH: usize = 16;
const STANDARD_INPUT: &[u8] = b"-";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}

/// The configuration file, and the folder that its relative paths were taken from.
#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub started_in: PathBuf,
}

/// Where a setting was written.
#[derive(Clone, Debug)]
pub enum Place {
    CommandLine,
    File { path: PathBuf, line: usize },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => f.write_str("command line"),
            Self::File { path, line } => write!(f, "{}, line {line}", path.display()),
        }
    }
}

/// It never quotes a value, which could be a password.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct ConfigError {
    place: Place,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("the file is not plain text; if it is UTF-16, save it as UTF-8")]
    NotText,
    #[error(transparent)]
    Quotes(#[from] words::UnbalancedQuotes),
    #[error("unknown setting '{}'; the nearest is '{}'", name_alone(.0), nearest_name(.0))]
    Unknown(Vec<u8>),
    #[error("{0} is followed by a space and its value, with no '=' or ':'")]
    Joined(&'static str),
    #[error(
        "{0} takes one value, not {1}; quote a value that has spaces, and give a comment its own line"
    )]
    WordCount(&'static str, usize),
    #[error("{0} needs a value")]
    NoValue(&'static str),
    #[error("{0}: {1}")]
    Value(&'static str, String),
    #[error("{0} applies to one start only, so give it on the command line")]
    NotForFiles(&'static str),
    #[error("rename-command takes a command's name and its new name, or \"\" to remove it")]
    RenameSyntax,
    #[error("rename-command: {0}")]
    Rename(#[from] RenameError),
    #[error("files include one another more than {MAX_INCLUDE_DEPTH} deep")]
    IncludeLoop,
    #[error("expected one config file, then --name value pairs; see --help")]
    StrayArgument,
}

/// A configuration, and what was learned in reading it.
#[derive(Default)]
pub struct Loaded {
    pub config: Config,
    pub file: Option<Source>,
    pub users: Vec<Declaration>,
    pub renames: Renames,
    /// The settings that were given but mean nothing here.
    pub ignored: Vec<&'static str>,
}

impl Loaded {
    /// Reads `[file] [-] [--name value ...] [-]`, where `-` is standard input. That and then the
    /// arguments count as further lines of the file.
    pub fn from_arguments(arguments: Vec<OsString>) -> Result<Self, ConfigError> {
        let on_command_line = |problem| ConfigError {
            place: Place::CommandLine,
            problem,
        };
        let is_value = |argument: &Vec<u8>| !argument.starts_with(b"--");
        let mut arguments: Vec<_> = arguments.into_iter().map(OsString::into_vec).collect();
        // Straight after a setting's name, a dash is its value.
        let ends_with_dash = matches!(&arguments[..], [.., before, last]
            if last == STANDARD_INPUT && (is_value(before) || before.contains(&b' ')));
        arguments.pop_if(|_| ends_with_dash);
        let mut arguments = arguments.into_iter().peekable();

        let mut loaded = Self::default();
        if let Some(file) = arguments.next_if(|it| is_value(it) && it != STANDARD_INPUT) {
            let file = Path::new(OsStr::from_bytes(&file));
            loaded.read_file(file, &Place::CommandLine, 0)?;
            loaded.file = std::env::current_dir().ok().map(|started_in| Source {
                path: started_in.join(file),
                started_in,
            });
        }
        if arguments.next_if(|it| it == STANDARD_INPUT).is_some() || ends_with_dash {
            let (name, mut text) = (Path::new("standard input"), Vec::new());
            (io::stdin().read_to_end(&mut text))
                .map_err(|error| on_command_line(Problem::Unreadable(name.into(), error)))?;
            loaded.read_text(name, &text, 0)?;
        }
        while let Some(option) = arguments.next() {
            // Container definitions often pass a name and its value as one argument.
            let mut line = match option.strip_prefix(b"--").map(words::split) {
                Some(Ok(line)) if !line.is_empty() => line,
                Some(Err(quotes)) => return Err(on_command_line(quotes.into())),
                _ => return Err(on_command_line(Problem::StrayArgument)),
            };
            // A password may start with dashes, and no other value does.
            if line.len() == 1 && is_secret(&line[0]) {
                line.extend(arguments.next());
            }
            line.extend(std::iter::from_fn(|| arguments.next_if(is_value)));
            loaded.read_line(&line, &Place::CommandLine, 0)?;
        }
        Ok(loaded)
    }

    pub fn note_on_ignored(&self) -> Option<String> {
        let names = self.ignored.join(", ");
        (!names.is_empty()).then(|| format!("These settings have no effect in Holdfast: {names}"))
    }

    /// What a start would read if the file held `text`.
    pub(super) fn from_text(source: &Source, text: &[u8]) -> Result<Self, ConfigError> {
        let mut loaded = Self {
            file: Some(source.clone()),
            ..Self::default()
        };
        loaded.read_text(&source.path, text, 0)?;
        Ok(loaded)
    }

    fn read_file(
        &mut self,
        path: &Path,
        named_at: &Place,
        depth: usize,
    ) -> Result<(), ConfigError> {
        let fail = |problem| ConfigError {
            place: named_at.clone(),
            problem,
        };
        if depth > MAX_INCLUDE_DEPTH {
            return Err(fail(Problem::IncludeLoop));
        }
        let text = fs::read(path).map_err(|error| fail(Problem::Unreadable(path.into(), error)))?;
        self.read_text(path, &text, depth)
    }

    fn read_text(&mut self, path: &Path, text: &[u8], depth: usize) -> Result<(), ConfigError> {
        let text = without_byte_order_mark(text);
        for (line, number) in text.split(|byte| *byte == b'\n').zip(1..) {
            let place = Place::File {
                path: path.into(),
                line: number,
            };
            let words = match line.trim_ascii() {
                line if line.contains(&0) => Err(Problem::NotText),
                [] | [b'#', ..] => continue,
                line => words::split(line).map_err(Problem::from),
            };
            match words {
                Ok(words) => self.read_line(&words, &place, depth)?,
                Err(problem) => return Err(ConfigError { place, problem }),
            }
        }
        Ok(())
    }

    fn read_line(
        &mut self,
        words: &[Vec<u8>],
        place: &Place,
        depth: usize,
    ) -> Result<(), ConfigError> {
        let fail = |problem| ConfigError {
            place: place.clone(),
            problem,
        };
        let (name, values) = (&words[0], &words[1..]);
        match (&name.to_ascii_lowercase()[..], values) {
            (b"include", _) => {}
            (b"user", _) => {
                let (place, words) = (place.clone(), values.to_vec());
                self.users.push(Declaration { place, words });
                return Ok(());
            }
            (b"rename-command", [from, to]) => {
                return (self.renames.rename(from, to)).map_err(|error| fail(error.into()));
            }
            (b"rename-command", _) => return Err(fail(Problem::RenameSyntax)),
            _ => return self.set(name, values, place).map_err(fail),
        }
        let [pattern] = values else {
            return Err(fail(Problem::WordCount("include", values.len())));
        };
        let files = self
            .included_files(OsStr::from_bytes(pattern))
            .map_err(fail)?;
        files
            .iter()
            .try_for_each(|file| self.read_file(file, place, depth + 1))
    }

    /// As in Redis, a relative path starts from `dir` as set so far, and may hold wildcards.
    fn included_files(&self, pattern: &OsStr) -> Result<Vec<PathBuf>, Problem> {
        let start = self
            .file
            .as_ref()
            .map_or(Path::new(""), |file| &file.started_in);
        let path = start.join(self.config.dir()).join(pattern);
        if !pattern.as_bytes().iter().any(|byte| b"*?[".contains(byte)) {
            return Ok(vec![path]);
        }
        let matches = glob::glob(&path.to_string_lossy()).map_err(io::Error::other);
        let files =
            matches.and_then(|files| files.collect::<Result<_, _>>().map_err(io::Error::other));
        files.map_err(|error| Problem::Unreadable(path, error))
    }

    fn set(&mut self, name: &[u8], values: &[Vec<u8>], place: &Place) -> Result<(), Problem> {
        let known = Known::find(name).ok_or_else(|| {
            let mut parts = name.split(|byte| b"=:".contains(byte));
            match parts.next().and_then(Known::find) {
                Some(known) => Problem::Joined(known.name()),
                None => Problem::Unknown(name.to_vec()),
            }
        })?;
        let name = known.name();
        let mut text = values.join(&b' ');
        match known {
            Known::Ours(setting) => match (setting.shape, values.len(), place) {
                (_, _, Place::File { .. }) if setting.change == Change::CommandLine => {
                    return Err(Problem::NotForFiles(name));
                }
                (Shape::Word | Shape::Words, 0, _) => return Err(Problem::NoValue(name)),
                (Shape::Word, count @ 2.., _) => return Err(Problem::WordCount(name, count)),
                (Shape::Lines, ..) if !text.is_empty() && self.config.was_given(name) => {
                    text = [(setting.get)(&self.config), text].join(&b' ');
                }
                _ => {}
            },
            Known::Pinned(..) | Known::Ignored(_) if values.is_empty() => {
                return Err(Problem::NoValue(name));
            }
            Known::Ignored(_) if !self.ignored.contains(&name) => self.ignored.push(name),
            _ => {}
        }
        self.config
            .set(known, &text)
            .map_err(|reason| Problem::Value(name, reason))
    }
}
