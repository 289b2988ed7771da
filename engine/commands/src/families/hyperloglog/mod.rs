//! HyperLogLog: estimates of how many distinct elements were added, held in strings with Redis's
//! layout.

mod dense;
mod estimate;
mod sketch;
mod sparse;
#[cfg(test)]
mod tests;

use holdfast_store::{Entry, RawString};

use self::sketch::{Form, Sketch};
use crate::{
    Access, Args, Call, Categories, CommandError, CommandResult, Event, EventClass, Flags, KeySpec,
    Keyword, Spec, echo,
};

/// The hash bits that choose a register.
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;

/// A byte for each register, which holds the highest rank that it has been offered.
type Registers = [u8; REGISTERS];

/// The runs of registers that are not all empty, each with the index of its first.
#[inline]
fn used_blocks(registers: &Registers) -> impl Iterator<Item = (usize, &[u8; 32])> {
    let blocks = registers.as_chunks().0.iter().enumerate();
    blocks.filter_map(|(index, block)| (*block != [0; _]).then_some((index * block.len(), block)))
}

const PFADD: Event = EventClass::String.event("pfadd");
/// Reading a count may store it in the value.
const COUNTS: Access = Access::RW.union(Access::ACCESS);

const HYPERLOGLOG: Categories = Categories::HYPERLOGLOG;

#[rustfmt::skip]
pub const COMMANDS: &[Spec] = &[
    Spec::keyed(HYPERLOGLOG, "pfadd", -2, pfadd, &[KeySpec::at(1, Access::ADD)]).grow().fast(),
    Spec::keyed(HYPERLOGLOG, "pfcount", -2, pfcount, &[KeySpec::range(1, -1, 1, COUNTS)]).read(),
    Spec::keyed(HYPERLOGLOG, "pfmerge", -2, pfmerge, &[KeySpec::at(1, COUNTS.union(Access::INSERT)), KeySpec::range(2, -1, 1, Access::READ)]).grow(),
    Spec::keyed(HYPERLOGLOG, "pfdebug", 3, pfdebug, &[KeySpec::at(2, COUNTS)]).grow().with(Flags::ADMIN),
];

/// The key's string, which is made an empty sketch if absent, and whether it was.
fn open<'a>(call: &'a mut Call<'_>, key: &[u8]) -> CommandResult<(&'a mut RawString, bool)> {
    let mut spot = call.db.open(key);
    let created = spot.string()?.map(Sketch::parse).transpose()?.is_none();
    if created {
        spot.put(Entry::with_value(key, sketch::empty(), None));
    }
    Ok((spot.into_mut()?.ok_or(CommandError::WRONG_TYPE)?, created))
}

/// `PFADD key [element ...]`
fn pfadd(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    let key = args.bytes()?;
    let (bytes, mut changed) = open(call, key)?;
    // Damage found at a later element would leave the earlier ones added but not logged.
    if args.len() > 1 {
        Sketch::parse(bytes)?.check()?;
    }
    for element in args.rest() {
        let (index, rank) = estimate::observe(element);
        changed |= sketch::raise(bytes, index, rank)?;
    }
    if changed {
        sketch::forget_count(bytes);
        call.changed(key, PFADD);
    }
    call.reply.flag(changed);
    Ok(())
}

/// Raises `registers` to those of each key, and says whether any key was dense.
fn gather(call: &mut Call<'_>, keys: &[&[u8]], registers: &mut Registers) -> CommandResult<bool> {
    let mut any_dense = false;
    for key in keys {
        if let Some(bytes) = call.db.string(key)? {
            let sketch = Sketch::parse(bytes)?;
            sketch.merge_into(registers)?;
            any_dense |= sketch.form == Form::Dense;
        }
    }
    Ok(any_dense)
}

/// `PFCOUNT key [key ...]`
fn pfcount(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    let count = match args.rest() {
        [key] => count_one(call, key)?,
        keys => {
            let mut registers = [0; REGISTERS];
            gather(call, keys, &mut registers)?;
            estimate::cardinality(&estimate::histogram(&registers))
        }
    };
    call.reply.int(count);
    Ok(())
}

/// The count is kept in the value, where GET shows it, so keeping it is a change like any other.
fn count_one(call: &mut Call<'_>, key: &[u8]) -> CommandResult<i64> {
    let Some(bytes) = call.db.string(key)? else {
        return Ok(0);
    };
    let sketch = Sketch::parse(bytes)?;
    if let Some(count) = sketch.kept_count {
        return Ok(count);
    }
    let count = estimate::cardinality(&sketch.histogram()?);
    if call.db.may_change() {
        sketch::keep_count(open(call, key)?.0, count);
        call.changed_quietly(key);
    }
    Ok(count)
}

/// `PFMERGE destination [source ...]`
fn pfmerge(call: &mut Call<'_>, args: Args<'_>) -> CommandResult {
    let (destination, mut registers) = (args.rest()[0], [0; REGISTERS]);
    let any_dense = gather(call, args.rest(), &mut registers)?;
    let (bytes, _) = open(call, destination)?;
    if any_dense {
        sketch::store_dense(bytes, &registers);
    } else {
        for (start, block) in used_blocks(&registers) {
            for (index, &rank) in (start..).zip(block).filter(|(_, rank)| **rank > 0) {
                sketch::raise(bytes, index, rank)?;
            }
        }
    }
    sketch::forget_count(bytes);
    call.changed(destination, PFADD);
    call.reply.ok();
    Ok(())
}

/// `PFDEBUG ENCODING|DECODE|TODENSE|GETREG key`
fn pfdebug(call: &mut Call<'_>, mut args: Args<'_>) -> CommandResult {
    const MISSING: CommandError = CommandError::fixed("ERR The specified key does not exist");
    let (action, key): (Keyword, _) = (args.take()?, args.bytes()?);
    let sketch = Sketch::parse(call.db.string(key)?.ok_or(MISSING)?)?;
    let is_sparse = sketch.form == Form::Sparse;
    match action.name() {
        b"encoding" => call
            .reply
            .simple(if is_sparse { "sparse" } else { "dense" }),
        b"decode" if is_sparse => call.reply.bulk(sparse::describe(sketch.body).as_bytes()),
        b"decode" => return Err(CommandError::fixed("ERR HLL encoding is not sparse")),
        name @ (b"todense" | b"getreg") => {
            let mut registers = [0; REGISTERS];
            sketch.merge_into(&mut registers)?;
            if is_sparse {
                sketch::store_dense(open(call, key)?.0, &registers);
                call.changed_quietly(key);
            }
            if name == b"todense" {
                call.reply.flag(is_sparse);
            } else {
                call.reply.array(REGISTERS);
                registers
                    .iter()
                    .for_each(|&rank| call.reply.int(rank.into()));
            }
        }
        _ => {
            let name = echo(action.sent);
            return Err(CommandError::new(format!(
                "ERR Unknown PFDEBUG subcommand '{name}'"
            )));
        }
    }
    Ok(())
}
