//! What Linux knows of a server's process, so that no server reports on itself.

use std::fs;
use std::time::Duration;

use holdfast_testkit::Server;

fn read(server: &Server, file: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{file}", server.pid())).expect("a running process")
}

pub fn resident_mb(server: &Server) -> f64 {
    let status = read(server, "status");
    let field = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    let kib: f64 = field
        .and_then(|text| text.trim().parse().ok())
        .expect("VmRSS");
    kib * 1024.0 / 1e6
}

/// The time that its threads have spent running.
pub fn cpu_time(server: &Server) -> Duration {
    let threads = fs::read_dir(format!("/proc/{}/task", server.pid())).expect("a running process");
    let nanos = threads.map(|thread| {
        let id = thread.expect("a thread").file_name();
        let times = read(server, &format!("task/{}/schedstat", id.display()));
        let running = times.split(' ').next().and_then(|first| first.parse().ok());
        Duration::from_nanos(running.expect("a time in nanoseconds"))
    });
    nanos.sum()
}
