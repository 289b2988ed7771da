//! The sections about the process: what it is, and what it uses.

use std::time::Instant;
use std::{env, io};

use holdfast_commands::HostCall;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::sysinfo::sysinfo;
use nix::sys::time::TimeVal;
use nix::sys::utsname::uname;

use super::Report;

use crate::clock::unix_time;
use crate::config::Source;
use crate::host::memory::Breakdown;
use crate::host::{REDIS_VERSION, ServerHost};

/// The facts that hold for one run of the server.
pub struct Instance {
    run_id: String,
    started_at: Instant,
    pub config_file: Option<Source>,
}

impl Instance {
    pub fn new(config_file: Option<Source>) -> io::Result<Self> {
        let mut id = [0; 20];
        getrandom::fill(&mut id).map_err(io::Error::other)?;
        Ok(Self {
            run_id: hex::encode(id),
            started_at: Instant::now(),
            config_file,
        })
    }
}

pub(super) fn server(report: &mut Report, host: &mut ServerHost<'_>, _: &mut HostCall<'_>) {
    let (config, instance) = (&host.services.config, &host.services.instance);
    let uptime = instance.started_at.elapsed().as_secs();
    report.field("redis_version", REDIS_VERSION);
    report.field("holdfast_version", env!("CARGO_PKG_VERSION"));
    report.field("server_name", "holdfast");
    report.field("redis_mode", "standalone");
    if let Ok(os) = uname() {
        let [name, release, machine] =
            [os.sysname(), os.release(), os.machine()].map(|part| part.display());
        report.field("os", format_args!("{name} {release} {machine}"));
    }
    report.field("arch_bits", usize::BITS);
    report.field("multiplexing_api", "epoll");
    report.field("process_id", std::process::id());
    report.field("process_supervised", host.services.supervisor.name());
    report.field("run_id", &instance.run_id);
    report.field(
        "tcp_port",
        if config.port == 0 {
            config.tls_port
        } else {
            config.port
        },
    );
    report.field("server_time_usec", unix_time().as_micros());
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / (24 * 60 * 60));
    report.field("hz", config.effective_hz());
    report.field("configured_hz", config.hz);
    report.field(
        "executable",
        env::current_exe().unwrap_or_default().display(),
    );
    let file = instance.config_file.as_ref().map(|file| file.path.clone());
    report.field("config_file", file.unwrap_or_default().display());
    report.field("io_threads_active", u8::from(config.io_threads > 1));
}

pub(super) fn memory(report: &mut Report, host: &mut ServerHost<'_>, call: &mut HostCall<'_>) {
    let used = Breakdown::measure(host, call);
    let (config, backlog) = (&host.services.config, call.engine.store.backlog());
    let system = sysinfo().map_or(0, |system| system.ram_total() as usize);
    for (name, bytes) in [
        ("used_memory", used.heap.allocated),
        ("used_memory_rss", used.resident),
        ("used_memory_peak", used.peak),
        ("total_system_memory", system),
        ("maxmemory", config.max_memory_bytes),
    ] {
        report.field(name, bytes);
        report.field(format_args!("{name}_human"), human_size(bytes));
    }
    report.field(
        "maxmemory_policy",
        config.eviction_policy_name().escape_ascii(),
    );
    for (name, share) in [
        ("used_memory_peak_perc", used.peak_percentage()),
        ("used_memory_dataset_perc", used.dataset_percentage()),
    ] {
        report.field(name, format_args!("{share:.2}%"));
    }
    let scripting = &call.engine.scripting;
    let (scripts, functions) = scripting.used_bytes();
    let not_counted = used.log_buffers + used.backlog + backlog.bytes().unwrap_or(0);
    for (name, count) in [
        ("used_memory_overhead", used.overhead()),
        ("used_memory_startup", used.startup),
        ("used_memory_dataset", used.dataset()),
        ("used_memory_lua", scripts),
        ("used_memory_vm_eval", scripts),
        ("used_memory_vm_functions", functions),
        ("number_of_cached_scripts", scripting.cached_scripts()),
        ("number_of_libraries", call.engine.store.libraries().len()),
        ("allocator_allocated", used.heap.allocated),
        ("allocator_active", used.heap.active),
        ("allocator_resident", used.heap.resident),
        ("mem_not_counted_for_evict", not_counted),
        ("mem_replication_backlog", used.backlog),
        ("mem_total_replication_buffers", used.backlog),
        ("mem_clients_slaves", used.replicas),
        ("mem_clients_normal", used.clients),
        ("mem_aof_buffer", used.log_buffers),
        ("lazyfree_pending_objects", backlog.objects()),
        ("lazyfreed_objects", backlog.freed_objects()),
    ] {
        report.field(name, count);
    }
    let layers = [
        "allocator_frag",
        "allocator_rss",
        "rss_overhead",
        "mem_fragmentation",
    ];
    for (layer, (ratio, bytes)) in layers.into_iter().zip(used.waste()) {
        report.decimal(&format!("{layer}_ratio"), ratio);
        report.field(format_args!("{layer}_bytes"), bytes);
    }
    report.field("mem_allocator", "jemalloc");
}

/// As Redis spells a size: `512B`, `1.50K`, `23.54G`.
fn human_size(bytes: usize) -> String {
    let power = (bytes.max(1).ilog(1024) as usize).min(5);
    match "BKMGTP".as_bytes()[power] {
        b'B' => format!("{bytes}B"),
        unit => format!(
            "{:.2}{}",
            bytes as f64 / 1024_f64.powi(power as i32),
            char::from(unit)
        ),
    }
}

pub(super) fn cpu(report: &mut Report, _: &mut ServerHost<'_>, _: &mut HostCall<'_>) {
    let seconds = |time: TimeVal| format!("{}.{:06}", time.tv_sec(), time.tv_usec());
    for (suffix, who) in [
        ("", UsageWho::RUSAGE_SELF),
        ("_children", UsageWho::RUSAGE_CHILDREN),
        ("_main_thread", UsageWho::RUSAGE_THREAD),
    ] {
        if let Ok(usage) = getrusage(who) {
            report.field(
                format_args!("used_cpu_sys{suffix}"),
                seconds(usage.system_time()),
            );
            report.field(
                format_args!("used_cpu_user{suffix}"),
                seconds(usage.user_time()),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_spelled_as_in_redis() {
        let sizes = [0, 1023, 1024, 931_128, 25_273_528_320].map(human_size);
        assert_eq!(sizes, ["0B", "1023B", "1.00K", "909.30K", "23.54G"]);
    }
}
