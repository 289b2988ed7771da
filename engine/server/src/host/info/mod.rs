//! INFO, under Redis's names for sections and fields.

mod activity;
mod persistence;
mod process;
mod replication;

use std::fmt::{Display, Write};

use holdfast_commands::{Args, HostCall};

use super::ServerHost;

pub use process::Instance;

type Section = fn(&mut Report, &mut ServerHost<'_>, &mut HostCall<'_>);

/// Each section's title, whether it is shown unasked, and what writes it.
const SECTIONS: &[(&str, bool, Section)] = &[
    ("Server", true, process::server),
    ("Clients", true, activity::clients),
    ("Memory", true, process::memory),
    ("Persistence", true, persistence::persistence),
    ("Stats", true, activity::stats),
    ("Replication", true, replication::replication),
    ("CPU", true, process::cpu),
    ("Modules", true, |_, _, _| {}),
    ("Commandstats", false, activity::commands),
    ("Errorstats", true, activity::errors),
    ("Latencystats", false, activity::latency),
    ("Cluster", true, |report, _, _| {
        report.field("cluster_enabled", 0)
    }),
    ("Keyspace", true, activity::keyspace),
];

#[derive(Default)]
struct Report(String);

impl Report {
    /// A value may hold a path or an error's text, which must not be able to start a line.
    fn field(&mut self, name: impl Display, value: impl Display) {
        let value = value.to_string().replace(['\r', '\n'], " ");
        write!(self.0, "{name}:{value}\r\n").expect("a string takes any text");
    }

    fn flag(&mut self, name: &str, value: bool) {
        self.field(name, u8::from(value));
    }

    fn decimal(&mut self, name: &str, value: f64) {
        self.field(name, format_args!("{value:.2}"));
    }
}

/// `INFO [section ...]`
pub fn info(host: &mut ServerHost<'_>, call: &mut HostCall<'_>, args: Args<'_>) {
    let asked = |word: &str| {
        args.rest()
            .iter()
            .any(|arg| arg.eq_ignore_ascii_case(word.as_bytes()))
    };
    let defaults = args.is_empty() || asked("default");
    let all = asked("all") || asked("everything");

    let mut report = Report::default();
    for &(title, is_default, write) in SECTIONS {
        if all || (defaults && is_default) || asked(title) {
            let gap = if report.0.is_empty() { "" } else { "\r\n" };
            report.0 += &format!("{gap}# {title}\r\n");
            write(&mut report, host, call);
        }
    }
    call.reply.verbatim(&report.0);
}
