//! Sends random commands to a primary, and compares its replica of another product with it.

use fastrand::Rng;
use holdfast_commands::{Flags, table};
use holdfast_testkit::{Product, State};

use super::grammar::{Command, Rule, families, pick};
use super::{STEPS, seeds, spell};
use crate::replication::{for_each_pairing, launch, states};

/// Whether `product` has the commands of a family that `oracle` answers for.
fn has(product: Product, oracle: Product) -> bool {
    oracle == Product::Redis72 || product == oracle
}

/// Reads show nothing here, and Redis 6.2 rounds the grammars' shortest timeouts down to none.
fn is_worth_sending(product: Product, command: &Command) -> bool {
    let argv = Vec::from_iter(command.iter().map(Vec::as_slice));
    let skipped = match product {
        Product::Redis62 => Flags::READONLY | Flags::BLOCKING,
        _ => Flags::READONLY,
    };
    table::resolve(&argv).is_ok_and(|command| !command.flags.intersects(skipped))
}

#[test]
fn random_commands_reach_replicas_both_ways() {
    let seeds = seeds().step_by(4);
    for_each_pairing(|product, other| {
        let stock = if other == Product::Holdfast {
            product
        } else {
            other
        };
        let families = families();
        let shared = families.iter().filter(|family| has(stock, family.oracle()));
        let rules: Vec<&Rule> = shared.flat_map(|family| &family.rules).collect();
        for seed in seeds.clone() {
            let start = |product| launch(product).set("appendfsync", "everysec").start();
            let (primary, replica) = (start(product), start(other));
            replica.follow(&primary);
            // A stock primary does not stream every consumer that it creates, so its own replica is the measure.
            let twin = match product {
                Product::Holdfast => None,
                // It keeps the counters of a stream that Redis 6.2 lacks.
                Product::Redis62 => Some(start(Product::Redis72)),
                _ => Some(start(product)),
            };
            twin.iter().for_each(|twin| twin.follow(&primary));
            let (mut client, mut rng) = (primary.client(), Rng::with_seed(seed));
            for _ in 0..2 * STEPS {
                let rule = pick(&mut rng, &rules, |rule| rule.weight);
                // Redis 6.2 crashes on some damaged commands.
                let command = match product {
                    Product::Redis62 => rule.generate(&mut rng),
                    _ => rule.generate_roughly(&mut rng),
                };
                if is_worth_sending(product, &command) {
                    let answered = client.try_call(&command);
                    answered.unwrap_or_else(|error| panic!("{}: {error}", spell(&command)));
                }
            }
            (twin.iter().chain([&replica])).for_each(|each| each.catch_up_with(&primary));
            let [copy, original] = states(product, twin.as_ref().unwrap_or(&primary), &replica)
                .map(State::without_delivery_times);
            let context = format!("HOLDFAST_SEEDS={seed}");
            copy.assert_same(&original, &context);
            let log = replica.log();
            assert_eq!(
                primary.syncs(),
                (1 + i64::from(twin.is_some()), 0),
                "{context}: {log}"
            );
            assert!(!log.contains("sending an error"), "{context}: {log}");
        }
    });
}
