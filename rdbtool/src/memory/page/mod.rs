//! The report as one HTML file that needs no network.
//!
//! Users' text enters it only as JSON that cannot close its element, and the script shows it only
//! as text. Behind that, the page's policy lets nothing run or load but its own script and style.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use holdfast_toolkit::serde_json;
use sha2::{Digest, Sha256};

use super::findings::Findings;

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(include_str!("treemap.js"), include_str!("page.js"));

/// With the bounds on the tree of prefixes, these bound the page.
const MOST_KEYS: usize = 1000;
const LONGEST_KEY_CHARACTERS: usize = 200;

pub fn write(mut findings: Findings, out: &mut dyn Write) -> io::Result<()> {
    findings.largest.truncate(MOST_KEYS);
    for large in &mut findings.largest {
        if let Some((end, _)) = large.key.char_indices().nth(LONGEST_KEY_CHARACTERS) {
            large.key.replace_range(end.., "…");
        }
    }
    let hash = |source: &str| BASE64_STANDARD.encode(Sha256::digest(source));
    let page = TEMPLATE
        .replace("{{style-hash}}", &hash(STYLE))
        .replace("{{script-hash}}", &hash(SCRIPT))
        .replace("{{style}}", STYLE)
        .replace("{{script}}", SCRIPT)
        // Last, so that nothing in it is taken for a placeholder.
        .replace(
            "{{findings}}",
            &serde_json::to_string(&findings)?.replace('<', "\\u003c"),
        );
    out.write_all(page.as_bytes())
}
