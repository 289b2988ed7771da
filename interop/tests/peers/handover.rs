//! A user can take our files to a stock server, write more there, and come back.

use holdfast_testkit::{Client, Folder, Launch, Product, Server, State};

use crate::STOCK_SERVERS;

const FAR_FUTURE_MS: &str = "4200000000123";

/// Writes every type in each of its encodings, under keys that start with `prefix`.
fn write_sample(client: &mut Client, prefix: &str) {
    let mut run = |line: String| client.run_ok(&line.replace('@', prefix));
    let series = |count: usize, item: &dyn Fn(usize) -> String| {
        (0..count).map(item).collect::<Vec<_>>().join(" ")
    };

    run("SELECT 0".into());
    run(
        r#"MSET @text hello @integer -12345 @empty "" "@\x00\xff\r\n" "\r\n#not a comment\r\n""#
            .into(),
    );
    run(format!("SET @compressible {}", "abc".repeat(100_000)));
    run(format!("SET @expiring soon PXAT {FAR_FUTURE_MS}"));
    run("SET @relative later EX 1000000".into());
    run("INCRBYFLOAT @float 10.1".into());
    for count in [3, 3000] {
        run(format!(
            "RPUSH @list{count} {}",
            series(count, &|i| format!("item{i} {i}"))
        ));
        run(format!(
            "SADD @integers{count} {}",
            series(count, &|i| format!("{}", i * 7919))
        ));
        run(format!(
            "SADD @set{count} {}",
            series(count, &|i| format!("member{i}"))
        ));
        run(format!(
            "HSET @hash{count} {}",
            series(count, &|i| format!("field{i} {i}"))
        ));
        run(format!(
            "ZADD @zset{count} inf top {}",
            series(count, &|i| format!("{i}.1 m{i}"))
        ));
        run(format!("PEXPIREAT @hash{count} {FAR_FUTURE_MS}"));
        run(format!("SPOP @set{count} 2"));
    }
    // The one element size whose listpack form the stock servers disagree about.
    run(format!("RPUSH @boundary first {} last", "x".repeat(16378)));
    run("SORT @set3000 BY nosort LIMIT 0 10 STORE @sorted".into());
    for line in [
        "MULTI",
        "INCR counter",
        "SELECT 9",
        "LPUSH journal @",
        "EXEC",
        "SET @elsewhere 9",
    ] {
        run(line.into());
    }
}

#[derive(Clone, Copy, Debug)]
enum Base {
    /// No rewrite: all the data is in the incremental file.
    Empty,
    Rdb,
    Commands,
}

#[derive(Clone, Copy, Debug)]
enum Stop {
    Clean,
    Killed,
}

impl Stop {
    /// Stops the server, and gives what it held.
    fn apply(self, mut server: Server) -> State {
        let state = server.state();
        match self {
            Self::Clean => assert!(server.terminate().status.success()),
            Self::Killed => drop(server.kill()),
        }
        state
    }
}

fn launch(product: Product, folder: &Folder, appendonly: &str) -> Launch {
    let launch = product.launch().in_folder(folder);
    launch
        .set("appendonly", appendonly)
        .set("appendfsync", "always")
}

/// Hands the folder back and forth twice, each server adding to it and checking what it finds.
fn alternate(stock: Product, ours: Server, stop: Stop, context: &str) {
    let folder = ours.folder().clone();
    let mut state = stop.apply(ours);
    assert!(state.0.len() > 20);
    for (turn, product) in [stock, Product::Holdfast, stock, Product::Holdfast]
        .into_iter()
        .enumerate()
    {
        let server = launch(product, &folder, "yes").start();
        server
            .state()
            .assert_same(&state, &format!("{context}, {stock}, turn {turn}"));
        write_sample(&mut server.client(), &format!("turn{turn}:"));
        state = stop.apply(server);
    }
}

fn hand_over_the_log(base: Base) {
    for stock in STOCK_SERVERS {
        for stop in [Stop::Clean, Stop::Killed] {
            let preamble = if matches!(base, Base::Commands) {
                "no"
            } else {
                "yes"
            };
            let ours = launch(Product::Holdfast, &Folder::new(), "yes");
            let ours = ours.set("aof-use-rdb-preamble", preamble).start();
            let mut client = ours.client();
            write_sample(&mut client, "base:");
            if !matches!(base, Base::Empty) {
                client.rewrite_aof();
            }
            write_sample(&mut client, "tail:");
            alternate(stock, ours, stop, &format!("{base:?} base, {stop:?} stop"));
        }
    }
}

#[test]
fn a_log_that_was_never_rewritten() {
    hand_over_the_log(Base::Empty);
}

#[test]
fn a_log_with_an_rdb_base() {
    hand_over_the_log(Base::Rdb);
}

#[test]
fn a_log_with_a_base_of_commands() {
    hand_over_the_log(Base::Commands);
}

#[test]
fn a_log_that_a_stock_server_rewrote() {
    for stock in STOCK_SERVERS {
        let folder = Folder::new();
        let ours = launch(Product::Holdfast, &folder, "yes").start();
        write_sample(&mut ours.client(), "ours:");
        Stop::Clean.apply(ours);

        let theirs = launch(stock, &folder, "yes").start();
        theirs.client().rewrite_aof();
        write_sample(&mut theirs.client(), "theirs:");
        let state = Stop::Clean.apply(theirs);
        let ours = launch(Product::Holdfast, &folder, "yes").start();
        ours.state()
            .assert_same(&state, &format!("rewritten by {stock}"));
    }
}

#[test]
fn a_snapshot() {
    for stock in STOCK_SERVERS {
        for compression in ["yes", "no"] {
            let folder = Folder::new();
            let mut state = State::default();
            for (turn, product) in [Product::Holdfast, stock, Product::Holdfast, stock]
                .into_iter()
                .enumerate()
            {
                let server = launch(product, &folder, "no")
                    .set("rdbcompression", compression)
                    .start();
                server
                    .state()
                    .assert_same(&state, &format!("{stock}, turn {turn}"));
                let mut client = server.client();
                write_sample(&mut client, &format!("turn{turn}:"));
                if turn == 0 {
                    client.bgsave();
                } else {
                    client.run_ok("SAVE");
                }
                state = Stop::Killed.apply(server);
            }
        }
    }
}
