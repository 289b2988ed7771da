//! The kinds of value that a setting can hold: how each is read, shown and described.

use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::str::FromStr;

/// How many words a setting takes in a file, and what a second line does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Word,
    Words,
    /// As `Words`, but each line adds to those before it, and an empty one starts again.
    Lines,
}

/// An error is a sentence about "the argument", worded as Redis words it for `CONFIG SET`.
pub trait Kind {
    type Value;
    const SHAPE: Shape = Shape::Word;

    /// `current` serves settings of which a part can be given.
    fn parse(&self, text: &[u8], current: Option<&Self::Value>) -> Result<Self::Value, String>;
    fn show(&self, value: &Self::Value) -> Vec<u8>;
    /// What may be given, for `--help`.
    fn syntax(&self) -> String;
}

pub(super) fn from_text<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// A count of bytes: `k`, `m` and `g` are powers of 1,000, and `kb`, `mb` and `gb` of 1,024.
pub(super) fn parse_size(text: &[u8]) -> Option<usize> {
    let (digits, unit) = text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
    let scale = match &unit.to_ascii_lowercase()[..] {
        b"" | b"b" => 1,
        b"k" => 1_000,
        b"m" => 1_000_000,
        b"g" => 1_000_000_000,
        b"kb" => 1 << 10,
        b"mb" => 1 << 20,
        b"gb" => 1 << 30,
        _ => return None,
    };
    from_text::<usize>(digits)?.checked_mul(scale)
}

fn within<T>(value: i128, min: T, max: T) -> Result<T, String>
where
    T: Display + PartialOrd + TryFrom<i128>,
{
    let value = T::try_from(value)
        .ok()
        .filter(|value| *value >= min && *value <= max);
    value.ok_or_else(|| format!("argument must be between {min} and {max} inclusive"))
}

pub struct Switch;

impl Kind for Switch {
    type Value = bool;

    fn parse(&self, text: &[u8], _: Option<&bool>) -> Result<bool, String> {
        YES_OR_NO
            .parse(text, None)
            .map_err(|_| "argument must be 'yes' or 'no'".into())
    }

    fn show(&self, value: &bool) -> Vec<u8> {
        YES_OR_NO.show(value)
    }

    fn syntax(&self) -> String {
        YES_OR_NO.syntax()
    }
}

const YES_OR_NO: Choice<bool> = Choice(&[("yes", true), ("no", false)]);

/// One of a few names.
pub struct Choice<T: 'static>(pub &'static [(&'static str, T)]);

impl<T> Choice<T> {
    fn names(&self) -> Vec<&str> {
        self.0
            .iter()
            .map(|(name, _)| *name)
            .filter(|name| !name.is_empty())
            .collect()
    }
}

impl<T: Copy + PartialEq> Kind for Choice<T> {
    type Value = T;

    fn parse(&self, text: &[u8], _: Option<&T>) -> Result<T, String> {
        match self
            .0
            .iter()
            .find(|(name, _)| text.eq_ignore_ascii_case(name.as_bytes()))
        {
            Some(&(_, value)) => Ok(value),
            None => Err(format!(
                "argument(s) must be one of the following: {}",
                self.names().join(", ")
            )),
        }
    }

    fn show(&self, value: &T) -> Vec<u8> {
        let found = self.0.iter().find(|(_, candidate)| candidate == value);
        found.map_or("", |(name, _)| name).into()
    }

    fn syntax(&self) -> String {
        self.names().join("|")
    }
}

/// A whole number between two bounds, inclusive.
pub struct Integer<T>(pub T, pub T);

impl<T: Copy + Display + PartialOrd + TryFrom<i128>> Kind for Integer<T> {
    type Value = T;

    fn parse(&self, text: &[u8], _: Option<&T>) -> Result<T, String> {
        let value = from_text(text).ok_or("argument couldn't be parsed into an integer")?;
        within(value, self.0, self.1)
    }

    fn show(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }

    fn syntax(&self) -> String {
        "number".into()
    }
}

/// A count of bytes with an optional unit, between two bounds.
pub struct Size(pub usize, pub usize);

impl Kind for Size {
    type Value = usize;

    fn parse(&self, text: &[u8], _: Option<&usize>) -> Result<usize, String> {
        let size = parse_size(text).ok_or("argument must be a memory value")?;
        within(size as i128, self.0, self.1)
    }

    fn show(&self, value: &usize) -> Vec<u8> {
        value.to_string().into()
    }

    fn syntax(&self) -> String {
        "size".into()
    }
}

/// An amount of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    Bytes(usize),
    Percent(usize),
}

impl Share {
    /// Its size as a part of `whole`, unless that is 0.
    pub fn bytes(self, whole: usize) -> Option<usize> {
        let bytes = match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => whole / 100 * percent,
        };
        (bytes > 0).then_some(bytes)
    }
}

pub struct SizeOrPercentage;

impl Kind for SizeOrPercentage {
    type Value = Share;

    fn parse(&self, text: &[u8], _: Option<&Share>) -> Result<Share, String> {
        let share = match text.strip_suffix(b"%") {
            Some(digits) => from_text(digits).filter(|n| *n <= 100).map(Share::Percent),
            None => parse_size(text).map(Share::Bytes),
        };
        share.ok_or_else(|| "argument must be a memory value, or a percentage up to 100%".into())
    }

    fn show(&self, value: &Share) -> Vec<u8> {
        match value {
            Share::Bytes(bytes) => bytes.to_string().into(),
            Share::Percent(percent) => format!("{percent}%").into(),
        }
    }

    fn syntax(&self) -> String {
        "size or percentage".into()
    }
}

/// Permission bits, in octal.
pub struct Mode;

impl Kind for Mode {
    type Value = u32;

    fn parse(&self, text: &[u8], _: Option<&u32>) -> Result<u32, String> {
        let mode = u32::from_str_radix(&String::from_utf8_lossy(text), 8).ok();
        let mode = mode.filter(|mode| *mode <= 0o777);
        mode.ok_or_else(|| "argument must be an octal number up to 777".into())
    }

    fn show(&self, value: &u32) -> Vec<u8> {
        format!("{value:o}").into()
    }

    fn syntax(&self) -> String {
        "octal".into()
    }
}

/// Any bytes.
pub struct Text;

impl Kind for Text {
    type Value = Vec<u8>;

    fn parse(&self, text: &[u8], _: Option<&Vec<u8>>) -> Result<Vec<u8>, String> {
        Ok(text.to_vec())
    }

    fn show(&self, value: &Vec<u8>) -> Vec<u8> {
        value.clone()
    }

    fn syntax(&self) -> String {
        "text".into()
    }
}

/// A path, where the empty one means none.
pub struct OptionalPath;

impl Kind for OptionalPath {
    type Value = Option<PathBuf>;

    fn parse(&self, text: &[u8], _: Option<&Self::Value>) -> Result<Self::Value, String> {
        Ok((!text.is_empty()).then(|| OsStr::from_bytes(text).into()))
    }

    fn show(&self, value: &Self::Value) -> Vec<u8> {
        value
            .as_ref()
            .map_or(&[][..], |path| path.as_os_str().as_bytes())
            .to_vec()
    }

    fn syntax(&self) -> String {
        "path".into()
    }
}

/// The name of something directly inside the data folder.
pub struct FileName;

impl Kind for FileName {
    type Value = String;

    fn parse(&self, text: &[u8], _: Option<&String>) -> Result<String, String> {
        let name = from_text::<String>(text).ok_or("argument must be UTF-8")?;
        holdfast_durable::files::check_name(&name)
            .map_err(|reason| format!("argument {reason}"))?;
        Ok(name)
    }

    fn show(&self, value: &String) -> Vec<u8> {
        value.clone().into()
    }

    fn syntax(&self) -> String {
        "name".into()
    }
}
