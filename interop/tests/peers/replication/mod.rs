//! Replication with stock servers, both ways.

mod dialects;
mod relay;

use std::thread;

use holdfast_testkit::{Launch, Product, Server, State, Writers};

use relay::Relay;

/// Each is a primary and its replica.
pub const PAIRINGS: [(Product, Product); 9] = {
    use Product::*;
    [
        (Redis62, Holdfast),
        (Redis72, Holdfast),
        (Redis74, Holdfast),
        (Redis88, Holdfast),
        (Valkey91, Holdfast),
        (Holdfast, Redis72),
        (Holdfast, Redis74),
        (Holdfast, Redis88),
        (Holdfast, Valkey91),
    ]
};

pub fn launch(product: Product) -> Launch {
    (product.launch())
        .set("appendonly", "yes")
        .set("appendfsync", "always")
        .set("repl-diskless-sync-delay", "0")
        .set("repl-backlog-size", "64mb")
        .set("hz", "100")
}

/// Runs them side by side, since stock servers spend most of the time waiting to reconnect.
pub fn for_each_pairing(test: impl Fn(Product, Product) + Sync) {
    thread::scope(|scope| {
        for (primary, replica) in PAIRINGS {
            let (name, test) = (format!("{primary} to {replica}"), &test);
            let named = thread::Builder::new().name(name);
            (named.spawn_scoped(scope, move || test(primary, replica))).unwrap();
        }
    });
}

/// What our or their replica holds, and what `original`, a server of the primary's product, does.
pub fn states(product: Product, original: &Server, replica: &Server) -> [State; 2] {
    if product != Product::Redis62 {
        return [replica.state(), original.state()];
    }
    // It has no PEXPIRETIME, and it streams relative times, which each server adds to its own clock.
    original.client().run_ok("SAVE");
    let copy = original.folder().copy_of("dump.rdb");
    let reader = Product::Redis72.launch().in_folder(&copy).start();
    [replica.state(), reader.state()].map(|mut state| {
        let expiries = state.0.values_mut().flat_map(|it| &mut it.expiry_ms);
        expiries.for_each(|ms| *ms = 0);
        state
    })
}

fn assert_equal(product: Product, primary: &Server, replica: &Server, context: &str) {
    replica.catch_up_with(primary);
    let [copy, original] = states(product, primary, replica);
    copy.assert_same(&original, context);
}

#[test]
fn each_pairing_ends_equal_under_load_and_a_cut_link_goes_on() {
    for diskless in ["yes", "no"] {
        for_each_pairing(|product, other| {
            let primary = launch(product).set("repl-diskless-sync", diskless).start();
            let replica = launch(other).start();
            primary.client().fill("key:", 2000);
            replica.client().fill("stale:", 10);
            let writers = Writers::start(&primary);
            replica.follow(&primary);
            for side in [(&primary, "slave"), (&replica, "master")] {
                writers.wait_for_more(100);
                replica.catch_up_with(&primary);
                let before = primary.syncs();
                (side.0.client()).run_ok(&format!("CLIENT KILL TYPE {}", side.1));
                holdfast_testkit::wait_until("another sync", || primary.syncs() != before);
            }
            writers.wait_for_more(100);
            writers.stop(&primary);
            assert_equal(product, &primary, &replica, diskless);
            assert_eq!(primary.syncs(), (1, 2));
        });
    }
}

#[test]
fn either_side_killed_in_the_middle_of_a_sync_ends_equal() {
    for_each_pairing(|product, other| {
        let (mut primary, mut replica) = (launch(product).start(), launch(other).start());
        let relay = Relay::to(&primary);
        primary.client().fill("key:", 12_000);
        replica.client().fill("old:", 10);
        let old = replica.state();

        let writers = Writers::start(&primary);
        relay.interrupt_sync(&mut replica, Server::restart);
        replica.state().assert_same(&old, "the replica was killed");
        relay.interrupt_sync(&mut replica, |_| drop(primary.kill()));
        replica.state().assert_same(&old, "the primary was killed");

        let acknowledged = writers.join();
        primary.restart();
        acknowledged.assert_all_kept(&primary, "after its restart");
        let writers = Writers::start(&primary);
        replica.wait_for_link(&primary);
        writers.wait_for_more(100);
        writers.stop(&primary);
        assert_equal(product, &primary, &replica, "at the end");
    });
}

/// The backlog that we rebuild from the log has line feeds where pings and messages were.
#[test]
fn our_side_resumes_after_a_crash_without_a_full_sync() {
    for_each_pairing(|product, other| {
        let (mut primary, mut replica) = (launch(product).start(), launch(other).start());
        replica.follow(&primary);
        primary.client().fill("first:", 10);
        replica.catch_up_with(&primary);
        let write_more = |primary: &Server| {
            for line in ["SELECT 3", "SET a 1", "PUBLISH news text", "INCR a"] {
                primary.client().run_ok(line);
            }
        };
        if product == Product::Holdfast {
            replica.signal(holdfast_testkit::Signal::SIGSTOP);
            primary.client().run_ok("CLIENT KILL TYPE replica");
            write_more(&primary);
            primary.restart();
            replica.signal(holdfast_testkit::Signal::SIGCONT);
        } else {
            replica.kill();
            write_more(&primary);
            let port = primary.port().to_string();
            let launch = replica.launch().set("replicaof", "127.0.0.1");
            replica = launch.arg(port).start();
        }
        write_more(&primary);
        assert_equal(product, &primary, &replica, "after the crash");
        let full_syncs = i64::from(product != Product::Holdfast);
        assert_eq!(primary.syncs(), (full_syncs, 1));
    });
}

/// The steps of `docs/replication.md`, with writers running on whichever server is the primary.
#[test]
fn failover_moves_the_data_in_and_back_without_losing_a_write() {
    for product in crate::STOCK_SERVERS {
        let mut servers = [launch(product).start(), launch(Product::Holdfast).start()];
        servers[1].follow(&servers[0]);
        for _ in 0..2 {
            let [old, new] = &servers;
            let writers = Writers::start(old);
            writers.wait_for_more(100);
            new.catch_up_with(old);
            old.client().run_ok("FAILOVER");
            let acknowledged = writers.join();
            new.client().wait_for_info("role", "master");
            acknowledged.assert_all_kept(new, &product.to_string());
            old.assert_mirrors(new, &product.to_string());
            servers.reverse();
        }
        assert_eq!(servers.each_ref().map(|it| it.syncs().0), [1, 0]);
    }
}

#[test]
fn stock_replicas_count_towards_min_replicas_to_ack() {
    for product in crate::STOCK_SERVERS {
        let mut primary = launch(Product::Holdfast).start();
        let mut replica = launch(product).start();
        replica.follow(&primary);
        let mut client = replica.client();
        client.wait_for_info("aof_rewrite_in_progress", "0");
        client.wait_for_info("aof_rewrite_scheduled", "0");
        primary.client().run_ok("CONFIG SET min-replicas-to-ack 1");
        holdfast_testkit::wait_until("a write", || {
            primary.client().run("SET a 1") == holdfast_testkit::Reply::Simple("OK".into())
        });
        let writers = Writers::start(&primary);
        writers.wait_for_more(100);
        replica.kill();
        primary.kill();
        replica.restart();
        (writers.join()).assert_all_kept(&replica, &product.to_string());
    }
}
