//! `redis.call` and its kin: a script's way to the command table.

use holdfast_format::number::FloatText;
use smallvec::SmallVec;

use super::api::{push_error, throw};
use super::fault::{Fault, LuaResult};
use super::from_reply;
use super::header::ScriptFlags;
use super::number::push_general;
use super::run::{Run, Script};
use super::vm::{Stack, Value};
use crate::{Command, CommandError, CommandResult, Flags, Stage, table};

/// A command can take any time, so the clock is also read after this many.
const COMMANDS_A_TICK: u32 = 16;

const NO_COMMAND: CommandError =
    CommandError::fixed("ERR Please specify at least one argument for this redis lib call");
const BAD_ARGUMENT: CommandError =
    CommandError::fixed("ERR Lua redis lib command arguments must be strings or integers");
const UNKNOWN: CommandError = CommandError::fixed("ERR Unknown Redis command called from script");
const BAD_ARITY: CommandError =
    CommandError::fixed("ERR Wrong number of args calling Redis command from script");
const NOT_ALLOWED: CommandError =
    CommandError::fixed("ERR This Redis command is not allowed from script");
const READ_ONLY: CommandError =
    CommandError::fixed("ERR Write commands are not allowed from read-only scripts.");

/// Servers that logged whole scripts sorted these replies, so that a replay would see the same.
const SORTED_IN_OLD_LOGS: &[&str] = &[
    "hkeys", "hvals", "keys", "sdiff", "sinter", "smembers", "sunion",
];

/// `redis.call(command, ...)`
pub fn call(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    match dispatch(stack, run)? {
        Ok(()) => Ok(1),
        Err(error) => Err(throw(stack, error.text())),
    }
}

/// `redis.pcall(command, ...)`
pub fn protected_call(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    if let Err(error) = dispatch(stack, run)? {
        push_error(stack, error.text().as_bytes())?;
    }
    Ok(1)
}

/// `redis.acl_check_cmd(command, ...)`
pub fn check_permission(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<usize> {
    const INVALID: CommandError =
        CommandError::fixed("ERR Invalid command passed to redis.acl_check_cmd()");
    let script = run.script()?;
    let permitted = with_words(stack, false, |argv| match script.find(argv) {
        Ok(command) => Ok(script.context.host.permits(command, argv)),
        Err(error) if error == BAD_ARITY => Ok(false),
        Err(_) => Err(INVALID),
    });
    let permitted = permitted.map_err(|error| throw(stack, error.text()))?;
    stack.give(Value::Bool(permitted))
}

/// Runs the command in the arguments, and pushes its reply unless that is an error.
#[inline]
fn dispatch(stack: &mut Stack<'_>, run: &mut Run<'_, '_>) -> LuaResult<CommandResult> {
    let commands_run = &mut run.script()?.commands_run;
    *commands_run = commands_run.wrapping_add(1);
    if commands_run.is_multiple_of(COMMANDS_A_TICK) {
        run.checkpoint(stack)?;
    }
    let script = run.script()?;
    let replayed = script.is_replayed();
    // The end of the client's own buffer holds the reply for a moment.
    let start = script.context.reply.len();
    let ran = with_words(stack, replayed, |argv| script.run_command(argv));
    let reply = &mut *script.context.reply;
    let mut encoded = &reply.as_bytes()[start..];
    let pushed = match &ran {
        Ok(command)
            if replayed
                && encoded.starts_with(b"*")
                && SORTED_IN_OLD_LOGS.contains(&command.name) =>
        {
            from_reply::push_sorted(stack, encoded).map(drop)
        }
        Ok(_) => from_reply::push(stack, &mut encoded).map(drop),
        Err(_) => Ok(()),
    };
    reply.truncate(start);
    pushed?;
    if replayed && ran.as_ref().err() == Some(&UNKNOWN) {
        // The server that wrote the log may have known it, so the script must not carry on.
        let name = stack.text_argument(1)?;
        run.stop(
            stack,
            format!(
                "ERR unknown command '{}' in a logged script;",
                crate::echo(&name)
            ),
        );
        return Err(Fault::bare(UNKNOWN.text()));
    }
    Ok(ran.map(drop))
}

/// Lends the arguments as a command's words. Old servers gave a number 17 digits.
#[inline]
fn with_words<T>(
    stack: &Stack<'_>,
    as_in_old_logs: bool,
    consume: impl FnOnce(&[&[u8]]) -> CommandResult<T>,
) -> CommandResult<T> {
    let mut numbers = SmallVec::<[(usize, FloatText); 4]>::new();
    let mut old_numbers = Vec::new();
    let mut argv = SmallVec::<[&[u8]; 16]>::with_capacity(stack.argument_count());
    for index in 0..stack.argument_count() {
        argv.push(match stack.argument(index + 1) {
            Value::Text(text) => text,
            Value::Number(number) if as_in_old_logs || number.is_nan() => {
                let mut text = Vec::new();
                push_general(&mut text, number, 17);
                old_numbers.push((index, text));
                &[]
            }
            Value::Number(number) => {
                // Adding zero drops the sign of a negative zero.
                numbers.push((index, FloatText::new(number + 0.0)));
                &[]
            }
            _ => return Err(BAD_ARGUMENT),
        });
    }
    numbers
        .iter()
        .for_each(|(index, text)| argv[*index] = text.as_bytes());
    old_numbers
        .iter()
        .for_each(|(index, text)| argv[*index] = text);
    if argv.is_empty() {
        Err(NO_COMMAND)
    } else {
        consume(&argv)
    }
}

impl Script<'_, '_> {
    #[inline]
    fn find(&self, argv: &[&[u8]]) -> CommandResult<&'static Command> {
        let found = self.context.engine.renames.lookup(argv[0]);
        let mut command = found
            .or_else(|| table::lookup(argv[0]).filter(|_| self.is_replayed()))
            .ok_or(UNKNOWN)?;
        if let Some(name) = argv.get(1).filter(|_| !command.children.is_empty()) {
            command = command.subcommand(name).ok_or(UNKNOWN)?;
        }
        if command.accepts(argv.len()) {
            Ok(command)
        } else {
            Err(BAD_ARITY)
        }
    }

    #[inline]
    fn run_command(&mut self, argv: &[&[u8]]) -> CommandResult<&'static Command> {
        let command = self.find(argv).inspect_err(|error| {
            let engine = &mut *self.context.engine;
            engine.stats.rejected(engine.renames.named_by(argv), error);
        })?;
        if let Err(error) = self.admit(command, argv) {
            self.context.engine.stats.rejected(Some(command), &error);
            return Err(error);
        }
        self.has_written |= command.flags.contains(Flags::WRITE);
        self.context.reply.set_protocol(self.protocol);
        self.context.run(command, argv).map(|()| command)
    }

    #[inline]
    fn admit(&mut self, command: &'static Command, argv: &[&[u8]]) -> CommandResult {
        if command.flags.contains(Flags::NOSCRIPT) {
            return Err(NOT_ALLOWED);
        }
        if self.read_only && command.may_replicate() {
            return Err(READ_ONLY);
        }
        let stage = Stage::Script {
            has_written: self.has_written,
            allows_oom: self
                .request
                .flags
                .is_some_and(|flags| flags.contains(ScriptFlags::ALLOW_OOM)),
        };
        self.context
            .host
            .admit(self.context.engine, command, argv, stage)
    }
}
