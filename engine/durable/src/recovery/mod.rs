//! Start-up: look, decide, load, and only then change anything.
//!
//! A refusal comes before the first change to a data file. A crash at any point after that leaves
//! a folder that the next start accepts.

mod ahead;
mod damage;
mod decision;
mod findings;
mod log_client;
mod read;
mod refusal;
mod sinks;
mod stream;
mod survey;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_commands::Engine;
use holdfast_format::aof::Tail;
use holdfast_store::Store;
use tracing::{info, warn};

use crate::disk::{Disk, Folder};
use crate::files::{AofFiles, DumpFile, Ledger, Save, TornTail};
use crate::persistence::{Loaded, Persistence};
use crate::runtime::Runtime;
use crate::settings::{RecoverFrom, Settings};
use crate::snapshot::{LoadOptions, load_rdb};
pub(crate) use ahead::for_each_batch;
pub use damage::{Damage, DamageCause, ReadError};
pub use decision::Conflict;
use decision::{Decision, decide};
use findings::Findings;
pub(crate) use log_client::LogClient;
pub use read::{FileReport, Progress, RdbPart, Sink, read_log};
pub(crate) use read::{check_link, check_whole, expects_successor, lacks_announced_frames};
pub use refusal::Refusal;
pub use sinks::{Check, Replay};
pub(crate) use stream::recover_feed;
pub use survey::Survey;

/// Loads the data in `settings.dir` into the empty `engine`, and takes charge of the folder.
/// After a refusal the engine may hold part of the data, and must be dropped.
pub fn recover(
    disk: Arc<dyn Disk>,
    runtime: Box<dyn Runtime>,
    settings: Settings,
    engine: &mut Engine,
    progress: &Progress,
) -> Result<Persistence, Refusal> {
    let began = runtime.uptime();
    let folder = Folder::new(disk, &settings.dir);
    let in_use = |name| Refusal::InUse(folder.path_of(name));
    let dump = DumpFile::claim(folder.clone(), &settings.dbfilename)?;
    let dump = dump.ok_or_else(|| in_use(&settings.dbfilename))?;
    let mut aof = AofFiles::new(folder.clone(), &settings);
    // With the AOF off, one that a running neighbour holds is that neighbour's.
    let owns_aof = aof.claim()?;
    if !owns_aof && settings.appendonly {
        return Err(in_use(&settings.appenddirname));
    }
    engine.store.set_now(runtime.unix_ms());
    let findings = Findings::gather(
        &dump,
        owns_aof.then_some(&aof),
        &settings,
        runtime.threads(),
    )?;
    let mut start = Start {
        settings,
        runtime,
        dump,
        aof,
        findings,
        progress,
    };

    let decision = decide(start.findings.aof, start.findings.rdb, &start.settings);
    let loaded = start.load(decision, engine)?;
    start.adopt(decision, &loaded)?;
    if !start.settings.appendonly && !start.aof.exists() {
        start.aof.release();
    }
    let Start {
        settings,
        runtime,
        dump,
        aof,
        ..
    } = start;
    let took = runtime.uptime() - began;
    let mut persistence = Persistence::start(settings, runtime, dump, aof, loaded, engine)?;
    persistence.note_recovery(took, matches!(decision, Decision::Prefer(_)));
    Ok(persistence)
}

struct Start<'a> {
    settings: Settings,
    runtime: Box<dyn Runtime>,
    dump: DumpFile,
    aof: AofFiles,
    findings: Findings,
    progress: &'a Progress,
}

impl Start<'_> {
    /// Reads only.
    fn load(&self, decision: Decision, engine: &mut Engine) -> Result<Loaded, Refusal> {
        let started = self.runtime.uptime();
        let (loaded, source) = match decision {
            Decision::Refuse(conflict) => return Err(Refusal::Conflict(conflict)),
            Decision::StartEmpty => return Ok(Loaded::Nothing),
            Decision::Load(RecoverFrom::Rdb) | Decision::Prefer(RecoverFrom::Rdb) => {
                (self.load_dump(&mut engine.store)?, "RDB")
            }
            Decision::Load(RecoverFrom::Aof) | Decision::Prefer(RecoverFrom::Aof) => {
                (self.load_log(engine)?, "AOF")
            }
            Decision::LoadAofIfSame => {
                let put_there = || Refusal::Conflict(Conflict::RdbPutThere);
                let mut from_rdb = Store::new(engine.store.dicts().len());
                from_rdb.set_now(engine.store.now_ms());
                self.load_dump(&mut from_rdb).map_err(|_| put_there())?;
                let expected = from_rdb.fingerprint();
                drop(from_rdb);
                let loaded = self.load_log(engine)?;
                if engine.store.fingerprint() != expected {
                    return Err(put_there());
                }
                (loaded, "AOF")
            }
        };
        let (keys, seconds) = (
            engine.store.key_count(),
            (self.runtime.uptime() - started).as_secs_f64(),
        );
        info!("Loaded {keys} keys from the {source} in {seconds:.3} seconds");
        Ok(loaded)
    }

    fn load_dump(&self, store: &mut Store) -> Result<Loaded, Refusal> {
        let bytes = self.dump.folder.read_existing(&self.dump.name)?;
        self.progress.total.store(bytes.len() as u64, Relaxed);
        let options = LoadOptions {
            drop_expired_before: Some(store.now_ms()),
            threads: self.runtime.threads(),
        };
        let loaded = load_rdb(&bytes, store, &options, &self.progress.done).map_err(|error| {
            self.findings.refuse(
                RecoverFrom::Rdb,
                Damage::in_rdb(self.dump.path(), error).into(),
            )
        })?;
        Ok(Loaded::Rdb {
            bytes: bytes.len() as u64,
            expired_keys: loaded.expired,
            log_end: self.findings.log_end.unwrap_or_default(),
        })
    }

    fn load_log(&self, engine: &mut Engine) -> Result<Loaded, Refusal> {
        let refuse = |error| self.findings.refuse(RecoverFrom::Aof, error);
        let survey = self.findings.survey.as_ref().expect("an AOF was found");
        let mut replay = Replay::new(engine, self.runtime.threads());
        let files = read_log(survey, &mut replay, self.progress).map_err(refuse)?;
        if let Some(last) = files.last()
            && let (Tail::Torn(flaw), false) = (last.ending.tail, self.settings.aof_load_truncated)
        {
            let cause = DamageCause::TornAndForbidden(flaw);
            return Err(refuse(
                Damage::new(last.path(), last.ending.good_len, cause).into(),
            ));
        }
        Ok(Loaded::Aof(files))
    }

    /// Moves aside the side that lost, and records what is now this server's own.
    fn adopt(&mut self, decision: Decision, loaded: &Loaded) -> Result<(), Refusal> {
        let Self {
            aof,
            dump,
            findings,
            runtime,
            ..
        } = self;
        // The last process may have died between a rename and its sync.
        dump.folder.sync()?;
        if findings.has_aof_folder {
            aof.folder.sync()?;
        }
        dump.folder.discard(&dump.draft_name());
        if let Some(survey) = findings.survey.take() {
            aof.manifest = survey.manifest;
        }
        if let Loaded::Aof(files) = loaded {
            // The files were read whole, so the manifest can vouch for them from now on.
            aof.manifest
                .files
                .retain(|file| files.iter().all(|read| read.listed.name != file.name));
            aof.manifest
                .files
                .extend(files.iter().map(|file| file.listed.clone()));
            aof.torn = files.last().and_then(TornTail::of);
        }

        let mut save = findings.fingerprint.map(|fingerprint| Save {
            fingerprint,
            ahead_of: None,
        });
        match decision {
            Decision::Prefer(RecoverFrom::Aof) => {
                let aside = dump.folder.move_aside(&dump.name, runtime.unix_ms())?;
                warn!("The RDB was not loaded. It is now {aside:?}");
                save = None;
            }
            Decision::Prefer(RecoverFrom::Rdb) => {
                let aside = aof.move_aside(runtime.unix_ms())?;
                warn!("The AOF was not loaded. It is now in {aside:?}");
            }
            _ => {
                // An RDB stays ahead of a point in the log's last file even if the log has passed it,
                // since what lies beyond that point may not have been synced.
                let is_still_ahead = |recorded: &Save| {
                    (recorded.ahead_of.zip(findings.log_end))
                        .is_some_and(|(then, now)| now.seq <= then.seq)
                };
                let recorded = save.and_then(|save| findings.ledger.find(save.fingerprint));
                save = recorded.filter(is_still_ahead).or(save);
            }
        }
        aof.avoid_numbers_in(&findings.ledger);
        aof.ledger = Ledger {
            saves: save.into_iter().collect(),
            abandoned_at: (findings.ledger.abandoned_at)
                .filter(|_| aof.exists() && findings.aof.is_some_and(|found| found.abandoned)),
        };
        // On a full disk this can wait: the ledger on disk led to this decision, and would again.
        if findings.has_aof_folder {
            let unchanged = aof.ledger == findings.ledger;
            let recorded = if unchanged {
                Ok(())
            } else {
                aof.write_ledger()
            };
            (recorded.and_then(|()| aof.tidy(&mut **runtime)))
                .unwrap_or_else(|error| warn!("{error}"));
        }
        Ok(())
    }
}
