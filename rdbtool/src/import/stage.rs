//! Makes a verified, temporary RDB of the JSON, which is then an input like any other.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_durable::snapshot::verify_rdb_with_progress;
use holdfast_format::rdb::{self, Decoder, Record};
use holdfast_toolkit::dump::Dump;
use holdfast_toolkit::serde_json::{Deserializer, value::RawValue};
use holdfast_toolkit::{
    Failure, read_input, safe_text, spool, spool_failure, threads, with_progress,
};

use super::json::{Fault, Json, Outcome, syntax_cause};
use super::record::{Records, Written};

pub fn stage(path: &Path) -> Result<Dump, Failure> {
    let bytes = read_input(path)?;
    let input = Input::new(path, &bytes)?;
    let mut keyless = Vec::new();
    let staged = with_progress(bytes.len() as u64, |progress| {
        spool(|file| {
            let mut records = Records::new(file);
            let written = input.lines().enumerate().try_for_each(|(index, line)| {
                let line = line?;
                let written = records.write(line)?;
                keyless.extend((written != Written::Key).then_some(index));
                progress.store(input.offset_of(line.0.as_ptr().addr()) as u64, Relaxed);
                Ok(())
            });
            let writer = written.and_then(|()| records.finish());
            (writer.map_err(|fault| input.failure(fault))?.finish()).map_err(spool_failure)
        })
    })?;
    let verified = with_progress(staged.len() as u64, |progress| {
        verify_rdb_with_progress(&staged, threads(), progress)
    });
    verified.map_err(|error| input.blame(&error, keys_before(&staged, error.offset), &keyless))?;
    Dump::of(path, staged)
}

fn keys_before(rdb: &[u8], offset: usize) -> usize {
    let Ok(mut decoder) = Decoder::new(rdb) else {
        return 0;
    };
    let mut count = 0;
    while decoder.offset() < offset {
        match decoder.next_record() {
            Ok(Record::Key(key)) => count += usize::from(key.offset < offset),
            Ok(Record::Other(_)) => {}
            Err(_) => break,
        }
    }
    count
}

struct Input<'a> {
    path: &'a Path,
    text: &'a str,
}

impl<'a> Input<'a> {
    fn new(path: &'a Path, bytes: &'a [u8]) -> Result<Self, Failure> {
        let text = str::from_utf8(bytes);
        let problem = match text {
            _ if holdfast_durable::snapshot::is_rdb(bytes) => {
                "this is an RDB, not JSON: `rdbtool convert` takes those".to_owned()
            }
            Ok(text) => {
                let text = text.trim_start_matches('\u{feff}');
                return Ok(Self { path, text });
            }
            Err(_) if matches!(bytes, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) => {
                "this is UTF-16: save it as UTF-8".to_owned()
            }
            Err(error) => format!(
                "line {}: not UTF-8",
                line_after(&bytes[..error.valid_up_to()])
            ),
        };
        Err(Failure::about(path, problem))
    }

    /// Any white space may part the objects, or lie within one as `jq` leaves it without `-c`.
    fn lines(&self) -> impl Iterator<Item = Outcome<Json<'a>>> {
        let text = self.text;
        let mut values = Deserializer::from_str(text).into_iter::<&RawValue>();
        std::iter::from_fn(move || {
            let rest = Json(text[values.byte_offset()..].trim_ascii_start());
            let value = values.next()?.map(|raw| Json(raw.get()));
            Some(value.map_err(|error| {
                let (cause, line, column) = (syntax_cause(&error), error.line(), error.column());
                rest.fault(format!("{cause} (at line {line}, column {column})"))
            }))
        })
    }

    fn offset_of(&self, address: usize) -> usize {
        (address.saturating_sub(self.text.as_ptr().addr())).min(self.text.len())
    }

    fn failure(&self, fault: Fault) -> Failure {
        let line = line_after(&self.text.as_bytes()[..self.offset_of(fault.address)]);
        Failure::about(self.path, format_args!("line {line}: {}", fault.cause))
    }

    /// Places an error of the staged RDB at the line that gave its key. `keyless` has the indexes
    /// of the lines that gave none, in order.
    fn blame(&self, error: &rdb::Error, keys_before: usize, keyless: &[usize]) -> Failure {
        let index =
            (keyless.iter()).fold(keys_before, |index, &at| index + usize::from(at <= index));
        let key = safe_text(error.key.as_deref().unwrap_or_default());
        let cause = format!("key \"{key}\": {}", error.cause);
        match self.lines().nth(index) {
            Some(Ok(line)) => self.failure(line.fault(cause)),
            _ => Failure::about(self.path, cause),
        }
    }
}

fn line_after(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count() + 1
}
