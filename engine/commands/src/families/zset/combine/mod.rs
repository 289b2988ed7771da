//! `ZUNION`, `ZINTER`, `ZDIFF`, their `STORE` forms, and `ZINTERCARD`.

mod algebra;

use std::ops::ControlFlow;

use holdfast_format::number::{is_plain_decimal, parse_f64, parse_i64};
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::Db;
use holdfast_store::zset::Pair;

use self::algebra::{Aggregate, Input};
use super::output::{Layout, collect, logged_number, store_spelled_out};
use crate::args::{Args, Keyword};
use crate::call::Call;
use crate::error::{CommandError, CommandResult};
use crate::event::EventClass;
use crate::families::collection::store_result;

const BAD_WEIGHT: CommandError = CommandError::fixed("ERR weight value is not a float");
const BAD_LIMIT: CommandError = CommandError::fixed("ERR LIMIT can't be negative");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
}

/// What becomes of the result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Reply,
    Store,
    Count,
}

struct Request<'db> {
    inputs: Vec<Input<'db>>,
    aggregate: Aggregate,
    with_scores: bool,
    limit: usize,
    /// Whether every stock server would take the options as they were sent.
    is_plain: bool,
}

impl<'db> Request<'db> {
    /// `numkeys key [key ...]`, then options. As in Redis, a key of the wrong type is reported
    /// before a bad option.
    fn parse(
        db: &'db mut Db<'_>,
        name: &str,
        mut args: Args<'_>,
        operation: Operation,
        purpose: Purpose,
    ) -> CommandResult<Self> {
        let Ok(count @ 1..) = usize::try_from(args.take::<i64>()?) else {
            let text = format!("ERR at least 1 input key is needed for '{name}' command");
            return Err(CommandError::new(text));
        };
        let keys = args.several(count).ok_or(CommandError::SYNTAX)?;
        let inputs = db.read_all(keys).into_iter().map(Input::new);
        let mut request = Self {
            inputs: inputs.collect::<Result<_, _>>()?,
            aggregate: Aggregate::Sum,
            with_scores: false,
            limit: usize::MAX,
            is_plain: true,
        };
        let combines_scores = operation != Operation::Difference && purpose != Purpose::Count;
        while let Some(keyword) = args.keyword() {
            match keyword.name() {
                b"weights" if combines_scores && args.len() >= count => {
                    for input in &mut request.inputs {
                        let weight = args.bytes()?;
                        input.weight = parse_f64(weight).ok_or(BAD_WEIGHT)?;
                        request.is_plain &= is_plain_decimal(weight);
                    }
                }
                b"aggregate" if combines_scores => {
                    let chosen: Keyword<'_> = args.take()?;
                    let counted = chosen.name() == b"count";
                    request.is_plain &= !counted;
                    request
                        .inputs
                        .iter_mut()
                        .for_each(|input| input.counted = counted);
                    request.aggregate = match chosen.name() {
                        b"sum" | b"count" => Aggregate::Sum,
                        b"min" => Aggregate::Min,
                        b"max" => Aggregate::Max,
                        _ => return Err(CommandError::SYNTAX),
                    };
                }
                b"withscores" if purpose == Purpose::Reply => request.with_scores = true,
                b"limit" if purpose == Purpose::Count => {
                    request.limit = match parse_i64(args.bytes()?) {
                        Some(0) => usize::MAX,
                        Some(limit @ 1..) => limit as usize,
                        _ => return Err(BAD_LIMIT),
                    };
                }
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(request)
    }

    /// The result of an intersection or a difference, whose members all come from one input.
    fn subset(&mut self, operation: Operation) -> Vec<Pair<'db>> {
        if operation == Operation::Difference {
            return algebra::difference(&mut self.inputs);
        }
        let mut pairs = Vec::new();
        algebra::intersection(&mut self.inputs, self.aggregate, |found| {
            pairs.extend_from_slice(found);
            ControlFlow::Continue(())
        });
        pairs
    }
}

/// `ZUNION`, `ZINTER` and `ZDIFF`
pub fn read(call: &mut Call<'_>, args: Args<'_>, operation: Operation) -> CommandResult {
    let mut request = Request::parse(&mut call.db, call.name, args, operation, Purpose::Reply)?;
    let layout = Layout::of(call.reply, request.with_scores);
    if operation == Operation::Union {
        let tally = algebra::union(&mut request.inputs, request.aggregate);
        reply_in_order(call.reply, layout, tally.pairs().collect());
    } else {
        reply_in_order(call.reply, layout, request.subset(operation));
    }
    Ok(())
}

fn reply_in_order(reply: &mut ReplyBuffer, layout: Layout, mut pairs: Vec<Pair<'_>>) {
    pairs.sort_unstable_by(Pair::order);
    layout.open(reply, pairs.len());
    pairs.into_iter().for_each(|pair| layout.write(reply, pair));
}

/// `ZUNIONSTORE`, `ZINTERSTORE` and `ZDIFFSTORE`
pub fn store(call: &mut Call<'_>, mut args: Args<'_>, operation: Operation) -> CommandResult {
    let destination = args.bytes()?;
    let mut request = Request::parse(&mut call.db, call.name, args, operation, Purpose::Store)?;
    // Only Redis 8 could replay AGGREGATE COUNT.
    let counted = request.inputs.iter().any(|input| input.counted);
    // The weights are noted now, since the operation reorders its inputs.
    let weights: Option<Vec<_>> =
        (!request.is_plain).then(|| request.inputs.iter().map(|input| input.weight).collect());
    let aggregate = request.aggregate;
    let result = if operation == Operation::Union {
        algebra::union(&mut request.inputs, request.aggregate).finish(call.thresholds)
    } else {
        let pairs = request.subset(operation);
        collect(pairs.len(), pairs.into_iter(), call.thresholds)
    };
    if counted {
        store_spelled_out(call, destination, result, call.name);
        return Ok(());
    }
    store_result(call, destination, result, EventClass::SortedSet);
    if let Some(weights) = weights.filter(|_| call.changed) {
        record_respelled(call, destination, args, &weights, aggregate);
    }
    Ok(())
}

/// Logs a store with each option once. `args` starts at `numkeys`.
#[cold]
fn record_respelled(
    call: &mut Call<'_>,
    destination: &[u8],
    args: Args<'_>,
    weights: &[f64],
    aggregate: Aggregate,
) {
    let aggregate = match aggregate {
        Aggregate::Sum => b"SUM",
        Aggregate::Min => b"MIN",
        Aggregate::Max => b"MAX",
    };
    let weights: Vec<_> = weights.iter().copied().map(logged_number).collect();
    let mut argv = vec![call.name.as_bytes(), destination];
    argv.extend(&args.rest()[..=weights.len()]);
    argv.push(b"WEIGHTS");
    argv.extend(weights.iter().map(|weight| weight.as_bytes()));
    argv.extend([&b"AGGREGATE"[..], aggregate]);
    call.record(&argv);
}

/// `ZINTERCARD numkeys key [key ...] [LIMIT limit]`
pub fn zintercard(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    let operation = Operation::Intersection;
    let mut request = Request::parse(&mut call.db, call.name, args, operation, Purpose::Count)?;
    let count = algebra::intersection_size(&mut request.inputs, request.limit);
    call.reply.count(count);
    Ok(())
}
