//! A sync that returns EIO, staged by strace on the server that the test started.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use holdfast_testkit::{Folder, Product, ReplyExt, Server, Writers, wait_until};

/// Makes each sync of one file fail, from some moment soon.
pub struct FailingSyncs {
    strace: Child,
    scratch: Folder,
}

impl FailingSyncs {
    pub fn of(server: &Server, file: &Path) -> Self {
        let scratch = Folder::new();
        let strace = Command::new("strace")
            .args([
                "-f",
                "-e",
                "trace=fdatasync",
                "-e",
                "inject=fdatasync:error=EIO",
                "-P",
            ])
            .arg(file)
            .args(["-p", &server.pid().to_string(), "-o"])
            .arg(scratch.join("trace"))
            .stderr(Stdio::null())
            .spawn()
            .expect("strace is installed");
        Self { strace, scratch }
    }

    /// Gives the trace.
    pub fn stop(mut self) -> String {
        self.strace
            .kill()
            .and_then(|()| self.strace.wait())
            .unwrap();
        std::fs::read_to_string(self.scratch.join("trace")).unwrap()
    }
}

#[test]
fn nothing_it_covered_is_acknowledged_and_fresh_files_take_over() {
    for policy in ["always", "everysec"] {
        let mut server = Product::Holdfast
            .launch()
            .set("appendfsync", policy)
            .start();
        let first_log = server
            .folder()
            .join("appendonlydir/appendonly.aof.1.incr.aof");
        let writers = Writers::start(&server);
        writers.wait_for_more(100);

        let syncs = FailingSyncs::of(&server, &first_log);
        let acknowledged = writers.join();
        let mut client = server.client();
        wait_until("writes to resume", || !client.run("SET later 1").is_error());

        let trace = syncs.stop();
        assert_eq!(
            trace.matches("INJECTED").count(),
            1,
            "the sync was retried: {trace}"
        );
        assert!(server.log().contains("Input/output error") && !first_log.exists());
        server.restart();
        acknowledged.assert_all_kept(&server, policy);
        assert_eq!(server.client().run("GET later").text(), "1");
    }
}
