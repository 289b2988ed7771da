//! The 80-bit arithmetic of `INCRBYFLOAT`, with the results that Redis gives on x86-64.

use std::fmt;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::X87DoubleExtended as Extended;

use super::parse_float::{has_nonzero_digit, hexadecimal};
use super::short_decimal;

/// The longest text that Redis reads as a `long double`.
const MAX_TEXT_BYTES: usize = 5119;
/// Results are rounded to 17 decimal places.
const PRINTED_SCALE: u128 = 10u128.pow(17);

/// An x87 extended-precision number other than NaN. `Display` gives the text that Redis stores.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongDouble(Extended);

impl LongDouble {
    pub const ZERO: Self = Self(Extended::ZERO);

    /// Accepts the spellings that [`parse_f64`](super::parse_f64) does, over the wider range.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if let Some(value) = parse_short(text) {
            return Some(Self(value));
        }
        if text.len() > MAX_TEXT_BYTES {
            return None;
        }
        let spelled = str::from_utf8(text).ok()?;
        // The standard library decides what is well formed, since its grammar is C's.
        let value = match spelled.parse::<f64>() {
            Err(_) => hexadecimal(spelled)?,
            Ok(rough) if rough.is_nan() => return None,
            Ok(rough) if !has_nonzero_digit(text) => {
                let size = if rough == 0.0 {
                    Extended::ZERO
                } else {
                    Extended::INFINITY
                };
                return Some(Self(if rough < 0.0 { -size } else { size }));
            }
            Ok(_) => spelled.parse::<Extended>().ok()?,
        };
        (value.is_finite_non_zero() || !has_nonzero_digit(text)).then_some(Self(value))
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The sum, unless it is infinite or NaN.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let sum = (self.0 + other.0).value;
        sum.is_finite().then_some(Self(sum))
    }
}

impl From<f64> for LongDouble {
    fn from(value: f64) -> Self {
        let double = rustc_apfloat::ieee::Double::from_bits(value.to_bits().into());
        Self(rustc_apfloat::FloatConvert::convert(double, &mut false).value)
    }
}

/// Reads `[-]digits[.digits]` of up to 19 and 18 digits, which covers nearly every stored sum,
/// without the big integers of the general case.
fn parse_short(text: &[u8]) -> Option<Extended> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut parts = unsigned.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    if fraction.len() > 18 || whole.len() + fraction.len() == 0 {
        return None;
    }
    let scale = u128::from(10u64.pow(fraction.len() as u32));
    let scaled = u128::from(short_decimal(whole)?) * scale + u128::from(short_decimal(fraction)?);
    // The quotient has at least 67 bits, and its last stands for any remainder, so rounding it to
    // 64 gives what rounding the exact value would.
    let shift = scaled.leading_zeros().min(127);
    let quotient = (scaled << shift) / scale;
    let is_inexact = quotient * scale != scaled << shift;
    let value = Extended::from_u128(quotient | u128::from(is_inexact)).value;
    let value = value.scalbn(-(shift as i32));
    let negative = unsigned.len() < text.len();
    Some(if negative { -value } else { value })
}

impl fmt::Display for LongDouble {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0.is_negative() { "-" } else { "" };
        if !self.is_finite() {
            return write!(out, "{sign}inf");
        }
        let bits = self.0.to_bits();
        let significand = bits as u64;
        let exponent = (bits >> 64 & 0x7fff) as i32 - 16383 - 63;
        if exponent >= 0 {
            out.write_str(sign)?;
            return write_shifted(out, significand, exponent as u32);
        }
        let scaled = shift_to_nearest_even(u128::from(significand) * PRINTED_SCALE, -exponent);
        if scaled == 0 {
            return out.write_str("0");
        }
        write!(out, "{sign}{}", (scaled / PRINTED_SCALE) as u64)?;
        let (mut fraction, mut places) = ((scaled % PRINTED_SCALE) as u64, 17);
        if fraction == 0 {
            return Ok(());
        }
        while fraction % 10 == 0 {
            fraction /= 10;
            places -= 1;
        }
        write!(out, ".{fraction:0places$}")
    }
}

/// Divides a number below 2^126 by a positive power of two.
fn shift_to_nearest_even(value: u128, bits: i32) -> u128 {
    let bits = bits.min(127);
    let odd = value >> bits & 1;
    (value + (1 << (bits - 1)) - 1 + odd) >> bits
}

/// Writes `value << bits` in full, which can take thousands of digits.
fn write_shifted(out: &mut fmt::Formatter<'_>, value: u64, mut bits: u32) -> fmt::Result {
    const GROUP: u64 = 1_000_000_000;
    let mut groups = vec![value % GROUP, value / GROUP % GROUP, value / GROUP / GROUP];
    while bits > 0 {
        let step = bits.min(29);
        let mut carry = 0;
        for group in &mut groups {
            let shifted = (*group << step) + carry;
            (*group, carry) = (shifted % GROUP, shifted / GROUP);
        }
        if carry > 0 {
            groups.push(carry);
        }
        bits -= step;
    }
    write!(out, "{}", groups.pop().unwrap_or(0))?;
    let mut rest = groups.iter().rev();
    rest.try_for_each(|group| write!(out, "{group:09}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(left: &str, right: &str) -> Option<String> {
        let [left, right] = [left, right].map(|text| LongDouble::parse(text.as_bytes()).unwrap());
        left.checked_add(right).map(|sum| sum.to_string())
    }

    #[test]
    fn sums_print_as_in_redis() {
        for (left, right, printed) in [
            ("10.50", "0.1", "10.6"),
            ("5.0e3", "2.0e2", "5200"),
            ("0", "12345.678901234", "12345.67890123399999958"),
            ("0", "123456789012345678901234", "123456789012345678897152"),
            ("0", "0.000003814697265625", "0.00000381469726562"),
            ("0", "-1e-20", "0"),
            ("0", "1e-4940", "0"),
            ("-0x1.8p1", ".5", "-2.5"),
            ("-1e19", "0e999999", "-10000000000000000000"),
        ] {
            assert_eq!(sum(left, right).as_deref(), Some(printed));
        }
        let huge = sum("0", "1e4932").unwrap();
        assert_eq!(huge.len(), 4933);
        assert!(huge.starts_with("10000000000000000000060189493879638913238377742545"));
    }

    #[test]
    fn short_decimals_round_as_long_ones_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut digits = |most| -> String {
            (0..random.usize(1..=most))
                .map(|_| random.digit(10))
                .collect()
        };
        for _ in 0..5000 {
            let text = format!("{}.{}", digits(19), digits(18));
            assert_eq!(parse_short(text.as_bytes()), text.parse().ok(), "{text}");
        }
    }

    #[test]
    fn infinite_sums_are_refused() {
        assert_eq!(sum("1e4932", "1e4932"), None);
        assert_eq!(sum("Infinity", "-INF"), None);
    }

    #[test]
    fn refuses_what_redis_refuses() {
        let long = format!("1.{}", "0".repeat(MAX_TEXT_BYTES - 1));
        for text in [
            "", "-", ".", "1e", " 1", "1 ", "nan", "1e4933", "1e-4960", &long,
        ] {
            assert_eq!(LongDouble::parse(text.as_bytes()), None, "{text:?}");
        }
    }
}
