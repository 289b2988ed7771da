//! What rebuilding a dump would come to, found before any command is written.

use std::collections::{BTreeMap, BTreeSet};

use holdfast_format::rdb::{Directive, Kind};
use holdfast_format::words;

use super::{Form, Rebuilder, Room, Way};
use crate::dump::{Found, Selected, Stop};
use crate::{Failure, safe_text};

const MOST_EXAMPLES: usize = 5;
const LONGEST_EXAMPLE_BYTES: usize = 100;

/// A count of things, with the names of the first few.
#[derive(Clone, Debug, Default)]
pub struct Examples {
    pub count: u64,
    /// Safe to show.
    pub names: Vec<String>,
}

impl Examples {
    pub fn add(&mut self, name: &[u8]) {
        self.count += 1;
        if self.names.len() < MOST_EXAMPLES {
            self.names
                .push(match name.split_at_checked(LONGEST_EXAMPLE_BYTES) {
                    Some((start, [_, ..])) => safe_text(start) + "...",
                    _ => safe_text(name),
                });
        }
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.names.extend(other.names);
        self.names.truncate(MOST_EXAMPLES);
    }

    /// `"a", "b" and 3 more`
    pub fn list(&self) -> String {
        let names = Vec::from_iter(self.names.iter().map(|name| format!("\"{name}\"")));
        match self.count - names.len() as u64 {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }
}

impl<'a> FromIterator<&'a [u8]> for Examples {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(names: I) -> Self {
        let mut examples = Self::default();
        names.into_iter().for_each(|name| examples.add(name));
        examples
    }
}

/// The smallest value of a form.
pub struct Sample {
    pub form: Form,
    pub offset: usize,
    size: usize,
}

#[derive(Default)]
pub struct Survey {
    /// How many keys can be sent.
    pub keys: u64,
    /// How many of them are streams.
    pub streams: u64,
    pub expired: u64,
    /// The databases that those keys are in.
    pub dbs: BTreeSet<u64>,
    /// The names of the libraries that can be sent.
    pub libraries: Vec<Vec<u8>>,
    pub losses: BTreeMap<String, Examples>,
    /// One for each form that would go by `RESTORE`.
    pub samples: Vec<Sample>,
}

impl Survey {
    pub fn of(selected: &Selected<'_>, rebuilder: &Rebuilder) -> Result<Self, Failure> {
        let mut whole = Self::default();
        selected.fold(
            |found, room, part: &mut Self| part.add(found, rebuilder, room),
            |part| {
                whole.merge(part);
                Ok(())
            },
        )?;
        Ok(whole)
    }

    pub fn loss_lines(&self) -> impl Iterator<Item = String> {
        (self.losses.iter()).map(|(what, examples)| format!("{what}: {}", examples.list()))
    }

    #[inline]
    fn add(
        &mut self,
        found: Found<'_, '_>,
        rebuilder: &Rebuilder,
        room: &mut Room,
    ) -> Result<(), Stop> {
        match found {
            Found::Key(key) => {
                let plan = rebuilder.plan(&key, room)?;
                if plan.is_sent() {
                    self.keys += 1;
                    self.streams += u64::from(key.kind() == Kind::Stream);
                    self.dbs.insert(key.db());
                }
                if let Some(loss) = plan.loss {
                    self.lose(&loss, key.name);
                }
                match plan.way {
                    Way::Expired => self.expired += 1,
                    Way::Restore(form) => self.offer(Sample {
                        form,
                        offset: key.record.offset,
                        size: key.record.value.as_bytes().len(),
                    }),
                    Way::LeftOut | Way::Commands => {}
                }
            }
            Found::Other(Directive::Function(source)) => {
                let name = library_name(&source.to_vec()?);
                match rebuilder.holds_library(source) {
                    true => self.libraries.push(name),
                    false => self.lose("function libraries (left out)", &name),
                }
            }
            Found::Other(Directive::ModuleAux(data)) => {
                self.lose("a module's own data (left out)", data.name().as_bytes());
            }
            Found::Other(Directive::KeyMetadata(_)) => {
                self.lose("what modules attach to keys (left out)", b"key metadata");
            }
            Found::Other(_) => {}
        }
        Ok(())
    }

    fn lose(&mut self, what: &str, name: &[u8]) {
        self.losses.entry(what.into()).or_default().add(name);
    }

    fn offer(&mut self, sample: Sample) {
        match (self.samples.iter_mut()).find(|held| held.form == sample.form) {
            Some(held) if sample.size < held.size => *held = sample,
            Some(_) => {}
            None => self.samples.push(sample),
        }
    }

    fn merge(&mut self, part: Self) {
        self.keys += part.keys;
        self.streams += part.streams;
        self.expired += part.expired;
        self.dbs.extend(part.dbs);
        self.libraries.extend(part.libraries);
        for (what, examples) in part.losses {
            self.losses.entry(what).or_default().merge(examples);
        }
        (part.samples.into_iter()).for_each(|sample| self.offer(sample));
    }
}

/// The name that a library's first line gives it.
pub fn library_name(source: &[u8]) -> Vec<u8> {
    let line = source.split(|&byte| byte == b'\n').next();
    let words = words::split(line.unwrap_or_default()).unwrap_or_default();
    let name = words.iter().find_map(|word| {
        let (key, name) = word.split_at_checked("name=".len())?;
        key.eq_ignore_ascii_case(b"name=").then_some(name)
    });
    name.unwrap_or_default().to_vec()
}
