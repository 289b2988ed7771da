//! Follows commands through bytes that are cut anywhere, keeping enough of each to name it later.

use std::fmt;

use crate::safe_text;

/// A longer name or key is cut.
const KEPT_BYTES: usize = 200;

/// A command, as far as it is remembered.
#[derive(Clone, Copy)]
pub struct Sent<'a> {
    pub name: &'a [u8],
    /// The start of its key, or of whatever else comes first.
    pub subject: &'a [u8],
    /// How many words it has, its name included.
    pub words: usize,
    pub db: u64,
}

impl fmt::Display for Sent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, subject) = (safe_text(self.name), safe_text(self.subject));
        let cut = match self.subject.len() {
            KEPT_BYTES => "...",
            _ => "",
        };
        match (&*name.to_ascii_uppercase(), self.words) {
            (_, 1) => return f.write_str(&name),
            ("SELECT" | "FUNCTION" | "SCRIPT", _) => return write!(f, "{name} {subject}"),
            ("MSET" | "MSETNX", 5..) => {
                let more = self.words / 2 - 1;
                write!(f, "{name} of key \"{subject}{cut}\" and {more} more")?
            }
            _ => write!(f, "{name} of key \"{subject}{cut}\"")?,
        }
        write!(f, " in database {}", self.db)
    }
}

#[derive(Clone, Copy, Default)]
struct Head {
    start: usize,
    name_end: usize,
    words: usize,
    db: u64,
}

/// Commands that await their replies.
#[derive(Default)]
pub(super) struct Heads {
    text: Vec<u8>,
    /// Each with the end of its text.
    heads: Vec<(Head, usize)>,
}

impl Heads {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Sent<'_>> + ExactSizeIterator {
        self.heads.iter().map(|(head, end)| Sent {
            name: &self.text[head.start..head.name_end],
            subject: &self.text[head.name_end..*end],
            words: head.words,
            db: head.db,
        })
    }
}

/// It is given only well-formed commands.
#[derive(Default)]
pub(super) struct Framer {
    /// Its text goes on with that of the open command.
    done: Heads,
    open: Head,
    words_read: usize,
    /// The length in the header that is being read.
    number: usize,
    /// What is left of the word that is being read, with its CRLF.
    bytes_left: usize,
}

impl Framer {
    pub fn new(db: u64) -> Self {
        let mut framer = Self::default();
        framer.open.db = db;
        framer
    }

    /// The database that the commands so far leave selected.
    pub fn db(&self) -> u64 {
        self.open.db
    }

    /// Gives the commands that end in `bytes`.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Heads {
        while let Some((&byte, rest)) = bytes.split_first() {
            if self.bytes_left > 0 {
                let piece;
                (piece, bytes) = bytes.split_at(self.bytes_left.min(bytes.len()));
                self.take_piece(piece);
                continue;
            }
            bytes = rest;
            match byte {
                b'0'..=b'9' => self.number = self.number * 10 + usize::from(byte - b'0'),
                b'\n' if self.open.words == 0 => self.open.words = std::mem::take(&mut self.number),
                b'\n' => self.bytes_left = std::mem::take(&mut self.number) + 2,
                _ => {}
            }
        }
        let text = self.done.text.split_off(self.open.start);
        (self.open.start, self.open.name_end) = (0, self.open.name_end - self.open.start);
        let heads = Vec::with_capacity(self.done.heads.len());
        std::mem::replace(&mut self.done, Heads { text, heads })
    }

    /// Gives the command that has been begun, if any. A server may refuse it before its end.
    pub fn abandon(&mut self) -> Heads {
        if self.words_read > 0 {
            self.close();
        }
        self.feed(&[])
    }

    #[inline]
    fn take_piece(&mut self, piece: &[u8]) {
        let text = &mut self.done.text;
        let is_kept = match self.words_read {
            0 => true,
            word @ (1 | 2) => {
                let name = &text[self.open.start..self.open.name_end];
                word == 1 + usize::from(name.eq_ignore_ascii_case(b"XGROUP"))
            }
            _ => false,
        };
        if is_kept {
            let room = KEPT_BYTES - (text.len() - self.open.name_end);
            let wanted = self.bytes_left.saturating_sub(2).min(room);
            text.extend_from_slice(&piece[..piece.len().min(wanted)]);
        }
        self.bytes_left -= piece.len();
        if self.bytes_left == 0 {
            if self.words_read == 0 {
                self.open.name_end = text.len();
            }
            self.words_read += 1;
            if self.words_read == self.open.words {
                self.close();
            }
        }
    }

    fn close(&mut self) {
        let (text, head) = (&self.done.text, self.open);
        let selected = (text[head.start..head.name_end].eq_ignore_ascii_case(b"SELECT"))
            .then(|| str::from_utf8(&text[head.name_end..]).ok()?.parse().ok());
        self.done.heads.push((head, text.len()));
        self.open = Head {
            start: text.len(),
            name_end: text.len(),
            words: 0,
            db: selected.flatten().unwrap_or(head.db),
        };
        self.words_read = 0;
    }
}

#[cfg(test)]
mod tests {
    use holdfast_format::resp::write_command;

    use super::*;

    #[test]
    fn commands_are_named_alike_wherever_the_bytes_are_cut() {
        let (mut bytes, long) = (Vec::new(), "k".repeat(300));
        let commands: [&[&str]; 6] = [
            &["SET", "", "*1\r\n$1\r\n"],
            &["select", "12"],
            &["MULTI"],
            &["XGROUP", "CREATE", "s\n", "g", "0"],
            &["MSET", "a", "", "b", ""],
            &["DEL", &long],
        ];
        (commands.iter()).for_each(|command| write_command(&mut bytes, command));
        let expected = [
            "SET of key \"\" in database 3",
            "select 12",
            "MULTI",
            "XGROUP of key \"s\\n\" in database 12",
            "MSET of key \"a\" and 1 more in database 12",
            &format!("DEL of key \"{}...\" in database 12", &long[..KEPT_BYTES]),
        ];
        for size in 1..=bytes.len() {
            let (mut framer, mut names) = (Framer::new(3), Vec::new());
            for piece in bytes.chunks(size) {
                names.extend(framer.feed(piece).iter().map(|sent| sent.to_string()));
            }
            assert_eq!(names, expected, "in pieces of {size}");
            assert_eq!(framer.abandon().iter().len(), 0);
        }
    }
}
