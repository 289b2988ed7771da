//! FUNCTION and FCALL.
//!
//! Libraries are data. Their sources are in the store, where snapshots find them, and each change
//! is logged. The registry is compiled from them, and again whenever they were replaced behind it.

mod register;
mod registry;

use holdfast_format::glob;
use holdfast_format::rdb::dump::{self, Payload};
use holdfast_format::rdb::{Encoder, Version};
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::Libraries;

use super::run::{self, Request};
use super::{Inputs, Kind, check_flush_mode};
use crate::{Args, CommandError, CommandResult, Context, echo};
use register::Function;
pub use register::{Registration, register};
use registry::Policy;
pub use registry::{LibraryLoader, Registry};

/// Lends the registry apart from the engine, which a function's commands need.
#[inline]
fn with_registry<T>(
    context: &mut Context<'_>,
    work: impl FnOnce(&mut Context<'_>, &mut Registry) -> CommandResult<T>,
) -> CommandResult<T> {
    let engine = &mut *context.engine;
    let sources = engine.store.observe_libraries();
    let mut registry = match engine.scripting.functions.take() {
        Some(registry) if registry.sources.is_same(sources) => registry,
        _ => Box::new(Registry::compile(
            sources,
            engine.limits.script_memory_bytes,
        )?),
    };
    engine.scripting.function_count = registry.function_count();
    let result = work(context, &mut registry);
    if registry.vm.is_swollen() {
        registry.vm.collect();
    }
    context.engine.scripting.functions = Some(registry);
    result
}

/// Makes `sources` the store's libraries. The caller logs how.
fn publish(context: &mut Context<'_>, sources: Libraries) {
    let engine = &mut *context.engine;
    engine.store.set_libraries(sources);
    engine.store.db(context.session.db).stamp_everything();
    engine.effects.count_changes(1);
}

fn log(context: &mut Context<'_>, argv: &[&[u8]]) {
    context.engine.effects.append(context.session.db, argv);
}

fn wrong_arguments(subcommand: &str) -> CommandError {
    CommandError::subcommand("FUNCTION", subcommand)
}

/// `FCALL function numkeys [key ...] [arg ...]`, or `FCALL_RO`
pub fn call(context: &mut Context<'_>, args: Args<'_>, command: &'static str) -> CommandResult {
    let words = args.rest();
    with_registry(context, |context, registry| {
        let (function, vm) = registry
            .find(words[0])
            .ok_or(CommandError::fixed("ERR Function not found"))?;
        let inputs = Inputs::parse(
            words,
            CommandError::fixed("ERR Bad number of keys provided"),
        )?;
        let (name, flags) = (function.name.as_bytes(), Some(function.flags));
        let request = Request {
            kind: Kind::Function,
            command,
            words,
            name,
            flags,
        };
        run::execute(context, &mut vm.stack(), request, |stack| {
            stack.push_kept(function.callback)?;
            stack.push_list(inputs.keys)?;
            stack.push_list(inputs.arguments).map(|_| 2)
        })
    })
}

/// `FUNCTION LOAD [REPLACE] source`
pub fn load(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let (&source, options) = args.rest().split_last().ok_or(CommandError::SYNTAX)?;
    if let Some(option) = options
        .iter()
        .find(|option| !option.eq_ignore_ascii_case(b"replace"))
    {
        return Err(CommandError::new(format!(
            "ERR Unknown option given: {}",
            echo(option)
        )));
    }
    let policy = if options.is_empty() {
        Policy::Append
    } else {
        Policy::Replace
    };
    with_registry(context, |context, registry| {
        let names = registry.add(&[source], policy, context.session.origin)?;
        publish(context, registry.sources.clone());
        match policy {
            Policy::Append => log(context, &[b"FUNCTION", b"LOAD", source]),
            Policy::Replace => log(context, &[b"FUNCTION", b"LOAD", b"REPLACE", source]),
        }
        context.reply.bulk(names[0].as_bytes());
        Ok(())
    })
}

/// `FUNCTION DELETE library`
pub fn delete(context: &mut Context<'_>, mut args: Args<'_>) -> CommandResult {
    let name = args.bytes()?;
    with_registry(context, |context, registry| {
        if !registry.remove(&String::from_utf8_lossy(name)) {
            return Err(CommandError::fixed("ERR Library not found"));
        }
        publish(context, registry.sources.clone());
        log(context, &[b"FUNCTION", b"DELETE", name]);
        context.reply.ok();
        Ok(())
    })
}

/// `FUNCTION FLUSH [ASYNC | SYNC]`
pub fn flush(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    if args.len() > 1 {
        return Err(wrong_arguments("flush"));
    }
    check_flush_mode(args, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option")?;
    context.engine.scripting.functions = None;
    if !context.engine.store.observe_libraries().is_empty() {
        publish(context, Libraries::default());
        log(context, &[b"FUNCTION", b"FLUSH"]);
    }
    context.reply.ok();
    Ok(())
}

/// `FUNCTION DUMP`
pub fn dump(context: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let mut encoder = Encoder::new(Vec::new(), true);
    for (_, source) in context.engine.store.observe_libraries().iter() {
        encoder.function(source);
    }
    dump::seal(&mut encoder.sink, Version::PORTABLE);
    context.reply.bulk(&encoder.sink);
    Ok(())
}

/// `FUNCTION RESTORE payload [FLUSH | APPEND | REPLACE]`
pub fn restore(context: &mut Context<'_>, mut args: Args<'_>) -> CommandResult {
    if args.len() > 2 {
        return Err(wrong_arguments("restore"));
    }
    let payload = args.bytes()?;
    let (flushes, policy) = match args.keyword().as_ref().map(|keyword| keyword.name()) {
        None | Some(b"append") => (false, Policy::Append),
        Some(b"replace") => (false, Policy::Replace),
        Some(b"flush") => (true, Policy::Append),
        _ => {
            return Err(CommandError::fixed(
                "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
            ));
        }
    };
    let payload = Payload::open(payload).or(Err(CommandError::BAD_DUMP_FOOTER))?;
    let sources = payload
        .functions()
        .or(Err(CommandError::fixed("ERR given type is not a function")))?;
    let sources: Vec<&[u8]> = sources.iter().map(Vec::as_slice).collect();

    with_registry(context, |context, registry| {
        let (before, origin) = (registry.sources.clone(), context.session.origin);
        let replaced: Vec<String> = if flushes {
            let mut fresh = Registry::new(context.engine.limits.script_memory_bytes)?;
            fresh.add(&sources, policy, origin)?;
            *registry = fresh;
            before.iter().map(|(name, _)| name.into()).collect()
        } else {
            let added = registry.add(&sources, policy, origin).map_err(|error| {
                // Here alone, Redis does not quote the name.
                let is_taken = error.text().starts_with("ERR Library '");
                if is_taken {
                    CommandError::new(error.text().replace('\'', ""))
                } else {
                    error
                }
            })?;
            added
                .into_iter()
                .filter(|name| before.contains(name))
                .collect()
        };
        // Not every server can read every payload, so the log gets the sources. Removals come
        // first, because a function may have moved from one library to another.
        for name in &replaced {
            log(context, &[b"FUNCTION", b"DELETE", name.as_bytes()]);
        }
        for source in &sources {
            log(context, &[b"FUNCTION", b"LOAD", source]);
        }
        if replaced.is_empty() && sources.is_empty() {
            registry.sources = before;
        } else {
            publish(context, registry.sources.clone());
        }
        context.reply.ok();
        Ok(())
    })
}

/// `FUNCTION LIST [LIBRARYNAME pattern] [WITHCODE]`
pub fn list(context: &mut Context<'_>, mut args: Args<'_>) -> CommandResult {
    let (mut pattern, mut with_code) = (None, false);
    while let Some(keyword) = args.keyword() {
        match keyword.name() {
            b"withcode" if !with_code => with_code = true,
            b"libraryname" if pattern.is_none() => {
                pattern = Some(args.bytes().or(Err(CommandError::fixed(
                    "ERR library name argument was not given",
                )))?);
            }
            _ => {
                return Err(CommandError::new(format!(
                    "ERR Unknown argument {}",
                    echo(keyword.sent)
                )));
            }
        }
    }
    with_registry(context, |context, registry| {
        let is_wanted = |name: &str| {
            pattern.is_none_or(|pattern| glob::matches_ignoring_case(pattern, name.as_bytes()))
        };
        let wanted: Vec<_> = registry
            .sources
            .iter()
            .filter(|(name, _)| is_wanted(name))
            .collect();
        let reply = &mut *context.reply;
        reply.array(wanted.len());
        for (name, source) in wanted {
            reply.map(3 + usize::from(with_code));
            for text in ["library_name", name, "engine", "LUA", "functions"] {
                reply.bulk(text.as_bytes());
            }
            let functions = &registry.libraries[name];
            reply.array(functions.len());
            functions
                .iter()
                .for_each(|function| describe(function, reply));
            if with_code {
                reply.bulk(b"library_code");
                reply.bulk(source);
            }
        }
        Ok(())
    })
}

fn describe(function: &Function, reply: &mut ReplyBuffer) {
    reply.map(3);
    reply.bulk(b"name");
    reply.bulk(function.name.as_bytes());
    reply.bulk(b"description");
    reply.bulk_or_null(function.description.as_deref());
    reply.bulk(b"flags");
    reply.set(function.flags.spellings().count());
    function
        .flags
        .spellings()
        .for_each(|flag| reply.simple(flag));
}

/// `FUNCTION STATS`
pub fn stats(context: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let functions = match &context.engine.scripting.busy {
        Some(busy) if busy.kind == Kind::Eval => {
            return Err(context.engine.scripting.busy_refusal());
        }
        Some(_) => context.engine.scripting.function_count,
        None => with_registry(context, |_, registry| Ok(registry.function_count()))?,
    };
    let Context { engine, reply, .. } = context;
    reply.map(2);
    reply.bulk(b"running_script");
    match &engine.scripting.busy {
        Some(busy) => busy.describe(reply),
        None => reply.null(),
    }
    reply.bulk(b"engines");
    reply.map(1);
    reply.bulk(b"LUA");
    reply.map(2);
    reply.bulk(b"libraries_count");
    reply.count(engine.store.libraries().len());
    reply.bulk(b"functions_count");
    reply.count(functions);
    Ok(())
}
