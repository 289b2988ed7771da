//! Keeps a snapshot or a command from a replica that is not known to hold it.

use std::net::SocketAddr;

use holdfast_format::rdb::Target;
use tracing::warn;

use super::dialect::{Needs, Probe};
use super::transfer::is_waiting;
use super::{Replica, Stage};
use crate::clients::{Clients, Fate};
use crate::config::Config;
use crate::replication::Replicator;
use crate::replication::errand::Runner;

impl Replica {
    /// Why it cannot be served. If that depends on a release that it has not named, it is asked.
    fn vet(
        &mut self,
        needs: Needs,
        clients: &mut Clients,
        config: &Config,
        runner: &Runner,
    ) -> Option<String> {
        let reason = needs.form_for(self.greeting.target).err()?;
        let profile = &clients.get_mut(self.slot)?.profile;
        if let (None, Some(ip)) = (self.greeting.target, profile.connection.peer_ip()) {
            let at = SocketAddr::new(ip, self.address.port);
            let probe = Probe::new(at, profile, config);
            self.inquiry = Some(runner.run(|interest| probe.run(interest)));
            return None;
        }
        Some(format!(
            "{reason}, and the replica is older or would not answer INFO"
        ))
    }
}

impl Replicator<'_> {
    /// Takes the answers of the replicas that were asked for their releases.
    pub(super) fn identify_replicas(&mut self) {
        for replica in &mut self.state.replicas.list {
            if let Some(target) = replica.inquiry.as_ref().and_then(|it| it.take_outcome()) {
                // One that will not say is taken for the oldest that we serve.
                replica.greeting.target = target.or(Some(Target::Redis72));
                replica.inquiry = None;
            }
        }
    }

    /// Leaves waiting only the replicas that are known to load the data.
    pub(super) fn vet_for_snapshot(&mut self, needs: Needs) {
        self.state.replicas.list.retain_mut(|replica| {
            if is_waiting(replica)
                && let Some(refusal) =
                    replica.vet(needs, self.clients, self.config, &self.state.runner)
            {
                warn!("Refused to sync replica {}: {refusal}", replica.address);
                if let Some(client) = self.clients.get_mut(replica.slot) {
                    (client.output.reply).error(format!("ERR Refusing a full sync: {refusal}"));
                }
                self.clients.close(replica.slot, Fate::Draining);
                return false;
            }
            true
        });
    }

    /// Stops the stream short of a command that a replica lacks. That replica then needs a
    /// snapshot, whose refusal tells it why.
    pub(super) fn vet_for_stream(&mut self) {
        let (replicas, Some(feed)) = (&mut self.state.replicas, self.engine.effects.feed()) else {
            return;
        };
        replicas.list.retain_mut(|replica| {
            let is_at_risk = replica.is_online()
                && replica.inquiry.is_none()
                && (replica.next).is_some_and(|next| feed.has_field_expiry_from(next));
            let (needs, runner) = (Needs::FIELD_EXPIRY, &self.state.runner);
            let refusal = is_at_risk.then(|| replica.vet(needs, self.clients, self.config, runner));
            match (refusal.flatten(), &replica.stage) {
                (None, _) => {}
                (Some(_), Stage::Continuing) => {
                    replicas.counts.turn_partial_into_full();
                    replica.next = None;
                    replica.enter(Stage::AwaitingSnapshot);
                }
                (Some(refusal), _) => {
                    warn!("Disconnected replica {}: {refusal}", replica.address);
                    self.clients.close(replica.slot, Fate::Closed);
                    return false;
                }
            }
            true
        });
    }
}
