//! One run of Lua code: what natives may reach while it lasts, and when it must stop.

use std::time::Instant;

use holdfast_format::resp::Protocol;

use super::busy::Busy;
use super::fault::{Fault, LuaResult};
use super::functions::Registration;
use super::header::ScriptFlags;
use super::vm::{INSTRUCTIONS_A_TICK, Slot, Stack, Value};
use super::{Kind, sandbox, to_reply};
use crate::{CommandError, CommandResult, Context, Origin};

/// A chunk's name, and a line in it.
type Place = (String, u32);

pub struct Run<'a, 'c> {
    pub job: Job<'a, 'c>,
    /// Why the run must end. Once set, no further command runs.
    stopped: Option<String>,
    /// Where it failed.
    place: Option<Place>,
    /// Where a native is raising again the error that arose at `place`.
    relayed_at: Option<Place>,
    /// What natives have spent since they last asked whether to stop.
    steps: usize,
}

pub enum Job<'a, 'c> {
    /// Our own code, which builds the sandbox.
    Setup,
    /// The body of a function library.
    Register(&'a mut Registration),
    Script(Script<'a, 'c>),
}

/// What a client asked to run.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kind: Kind,
    /// The table's name for the command.
    pub command: &'static str,
    /// Every word after the command's name.
    pub words: &'a [&'a [u8]],
    /// The script's digest, or the function's name.
    pub name: &'a [u8],
    /// `None` for a script with no `#!` line.
    pub flags: Option<ScriptFlags>,
}

pub struct Script<'a, 'c> {
    pub context: &'a mut Context<'c>,
    pub request: Request<'a>,
    pub read_only: bool,
    /// The protocol in which the script sees replies.
    pub protocol: Protocol,
    pub has_written: bool,
    pub commands_run: u32,
    started: Instant,
}

impl<'a, 'c> Run<'a, 'c> {
    pub fn new(job: Job<'a, 'c>) -> Self {
        Self {
            job,
            stopped: None,
            place: None,
            relayed_at: None,
            steps: 0,
        }
    }

    #[inline]
    pub fn script(&mut self) -> LuaResult<&mut Script<'a, 'c>> {
        match (&mut self.job, &self.stopped) {
            (Job::Script(script), None) => Ok(script),
            _ => Err(Fault::bare(
                "this can only be called while a script is running",
            )),
        }
    }

    /// Called at intervals. Lets the server answer others if the script has run for too long.
    pub fn must_stop(&mut self, stack: &Stack<'_>, instructions: usize) -> bool {
        if self.stopped.is_none() {
            let reason = match &mut self.job {
                Job::Setup => None,
                Job::Register(registration) => registration.spend(instructions),
                Job::Script(script) => script.attend_to_others(),
            };
            if let Some(reason) = reason {
                self.stop(stack, reason.into());
            }
        }
        self.stopped.is_some()
    }

    /// `must_stop`, for a native.
    pub fn checkpoint(&mut self, stack: &Stack<'_>) -> LuaResult {
        self.spend(stack, INSTRUCTIONS_A_TICK)
    }

    /// Counts a native's work as so many instructions, and fails if the run must stop.
    #[inline(always)]
    pub fn spend(&mut self, stack: &Stack<'_>, steps: usize) -> LuaResult {
        self.steps += steps;
        match self.steps < INSTRUCTIONS_A_TICK {
            true => Ok(()),
            false => self.settle(stack),
        }
    }

    #[cold]
    fn settle(&mut self, stack: &Stack<'_>) -> LuaResult {
        match self.must_stop(stack, self.steps) {
            true => Err(Fault::bare("the script was stopped")),
            false => {
                self.steps = 0;
                Ok(())
            }
        }
    }

    /// Makes the run fail with `reason`, whatever it catches.
    pub fn stop(&mut self, stack: &Stack<'_>, reason: String) {
        self.note_place(stack);
        self.stopped.get_or_insert(reason);
    }

    pub fn note_place(&mut self, stack: &Stack<'_>) {
        if self.stopped.is_none() {
            let place = place_in_script(stack);
            if self.relayed_at.take().is_none_or(|at| Some(at) != place) {
                self.place = place;
            }
        }
    }

    /// `Stack::call`, for a native that will raise any error again. The error keeps its first
    /// place. Just below the function must be `sandbox::NOTE_PLACE`.
    #[inline]
    pub fn call_back(&mut self, stack: &mut Stack<'_>, arguments: usize) -> LuaResult<Slot> {
        let handler = stack.top() - arguments - 1;
        (stack.call_handled(self, arguments, handler))
            .inspect_err(|_| self.relayed_at = place_in_script(stack))
    }

    /// Calls the function below `arguments` on the stack. An error's text starts with its code.
    #[inline]
    pub fn call(&mut self, stack: &mut Stack<'_>, arguments: usize) -> Result<Slot, String> {
        let outcome = stack.call(self, arguments);
        match self.stopped.take() {
            Some(reason) => Err(reason),
            None => outcome.map_err(|fault| error_text(stack, fault)),
        }
    }
}

fn place_in_script(stack: &Stack<'_>) -> Option<Place> {
    let mut places = (0..8).filter_map(|level| stack.frame(level)?.place);
    places.find(|(chunk, _)| chunk != sandbox::CHUNK)
}

/// The reply for a fault, without its leading `-`.
#[cold]
pub fn error_text(stack: &mut Stack<'_>, fault: Fault) -> String {
    if fault != Fault::Thrown || stack.get(stack.top()) != Value::Table {
        return format!("ERR {}", fault.describe(stack));
    }
    let text = stack
        .push_field(stack.top(), "err")
        .ok()
        .and_then(|slot| stack.get(slot).to_text());
    text.map_or("ERR unknown error".into(), |text| {
        String::from_utf8_lossy(&text).into()
    })
}

impl Script<'_, '_> {
    /// Whether this is a whole script in an old server's log, which must do what it did there.
    #[inline]
    pub fn is_replayed(&self) -> bool {
        self.context.session.origin == Origin::Log
    }

    /// Gives the reason to stop, if there is one.
    fn attend_to_others(&mut self) -> Option<&'static str> {
        let replayed = self.is_replayed();
        let Context { engine, host, .. } = self.context;
        let threshold = engine.limits.busy_reply_threshold;
        if replayed || threshold.is_zero() || self.started.elapsed() < threshold {
            return None;
        }
        let busy =
            (engine.scripting.busy).get_or_insert_with(|| Busy::new(&self.request, self.started));
        busy.has_written = self.has_written;
        if busy.is_poll_due() {
            // What the script has seen must hold back its own reply, and nobody else's.
            engine.store.take_observed();
            host.poll_while_busy(engine);
            engine.store.observe_everything();
        }
        let killed = engine
            .scripting
            .busy
            .as_ref()
            .is_some_and(|busy| busy.is_killed);
        killed.then_some("ERR Script killed by user with SCRIPT KILL...")
    }
}

/// Runs a script or a function, and replies with its result. `prepare` pushes it with its
/// arguments, and says how many those are.
#[inline]
pub fn execute(
    context: &mut Context<'_>,
    stack: &mut Stack<'_>,
    request: Request<'_>,
    prepare: impl FnOnce(&mut Stack<'_>) -> LuaResult<usize>,
) -> CommandResult {
    let declared_read_only = request
        .flags
        .map(|flags| flags.contains(ScriptFlags::NO_WRITES));
    let called_read_only = request.command.ends_with("_ro");
    if called_read_only && declared_read_only == Some(false) {
        return Err(CommandError::fixed(
            "ERR Can not execute a script with write flag using *_ro command.",
        ));
    }
    let needs_no_room = ScriptFlags::NO_WRITES | ScriptFlags::ALLOW_OOM;
    if (request.flags).is_some_and(|flags| !flags.intersects(needs_no_room)) {
        context.host.admit_growth()?;
    }
    let arguments = prepare(stack).map_err(|fault| CommandError::new(error_text(stack, fault)))?;

    let (db, nested, client_protocol) =
        (context.session.db, context.nested, context.reply.protocol());
    context.nested = true;
    let mut run = Run::new(Job::Script(Script {
        context,
        request,
        read_only: called_read_only || declared_read_only == Some(true),
        protocol: Protocol::Resp2,
        has_written: false,
        commands_run: 0,
        started: Instant::now(),
    }));
    let outcome = run.call(stack, arguments);
    let protocol = run
        .script()
        .map_or(Protocol::Resp2, |script| script.protocol);
    let place = run.place;
    (context.session.db, context.nested) = (db, nested);
    context.reply.set_protocol(client_protocol);
    if let Some(busy) = context.engine.scripting.busy.take() {
        busy.finish();
    }

    match (outcome, place) {
        // A script that chose to return an error has still run as it once did.
        (Ok(_), _) if context.session.origin == Origin::Log => {
            context.reply.null();
            Ok(())
        }
        (Ok(result), _) => to_reply::write(stack, result, protocol, context.reply),
        (Err(text), None) => Err(CommandError::new(text)),
        (Err(text), Some((chunk, line))) => {
            let name = request.name.escape_ascii();
            Err(CommandError::new(format!(
                "{text} script: {name}, on @{chunk}:{line}."
            )))
        }
    }
}
