//! The names that `rename-command` gives and takes away.
//!
//! They exist only for clients and scripts. The log, ACL rules and statistics use the table's.

use crate::error::CommandResult;
use crate::table::{self, Command};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RenameError {
    #[error("there is no such command")]
    NoSuchCommand,
    #[error("another command has the new name")]
    NameTaken,
}

#[derive(Clone, Default)]
pub struct Renames {
    /// Each command that lacks its own name, with the one that it has instead, if any.
    changed: Vec<(&'static Command, Option<Box<[u8]>>)>,
}

impl Renames {
    /// The empty name takes the command away.
    pub fn rename(&mut self, from: &[u8], to: &[u8]) -> Result<(), RenameError> {
        let command = self.lookup(from).ok_or(RenameError::NoSuchCommand)?;
        if self.lookup(to).is_some_and(|other| other.id != command.id) {
            return Err(RenameError::NameTaken);
        }
        self.changed.retain(|(other, _)| other.id != command.id);
        (self.changed).push((command, (!to.is_empty()).then(|| to.into())));
        Ok(())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty()
    }

    /// Whether a top-level command has no name left.
    pub fn has_removed(&self, command: &Command) -> bool {
        (self.changed.iter()).any(|(other, name)| other.id == command.id && name.is_none())
    }

    /// Like `table::lookup`, under these names.
    pub fn lookup(&self, name: &[u8]) -> Option<&'static Command> {
        let is_it = |new: &[u8]| new.eq_ignore_ascii_case(name);
        let mut changed = self.changed.iter();
        match changed.find(|(_, new)| new.as_deref().is_some_and(is_it)) {
            Some((command, _)) => Some(command),
            None => table::lookup(name)
                .filter(|command| self.changed.iter().all(|(other, _)| other.id != command.id)),
        }
    }

    /// Like `table::resolve`, under these names.
    #[inline]
    pub fn resolve(&self, argv: &[&[u8]]) -> CommandResult<&'static Command> {
        if self.is_empty() {
            return table::resolve(argv);
        }
        let found = argv.first().and_then(|name| self.lookup(name));
        table::narrow(found.ok_or_else(|| table::unknown_command(argv))?, argv)
    }

    /// The command or subcommand that `argv` names, whatever its arity.
    pub fn named_by(&self, argv: &[&[u8]]) -> Option<&'static Command> {
        let command = self.lookup(argv.first()?)?;
        match argv.get(1) {
            Some(name) if !command.children.is_empty() => command.subcommand(name),
            _ => Some(command),
        }
    }
}

/// `argv` with the table's name for `command` in place of the one that was sent.
#[cold]
pub(crate) fn canonical<'a>(command: &Command, argv: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let name = command.name.split('|').next().unwrap_or_default();
    [&[name.as_bytes()], &argv[1..]].concat()
}
