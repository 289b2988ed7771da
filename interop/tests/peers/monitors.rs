//! Programs that watch Redis must find the same things to watch here.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use holdfast_testkit::{Product, ReservedPort, Server, project_root, wait_for};

use crate::clients::{cli, tool};
use crate::debian;

/// These measure machinery that Holdfast lacks.
const ABSENT: &str = "
    active_defrag_running cluster_connections defrag_hits defrag_key_hits defrag_key_misses
    defrag_misses dump_payload_sanitizations expired_stale_percentage expired_time_cap_reached_total
    memory_used_scripts_bytes migrate_cached_sockets_total module_fork_in_progress
    module_fork_last_cow_size slave_expires_tracked_keys unexpected_error_replies
";

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn busy_primary(product: Product) -> (Server, Server) {
    let launch =
        || (product.launch().set("appendonly", "yes")).set("repl-diskless-sync-delay", "0");
    let (server, replica) = (launch().start(), launch().start());
    replica.follow(&server);
    replica.wait_for_link(&server);
    let mut client = server.client();
    client.fill("key", 100);
    for command in ["RPUSH list a b c", "SETEX brief 1000 v", "GET absent"] {
        client.run_ok(command);
    }
    client.run("INCR list");
    (server, replica)
}

/// Each series that the exporter gives, with its value.
fn scrape(server: &Server) -> BTreeMap<String, f64> {
    let port = ReservedPort::new().unwrap();
    let exporter = Command::new(debian("usr/bin/prometheus-redis-exporter"))
        .env_clear()
        .arg(format!("-redis.addr=redis://127.0.0.1:{}", server.port()))
        .arg(format!("-web.listen-address=127.0.0.1:{}", port.number()))
        .args(["-redis-only-metrics", "-check-keys=list", "-script"])
        .arg(project_root().join("examples/durability_metrics.lua"))
        .stderr(Stdio::null())
        .spawn();
    let _exporter = Running(exporter.unwrap());
    let connect = || TcpStream::connect(("127.0.0.1", port.number())).ok();
    let (mut stream, mut page) = (wait_for("the exporter", connect), String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut page).unwrap();
    let lines = page.lines().filter_map(|line| line.strip_prefix("redis_"));
    let series = lines.map(|line| line.rsplit_once(' ').unwrap());
    (series.map(|(name, value)| (name.into(), value.parse().unwrap()))).collect()
}

fn family(series: &str) -> &str {
    series.split('{').next().unwrap()
}

#[test]
fn the_prometheus_exporter_finds_what_it_finds_in_redis() {
    let [ours, theirs] = [Product::Holdfast, Product::Redis72].map(|product| {
        let (primary, replica) = busy_primary(product);
        [scrape(&primary), scrape(&replica)]
    });
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let is_here = |name: &str| ours.keys().any(|series| family(series) == name);
        let mut absent: Vec<_> = theirs.keys().map(|series| family(series)).collect();
        absent.retain(|name| !is_here(name) && !ABSENT.split_whitespace().any(|it| it == *name));
        absent.dedup();
        assert!(absent.is_empty(), "{absent:?}");
        assert_eq!(
            [ours["up"], ours["exporter_last_scrape_error{err=\"\"}"]],
            [1.0, 0.0]
        );
    }
    let ([ours, _], [theirs, _]) = (ours, theirs);
    for series in [
        "aof_enabled",
        "aof_last_write_status",
        "commands_total{cmd=\"rpush\"}",
        "config_maxclients",
        "connected_slaves",
        "db_keys{db=\"db0\"}",
        "db_keys_expiring{db=\"db0\"}",
        "errors_total{err=\"WRONGTYPE\"}",
        "key_size{db=\"db0\",key=\"list\"}",
        "loading_dump_file",
        "rdb_last_bgsave_status",
    ] {
        assert_eq!(ours[series], theirs[series], "{series}");
    }
    assert!(ours["script_values{key=\"aof_syncs\"}"] > 0.0);
    assert_eq!(ours["script_values{key=\"aof_unsynced_bytes\"}"], 0.0);
}

#[test]
fn the_manual_names_only_fields_that_info_has() {
    let (primary, replica) = busy_primary(Product::Holdfast);
    let info = [primary, replica].map(|it| format!("{:?}", it.client().run("INFO all")));
    let manual = fs::read_to_string(project_root().join("docs/monitoring.md")).unwrap();
    let tables = manual.split("\n## Prometheus").next().unwrap().lines();
    let first_cells = tables.filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    let fields: Vec<_> =
        (first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2))).collect();
    assert!(fields.len() > 20);
    for field in fields {
        assert!(info.concat().contains(&format!("\\n{field}:")), "{field}");
    }
}

#[test]
fn the_reports_of_redis_cli_work() {
    let server = Product::Holdfast.launch().start();
    server.client().fill("key", 100);
    server.client().call(&["SET", "large", &"x".repeat(50_000)]);
    for product in [Product::Redis88, Product::Valkey91] {
        let report = cli(product, &server, "--memkeys", b"");
        let biggest = report
            .lines()
            .rfind(|line| line.starts_with("Biggest string"));
        assert!(biggest.unwrap().contains("large"), "{report}");

        let report = cli(product, &server, "--latency --raw -i 0.05", b"");
        let samples = report.split_whitespace().nth(3).unwrap();
        assert!(samples.parse::<u32>().unwrap() > 0, "{report}");

        let mut stat = tool(product, "redis-cli", &server, "--stat -i 0.001");
        let mut stat = Running(stat.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(stat.0.stdout.take().unwrap()).lines();
        let row = lines.nth(2).unwrap().unwrap();
        assert!(row.starts_with("101 ") && !row.contains(" -"), "{row}");

        let copy = product.launch();
        let mut fetch = tool(product, "redis-cli", &server, "--rdb dump.rdb");
        crate::output_of(fetch.current_dir(copy.folder().path()));
        copy.start().state().assert_same(&server.state(), "--rdb");
    }
}
