//! Keeps passwords out of whatever shows commands.

use holdfast_commands::{Command, Keyword};

use crate::config::{Known, is_secret};

const HIDDEN: &[u8] = b"(redacted)";

/// A command's words, with each one that could be a secret replaced.
pub fn without_secrets<'a>(
    command: &Command,
    argv: &'a [&'a [u8]],
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let (name, mut to_hide) = (command.name, 0);
    argv.iter().enumerate().map(move |(index, &word)| {
        if name == "config|set" && index >= 2 {
            // A name that is unknown may be a mistyped `requirepass`, or a password out of place.
            let setting = Known::find(argv[index & !1]).map(Known::name);
            let is_public = |name: &str| !is_secret(name.as_bytes()) && name != "masteruser";
            let is_shown = setting.is_some_and(|name| index % 2 == 0 || is_public(name));
            return if is_shown { word } else { HIDDEN };
        }
        let is_hidden = to_hide > 0;
        to_hide = secrets_after(name, index, word).max(to_hide - usize::from(is_hidden));
        if is_hidden { HIDDEN } else { word }
    })
}

/// How many of the words that follow this one are secret.
fn secrets_after(command: &str, index: usize, word: &[u8]) -> usize {
    match (command, index) {
        ("auth", 0) | ("acl|setuser", 1) => usize::MAX,
        ("hello", 1..) | ("migrate", 6..) => match (command, Keyword::new(word).name()) {
            ("hello", b"auth") | ("migrate", b"auth2") => 2,
            ("migrate", b"auth") => 1,
            _ => 0,
        },
        _ => 0,
    }
}
