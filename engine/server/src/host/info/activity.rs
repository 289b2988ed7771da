//! The sections about clients, commands and keys.

use holdfast_commands::{HostCall, TopicKind, table};

use super::Report;
use crate::acl::Reason;
use crate::clients::Client;
use crate::host::ServerHost;
use crate::key_counts;

pub(super) fn clients(report: &mut Report, host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    let clients = &*host.others;
    report.field("connected_clients", clients.len());
    report.field("maxclients", host.services.config.max_clients);
    report.field(
        "blocked_clients",
        clients
            .iter()
            .filter(|client| client.wait.is_some())
            .count(),
    );
    let largest = |size: fn(&Client) -> usize| clients.iter().map(size).max().unwrap_or(0);
    report.field(
        "client_recent_max_input_buffer",
        largest(Client::input_bytes),
    );
    report.field(
        "client_recent_max_output_buffer",
        largest(|it| it.output.unsent()),
    );
    let subscribers = clients.iter().filter(|client| client.session.subscribed);
    report.field("pubsub_clients", subscribers.count());
    let tracking = &host.services.messaging.tracking;
    report.field("tracking_clients", tracking.client_count());
    report.field("clients_in_timeout_table", clients.deadlines.len());
    report.field(
        "total_blocking_keys",
        call.engine.observers.waiters.key_count(),
    );
}

pub(super) fn stats(report: &mut Report, host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    let (server, commands, keys) = (
        &host.services.stats,
        &call.engine.stats,
        call.engine.store.stats(),
    );
    let (rates, syncs) = (server.rates(), host.services.replication.replicas.counts);
    let (now_over, total_over) = host.services.memory.time_over_limit();
    let broker = &host.services.messaging.broker;
    let tracking = &host.services.messaging.tracking;
    let channels = |kind| broker.channels(kind).len() as u64;
    for (name, count) in [
        ("total_connections_received", server.connections_received),
        ("total_commands_processed", commands.commands_processed()),
        ("instantaneous_ops_per_sec", rates.commands as u64),
        ("total_net_input_bytes", server.input_bytes),
        ("total_net_output_bytes", server.output_bytes),
        ("rejected_connections", server.connections_rejected),
        ("sync_full", syncs.full),
        ("sync_partial_ok", syncs.partial),
        ("sync_partial_err", syncs.partial_refused),
        ("expired_keys", keys.expired),
        ("expired_subkeys", keys.expired_fields),
        ("evicted_keys", keys.evicted),
        ("evicted_clients", server.evicted_clients),
        (
            "total_eviction_exceeded_time",
            total_over.as_millis() as u64,
        ),
        (
            "current_eviction_exceeded_time",
            now_over.as_millis() as u64,
        ),
        ("keyspace_hits", keys.hits),
        ("keyspace_misses", keys.misses),
        ("pubsub_channels", channels(TopicKind::Channel)),
        ("pubsub_patterns", broker.pattern_count() as u64),
        ("pubsubshard_channels", channels(TopicKind::ShardChannel)),
        ("tracking_total_keys", tracking.read_keys.len() as u64),
        ("tracking_total_items", tracking.read_keys.items() as u64),
        ("tracking_total_prefixes", tracking.prefixes.len() as u64),
        ("total_error_replies", commands.error_replies),
        ("total_reads_processed", server.reads),
        ("total_writes_processed", server.writes),
        ("io_threaded_reads_processed", server.threaded_reads),
        ("io_threaded_writes_processed", server.threaded_writes),
        ("tls_handshake_failures", server.failed_handshakes),
        (
            "client_query_buffer_limit_disconnections",
            server.input_limit_disconnections,
        ),
        (
            "client_output_buffer_limit_disconnections",
            server.output_limit_disconnections,
        ),
        ("eventloop_cycles", server.loop_turns),
        (
            "acl_access_denied_auth",
            server.denials[Reason::Auth as usize],
        ),
        (
            "acl_access_denied_cmd",
            server.denials[Reason::Command as usize],
        ),
        (
            "acl_access_denied_key",
            server.denials[Reason::Key as usize],
        ),
        (
            "acl_access_denied_channel",
            server.denials[Reason::Channel as usize],
        ),
    ] {
        report.field(name, count);
    }
    report.decimal("instantaneous_input_kbps", rates.input_bytes / 1024.0);
    report.decimal("instantaneous_output_kbps", rates.output_bytes / 1024.0);
    let persistence = host.persistence_status(call);
    report.field("latest_fork_usec", persistence.last_fork.as_micros());
    report.field("total_forks", persistence.forks);
}

pub(super) fn commands(report: &mut Report, _: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    for (command, stats) in table::all().iter().zip(&call.engine.stats.by_command) {
        let (calls, rejected, failed) = (stats.calls, stats.rejected, stats.failed);
        if calls + rejected > 0 {
            let (micros, each) = (
                stats.nanos / 1000,
                stats.nanos as f64 / 1000.0 / calls.max(1) as f64,
            );
            report.field(
                format_args!("cmdstat_{}", command.name),
                format_args!(
                    "calls={calls},usec={micros},usec_per_call={each:.2},\
                     rejected_calls={rejected},failed_calls={failed}"
                ),
            );
        }
    }
}

pub(super) fn latency(report: &mut Report, host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    let config = &host.services.config;
    if !config.latency_tracking || config.latency_percentiles.is_empty() {
        return;
    }
    for (command, stats) in table::all().iter().zip(&call.engine.stats.by_command) {
        if stats.durations.count() > 0 {
            let show = |&percent: &f64| {
                let micros = stats.durations.percentile(percent) as f64 / 1000.0;
                format!("p{percent}={micros:.3}")
            };
            let shown: Vec<_> = config.latency_percentiles.iter().map(show).collect();
            report.field(
                format_args!("latency_percentiles_usec_{}", command.name),
                shown.join(","),
            );
        }
    }
}

pub(super) fn errors(report: &mut Report, _: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    for (code, count) in &call.engine.stats.errors_by_code {
        report.field(
            format_args!("errorstat_{code}"),
            format_args!("count={count}"),
        );
    }
}

pub(super) fn keyspace(report: &mut Report, host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    let store = &mut call.engine.store;
    let is_held_up = (host.services.storage.persistence()).is_ok_and(|log| log.is_held_up())
        || host.services.replication.release_limit().is_some();
    let counts = if is_held_up && store.last_change() > host.services.released() {
        host.services.safe_key_counts.counts.clone()
    } else {
        store.observe_everything();
        key_counts::count(store)
    };
    for count in counts {
        let (keys, expiring, ttl) = (count.keys, count.expiring, count.average_ttl_ms);
        report.field(
            format_args!("db{}", count.db),
            format_args!("keys={keys},expires={expiring},avg_ttl={ttl}"),
        );
    }
}
