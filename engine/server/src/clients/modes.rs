//! The ways in which a client can ask to be treated unlike others. RESET ends them all.

use holdfast_commands::{Command, CommandError, CommandResult, Flags, Stage, TopicKind};
use holdfast_format::resp::Protocol;

use super::{Client, Peer, Slot};
use crate::config::{OutputLimit, OutputLimits};
use crate::messaging::{Options, Scope, Subscriptions};

/// Which of a client's commands are answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replies {
    #[default]
    On,
    Off,
    /// Not the running command.
    SkipOne,
    /// Neither the running command nor the next.
    SkipTwo,
}

#[derive(Default)]
pub struct Modes {
    /// The client's own, by which it is known to those who push to it.
    pub slot: Slot,
    /// Set while it has any.
    pub subscriptions: Option<Box<Subscriptions>>,
    /// Subscribed in RESP2, where a reply could not be told from a message.
    confined: bool,
    pub monitoring: bool,
    /// A copy of what `Tracking` goes by.
    pub tracking: Option<Options>,
    /// CLIENT CACHING has been given for the next command or transaction.
    pub opted: bool,
    pub replies: Replies,
    pub no_touch: bool,
    pub no_evict: bool,
    /// The running command is a script's. Kept up only while commands are traced.
    pub in_script: bool,
    /// The running command has run before, and blocked.
    pub retrying: bool,
    /// `Client::settle_modes` must follow each of its commands.
    pub unusual: bool,
}

impl Modes {
    pub fn new(slot: Slot) -> Self {
        Self {
            slot,
            ..Self::default()
        }
    }

    pub fn subscription_count(&self, kind: TopicKind) -> usize {
        (self.subscriptions.as_ref()).map_or(0, |own| own.of(kind).len())
    }

    pub fn scope(&self) -> Option<Scope> {
        self.tracking.map(|options| options.scope)
    }

    /// As clients see it: -1 with tracking off, and 0 with no redirect.
    pub fn redirect_id(&self) -> i64 {
        let id = |options: Options| options.redirect.map_or(0, |(_, id)| id.cast_signed());
        self.tracking.map_or(-1, id)
    }

    /// Refuses a command that these modes rule out.
    #[inline]
    pub fn admit(&self, command: &Command, stage: Stage) -> CommandResult {
        if self.unusual {
            return self.admit_unusual(command, stage);
        }
        Ok(())
    }

    fn admit_unusual(&self, command: &Command, stage: Stage) -> CommandResult {
        let name = command.name;
        let suits_subscriber =
            || name.ends_with("subscribe") || matches!(name, "ping" | "quit" | "reset");
        if self.confined && stage == Stage::Direct && !suits_subscriber() {
            return Err(CommandError::new(format!(
                "ERR Can't execute '{name}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT \
                 / RESET are allowed in this context"
            )));
        }
        if self.monitoring && (command.may_replicate() || command.flags.contains(Flags::READONLY)) {
            return Err(CommandError::fixed(
                "ERR Replica can't interact with the keyspace",
            ));
        }
        Ok(())
    }
}

impl Client {
    /// Applies the client's modes once a command has been answered, from `reply_start` on.
    pub fn settle_modes(&mut self, reply_start: usize) {
        let (modes, reply) = (&mut self.profile.modes, &mut self.output.reply);
        let command = self.profile.last_command.unwrap_or_default();
        let is_push = command.ends_with("subscribe")
            && matches!(reply.as_bytes().get(reply_start), Some(b'*' | b'>'));
        if modes.replies != Replies::On && !is_push {
            reply.truncate(reply_start);
        }
        modes.replies = match modes.replies {
            Replies::SkipTwo => Replies::SkipOne,
            Replies::SkipOne => Replies::On,
            lasting => lasting,
        };
        modes.opted &= command.starts_with("client|") || self.session.queued().is_some();
        modes.confined = self.session.subscribed && reply.protocol() == Protocol::Resp2;
        modes.unusual = self.session.subscribed
            || modes.monitoring
            || modes.tracking.is_some()
            || modes.replies != Replies::On;
    }

    /// Whether it is expected to stay silent and be sent things.
    #[inline]
    pub fn is_listener(&self) -> bool {
        self.session.subscribed || self.profile.modes.monitoring
    }

    #[inline]
    pub fn output_limit<'a>(&self, limits: &'a OutputLimits) -> &'a OutputLimit {
        if self.profile.peer != Peer::Client {
            // Replication keeps these small, and applies the limit to a replica's lag instead.
            &OutputLimit::NONE
        } else if self.is_listener() {
            &limits.pubsub
        } else {
            &limits.normal
        }
    }
}
