//! The commands on a page of the docs, and a shell to run them in.

use std::collections::VecDeque;
use std::process::Command;
use std::{env, fs};

use holdfast_testkit::{Product, project_root};

/// Each heading that has commands under it, with its blocks.
pub fn sections(page: &str) -> Vec<(String, VecDeque<String>)> {
    let page = fs::read_to_string(project_root().join(page)).unwrap();
    let section = |text: &str| {
        let commands = |block: &str| block.strip_prefix("sh\n").expect(block).to_owned();
        let blocks: VecDeque<_> = text.split("```").skip(1).step_by(2).map(commands).collect();
        (!blocks.is_empty()).then(|| (text.lines().next().unwrap().to_owned(), blocks))
    };
    page.split("\n## ").filter_map(section).collect()
}

/// Has our programs on its path, and Redis's client in `$CLI`.
pub fn bash(script: &str) -> Command {
    let tool = Product::Holdfast.program("aoftool");
    let (ours, path) = (tool.parent().unwrap().display(), env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    bash.args(["-uo", "pipefail", "-c", script])
        .env("PATH", format!("{ours}:{path}"))
        .env("CLI", Product::Redis72.program("redis-cli"));
    bash
}
