//! Backups of running servers, and what a server or `restore` then makes of them.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Stdio;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use holdfast_testkit::{State, Writers, wait_until};
use holdfast_toolkit::{json, now_ms};

use super::*;

/// A folder in which `copy` is the backup.
struct Vault(Folder);

impl Vault {
    fn new() -> Self {
        Self(Folder::new())
    }

    fn line(source: &Folder) -> String {
        format!("backup {} -o copy", source.path().display())
    }

    #[track_caller]
    fn take(&self, source: &Folder) -> Value {
        let (status, found) = report(&self.0, &Self::line(source));
        assert_eq!(status, 0, "{found}");
        let (status, verified) = report(&self.0, "verify copy");
        assert!(status == 0 && verified["status"] == "sound", "{verified}");
        found
    }

    #[track_caller]
    fn refuses(&self, source: &Folder, status: i32, message: &str) {
        let before = self.0.files();
        let (found, text) = aoftool(&self.0, &Self::line(source));
        assert!(found == status && text.contains(message), "{text}");
        assert!(self.0.files() == before);
    }

    /// A server on a copy of the backup.
    fn serve(&self) -> Server {
        launch()
            .in_folder(&self.0.copy_of("copy"))
            .set("dir", "copy")
            .start()
    }

    fn serve_in_place(&self) -> Server {
        launch().in_folder(&self.0).set("dir", "copy").start()
    }

    #[track_caller]
    fn state_at(&self, time_ms: i64) -> State {
        let (status, text) = aoftool(
            &self.0,
            &format!("restore copy --until {time_ms} -o then --force"),
        );
        assert_eq!(status, 0, "{text}");
        launch()
            .in_folder(&self.0)
            .set("dir", "then")
            .start()
            .state()
    }
}

/// A time after every write so far and before any other, and the data then.
fn moment(server: &Server) -> (i64, State) {
    let time_ms = now_ms();
    wait_until("the next millisecond", || now_ms() > time_ms + 1);
    (time_ms, server.state())
}

#[test]
fn every_acknowledged_write_is_copied_under_load_and_rewrites() {
    let (mut server, vault) = (launch().start(), Vault::new());
    let writers = Writers::start(&server);
    let mut copies = Vec::new();
    thread::scope(|scope| {
        let rewriter = scope.spawn(|| {
            for _ in 0..12 {
                writers.wait_for_more(5);
                server.client().rewrite_aof();
            }
        });
        while !rewriter.is_finished() || copies.len() < 4 {
            let began = Instant::now();
            assert_eq!(vault.take(server.folder())["gaps"], json!([]));
            copies.push((began, Vault(vault.0.copy_of("copy"))));
        }
    });
    server.kill();
    let acknowledged = writers.join();
    for (began, copy) in copies.iter().step_by(copies.len() / 4) {
        acknowledged.assert_kept_until(*began, &copy.serve(), "a backup");
    }

    // Every command that the source ever logged is in the copy, at the same position.
    vault.take(server.folder());
    let log = aoftool(server.folder(), "log . --json");
    assert!(log.0 == 0 && log.1.lines().count() > 100);
    assert!(aoftool(&vault.0, "log copy --json") == log);
}

#[test]
fn a_later_run_copies_only_what_is_new_and_every_moment_can_be_restored() {
    let (server, vault) = (launch().start(), Vault::new());
    let mut client = server.client();
    client.fill("old:", 2000);
    client.rewrite_aof();
    client.fill("new:", 2000);
    let mut moments = vec![moment(&server)];
    assert_eq!(vault.take(server.folder())["generations"], 1);
    let base = vault.0.join("copy/appendonlydir/appendonly.aof.2.base.rdb");
    let inode = base.metadata().unwrap().ino();

    for round in 0..3 {
        client.run_ok(&format!("SET round {round}"));
        moments.push(moment(&server));
        let copied = vault.take(server.folder())["copied_bytes"]
            .as_u64()
            .unwrap();
        assert!((50..500).contains(&copied), "{copied}");
    }
    assert_eq!(base.metadata().unwrap().ino(), inode);
    for command in ["DEL round", "FLUSHALL", "SET last 1"] {
        client.run_ok(command);
        moments.push(moment(&server));
        client.rewrite_aof();
    }
    let found = vault.take(server.folder());
    assert_eq!(
        (&found["generations"], &found["gaps"]),
        (&3.into(), &json!([]))
    );
    assert_eq!(vault.take(server.folder())["copied_bytes"], 0);

    for (time_ms, state) in &moments {
        vault
            .state_at(*time_ms)
            .assert_same(state, "a moment of the backup");
    }
    for path in files_under(&vault.0.join("copy")).keys() {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_gap_that_cannot_be_filled_is_reported_and_both_sides_are_kept() {
    for rewrites in [1, 2] {
        let (server, vault) = (launch().set("aof-history", "no").start(), Vault::new());
        let mut client = server.client();
        client.run_ok("SET a 1");
        let last_ms = vault.take(server.folder())["last_time_ms"].as_i64();
        let before = (last_ms.unwrap(), moment(&server).1);
        client.run_ok("SET unseen 1");
        let within = moment(&server);
        (0..rewrites).for_each(|_| client.rewrite_aof());
        client.run_ok("SET b 1");
        let after = moment(&server);

        let found = vault.take(server.folder());
        let [gap] = &found["gaps"].as_array().unwrap()[..] else {
            panic!("{found}");
        };
        assert!((gap["from_ms"].as_i64()..gap["to_ms"].as_i64()).contains(&Some(within.0)));
        for (time_ms, state) in [before, after] {
            vault.state_at(time_ms).assert_same(&state, "beside a gap");
        }
        let (status, text) = aoftool(
            &vault.0,
            &format!("restore copy --until {} -o no", within.0),
        );
        assert!(status == 2 && text.contains("reach"), "{text}");
    }
}

#[test]
fn a_single_file_is_followed_as_it_grows_is_rewritten_and_is_upgraded() {
    let (source, vault) = (stock_log("SET a 1"), Vault::new());
    let replace_with = |commands| {
        let next = stock_log(commands);
        fs::copy(next.join("appendonly.aof"), source.join("appendonly.aof")).unwrap();
    };
    vault.take(&source);
    replace_with("SET a 1; SET b 1; MULTI; SET unfinished 1");
    assert_eq!(vault.take(&source)["copied_bytes"], 27);
    assert_eq!(keys(&vault.serve_in_place()), "0:a 0:b");
    replace_with("SET b 1; SET c 1");
    let found = vault.take(&source);
    assert!(
        found["generations"] == 1 && found["gaps"] != json!([]),
        "{found}"
    );

    let server = launch().in_folder(&source).start();
    server.client().run_ok("SET d 1");
    server.client().rewrite_aof();
    assert_eq!(vault.take(&source)["gaps"], json!([]));
    assert_eq!(keys(&vault.serve()), "0:b 0:c 0:d");
    // Each version of a single file has the same positions, so an earlier one must be named.
    let first = "copy/appendonlydir/history/appendonly.aof.1";
    let log = aoftool(&vault.0, "log copy --key d").1;
    assert!(log.contains("SET d 1") && log.contains(first), "{log}");
    assert_eq!(aoftool(&vault.0, &format!("restore {first} -o then")).0, 0);
    assert_eq!(
        keys(&launch().in_folder(&vault.0).set("dir", "then").start()),
        "0:a 0:b"
    );
}

#[test]
fn a_folder_that_is_not_this_sources_backup_is_refused() {
    let (source, vault) = (write_log(&launch()), Vault::new());
    vault.0.copy_in(source.path(), "copy");
    vault.refuses(&source, 2, "not a backup that aoftool made");

    let (vault, older) = (Vault::new(), source.copy_of("appendonlydir"));
    let write = |folder: &Folder, command| {
        let mut server = launch().in_folder(folder).start();
        server.client().run_ok(command);
        server.terminate();
    };
    write(&source, "SET more 1");
    vault.take(&source);
    vault.refuses(&write_log(&launch()), 2, "a backup of another server");
    vault.refuses(&stock_log("SET a 1"), 2, "a backup of another server");
    vault.refuses(&older, 2, "the two disagree");
    write(&older, "SET something-else 1");
    vault.refuses(&older, 2, "the two disagree");
    // Its files show that this is the source, moved.
    vault.take(&source.copy_of("appendonlydir"));

    let mut server = vault.serve_in_place();
    vault.refuses(&source, 2, "in use");
    server.terminate();
    write(&source, "DEL more");
    vault.take(&source);
    let damaged = Vault(vault.0.copy_of("copy"));
    replace(&damaged.0, "2.incr.aof", "value-1", "valuE-1");
    damaged.refuses(&source, 2, "a damaged backup");

    let mut server = vault.serve_in_place();
    assert_eq!(keys(&server), ALL_KEYS);
    server.client().run_ok("SET stray 1");
    server.terminate();
    vault.refuses(&source, 2, "has written to it");
}

#[test]
fn a_source_that_is_damaged_stale_or_without_an_aof_is_refused() {
    let (source, vault) = (write_log(&launch()), Vault::new());
    let damaged = source.copy_of("appendonlydir");
    replace(&damaged, "2.incr.aof", "value-1", "valuE-1");
    vault.refuses(&damaged, 1, "checksum");

    let server = launch().in_folder(&source).start();
    let mut client = server.client();
    client.run_ok("CONFIG SET appendonly no");
    vault.take(&source);
    client.run_ok("SET unlogged 1");
    vault.refuses(&source, 2, "the AOF is stale");
    client.run_ok("SAVE");
    vault.refuses(&source, 2, "the AOF is stale");
    vault.refuses(&source.copy_of("dump.rdb"), 2, "the AOF is off");
    client.run_ok("CONFIG SET appendonly yes");
    assert_ne!(vault.take(&source)["gaps"], json!([]));
    assert!(keys(&vault.serve()).contains("unlogged"));
}

#[test]
fn damage_in_the_sources_history_costs_only_that_generation() {
    let (source, vault) = (write_log(&launch()), Vault::new());
    let history = files_under(&source.join("appendonlydir/history"));
    let base = history
        .keys()
        .find(|path| path.to_str().unwrap().contains(".base."));
    fs::write(base.unwrap(), "REDIS0011 and nothing more").unwrap();
    let (status, found) = report(&source, "verify .");
    assert_eq!((status, &found["live"]), (1, &"sound".into()), "{found}");
    assert!(
        found["history"]["damaged"][0]["file"]
            .as_str()
            .unwrap()
            .contains("history")
    );
    assert_eq!(aoftool(&source, "verify . --no-history").0, 0);

    let (status, text) = aoftool(&vault.0, &Vault::line(&source));
    assert!(
        status == 1 && text.contains("left out, as damaged"),
        "{text}"
    );
    vault.take(&source);
    assert_eq!(keys(&vault.serve()), ALL_KEYS);
}

#[test]
fn a_killed_run_leaves_a_backup_that_the_next_one_finishes() {
    let (server, vault) = (launch().start(), Vault::new());
    let (mut client, mut rng) = (server.client(), fastrand::Rng::with_seed(1));
    let began = Instant::now();
    vault.take(server.folder());
    let usual = began.elapsed();
    for round in 0..12 {
        client.run_ok(&format!("SET k{round} 1"));
        if round % 2 == 1 {
            client.rewrite_aof();
        }
        let mut run = command(&vault.0, &Vault::line(server.folder()))
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        thread::sleep(usual.mul_f32(rng.f32()).min(Duration::from_millis(200)));
        run.kill().unwrap();
        run.wait().unwrap();
        let (status, found) = report(&vault.0, "verify copy --deep");
        assert!(
            status == 0 && found["keys"].as_u64() >= Some(round),
            "{found}"
        );
        assert_eq!(vault.take(server.folder())["gaps"], json!([]));
    }
    let log = aoftool(server.folder(), "log . --json");
    assert_eq!((log.0, log.1.lines().count()), (0, 12));
    assert_eq!(aoftool(&vault.0, "log copy --json"), log);
}

mod simulated {
    use holdfast_durable::Progress;
    use holdfast_durable::disk::{self, OsDisk};
    use holdfast_durable::offline::timeline::{Position, Timeline, TimelineError, Window};
    use holdfast_durable::offline::{
        Aof, BackupError, BackupOptions, Depth, backup, verify_aof, verify_history,
    };
    use holdfast_simulation::{Crash, Landing, Machine};

    use super::*;

    fn take(source: &Folder, machine: &Machine) -> Result<(), BackupError> {
        let options = BackupOptions {
            origin: "one",
            now_ms: now_ms(),
            threads: 1,
            progress: &Progress::default(),
        };
        let source = Aof::locate(Arc::new(OsDisk), source.path()).unwrap();
        let dir = disk::Folder::new(Arc::new(machine.clone()), "copy");
        backup(&source, &dir, &options).map(drop)
    }

    /// Checks every file. Gives the keys in the live base, and the commands that can be restored.
    fn inspect(machine: &Machine) -> (u64, Vec<Position>) {
        let copy = Aof::locate(Arc::new(machine.clone()), Path::new("copy")).unwrap();
        let progress = Progress::default();
        let live = verify_aof(&copy, Depth::Structure, 1, &progress).unwrap();
        let history = verify_history(&copy, Depth::Structure, 1, &progress).unwrap();
        history.into_iter().for_each(|found| drop(found.unwrap()));
        let timeline = Timeline::open(&copy, 1).unwrap();
        let (mut positions, window) = (Vec::new(), Window::default());
        let listed = timeline.list(&copy, window, &progress, |steps| {
            positions.extend(steps.iter().map(|step| step.position));
            Ok::<_, TimelineError>(())
        });
        listed.unwrap();
        (live.unwrap().rdb_keys, positions)
    }

    fn log_files(machine: &Machine) -> Vec<(PathBuf, Vec<u8>)> {
        let mut files = machine.state().files();
        files.retain(|(path, _)| {
            path.starts_with("copy/appendonlydir") && path.extension().unwrap() != "manifest"
        });
        files.sort();
        files
    }

    #[test]
    fn a_crash_at_any_call_leaves_a_backup_that_loads_and_goes_on() {
        let source = stock_log("SET first 1");
        let mut stages = vec![source.copy_of("appendonly.aof")];
        let mut server = launch().in_folder(&source).start();
        // The tail alone, rewrites whose history is there, and one whose history is not.
        for (stage, (rewrites, has_history)) in [(0, true), (0, true), (2, true), (1, false)]
            .into_iter()
            .enumerate()
        {
            let mut client = server.client();
            for n in 0..6 {
                client.run_ok(&format!("SET {stage}-{n} value"));
                (n < rewrites).then(|| client.rewrite_aof());
            }
            server.terminate();
            let copy = source.copy_of("appendonlydir");
            if !has_history {
                fs::remove_dir_all(copy.join("appendonlydir/history")).unwrap();
            }
            stages.push(copy);
            server = launch().in_folder(&source).start();
        }

        let mut machine = Machine::new(fastrand::Rng::with_seed(6));
        take(&stages[0], &machine).unwrap();
        for source in &stages[1..] {
            let (before, finished) = (inspect(&machine), machine.duplicate());
            take(source, &finished).unwrap();
            let calls = machine.state().calls..finished.state().calls;
            finished
                .state()
                .restart_after(Crash::Power(Landing::Nothing));
            let after = inspect(&finished);
            assert!(after.1.starts_with(&before.1) && after.1.len() >= before.1.len() + 5);
            for call in calls {
                for crash in [Crash::Process, Crash::Power(Landing::Anything)] {
                    let crashed = machine.duplicate();
                    crashed.state().stop_at = Some(call);
                    let _ = take(source, &crashed);
                    crashed.state().restart_after(crash);
                    let left = inspect(&crashed);
                    assert!([before.0, after.0].contains(&left.0), "{call} {crash:?}");
                    assert!(
                        left.1.starts_with(&before.1) && after.1.starts_with(&left.1),
                        "{call} {crash:?}: {left:?}"
                    );
                    take(source, &crashed)
                        .unwrap_or_else(|error| panic!("{call} {crash:?}: {error}"));
                    assert!(
                        log_files(&crashed) == log_files(&finished),
                        "{call} {crash:?}"
                    );
                }
            }
            machine = finished;
        }
    }
}
