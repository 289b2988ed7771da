//! FAILOVER: pauses writes until a replica has them all, and then changes places with it.

use std::time::{Duration, Instant};

use holdfast_commands::{CommandError, CommandResult};
use tracing::{info, warn};

use super::{Replica, Replicator};
use crate::config::Address;
use crate::execute::Paused;

/// Ended by hand long before this.
const PAUSE: Duration = Duration::from_secs(365 * 24 * 3600);

pub struct Failover {
    /// Any replica will do, if there is none.
    pub to: Option<Address>,
    pub deadline: Option<Instant>,
    /// At the deadline, go on even though the replica is behind.
    pub is_forced: bool,
}

impl Replicator<'_> {
    pub fn begin_failover(&mut self, failover: Failover) -> CommandResult {
        let refuse = |text| Err(CommandError::fixed(text));
        let replicas = &self.state.replicas;
        let chosen = |replica: &&Replica| Some(&replica.address) == failover.to.as_ref();
        if self.state.failover.is_some() {
            return refuse("ERR FAILOVER already in progress.");
        } else if self.state.upstream.is_some() {
            return refuse("ERR FAILOVER is not valid when server is a replica.");
        } else if replicas.iter().next().is_none() {
            return refuse("ERR FAILOVER requires connected replicas.");
        } else if failover.is_forced && (failover.to.is_none() || failover.deadline.is_none()) {
            return refuse(
                "ERR FAILOVER with force option requires both a timeout and target HOST and IP.",
            );
        }
        match replicas.iter().find(chosen) {
            None if failover.to.is_some() => {
                return refuse("ERR FAILOVER target HOST and PORT is not a replica.");
            }
            Some(replica) if !replica.is_online() => {
                return refuse("ERR FAILOVER target replica is not online.");
            }
            _ => {}
        }
        info!("Failing over: writes are paused until a replica has them all");
        self.pause.extend(Paused::Writes, PAUSE)?;
        self.state.failover = Some(failover);
        self.state.replicas.want_acks();
        Ok(())
    }

    pub(super) fn advance_failover(&mut self, now: Instant) {
        let (Some(failover), None) = (&self.state.failover, &self.state.upstream) else {
            return;
        };
        let end = self
            .engine
            .effects
            .stream_mark()
            .map(|mark| mark.point.offset);
        let is_ready = |replica: &&Replica| {
            failover.to.as_ref().is_none_or(|to| *to == replica.address)
                && !self.state.replicas.wants_acks()
                && replica.is_online()
                && Some(replica.applied) == end
        };
        let is_late = failover.deadline.is_some_and(|deadline| now >= deadline);
        let successor = match self.state.replicas.iter().find(is_ready) {
            Some(replica) => Some(replica.address.clone()),
            None if is_late => failover.to.clone().filter(|_| failover.is_forced),
            None => return,
        };
        match successor {
            Some(address) => self.follow(address, true),
            None => self.abort_failover("no replica caught up in time"),
        }
    }

    /// Goes on as a primary.
    pub fn abort_failover(&mut self, reason: &str) {
        warn!("The failover is called off: {reason}");
        if self.state.upstream.is_some() {
            self.lead();
        }
        self.end_failover();
        self.state.is_reconfigured = true;
    }

    pub(super) fn end_failover(&mut self) {
        if self.state.failover.take().is_some() {
            self.pause.end();
        }
    }
}
