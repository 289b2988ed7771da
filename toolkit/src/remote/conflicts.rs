//! Finds the keys of a dump that a server already has, without changing anything.

use std::sync::mpsc::channel;

use holdfast_format::resp::{Reply, write_command};

use super::Connection;
use crate::Failure;
use crate::dump::{Found, Selected};
use crate::rebuild::{Examples, Rebuilder, Room};

#[derive(Default)]
pub(super) struct Conflicts {
    /// Where each key is in the dump, ascending.
    pub offsets: Vec<usize>,
    pub examples: Examples,
}

/// `dbs` are those of the server that keys are bound for.
pub(super) fn find(
    connection: &mut Connection,
    selected: &Selected<'_>,
    rebuilder: &Rebuilder,
    dbs: impl Iterator<Item = u64>,
) -> Result<Conflicts, Failure> {
    let mut occupied = Vec::new();
    for db in dbs {
        if connection.select(db)?.is_ok() && connection.call(&[b"DBSIZE"])? != Reply::Int(0) {
            occupied.push(db);
        }
    }
    let mut conflicts = Conflicts::default();
    if occupied.is_empty() {
        return Ok(conflicts);
    }
    let (asked, answered) = channel();
    let (found, mut offsets) = (&mut conflicts, Vec::new().into_iter());
    connection.pipeline(
        move |sent, reply| {
            if sent.name == b"SELECT" {
                return Ok(());
            }
            if offsets.len() == 0 {
                offsets = answered.recv().map(Vec::into_iter).unwrap_or_default();
            }
            match (reply, offsets.next()) {
                (Reply::Int(0), _) => {}
                (Reply::Int(1), Some(offset)) => {
                    found.offsets.push(offset);
                    found.examples.add(sent.subject);
                }
                _ => return Err("the reply is neither 0 nor 1".into()),
            }
            Ok(())
        },
        |pipe| {
            selected.fold(
                |found, room: &mut Room, runs: &mut Vec<Run>| {
                    if let Found::Key(key) = found
                        && let db = rebuilder.db_of(&key)
                        && occupied.contains(&db)
                        && rebuilder.plan(&key, room)?.is_sent()
                    {
                        if runs.last().is_none_or(|run| run.db != db) {
                            runs.push(Run {
                                db,
                                ..Run::default()
                            });
                        }
                        let run = runs.last_mut().expect("there is one by now");
                        write_command(&mut run.commands, &[b"EXISTS", key.name]);
                        run.offsets.push(key.record.offset);
                    }
                    Ok(())
                },
                |runs| {
                    runs.into_iter().try_for_each(|run| {
                        asked.send(run.offsets).map_err(Failure::new)?;
                        pipe.select(run.db);
                        pipe.send(&run.commands)
                    })
                },
            )
        },
    )?;
    Ok(conflicts)
}

/// Questions about keys of one database.
#[derive(Default)]
struct Run {
    db: u64,
    commands: Vec<u8>,
    offsets: Vec<usize>,
}
