//! Numbers as Redis spells them: what it accepts, and what it prints.

mod digits;
mod float_text;
mod long_double;
mod parse_float;

pub use float_text::{FloatText, exact_integer};
pub use long_double::LongDouble;
pub use parse_float::{is_plain_decimal, parse_f64, parse_f64_lenient};

/// Reads the canonical decimal form only: no `+`, spaces, leading zeros or `-0`.
///
/// Printing the result gives back `text`, which is what lets strings be stored as integers.
#[inline]
pub fn parse_i64(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'0'] => return Some(0),
        [b'1'..=b'9', ..] => (false, text),
        [b'-', b'1'..=b'9', ..] => (true, &text[1..]),
        _ => return None,
    };
    let magnitude = short_decimal(digits)?;
    if negative {
        0i64.checked_sub_unsigned(magnitude)
    } else {
        magnitude.try_into().ok()
    }
}

/// Reads up to 19 digits, which cannot overflow.
#[inline]
fn short_decimal(digits: &[u8]) -> Option<u64> {
    if digits.len() > 19 {
        return None;
    }
    digits.iter().try_fold(0, |value, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| value * 10 + u64::from(digit))
    })
}

/// The decimal text of an integer, on the stack.
#[derive(Clone, Copy)]
pub struct IntText {
    bytes: [u8; 20],
    len: u8,
}

impl IntText {
    #[inline]
    pub fn new(value: i64) -> Self {
        let mut buffer = itoa::Buffer::new();
        let text = buffer.format(value).as_bytes();
        let mut bytes = [0; 20];
        bytes[..text.len()].copy_from_slice(text);
        let len = text.len() as u8;
        Self { bytes, len }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

impl AsRef<[u8]> for IntText {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_round_trip() {
        for value in [0, 7, -7, 10, 1 << 40, i64::MAX, i64::MIN] {
            let text = IntText::new(value);
            assert_eq!(text.as_bytes(), value.to_string().as_bytes());
            assert_eq!(parse_i64(text.as_bytes()), Some(value));
        }
    }

    #[test]
    fn only_canonical_integers_parse() {
        let refused = "|-|-0|00|01|+1| 1|1 |1.0|1e3|1\0|9223372036854775808|\
                       -9223372036854775809|18446744073709551616";
        for text in refused.split('|') {
            assert_eq!(parse_i64(text.as_bytes()), None, "{text:?}");
        }
    }
}
