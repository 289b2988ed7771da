//! Lua scripts and function libraries.
//!
//! A script's commands go through the same table, admission and handlers as a client's, nested in
//! one top-level command. So the log gets their effects as one transaction, and never the script.

mod api;
mod busy;
mod cache;
mod call;
mod eval;
mod fault;
mod from_reply;
mod functions;
mod header;
mod libraries;
mod number;
mod run;
mod sandbox;
mod sort;
#[cfg(test)]
mod tests;
mod to_reply;
mod vm;

use holdfast_format::number::parse_i64;
use sha1::{Digest as _, Sha1};

use crate::spec::ControlHandler;
use crate::{
    Access, Args, Categories, CommandError, CommandResult, Flags, HostCommand, KeySpec, Spec,
};
pub use functions::LibraryLoader;
pub use header::of_library as library_header;
pub(crate) use vm::MAX_MEMORY_BYTES;

const fn spec(name: &'static str, arity: i32, handler: ControlHandler) -> Spec {
    Spec::control(name, arity, handler)
        .with(Flags::NOSCRIPT)
        .acl(Categories::SCRIPTING)
}

const fn runner(name: &'static str, handler: ControlHandler) -> Spec {
    const FLAGS: Flags = Flags::STALE
        .union(Flags::SKIP_MONITOR)
        .union(Flags::NO_MANDATORY_KEYS);
    const KEYS: &[KeySpec] = &[KeySpec::counted(2, Access::READ_EDIT)];
    spec(name, -3, handler).with(FLAGS).keys(KEYS)
}

const fn reader(name: &'static str, handler: ControlHandler) -> Spec {
    const KEYS: &[KeySpec] = &[KeySpec::counted(2, Access::READ)];
    runner(name, handler).read().keys(KEYS)
}

const fn help(name: &'static str, parent: &'static str) -> Spec {
    Spec::host(name, 2, HostCommand::Help(parent))
        .anytime()
        .acl(Categories::SCRIPTING)
}

pub(crate) const COMMANDS: &[Spec] = &[
    runner("eval", |context, args| {
        eval::by_source(context, args, "eval")
    }),
    reader("eval_ro", |context, args| {
        eval::by_source(context, args, "eval_ro")
    }),
    runner("evalsha", |context, args| {
        eval::by_digest(context, args, "evalsha")
    }),
    reader("evalsha_ro", |context, args| {
        eval::by_digest(context, args, "evalsha_ro")
    }),
    runner("fcall", |context, args| {
        functions::call(context, args, "fcall")
    }),
    reader("fcall_ro", |context, args| {
        functions::call(context, args, "fcall_ro")
    }),
    Spec::container(
        "script",
        &[
            spec("script|debug", 3, eval::debug),
            spec("script|exists", -3, eval::exists),
            spec("script|flush", -2, eval::flush),
            help("script|help", "script"),
            spec("script|kill", 2, busy::kill_script).with(Flags::ALLOW_BUSY),
            spec("script|load", 3, eval::load).with(Flags::STALE),
        ],
    ),
    Spec::container(
        "function",
        &[
            spec("function|delete", 3, functions::delete).write(),
            spec("function|dump", 2, functions::dump),
            spec("function|flush", -2, functions::flush).write(),
            help("function|help", "function"),
            spec("function|kill", 2, busy::kill_function).with(Flags::ALLOW_BUSY),
            spec("function|list", -2, functions::list),
            spec("function|load", -3, functions::load).grow(),
            spec("function|restore", -3, functions::restore).grow(),
            spec("function|stats", 2, functions::stats).with(Flags::ALLOW_BUSY),
        ],
    ),
];

/// Scripts and functions have a Lua state each, made when it is first needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Eval,
    Function,
}

/// What the engine keeps for scripting. None of it is data: libraries' sources are in the store.
#[derive(Default)]
pub struct Scripting {
    scripts: Option<Box<cache::ScriptCache>>,
    functions: Option<Box<functions::Registry>>,
    /// The number of functions, for `FUNCTION STATS` while one of them has the registry.
    function_count: usize,
    busy: Option<busy::Busy>,
    random: libraries::Random,
}

impl Scripting {
    pub fn cached_scripts(&self) -> usize {
        self.scripts.as_ref().map_or(0, |cache| cache.len())
    }

    /// The memory of the Lua states of scripts and of functions.
    pub fn used_bytes(&self) -> (usize, usize) {
        (
            self.scripts
                .as_ref()
                .map_or(0, |cache| cache.vm.used_bytes()),
            self.functions
                .as_ref()
                .map_or(0, |registry| registry.vm.used_bytes()),
        )
    }

    /// Whether a script has run for too long, and is letting other clients be answered.
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.busy.is_some()
    }

    #[cold]
    pub fn busy_refusal(&self) -> CommandError {
        busy::refusal(self.busy.as_ref().map_or(Kind::Eval, |busy| busy.kind))
    }

    /// Stops a busy script even if it has written. Nothing may be committed or saved afterwards.
    pub fn abandon(&mut self) {
        if let Some(busy) = &mut self.busy {
            busy.is_killed = true;
        }
    }
}

/// A SHA-1 in lower-case hexadecimal.
type Digest = [u8; 40];

fn digest(source: &[u8]) -> Digest {
    let mut text = [0; 40];
    hex::encode_to_slice(Sha1::digest(source), &mut text).expect("a SHA-1 has 20 bytes");
    text
}

fn new_state(kind: Kind, memory_limit: usize) -> CommandResult<vm::Vm> {
    sandbox::build(kind, memory_limit)
        .map_err(|fault| CommandError::new(format!("ERR cannot start Lua: {fault:?}")))
}

/// The keys and the other arguments of a script.
#[derive(Default)]
struct Inputs<'a> {
    keys: &'a [&'a [u8]],
    arguments: &'a [&'a [u8]],
}

impl<'a> Inputs<'a> {
    /// `words` are the script, the number of keys, and the inputs.
    #[inline]
    fn parse(words: &'a [&'a [u8]], not_a_number: CommandError) -> CommandResult<Self> {
        const NEGATIVE: CommandError = CommandError::fixed("ERR Number of keys can't be negative");
        let count = usize::try_from(parse_i64(words[1]).ok_or(not_a_number)?).or(Err(NEGATIVE))?;
        let (keys, arguments) = words[2..]
            .split_at_checked(count)
            .ok_or(CommandError::TOO_MANY_KEYS)?;
        Ok(Self { keys, arguments })
    }
}

/// Either mode frees at once.
fn check_flush_mode(mut args: Args<'_>, refusal: &'static str) -> CommandResult {
    let _ = args.accept("sync") || args.accept("async");
    args.finish().or(Err(CommandError::fixed(refusal)))
}
