//! The servers that a file can be written for, and what each of them can hold.

use std::fmt;

use super::{Encoding, Family, Version};

/// A line of servers that read the same files. The order runs from the most portable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Target {
    /// RDB 9, which Redis 5 and every later server loads
    #[cfg_attr(feature = "clap", value(name = "redis-6.2"))]
    Redis62,
    /// RDB 11, which Valkey loads too; adds functions
    #[cfg_attr(feature = "clap", value(name = "redis-7.2"))]
    Redis72,
    /// RDB 12; adds field expiry
    #[cfg_attr(feature = "clap", value(name = "redis-7.4"))]
    Redis74,
    /// RDB 14 where the data needs Redis 8.8; adds arrays, vector sets, XNACK and idempotency
    #[cfg_attr(feature = "clap", value(name = "redis-8"))]
    Redis8,
    /// RDB 80: what 11 holds, and field expiry
    #[cfg_attr(feature = "clap", value(name = "valkey-9"))]
    Valkey9,
}

/// Data that some targets cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    Functions,
    FieldExpiry,
    /// A field that expires after [`Target::LATEST_REDIS_FIELD_EXPIRY`].
    DistantFieldExpiry,
    Array,
    /// A value of the one module that is built into Redis 8.
    VectorSet,
    /// Only a server that has loaded the module holds this and the next, whatever its version.
    ModuleValue,
    ModuleAux,
    KeyMetadata,
    /// Entries added, the largest deleted ID, entries read, and when a consumer was last active.
    StreamCounters,
    ReleasedEntries,
    Idempotency,
    /// A stream's field or value of a size at which servers disagree on the back-length.
    BoundaryEntry,
    SlotImport,
}

impl Feature {
    const ALL: [Self; 13] = [
        Self::Functions,
        Self::FieldExpiry,
        Self::DistantFieldExpiry,
        Self::Array,
        Self::VectorSet,
        Self::ModuleValue,
        Self::ModuleAux,
        Self::KeyMetadata,
        Self::StreamCounters,
        Self::ReleasedEntries,
        Self::Idempotency,
        Self::BoundaryEntry,
        Self::SlotImport,
    ];

    /// Whether any target holds it once the right module is loaded.
    pub fn is_a_modules(self) -> bool {
        matches!(self, Self::ModuleValue | Self::ModuleAux)
    }

    /// In the plural, or as a mass noun.
    pub fn name(self) -> &'static str {
        match self {
            Self::Functions => "function libraries",
            Self::FieldExpiry => "field expiry",
            Self::DistantFieldExpiry => "field expiry after the year 4199",
            Self::Array => "arrays",
            Self::VectorSet => "vector sets",
            Self::ModuleValue => "module values",
            Self::ModuleAux => "module auxiliary data",
            Self::KeyMetadata => "key metadata",
            Self::StreamCounters => "stream counters",
            Self::ReleasedEntries => "stream entries released by XNACK",
            Self::Idempotency => "stream idempotency state",
            Self::BoundaryEntry => "stream entries at the back-length boundary",
            Self::SlotImport => "unfinished slot imports",
        }
    }
}

/// A set of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(u16);

impl Features {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, feature: Feature) -> bool {
        self.0 & Self::from(feature).0 != 0
    }

    pub fn insert_if(&mut self, is_present: bool, feature: Feature) {
        self.0 |= u16::from(is_present) << feature as u16;
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> + Clone {
        (Feature::ALL.into_iter()).filter(move |&feature| self.contains(feature))
    }
}

impl From<Feature> for Features {
    fn from(feature: Feature) -> Self {
        Self(1 << feature as u16)
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        let mut set = Self::default();
        (features.into_iter()).for_each(|feature| set.insert_if(true, feature));
        set
    }
}

impl Target {
    pub const ALL: [Self; 5] = [
        Self::Redis62,
        Self::Redis72,
        Self::Redis74,
        Self::Redis8,
        Self::Valkey9,
    ];

    pub const LATEST_REDIS_FIELD_EXPIRY: i64 = (1 << 46) - 1;

    pub fn name(self) -> &'static str {
        match self {
            Self::Redis62 => "redis-6.2",
            Self::Redis72 => "redis-7.2",
            Self::Redis74 => "redis-7.4",
            Self::Redis8 => "redis-8",
            Self::Valkey9 => "valkey-9",
        }
    }

    pub fn version(self) -> Version {
        let (family, number) = match self {
            Self::Redis62 => (Family::Redis, 9),
            Self::Redis72 => return Version::PORTABLE,
            Self::Redis74 => return Version::FIELD_EXPIRY,
            Self::Redis8 => return Version::SHORT_BACK_LENGTHS,
            Self::Valkey9 => (Family::Valkey, 80),
        };
        Version { family, number }
    }

    /// The AUX field by which a file names a release, and the release to name.
    pub fn release(self) -> (&'static str, &'static str) {
        match self {
            Self::Redis62 => ("redis-ver", "6.2.0"),
            Self::Redis72 => ("redis-ver", "7.2.0"),
            Self::Redis74 => ("redis-ver", "7.4.0"),
            Self::Redis8 => ("redis-ver", "8.8.0"),
            Self::Valkey9 => ("valkey-ver", "9.0.0"),
        }
    }

    /// Whether a stock server, with no module loaded, holds it.
    pub fn holds(self, feature: Feature) -> bool {
        use Feature::*;
        match feature {
            BoundaryEntry => true,
            Functions | StreamCounters => self != Self::Redis62,
            FieldExpiry => self >= Self::Redis74,
            DistantFieldExpiry => self == Self::Valkey9,
            Array | VectorSet | KeyMetadata | ReleasedEntries | Idempotency => self == Self::Redis8,
            ModuleValue | ModuleAux | SlotImport => false,
        }
    }

    /// Whether it knows the type byte in this meaning, and still writes or loads it as a matter of
    /// course. The forms of Redis 7.4's previews do not count.
    pub fn reads(self, encoding: Encoding) -> bool {
        use Encoding::*;
        match encoding {
            HashListpack | SortedSetListpack | SetListpack | ListNodes | Stream2 | Stream3 => {
                self != Self::Redis62
            }
            ExpiringHash | ExpiringListpack => matches!(self, Self::Redis74 | Self::Redis8),
            ExpiringHashValkey => self == Self::Valkey9,
            Stream4 | Stream5 | Array => self == Self::Redis8,
            ExpiringHashPreview | ExpiringListpackPreview => false,
            String | List | Set | SortedSetText | Hash | SortedSet | Module | HashZipmap
            | ListZiplist | SetIntset | SortedSetZiplist | HashZiplist | ListZiplists | Stream1 => {
                true
            }
        }
    }

    /// Whether it expects the longer of the two forms of a listpack's back-length.
    pub fn pads_back_lengths(self) -> bool {
        self <= Self::Redis74
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
