//! What the tool's folders mean to replication, and what a replica's history holds.

use super::restore::restored_state;
use super::*;

#[test]
fn the_data_that_a_full_sync_replaced_can_be_restored() {
    let (primary, replica) = (launch().start(), launch().start());
    primary.client().run_ok("SET new 1");
    replica.client().fill("in-base:", 10);
    replica.client().rewrite_aof();
    replica.client().fill("logged:", 10);
    let old = replica.state();
    replica.follow(&primary);
    replica.assert_mirrors(&primary, "after the sync");

    let folder = replica.folder();
    let (_, text) = aoftool(folder, "info .");
    let first_reach = text.lines().find(|line| line.contains("reach:")).unwrap();
    let end = first_reach.split([' ', ',']).rfind(|it| it.ends_with('Z'));
    let restored = restored_state(folder, &format!("--until {}", end.unwrap()));
    restored.assert_same(&old, "from the history");
}

#[test]
fn only_an_exact_copy_of_a_replica_goes_on_without_a_full_sync() {
    let (primary, replica) = (launch().start(), launch().start());
    replica.follow(&primary);
    primary.client().fill("key:", 10);
    replica.assert_mirrors(&primary, "before the copies");
    for (command, full_syncs) in [
        ("backup .", 0),
        ("restore . --match key:1", 1),
        ("repair .", 1),
    ] {
        let (out, served) = (Folder::new(), Folder::new());
        let line = format!("{command} -o {}", out.join("new").display());
        assert_eq!(aoftool(replica.folder(), &line).0, 0, "{line}");
        served.copy_in(&out.join("new/appendonlydir"), "appendonlydir");
        primary.client().run_ok("INCR later");

        let (before, port) = (primary.syncs().0, primary.port().to_string());
        let launch = launch().in_folder(&served).set("replicaof", "127.0.0.1");
        launch.arg(port).start().assert_mirrors(&primary, command);
        assert_eq!(primary.syncs().0 - before, full_syncs, "{command}");
    }
}
