//! A table of keys and their sizes, safe to open in a spreadsheet or print on a terminal.

use std::io::{self, Write};

use holdfast_format::rdb::{Cause, Kind, Scratch, array, stream};
use holdfast_toolkit::dump::{Found, Key, Selected, Stop};
use holdfast_toolkit::{Failure, safe_text, time_text};

const HEADER: &[u8] = b"db,key,type,size,elements,expires_at\n";
/// With the full-width forms, which spreadsheets in East Asian locales take for the others.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

struct Rows(csv::Writer<Vec<u8>>);

impl Default for Rows {
    fn default() -> Self {
        Self(csv::Writer::from_writer(Vec::new()))
    }
}

pub fn export(selected: &Selected<'_>, out: &mut (dyn Write + Send)) -> Result<(), Failure> {
    out.write_all(HEADER)?;
    let add_row = |found: Found<'_, '_>, scratch: &mut Scratch, rows: &mut Rows| {
        let Found::Key(key) = found else {
            return Ok(());
        };
        let row = (
            key.db(),
            cell_text(key.name),
            key.kind().name(),
            key.size()?,
            count_elements(&key, scratch)?,
            key.expires_at().map(time_text),
        );
        Ok::<_, Stop>(rows.0.serialize(row).map_err(io::Error::from)?)
    };
    selected.fold(add_row, |mut rows| {
        rows.0.flush()?;
        Ok(out.write_all(rows.0.get_ref())?)
    })?;
    Ok(())
}

/// Nothing for a string or a module's value.
fn count_elements(key: &Key<'_, '_>, scratch: &mut Scratch) -> Result<Option<u64>, Cause> {
    let (value, mut count) = (key.record.value, 0);
    let mut add = |more| {
        count += more;
        Ok::<_, Cause>(())
    };
    match key.kind() {
        Kind::String | Kind::Module => return Ok(None),
        Kind::Stream => value.for_each_stream_part(|part| match part {
            stream::Part::Totals { length, .. } => add(length),
            _ => Ok(()),
        }),
        Kind::Array => {
            value.for_each_array_part(|part| add(matches!(part, array::Part::Slot { .. }).into()))
        }
        _ => value.for_each_item(scratch, |_| add(1)),
    }?;
    Ok(Some(count))
}

/// [`safe_text`], with a character that would start a formula escaped in the same way. A cell also
/// starts after a semicolon, where the locale makes that the separator.
fn cell_text(name: &[u8]) -> String {
    let mut cell = String::with_capacity(name.len());
    let mut is_at_start = true;
    for character in safe_text(name).chars() {
        if is_at_start && FORMULA_STARTS.contains(&character) {
            let bytes = character.to_string().into_bytes();
            cell.extend(bytes.iter().map(|byte| format!("\\x{byte:02x}")));
        } else {
            cell.push(character);
        }
        is_at_start = character == ';' || (is_at_start && character == ' ');
    }
    cell
}
