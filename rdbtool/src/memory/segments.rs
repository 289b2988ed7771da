//! Cuts key names at their separators, and tells ids from words.

/// Prefixes are looked for in this much of a name.
const READABLE_BYTES: usize = 256;
const LONGEST_WORD_BYTES: usize = 64;

/// Stands for any word.
pub const WILDCARD: &[u8] = b"*";

pub fn readable_part(name: &[u8]) -> &[u8] {
    &name[..name.len().min(READABLE_BYTES)]
}

/// A word, and the separator after it: an empty one at the end of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment<'a> {
    pub word: &'a [u8],
    pub separator: &'a [u8],
}

/// None of them is empty.
pub struct Separators(Vec<Vec<u8>>);

impl Separators {
    pub fn new(mut separators: Vec<Vec<u8>>) -> Self {
        separators.retain(|separator| !separator.is_empty());
        separators.sort_by_key(|separator| std::cmp::Reverse(separator.len()));
        Self(separators)
    }

    /// The first segment of `name`, and what follows its separator if it has one.
    #[inline]
    pub fn split<'a>(&self, name: &'a [u8]) -> (Segment<'a>, Option<&'a [u8]>) {
        let found = (0..name.len()).find_map(|at| {
            let starts_here = |each: &&Vec<u8>| each[0] == name[at] && name[at..].starts_with(each);
            Some((at, at + self.0.iter().find(starts_here)?.len()))
        });
        let (start, end) = found.unwrap_or((name.len(), name.len()));
        let segment = Segment {
            word: &name[..start],
            separator: &name[start..end],
        };
        (segment, found.map(|_| &name[end..]))
    }
}

/// Whether a word names one thing out of many, by the look of it alone.
pub fn is_id(word: &[u8]) -> bool {
    let digits = word.iter().filter(|byte| byte.is_ascii_digit()).count();
    let has_letters = word.iter().any(u8::is_ascii_alphabetic);
    (digits > 0 && !has_letters)
        || digits >= 4
        || word.len() > LONGEST_WORD_BYTES
        || word.contains(&b'@')
        || word == WILDCARD
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_told_from_words() {
        for id in [
            "7",
            "{42}",
            "10.0.0.1",
            "2027-01-02",
            "9f86d081",
            "a@b.org",
            "u1234",
        ] {
            assert!(is_id(id.as_bytes()), "{id}");
        }
        for word in ["cart", "v2", "i18n", "sha256", "eu-west-1", "用户", ""] {
            assert!(!is_id(word.as_bytes()), "{word}");
        }
    }
}
