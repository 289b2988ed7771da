//! The section about loading, snapshots and the log.

use std::time::Duration;

use holdfast_commands::HostCall;
use holdfast_durable::history::HistoryStatus;
use holdfast_durable::{JobStatus, RecoverFrom, Status};

use super::Report;
use crate::clock::unix_time;
use crate::host::ServerHost;
use crate::storage::{Loader, Storage};

pub(super) fn persistence(report: &mut Report, host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    match &host.services.storage {
        Storage::Loading(loader) => loading(report, loader),
        _ => report.field("loading", 0),
    }
    report.field("async_loading", 0);
    let status = host.persistence_status(call);
    snapshots(report, &status);
    log(report, &status);
    recovery(report, &status);
    history(report, &status.history);
}

fn loading(report: &mut Report, loader: &Loader) {
    let (done, total) = loader.progress();
    let elapsed = loader.started_at.elapsed();
    report.field("loading", 1);
    report.field(
        "loading_start_time",
        unix_time().saturating_sub(elapsed).as_secs(),
    );
    report.field("loading_total_bytes", total);
    report.field("loading_loaded_bytes", done);
    report.decimal(
        "loading_loaded_perc",
        100.0 * done as f64 / total.max(1) as f64,
    );
    report.field(
        "loading_eta_seconds",
        match done {
            0 => 1,
            _ => (elapsed.as_secs_f64() * (total - done) as f64 / done as f64) as u64,
        },
    );
}

fn snapshots(report: &mut Report, status: &Status) {
    let saves = &status.saves;
    report.field("rdb_changes_since_last_save", status.unsaved_changes);
    report.flag("rdb_bgsave_in_progress", saves.running_for.is_some());
    report.field("rdb_last_save_time", saves.last_success_ms / 1000);
    report.field("rdb_last_bgsave_status", verdict(saves));
    report.field("rdb_last_bgsave_time_sec", seconds(saves.last_took));
    report.field("rdb_current_bgsave_time_sec", seconds(saves.running_for));
    report.field("rdb_saves", saves.runs);
    report.field("rdb_last_cow_size", saves.copied_bytes);
    report.field("rdb_last_load_keys_expired", status.startup.keys_expired);
    report.field("rdb_last_load_keys_loaded", status.startup.keys_loaded);
}

fn log(report: &mut Report, status: &Status) {
    let rewrites = &status.rewrites;
    report.flag("aof_enabled", status.aof_enabled);
    report.flag("aof_rewrite_in_progress", rewrites.running_for.is_some());
    report.flag("aof_rewrite_scheduled", rewrites.scheduled);
    report.field("aof_last_rewrite_time_sec", seconds(rewrites.last_took));
    report.field(
        "aof_current_rewrite_time_sec",
        seconds(rewrites.running_for),
    );
    report.field("aof_last_bgrewrite_status", verdict(rewrites));
    report.field("aof_rewrites", rewrites.runs);
    report.field(
        "aof_rewrites_consecutive_failures",
        rewrites.failures_in_a_row,
    );
    report.field(
        "aof_last_write_status",
        if status.aof_error.is_none() {
            "ok"
        } else {
            "err"
        },
    );
    report.field("aof_last_cow_size", rewrites.copied_bytes);
    if !status.aof_enabled {
        return;
    }
    report.field("aof_current_size", status.aof_size);
    report.field("aof_base_size", status.aof_base_size);
    report.flag("aof_pending_rewrite", rewrites.scheduled);
    report.field("aof_buffer_length", status.aof_buffered_bytes);
    report.flag("aof_pending_bio_fsync", status.aof_sync_running);
    report.field("aof_delayed_fsync", status.aof_sync_times.overlong);

    // Redis has no fields for these.
    report.field(
        "aof_last_write_error",
        status.aof_error.as_deref().unwrap_or_default(),
    );
    report.field("aof_unsynced_bytes", status.aof_unsynced_bytes);
    report.field("aof_unsynced_age_ms", status.aof_unsynced_age.as_millis());
    report.field("aof_typical_sync_usec", status.aof_typical_sync.as_micros());
    let syncs = status.aof_sync_times;
    report.field("aof_syncs", syncs.count);
    report.field("aof_total_sync_usec", syncs.total.as_micros());
    report.field("aof_longest_sync_usec", syncs.longest.as_micros());
}

/// What the start found. Redis has none of these.
fn recovery(report: &mut Report, status: &Status) {
    let found = &status.startup;
    let (source, other) = match found.source {
        None => ("none", "none"),
        Some(RecoverFrom::Rdb) => ("rdb", "aof"),
        Some(RecoverFrom::Aof) => ("aof", "rdb"),
    };
    let aside = if found.other_moved_aside {
        other
    } else {
        "none"
    };
    report.field("last_load_source", source);
    report.field("last_load_moved_aside", aside);
    report.field("last_load_time_ms", found.took.as_millis());
    report.field("aof_last_load_torn_bytes", found.torn_bytes);
}

/// Redis has none of these. They stay with the AOF off, since its files do.
fn history(report: &mut Report, history: &HistoryStatus) {
    report.field("aof_history_reach_ms", history.reach_ms.unwrap_or(-1));
    report.field("aof_history_generations", history.generations);
    report.field("aof_history_bytes", history.bytes);
    report.field("aof_history_unpacked_bytes", history.unpacked_bytes);
    report.flag("aof_history_purge_in_progress", history.is_purging);
    report.field(
        "aof_history_last_error",
        history.error.as_deref().unwrap_or_default(),
    );
}

fn verdict(job: &JobStatus) -> &'static str {
    if job.failures_in_a_row == 0 {
        "ok"
    } else {
        "err"
    }
}

fn seconds(duration: Option<Duration>) -> i64 {
    duration.map_or(-1, |duration| duration.as_secs().cast_signed())
}
