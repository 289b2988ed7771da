//! Sends seeded random commands to Holdfast and to Redis 7.2. Replies and final state must agree,
//! and that state must then survive every kind of reload.

mod compare;
mod events;
mod grammar;
mod reload;
mod replicas;
mod stream;
mod syntax;
mod table;

use std::env;
use std::ops::Range;

use fastrand::Rng;
use holdfast_format::words;
use holdfast_testkit::{Product, Server, State, abridged};

use compare::{Comparison, Pair, Verdict};
use grammar::{Command, Rule, families, pick};

const STEPS: usize = 1500;

/// Low enough that short sequences cross each of them in both directions.
const LOW_THRESHOLDS: &str = "CONFIG SET hash-max-listpack-entries 6 hash-max-listpack-value 12 \
    set-max-intset-entries 8 set-max-listpack-entries 5 set-max-listpack-value 12 \
    zset-max-listpack-entries 6 zset-max-listpack-value 12 list-max-listpack-size 3 \
    stream-node-max-entries 4 stream-node-max-bytes 200";

#[test]
fn random_commands_agree_with_redis_and_survive_reloads() {
    let families = families();
    let classic = families
        .iter()
        .filter(|family| family.oracle() == Product::Redis72);
    let all: Vec<&Rule> = classic.flat_map(|family| &family.rules).collect();
    let builders: Vec<&Rule> = all.iter().copied().filter(|rule| rule.builds).collect();
    let mut mixes: Vec<(&str, Product, Vec<&Rule>)> = families
        .iter()
        .map(|family| {
            (
                &family.name[..],
                family.oracle(),
                family.rules.iter().collect(),
            )
        })
        .collect();
    mixes.push(("all", Product::Redis72, all));
    if let Ok(chosen) = env::var("HOLDFAST_FAMILY") {
        mixes.retain(|(name, ..)| *name == chosen);
        assert!(!mixes.is_empty(), "no grammar is named {chosen}");
    }

    let mut failures = 0;
    for (name, oracle, rules) in &mixes {
        // Valkey refuses some of what the builders send, such as hexadecimal scores.
        let builders = if *oracle == Product::Valkey91 {
            rules
        } else {
            &builders
        };
        for seed in seeds() {
            if let Err(problem) = run_sequence(*oracle, rules, builders, seed) {
                eprintln!("HOLDFAST_FAMILY={name} HOLDFAST_SEEDS={seed}: {problem}\n");
                failures += 1;
            }
        }
    }
    assert_eq!(failures, 0, "sequences failed, as printed above");
}

fn seeds() -> Range<u64> {
    let text = env::var("HOLDFAST_SEEDS").unwrap_or("0..12".into());
    let number = |text: &str| text.parse().expect("HOLDFAST_SEEDS is N or N..M");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

fn run_sequence(oracle: Product, rules: &[&Rule], builders: &[&Rule], seed: u64) -> Verdict {
    // SIGKILL loses nothing under this policy either, and thousands of syncs would be slow.
    let launch = Product::Holdfast.launch().set("appendonly", "yes");
    let mut ours = launch.set("appendfsync", "everysec").start();
    // SORT ALPHA follows Redis's locale; ours is always this one.
    let theirs = oracle
        .launch()
        .set("save", "")
        .set("locale-collate", "C")
        // A blocking command's timeout is noticed only at the next tick.
        .set("hz", "500")
        .start();
    let connect = |server: &Server| {
        let mut client = server.client();
        if seed & 1 != 0 {
            client.run_ok(LOW_THRESHOLDS);
        }
        if seed & 2 != 0 {
            client.resp3()
        } else {
            client
        }
    };
    let mut pair = Pair {
        ours: connect(&ours),
        theirs: connect(&theirs),
        listeners: events::Listeners::new([&ours, &theirs]),
    };

    let mut rng = Rng::with_seed(seed);
    for step in 0..STEPS {
        let building = step < 10 || rng.u8(..12) == 0;
        let (commands, verdict) =
            run_step(&mut pair, if building { builders } else { rules }, &mut rng);
        verdict.map_err(|problem| {
            let sent: Vec<_> = commands.iter().map(spell).collect();
            let log = ours.log();
            let panic = log.find("panicked").map_or("", |at| &log[at..]);
            format!("step {step}: {}\n{problem}{panic}", sent.join("; "))
        })?;
    }

    let state = ours.state();
    let [left, right] = [state.clone(), theirs.state()].map(State::without_delivery_times);
    if let Some(difference) = left.difference(&right) {
        return Err(format!("at the end (ours on the left), {difference}"));
    }
    reload::check_every_path(&mut ours, &state)
}

/// Runs one command, or now and then a transaction, and gives what was sent.
fn run_step(pair: &mut Pair, rules: &[&Rule], rng: &mut Rng) -> (Vec<Command>, Verdict) {
    // Redis 7.2's SORT fails on a range error left in `errno` by an earlier command. SCAN clears it.
    pair.theirs.run_ok("SCAN 0 COUNT 1");
    let draw = |rng: &mut Rng| {
        let rule = pick(rng, rules, |rule| rule.weight);
        (rule.generate_roughly(rng), rule.comparison)
    };
    if rng.u8(..30) == 0 {
        let drawn = (0..4).map(|_| draw(rng));
        let exact = drawn.filter(|(_, comparison)| *comparison == Comparison::Exact);
        let commands: Vec<_> = exact.map(|(command, _)| command).collect();
        let verdict = pair.compare_transaction(&commands);
        (
            commands,
            verdict.map_err(|problem| format!("in a transaction:\n{problem}")),
        )
    } else {
        let (command, comparison) = draw(rng);
        let verdict = pair.compare(&command, comparison);
        (vec![command], verdict)
    }
}

/// A command as it would be typed into `redis-cli`.
fn spell(command: &Command) -> String {
    let quoted: Vec<_> = command.iter().map(|word| words::quote(word)).collect();
    abridged(format_args!("{}", quoted.join(" ")))
}
