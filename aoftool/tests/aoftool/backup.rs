//! Backups of running servers, and what a server or `restore` then makes of them.

use holdfast_toolkit::json;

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
