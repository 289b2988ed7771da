//! Finds the keys that would be written twice, and settles which is kept.

use std::thread;

use holdfast_format::rdb::{self, Cause};

use super::survey::{Fingerprint, Survey};
use super::{Conversion, Holder, Place};
use crate::{Failure, counted, safe_path, threads};

const SHOWN_CLASHES: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum OnConflict {
    /// Refuse, and name them
    #[default]
    Fail,
    /// Keep the one that comes first, in the order of the inputs
    First,
    /// Keep the one that comes last
    Last,
}

impl OnConflict {
    /// Of rivals in the order of the inputs, those that give way.
    pub(super) fn losers<T>(self, rivals: &[T]) -> &[T] {
        match self {
            Self::Last => &rivals[..rivals.len() - 1],
            Self::First | Self::Fail => &rivals[1..],
        }
    }
}

/// Leaves out all but one of each set of keys with the same new name, and says how many.
pub(super) fn settle(survey: &mut Survey<'_>, conversion: &Conversion) -> Result<u64, Failure> {
    let mut buckets = std::mem::take(&mut survey.buckets);
    let share = buckets.len().div_ceil(threads());
    thread::scope(|scope| {
        for share in buckets.chunks_mut(share) {
            scope.spawn(|| share.iter_mut().for_each(keep_suspects));
        }
    });
    let (mut losers, mut clashes) = (Vec::new(), Vec::new());
    for bucket in buckets {
        for suspects in bucket.chunk_by(|a, b| a.hash == b.hash) {
            let named = name(suspects, survey, conversion)?;
            for rivals in named
                .chunk_by(|a, b| a.0 == b.0)
                .filter(|all| all.len() > 1)
            {
                for (_, place, holder) in conversion.on_conflict.losers(rivals) {
                    losers.push(*place);
                    let db = holder.db.map(|db| conversion.renames.db(db));
                    if let Some(size) = db.and_then(|db| survey.sizes.get_mut(&db)) {
                        size.keys -= 1;
                    }
                }
                if conversion.on_conflict == OnConflict::Fail {
                    clashes.push([rivals[0].1, rivals[1].1]);
                }
            }
        }
    }
    if !clashes.is_empty() {
        clashes.sort_unstable();
        let shown = clashes
            .iter()
            .map(|pair| pair.map(|place| survey.holder(place)));
        return Err(refusal(survey, "key", shown));
    }
    losers.sort_unstable();
    (survey.needs).retain(|(place, _)| losers.binary_search(place).is_err());
    survey.left_out.extend(&losers);
    survey.left_out.sort_unstable();
    Ok(losers.len() as u64)
}

/// Keeps those whose hash repeats, in order.
fn keep_suspects(bucket: &mut Vec<Fingerprint>) {
    bucket.sort_unstable_by_key(|each| each.hash);
    let runs = bucket.chunk_by(|a, b| a.hash == b.hash);
    *bucket = runs
        .filter(|run| run.len() > 1)
        .flatten()
        .copied()
        .collect();
}

/// The suspects in the order of their new names and then of their places. Two that were the same
/// key of one input are damage.
fn name(
    suspects: &[Fingerprint],
    survey: &Survey<'_>,
    conversion: &Conversion,
) -> Result<Vec<(Vec<u8>, Place, Holder)>, Failure> {
    let mut holders: Vec<_> = (suspects.iter())
        .map(|suspect| (survey.holder(suspect.place), suspect.place))
        .collect();
    holders.sort_unstable();
    if let Some([_, (holder, place)]) = holders.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(survey.inputs[holder.input].dump.damaged(&rdb::Error {
            offset: place.offset(),
            key: Some(holder.name.clone()),
            cause: Cause::DuplicateKey,
        }));
    }
    let mut buffer = Vec::new();
    let with_new_name = |(holder, place): (Holder, Place)| {
        let renamed = conversion.renames.key(&holder.name, &mut buffer);
        (renamed.unwrap_or(&holder.name).to_vec(), place, holder)
    };
    let mut named: Vec<_> = holders.into_iter().map(with_new_name).collect();
    named.sort_unstable();
    Ok(named)
}

pub(super) fn refusal(
    survey: &Survey<'_>,
    noun: &str,
    clashes: impl ExactSizeIterator<Item = [Holder; 2]>,
) -> Failure {
    let count = clashes.len();
    let mut lines = vec![format!(
        "{} would be written twice; choose with --on-conflict first or last",
        counted(count as u64, noun)
    )];
    lines.extend(clashes.take(SHOWN_CLASHES).map(|pair| {
        let [first, second] = pair.map(|holder| {
            let path = survey.inputs[holder.input].dump.path();
            format!("{} of {}", holder.describe(), safe_path(path))
        });
        format!("  {first}, and {second}")
    }));
    if count > SHOWN_CLASHES {
        lines.push(format!("  and {} more", count - SHOWN_CLASHES));
    }
    Failure::new(lines.join("\n"))
}
