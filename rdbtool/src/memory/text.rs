//! The report for a terminal. Names come last on a line, so that they shift no column.

use holdfast_format::rdb::Kind;
use holdfast_toolkit::{counted, size_text};

use super::findings::{Findings, Prefix, Share};

/// Prefixes under one part in this many of the total are summed into one line.
const SMALLEST_SHOWN: u64 = 200;
const BAR_WIDTH: u64 = 20;

struct Page {
    lines: Vec<String>,
    total_bytes: u64,
}

impl Page {
    fn columns(&mut self, [bytes, share, count, rest]: [&str; 4]) {
        let line = format!("{bytes:>11} {share:>6} {count:>10}  {rest}");
        self.lines.push(line.trim_end_matches(' ').to_owned());
    }

    fn heading(&mut self, count: &str, rest: &str) {
        self.lines.push(String::new());
        self.columns(["memory", "share", count, rest]);
    }

    fn row(&mut self, bytes: u64, count: impl ToString, rest: &str) {
        let share = format!("{:.1}%", 100.0 * bytes as f64 / self.total_bytes as f64);
        self.columns([&size_text(bytes), &share, &count.to_string(), rest]);
    }

    fn shares(&mut self, title: &str, shares: &[Share]) {
        self.heading("keys", title);
        for share in shares.iter().filter(|share| share.keys > 0) {
            let bar = "#".repeat((share.bytes * BAR_WIDTH).div_ceil(self.total_bytes) as usize);
            self.row(
                share.bytes,
                share.keys,
                &format!("{:<10}  {bar}", share.name),
            );
        }
    }

    fn children(&mut self, parent: &Prefix, path: &str, indent: &str) {
        let least = self.total_bytes / SMALLEST_SHOWN;
        let (mut keys, mut bytes) = (parent.keys, parent.bytes);
        for child in parent
            .children
            .iter()
            .take_while(|child| child.bytes >= least)
        {
            let path = format!("{path}{}", child.name);
            self.row(child.bytes, child.keys, &format!("{indent}{path}"));
            self.children(child, &path, &format!("{indent}  "));
            (keys, bytes) = (keys - child.keys, bytes - child.bytes);
        }
        if keys > 0 && (keys < parent.keys || indent.is_empty()) {
            self.row(bytes, keys, &format!("{indent}(the rest)"));
        }
    }
}

pub fn lines(findings: &Findings) -> Vec<String> {
    let mut lines = vec![format!(
        "{}: {} would take about {} in Holdfast",
        findings.file,
        counted(findings.keys, "key"),
        size_text(findings.bytes)
    )];
    if findings.keys == 0 {
        return lines;
    }
    if findings.expired_bytes > 0 {
        let expired = size_text(findings.expired_bytes);
        lines.push(format!(
            "  {expired} of that has expired, and would not be loaded"
        ));
    }
    let foreign = [Kind::Array, Kind::Module].map(Kind::name);
    if (findings.types.iter()).any(|share| foreign.contains(&share.name)) {
        lines.push("  arrays and modules' values, which it cannot hold, count as stored".into());
    }
    let mut page = Page {
        lines,
        total_bytes: findings.bytes,
    };
    page.heading("keys", "prefix");
    page.children(&findings.prefixes, "", "");
    page.shares("type", &findings.types);
    page.shares("expires", &findings.expiry);
    if !findings.largest.is_empty() {
        page.heading("length", "db  type    largest keys");
    }
    for key in &findings.largest {
        let length = key.length.map_or("-".into(), |length| length.to_string());
        page.row(
            key.bytes,
            length,
            &format!("{:<3} {:<7} {}", key.db, key.kind, key.key),
        );
    }
    page.lines
}
