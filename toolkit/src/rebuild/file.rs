//! A whole dump as commands, for a server that cannot be asked anything.

use std::io::Write;

use holdfast_format::resp::write_command;

use super::{Abilities, OnConflict, Rebuilder, Survey};
use crate::Failure;
use crate::dump::Selected;

/// Writes commands that replace whatever keys and libraries the server has by those names.
///
/// It verifies the dump first, since a reader may run each command at once.
pub fn write_commands(
    selected: &Selected<'_>,
    out: &mut (dyn Write + Send),
) -> Result<Survey, Failure> {
    let rebuilder = Rebuilder {
        abilities: Abilities::UNKNOWN,
        on_conflict: OnConflict::Replace,
        into_db: None,
        now_ms: selected.selection.now_ms,
    };
    selected.dump.verify()?;
    let survey = Survey::of(selected, &rebuilder)?;
    rebuilder.write_all(selected, out)?;
    Ok(survey)
}

impl Rebuilder {
    /// With no SELECT before database 0, its keys go to whichever one the reader has chosen.
    pub fn write_all(
        &self,
        selected: &Selected<'_>,
        out: &mut (dyn Write + Send),
    ) -> Result<(), Failure> {
        let mut db = 0;
        selected.render(
            |found, room, out| self.write(found, room, out),
            |rendered| {
                if let Some(next) = rendered.db.filter(|&next| next != db) {
                    let mut select = Vec::new();
                    write_command(&mut select, &["SELECT", &next.to_string()]);
                    out.write_all(&select)?;
                    db = next;
                }
                Ok(out.write_all(rendered.bytes)?)
            },
        )?;
        Ok(())
    }
}
