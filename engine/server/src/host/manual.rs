//! HELP and COMMAND DOCS, both from `manual.txt`.

use holdfast_commands::{Categories, Command};
use holdfast_format::resp::ReplyBuffer;

use super::syntax::Argument;

/// One line of the manual.
struct Page {
    name: &'static str,
    syntax: &'static str,
    summary: &'static str,
}

fn pages() -> impl Iterator<Item = Page> {
    let lines = include_str!("manual.txt").lines();
    lines.filter_map(|line| {
        let (usage, summary) = line.split_once(" -- ")?;
        let (name, syntax) = usage.split_once(' ').unwrap_or((usage, ""));
        Some(Page {
            name,
            syntax,
            summary,
        })
    })
}

/// The `HELP` subcommand of `parent`.
pub fn help(reply: &mut ReplyBuffer, parent: &str) {
    let mut lines = vec![format!(
        "{} <subcommand> [<arg> ...]. Subcommands are:",
        parent.to_uppercase()
    )];
    for page in pages() {
        if let Some((_, name)) = page.name.split_once('|').filter(|name| name.0 == parent) {
            lines.push(format!("{} {}", name.to_uppercase(), page.syntax));
            lines.push(format!("    {}", page.summary));
        }
    }
    lines.extend(["HELP".into(), format!("    {HELP_SUMMARY}")]);
    reply.array(lines.len());
    lines.iter().for_each(|line| reply.simple(line.trim_end()));
}

const HELP_SUMMARY: &str = "Lists the subcommands.";

/// The reply to COMMAND DOCS.
pub fn docs(reply: &mut ReplyBuffer, commands: &[&Command]) {
    document_all(
        reply,
        commands.iter().copied(),
        &pages().collect::<Vec<_>>(),
    );
}

fn document_all<'a>(
    reply: &mut ReplyBuffer,
    commands: impl ExactSizeIterator<Item = &'a Command>,
    pages: &[Page],
) {
    reply.map(commands.len());
    for command in commands {
        let page = pages.iter().find(|page| page.name == command.name);
        let summary = match page {
            Some(page) => page.summary,
            None if command.name.ends_with("|help") => HELP_SUMMARY,
            None => "Not supported.",
        };
        let arguments = page.map_or_else(Vec::new, |page| Argument::parse(page.syntax));
        let subcommands = command.subcommands();
        reply.bulk(command.name.as_bytes());
        reply.map(2 + usize::from(!arguments.is_empty()) + usize::from(!subcommands.is_empty()));
        for word in ["summary", summary, "group", group(command)] {
            reply.bulk(word.as_bytes());
        }
        write_arguments(reply, &arguments);
        if !subcommands.is_empty() {
            reply.bulk(b"subcommands");
            document_all(reply, subcommands.iter(), pages);
        }
    }
}

fn group(command: &Command) -> &'static str {
    const GROUPS: [(Categories, &str); 14] = [
        (Categories::KEYSPACE, "generic"),
        (Categories::STRING, "string"),
        (Categories::LIST, "list"),
        (Categories::HASH, "hash"),
        (Categories::SET, "set"),
        (Categories::SORTEDSET, "sorted-set"),
        (Categories::BITMAP, "bitmap"),
        (Categories::HYPERLOGLOG, "hyperloglog"),
        (Categories::GEO, "geo"),
        (Categories::STREAM, "stream"),
        (Categories::PUBSUB, "pubsub"),
        (Categories::SCRIPTING, "scripting"),
        (Categories::TRANSACTION, "transactions"),
        (Categories::CONNECTION, "connection"),
    ];
    let categories = command
        .subcommands()
        .first()
        .unwrap_or(command)
        .categories();
    let found = GROUPS.iter().find(|group| categories.contains(group.0));
    found.map_or("server", |group| group.1)
}

/// Adds the `arguments` field, unless there are none.
fn write_arguments(reply: &mut ReplyBuffer, arguments: &[Argument]) {
    if arguments.is_empty() {
        return;
    }
    reply.bulk(b"arguments");
    reply.array(arguments.len());
    for argument in arguments {
        let token = argument.name.to_uppercase();
        let mut fields = vec![("name", &*argument.name), ("type", argument.kind)];
        fields.extend((argument.kind == "pure-token").then_some(("token", &*token)));
        let flags = [
            ("optional", argument.optional),
            ("multiple", argument.repeats),
        ];
        let flags: Vec<_> = flags.iter().filter(|flag| flag.1).collect();

        reply.map(
            fields.len() + usize::from(!flags.is_empty()) + usize::from(!argument.parts.is_empty()),
        );
        for (name, value) in fields {
            reply.bulk(name.as_bytes());
            reply.bulk(value.as_bytes());
        }
        if !flags.is_empty() {
            reply.bulk(b"flags");
            reply.set(flags.len());
            flags.iter().for_each(|flag| reply.simple(flag.0));
        }
        write_arguments(reply, &argument.parts);
    }
}

#[cfg(test)]
mod tests {
    use holdfast_commands::{Handler, HostCommand, StandaloneCommand, table};

    use super::*;

    fn fewest_words(argument: &Argument) -> usize {
        let parts = argument.parts.iter().map(fewest_words);
        match argument.kind {
            _ if argument.optional => 0,
            "block" => parts.sum(),
            "oneof" => parts.min().unwrap(),
            _ => 1,
        }
    }

    #[test]
    fn every_command_has_a_page_whose_syntax_fits_its_arity() {
        let mut wrong = Vec::new();
        for command in table::all() {
            let is_refused = matches!(
                command.handler,
                Handler::Host(HostCommand::Standalone(StandaloneCommand::Refuse(_)))
            );
            let fits = |page: Page| {
                let arguments: usize = Argument::parse(page.syntax).iter().map(fewest_words).sum();
                command.accepts(1 + usize::from(command.is_subcommand) + arguments)
                    || matches!(command.handler, Handler::Container)
            };
            let page = pages().find(|page| page.name == command.name);
            if !is_refused && !command.name.ends_with("|help") && !page.is_some_and(fits) {
                wrong.push(command.name);
            }
        }
        assert!(wrong.is_empty(), "manual.txt lacks or misstates {wrong:?}");
    }
}
