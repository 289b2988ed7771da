//! Runs the README's demonstration in one shell, as a reader would.

use holdfast_testkit::Folder;

use super::page::{bash, sections};

/// Where the page sleeps, this waits until the server has loaded. No server outlives the shell.
const PRELUDE: &str = r#"set -e
trap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT
redis-cli() { "$CLI" -e --no-raw "$@"; }
sleep() { for _ in {1..3000}; do cli DBSIZE &>/dev/null && return; command sleep 0.01; done; false; }
"#;

#[test]
fn the_demonstration_prints_what_its_comments_say() {
    let mut sections = sections("README.md").into_iter();
    let (_, blocks) = (sections.find(|(heading, _)| heading == "In one minute")).unwrap();
    let script = String::from_iter(blocks);
    let folder = Folder::new();
    let output = bash(&format!("{PRELUDE}{script}"))
        .env("TMPDIR", folder.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");

    let promised = script.lines().filter_map(|line| line.split_once("# => "));
    let promised = Vec::from_iter(promised.map(|(_, reply)| reply));
    let printed = String::from_utf8(output.stdout).unwrap();
    // What aoftool reports comes in between.
    let replies = printed
        .lines()
        .filter(|line| line.starts_with(['"', '(']) || *line == "OK");
    assert!(!promised.is_empty());
    assert_eq!(Vec::from_iter(replies), promised, "{printed}");
}
