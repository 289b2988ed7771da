//! Users' bytes as text that cannot move the cursor, forge a line or hide itself.

use std::fmt::Write;
use std::path::Path;

/// Printable UTF-8 as it is, and every other byte escaped as in a `redis-cli` string.
/// Different inputs give different results.
pub fn safe_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    let escape = |text: &mut String, bytes: &[u8]| {
        write!(text, "{}", bytes.escape_ascii()).expect("writing to a string cannot fail");
    };
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character == '\'' || character.escape_debug().len() == 1 {
                text.push(character);
            } else {
                escape(&mut text, character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        escape(&mut text, chunk.invalid());
    }
    text
}

pub fn safe_path(path: &Path) -> String {
    safe_text(path.as_os_str().as_encoded_bytes())
}

/// The last part of a path, or all of one that has no such part.
pub fn safe_file_name(path: &Path) -> String {
    safe_path(path.file_name().map_or(path, Path::new))
}

/// Up to `most_bytes` of a name, in quotes. Dots follow the quotes if there is more.
pub(crate) fn quoted_start(name: &[u8], most_bytes: usize) -> String {
    let more = if name.len() > most_bytes { "..." } else { "" };
    let start = safe_text(&name[..name.len().min(most_bytes)]);
    format!("\"{start}\"{more}")
}

/// A path as one word of a command that can be pasted into a shell.
pub fn shell_word(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    let text = safe_path(path);
    match shlex::try_quote(&text) {
        Ok(quoted) if path.as_os_str() == &*text => quoted.into_owned(),
        // Between these quotes a shell undoes the escapes.
        _ => format!("$'{}'", text.replace('\'', "\\'")),
    }
}

/// "512 B", "1.5 MiB".
pub fn size_text(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

/// "1 key", "2 keys".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_quoted_for_the_shell() {
        assert_eq!(shell_word("data/a.aof"), "data/a.aof");
        assert_eq!(shell_word("my data; x"), "'my data; x'");
        assert_eq!(shell_word("it's\n"), r"$'it\'s\n'");
    }

    #[test]
    fn only_printable_text_passes_unescaped() {
        assert_eq!(safe_text("user:it's é 日本".as_bytes()), "user:it's é 日本");
        assert_eq!(safe_text(b"\x1b[2J\r\n\xff\\\""), r#"\x1b[2J\r\n\xff\\\""#);
        assert_eq!(
            safe_text("\u{202e}\u{9b}".as_bytes()),
            r"\xe2\x80\xae\xc2\x9b"
        );
    }
}
