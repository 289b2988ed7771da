//! Runs commands in process, for the tests of each family.

use holdfast_format::resp::{Protocol, Reply, ReplyBuffer, parse_command, parse_reply};
use holdfast_format::words;
use holdfast_store::Store;

use crate::{Engine, NoServer, Origin, Outcome, Session};

/// The time at which a harness starts.
pub const START_MS: i64 = 1_700_000_000_000;

pub struct Harness {
    pub engine: Engine,
    pub session: Session,
    pub protocol: Protocol,
}

impl Harness {
    pub fn new() -> Self {
        let mut engine = Engine::new(Store::new(16));
        engine.store.set_now(START_MS);
        engine.effects.set_logged(true);
        Self {
            engine,
            session: Session::new(1, Origin::Client),
            protocol: Protocol::Resp2,
        }
    }

    pub fn advance(&mut self, ms: i64) {
        self.engine.store.set_now(self.engine.store.now_ms() + ms);
    }

    /// The reply, or `None` if the command blocked.
    pub fn call(&mut self, argv: &[&[u8]]) -> Option<Reply> {
        let mut buffer = ReplyBuffer::new(self.protocol);
        let outcome = (self.engine).execute(&mut self.session, &mut NoServer, argv, &mut buffer);
        let parsed = parse_reply(buffer.as_bytes()).unwrap();
        assert_eq!(parsed.as_ref().map_or(0, |(_, len)| *len), buffer.len());
        assert_eq!(parsed.is_none(), matches!(outcome, Outcome::Blocked(_)));
        parsed.map(|(reply, _)| reply)
    }

    /// Runs a line quoted as an inline command, and shows the reply: `OK`, `7`, `"text"`, `nil`,
    /// `[1, "a"]`, `{"field": "value"}`, an error's text, or `blocked`.
    pub fn run(&mut self, line: &str) -> String {
        let words = words::split(line.as_bytes()).unwrap();
        let argv: Vec<_> = words.iter().map(Vec::as_slice).collect();
        self.call(&argv).as_ref().map_or("blocked".into(), show)
    }

    /// Runs each line of `script`. A line `COMMAND => reply` must give that reply, and any other
    /// must not fail.
    #[track_caller]
    pub fn check(&mut self, script: &str) {
        for line in script
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
        {
            let errors = self.engine.stats.error_replies;
            match line.split_once(" => ") {
                Some((command, expected)) => assert_eq!(self.run(command), expected, "{command}"),
                None => {
                    let reply = self.run(line);
                    assert_eq!(self.engine.stats.error_replies, errors, "{line}: {reply}");
                }
            }
        }
    }

    /// The commands logged since the last call, without the opening `select 0`.
    pub fn logged(&mut self) -> Vec<String> {
        let mut rest = self.engine.effects.pending();
        let mut lines = Vec::new();
        while !rest.is_empty() {
            let mut argv = Vec::new();
            rest = &rest[parse_command(rest, &mut argv).unwrap().unwrap()..];
            let quoted: Vec<_> = argv.into_iter().map(words::quote).collect();
            lines.push(quoted.join(" "));
        }
        self.engine.effects.clear();
        self.engine.effects.restate_database();
        let opening = lines.first().is_some_and(|line| line == "select 0");
        lines.split_off(usize::from(opening))
    }
}

fn show(reply: &Reply) -> String {
    match reply {
        Reply::Simple(text) | Reply::Error(text) => text.clone(),
        Reply::BigNumber(text) | Reply::Verbatim(text) => text.clone(),
        Reply::Int(value) => value.to_string(),
        Reply::Double(value) => format!("{value:?}"),
        Reply::Boolean(value) => value.to_string(),
        Reply::Bulk(bytes) => format!("\"{}\"", bytes.escape_ascii()),
        Reply::Null => "nil".into(),
        Reply::NullArray => "nil[]".into(),
        Reply::Array(items) | Reply::Set(items) | Reply::Push(items) => {
            format!(
                "[{}]",
                items.iter().map(show).collect::<Vec<_>>().join(", ")
            )
        }
        Reply::Map(pairs) => {
            let pairs = pairs
                .iter()
                .map(|(k, v)| format!("{}: {}", show(k), show(v)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
    }
}
