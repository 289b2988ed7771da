//! What the table says about one command.

use bitflags::bitflags;

use crate::args::Args;
use crate::call::Call;
use crate::engine::Context;
use crate::error::CommandResult;
use crate::families::admin::HostCommand;
use crate::keys::KeySpec;

bitflags! {
    /// Named as `COMMAND INFO` names them, apart from the last.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const WRITE = 1;
        const READONLY = 1 << 1;
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        const LOADING = 1 << 7;
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const FAST = 1 << 11;
        const NO_AUTH = 1 << 12;
        const NO_MANDATORY_KEYS = 1 << 13;
        const NO_ASYNC_LOADING = 1 << 14;
        const NO_MULTI = 1 << 15;
        const ALLOW_BUSY = 1 << 16;
        /// Runs at once inside MULTI instead of being queued.
        const UNQUEUED = 1 << 31;
    }

    /// ACL categories, in the order that Redis lists them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Categories: u32 {
        const KEYSPACE = 1;
        const READ = 1 << 1;
        const WRITE = 1 << 2;
        const SET = 1 << 3;
        const SORTEDSET = 1 << 4;
        const LIST = 1 << 5;
        const HASH = 1 << 6;
        const STRING = 1 << 7;
        const BITMAP = 1 << 8;
        const HYPERLOGLOG = 1 << 9;
        const GEO = 1 << 10;
        const STREAM = 1 << 11;
        const PUBSUB = 1 << 12;
        const ADMIN = 1 << 13;
        const FAST = 1 << 14;
        const SLOW = 1 << 15;
        const BLOCKING = 1 << 16;
        const DANGEROUS = 1 << 17;
        const CONNECTION = 1 << 18;
        const TRANSACTION = 1 << 19;
        const SCRIPTING = 1 << 20;
    }
}

pub type DataHandler = fn(&mut Call<'_>, Args<'_>) -> CommandResult;
pub type ControlHandler = fn(&mut Context<'_>, Args<'_>) -> CommandResult;

#[derive(Clone, Copy)]
pub enum Handler {
    /// Reads or changes data.
    Data(DataHandler),
    /// Runs other commands, or steers the session.
    Control(ControlHandler),
    /// Needs what only the server has.
    Host(HostCommand),
    /// Has nothing of its own to run: its first argument names a subcommand.
    Container,
}

/// One row of the command table:
/// `Spec::keyed(STRING, "get", 2, get, &[KeySpec::at(1, Access::READ)]).read().fast()`.
#[derive(Clone, Copy)]
pub struct Spec {
    /// In lower case. A subcommand's is written `object|encoding`.
    pub name: &'static str,
    /// The number of words, the name included; negative means at least that many.
    pub arity: i32,
    pub flags: Flags,
    pub keys: &'static [KeySpec],
    pub handler: Handler,
    pub(crate) children: &'static [Spec],
    named_categories: Categories,
}

impl Spec {
    const fn new(name: &'static str, arity: i32, handler: Handler) -> Self {
        Self {
            name,
            arity,
            flags: Flags::empty(),
            keys: &[],
            handler,
            children: &[],
            named_categories: Categories::empty(),
        }
    }

    pub const fn data(name: &'static str, arity: i32, handler: DataHandler) -> Self {
        Self::new(name, arity, Handler::Data(handler))
    }

    /// A data command of the family whose ACL category is `family`.
    pub const fn keyed(
        family: Categories,
        name: &'static str,
        arity: i32,
        handler: DataHandler,
        keys: &'static [KeySpec],
    ) -> Self {
        Self::data(name, arity, handler).keys(keys).acl(family)
    }

    pub const fn control(name: &'static str, arity: i32, handler: ControlHandler) -> Self {
        Self::new(name, arity, Handler::Control(handler))
    }

    pub const fn host(name: &'static str, arity: i32, command: HostCommand) -> Self {
        Self::new(name, arity, Handler::Host(command))
    }

    pub const fn container(name: &'static str, subcommands: &'static [Spec]) -> Self {
        Self::new(name, -2, Handler::Container).with_subcommands(subcommands)
    }

    /// For a command that also runs bare, as COMMAND does.
    pub const fn with_subcommands(mut self, subcommands: &'static [Spec]) -> Self {
        self.children = subcommands;
        self
    }

    pub const fn with(mut self, flags: Flags) -> Self {
        self.flags = self.flags.union(flags);
        self
    }

    /// Only reads data.
    pub const fn read(self) -> Self {
        self.with(Flags::READONLY)
    }

    /// Changes data, but may run when memory is full.
    pub const fn write(self) -> Self {
        self.with(Flags::WRITE)
    }

    /// Changes data, and may need more memory.
    pub const fn grow(self) -> Self {
        self.write().with(Flags::DENYOOM)
    }

    pub const fn fast(self) -> Self {
        self.with(Flags::FAST)
    }

    /// May wait for another client's write.
    pub const fn blocking(self) -> Self {
        self.with(Flags::BLOCKING)
    }

    /// Needs no data, so it runs while the server loads, and on a replica that has lost its primary.
    pub const fn anytime(self) -> Self {
        self.with(Flags::LOADING.union(Flags::STALE))
    }

    pub const fn keys(mut self, keys: &'static [KeySpec]) -> Self {
        self.keys = keys;
        self
    }

    /// Adds ACL categories beyond those that the flags imply.
    pub const fn acl(mut self, categories: Categories) -> Self {
        self.named_categories = self.named_categories.union(categories);
        self
    }

    pub fn categories(&self) -> Categories {
        let implied = [
            (Flags::WRITE, Categories::WRITE),
            (Flags::READONLY, Categories::READ),
            (Flags::ADMIN, Categories::ADMIN | Categories::DANGEROUS),
            (Flags::PUBSUB, Categories::PUBSUB),
            (Flags::FAST, Categories::FAST),
            (Flags::BLOCKING, Categories::BLOCKING),
        ];
        let mut categories = self.named_categories;
        for (flag, category) in implied {
            if self.flags.contains(flag) {
                categories |= category;
            }
        }
        // Allowing `@read` must not let a user run code.
        if categories.contains(Categories::SCRIPTING) {
            categories.remove(Categories::READ);
        }
        categories.set(Categories::SLOW, !self.flags.contains(Flags::FAST));
        categories
    }

    /// Whether its key holds a collection in which members are found by name.
    #[inline]
    pub(crate) fn works_on_members(&self) -> bool {
        (self.named_categories).intersects(
            Categories::HASH | Categories::SET | Categories::SORTEDSET | Categories::GEO,
        )
    }

    #[inline]
    pub fn accepts(&self, words: usize) -> bool {
        let needed = self.arity.unsigned_abs() as usize;
        words == needed || (self.arity < 0 && words > needed)
    }

    /// The keys among `argv`, each with the spec that found it.
    pub fn keys_in<'a>(
        &self,
        argv: &'a [&'a [u8]],
    ) -> impl Iterator<Item = (&'a [u8], &'static KeySpec)> + use<'a> {
        (self.keys.iter())
            .flat_map(move |spec| spec.positions(argv).map(move |index| (argv[index], spec)))
    }
}
