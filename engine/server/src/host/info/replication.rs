//! The Replication section, which Sentinel reads.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use holdfast_commands::{Feed, HostCall};

use super::Report;
use crate::host::ServerHost;
use crate::replication::Upstream;

pub(super) fn replication(report: &mut Report, host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    let (replication, config) = (&host.services.replication, &host.services.config);
    let (effects, now) = (&call.engine.effects, Instant::now());
    let (point, replicas) = (effects.stream_point(), &replication.replicas);
    let offset = point.map_or(0, |point| point.offset);

    report.field(
        "role",
        config.primary.as_ref().map_or("master", |_| "slave"),
    );
    if let Some(primary) = &config.primary {
        report.field("master_host", &primary.host);
        report.field("master_port", primary.port);
        let upstream = replication.upstream.as_ref();
        let link = upstream
            .filter(|it| !it.is_syncing())
            .and_then(|it| host.others.get_mut(it.slot()?));
        let silence = link.map(|it| now.saturating_duration_since(it.profile.heard_at));
        report.field("master_link_status", silence.map_or("down", |_| "up"));
        report.field(
            "master_last_io_seconds_ago",
            silence.map_or(-1, |it| it.as_secs() as i64),
        );
        report.flag(
            "master_sync_in_progress",
            upstream.is_some_and(Upstream::is_syncing),
        );
        report.field("slave_read_repl_offset", offset);
        report.field("slave_repl_offset", offset);
        if silence.is_none() {
            outage(report, upstream, now);
        }
        report.field("slave_priority", config.replica_priority);
        report.flag("slave_read_only", true);
        report.flag("replica_announced", config.is_announced);
    }
    report.field("connected_slaves", replicas.iter().count());
    if config.replicas_to_write > 0 || config.replicas_to_ack > 0 {
        report.field("min_slaves_good_slaves", replicas.good(config, now).count());
    }
    for (index, replica) in replicas.iter().enumerate() {
        let (ip, port) = (&replica.address.host, replica.address.port);
        let (state, lag) = (replica.state_name(), replica.lag_seconds(now));
        report.field(
            format_args!("slave{index}"),
            format_args!(
                "ip={ip},port={port},state={state},offset={},lag={lag}",
                replica.applied
            ),
        );
    }
    let failover = match (&replication.failover, &replication.upstream) {
        (None, _) => "no-failover",
        (Some(_), None) => "waiting-for-sync",
        (Some(_), Some(_)) => "failover-in-progress",
    };
    report.field("master_failover_state", failover);

    let (feed, id) = (effects.feed(), point.map(|point| point.id));
    let branch = feed.and_then(Feed::branched_from);
    report.field("master_replid", id.unwrap_or(replication.idle_id));
    report.field("master_replid2", branch.unwrap_or_default().0);
    report.field("master_repl_offset", offset);
    report.field(
        "second_repl_offset",
        branch.map_or(-1, |(_, until)| until.cast_signed() + 1),
    );
    report.flag("repl_backlog_active", feed.is_some());
    report.field("repl_backlog_size", config.backlog_bytes);
    report.field(
        "repl_backlog_first_byte_offset",
        feed.map_or(0, |it| it.start() + 1),
    );
    report.field(
        "repl_backlog_histlen",
        feed.map_or(0, |it| offset - it.start()),
    );
}

fn outage(report: &mut Report, upstream: Option<&Upstream>, now: Instant) {
    if let Some(upstream) = upstream.filter(|it| it.is_syncing()) {
        let (total, done) = (&upstream.progress.total, &upstream.progress.done);
        report.field("master_sync_total_bytes", total.load(Relaxed));
        report.field("master_sync_read_bytes", done.load(Relaxed));
    }
    let lost_at = upstream.and_then(|it| it.lost_at);
    let seconds = lost_at.map(|at| now.saturating_duration_since(at).as_secs() as i64);
    report.field("master_link_down_since_seconds", seconds.unwrap_or(-1));
    if let Some(trouble) = upstream.and_then(|it| it.trouble.as_ref()) {
        report.field("master_link_error", trouble);
    }
}
