//! One command as a line of `aoftool log`. No byte of it can move the cursor or forge another line.

use std::io::{self, Write};

use holdfast_durable::offline::timeline::Step;
use holdfast_toolkit::dump::Spill;
use holdfast_toolkit::json_text::Line;
use holdfast_toolkit::{safe_text, time_text};

const MOST_WORDS: usize = 20;
const LONGEST_WORD: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Short,
    Full,
    Json,
}

pub struct Lines {
    form: Form,
    line: Vec<u8>,
    /// The last time and its text, since a frame's commands all have the same.
    time: (Option<i64>, String),
}

impl Lines {
    pub fn new(form: Form) -> Self {
        Self {
            form,
            line: Vec::new(),
            time: (None, String::new()),
        }
    }

    pub fn write(&mut self, step: &Step<'_>, out: &mut dyn Write) -> io::Result<()> {
        if step.time_ms != self.time.0 {
            self.time = (
                step.time_ms,
                step.time_ms.map(time_text).unwrap_or_default(),
            );
        }
        self.line.clear();
        match self.form {
            Form::Json => self.json(step)?,
            _ => self.text(step)?,
        }
        self.line.push(b'\n');
        out.write_all(&self.line)
    }

    fn text(&mut self, step: &Step<'_>) -> io::Result<()> {
        let (most, longest) = match self.form {
            Form::Short => (MOST_WORDS, LONGEST_WORD),
            _ => (usize::MAX, usize::MAX),
        };
        let time = step.time_ms.map_or("-", |_| &self.time.1);
        let line = &mut self.line;
        write!(line, "{} {time} db{} ", step.position, step.db)?;
        if let Some(multi) = step.transaction {
            write!(line, "[tx {multi}] ")?;
        }
        write_word(line, &step.argv[0].to_ascii_uppercase(), longest)?;
        for word in step.argv.iter().take(most).skip(1) {
            line.push(b' ');
            write_word(line, word, longest)?;
        }
        if step.argv.len() > most {
            write!(line, " ...({} more)", step.argv.len() - most)?;
        }
        Ok(())
    }

    fn json(&mut self, step: &Step<'_>) -> io::Result<()> {
        let out = &mut self.line;
        write!(out, r#"{{"position":"{}","#, step.position)?;
        match step.time_ms {
            Some(time_ms) => write!(out, r#""time":"{}","time_ms":{time_ms},"#, self.time.1)?,
            None => write!(out, r#""time":null,"time_ms":null,"#)?,
        }
        match step.transaction {
            Some(multi) => write!(out, r#""transaction":"{multi}","#)?,
            None => write!(out, r#""transaction":null,"#)?,
        }
        let mut spill = Spill::in_memory(out);
        let mut line = Line(&mut spill);
        line.raw(r#""db":"#).number(step.db);
        (line.raw(r#","command":"#)).bytes(&step.argv[0].to_ascii_uppercase())?;
        line.raw(r#","args":["#);
        let mut is_first = true;
        for word in &step.argv[1..] {
            line.separate(&mut is_first).bytes(word)?;
        }
        line.raw("]}");
        Ok(())
    }
}

/// As it would be typed into `redis-cli`.
fn write_word(line: &mut Vec<u8>, word: &[u8], longest: usize) -> io::Result<()> {
    // Brackets and dots mark what the tool adds, so no user's word starts with one unquoted.
    let is_bare = |byte: &u8| byte.is_ascii_graphic() && !b"\"'\\".contains(byte);
    match word {
        _ if word.len() > longest => {
            let start = safe_text(&word[..longest]);
            write!(line, "\"{start}\"...({} bytes)", word.len())
        }
        [first, ..] if !b"[.".contains(first) && word.iter().all(is_bare) => line.write_all(word),
        _ => write!(line, "\"{}\"", safe_text(word)),
    }
}
