//! Times as users type and read them.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime};

/// A Unix time from here on is in milliseconds: 1973 in those, and the year 5138 in seconds.
const FIRST_MILLISECONDS: i64 = 100_000_000_000;

pub fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}

/// Unix milliseconds in RFC 3339, or as they are if no calendar reaches that far.
pub fn time_text(unix_ms: i64) -> String {
    Timestamp::from_millisecond(unix_ms)
        .map_or_else(|_| unix_ms.to_string(), |time| format!("{time:.3}"))
}

/// Unix milliseconds from RFC 3339, a local date and time, a Unix time, `now` or `10m ago`.
pub fn parse_time(text: &str) -> Result<i64, String> {
    time_from(text, &ZonedDateTime::now())
}

/// Milliseconds from `90s`, `-2h` or `1 day 30 min`.
pub(crate) fn parse_duration(text: &str) -> Option<i64> {
    let span: Span = text.to_ascii_lowercase().parse().ok()?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    duration.as_millis().try_into().ok()
}

fn time_from(text: &str, now: &ZonedDateTime) -> Result<i64, String> {
    let text = text.trim().to_ascii_uppercase();
    let now_ms = now.timestamp().as_millisecond();
    if text == "NOW" {
        return Ok(now_ms);
    }
    if let Ok(number @ FIRST_MILLISECONDS..) = text.parse() {
        return Ok(number);
    }
    if let Ok(seconds) = text.parse::<f64>()
        && (0.0..FIRST_MILLISECONDS as f64).contains(&seconds)
    {
        return Ok((seconds * 1000.0).round() as i64);
    }
    if let Some(age) = (text.strip_suffix("AGO")).and_then(|age| parse_duration(age.trim_end())) {
        return Ok(now_ms - age);
    }
    let text = text.replace('/', "-");
    let with_offset = match text.strip_suffix("UTC") {
        Some(time) => format!("{}Z", time.trim_end()),
        None => text.replace(" +", "+").replace(" -", "-"),
    };
    if let Ok(time) = with_offset.parse::<Timestamp>() {
        return Ok(time.as_millisecond());
    }
    let local = text.parse().map_err(|_| {
        "expected a time such as 2027-01-02T15:04:05Z, \"2027-01-02 15:04\", 1798902245 or \"10m ago\""
    })?;
    in_zone(local, now.time_zone())
}

fn in_zone(local: DateTime, zone: &TimeZone) -> Result<i64, String> {
    let time = zone.to_ambiguous_timestamp(local).unambiguous();
    time.map(|time| time.as_millisecond()).map_err(|_| {
        "the clocks changed then, so it names no single moment: add an offset, such as +01:00"
            .into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now: Timestamp = "2027-01-02T12:00:00Z".parse().unwrap();
        time_from(text, &ZonedDateTime::new(now, zone)).map(time_text)
    }

    #[test]
    fn every_spelling_of_a_moment_agrees() {
        for text in [
            "2027-01-02T11:50:00Z",
            "2027-01-02t13:50:00+02:00",
            "2027-01-02 06:50:00 -0500",
            "2027-01-02 11:50:00 UTC",
            " 2027-01-02 12:50 ",
            "2027/01/02 12:50:00.000",
            "1798890600",
            "1798890600.000",
            "1798890600000",
            "10m ago",
            "10 Minutes Ago",
            "9m 60s ago",
        ] {
            assert_eq!(read(text).unwrap(), "2027-01-02T11:50:00.000Z", "{text}");
        }
        assert_eq!(read("2027-01-01").unwrap(), "2026-12-31T23:00:00.000Z");
    }

    #[test]
    fn what_names_no_single_moment_is_refused() {
        for text in ["", "10m", "-5", "nan", "01/02/2027", "2027-02-30", "12:50"] {
            assert!(read(text).unwrap_err().starts_with("expected"), "{text}");
        }
        assert!(read("2026-10-25 02:30").unwrap_err().contains("offset"));
    }
}
