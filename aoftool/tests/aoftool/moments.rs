//! Restores to random moments of random workloads, against the states that the server had.

use std::time::Duration;

use fastrand::Rng;
use holdfast_testkit::{Client, State};

use super::log::entries;
use super::restore::restored_state;
use super::*;

const SEEDS: u64 = 2;
const STEPS: usize = 160;

/// `#` is a small number, and `%` a hash sign. Semicolons divide commands, which may fail.
const WRITES: &[&str] = &[
    "SET s# v#",
    "SET s# # EX 5000",
    "APPEND s# x",
    "INCRBYFLOAT n# 0.#",
    "MSET s# a s# b",
    "RPUSH l# a# b#",
    "LMOVE l# l# LEFT RIGHT",
    "SADD t# # a# b#",
    "SPOP t#",
    "SUNIONSTORE t# t# t#",
    "HSET h# f# # f# x",
    "HEXPIRE h# 5000 FIELDS 2 f# f#",
    "ZADD z# # m# # m#",
    "ZPOPMIN z#",
    "XADD x# * f #",
    "XGROUP CREATE x# g 0 MKSTREAM",
    "XREADGROUP GROUP g c# COUNT 2 STREAMS x# >",
    "EXPIRE l# 5000",
    "PERSIST s#",
    "DEL s# l#",
    "RENAME t# s#",
    "MOVE s# #",
    "COPY z# z# DB # REPLACE",
    "SELECT #",
    "MULTI; INCR n#; SELECT #; RPUSH l# tx; HINCRBY h# n 1; EXEC",
    "EVAL \"redis.call('sadd', KEYS[1], 'a', 'b'); redis.call('set', KEYS[2], redis.call('spop', KEYS[1]))\" 2 t# s#",
];
const RARE: &[&str] = &[
    "FLUSHDB",
    "SWAPDB # #",
    "FUNCTION LOAD REPLACE \"%!lua name=lib\\nredis.register_function('f', function() return # end)\"",
];
/// Each command that makes something expire, and one that notices.
const EXPIRING: [[&str; 2]; 2] = [
    ["PEXPIRE s0 1", "EXISTS s0"],
    ["HPEXPIRE h0 1 FIELDS 2 f0 f1", "HGETALL h0"],
];

/// One step of a workload.
struct Turn {
    /// The number and the length of the file being written, before it.
    start: (u64, u64),
    expires: bool,
    after: State,
}

fn pair(position: &Value) -> (u64, u64) {
    let (file, offset) = position.as_str().unwrap().split_once(':').unwrap();
    (file.parse().unwrap(), offset.parse().unwrap())
}

fn log_end(server: &Server) -> (u64, u64) {
    let manifest = fs::read_to_string(server.dir().join(MANIFEST)).unwrap();
    let words: Vec<_> = manifest.lines().last().unwrap().split(' ').collect();
    let file = fs::metadata(server.dir().join("appendonlydir").join(words[1]));
    (words[3].parse().unwrap(), file.unwrap().len())
}

fn write_something(rng: &mut Rng, client: &mut Client) {
    let choices = if rng.u8(..20) == 0 { RARE } else { WRITES };
    let template = choices[rng.usize(..choices.len())];
    let fill = |letter| match letter {
        '#' => rng.digit(3),
        '%' => '#',
        _ => letter,
    };
    let text: String = template.chars().map(fill).collect();
    match text.starts_with("MULTI") {
        true => text.split("; ").for_each(|line| drop(client.run(line))),
        false => drop(client.run(&text)),
    }
}

fn run_workload(rng: &mut Rng, server: &Server) -> Vec<Turn> {
    let (mut client, mut reader) = (server.client(), server.client());
    let turn = |step| {
        if step % (STEPS / 4) == STEPS / 5 {
            let form = if rng.bool() { "yes" } else { "no" };
            client.run_ok(&format!("CONFIG SET aof-use-rdb-preamble {form}"));
            client.rewrite_aof();
        }
        let (start, expires) = (log_end(server), rng.u8(..12) == 0);
        if expires {
            let [cause, notice] = EXPIRING[rng.usize(..2)];
            client.run(cause);
            std::thread::sleep(Duration::from_millis(3));
            client.run(notice);
        } else {
            write_something(rng, &mut client);
        }
        let after = State::read(&mut reader);
        Turn {
            start,
            expires,
            after,
        }
    };
    (0..STEPS).map(turn).collect()
}

/// The state of a new server that has been sent these logged commands.
fn state_after<'e>(logged: impl Iterator<Item = &'e Value>) -> State {
    let server = launch().set("appendonly", "no").start();
    let commands = logged.flat_map(|entry| {
        let words = [&entry["command"]]
            .into_iter()
            .chain(entry["args"].as_array().unwrap());
        let words = words.map(|word| word.as_str().unwrap().to_owned());
        [
            vec!["SELECT".into(), entry["db"].to_string()],
            words.collect(),
        ]
    });
    server.client().pipeline(commands);
    server.state()
}

fn check_seed(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let server = launch().set("appendfsync", "no").start();
    let turns = run_workload(&mut rng, &server);
    let (folder, empty) = (server.folder(), State::default());
    let log = entries(folder, "log .");
    assert!(pair(&log[0]["position"]).0 + 3 <= log_end(&server).0);
    let turn_of =
        |entry: &Value| turns.partition_point(|turn| turn.start <= pair(&entry["position"])) - 1;
    let unit_of = |entry: &Value| {
        pair(
            entry
                .get("transaction")
                .filter(|at| at.is_string())
                .unwrap_or(&entry["position"]),
        )
    };
    let check = |option: String, expected: &State| {
        restored_state(folder, &option).assert_same(expected, &format!("seed {seed}, {option}"));
    };

    for round in 0..14 {
        // Any command of the first unit that a turn logged.
        let turn = turn_of(&log[rng.usize(..log.len())]);
        let unit = unit_of(log.iter().find(|entry| turn_of(entry) == turn).unwrap());
        let members: Vec<_> = log.iter().filter(|entry| unit_of(entry) == unit).collect();
        let entry = members[rng.usize(..members.len())];
        let position = entry["position"].as_str().unwrap();
        if round % 4 == 1 {
            let time = entry["time_ms"].as_i64();
            let in_time = log.iter().rfind(|entry| entry["time_ms"].as_i64() <= time);
            check(
                format!("--until {}", entry["time_ms"]),
                &turns[turn_of(in_time.unwrap())].after,
            );
        } else if round % 4 == 3 && !turns[turn].expires {
            let rest = log.iter().filter(|entry| unit_of(entry) != unit);
            check(format!("--skip {position}"), &state_after(rest));
        } else {
            let before = turn
                .checked_sub(1)
                .map_or(&empty, |turn| &turns[turn].after);
            check(format!("--before {position}"), before);
        }
    }
}

#[test]
fn any_moment_of_a_random_workload_comes_back_as_the_server_had_it() {
    (0..SEEDS).for_each(check_seed);
}
