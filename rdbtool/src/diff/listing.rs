//! Prints differences, a line each, and counts them.

use std::io::{self, Write};

use holdfast_toolkit::dump::Key;
use holdfast_toolkit::{Report, Verdict, counted, json, safe_text};
use itertools::{EitherOrBoth, Itertools};

use super::digest::Aspect;

#[derive(Default, serde::Serialize)]
pub struct Summary {
    added: u64,
    removed: u64,
    changed: u64,
    pub equal: u64,
    /// Added, removed or changed.
    libraries: u64,
    pub streams_without_counters: u64,
    pub module_records: u64,
}

impl Summary {
    pub fn report(&self) -> Report {
        let verdict = match self.added + self.removed + self.changed + self.libraries {
            0 => Verdict::Equal,
            _ => Verdict::Different,
        };
        let mut lines = vec![match verdict {
            Verdict::Equal => format!("equal: {}", counted(self.equal, "key")),
            _ => format!(
                "different: {} added, {} removed, {} changed, {} equal",
                counted(self.added, "key"),
                self.removed,
                self.changed,
                self.equal
            ),
        }];
        let notes = [
            ("function libraries that differ", self.libraries),
            (
                "streams whose counters only one file records",
                self.streams_without_counters,
            ),
            (
                "records of modules, outside values, that were not compared",
                self.module_records,
            ),
        ];
        let notes = notes.into_iter().filter(|(_, count)| *count > 0);
        lines.extend(notes.map(|(what, count)| format!("  {what}: {count}")));
        Report {
            verdict,
            lines,
            json: json!(self),
        }
    }
}

pub struct Listing<'w> {
    out: &'w mut dyn Write,
    as_json: bool,
    pub summary: Summary,
}

/// The name of a change, and its sign.
fn change_of<T>(pair: &EitherOrBoth<T>) -> (&'static str, char) {
    match pair {
        EitherOrBoth::Left(_) => ("removed", '-'),
        EitherOrBoth::Right(_) => ("added", '+'),
        EitherOrBoth::Both(..) => ("changed", '~'),
    }
}

impl<'w> Listing<'w> {
    pub fn new(out: &'w mut dyn Write, as_json: bool) -> Self {
        Self {
            out,
            as_json,
            summary: Summary::default(),
        }
    }

    pub fn library(&mut self, names: EitherOrBoth<&[u8]>) -> io::Result<()> {
        self.summary.libraries += 1;
        let (change, sign) = change_of(&names);
        let name = safe_text(names.into_left());
        match self.as_json {
            true => writeln!(self.out, "{}", json!({ "change": change, "library": name })),
            false => writeln!(self.out, "{sign} library \"{name}\""),
        }
    }

    pub fn key(&mut self, pair: EitherOrBoth<Key<'_, '_>>, aspects: &[Aspect]) -> io::Result<()> {
        *match pair {
            EitherOrBoth::Left(_) => &mut self.summary.removed,
            EitherOrBoth::Right(_) => &mut self.summary.added,
            EitherOrBoth::Both(..) => &mut self.summary.changed,
        } += 1;
        let (change, sign) = change_of(&pair);
        let key = pair.as_ref().into_right();
        let (db, name) = (key.db(), safe_text(key.name));
        if self.as_json {
            let side = |key: &Key<'_, '_>| json!({ "type": key.kind().name(), "expires_at": key.expires_at() });
            let (a, b) = pair.as_ref().map_any(side, side).left_and_right();
            let line = json!({ "change": change, "db": db, "key": name, "aspects": aspects, "a": a, "b": b });
            return writeln!(self.out, "{line}");
        }
        let aspects = aspects.iter().map(|aspect| aspect.name()).format(", ");
        let colon = if pair.is_both() { ": " } else { "" };
        writeln!(
            self.out,
            "{sign} db {db} {} \"{name}\"{colon}{aspects}",
            key.kind().name()
        )
    }
}
