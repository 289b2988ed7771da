//! Each replica gets a snapshot that it loads, or a refusal before it drops its own data.

use std::process::Command;

use holdfast_testkit::{Folder, Product, Server, Signal, wait_until};

use super::launch;
use crate::output_of;

fn primary_with_field_expiry() -> Server {
    let primary = launch(Product::Holdfast).start();
    primary.client().run_ok("HSET h a 1 b 2");
    primary.client().run_ok("HEXPIRE h 9000 FIELDS 1 a");
    primary
}

#[test]
fn field_expiry_reaches_each_family_in_its_own_form() {
    let primary = primary_with_field_expiry();
    let products = [Product::Redis74, Product::Redis88, Product::Valkey91];
    let replicas = products.map(|product| launch(product).start());
    for replica in &replicas {
        replica.follow(&primary);
    }
    primary.client().run_ok("HSETEX h EX 9000 FIELDS 1 c 3");
    for (product, replica) in products.iter().zip(&replicas) {
        replica.assert_mirrors(&primary, &product.to_string());
    }
}

#[test]
fn a_replica_that_cannot_hold_the_data_is_told_so_and_keeps_its_own() {
    let primary = primary_with_field_expiry();
    let replica = launch(Product::Redis72).start();
    replica.client().fill("own:", 10);
    let before = replica.state();
    (replica.client()).run_ok(&format!("REPLICAOF {}", primary.address()));
    for server in [&primary, &replica] {
        wait_until("the refusal", || {
            server.log().contains("hash field expiry needs Redis 7.4")
        });
    }
    replica.state().assert_same(&before, "after the refusal");
}

#[test]
fn redis_cli_fetches_a_dump() {
    let primary = launch(Product::Holdfast).start();
    primary.client().fill("key:", 5000);
    for product in crate::STOCK_SERVERS {
        let folder = Folder::new();
        let mut cli = Command::new(product.program("redis-cli"));
        let cli = cli.args(["-p", &primary.port().to_string(), "--rdb"]);
        output_of(cli.arg(folder.path().join("dump.rdb")));
        let reader = product.launch().in_folder(&folder).start();
        (reader.state()).assert_same(&primary.state(), &product.to_string());
    }
}

#[test]
fn the_first_field_expiry_in_the_stream_stops_only_a_replica_that_lacks_it() {
    let mut primary = launch(Product::Holdfast).start();
    let [mut old, new] =
        [Product::Redis72, Product::Redis74].map(|product| launch(product).start());
    primary.client().run_ok("HSET h a 1 b 2");
    for replica in [&old, &new] {
        replica.follow(&primary);
    }
    let before = primary.state();
    primary.client().run_ok("HEXPIRE h 9000 FIELDS 1 a");
    primary.client().run_ok("SET later 1");
    for server in [&primary, &old] {
        wait_until("the refusal", || {
            server.log().contains("hash field expiry needs Redis 7.4")
        });
    }
    new.assert_mirrors(&primary, "with field expiry");
    old.state().assert_same(&before, "after the refusal");

    // The backlog that is rebuilt from the log still has the command, though the data is clear.
    old.signal(Signal::SIGSTOP);
    primary.client().run_ok("HPERSIST h FIELDS 1 a");
    primary.restart();
    old.signal(Signal::SIGCONT);
    old.assert_mirrors(&primary, "without field expiry");
    assert!(!old.log().contains("unknown command"));
}
