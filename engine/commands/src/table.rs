//! The one table of commands. Dispatch, `COMMAND`, prefetch and the tools all read it.

use std::fmt::Write;
use std::ops::{Deref, Range};
use std::sync::LazyLock;

use crate::error::{CommandError, CommandResult, ECHO_LIMIT, echo};
use crate::families::FAMILIES;
use crate::spec::{Flags, Spec};

/// Sparse enough that nearly every name is found in the first bucket tried.
const BUCKETS: usize = 2048;

static TABLE: LazyLock<Table> = LazyLock::new(Table::build);

/// A command or a subcommand in the table.
pub struct Command {
    spec: Spec,
    /// Its index in `all()`.
    pub id: usize,
    pub is_subcommand: bool,
    subcommands: Range<usize>,
}

impl Deref for Command {
    type Target = Spec;

    #[inline]
    fn deref(&self) -> &Spec {
        &self.spec
    }
}

impl Command {
    /// Whether it could send anything to the log or to a replica.
    pub fn may_replicate(&self) -> bool {
        self.flags.contains(Flags::WRITE)
            || matches!(
                self.name,
                "eval" | "evalsha" | "fcall" | "publish" | "spublish"
            )
    }

    pub fn subcommands(&self) -> &'static [Command] {
        &all()[self.subcommands.clone()]
    }

    pub fn subcommand(&self, name: &[u8]) -> Option<&'static Command> {
        let prefix = self.name.len() + 1;
        (self.subcommands().iter())
            .find(|child| child.name.as_bytes()[prefix..].eq_ignore_ascii_case(name))
    }
}

struct Table {
    commands: Vec<Command>,
    buckets: [Option<u16>; BUCKETS],
}

#[inline]
fn bucket_of(name: &[u8]) -> usize {
    let mix = |hash: usize, byte: &u8| hash.wrapping_mul(37) + usize::from(byte | 0x20);
    name.iter().take(10).fold(name.len(), mix) % BUCKETS
}

impl Table {
    fn build() -> Self {
        let mut table = Self {
            commands: Vec::new(),
            buckets: [None; BUCKETS],
        };
        for spec in FAMILIES.iter().copied().flatten() {
            let mut bucket = bucket_of(spec.name.as_bytes());
            while table.buckets[bucket].is_some() {
                bucket = (bucket + 1) % BUCKETS;
            }
            table.buckets[bucket] = Some(table.commands.len() as u16);
            table.push(spec, false);
        }
        table
    }

    fn push(&mut self, spec: &Spec, is_subcommand: bool) {
        let id = self.commands.len();
        self.commands.push(Command {
            spec: *spec,
            id,
            is_subcommand,
            subcommands: id + 1..id + 1 + spec.children.len(),
        });
        for child in spec.children {
            self.push(child, true);
        }
    }
}

/// Every command, each followed by its subcommands.
pub fn all() -> &'static [Command] {
    &TABLE.commands
}

/// The top-level command with this name, in any letter case.
#[inline]
pub fn lookup(name: &[u8]) -> Option<&'static Command> {
    let table = &*TABLE;
    let mut bucket = bucket_of(name);
    loop {
        let command = &table.commands[usize::from(table.buckets[bucket]?)];
        if command.name.as_bytes().eq_ignore_ascii_case(name) {
            return Some(command);
        }
        bucket = (bucket + 1) % BUCKETS;
    }
}

/// The command or subcommand that `argv` names, with its arity checked.
#[inline]
pub fn resolve(argv: &[&[u8]]) -> CommandResult<&'static Command> {
    let found = argv.first().and_then(|name| lookup(name));
    narrow(found.ok_or_else(|| unknown_command(argv))?, argv)
}

/// Like `resolve`, for a top-level command that has already been looked up.
#[inline]
pub fn narrow(mut command: &'static Command, argv: &[&[u8]]) -> CommandResult<&'static Command> {
    if !command.subcommands.is_empty()
        && let Some(name) = argv.get(1)
    {
        command = (command.subcommand(name)).ok_or_else(|| unknown_subcommand(command, name))?;
    }
    if command.accepts(argv.len()) {
        Ok(command)
    } else {
        Err(CommandError::arity(command.name))
    }
}

#[cold]
pub fn unknown_command(argv: &[&[u8]]) -> CommandError {
    /// These are unknown once renamed, and their arguments can be passwords.
    const WITH_SECRETS: [&str; 5] = ["acl", "auth", "config", "hello", "migrate"];

    let name = argv.first().copied().unwrap_or_default();
    let is_public = !(WITH_SECRETS.iter()).any(|it| name.eq_ignore_ascii_case(it.as_bytes()));
    let mut shown = String::new();
    for arg in argv.iter().skip(1).filter(|_| is_public) {
        let Some(room @ 1..) = ECHO_LIMIT.checked_sub(shown.len()) else {
            break;
        };
        let _ = write!(shown, "'{}' ", echo(&arg[..arg.len().min(room)]));
    }
    let name = echo(name);
    CommandError::new(format!(
        "ERR unknown command '{name}', with args beginning with: {shown}"
    ))
}

#[cold]
fn unknown_subcommand(command: &Command, name: &[u8]) -> CommandError {
    let (name, parent) = (echo(name), command.name.to_ascii_uppercase());
    CommandError::new(format!(
        "ERR unknown subcommand '{name}'. Try {parent} HELP."
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_finds_its_own_row_in_any_case() {
        for command in all() {
            assert_eq!(command.name, command.name.to_ascii_lowercase());
            let name = command.name.to_ascii_uppercase();
            let found = match name.split_once('|') {
                Some((parent, child)) => lookup(parent.as_bytes())
                    .unwrap()
                    .subcommand(child.as_bytes()),
                None => lookup(name.as_bytes()),
            };
            assert_eq!(found.map(|found| found.id), Some(command.id), "{name}");
        }
    }

    #[test]
    fn unknown_names_and_wrong_arity_are_refused() {
        let error = |argv: &[&[u8]]| resolve(argv).err().unwrap().to_string();
        assert_eq!(
            error(&[b"nope", b"a", b"b"]),
            "ERR unknown command 'nope', with args beginning with: 'a' 'b' "
        );
        assert_eq!(
            error(&[b"WATCH"]),
            "ERR wrong number of arguments for 'watch' command"
        );
    }
}
