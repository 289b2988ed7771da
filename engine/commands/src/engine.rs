//! Runs commands against the store.

use std::time::Duration;

use holdfast_format::resp::ReplyBuffer;
use holdfast_store::{ExpiredFields, Store};

use crate::args::Args;
use crate::call::Call;
use crate::effects::Effects;
use crate::error::{CommandError, CommandResult};
use crate::event::Event;
use crate::families::transaction;
use crate::host::{Host, HostCall, Stage, Traced};
use crate::observers::Observers;
use crate::renames::{self, Renames};
use crate::scripting::{self, Scripting};
use crate::session::{Origin, Session};
use crate::spec::{DataHandler, Flags, Handler};
use crate::stats::Stats;
use crate::table::{self, Command};
use crate::waiters::Block;

/// Settings that bound what one command may do.
pub struct Limits {
    pub proto_max_bulk_len: usize,
    /// How long a script runs before other clients are answered. Zero is for ever.
    pub busy_reply_threshold: Duration,
    /// The memory of each Lua state, from when it is made.
    pub script_memory_bytes: usize,
}

impl Limits {
    /// The most that `proto_max_bulk_len` may be.
    pub const LONGEST_STRING: usize = u32::MAX as usize;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            proto_max_bulk_len: 512 << 20,
            busy_reply_threshold: Duration::from_secs(5),
            script_memory_bytes: scripting::MAX_MEMORY_BYTES,
        }
    }
}

/// The data, and the bookkeeping that every change goes through.
pub struct Engine {
    pub store: Store,
    pub effects: Effects,
    pub observers: Observers,
    pub limits: Limits,
    pub renames: Renames,
    pub scripting: Scripting,
    pub stats: Stats,
}

/// How a top-level command ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    Replied,
    /// The reply is this error.
    Failed(CommandError),
    /// Nothing has been replied yet.
    Blocked(Block),
}

impl Engine {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            effects: Effects::default(),
            observers: Observers::default(),
            limits: Limits::default(),
            renames: Renames::default(),
            scripting: Scripting::default(),
            stats: Stats::default(),
        }
    }

    /// Runs one command from a client or a log, or queues it if a transaction is open.
    ///
    /// Afterwards `store.take_observed()` says what the reply depends on, and
    /// `observers.waiters` may have sessions to serve.
    #[inline]
    pub fn execute(
        &mut self,
        session: &mut Session,
        host: &mut dyn Host,
        argv: &[&[u8]],
        reply: &mut ReplyBuffer,
    ) -> Outcome {
        // A stock server logs a renamed command under its new name.
        let command = table::resolve(argv).or_else(|_| self.renames.resolve(argv));
        self.execute_resolved(session, host, command, argv, reply)
    }

    /// Like `execute`, for a caller that has looked the command up itself.
    #[inline]
    pub fn execute_resolved(
        &mut self,
        session: &mut Session,
        host: &mut dyn Host,
        command: CommandResult<&'static Command>,
        argv: &[&[u8]],
        reply: &mut ReplyBuffer,
    ) -> Outcome {
        let mut context = Context {
            engine: self,
            session,
            reply,
            host,
            nested: false,
            block: None,
        };
        let result = context.receive(command, argv);
        // A command that ran in the middle of a script must not end the script's unit.
        if !context.engine.scripting.is_busy() {
            context.engine.effects.finish_unit();
        }
        match (result, context.block) {
            (Err(error), _) => Outcome::Failed(error),
            (Ok(()), Some(block)) => Outcome::Blocked(block),
            (Ok(()), None) => Outcome::Replied,
        }
    }

    /// Removes expired keys that nobody has looked up. See `Store::sweep`.
    pub fn sweep(&mut self, budget: usize) -> (usize, bool) {
        let progress = self.store.sweep(budget);
        self.report_expired();
        // No reply depends on this.
        self.store.take_observed();
        progress
    }

    /// Swaps all the data for that of a twin of the store, as a full sync does. Nothing is logged.
    pub fn replace_data(&mut self, data: Store) {
        self.store.take_data_of(data);
        self.store.db(0).stamp_everything();
        self.store.take_observed();
        self.effects
            .count_changes(1 + self.store.key_count() as u64);
        self.observers.notices.replace_database();
        for db in 0..self.store.dicts().len() {
            self.observers.waiters.database_changed(db);
            self.observers.watches.keys_changed(db, |_| true);
        }
    }

    /// Drops a session's transaction and watches.
    pub fn reset_session(&mut self, session: &mut Session) {
        session.transaction = None;
        transaction::unwatch_all(self, session);
    }

    #[cold]
    fn report_expired_fields(&mut self) {
        const FIELDS_PER_COMMAND: usize = 256;
        for ExpiredFields {
            db,
            key,
            fields,
            emptied,
        } in self.store.take_expired_fields()
        {
            self.store.db(db).stamp(&key);
            for batch in fields.chunks(FIELDS_PER_COMMAND) {
                let mut argv = vec![b"HDEL", &key[..]];
                argv.extend(batch.iter().map(|field| field.key()));
                self.effects.append_removal(db, &argv);
            }
            self.observers.key_changed(db, &key, Event::FIELDS_EXPIRED);
            if emptied {
                self.observers.announce(db, &key, Event::DEL);
            }
        }
    }

    /// Logs and announces the keys and fields that lookups or a sweep found expired.
    #[inline]
    pub fn report_expired(&mut self) {
        if self.store.has_expired() {
            self.report_expired_fields();
            for (db, entry) in self.store.take_expired() {
                self.store.db(db).stamp(entry.key());
                self.effects.append_removal(db, &[b"DEL", entry.key()]);
                self.observers.key_changed(db, entry.key(), Event::EXPIRED);
                self.store.discard(entry);
            }
        }
    }
}

/// Everything that one top-level command, and any that it runs in turn, works with.
pub struct Context<'a> {
    pub engine: &'a mut Engine,
    pub session: &'a mut Session,
    pub reply: &'a mut ReplyBuffer,
    pub host: &'a mut dyn Host,
    /// Inside a transaction or a script.
    pub nested: bool,
    block: Option<Block>,
}

impl Context<'_> {
    #[inline]
    fn receive(
        &mut self,
        command: CommandResult<&'static Command>,
        argv: &[&[u8]],
    ) -> CommandResult {
        let command =
            command.map_err(|error| self.refuse(self.engine.renames.named_by(argv), error))?;
        let queues = self.session.transaction.is_some() && !command.flags.contains(Flags::UNQUEUED);
        let stage = if queues { Stage::Queue } else { Stage::Direct };
        (self.host.admit(self.engine, command, argv, stage))
            .map_err(|error| self.refuse(Some(command), error))?;
        if self.engine.scripting.is_busy() && !command.flags.contains(Flags::ALLOW_BUSY) {
            return Err(self.refuse(Some(command), self.engine.scripting.busy_refusal()));
        }
        if !queues {
            return self.run(command, argv);
        }
        transaction::queue(self, command, argv).map_err(|error| self.refuse(Some(command), error))
    }

    /// Answers a command that will not run.
    #[cold]
    fn refuse(&mut self, command: Option<&Command>, error: CommandError) -> CommandError {
        let error = transaction::refused(self, command, error);
        self.engine.stats.rejected(command, &error);
        self.reply.error(error.text());
        error
    }

    /// Runs a command that has been admitted. An error is both replied and returned.
    #[inline]
    pub fn run(&mut self, command: &'static Command, argv: &[&[u8]]) -> CommandResult {
        let args = Args::new(&argv[1 + usize::from(command.is_subcommand)..]);
        let reply_start = self.reply.len();
        let is_traced = self.engine.observers.traced;
        if is_traced || self.nested {
            self.prepare(command, argv);
        }
        let started = self.engine.observers.stopwatch.last_reading();
        let result = match command.handler {
            Handler::Data(handler) => self.run_data(command, handler, argv, args),
            Handler::Control(handler) => handler(self, args),
            Handler::Host(host_command) => {
                let call = HostCall {
                    engine: self.engine,
                    session: self.session,
                    reply: self.reply,
                    nested: self.nested,
                };
                let result = self.host.run(host_command, call, args);
                self.engine.report_expired();
                result
            }
            Handler::Container => Err(CommandError::arity(command.name)),
        };
        if self.engine.observers.notices.is_on() {
            (self.engine.observers.notices).end_handler(&mut self.engine.store);
        }
        if let Err(error) = &result {
            self.reply.truncate(reply_start);
            self.reply.error(error.text());
        }
        if self.block.is_none() {
            self.engine.stats.ran(command, &result);
        }
        // Nobody looks at a replay's timings, and reading the clock is a large part of its cost.
        if self.session.origin == Origin::Log && !is_traced {
            return result;
        }
        let stopwatch = &mut self.engine.observers.stopwatch;
        let nanos = stopwatch.lap(started);
        let in_histogram = stopwatch.keeps_histograms && self.block.is_none();
        self.engine.stats.took(command, nanos, in_histogram);
        if is_traced || stopwatch.is_slow(nanos) {
            self.report(command, argv, is_traced, nanos);
        }
        result
    }

    fn traced<'w>(&self, command: &'static Command, argv: &'w [&'w [u8]]) -> Traced<'w> {
        let db = self.session.db;
        Traced { command, argv, db }
    }

    /// A nested command is timed afresh, since its script may have worked since the last one.
    #[inline(never)]
    fn prepare(&mut self, command: &'static Command, argv: &[&[u8]]) {
        if self.engine.observers.traced {
            let traced = self.traced(command, argv);
            self.host.command_starting(self.engine, traced);
        }
        self.engine.observers.stopwatch.restart();
    }

    #[cold]
    fn report(&mut self, command: &'static Command, argv: &[&[u8]], is_traced: bool, nanos: u64) {
        let traced = self.traced(command, argv);
        if self.engine.observers.stopwatch.is_slow(nanos) {
            (self.host).command_was_slow(traced, Duration::from_nanos(nanos));
        }
        if is_traced {
            self.host.command_ended(self.engine, traced);
        }
        self.engine.observers.stopwatch.restart();
    }

    #[inline]
    fn run_data(
        &mut self,
        command: &Command,
        handler: DataHandler,
        argv: &[&[u8]],
        args: Args<'_>,
    ) -> CommandResult {
        let engine = &mut *self.engine;
        let db = engine.store.db(self.session.db);
        let mut call = Call {
            thresholds: db.thresholds,
            db,
            reply: self.reply,
            name: command.name,
            origin: self.session.origin,
            limits: &engine.limits,
            effects: &mut engine.effects,
            observers: &mut engine.observers,
            nested: self.nested,
            changed: false,
            block: &mut self.block,
        };
        let result = handler(&mut call, args);
        let changed = call.changed;
        debug_assert!(result.is_ok() || !changed, "{} changed data", command.name);
        engine.report_expired();
        let renamed = changed && !engine.renames.is_empty();
        let canonical = renamed.then(|| renames::canonical(command, argv));
        let logged = canonical.as_deref().unwrap_or(argv);
        (engine.effects).finish_handler(self.session.db, logged, changed);
        result
    }
}
