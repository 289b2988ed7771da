//! Parses a command's syntax as `manual.txt` writes it: `key [NX | XX] <field value> ...`.

/// A part of a command's syntax, in the terms of COMMAND DOCS.
#[derive(Default)]
pub struct Argument {
    pub name: String,
    pub kind: &'static str,
    pub optional: bool,
    pub repeats: bool,
    pub parts: Vec<Argument>,
}

impl Argument {
    pub fn parse(syntax: &str) -> Vec<Self> {
        let spaced = (['[', ']', '<', '>'].iter()).fold(syntax.to_owned(), |text, mark| {
            text.replace(*mark, &format!(" {mark} "))
        });
        Self::alternatives(&mut spaced.split_whitespace()).swap_remove(0)
    }

    /// Reads up to a closing bracket. There is always at least one alternative.
    fn alternatives<'a>(words: &mut impl Iterator<Item = &'a str>) -> Vec<Vec<Self>> {
        let (mut alternatives, mut sequence) = (Vec::new(), Vec::<Self>::new());
        while let Some(word) = words.next() {
            match word {
                "]" | ">" => break,
                "|" => alternatives.push(std::mem::take(&mut sequence)),
                "..." => sequence
                    .last_mut()
                    .into_iter()
                    .for_each(|last| last.repeats = true),
                "[" | "<" => {
                    let blocks = Self::alternatives(words).into_iter();
                    let blocks = blocks.map(|parts| Self::join("block", parts));
                    let mut inner = Self::join("oneof", blocks.collect());
                    inner.optional |= word == "[";
                    sequence.push(inner);
                }
                _ => sequence.push(Self {
                    name: word.to_lowercase(),
                    kind: match word.contains(|letter: char| letter.is_ascii_lowercase()) {
                        true => "string",
                        false => "pure-token",
                    },
                    ..Self::default()
                }),
            }
        }
        alternatives.push(sequence);
        alternatives
    }

    fn join(kind: &'static str, parts: Vec<Self>) -> Self {
        match <[Self; 1]>::try_from(parts) {
            Ok([only]) => only,
            Err(parts) => Self {
                name: format!("{}-{kind}", parts[0].name),
                kind,
                parts,
                ..Self::default()
            },
        }
    }
}
