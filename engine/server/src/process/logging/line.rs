//! A line of the log, in the forms that readers of Redis's and Valkey's logs parse.

use jiff::ZonedDateTime;
use tracing::Level;

use crate::config::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Legacy,
    Logfmt,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    Legacy,
    Iso8601,
    Milliseconds,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Style {
    format: Format,
    time_format: TimeFormat,
    is_replica: bool,
}

impl Style {
    #[inline]
    pub fn of(config: &Config) -> Self {
        Self {
            format: config.log_format,
            time_format: config.log_time_format,
            is_replica: config.primary.is_some(),
        }
    }

    /// `message` must be [`printable`].
    pub fn line(self, pid: u32, now: &ZonedDateTime, level: Level, message: &str) -> String {
        let time = match self.time_format {
            TimeFormat::Legacy => now.strftime("%d %b %Y %H:%M:%S%.3f").to_string(),
            TimeFormat::Iso8601 => now.strftime("%Y-%m-%dT%H:%M:%S%.3f%:z").to_string(),
            TimeFormat::Milliseconds => now.timestamp().as_millisecond().to_string(),
        };
        let (level, mark) = match level {
            Level::TRACE => ("debug", '.'),
            Level::DEBUG => ("verbose", '-'),
            Level::INFO => ("notice", '*'),
            _ => ("warning", '#'),
        };
        let (role, letter) = match self.is_replica {
            true => ("replica", 'S'),
            false => ("primary", 'M'),
        };
        let quoted = || serde_json::Value::from(message);
        match self.format {
            Format::Legacy => format!("{pid}:{letter} {time} {mark} {message}\n"),
            Format::Logfmt => format!(
                "pid={pid} role={role} timestamp=\"{time}\" level={level} message={}\n",
                quoted()
            ),
            Format::Json => format!(
                "{{\"pid\":{pid},\"role\":\"{role}\",\"timestamp\":\"{time}\",\
                 \"level\":\"{level}\",\"message\":{}}}\n",
                quoted()
            ),
        }
    }
}

/// Spells out whatever could end a line, steer a terminal or reverse the text around it.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_is_spelled_as_valkey_spells_it() {
        let now = "2027-01-04T20:59:46.100+01:00[+01:00]".parse().unwrap();
        let line = |format, time_format, is_replica| {
            let style = Style {
                format,
                time_format,
                is_replica,
            };
            style.line(7, &now, Level::INFO, &printable("é \"a\"\n\u{9b}"))
        };
        assert_eq!(
            line(Format::Legacy, TimeFormat::Legacy, false),
            "7:M 04 Jan 2027 20:59:46.100 * é \"a\"\\n\\u{9b}\n"
        );
        assert_eq!(
            line(Format::Logfmt, TimeFormat::Milliseconds, true).trim_end(),
            r#"pid=7 role=replica timestamp="1799092786100" level=notice message="é \"a\"\\n\\u{9b}""#
        );
        assert_eq!(
            line(Format::Json, TimeFormat::Iso8601, false).trim_end(),
            r#"{"pid":7,"role":"primary","timestamp":"2027-01-04T20:59:46.100+01:00","level":"notice","message":"é \"a\"\\n\\u{9b}"}"#
        );
    }
}
