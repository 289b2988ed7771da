//! Makes one RDB, for a chosen target, of the selected keys of one or more.
//!
//! The inputs are read twice. [`Plan::new`] checks them and settles everything, so that a refusal
//! comes before any output; [`Plan::write`] then transcodes on every core. Between the two, it
//! keeps 16 bytes for each key.

mod extras;
mod outcome;
mod renames;
mod repeats;
mod rewrite;
mod survey;

use std::collections::BTreeMap;
use std::io::Write;

use holdfast_format::rdb::{Dialect, Encoder, Features, RawString, Transcoder};

use crate::dump::{Dump, Found, Selected};
use crate::text::quoted_start;
use crate::{ExpiryChange, ExpiryEdit, Failure, Feature, Filter, RdbWriter, Target};
use extras::Extra;
use survey::Survey;

pub use outcome::{Outcome, Reporter};
pub use renames::Renames;
pub use repeats::OnConflict;
pub use rewrite::Rewrite;

/// What is asked for.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Conversion {
    /// The server that is to load the output [default: the most portable that holds everything]
    #[arg(long, ignore_case = true)]
    pub target: Option<Target>,
    /// Leave out what the target cannot hold, and list it, instead of refusing
    #[arg(long)]
    pub allow_loss: bool,
    /// The target has the modules loaded whose data the input holds
    #[arg(long, requires = "target")]
    pub with_modules: bool,
    /// What to do when a key or a function library would be written twice
    #[arg(long, value_name = "HOW", default_value = "fail", ignore_case = true)]
    pub on_conflict: OnConflict,
    #[command(flatten)]
    pub renames: Renames,
}

impl Conversion {
    /// With no target named, one is found for whatever a version of the format can hold.
    fn holds(&self, target: Target, feature: Feature) -> bool {
        let has_modules = self.with_modules || self.target.is_none();
        target.holds(feature) || (has_modules && feature.is_a_modules())
    }

    fn choose_target(&self, needs: Features, dumps: &[Dump]) -> Target {
        let suits = |target: &Target| {
            // An older header would let in the servers that abort on the other back-length.
            !(needs.contains(Feature::BoundaryEntry) && target.pads_back_lengths())
                && needs
                    .iter()
                    .all(|feature| self.holds(*target, feature) || !self.could_hold(feature))
        };
        let is_old = |dump: &Dump| dump.version.number <= Target::Redis62.version().number;
        let candidates: &[Target] = match self.target {
            // Redis 8.0 to 8.6 refuse 8.8's version.
            Some(Target::Redis8) => &[Target::Redis74],
            Some(target) => return target,
            None if dumps.iter().all(is_old) => &Target::ALL,
            // Going further back would re-encode most values, and slow every later load.
            None => &Target::ALL[1..],
        };
        (candidates.iter().copied().find(suits)).unwrap_or(Target::Redis8)
    }

    fn could_hold(&self, feature: Feature) -> bool {
        match self.target {
            Some(target) => self.holds(target, feature),
            None => (Target::ALL.into_iter()).any(|target| self.holds(target, feature)),
        }
    }
}

/// A key's type byte: the number of its input, and its offset there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place(u64);

impl Place {
    /// No process can map more.
    const OFFSET_BITS: u32 = 48;
    const MOST_INPUTS: usize = 1 << (u64::BITS - Self::OFFSET_BITS);

    fn new(input: usize, offset: usize) -> Self {
        Self((input as u64) << Self::OFFSET_BITS | offset as u64)
    }

    fn input(self) -> usize {
        (self.0 >> Self::OFFSET_BITS) as usize
    }

    fn offset(self) -> usize {
        (self.0 % (1 << Self::OFFSET_BITS)) as usize
    }
}

/// A key, or something else that an input holds, by the name that it has there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub input: usize,
    /// `None` for what is not a key.
    pub db: Option<u64>,
    pub name: Vec<u8>,
}

impl Holder {
    pub fn describe(&self) -> String {
        const SHOWN_BYTES: usize = 200;
        let db = self.db.map(|db| format!(" in database {db}"));
        quoted_start(&self.name, SHOWN_BYTES) + &db.unwrap_or_default()
    }
}

/// Where the inputs have one feature.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub count: u64,
    /// The first [`Self::MOST_NAMED`] of them.
    pub holders: Vec<Holder>,
}

impl Usage {
    pub const MOST_NAMED: usize = 10_000;

    fn add(&mut self, holder: impl FnOnce() -> Holder) {
        self.count += 1;
        if self.holders.len() < Self::MOST_NAMED {
            self.holders.push(holder());
        }
    }
}

/// A conversion whose inputs are sound, and whose outcome is known.
pub struct Plan<'a> {
    conversion: &'a Conversion,
    survey: Survey<'a>,
    written_at_ms: Option<i64>,
    pub outcome: Outcome,
}

impl<'a> Plan<'a> {
    /// Fails if an input is damaged or two names clash. For losses, see [`Self::is_refused`].
    pub fn new(
        dumps: &'a [Dump],
        filter: &'a Filter,
        conversion: &'a Conversion,
    ) -> Result<Self, Failure> {
        conversion.renames.check()?;
        let mut survey = Survey::of(dumps, filter, conversion)?;
        let superseded =
            repeats::settle(&mut survey, conversion)? + extras::settle(&mut survey, conversion)?;
        let usages = survey.usages();
        let target = conversion.choose_target(usages.keys().copied().collect(), dumps);
        let (mut caveats, mut losses): (BTreeMap<_, _>, BTreeMap<_, _>) =
            (usages.into_iter()).partition(|&(feature, _)| conversion.holds(target, feature));
        caveats.retain(|&feature, _| !target.holds(feature) || feature == Feature::BoundaryEntry);
        if !target.holds(Feature::FieldExpiry) {
            losses.remove(&Feature::DistantFieldExpiry);
        }
        let moment = |input: &Selected<'_>| match filter.expiry {
            ExpiryChange::ShiftByAge => Some(input.selection.now_ms),
            _ => input.dump.written_at_ms(),
        };
        Ok(Self {
            written_at_ms: survey.inputs.iter().filter_map(moment).min(),
            conversion,
            outcome: Outcome {
                target,
                keys: survey.sizes.values().map(|size| size.keys).sum(),
                losses,
                caveats,
                superseded,
                empty_keys: survey.empty_keys,
                trailing_bytes: std::mem::take(&mut survey.trailing_bytes),
            },
            survey,
        })
    }

    /// Counts as lost what no command can make, for an output that is to be turned into commands.
    pub fn restrict_to_commands(&mut self) {
        let mut usages = self.survey.usages();
        for feature in [Feature::ModuleAux, Feature::KeyMetadata] {
            self.outcome.caveats.remove(&feature);
            self.outcome.losses.extend(usages.remove_entry(&feature));
        }
        // Each server lays out for itself the entries that it is sent.
        self.outcome.caveats.remove(&Feature::BoundaryEntry);
    }

    /// Whether something would be lost that was not allowed to be. A server that has no stream
    /// counters has no use for them.
    pub fn is_refused(&self) -> bool {
        let matters = |&feature| feature != Feature::StreamCounters;
        !self.conversion.allow_loss && self.outcome.losses.keys().any(matters)
    }

    /// Writes the output, without [`Outcome::losses`].
    pub fn write(&self, out: &mut (dyn Write + Send), in_lz4: bool) -> Result<(), Failure> {
        let mut writer = RdbWriter::new(out, self.outcome.target, self.written_at_ms, in_lz4);
        for (&db, size) in &self.survey.sizes {
            writer.expect(db, size.keys, size.expiring.min(size.keys));
        }
        let extras = self.survey.extras.iter();
        let (late, early): (Vec<&Extra>, _) = extras
            .filter(|extra| !self.outcome.losses.contains_key(&extra.feature))
            .partition(|extra| extra.follows_keys);
        (early.iter()).try_for_each(|extra| writer.unmarked(&extra.record))?;
        for input in 0..self.survey.inputs.len() {
            self.write_keys(input, &mut writer)?;
        }
        (late.iter()).try_for_each(|extra| writer.unmarked(&extra.record))?;
        Ok(writer.finish()?)
    }

    fn write_keys(
        &self,
        input: usize,
        writer: &mut RdbWriter<&mut (dyn Write + Send)>,
    ) -> Result<(), Failure> {
        let (survey, renames) = (&self.survey, &self.conversion.renames);
        let selected = &survey.inputs[input];
        let edit = |at| selected.selection.expiry.apply(Some(at));
        let dialect = Dialect {
            target: self.outcome.target,
            edit: (selected.selection.expiry != ExpiryEdit::Keep).then_some(&edit),
            now_ms: selected.selection.now_ms,
        };
        let has_metadata = self.outcome.target.holds(Feature::KeyMetadata);
        let written = selected.render(
            |found, room: &mut Room, spill| {
                let Found::Key(key) = found else {
                    return Ok(());
                };
                let (record, place) = (&key.record, Place::new(input, key.record.offset));
                if survey.left_out.binary_search(&place).is_ok() {
                    return Ok(());
                }
                let renamed = renames.key(key.name, &mut room.name);
                let name = renamed.map_or(record.key, RawString::Plain);
                Ok(room.encoder.lend(spill, |out| {
                    out.attributes(&record.attributes);
                    if has_metadata && let Some(metadata) = survey.metadata.get(&place) {
                        out.key_metadata(metadata);
                    }
                    (room.transcoder).write(Some(name), &record.value, &dialect, out)
                })?)
            },
            |rendered| {
                let db = renames.db(rendered.db.expect("only keys are rendered"));
                writer.select(db);
                Ok(match rendered.is_whole {
                    true => writer.keys(db, rendered.bytes),
                    false => writer.unmarked(rendered.bytes),
                }?)
            },
        );
        written.map(drop)
    }
}

/// What a worker keeps from key to key.
struct Room {
    transcoder: Transcoder,
    encoder: Encoder<Vec<u8>>,
    name: Vec<u8>,
}

impl Default for Room {
    fn default() -> Self {
        Self {
            transcoder: Transcoder::default(),
            encoder: Encoder::new(Vec::new(), true),
            name: Vec::new(),
        }
    }
}
