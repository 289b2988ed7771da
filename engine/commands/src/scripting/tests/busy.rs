use std::time::Duration;

use holdfast_format::resp::ReplyBuffer;

use crate::harness::Harness;
use crate::{
    Args, Command, CommandError, CommandResult, Engine, Flags, Host, HostCall, HostCommand,
    NoServer, Origin, Session, Stage,
};

/// Has another client send `commands` at each poll, and has no room for a script's first write if `is_full`.
#[derive(Default)]
struct Server {
    commands: &'static [&'static str],
    replies: ReplyBuffer,
    is_full: bool,
    stages: Vec<Stage>,
}

impl Host for Server {
    fn admit(
        &mut self,
        _: &mut Engine,
        command: &Command,
        _: &[&[u8]],
        stage: Stage,
    ) -> CommandResult {
        self.stages.push(stage);
        let is_refused = self.is_full && command.flags.contains(Flags::WRITE);
        if is_refused {
            Err(CommandError::fixed("MISCONF full"))
        } else {
            Ok(())
        }
    }

    fn run(&mut self, _: HostCommand, _: HostCall<'_>, _: Args<'_>) -> CommandResult {
        Err(CommandError::SYNTAX)
    }

    fn poll_while_busy(&mut self, engine: &mut Engine) {
        self.replies.clear();
        for line in self.commands {
            let argv: Vec<_> = line.split(' ').map(str::as_bytes).collect();
            engine.execute(
                &mut Session::new(2, Origin::Client),
                &mut NoServer,
                &argv,
                &mut self.replies,
            );
        }
    }
}

impl Server {
    fn eval(&mut self, harness: &mut Harness, source: &str) -> String {
        let (
            Harness {
                engine, session, ..
            },
            mut reply,
        ) = (harness, ReplyBuffer::default());
        engine.limits.busy_reply_threshold = Duration::from_nanos(1);
        engine.execute(
            session,
            self,
            &[b"EVAL", source.as_bytes(), b"0"],
            &mut reply,
        );
        String::from_utf8_lossy(reply.as_bytes()).into()
    }
}

#[test]
fn no_script_outlives_a_kill() {
    let mut harness = Harness::new();
    let mut server = Server {
        commands: &["SCRIPT KILL"],
        ..Server::default()
    };
    for source in [
        "spin()",
        "while true do pcall(spin) end",
        "while true do xpcall(spin, spin) end",
        "xpcall(error, spin) spin()",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "coroutine.resume(coroutine.create(spin)) redis.call('set', 'a', 1)",
        "local function f(n) if n > 0 then for i = 1, 9 do pcall(coroutine.wrap(f), n - 1) end end end f(20)",
        "local s = ('a'):rep(99) s:find(('a*'):rep(30) .. 'b')",
        "local s = ('a'):rep(99) while true do pcall(s.match, s, ('.-'):rep(30) .. 'b') end",
        "for _ in ('a'):rep(99):gmatch(('a?'):rep(99) .. 'b') do end",
        "string.gsub(('('):rep(1e6), '%b()', '')",
        "string.gsub('a', 'a', spin)",
        "string.gsub('a', 'a', setmetatable({}, {__index = spin}))",
        "string.find(('a'):rep(1e6), '[' .. ('b'):rep(1e6) .. 'a]*c')",
    ] {
        let reply = server.eval(
            &mut harness,
            &format!("local function spin() while true do end end {source}"),
        );
        assert!(
            reply.starts_with("-ERR Script killed by user with SCRIPT KILL... script: "),
            "{source}: {reply}"
        );
    }
    harness.check("DBSIZE => 0\nSCRIPT KILL => NOTBUSY No scripts in execution right now.");
}

/// Each of these ends within one tick's instructions, so only its other work can get it stopped.
#[test]
fn a_few_costly_calls_are_noticed() {
    let mut server = Server {
        commands: &["SCRIPT KILL"],
        ..Server::default()
    };
    for source in [
        "local s = ('a'):rep(2^25) for i = 1, 900 do local _ = s < 'b' end",
        "local s = ('a'):rep(1e5) table.sort({s, s, s, s, s, s, s, s, s, s})",
        "table.sort(cjson.decode('[' .. ('1,'):rep(2e4) .. '1]'))",
        "table.insert({}, -1e5, 1)",
    ] {
        let reply = server.eval(&mut Harness::new(), source);
        assert!(reply.starts_with("-ERR Script killed"), "{source}: {reply}");
    }
}

#[test]
fn a_script_that_has_written_runs_on_and_is_logged_whole() {
    let mut harness = Harness::new();
    let mut server = Server {
        commands: &["GET a", "SCRIPT KILL", "MULTI"],
        ..Server::default()
    };
    let reply = server.eval(
        &mut harness,
        "redis.call('incr', 'a') for i = 1, 1e5 do end return redis.call('incr', 'a')",
    );
    assert_eq!(reply, ":2\r\n");
    let replies = String::from_utf8_lossy(server.replies.as_bytes()).into_owned();
    let codes: Vec<_> = replies
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert_eq!(codes, ["-BUSY", "-UNKILLABLE", "+OK"]);
    assert_eq!(harness.logged(), ["MULTI", "incr a", "incr a", "EXEC"]);
}

#[test]
fn the_host_admits_each_command_and_knows_of_earlier_writes() {
    let (mut harness, mut server) = (Harness::new(), Server::default());
    let source = "redis.call('get', 'a') redis.call('incr', 'a') redis.call('incr', 'a')";
    server.eval(&mut harness, source);
    let stages = [false, false, true].map(|has_written| Stage::Script {
        has_written,
        allows_oom: false,
    });
    assert_eq!(server.stages[1..], stages);
    server.is_full = true;
    assert!(
        server
            .eval(&mut harness, source)
            .starts_with("-MISCONF full")
    );
    harness.check(r#"GET a => "2""#);
}
