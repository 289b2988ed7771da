//! `rdbtool get`.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use holdfast_format::listpack::Element;
use holdfast_format::number::FloatText;
use holdfast_format::rdb::{Item, Kind, RawString, Scratch, Value, array, stream};
use holdfast_format::words;
use holdfast_toolkit::dump::{Dump, Found, Key, Selected, Spill, Stop};
use holdfast_toolkit::{
    Content, Destination, Failure, Filter, Report, Task, Verdict, help_with, safe_text, time_text,
};

use crate::export::json::write_key;

/// Print one key's value
#[derive(clap::Args)]
#[command(after_help = help_with(&[
    "rdbtool get dump.rdb user:42",
    "rdbtool get dump.rdb user:42 --db 3 --json | jq .value",
    "rdbtool get dump.rdb avatar:42 --raw > avatar.png",
    r"rdbtool get dump.rdb --escaped 'id:\x00\xff'",
]))]
pub struct Get {
    /// An RDB file
    file: PathBuf,
    /// The key's exact name
    key: OsString,
    /// KEY has escapes such as \xff and \n, as `keys` prints them
    #[arg(long)]
    escaped: bool,
    /// Write a string's exact bytes, and nothing else, to a pipe or file
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Task for Get {
    fn run(&self, as_json: bool) -> Result<Report, Failure> {
        let content = match (self.raw, as_json) {
            (true, true) => return Err(Failure::new("give --raw or --json, not both")),
            (true, false) => Content::Binary,
            (false, _) => Content::Text,
        };
        let destination = Destination::new(Path::new("-"), false, &[&self.file], content)
            .map_err(|_| Failure::new("--raw is not for a terminal: pipe or redirect it"))?;
        let name = self.name()?;
        let dump = Dump::open(&self.file)?;
        let selected = dump.select(&self.filter)?;
        let offset = self.find(&selected, &name)?;
        destination.write(|out| {
            selected.render_to(out, |found, scratch, out| match found {
                Found::Key(key) if key.record.offset == offset => match (self.raw, as_json) {
                    (true, _) => write_raw(&key, scratch, out),
                    (_, true) => write_key(&key, scratch, out),
                    _ => write_readably(&key, scratch, out),
                },
                _ => Ok(()),
            })
        })?;
        Ok(Report::silent(Verdict::Sound))
    }

    fn takes_stdout(&self) -> bool {
        true
    }
}

impl Get {
    fn name(&self) -> Result<Vec<u8>, Failure> {
        let typed = self.key.as_encoded_bytes();
        if !self.escaped {
            return Ok(typed.to_vec());
        }
        match words::split(&[b"\"", typed, b"\""].concat()).as_deref() {
            Ok([name]) => Ok(name.clone()),
            _ => Err(Failure::new(
                r#"with --escaped, a quote is \" and a backslash is \\"#,
            )),
        }
    }

    /// The offset of the one key with this name. Nothing is printed from a damaged file.
    fn find(&self, selected: &Selected<'_>, name: &[u8]) -> Result<usize, Failure> {
        let mut places = Vec::new();
        selected.fold(
            |found, _: &mut (), batch: &mut Vec<_>| {
                if let Found::Key(key) = found
                    && key.name == name
                {
                    batch.push((key.db(), key.record.offset));
                }
                Ok(())
            },
            |mut batch| {
                places.append(&mut batch);
                Ok(())
            },
        )?;
        let name = safe_text(name);
        let problem = match places[..] {
            [(_, offset)] => return Ok(offset),
            [] if self.filter.is_empty() => format!("there is no key \"{name}\""),
            [] => format!("no key \"{name}\" passes the filters"),
            _ => {
                let dbs: Vec<_> = places.iter().map(|(db, _)| db.to_string()).collect();
                let dbs = dbs.join(", ");
                format!("\"{name}\" is in databases {dbs}: choose one with --db")
            }
        };
        Err(Failure::about(&self.file, problem))
    }
}

fn write_raw(key: &Key<'_, '_>, scratch: &mut Scratch, out: &mut Spill<'_>) -> Result<(), Stop> {
    match key.kind() {
        Kind::String => Ok(out.write_all(key.record.value.string(scratch)?)?),
        kind => {
            let kind = kind.name();
            Err(Failure::new(format!(
                "--raw is for strings, and this key's type is {kind}"
            ))
            .into())
        }
    }
}

/// A line for each element.
fn write_readably(
    key: &Key<'_, '_>,
    scratch: &mut Scratch,
    out: &mut Spill<'_>,
) -> Result<(), Stop> {
    let value = &key.record.value;
    match key.kind() {
        Kind::Stream => value.for_each_stream_part(|part| write_stream_part(part, out)),
        Kind::Array => write_array(value, out),
        Kind::Module => {
            let (name, size) = (value.module()?.name(), key.size()?);
            let hint = "--json gives them as a DUMP payload";
            Ok(writeln!(
                out,
                "({size} bytes of module type {name}; {hint})"
            )?)
        }
        _ => key.for_each_item(scratch, |item| {
            write_text(item.name(), out)?;
            match item {
                Item::Single(_) => {}
                Item::Scored { score, .. } => {
                    write_text(FloatText::new(score).as_bytes().into(), tab(out))?;
                }
                Item::Field {
                    value, expires_at, ..
                } => {
                    write_text(value, tab(out))?;
                    if let Some(time) = expires_at {
                        write!(out, "\texpires {}", time_text(time))?;
                    }
                }
            }
            Ok(writeln!(out)?)
        }),
    }
}

/// Tabs part the columns, since those in users' text are escaped.
fn tab<'o, 's>(out: &'o mut Spill<'s>) -> &'o mut Spill<'s> {
    out.buffer.push(b'\t');
    out
}

/// In pieces, as a large string's escapes take up to four times its size.
fn write_text(element: Element<'_>, out: &mut Spill<'_>) -> Result<(), Stop> {
    const PIECE_BYTES: usize = 64 << 10;
    let is_in_character = |byte: &u8| byte & 0xC0 == 0x80;
    let mut rest = &*element.text();
    while !rest.is_empty() {
        let beyond = rest.iter().skip(PIECE_BYTES).take(3);
        let length = PIECE_BYTES + beyond.take_while(|byte| is_in_character(byte)).count();
        let (piece, after) = rest.split_at(length.min(rest.len()));
        out.write_all(safe_text(piece).as_bytes())?;
        rest = after;
    }
    Ok(())
}

fn write_array(value: &Value<'_>, out: &mut Spill<'_>) -> Result<(), Stop> {
    value.for_each_array_part(|part| {
        if let array::Part::Slot { index, content } = part {
            let text = match content {
                array::Content::String(string) => safe_text(&string.to_vec()?),
                array::Content::Int(number) => number.to_string(),
                array::Content::Float(number) => format!("{number:?}"),
            };
            writeln!(out, "{index}\t{text}")?;
        }
        Ok(())
    })
}

fn write_stream_part(part: stream::Part<'_>, out: &mut Spill<'_>) -> Result<(), Stop> {
    use stream::Part;
    let text = |name: RawString<'_>| name.to_vec().map(|name| safe_text(&name));
    match part {
        Part::Node(node) => node.for_each_entry(&mut Vec::new(), |entry| {
            if !entry.deleted {
                write!(out, "{}", entry.id)?;
                for &(name, value) in entry.fields {
                    write_text(name, tab(out))?;
                    write_text(value, tab(out))?;
                }
                writeln!(out)?;
            }
            Ok::<_, Stop>(())
        })?,
        Part::Totals { last_id, .. } => writeln!(out, "last ID\t{last_id}")?,
        Part::Group {
            name,
            last_delivered,
            ..
        } => writeln!(out, "group\t{}\tdelivered {last_delivered}", text(name)?)?,
        Part::Consumer { name, seen_at, .. } => {
            let (name, time) = (text(name)?, time_text(seen_at));
            writeln!(out, "  consumer\t{name}\tseen {time}")?;
        }
        Part::Owned(id) => writeln!(out, "    pending\t{id}")?,
        Part::Released(id) => writeln!(out, "  released\t{id}")?,
        _ => {}
    }
    Ok(())
}
