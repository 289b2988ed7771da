use holdfast_toolkit::{json, now_ms};

use super::*;

/// The named members of each object in a list.
fn columns(list: &Value, names: &[&str]) -> Value {
    let row = |item: &Value| Value::from_iter(names.iter().map(|name| item[name].clone()));
    list.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_running_servers_history_is_described_and_counted() {
    let (before_ms, server) = (now_ms(), launch().start());
    let mut client = server.client();
    for _ in 0..2 {
        for command in [
            "SELECT 0",
            "INCR hot",
            "MSET hot 1 warm 1",
            "SELECT 3",
            "INCR hot",
        ] {
            client.run_ok(command);
        }
        client.rewrite_aof();
    }
    client.run_ok("INCR hot");
    client.run_ok("COPY hot once");

    let (status, found) = report(server.folder(), "info .");
    assert_eq!(status, 0, "{found}");
    assert_eq!(found["history"].as_array().unwrap().len(), 2);
    let base = &found["live"]["files"][0];
    let size = server
        .folder()
        .join(base["file"].as_str().unwrap())
        .metadata();
    assert_eq!(base["bytes"], size.unwrap().len());
    let reach = &found["reach"];
    assert_eq!(
        columns(reach, &["first_file", "last_file"]),
        json!([["1", "3"]])
    );
    let [from, to] = ["from_ms", "to_ms"].map(|name| reach[0][name].as_i64().unwrap());
    assert!([before_ms, from, to, now_ms()].is_sorted(), "{reach}");
    assert_eq!(
        columns(&found["by_command"], &["command", "count", "bytes"]),
        json!([["INCR", 5, 15], ["MSET", 2, 18], ["COPY", 1, 7]])
    );
    assert_eq!(
        columns(
            &found["most_written"],
            &["db", "key", "writes", "writes_at_most"]
        ),
        json!([[0, "hot", 4, 4], [3, "hot", 3, 3], [0, "warm", 2, 2]])
    );
    let (_, text) = aoftool(server.folder(), "info . --top 1");
    assert!(text.ends_with("4           0  \"hot\"\n"), "{text}");
}

#[test]
fn a_stock_log_is_counted_up_to_its_damage_and_its_keys_stay_text() {
    let folder = stock_log("SET \x1b[2J 1; DEL \x1b[2J; SET struck 1; SET c 1");
    let (status, text) = aoftool(&folder, "info .");
    assert!(
        status == 0 && text.contains("4 commands") && text.contains(r#""\x1b[2J""#),
        "{text}"
    );
    replace(&folder, ".aof", "$6\r\nstruck", "?6\r\nstruck");
    let (status, found) = report(&folder, "info .");
    assert_eq!((status, &found["commands"]), (1, &2.into()), "{found}");
}
