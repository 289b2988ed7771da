//! What a log comes to at a cut-off, after the filters.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use holdfast_durable::Progress;
use holdfast_durable::offline::Aof;
use holdfast_durable::snapshot::{Compression, SaveOptions, write_rdb};
use holdfast_store::Store;
use holdfast_toolkit::{
    ExpiryChange, Failure, Filter, Report, Verdict, counted, following, json, threads,
};

use crate::cut_off::{CutOffOptions, add_conflicts, add_plan, reading};
use crate::input;

pub struct State {
    /// Freeing each key would take a good part of the time that making it did.
    pub store: ManuallyDrop<Store>,
    pub filtered_out: u64,
    /// The time from which its expiries count.
    moment_ms: i64,
}

impl State {
    pub fn of(
        path: &Path,
        aof: &Aof,
        cut_off: &CutOffOptions,
        filter: &Filter,
    ) -> Result<(Self, Remarks), Failure> {
        let timeline = input::timeline(path, aof)?;
        let plan = cut_off.plan(path, &timeline)?;
        let progress = Progress::default();
        let restored = following(&progress.total, &progress.done, || plan.run(&progress))
            .map_err(|error| input::timeline_failure(path, error))?;

        let mut store = ManuallyDrop::new(restored.engine.store);
        let (found, moment_ms) = (store.key_count(), restored.walked.moment_ms);
        let selection = filter.resolve(moment_ms)?;
        if !filter.is_empty() {
            selection.apply_to(&mut store)?;
        }
        let filtered_out = (found - store.key_count()) as u64;

        let Remarks(mut report) = Remarks::default();
        add_plan(&mut report, &plan, &restored.walked);
        add_conflicts(&mut report, &restored.conflicts);
        let left_out = input::left_out(&timeline);
        let lines = (left_out.iter().map(|why| format!("warning: {why}")))
            .chain(filter.as_of.map(|time| reading("--as-of", time)))
            .chain(
                (filtered_out > 0)
                    .then(|| format!("filtered out: {}", counted(filtered_out, "key"))),
            );
        report.lines.extend(lines.map(|line| format!("  {line}")));
        report.json["history_left_out"] = left_out.into();
        report.json["filtered_out"] = filtered_out.into();

        let moment_ms = moment_ms.filter(|_| filter.expiry != ExpiryChange::ShiftByAge);
        let state = Self {
            store,
            filtered_out,
            moment_ms: moment_ms.unwrap_or(selection.now_ms),
        };
        Ok((state, Remarks(report)))
    }

    pub fn write_rdb(
        &self,
        mut out: &mut (dyn Write + Send),
        compression: Compression,
        aof_base: bool,
    ) -> io::Result<()> {
        let options = SaveOptions {
            compression,
            checksum: true,
            aux: Vec::new(),
            now_ms: self.moment_ms,
            aof_base,
            target: None,
            threads: threads(),
        };
        write_rdb(&self.store, &mut out, &options, &AtomicU64::new(0))
    }
}

/// What there is to say of how a state was arrived at.
pub struct Remarks(Report);

impl Default for Remarks {
    fn default() -> Self {
        Self(Report {
            json: json!({}),
            ..Report::silent(Verdict::Done)
        })
    }
}

impl Remarks {
    pub fn add_to(self, mut report: Report) -> Report {
        report.lines.extend(self.0.lines);
        for (name, value) in self.0.json.as_object().into_iter().flatten() {
            report.json[name] = value.clone();
        }
        report
    }
}
