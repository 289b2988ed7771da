//! The table of settings as `--help` shows it.

use super::{Change, SETTINGS};

const INTRODUCTION: &str = "\
A Redis-compatible server built around durability.

Usage: holdfast [redis.conf] [-] [--name value ...]
       holdfast --check-config [redis.conf] [-] [--name value ...]
       holdfast --help | --version

A dash reads further settings from standard input. With --check-config, the settings and the
files that they name are checked, and nothing is started or changed.

Examples:
  holdfast
  holdfast --port 7000 --dir /var/lib/holdfast
  holdfast /etc/redis/redis.conf --appendfsync everysec

Settings, for the file or the command line. A size may end in k, kb, m, mb, g or gb.
";

pub fn help() -> String {
    let mut text = String::from(INTRODUCTION);
    for setting in SETTINGS {
        let (name, syntax) = (setting.names[0], (setting.syntax)());
        let default = match setting.default {
            "" => "none",
            default => default,
        };
        let change = match setting.change {
            Change::Live => "live",
            Change::Protected => "live if allowed",
            Change::AtStart => "at start",
            Change::CommandLine => "command line only",
        };
        text += &format!(
            "\n  --{name} <{syntax}>  (default: {default}; {change})\n      {}\n",
            setting.help
        );
        if let [_, old] = setting.names {
            text += &format!("      Also called {old}.\n");
        }
    }
    text
}
