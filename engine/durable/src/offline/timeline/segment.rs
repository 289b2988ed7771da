//! A base and the files that followed it.

use std::path::Path;

use holdfast_format::manifest::{Listed, Role};

use super::{Part, TimelineError};
use crate::files::AofNames;
use crate::history::{Generation, PACKED_SUFFIX, Stored};
use crate::offline::Aof;
use crate::recovery::{Damage, DamageCause, Survey};

pub(super) struct Segment {
    /// In the order that they load. There is at least one.
    pub parts: Vec<Part>,
    /// When its base was taken.
    pub start_ms: Option<i64>,
    /// Whether its base is exactly what the segment before comes to.
    pub continues: bool,
}

/// The plain name and the number of `aof`, if it is one file of a multi-part AOF.
pub(super) fn fragment(aof: &Aof) -> Option<(&str, u64)> {
    let name = aof.names.single();
    let name = name.strip_suffix(PACKED_SUFFIX).unwrap_or(name);
    let seq = AofNames::owning(name)?.data_seq(name)?;
    aof.parent.is_none().then_some((name, seq))
}

impl Segment {
    pub fn live(aof: &Aof, threads: usize) -> Result<Self, TimelineError> {
        let open = || {
            let survey = match fragment(aof) {
                Some((name, seq)) => Survey::part(aof.folder.clone(), name, seq),
                None => aof.survey()?.ok_or(TimelineError::Nothing)?,
            };
            // These are a generation's files, and may be packed, if its folder was named.
            let find = |listed: &Listed| {
                let folder = survey.folder_of(listed);
                let missing = || Damage::whole(folder.path_of(&listed.name), DamageCause::Missing);
                let stored = Stored::find(folder, &listed.name)?.ok_or_else(missing)?;
                Ok(Part::new(listed, stored, threads))
            };
            (survey.manifest.live().map(find)).collect::<Result<Vec<_>, TimelineError>>()
        };
        let mut parts = aof.steadily(open, Result::is_ok)??;
        if fragment(aof).is_some() {
            parts[0].take_alone();
        }
        Ok(Self::of(parts))
    }

    pub fn retired(generation: &Generation, threads: usize) -> Self {
        let part = |(listed, stored): (_, &Stored)| Part::new(listed, stored.clone(), threads);
        Self::of(generation.files().map(part).collect())
    }

    fn of(mut parts: Vec<Part>) -> Self {
        let last = parts.len() - 1;
        parts[last].may_end_torn = true;
        let opening = parts.get(1).and_then(|first| first.header);
        let taken_ms = (opening.filter(|header| header.base.is_some() && parts[0].is_snapshot))
            .map(|header| header.created_ms);
        let start_ms = taken_ms.or_else(|| parts[0].snapshot_time_ms());
        if let [base, first, ..] = &mut parts[..]
            && base.header.is_none()
            && base.listed.name.ends_with(".base.aof")
        {
            first.base_stamp_ms = start_ms;
        }
        Self {
            start_ms,
            continues: false,
            parts,
        }
    }

    /// The files that hold what clients did.
    pub fn changes(&self) -> impl DoubleEndedIterator<Item = &Part> {
        self.parts.iter().filter(|part| !part.is_snapshot)
    }

    pub fn last(&self) -> &Part {
        &self.parts[self.parts.len() - 1]
    }

    pub fn folder(&self) -> &Path {
        self.last().folder().path()
    }

    pub fn starts_like(&self, other: &Self) -> bool {
        let firsts = self.changes().next().zip(other.changes().next());
        firsts.is_some_and(|(one, other)| one.is_same_file(other))
    }

    pub fn is_numbered_before(&self, next: &Self) -> bool {
        let ends = self.changes().next_back().zip(next.changes().next());
        ends.is_none_or(|(last, first)| last.number < first.number)
    }

    /// Notes whether `next` continues this. Only our own files can prove that they do.
    pub fn join_to(&mut self, next: &mut Self) {
        let last = self.parts.len() - 1;
        let last = &mut self.parts[last];
        let mut incrementals = (next.parts.iter()).filter(|it| it.listed.role == Role::Incremental);
        let after = incrementals.next().and_then(|first| first.header);
        next.continues = after.is_some_and(|header| match header.after.id {
            // A backup has only the start of a file if its source dropped the rest between runs.
            Some(id) => {
                last.id() == Some(id) && last.plain_len().is_none_or(|len| len >= header.after.len)
            }
            None => header.after.len > 0 && last.plain_len() == Some(header.after.len),
        });
        last.may_end_torn = !next.continues;
    }
}
