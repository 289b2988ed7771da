//! The parts of a Lua pattern that stand for one byte.

use crate::scripting::fault::{Fault, LuaResult};

/// The letters that name a class after `%`. Each has the bit of its index in `MEMBERSHIP`.
const NAMES: &[u8; 10] = b"acdlpsuwxz";

/// The named classes that each byte belongs to, in the C locale.
static MEMBERSHIP: [u16; 256] = {
    let (mut table, mut byte) = ([0; 256], 0_u8);
    while byte.is_ascii() {
        let belongs: [bool; NAMES.len()] = [
            byte.is_ascii_alphabetic(),
            byte.is_ascii_control(),
            byte.is_ascii_digit(),
            byte.is_ascii_lowercase(),
            byte.is_ascii_punctuation(),
            matches!(byte, b' ' | b'\t'..=b'\r'),
            byte.is_ascii_uppercase(),
            byte.is_ascii_alphanumeric(),
            byte.is_ascii_hexdigit(),
            byte == 0,
        ];
        let mut index = 0;
        while index < belongs.len() {
            table[byte as usize] |= (belongs[index] as u16) << index;
            index += 1;
        }
        byte += 1;
    }
    table
};

/// The bit of the class that each letter names, in either case, or else 0.
static NAMED: [u16; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < NAMES.len() {
        table[NAMES[index] as usize] = 1 << index;
        table[NAMES[index].to_ascii_uppercase() as usize] = 1 << index;
        index += 1;
    }
    table
};

#[derive(Clone, Copy)]
pub enum Class<'p> {
    Any,
    Byte(u8),
    Named {
        bit: u16,
        negated: bool,
    },
    /// `items` runs through the closing bracket, which a stray `%` can quote.
    Set {
        items: &'p [u8],
        negated: bool,
    },
}

impl<'p> Class<'p> {
    /// Splits the class off a pattern that is not empty.
    #[inline(always)]
    pub fn take(pattern: &'p [u8]) -> LuaResult<(Self, &'p [u8])> {
        match pattern {
            [b'.', rest @ ..] => Ok((Self::Any, rest)),
            [b'%', name, rest @ ..] => Ok((Self::escaped(*name), rest)),
            [b'%'] | [] => Err(Fault::located("malformed pattern (ends with '%')")),
            [b'[', b'^', rest @ ..] => Self::take_set(rest, true),
            [b'[', rest @ ..] => Self::take_set(rest, false),
            [byte, rest @ ..] => Ok((Self::Byte(*byte), rest)),
        }
    }

    #[inline]
    fn escaped(name: u8) -> Self {
        let negated = name.is_ascii_uppercase();
        match NAMED[usize::from(name)] {
            0 => Self::Byte(name),
            bit => Self::Named { bit, negated },
        }
    }

    #[inline]
    fn take_set(pattern: &'p [u8], negated: bool) -> LuaResult<(Self, &'p [u8])> {
        let mut at = 0;
        while let Some(&byte) = pattern.get(at) {
            // A set is never empty, so a bracket that comes first is a member.
            if byte == b']' && at > 0 {
                let (items, rest) = pattern.split_at(at + 1);
                return Ok((Self::Set { items, negated }, rest));
            }
            at += if byte == b'%' { 2 } else { 1 };
        }
        Err(Fault::located("malformed pattern (missing ']')"))
    }

    /// The steps that it takes to test one byte.
    #[inline]
    pub fn cost(self) -> usize {
        match self {
            Self::Set { items, .. } => items.len(),
            _ => 1,
        }
    }

    #[inline(always)]
    pub fn accepts(self, byte: u8) -> bool {
        match self {
            Self::Any => true,
            Self::Byte(wanted) => byte == wanted,
            Self::Named { bit, negated } => (MEMBERSHIP[usize::from(byte)] & bit != 0) != negated,
            Self::Set { items, negated } => lists(items, byte) != negated,
        }
    }

    /// How many bytes at the start of `text` get the answer `accepted`.
    #[inline(always)]
    pub fn span(self, text: &[u8], accepted: bool) -> usize {
        let end = match self {
            Self::Any if accepted => None,
            Self::Byte(wanted) if !accepted => memchr::memchr(wanted, text),
            _ => text.iter().position(|&byte| self.accepts(byte) != accepted),
        };
        end.unwrap_or(text.len())
    }
}

#[inline]
fn lists(mut items: &[u8], byte: u8) -> bool {
    loop {
        let (found, width) = match *items {
            [] | [_] => return false,
            [b'%', name, ..] => (Class::escaped(name).accepts(byte), 2),
            [low, b'-', high, _, ..] => ((low..=high).contains(&byte), 3),
            [member, ..] => (member == byte, 1),
        };
        if found {
            return true;
        }
        items = &items[width..];
    }
}
