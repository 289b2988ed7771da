//! The server's command line in `clap`'s terms. The server itself parses it as `redis-server` does.

use std::path::PathBuf;

use clap::{Arg, ArgAction, Command, ValueHint, value_parser};
use holdfast::{SETTINGS, Setting};

const DESCRIPTION: &str = "\
Holdfast is a Redis-compatible server built around durability. It takes the configuration file and the command line of \
redis-server: each option below may also be a line of FILE, without its dashes. Options count as later lines, so they \
win. A size may end in k, kb, m, mb, g or gb.";

const NOTES: &str = "\
SIGTERM and SIGINT sync the log, save and exit.

The service reads /etc/holdfast/holdfast.conf and keeps its data in /var/lib/holdfast.

See also aoftool(1), rdbtool(1) and /usr/share/doc/holdfast.";

pub fn command() -> Command {
    let file = Arg::new("FILE").value_parser(value_parser!(PathBuf));
    let flag = |name, help| Arg::new(name).long(name).help(help);
    Command::new("holdfast")
        .about("A Redis-compatible server built around durability")
        .long_about(DESCRIPTION)
        .after_long_help(NOTES)
        .override_usage("holdfast [FILE] [--name value ...]")
        .version(env!("CARGO_PKG_VERSION"))
        .disable_version_flag(true)
        .arg(file.help("The configuration file"))
        .arg(
            flag("version", "Print the version")
                .short('v')
                .action(ArgAction::Version),
        )
        .arg(
            flag("check-config", "Check the settings, and start nothing")
                .action(ArgAction::SetTrue),
        )
        .args(SETTINGS.iter().map(option))
}

fn option(setting: &Setting) -> Arg {
    // clap borrows its words for good, and this program runs once.
    let (name, syntax): (_, &str) = (setting.names[0], (setting.syntax)().leak());
    let option = Arg::new(name).long(name).help(setting.help);
    let option = match syntax {
        "path" => option.value_hint(ValueHint::AnyPath),
        words if words.contains('|') && !words.contains(' ') => {
            option.value_parser(Vec::from_iter(words.split('|')))
        }
        _ => option.value_hint(ValueHint::Other),
    };
    let default = Some(setting.default).filter(|text| !text.is_empty());
    option.value_name(syntax).default_values(default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_service_gives_only_options_and_values_that_exist() {
        let mut unit = include_str!("../holdfast.service").lines();
        let start = unit.find_map(|line| line.strip_prefix("ExecStart="));
        let parsed = command().try_get_matches_from(start.unwrap().split(' '));
        let parsed = parsed.unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(parsed.get_one::<String>("supervised").unwrap(), "systemd");
    }
}
