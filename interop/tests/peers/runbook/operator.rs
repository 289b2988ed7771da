//! Follows one section of the runbook, a block of commands at a time.

use std::collections::VecDeque;
use std::fs;

use holdfast_testkit::{Client, Folder, Launch, Product, Server};

use super::RUNBOOK;
use super::page::{bash, sections};

/// Works in a folder whose `data` is the server's, and must get through all its blocks.
pub struct Operator {
    blocks: VecDeque<String>,
    variables: Vec<(&'static str, String)>,
    /// Every server gets this one's port, which is the only one that `redis-cli` is given.
    launch: Launch,
    pub server: Server,
}

impl Operator {
    pub fn new(heading: &str) -> Self {
        let folder = Folder::new();
        fs::create_dir(folder.join("data")).unwrap();
        Self::in_folder(heading, &folder)
    }

    pub fn in_folder(heading: &str, folder: &Folder) -> Self {
        let section = sections(RUNBOOK)
            .into_iter()
            .find(|(name, _)| name == heading);
        let launch = Product::Holdfast.launch().in_folder(folder);
        Self {
            blocks: section.expect(heading).1,
            variables: Vec::new(),
            server: launch.clone().set("dir", "data").start(),
            launch,
        }
    }

    pub fn folder(&self) -> &Folder {
        self.launch.folder()
    }

    pub fn client(&self) -> Client {
        self.server.client()
    }

    /// Runs commands that semicolons divide.
    pub fn write(&self, commands: &str) {
        let mut client = self.client();
        for command in commands.split("; ") {
            match command {
                "BGREWRITEAOF" => client.rewrite_aof(),
                command => drop(client.run_ok(command)),
            }
        }
    }

    #[track_caller]
    pub fn is_refused(&self, cause: &str) {
        let refusal = self.launch.clone().set("dir", "data").refusal().output;
        assert!(refusal.contains(cause), "{refusal}");
    }

    pub fn set(&mut self, name: &'static str, value: impl ToString) {
        self.variables.push((name, value.to_string()));
    }

    /// Runs the next block, and gives the standard output of each of its lines.
    #[track_caller]
    pub fn follow(&mut self) -> Vec<String> {
        let block = self.blocks.pop_front().expect("another block");
        let mut outputs = Vec::new();
        for line in block.lines() {
            outputs.push(match line.strip_prefix("holdfast ") {
                Some(arguments) => self.start(arguments),
                None => self.shell(line),
            });
            if line.starts_with("redis-cli SHUTDOWN") {
                assert!(self.server.wait().status.success());
            }
        }
        outputs
    }

    /// The harness owns the process, so the shell only expands the words.
    #[track_caller]
    fn start(&mut self, arguments: &str) -> String {
        let words = self.shell(&format!("printf '%s\\n' {arguments}"));
        self.server.wait();
        self.server = words.lines().fold(self.launch.clone(), Launch::arg).start();
        self.server.log()
    }

    #[track_caller]
    fn shell(&self, line: &str) -> String {
        let cli = r#"redis-cli() { "$CLI" -e -h 127.0.0.1 -p "$PORT" "$@"; }"#;
        let output = bash(&format!("{cli}\n{line}"))
            .env("PORT", self.server.port().to_string())
            .envs(self.variables.iter().cloned())
            .current_dir(self.folder().path())
            .output()
            .unwrap();
        let status = line.split_once("# exits with ");
        let status = status.map_or(0, |(_, status)| status.parse().unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}\n{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        let left = &self.blocks;
        assert!(
            left.is_empty() || std::thread::panicking(),
            "not run: {left:?}"
        );
    }
}
