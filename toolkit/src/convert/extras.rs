//! The data that belongs to no key: function libraries, and the state of modules and clusters.

use std::collections::BTreeMap;

use holdfast_commands::{LibraryLoader, library_header};
use holdfast_format::rdb::{self, Cause, Directive, Encoder};

use super::survey::Survey;
use super::{Conversion, Holder, OnConflict, repeats};
use crate::{Failure, Feature, safe_text};

pub(super) struct Extra {
    pub feature: Feature,
    pub holder: Holder,
    pub follows_keys: bool,
    /// As it is to be written.
    pub record: Vec<u8>,
    /// Of a library.
    source: Option<Vec<u8>>,
}

impl Extra {
    pub fn of(directive: Directive<'_>, input: usize) -> Result<Option<Self>, Cause> {
        let (mut encoder, mut source) = (Encoder::new(Vec::new(), false), None);
        let (feature, name, follows_keys) = match directive {
            Directive::Function(stored) => {
                let source = source.insert(stored.to_vec()?);
                encoder.function(source);
                let (name, _) =
                    library_header(source).or(Err(Cause::Invalid("function library")))?;
                (Feature::Functions, name, false)
            }
            Directive::ModuleAux(data) => {
                data.validate()?;
                encoder.module_aux(data.as_bytes());
                (Feature::ModuleAux, data.name(), data.follows_keys())
            }
            Directive::SlotImport(_) => (Feature::SlotImport, "slot import".to_owned(), false),
            _ => return Ok(None),
        };
        Ok(Some(Self {
            feature,
            holder: Holder {
                input,
                db: None,
                name: name.into(),
            },
            follows_keys,
            record: encoder.sink,
            source,
        }))
    }
}

/// Keeps one of each name, and says how many different ones gave way. Copies that are exactly
/// alike, as the shards of a cluster have, are no conflict.
pub(super) fn settle(survey: &mut Survey<'_>, conversion: &Conversion) -> Result<u64, Failure> {
    let extras = &survey.extras;
    let mut by_name = BTreeMap::<_, Vec<usize>>::new();
    for (index, extra) in extras.iter().enumerate() {
        if conversion.could_hold(extra.feature) {
            let name = (extra.feature, &extra.holder.name, extra.follows_keys);
            by_name.entry(name).or_default().push(index);
        }
    }
    let (mut is_kept, mut clashes) = (vec![true; extras.len()], Vec::new());
    for rivals in by_name.values() {
        for pair in rivals.windows(2) {
            let [first, second] = [&extras[pair[0]], &extras[pair[1]]];
            if first.source.is_some() && first.holder.input == second.holder.input {
                let dump = survey.inputs[first.holder.input].dump;
                return Err(dump.damaged(&rdb::Error {
                    offset: 0,
                    key: Some(first.holder.name.clone()),
                    cause: Cause::Invalid("function library: its name repeats"),
                }));
            }
            if first.record != second.record {
                clashes.push([first, second].map(|extra| extra.holder.clone()));
            }
        }
        for &loser in conversion.on_conflict.losers(rivals) {
            is_kept[loser] = false;
        }
    }
    if conversion.on_conflict == OnConflict::Fail && !clashes.is_empty() {
        let noun = "function library or module record";
        return Err(repeats::refusal(survey, noun, clashes.into_iter()));
    }
    let mut is_kept = is_kept.into_iter();
    survey.extras.retain(|_| is_kept.next() == Some(true));
    if survey.inputs.len() > 1 && conversion.could_hold(Feature::Functions) {
        check_together(&survey.extras)?;
    }
    Ok(clashes.len() as u64)
}

/// Libraries of different names may still register the same function, which stops a server.
fn check_together(extras: &[Extra]) -> Result<(), Failure> {
    let mut loader = LibraryLoader::after(&Default::default());
    let mut sources = extras.iter().filter_map(|extra| extra.source.as_ref());
    sources.try_for_each(|source| {
        loader.add(source).map_err(|cause| {
            let cause = safe_text(cause.as_bytes());
            Failure::new(format_args!(
                "the inputs' libraries cannot be loaded together: {cause}"
            ))
        })
    })
}
