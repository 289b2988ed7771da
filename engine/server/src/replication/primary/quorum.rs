//! What replicas have acknowledged, and the rules that wait for that or depend on it.

use std::time::{Duration, Instant};

use holdfast_store::Epoch;

use super::{Replica, Replicas, Stage};
use crate::clients::Slot;
use crate::config::{Address, Config};
use crate::replication::Replicator;

/// A stock replica answers at once, before it has synced, and so has to be asked again.
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Quorum {
    /// With `min-replicas-to-ack`: how far enough replicas have synced. Neither part goes back.
    /// After a restart there is no offset, until they have said.
    reached: Option<(Option<u64>, Epoch)>,
    wants_acks: bool,
    ask_again_at: Option<Instant>,
}

impl Replicas {
    /// Takes a `REPLCONF ACK`.
    pub fn note_ack(&mut self, slot: Slot, applied: u64, synced: Option<u64>) {
        let Some(replica) = self.list.iter_mut().find(|replica| replica.slot == slot) else {
            return;
        };
        // The quorum never goes back, so one false claim would open the gate for good.
        if Some(applied) > replica.next {
            return;
        }
        let synced = synced.map(|synced| if synced > applied { 0 } else { synced });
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

    /// Holds back every change later than `epoch` until enough replicas have it, even one that
    /// the stream has passed already.
    pub(in crate::replication) fn doubt_beyond(&mut self, epoch: Epoch) {
        self.quorum.reached = Some((None, epoch));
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
        let needed = config.replicas_to_ack as usize;
        (needed == 0 || synced_by_server(self.good(config, now)).len() >= needed)
            && (config.max_lag_seconds == 0
                || self.good(config, now).count() >= config.replicas_to_write as usize)
    }

    pub(super) fn next_ask_in(&self) -> Option<Duration> {
        (self.quorum.ask_again_at).map(|at| at.saturating_duration_since(Instant::now()))
    }
}

/// How far each server with a log has synced, furthest first. A server that has reconnected counts
/// once, though its old connection may linger until `repl-timeout`.
fn synced_by_server<'a>(replicas: impl Iterator<Item = &'a Replica>) -> Vec<u64> {
    let mut servers: Vec<(&Address, Option<u64>)> = Vec::new();
    for replica in replicas {
        // They come in order of arrival.
        servers.retain(|(address, _)| **address != replica.address);
        servers.push((&replica.address, replica.synced));
    }
    let mut synced: Vec<_> = servers.into_iter().filter_map(|it| it.1).collect();
    synced.sort_unstable_by(|left, right| right.cmp(left));
    synced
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
        let start = (Some(point.offset), self.storage.released());
        let (offset, epoch) = replicas.quorum.reached.unwrap_or(start);
        let synced = synced_by_server(replicas.iter().filter(|it| it.is_online()));
        // A replica says 0 until the snapshot that it was sent is on its disk.
        let offset = offset.max(synced.get(needed - 1).copied().filter(|&it| it > 0));
        let epoch = offset.map_or(epoch, |it| epoch.max(self.state.milestones.epoch_at(it)));
        replicas.quorum.reached = Some((offset, epoch));

        let is_syncing = |it: &Replica| it.synced.is_some_and(|synced| synced < it.applied);
        if epoch < self.engine.store.last_closed_change() && replicas.iter().any(is_syncing) {
            (replicas.quorum.ask_again_at).get_or_insert_with(|| Instant::now() + ASK_AGAIN_AFTER);
        }
    }
}
