//! Which settings hold passwords, and where those stand in a command line.

const MASK: u8 = b'*';

/// Whether the setting of this name holds a password.
pub fn is_secret(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with(b"pass") || name.ends_with(b"auth")
}

/// What was meant as a setting's name, without any value that is stuck to it, as in `name=value`.
pub fn name_alone(typed: &[u8]) -> String {
    // Pasted text can have a space that is not ASCII's, such as U+00A0.
    let is_joint = |byte: &u8| b"=:\"'".contains(byte) || !byte.is_ascii_graphic();
    let joint = typed.iter().position(is_joint);
    match joint {
        Some(at) => format!("{}...", typed[..=at].escape_ascii()),
        None => typed.escape_ascii().to_string(),
    }
}

/// Masks the passwords in a command line, given one argument after another.
#[derive(Default)]
pub enum Masker {
    #[default]
    Plain,
    /// The next argument is a password, even if it starts with dashes.
    Awaiting,
    Secret,
    /// The arguments are ACL rules.
    User,
}

impl Masker {
    pub fn mask(&mut self, argument: &mut [u8]) {
        match (&*self, argument) {
            (Self::Awaiting, value) => {
                value.fill(MASK);
                *self = Self::Secret;
            }
            (_, [b'-', b'-', option @ ..]) => {
                let name_end = option.iter().position(u8::is_ascii_whitespace);
                let (name, value) = option.split_at_mut(name_end.unwrap_or(option.len()));
                *self = if name.eq_ignore_ascii_case(b"user") {
                    mask_rules(value);
                    Self::User
                } else if !is_secret(name) {
                    Self::Plain
                } else if value.trim_ascii().is_empty() {
                    Self::Awaiting
                } else {
                    value[1..].fill(MASK);
                    Self::Secret
                };
            }
            (Self::Secret, value) | (Self::User, [b'>' | b'<', value @ ..]) => value.fill(MASK),
            (Self::User, rules) => mask_rules(rules),
            (Self::Plain, _) => {}
        }
    }
}

/// Masks from each `>` or `<` that starts a word to the end of that word, or of its quotes.
fn mask_rules(text: &mut [u8]) {
    let (mut quote, mut is_escaped, mut starts_word, mut hides) = (None, false, true, false);
    for byte in text {
        let seen = *byte;
        if std::mem::take(&mut is_escaped) {
        } else if quote.is_some() && seen == b'\\' {
            is_escaped = true;
        } else if quote.is_none() && seen.is_ascii_whitespace() {
            (starts_word, hides) = (true, false);
        } else if quote == Some(seen) {
            quote = None;
        } else if quote.is_none() && b"\"'".contains(&seen) {
            quote = Some(seen);
        } else if std::mem::take(&mut starts_word) && b"<>".contains(&seen) {
            hides = true;
            continue;
        }
        if hides {
            *byte = MASK;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_masked_however_it_is_passed() {
        for (given, shown) in [
            ("--RequirePass|--ab|--port|1", "--RequirePass|****|--port|1"),
            ("--masterauth 'a b'|--hz 1", "--masterauth *****|--hz 1"),
            ("--tls-key-file-pass|a|b", "--tls-key-file-pass|*|*"),
            ("--user|ann|>a b|<c|~a>b", "--user|ann|>***|<*|~a>b"),
            ("--user ann >ab on", "--user ann >** on"),
            (r#"--user ann ">a\" b" on"#, r#"--user ann ">****** on"#),
        ] {
            let mut masker = Masker::default();
            let masked = given.split('|').map(|argument| {
                let mut bytes = Vec::from(argument);
                masker.mask(&mut bytes);
                String::from_utf8(bytes).unwrap()
            });
            assert_eq!(masked.collect::<Vec<_>>().join("|"), shown);
        }
    }
}
