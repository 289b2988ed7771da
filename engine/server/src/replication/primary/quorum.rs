//! What replicas have acknowledged, and the rules that wait for that or depend on it.

use std::time::{Duration, Instant};

use holdfast_store::Epoch;

use super::{Replica, Replicas, Stage};
use crate::clients::Slot;
use crate::config::Config;
use crate::replication::Replicator;

/// A stock replica answers at once, before it has synced, and so has to be asked again.
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Quorum {
    /// With `min-replicas-to-ack`: how far enough replicas have synced. Neither part goes back.
    reached: Option<(u64, Epoch)>,
    wants_acks: bool,
    ask_again_at: Option<Instant>,
}

impl Replicas {
    /// Takes a `REPLCONF ACK`.
    pub fn note_ack(&mut self, slot: Slot, applied: u64, synced: Option<u64>) {
        let Some(replica) = self.list.iter_mut().find(|replica| replica.slot == slot) else {
            return;
        };
        if let Stage::Loading = replica.stage {
            replica.enter(Stage::Online);
        }
        replica.applied = replica.applied.max(applied);
        (replica.synced, replica.acked_at) = (synced, Instant::now());
    }

    /// Has the replicas asked, in this turn, how far they have got.
    pub fn want_acks(&mut self) {
        self.quorum.wants_acks = true;
    }

    pub(in crate::replication) fn wants_acks(&self) -> bool {
        self.quorum.wants_acks
    }

    pub(in crate::replication) fn quorum_epoch(&self) -> Option<Epoch> {
        self.quorum.reached.map(|(_, epoch)| epoch)
    }

    /// The offset that each replica has applied, or with `synced` has on disk.
    pub(in crate::replication) fn acknowledged(&self, synced: bool) -> impl Iterator<Item = u64> {
        let online = self.iter().filter(|it| it.is_online() && !it.is_mute);
        online.filter_map(move |it| if synced { it.synced } else { Some(it.applied) })
    }

    /// Those that are online, and have been heard from within `min-replicas-max-lag`.
    pub fn good(&self, config: &Config, now: Instant) -> impl Iterator<Item = &Replica> {
        let most_lag = u64::from(config.max_lag_seconds);
        self.iter().filter(move |replica| {
            replica.is_online() && (most_lag == 0 || replica.lag_seconds(now) <= most_lag)
        })
    }

    pub(in crate::replication) fn are_enough(&self, config: &Config, now: Instant) -> bool {
        let with_log = self.good(config, now).filter(|it| it.synced.is_some());
        with_log.count() >= config.replicas_to_ack as usize
            && (config.max_lag_seconds == 0
                || self.good(config, now).count() >= config.replicas_to_write as usize)
    }

    pub(super) fn next_ask_in(&self) -> Option<Duration> {
        (self.quorum.ask_again_at).map(|at| at.saturating_duration_since(Instant::now()))
    }
}

impl Replicator<'_> {
    pub(in crate::replication) fn ask_for_acks(&mut self, now: Instant) {
        let (replicas, effects) = (&mut self.state.replicas, &mut self.engine.effects);
        let quorum = &mut replicas.quorum;
        let is_due = quorum.ask_again_at.take_if(|at| now >= *at).is_some();
        let gates_frame = quorum.reached.is_some() && !effects.pending().is_empty();
        if (std::mem::take(&mut quorum.wants_acks) || gates_frame || is_due)
            && !replicas.list.is_empty()
        {
            effects.send_aside(&[b"REPLCONF", b"GETACK", b"*"]);
        }
    }

    pub(in crate::replication) fn update_quorum(&mut self) {
        let (replicas, needed) = (
            &mut self.state.replicas,
            self.config.replicas_to_ack as usize,
        );
        let point = self.engine.effects.feed().map(|feed| feed.point());
        let Some(point) = point.filter(|_| needed > 0 && self.state.upstream.is_none()) else {
            (replicas.quorum.reached, replicas.quorum.ask_again_at) = (None, None);
            return;
        };
        // What was written before the rule applied is not held back by it.
        let start = (point.offset, self.storage.released());
        let (offset, epoch) = replicas.quorum.reached.unwrap_or(start);
        let mut synced: Vec<_> = replicas.acknowledged(true).collect();
        synced.sort_unstable_by(|left, right| right.cmp(left));
        let offset = offset.max(synced.get(needed - 1).copied().unwrap_or(0));
        let epoch = epoch.max(self.state.milestones.epoch_at(offset));
        replicas.quorum.reached = Some((offset, epoch));

        let is_syncing = |it: &Replica| it.synced.is_some_and(|synced| synced < it.applied);
        if epoch < self.engine.store.last_closed_change() && replicas.iter().any(is_syncing) {
            (replicas.quorum.ask_again_at).get_or_insert_with(|| Instant::now() + ASK_AGAIN_AFTER);
        }
    }
}
