//! Sends a dump to a server.
//!
//! Invariant: nothing on the server changes until the file is known to be sound, the server able
//! to hold it, and any conflicts allowed.

use std::collections::BTreeSet;

use holdfast_format::rdb::{Decoder, Directive, Kind, Record};
use holdfast_format::resp::{Reply, parse_command};
use holdfast_store::records::Batch;

use super::probe::Prober;
use super::{Connection, Pipe, Sent, conflicts};
use crate::dump::{Found, Selected};
use crate::rebuild::{Abilities, OnConflict, Rebuilder, Survey, library_name};
use crate::{Failure, counted};

#[derive(Clone, Copy, Debug)]
pub struct Replay {
    pub on_conflict: OnConflict,
    pub allow_loss: bool,
    /// Where the keys go, instead of the one database that they are in.
    pub into_db: Option<u64>,
}

pub struct Replayed {
    /// Its keys and libraries are those that were sent.
    pub survey: Survey,
    /// Keys and libraries that were skipped since the server had them.
    pub existing_keys: u64,
    pub existing_libraries: u64,
    /// The bookkeeping of streams that the server could not be given.
    pub note: Option<&'static str>,
}

/// What the server has already, and keeps.
#[derive(Default)]
struct Skipped {
    keys: conflicts::Conflicts,
    libraries: Vec<Vec<u8>>,
}

impl Replay {
    /// The dump must have been verified.
    pub fn run(
        self,
        selected: &Selected<'_>,
        connection: &mut Connection,
    ) -> Result<Replayed, Failure> {
        let multiple_set = match self.on_conflict {
            OnConflict::Replace => "MSET",
            _ => "MSETNX",
        };
        let mut prober = Prober::new(connection, &first_key(selected));
        let (rebuilder, mut survey) = self.survey(selected, &mut prober)?;
        let multiple_set = prober
            .has_multiple_set(multiple_set)?
            .then_some(multiple_set);
        let libraries = prober.libraries()?.unwrap_or_default();
        self.check_losses(&survey, connection)?;
        let skipped =
            self.settle_conflicts(selected, &rebuilder, &survey, libraries, connection)?;

        let sent = self.send(selected, &rebuilder, &skipped, multiple_set, connection);
        sent.map_err(|failure| match failure {
            Failure::CouldNotRun(cause) => Failure::new(format_args!(
                "{cause}\nThe server has part of the file. Keys from the failure on may be \
                 incomplete or lack their expiry: --on-conflict replace sends them afresh."
            )),
            other => other,
        })?;
        survey.keys -= skipped.keys.examples.count;
        survey
            .libraries
            .retain(|name| !skipped.libraries.contains(name));
        Ok(Replayed {
            note: stream_note(&rebuilder.abilities).filter(|_| survey.streams > 0),
            survey,
            existing_keys: skipped.keys.examples.count,
            existing_libraries: skipped.libraries.len() as u64,
        })
    }

    fn check_losses(self, survey: &Survey, connection: &Connection) -> Result<(), Failure> {
        if survey.losses.is_empty() || self.allow_loss {
            return Ok(());
        }
        let losses = Vec::from_iter(survey.loss_lines()).join("\n  ");
        let why =
            format!("the server cannot hold these, or this user may not send them:\n  {losses}");
        Err(refusal(connection, &why, "--allow-loss sends the rest."))
    }

    /// Applies `on_conflict` to what the server has already. `libraries` are all of the server's.
    fn settle_conflicts(
        self,
        selected: &Selected<'_>,
        rebuilder: &Rebuilder,
        survey: &Survey,
        mut libraries: Vec<Vec<u8>>,
        connection: &mut Connection,
    ) -> Result<Skipped, Failure> {
        if self.on_conflict == OnConflict::Replace {
            if rebuilder.abilities.delete.is_none() {
                let why = "this user may not delete keys";
                return Err(refusal(
                    connection,
                    why,
                    "Replacing them needs DEL or UNLINK.",
                ));
            }
            return Ok(Skipped::default());
        }
        libraries.retain(|name| survey.libraries.contains(name));
        let keys = conflicts::find(
            connection,
            selected,
            rebuilder,
            self.dbs(survey).into_iter(),
        )?;
        if self.on_conflict == OnConflict::Fail {
            let names = libraries.iter().map(Vec::as_slice).collect();
            let found = [(&keys.examples, "keys"), (&names, "function libraries")];
            let found = found.iter().filter(|(examples, _)| examples.count > 0);
            let found = Vec::from_iter(
                found.map(|(examples, noun)| format!("{noun}: {}", examples.list())),
            );
            if !found.is_empty() {
                let why = format!("the server already has these:\n  {}", found.join("\n  "));
                return Err(refusal(
                    connection,
                    &why,
                    "--on-conflict can skip or replace them.",
                ));
            }
        }
        Ok(Skipped { keys, libraries })
    }

    /// `multiple_set` is the command that sets many strings at once, if the server allows it.
    fn send(
        self,
        selected: &Selected<'_>,
        rebuilder: &Rebuilder,
        skipped: &Skipped,
        multiple_set: Option<&str>,
        connection: &mut Connection,
    ) -> Result<(), Failure> {
        let sent = connection.pipeline(judge, |pipe| {
            selected.render(
                |found, room, out| match found {
                    Found::Key(key)
                        if skipped
                            .keys
                            .offsets
                            .binary_search(&key.record.offset)
                            .is_ok() =>
                    {
                        Ok(())
                    }
                    Found::Other(Directive::Function(source))
                        if skipped.libraries.contains(&library_name(&source.to_vec()?)) =>
                    {
                        Ok(())
                    }
                    _ => rebuilder.write(found, room, out),
                },
                |rendered| {
                    if let Some(db) = rendered.db {
                        pipe.select(self.into_db.unwrap_or(db));
                    }
                    match multiple_set {
                        Some(command) if rendered.is_whole => {
                            send_joined(rendered.bytes, command, pipe)
                        }
                        _ => pipe.send(rendered.bytes),
                    }
                },
            )
        });
        sent.map(drop)
    }

    /// The databases of the server that keys are bound for.
    fn dbs(self, survey: &Survey) -> BTreeSet<u64> {
        (survey.dbs.iter().map(|&db| self.into_db.unwrap_or(db))).collect()
    }

    /// Learns what the dump needs and what the server has.
    fn survey(
        self,
        selected: &Selected<'_>,
        prober: &mut Prober<'_>,
    ) -> Result<(Rebuilder, Survey), Failure> {
        let mut rebuilder = Rebuilder {
            abilities: prober.abilities()?,
            on_conflict: self.on_conflict,
            into_db: self.into_db,
            now_ms: selected.selection.now_ms,
        };
        let survey = Survey::of(selected, &rebuilder)?;
        if self.into_db.is_some() && survey.dbs.len() > 1 {
            return Err(Failure::new(format_args!(
                "the URL names one database, but the keys are in {}: choose one with --db",
                counted(survey.dbs.len() as u64, "database")
            )));
        }
        let (abilities, mut loses_more) = (&mut rebuilder.abilities, false);
        for sample in &survey.samples {
            let record = selected.record_at(sample.offset, 0);
            let value = record.expect("the survey has read this record").value;
            // Before 6.2, which brought PXAT, Redis exits on a value of a module that it lacks.
            let is_safe = value.kind() != Kind::Module || abilities.set_with_expiry;
            if !(is_safe && prober.restores(&value)?) {
                loses_more |= sample.form.rarity.is_some();
                abilities.refused_forms.push(sample.form.clone());
            }
        }
        for db in self.dbs(&survey) {
            if !prober.has_db(db)? {
                loses_more = true;
                abilities.missing_dbs.push(db);
            }
        }
        let survey = match loses_more {
            true => Survey::of(selected, &rebuilder)?,
            false => survey,
        };
        Ok((rebuilder, survey))
    }
}

fn refusal(connection: &Connection, why: &str, advice: &str) -> Failure {
    connection.failure(format_args!("{why}\nNothing was sent. {advice}"))
}

fn stream_note(abilities: &Abilities) -> Option<&'static str> {
    match (abilities.stream_counters, abilities.restores_groups) {
        (false, _) => Some("the server keeps no stream counters, and consumers count as just seen"),
        (true, false) => Some("stream consumers count as just seen"),
        (true, true) => None,
    }
}

fn first_key(selected: &Selected<'_>) -> Vec<u8> {
    let mut decoder = Decoder::assuming(selected.dump.bytes(), selected.dump.version);
    let mut buffer = Vec::new();
    loop {
        match decoder.next_record() {
            Ok(Record::Key(record)) if let Ok(Some(key)) = selected.admit(&record, &mut buffer) => {
                return key.name.to_vec();
            }
            Ok(Record::Other(Directive::End { .. })) | Err(_) => return Vec::new(),
            Ok(_) => {}
        }
    }
}

/// These replies are no errors, and yet say that nothing was stored.
fn judge(sent: Sent<'_>, reply: &Reply) -> Result<(), String> {
    match (sent.name, reply) {
        (b"SETNX" | b"MSETNX", Reply::Int(0)) | (b"SET", Reply::Null) => {
            Err("another client has made such a key meanwhile".into())
        }
        _ => Ok(()),
    }
}

/// Sends whole commands, with runs of `SET` or `SETNX` joined: a server's cost is mostly by command.
fn send_joined(
    mut commands: &[u8],
    multiple_set: &str,
    pipe: &mut Pipe<'_>,
) -> Result<(), Failure> {
    let (mut words, mut batch) = (Vec::new(), Batch::default());
    let (head, mut out) = (
        [multiple_set.as_bytes()],
        Vec::with_capacity(commands.len()),
    );
    while let Some(used) = parse_command(commands, &mut words).map_err(Failure::new)? {
        match words[..] {
            [b"SET" | b"SETNX", key, value] => {
                batch.push([key, value]);
                if batch.is_full() {
                    batch.drain_into(&mut out, &head);
                }
            }
            // A `SET` with options is all of its key, so the run can go on past it.
            [b"SET" | b"RESTORE", ..] => out.extend_from_slice(&commands[..used]),
            _ => {
                batch.drain_into(&mut out, &head);
                out.extend_from_slice(&commands[..used]);
            }
        }
        commands = &commands[used..];
        words.clear();
    }
    batch.drain_into(&mut out, &head);
    pipe.send(&out)
}
