//! Works out what a backup lacks, and whether it is this source's at all. Changes nothing.

use holdfast_format::manifest::{Manifest, Role};

use super::checked::{Checked, Piece};
use super::record::Held;
use super::{BackedUp, BackupError, BackupOptions, Gap, Objection};
use crate::history::History;
use crate::offline::Aof;
use crate::recovery::ReadError;

pub(super) struct Plan {
    /// The backup's last file as the source has it now, if it still does.
    pub grown: Option<Piece>,
    /// What the backup's history gains, oldest first.
    pub retired: Vec<Checked>,
    pub live: Checked,
    /// The backup's live files that stay what they are, there or in its history.
    pub kept: Vec<String>,
    outcome: BackedUp,
}

/// The number of the last incremental file, or 0. It orders the generations of one log.
fn last_seq(manifest: &Manifest) -> u64 {
    let last = manifest.with_role(Role::Incremental).next_back();
    last.map_or(0, |file| file.seq)
}

fn first_seq(log: &Checked) -> u64 {
    log.first_incremental().map_or(0, |file| file.listed.seq)
}

impl Plan {
    pub fn first(
        source: &Aof,
        single_name: &str,
        options: &BackupOptions<'_>,
    ) -> Result<Self, BackupError> {
        let live = Checked::live(source, single_name, options)?;
        let mut plan = Self::since(source, live, 0, options)?;
        plan.outcome.is_first = true;
        plan.find_gaps(0);
        Ok(plan)
    }

    pub fn after(
        source: &Aof,
        live: Checked,
        held: &Held,
        options: &BackupOptions<'_>,
    ) -> Result<Result<Self, Objection>, BackupError> {
        let own = &held.log;
        let mut plan = Self::since(source, live, first_seq(own), options)?;
        let is_same_origin = held.origin == options.origin;
        let (mut is_akin, mut difference) = (false, None);
        for (index, file) in own.files.iter().enumerate() {
            let name = &file.listed.name;
            let Some(theirs) = plan.logs().find_map(|log| log.find(name)) else {
                continue;
            };
            let (theirs, is_last) = (theirs.unpacked()?, index + 1 == own.files.len());
            let agrees = match is_last {
                true => theirs.substance().starts_with(file.substance()),
                false => theirs.bytes() == file.bytes(),
            };
            if agrees {
                is_akin |= !file.substance().is_empty();
                plan.kept.push(name.clone());
                plan.grown = is_last.then_some(theirs);
            } else {
                difference.get_or_insert(name);
            }
        }
        let follows = plan.logs().find_map(|log| log.first_header()?.after.id);
        is_akin |= follows.is_some() && follows == own.last().listed.id;
        if !is_akin && !is_same_origin {
            return Ok(Err(Objection::Foreign));
        }
        // A single file keeps its name through a rewrite. No other file does.
        let is_single = own.files.len() == 1 && own.last().listed.role == Role::Base;
        let is_behind = last_seq(&plan.live.manifest()) < last_seq(&own.manifest());
        let has_base = plan.kept.contains(&own.files[0].listed.name);
        let lacks_end = is_behind || (has_base && plan.grown.is_none());
        if let Some(name) =
            (difference.filter(|_| !is_single)).or(lacks_end.then_some(&own.last().listed.name))
        {
            return Ok(Err(Objection::Diverged(name.clone())));
        }

        let mut linked = 0;
        if !has_base {
            // A backup taken during a rewrite ends with the first file of the next generation.
            let mut left = own.clone();
            (left.files).retain(|file| !plan.kept.contains(&file.listed.name));
            linked = usize::from(left.files.len() < own.files.len());
            left.retired_ms = Some(held.taken_ms.max(left.last_time_ms().unwrap_or(0)));
            plan.retired.insert(0, left);
        }
        plan.find_gaps(linked);
        Ok(Ok(plan))
    }

    /// The source from the generation that has the incremental file `seq`.
    fn since(
        source: &Aof,
        live: Checked,
        seq: u64,
        options: &BackupOptions<'_>,
    ) -> Result<Self, BackupError> {
        let (mut retired, mut faults) = (Vec::new(), Vec::new());
        let wanted = seq..first_seq(&live);
        let generations = match wanted.is_empty() {
            true => Vec::new(),
            false => History::of(&source.folder, &source.names).generations()?,
        };
        for generation in generations {
            let place = generation.as_ref().ok();
            let place = place.map(|generation| last_seq(&generation.manifest));
            // What could not be opened before this one is older than anything that is wanted.
            if place.is_some_and(|place| place < seq) {
                faults.clear();
            }
            if place.is_some_and(|place| !wanted.contains(&place)) {
                continue;
            }
            match generation.and_then(|generation| Checked::retired(&generation, options)) {
                Ok(log) => retired.push(log),
                Err(ReadError::Damage(damage)) => faults.push(*damage),
                Err(ReadError::Disk(error)) => return Err(error.into()),
            }
        }
        Ok(Self {
            outcome: BackedUp {
                damaged_history: faults,
                last_time_ms: live.last_time_ms(),
                is_stock: live.last().ending.unframed,
                ..BackedUp::default()
            },
            grown: None,
            kept: Vec::new(),
            retired,
            live,
        })
    }

    fn logs(&self) -> impl Iterator<Item = &Checked> {
        self.retired.iter().chain([&self.live])
    }

    /// The first `linked` generations are known to lead to the next.
    fn find_gaps(&mut self, linked: usize) {
        let pairs = self.logs().zip(self.logs().skip(1)).skip(linked);
        let gap = |(before, after): (&Checked, &Checked)| {
            (!before.leads_to(after)).then(|| Gap {
                from_ms: before.last_time_ms().or(before.retired_ms),
                to_ms: after.first_header().map(|header| header.created_ms),
            })
        };
        self.outcome.gaps = pairs.filter_map(gap).collect();
    }

    pub fn into_outcome(self, copied_bytes: u64) -> BackedUp {
        BackedUp {
            copied_bytes,
            generations: self.retired.len() as u64,
            ..self.outcome
        }
    }
}
