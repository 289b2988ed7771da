//! Reads floating-point numbers in the grammar of C's `strtod`, which Redis exposes.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

/// Reads a score or an increment: decimal, hexadecimal or an infinity, and nothing around it.
///
/// Refuses NaN, and a number so large or small that it would become infinity or zero.
#[inline]
pub fn parse_f64(text: &[u8]) -> Option<f64> {
    if let Some(integer) = super::parse_i64(text) {
        return Some(integer as f64);
    }
    let value = nearest_f64(text)?;
    let extreme = value == 0.0 || value.is_infinite();
    (!(extreme && has_nonzero_digit(text))).then_some(value)
}

/// Reads the bound of a score range, or a score in a file, where Redis is less strict.
///
/// Leading white space is skipped, a NUL ends the text, an empty text is zero, and a number out
/// of range becomes infinity or zero. NaN is still refused.
pub fn parse_f64_lenient(text: &[u8]) -> Option<f64> {
    let text = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
    if text.is_empty() {
        return Some(0.0);
    }
    let start = text
        .iter()
        .position(|byte| !matches!(byte, b' ' | b'\t'..=b'\r'))?;
    nearest_f64(&text[start..])
}

/// Whether a number that `parse_f64` accepts is spelled so that every stock server reads it alike:
/// digits and a point, after a minus sign if it is below zero.
///
/// Their parsers differ beyond that. Valkey refuses hexadecimal, and Redis may keep the sign of -0.
#[inline]
pub fn is_plain_decimal(text: &[u8]) -> bool {
    let is_unsigned = |text: &[u8]| text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
    match text {
        [b'-', magnitude @ ..] => is_unsigned(magnitude) && has_nonzero_digit(magnitude),
        _ => is_unsigned(text),
    }
}

fn nearest_f64(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    match text.parse::<f64>() {
        Ok(value) => (!value.is_nan()).then_some(value),
        Err(_) => hexadecimal(text).map(|value: Double| f64::from_bits(value.to_bits() as u64)),
    }
}

/// Reads the `0x1.8p3` form, in which the exponent is optional.
pub(super) fn hexadecimal<F: Float>(text: &str) -> Option<F> {
    let digits = hex_digits(text.as_bytes())?;
    if !digits.iter().any(u8::is_ascii_hexdigit) {
        return None;
    }
    if text.contains(['p', 'P']) {
        text.parse().ok()
    } else {
        format!("{text}p0").parse().ok()
    }
}

/// What lies between `0x` and the exponent.
fn hex_digits(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'+' | b'-', b'0', b'x' | b'X', rest @ ..] | [b'0', b'x' | b'X', rest @ ..] => {
            rest.split(|byte| matches!(byte, b'p' | b'P')).next()
        }
        _ => None,
    }
}

/// Whether a well-formed number, as written, is neither zero nor an infinity.
pub(super) fn has_nonzero_digit(text: &[u8]) -> bool {
    match hex_digits(text) {
        Some(digits) => digits.iter().any(|byte| !matches!(byte, b'0' | b'.')),
        None => text
            .iter()
            .take_while(|byte| !matches!(byte, b'e' | b'E'))
            .any(|byte| matches!(byte, b'1'..=b'9')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_what_redis_accepts() {
        for (text, value) in [
            ("+1", 1.0),
            ("007", 7.0),
            (".5", 0.5),
            ("5.", 5.0),
            ("-1E3", -1000.0),
            ("0e999999", 0.0),
            ("5e-324", 5e-324),
            ("0x10", 16.0),
            ("-0X1.8P1", -3.0),
            ("0x.8", 0.5),
            ("+Infinity", f64::INFINITY),
            ("-inf", f64::NEG_INFINITY),
        ] {
            assert_eq!(parse_f64(text.as_bytes()), Some(value), "{text}");
            assert_eq!(parse_f64_lenient(text.as_bytes()), Some(value), "{text}");
        }
    }

    #[test]
    fn refuses_what_redis_refuses() {
        for text in "1 | |.|1e|0x|0x.|0xp1|0x1p|0xg|--1|nan|-NaN|infinit|1_0|(1".split('|') {
            assert_eq!(parse_f64(text.as_bytes()), None, "{text:?}");
            assert_eq!(parse_f64_lenient(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn only_digits_a_point_and_a_needed_sign_are_plain() {
        for text in ["0", "17", "-3", "0.25", "-0.001"] {
            assert!(is_plain_decimal(text.as_bytes()), "{text}");
        }
        for text in ["+1", "1e3", "0x10", "-0X1", "inf", "-0", "-0.0"] {
            assert!(!is_plain_decimal(text.as_bytes()), "{text}");
        }
    }

    #[test]
    fn range_bounds_are_read_more_leniently() {
        for (text, value) in [
            ("", 0.0),
            (" \t1", 1.0),
            ("1\0x", 1.0),
            ("1e-400", 0.0),
            ("1e400", f64::INFINITY),
            ("0xep99999999999999999999", f64::INFINITY),
        ] {
            assert_eq!(parse_f64(text.as_bytes()), None, "{text:?}");
            assert_eq!(parse_f64_lenient(text.as_bytes()), Some(value), "{text:?}");
        }
    }
}
