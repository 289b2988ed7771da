//! Decides how each key travels to a given server, and what is lost on the way.

use holdfast_format::rdb::stream::Part;
use holdfast_format::rdb::{Cause, Item, Kind, RawString};

use super::restore::payload_len;
use super::{Form, Rebuilder, Room};
use crate::dump::Key;
use crate::{Feature, Target, size_text};

/// What a server can do.
#[derive(Clone, Debug)]
pub struct Abilities {
    /// `SET ... PXAT`
    pub set_with_expiry: bool,
    pub streams: bool,
    /// The counts of entries added and read, and the highest ID deleted.
    pub stream_counters: bool,
    pub functions: bool,
    /// `None` if fields cannot expire.
    pub latest_field_expiry: Option<i64>,
    /// The command that deletes a key.
    pub delete: Option<&'static str>,
    /// Also the longest string that `APPEND` makes.
    pub longest_argument: usize,
    /// Whether `RESTORE` takes a stream as Redis 7.2 writes it.
    pub restores_groups: bool,
    /// Whether small collections should go by `RESTORE`, which is faster than commands.
    pub restores_compact: bool,
    /// What `RESTORE` does not take.
    pub refused_forms: Vec<Form>,
    pub missing_dbs: Vec<u64>,
}

impl Abilities {
    /// For a server that cannot be asked. It is taken to hold everything, and is sent commands
    /// wherever they will do, since more servers know them than any one form of `RESTORE`.
    pub const UNKNOWN: Self = Self {
        set_with_expiry: true,
        streams: true,
        stream_counters: true,
        functions: true,
        latest_field_expiry: Some(i64::MAX),
        delete: Some("DEL"),
        longest_argument: usize::MAX,
        restores_groups: true,
        restores_compact: false,
        refused_forms: Vec::new(),
        missing_dbs: Vec::new(),
    };

    /// For a server that loads the commands as its log, given only keys that it holds.
    pub fn loading(target: Target) -> Self {
        let has_counters = target.holds(Feature::StreamCounters);
        Self {
            // Redis 5 and 6.0 hold what 6.2 does, but lack this option.
            set_with_expiry: target > Target::Redis62,
            stream_counters: has_counters,
            restores_groups: has_counters,
            // It starts empty.
            delete: None,
            ..Self::UNKNOWN
        }
    }
}

pub enum Way {
    /// The key has expired, or it has no element that has not.
    Expired,
    LeftOut,
    Restore(Form),
    Commands,
}

pub struct Plan {
    pub way: Way,
    /// What the server cannot hold, and what becomes of it.
    pub loss: Option<String>,
}

impl Plan {
    pub fn is_sent(&self) -> bool {
        matches!(self.way, Way::Restore(_) | Way::Commands)
    }

    fn whole(way: Way) -> Self {
        Self { way, loss: None }
    }

    fn left_out(what: impl std::fmt::Display) -> Self {
        Self {
            way: Way::LeftOut,
            loss: Some(format!("{what} (left out)")),
        }
    }
}

impl Rebuilder {
    #[inline]
    pub(super) fn has_passed(&self, expires_at: Option<i64>) -> bool {
        expires_at.is_some_and(|at| at < self.now_ms)
    }

    pub(super) fn holds_library(&self, source: RawString<'_>) -> bool {
        self.abilities.functions && source.plain_len() <= self.abilities.longest_argument
    }

    #[inline]
    pub fn plan(&self, key: &Key<'_, '_>, room: &mut Room) -> Result<Plan, Cause> {
        let (abilities, size) = (&self.abilities, key.size()?);
        let limit = abilities.longest_argument;
        if self.has_passed(key.expires_at()) {
            Ok(Plan::whole(Way::Expired))
        } else if abilities.missing_dbs.contains(&self.db_of(key)) {
            Ok(Plan::left_out(format_args!("database {}", self.db_of(key))))
        } else if key.name.len() > limit || (key.kind() == Kind::String && size > limit as u64) {
            Ok(self.too_long())
        } else if key.kind() == Kind::String {
            Ok(Plan::whole(Way::Commands))
        } else {
            self.plan_collection(key, size, room)
        }
    }

    fn too_long(&self) -> Plan {
        let limit = size_text(self.abilities.longest_argument as u64);
        Plan::left_out(format_args!(
            "strings above its proto-max-bulk-len of {limit}"
        ))
    }

    fn plan_collection(
        &self,
        key: &Key<'_, '_>,
        size: u64,
        room: &mut Room,
    ) -> Result<Plan, Cause> {
        let (abilities, value) = (&self.abilities, &key.record.value);
        let limit = abilities.longest_argument;
        let fits = payload_len(value) <= limit;
        let rarity = match Form::of(value, size)? {
            Some(form)
                if fits
                    && (abilities.restores_compact || form.rarity.is_some())
                    && !abilities.refused_forms.contains(&form) =>
            {
                return Ok(Plan::whole(Way::Restore(form)));
            }
            form => form.and_then(|form| form.rarity),
        };
        // Nodes bound their elements, which spares unpacking a large list once more.
        let may_be_too_long =
            size > limit as u64 && (key.kind() == Kind::Stream || value.longest_string()? > limit);
        let (mut longest, mut loss) = (0, None);
        match (key.kind(), rarity) {
            (Kind::Module | Kind::Array, _) if !fits => return Ok(self.too_long()),
            (Kind::Module | Kind::Array, Some(rarity)) => return Ok(Plan::left_out(rarity)),
            (Kind::Stream, _) if !abilities.streams => return Ok(Plan::left_out("streams")),
            (Kind::Stream, rarity) => {
                loss = rarity.map(|rarity| format!("{rarity} (the rest of the stream is kept)"));
                if may_be_too_long {
                    longest = longest_in_stream(key)?;
                }
            }
            // Only a collection of a few bytes can be empty.
            _ if may_be_too_long
                || value.encoding().has_field_expiry()
                || size <= Form::SMALLEST =>
            {
                let (mut is_empty, mut latest) = (true, None);
                key.for_each_item(&mut room.scratch, |item| {
                    if let Item::Field {
                        value, expires_at, ..
                    } = item
                    {
                        if self.has_passed(expires_at) {
                            return Ok(());
                        }
                        (longest, latest) = (longest.max(value.text_len()), latest.max(expires_at));
                    }
                    (longest, is_empty) = (longest.max(item.name().text_len()), false);
                    Ok::<_, Cause>(())
                })?;
                if is_empty {
                    return Ok(Plan::whole(Way::Expired));
                }
                loss = (latest > abilities.latest_field_expiry).then(|| {
                    String::from(match abilities.latest_field_expiry {
                        None => "hash field expiry (the fields are kept for good)",
                        Some(_) => "hash field expiry after the year 4199 (brought forward)",
                    })
                });
            }
            _ => {}
        }
        Ok(match longest > limit {
            true => self.too_long(),
            false => Plan {
                way: Way::Commands,
                loss,
            },
        })
    }
}

fn longest_in_stream(key: &Key<'_, '_>) -> Result<usize, Cause> {
    let (mut longest, mut buffer) = (0, Vec::new());
    key.record.value.for_each_stream_part(|part| match part {
        Part::Node(node) => node.for_each_entry(&mut buffer, |entry| {
            for (name, value) in entry.fields.iter().filter(|_| !entry.deleted) {
                longest = longest.max(name.text_len()).max(value.text_len());
            }
            Ok::<_, Cause>(())
        }),
        Part::Group { name, .. } | Part::Consumer { name, .. } => {
            longest = longest.max(name.plain_len());
            Ok(())
        }
        _ => Ok(()),
    })?;
    Ok(longest)
}
