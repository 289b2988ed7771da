//! Who subscribes to what, and the fan-out of messages.

use std::sync::Arc;

use holdfast_commands::{CommandResult, TopicKind};
use holdfast_format::glob;
use holdfast_format::resp::ReplyBuffer;

use super::Set;
use super::patterns::{self, PatternLoad, literal_start};
use super::topics::{PrefixedTopics, Topics};
use crate::clients::{Clients, Envelope, Slot};

const fn envelope(resp3: &'static [u8], resp2: &'static [u8]) -> Envelope {
    Envelope {
        resp3,
        subscriber: Some(resp2),
        resp2: Some(resp2),
    }
}

const MESSAGE: Envelope = envelope(b">3\r\n$7\r\nmessage\r\n", b"*3\r\n$7\r\nmessage\r\n");
const SHARD_MESSAGE: Envelope = envelope(b">3\r\n$8\r\nsmessage\r\n", b"*3\r\n$8\r\nsmessage\r\n");
const MATCH: Envelope = envelope(b">4\r\n$8\r\npmessage\r\n", b"*4\r\n$8\r\npmessage\r\n");

/// One client's side of its subscriptions.
#[derive(Default)]
pub struct Subscriptions {
    by_kind: [Set<Arc<[u8]>>; 3],
    pattern_load: PatternLoad,
}

impl Subscriptions {
    pub fn of(&self, kind: TopicKind) -> &Set<Arc<[u8]>> {
        &self.by_kind[kind as usize]
    }

    pub fn is_empty(&self) -> bool {
        self.by_kind.iter().all(Set::is_empty)
    }

    /// Fails unless there is room for those of `patterns` that are new.
    pub fn admit_patterns(&self, patterns: &[&[u8]]) -> CommandResult {
        let held = self.of(TopicKind::Pattern);
        let new = patterns.iter().copied().filter(|&new| !held.contains(new));
        self.pattern_load.admit(new)
    }
}

#[derive(Default)]
pub struct Broker {
    channels: Topics,
    shard_channels: Topics,
    /// By the text before the first wildcard, so that most patterns are never tried.
    patterns: PrefixedTopics,
    body: ReplyBuffer,
}

impl Broker {
    /// The channels of one kind that have subscribers. Patterns count as ordinary channels here.
    pub fn channels(&self, kind: TopicKind) -> &Topics {
        match kind {
            TopicKind::ShardChannel => &self.shard_channels,
            _ => &self.channels,
        }
    }

    pub fn pattern_count(&self) -> usize {
        self.patterns.len()
    }

    /// Whether a message on an ordinary channel could reach anybody.
    pub fn has_audience(&self) -> bool {
        !self.channels.is_empty() || !self.patterns.is_empty()
    }

    pub fn subscribe(&mut self, slot: Slot, own: &mut Subscriptions, kind: TopicKind, name: &[u8]) {
        let shared = match kind {
            TopicKind::Channel => self.channels.add(name, slot),
            TopicKind::ShardChannel => self.shard_channels.add(name, slot),
            TopicKind::Pattern => self.patterns.add(literal_start(name), name, slot),
        };
        if own.by_kind[kind as usize].insert(shared) && kind == TopicKind::Pattern {
            own.pattern_load.add(name);
        }
    }

    pub fn unsubscribe(
        &mut self,
        slot: Slot,
        own: &mut Subscriptions,
        kind: TopicKind,
        name: &[u8],
    ) {
        if !own.by_kind[kind as usize].swap_remove(name) {
            return;
        }
        match kind {
            TopicKind::Channel => self.channels.remove(name, slot),
            TopicKind::ShardChannel => self.shard_channels.remove(name, slot),
            TopicKind::Pattern => {
                self.patterns.remove(literal_start(name), name, slot);
                own.pattern_load.remove(name);
            }
        }
    }

    pub fn unsubscribe_all(&mut self, slot: Slot, own: &mut Subscriptions) {
        for kind in [
            TopicKind::Channel,
            TopicKind::Pattern,
            TopicKind::ShardChannel,
        ] {
            while let Some(name) = own.of(kind).last().cloned() {
                self.unsubscribe(slot, own, kind, &name);
            }
        }
    }

    /// Whether the patterns that would search an ordinary channel would take too long over it.
    #[inline]
    pub fn is_too_long(&self, channel: &[u8]) -> bool {
        let candidates = self.patterns.candidates(channel);
        patterns::is_too_long(channel, candidates.map(|(pattern, _)| &pattern[..]))
    }

    /// Pushes a message, and says to how many subscriptions. No pattern searches a channel that
    /// `is_too_long`.
    pub fn publish(
        &mut self,
        clients: &mut Clients,
        kind: TopicKind,
        channel: &[u8],
        message: &[u8],
    ) -> usize {
        let may_search = !self.is_too_long(channel);
        let (body, mut receivers) = (&mut self.body, 0);
        let mut send = |subscribers: &Set<Slot>, envelope: &Envelope, words: &[&[u8]]| {
            body.clear();
            words.iter().for_each(|word| body.bulk(word));
            for &slot in subscribers {
                clients.push(slot, envelope, body.as_bytes());
            }
            receivers += subscribers.len();
        };
        let (channels, envelope) = match kind {
            TopicKind::ShardChannel => (&self.shard_channels, &SHARD_MESSAGE),
            _ => (&self.channels, &MESSAGE),
        };
        if let Some(subscribers) = channels.get(channel) {
            send(subscribers, envelope, &[channel, message]);
        }
        if kind == TopicKind::Channel {
            for (pattern, subscribers) in self.patterns.candidates(channel) {
                if (may_search || !patterns::searches(pattern)) && glob::matches(pattern, channel) {
                    send(subscribers, &MATCH, &[pattern, channel, message]);
                }
            }
        }
        super::recycle(&mut self.body);
        receivers
    }
}
