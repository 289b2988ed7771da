//! MULTI, EXEC, DISCARD, WATCH and UNWATCH.

use std::collections::hash_map::Entry;

use crate::args::Args;
use crate::engine::{Context, Engine};
use crate::error::{CommandError, CommandResult};
use crate::host::Stage;
use crate::keys::{Access, KeySpec};
use crate::session::Origin;
use crate::session::Session;
use crate::spec::{Categories, ControlHandler, Flags, Spec};
use crate::table::Command;

const fn spec(name: &'static str, arity: i32, handler: ControlHandler) -> Spec {
    Spec::control(name, arity, handler)
        .with(Flags::NOSCRIPT)
        .anytime()
        .acl(Categories::TRANSACTION)
}

const QUICK: Flags = Flags::FAST.union(Flags::ALLOW_BUSY);
const AT_ONCE: Flags = QUICK.union(Flags::UNQUEUED);

pub const COMMANDS: &[Spec] = &[
    spec("multi", 1, multi).with(AT_ONCE),
    spec("exec", 1, exec).with(Flags::SKIP_SLOWLOG.union(Flags::UNQUEUED)),
    spec("discard", 1, discard).with(AT_ONCE),
    spec("watch", -2, watch)
        .with(AT_ONCE)
        .keys(&[KeySpec::range(1, -1, 1, Access::RO)]),
    spec("unwatch", 1, unwatch).with(QUICK),
];

/// The commands queued since MULTI, with all their words in one buffer.
#[derive(Default)]
pub(crate) struct Transaction {
    /// Each command with its number of words.
    commands: Vec<(&'static Command, usize)>,
    word_lengths: Vec<usize>,
    bytes: Vec<u8>,
    /// A command was refused while queueing, so EXEC must run none.
    doomed: bool,
}

impl Transaction {
    pub fn size(&self) -> (usize, usize) {
        let bytes = self.bytes.len() + size_of_val(&self.word_lengths[..]);
        (self.commands.len(), bytes)
    }

    pub fn queued(&self) -> impl Iterator<Item = &'static Command> {
        self.commands.iter().map(|&(command, _)| command)
    }

    fn words(&self) -> Vec<&[u8]> {
        let mut rest = &self.bytes[..];
        (self.word_lengths.iter())
            .filter_map(|&len| rest.split_off(..len))
            .collect()
    }

    fn commands<'a>(
        &'a self,
        mut words: &'a [&'a [u8]],
    ) -> impl Iterator<Item = (&'static Command, &'a [&'a [u8]])> {
        (self.commands.iter())
            .filter_map(move |&(command, count)| Some((command, words.split_off(..count)?)))
    }
}

/// A watched key as WATCH found it.
#[derive(PartialEq, Eq)]
pub(crate) struct Watch {
    changes: u64,
    /// Catches a key that has expired but could not be removed.
    present: bool,
}

pub(crate) fn queue(
    context: &mut Context<'_>,
    command: &'static Command,
    argv: &[&[u8]],
) -> CommandResult {
    if command.flags.contains(Flags::NO_MULTI) {
        return Err(CommandError::INSIDE_TRANSACTION);
    }
    if let Some(transaction) = &mut context.session.transaction {
        transaction.commands.push((command, argv.len()));
        for word in argv {
            transaction.word_lengths.push(word.len());
            transaction.bytes.extend_from_slice(word);
        }
    }
    context.reply.simple("QUEUED");
    Ok(())
}

/// Dooms any open transaction because a command was refused, and gives the error to reply.
pub(crate) fn refused(
    context: &mut Context<'_>,
    command: Option<&Command>,
    error: CommandError,
) -> CommandError {
    if command.is_some_and(|command| command.name == "exec") {
        context.engine.reset_session(context.session);
        return aborted_by(&error);
    }
    if let Some(transaction) = &mut context.session.transaction {
        transaction.doomed = true;
    }
    error
}

fn aborted_by(error: &CommandError) -> CommandError {
    let cause = error.text().strip_prefix("ERR ").unwrap_or(error.text());
    CommandError::new(format!(
        "EXECABORT Transaction discarded because of: {cause}"
    ))
}

/// Looks a key up, which removes it if it has expired and makes the reply wait for its changes.
fn is_present(engine: &mut Engine, db: usize, key: &[u8]) -> bool {
    let present = engine.store.db(db).contains(key);
    engine.report_expired();
    present
}

/// Ends every watch, and says whether all the keys are still as WATCH found them.
pub(crate) fn unwatch_all(engine: &mut Engine, session: &mut Session) -> bool {
    let mut unchanged = true;
    for ((db, key), watch) in session.watching.drain() {
        let present = is_present(engine, db, &key);
        let changes = engine.observers.watches.remove(db, &key);
        unchanged &= changes.is_some_and(|changes| watch == Watch { changes, present });
    }
    unchanged
}

fn multi(context: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    if context.session.transaction.is_some() {
        return Err(CommandError::fixed("ERR MULTI calls can not be nested"));
    }
    context.session.transaction = Some(Transaction::default());
    context.reply.ok();
    Ok(())
}

fn exec(context: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let transaction = context.session.transaction.take();
    let transaction = transaction.ok_or(CommandError::fixed("ERR EXEC without MULTI"))?;
    let unchanged = unwatch_all(context.engine, context.session);
    if transaction.doomed {
        return Err(CommandError::fixed(
            "EXECABORT Transaction discarded because of previous errors.",
        ));
    }
    if !unchanged {
        context.reply.null_array();
        return Ok(());
    }
    let words = transaction.words();
    for (command, argv) in transaction.commands(&words) {
        (context
            .host
            .admit(context.engine, command, argv, Stage::Exec))
        .map_err(|error| aborted_by(&error))?;
    }
    let argvs = transaction.commands(&words).map(|(_, argv)| argv);
    context.engine.prefetch(context.session.db, argvs);

    context.reply.array(transaction.commands.len());
    context.nested = true;
    let mut outcome = Ok(());
    for (command, argv) in transaction.commands(&words) {
        outcome = outcome.and(context.run(command, argv));
    }
    context.nested = false;
    // To a client, a command's error is only its element of the reply. A replica must know of it.
    match context.session.origin {
        Origin::Client => Ok(()),
        Origin::Log => outcome,
    }
}

fn discard(context: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    if context.session.transaction.is_none() {
        return Err(CommandError::fixed("ERR DISCARD without MULTI"));
    }
    context.engine.reset_session(context.session);
    context.reply.ok();
    Ok(())
}

fn watch(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if context.session.transaction.is_some() {
        return Err(CommandError::fixed("ERR WATCH inside MULTI is not allowed"));
    }
    let db = context.session.db;
    for &key in args.rest() {
        if let Entry::Vacant(vacant) = context.session.watching.entry((db, key.into())) {
            let present = is_present(context.engine, db, key);
            let changes = context.engine.observers.watches.add(db, key);
            vacant.insert(Watch { changes, present });
        }
    }
    context.reply.ok();
    Ok(())
}

fn unwatch(context: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    unwatch_all(context.engine, context.session);
    context.reply.ok();
    Ok(())
}
