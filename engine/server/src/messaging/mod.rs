//! What clients hear without asking: messages, keyspace notifications, invalidations of their
//! caches, and the commands of others.
//!
//! The modules here decide who hears what. `clients::post` delivers it, behind the reply gate.

mod broker;
mod keyspace;
mod monitors;
mod patterns;
mod read_keys;
mod topics;
mod tracking;

use foldhash::quality::RandomState;
use holdfast_commands::{Cause, Engine, EventClasses, Session};
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::Epoch;

use crate::clients::{Clients, Modes, Profile, Slot};
use crate::config::Config;

pub use broker::{Broker, Subscriptions};
pub use keyspace::{EventLetters, Notifications};
pub use tracking::{Options, Scope, Tracker, Tracking};

type Map<K, V> = indexmap::IndexMap<K, V, RandomState>;
type Set<T> = indexmap::IndexSet<T, RandomState>;

#[derive(Default)]
pub struct Messaging {
    pub broker: Broker,
    pub tracking: Tracking,
    pub monitors: monitors::Monitors,
    no_touch_clients: usize,
    notifications: Notifications,
    channel: Vec<u8>,
    /// The latest change that a relayed notice could reveal.
    relayed: Epoch,
}

impl Messaging {
    /// Has the engine report what somebody listens for, and nothing else. This must follow any
    /// change of settings or of listeners.
    pub fn tune(&mut self, engine: &mut Engine, clients: &mut Clients, config: &Config) {
        self.notifications = config.notifications;
        clients.post.limit_bytes = config.output_limits.pubsub.hard_bytes;
        let classes = if self.broker.has_audience() {
            self.notifications.published()
        } else {
            EventClasses::default()
        };
        let tracks = self.tracking.client_count() > 0;
        self.tracking.most_keys = config.tracked_keys;
        (engine.observers.notices).listen(&mut engine.store, classes, tracks);
        engine.observers.traced =
            tracks || !self.monitors.slots.is_empty() || self.no_touch_clients > 0;
    }

    /// Pushes what has happened to keys since the last call, during a command of `sender`'s.
    #[inline]
    pub fn relay(&mut self, engine: &mut Engine, clients: &mut Clients, sender: Option<Slot>) {
        if engine.observers.notices.is_empty() {
            return;
        }
        self.relayed = engine.store.last_change();
        let database_replaced = engine.observers.notices.drain(|notice| {
            if let Some(cause) = notice.stale {
                let changer = sender.filter(|_| cause == Cause::Command);
                self.tracking.key_changed(clients, notice.key, changer);
            }
            if let Some(event) = notice.event {
                let what = (notice.db, notice.key, event);
                (self.notifications).publish(&mut self.broker, clients, &mut self.channel, what);
            }
        });
        if database_replaced {
            self.tracking.everything_changed(clients);
        }
    }

    /// Ends a top-level command. What it has pushed waits for all that its sender has observed.
    pub fn finish_command(&mut self, engine: &mut Engine, clients: &mut Clients, sender: &Profile) {
        self.relay(engine, clients, Some(sender.modes.slot));
        clients.seal(sender.observed.max(std::mem::take(&mut self.relayed)));
    }

    /// Pushes what background work has done, and what is sent only once a turn.
    #[inline]
    pub fn finish_turn(&mut self, engine: &mut Engine, clients: &mut Clients) {
        self.relay(engine, clients, None);
        if self.tracking.client_count() > 0 {
            self.tracking.trim(clients);
            self.tracking.broadcast(clients);
        }
        if !clients.post.is_idle() {
            clients.seal(engine.store.last_change());
        }
    }

    pub fn set_no_touch(&mut self, modes: &mut Modes, on: bool) {
        self.no_touch_clients += usize::from(on);
        self.no_touch_clients -= usize::from(std::mem::replace(&mut modes.no_touch, on));
    }

    /// Ends all of a client's modes, as RESET and disconnection do.
    pub fn forget(&mut self, profile: &mut Profile, session: &mut Session) {
        let slot = profile.modes.slot;
        let mut modes = std::mem::replace(&mut profile.modes, Modes::new(slot));
        if let Some(own) = &mut modes.subscriptions {
            self.broker.unsubscribe_all(slot, own);
        }
        self.tracking.stop(slot);
        self.monitors.slots.swap_remove(&slot);
        self.set_no_touch(&mut modes, false);
        session.subscribed = false;
    }
}

/// Empties a buffer that pushes are encoded in, and frees it if one huge push has swollen it.
fn recycle(body: &mut ReplyBuffer) {
    const KEPT_BYTES: usize = 1 << 20;

    body.clear();
    body.bytes_mut().shrink_to(KEPT_BYTES);
}
