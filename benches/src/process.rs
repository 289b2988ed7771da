//! What Linux knows of a server's process, so that no server reports on itself.

use std::fmt::Display;
use std::fs;
use std::time::Duration;

use holdfast_testkit::Server;
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

fn megabytes(pid: impl Display, file: &str, field: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let kib = (text.lines()).find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<f64>().ok()? * 1024.0 / 1e6)
}

pub fn resident_mb(server: &Server) -> f64 {
    megabytes(server.pid(), "status", "VmRSS:").expect("a running process")
}

/// The written memory that a process shares with no other, or `None` once it has ended.
pub fn private_dirty_mb(pid: Pid) -> Option<f64> {
    megabytes(pid, "smaps_rollup", "Private_Dirty:")
}

/// The time that its threads have spent running, with those that have ended.
pub fn cpu_time(server: &Server) -> Duration {
    let clock = clock_getcpuclockid(Pid::from_raw(server.pid().cast_signed()));
    (clock.and_then(|clock| clock.now()))
        .expect("a running process")
        .into()
}

pub fn main_thread_cpu_time(server: &Server) -> Duration {
    let path = format!("/proc/{0}/task/{0}/schedstat", server.pid());
    let times = fs::read_to_string(path).expect("a running process");
    let running = times.split(' ').next().and_then(|first| first.parse().ok());
    Duration::from_nanos(running.expect("a time in nanoseconds"))
}

/// How many open descriptors (`fd`) or threads (`task`) it has.
pub fn entries(server: &Server, folder: &str) -> usize {
    let listing = fs::read_dir(format!("/proc/{}/{folder}", server.pid()));
    listing.expect("a running process").count()
}
