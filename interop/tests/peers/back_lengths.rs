//! Elements of the sizes at which stock servers abort on each other's listpacks.

use holdfast_testkit::{Launch, Product, Reply, ReplyExt, Server};

use crate::STOCK_SERVERS;

const SIZES: [usize; 2] = [16_378, 2_097_146];

/// Ours, after `lines`, in which `@` is an element of `size` bytes that stays in a listpack.
fn holding(lines: &[&str], size: usize) -> Server {
    let mut launch = Product::Holdfast.launch();
    for kind in ["hash", "set", "zset"] {
        launch = launch.set(&format!("{kind}-max-listpack-value"), "3000000");
    }
    let server = launch.set("list-max-listpack-size", "-5").start();
    let mut client = server.client();
    for line in lines {
        client.run_ok(&line.replace('@', &"x".repeat(size)));
    }
    client.run_ok("SAVE");
    client.rewrite_aof();
    server
}

fn on_a_copy(product: Product, ours: &Server, name: &str) -> Launch {
    let appendonly = if name == "dump.rdb" { "no" } else { "yes" };
    let launch = product.launch().in_folder(&ours.folder().copy_of(name));
    launch.set("appendonly", appendonly)
}

fn restore(from: &Server, to: &Server, key: &str) -> Reply {
    let payload = from.client().run_ok(&format!("DUMP {key}"));
    (to.client()).call(&[b"RESTORE", key.as_bytes(), b"0", payload.bytes()])
}

#[test]
fn every_type_but_a_stream_reaches_every_server_by_every_path() {
    let lines = [
        "RPUSH list a @ z",
        "HSET hash a @ @ z",
        "SADD set a @ z",
        "ZADD zset 1 a 2 @ 3 z",
    ];
    for size in SIZES {
        let ours = holding(&lines, size);
        let expected = ours.state();
        for product in STOCK_SERVERS {
            for name in ["dump.rdb", "appendonlydir"] {
                let loaded = on_a_copy(product, &ours, name).start().state();
                loaded.assert_same(&expected, &format!("{product}, {name}, {size}"));
            }
            let theirs = product.launch().start();
            for key in ["list", "hash", "set", "zset"] {
                assert_eq!(restore(&ours, &theirs, key).text(), "OK");
            }
            (theirs.state()).assert_same(&expected, &format!("{product}, DUMP, {size}"));
        }
    }
}

#[test]
fn a_stream_travels_in_an_aof_base_and_is_otherwise_loaded_or_refused_at_once() {
    let lines = [
        "XADD s 1 a @",
        "XADD s 2 @ b",
        "XGROUP CREATE s g 0",
        "XREADGROUP GROUP g ann STREAMS s >",
    ];
    for size in SIZES {
        let ours = holding(&lines, size);
        let expected = ours.state();
        let check = |server: Server, path: &str| server.state().assert_same(&expected, path);
        for product in [Product::Holdfast].into_iter().chain(STOCK_SERVERS) {
            let path = format!("{product}, {size}");
            check(on_a_copy(product, &ours, "appendonlydir").start(), &path);

            let mut launches = [on_a_copy(product, &ours, "dump.rdb"), product.launch()];
            if matches!(product, Product::Redis72 | Product::Valkey91) {
                let exit = launches[0].refusal();
                assert!(exit.output.contains("RDB format version 14"), "{exit}");
                let refusal = restore(&ours, &launches[1].start(), "s");
                assert!(refusal.error().contains("version"), "{path}");
            }
            match product {
                Product::Redis72 => continue,
                Product::Valkey91 => {
                    launches = launches.map(|launch| launch.set("rdb-version-check", "relaxed"));
                }
                _ => {}
            }
            let [loaded, empty] = launches.map(|launch| launch.start());
            check(loaded, &path);
            assert_eq!(restore(&ours, &empty, "s").text(), "OK");
            check(empty, &path);
        }
    }
}
