//! Runs any program that takes `redis-server`'s command line.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, OnceLock};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use crate::{Client, Folder, Reply, ReplyExt, ReservedPort, wait_for};

/// How to start a server: the program, its folder, its port and its settings.
///
/// Clones share the folder and the port, so starting one again is a restart.
#[derive(Clone, Debug)]
pub struct Launch {
    program: PathBuf,
    folder: Folder,
    port: Arc<ReservedPort>,
    tls_port: Arc<OnceLock<ReservedPort>>,
    config_file: Option<PathBuf>,
    args: Vec<OsString>,
    env: Vec<(String, OsString)>,
}

impl Launch {
    /// `program` with its own defaults, in an empty folder, on a free port.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            folder: Folder::new(),
            port: Arc::new(ReservedPort::new().expect("a free loopback port")),
            tls_port: Arc::default(),
            config_file: None,
            args: Vec::new(),
            env: Vec::new(),
        }
    }

    /// Runs in `folder` instead.
    pub fn in_folder(mut self, folder: &Folder) -> Self {
        self.folder = folder.clone();
        self
    }

    /// Adds `--name value`. The last value given for a setting wins.
    pub fn set(self, name: &str, value: impl Into<OsString>) -> Self {
        self.arg(format!("--{name}")).arg(value)
    }

    /// Adds one argument as it is.
    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Sets a variable in the server's environment.
    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    /// Passes `path` as the first argument. The port and address are still set after it.
    pub fn config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.config_file = Some(path.into());
        self
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    pub(crate) fn tls_port(&self) -> u16 {
        let reserve = || ReservedPort::new().expect("a free loopback port");
        self.tls_port.get_or_init(reserve).number()
    }

    /// Starts the server and waits until it has loaded its data.
    #[track_caller]
    pub fn start(&self) -> Server {
        match self.try_start() {
            Ok(server) => server,
            Err(exit) => panic!("{} did not start: {exit}", self.program.display()),
        }
    }

    /// Expects the server to exit instead of serving.
    #[track_caller]
    pub fn refusal(&self) -> Exit {
        match self.try_start() {
            Ok(server) => panic!("expected a refusal, but it started:\n{}", server.log()),
            Err(exit) => exit,
        }
    }

    /// Waits until the server has either loaded its data or exited.
    #[track_caller]
    pub fn try_start(&self) -> Result<Server, Exit> {
        let mut server = self.spawn();
        server.wait_until_loaded()?;
        Ok(server)
    }

    /// Starts the process and returns at once; it may not be listening yet.
    #[track_caller]
    pub fn spawn(&self) -> Server {
        let log = NamedTempFile::with_prefix("holdfast-log-").expect("a log file");
        let sink = || {
            log.as_file()
                .try_clone()
                .expect("a second handle on the log")
        };
        let spawned = Command::new(&self.program)
            .args(&self.config_file)
            .args(["--bind", "127.0.0.1", "--port"])
            .arg(self.port.number().to_string())
            .args(&self.args)
            .envs(self.env.iter().cloned())
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .stdout(sink())
            .stderr(sink())
            .spawn();
        match spawned {
            Ok(child) => Server {
                child,
                log,
                launch: self.clone(),
            },
            Err(error) => panic!("cannot run {}: {error}", self.program.display()),
        }
    }
}

/// The kernel's letter for what a process is doing, or `None` if it is gone.
pub fn process_state(pid: Pid) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

/// How a server ended.
#[derive(Debug)]
pub struct Exit {
    pub status: ExitStatus,
    /// Standard output and standard error, interleaved.
    pub output: String,
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n{}", self.status, self.output)
    }
}

/// A running server, killed when dropped. A test that panics prints the end of its log.
#[derive(Debug)]
pub struct Server {
    child: Child,
    log: NamedTempFile,
    launch: Launch,
}

impl Server {
    pub fn port(&self) -> u16 {
        self.launch.port.number()
    }

    /// The address as the tools and client libraries take it.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The processes that the server has forked and not yet reaped.
    pub fn children(&self) -> Vec<Pid> {
        let list = format!("/proc/{0}/task/{0}/children", self.pid());
        let list = fs::read_to_string(list).expect("the kernel lists a process's children");
        let ids = list.split_whitespace().filter_map(|id| id.parse().ok());
        ids.map(Pid::from_raw).collect()
    }

    /// Runs `command`, which forks, until a child is caught before it ends, and stops that child.
    #[track_caller]
    pub fn stopped_child(&self, command: &str) -> Pid {
        let mut client = self.client();
        wait_for("a child to be caught", || {
            wait_for("earlier children to end", || {
                self.children().is_empty().then_some(())
            });
            client.run_ok(command);
            let child = *self.children().first()?;
            // Until it has let go of its parent's sockets, stopping it would keep them open.
            let open_files =
                || fs::read_dir(format!("/proc/{child}/fd")).map_or(0, Iterator::count);
            while open_files() > 5 {
                std::thread::yield_now();
            }
            kill(child, Signal::SIGSTOP).ok()?;
            let is_caught = wait_for("the child to stop", || match process_state(child) {
                Some('T') => Some(true),
                None | Some('Z' | 'X') => Some(false),
                Some(_) => None,
            });
            let info = client.run_ok("INFO persistence");
            (is_caught && info.text().contains("_in_progress:1")).then_some(child)
        })
    }

    pub fn folder(&self) -> &Folder {
        &self.launch.folder
    }

    pub fn dir(&self) -> &Path {
        self.folder().path()
    }

    /// What started this server, for starting it again with other settings.
    pub fn launch(&self) -> Launch {
        self.launch.clone()
    }

    /// A new RESP2 connection.
    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.port()).expect("connecting to the server")
    }

    /// What this process has printed so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).expect("reading the log")).into_owned()
    }

    /// Waits until the server answers something other than `-LOADING`, or exits.
    #[track_caller]
    pub fn wait_until_loaded(&mut self) -> Result<(), Exit> {
        wait_for("the server to load", || {
            if let Some(exit) = self.exited() {
                return Some(Err(exit));
            }
            let reply = Client::connect(self.port()).and_then(|mut c| c.try_call(&["PING"]));
            match reply.ok()? {
                Reply::Error(text) if text.starts_with("LOADING") => None,
                _ => Some(Ok(())),
            }
        })
    }

    /// Sends a signal without waiting for its effect.
    pub fn signal(&mut self, signal: Signal) {
        // Once the child is reaped, its id may belong to another process.
        if self.exited().is_none() {
            let pid = Pid::from_raw(self.pid().cast_signed());
            kill(pid, signal).expect("signalling the server");
        }
    }

    /// SIGSTOP, then waits for the main thread to stop. SIGCONT lets it go on.
    #[track_caller]
    pub fn freeze(&mut self) {
        self.signal(Signal::SIGSTOP);
        let pid = Pid::from_raw(self.pid().cast_signed());
        wait_for("the server to stop", || {
            (process_state(pid) == Some('T')).then_some(())
        });
    }

    /// Waits for the process to end by itself, as after `SHUTDOWN`.
    #[track_caller]
    pub fn wait(&mut self) -> Exit {
        wait_for("the server to exit", || self.exited())
    }

    /// SIGKILL, then waits for the process to end.
    pub fn kill(&mut self) -> Exit {
        self.signal(Signal::SIGKILL);
        self.wait()
    }

    /// SIGTERM, then waits for the process to end.
    #[track_caller]
    pub fn terminate(&mut self) -> Exit {
        self.signal(Signal::SIGTERM);
        self.wait()
    }

    /// Kills the process if it still runs, and starts it again on the same folder and port.
    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        *self = self.launch.start();
    }

    fn exited(&mut self) -> Option<Exit> {
        let status = self.child.try_wait().expect("polling the server")?;
        Some(Exit {
            status,
            output: self.log(),
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        const LINES_SHOWN: usize = 30;

        // Both fail only if the process is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n");
            eprintln!("--- log of {} ---\n{tail}", self.launch.program.display());
        }
    }
}
