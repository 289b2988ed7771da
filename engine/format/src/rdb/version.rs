//! The header, and the meaning that it gives to type bytes.

use std::fmt;

use super::Cause;

/// The two lines of servers, which give different meanings to bytes 22 to 243.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Redis,
    Valkey,
}

/// A format version, shown as the nine bytes that start a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub family: Family,
    pub number: u16,
}

impl Version {
    pub const HEADER_BYTES: usize = 9;
    pub const FIRST_WITH_AUX: u16 = 7;
    /// The newest version that both Redis (7.2 on) and Valkey load.
    pub const PORTABLE: Self = Self {
        family: Family::Redis,
        number: 11,
    };

    /// The first version in which Redis (7.4 on) holds the expiry of a hash's fields.
    pub const FIELD_EXPIRY: Self = Self {
        family: Family::Redis,
        number: 12,
    };

    /// The first version whose every reader takes our form of a listpack that is not portable.
    /// Older servers refuse this version, where they would abort on reading such a listpack.
    pub const SHORT_BACK_LENGTHS: Self = Self {
        family: Family::Redis,
        number: 14,
    };

    /// Reads the start of a file.
    pub fn from_header(bytes: &[u8]) -> Result<Self, Cause> {
        let (family, magic) = [(Family::Redis, "REDIS"), (Family::Valkey, "VALKEY")]
            .into_iter()
            .find(|(_, magic)| bytes.starts_with(magic.as_bytes()))
            .ok_or(Cause::NotRdb)?;
        let digits = bytes
            .get(magic.len()..Self::HEADER_BYTES)
            .ok_or(Cause::Truncated)?;
        if !digits.iter().all(u8::is_ascii_digit) {
            return Err(Cause::NotRdb);
        }
        let number = digits
            .iter()
            .fold(0, |n, digit| n * 10 + u16::from(digit - b'0'));
        Self { family, number }.if_supported()
    }

    /// The version in a `DUMP` payload, which has no magic to name the family.
    pub fn from_number(number: u16) -> Result<Self, Cause> {
        let family = if number >= 80 {
            Family::Valkey
        } else {
            Family::Redis
        };
        Self { family, number }.if_supported()
    }

    fn if_supported(self) -> Result<Self, Cause> {
        match (self.family, self.number) {
            (Family::Redis, 1..=14) | (Family::Valkey, 80) => Ok(self),
            _ => Err(Cause::UnsupportedVersion(self)),
        }
    }

    /// Whether servers of this version write AUX fields and size hints.
    pub fn has_aux(self) -> bool {
        self.number >= Self::FIRST_WITH_AUX
    }

    /// Whether a checksum follows the last record.
    pub fn has_trailer(self) -> bool {
        self.number >= 5
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.family {
            Family::Redis => write!(f, "REDIS{:04}", self.number),
            Family::Valkey => write!(f, "VALKEY{:03}", self.number),
        }
    }
}

/// The first bytes of records that are not keys.
pub(super) mod opcode {
    /// Redis Enterprise's access time of the next key.
    pub const RAM_LRU: u8 = 107;
    /// Key metadata in Redis, a slot import in Valkey.
    pub const DIALECT: u8 = 243;
    pub const SLOT_SIZES: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const MODULE_AUX: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const SIZE_HINT: u8 = 251;
    pub const EXPIRY_MS: u8 = 252;
    pub const EXPIRY_SECONDS: u8 = 253;
    pub const SELECT: u8 = 254;
    pub const END: u8 = 255;
}

/// A value's type, as users know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    String,
    List,
    Set,
    SortedSet,
    Hash,
    Stream,
    Array,
    Module,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::String,
        Self::List,
        Self::Set,
        Self::SortedSet,
        Self::Hash,
        Self::Stream,
        Self::Array,
        Self::Module,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::List => "list",
            Self::Set => "set",
            Self::SortedSet => "zset",
            Self::Hash => "hash",
            Self::Stream => "stream",
            Self::Array => "array",
            Self::Module => "module",
        }
    }
}

/// Declares [`Encoding`] from one table, so that its reading and writing cannot disagree.
macro_rules! encodings {
    ($($(#[$doc:meta])* $name:ident = $byte:literal, $family:pat, $kind:ident;)*) => {
        /// How a value is laid out: the meaning of a type byte.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Encoding {
            $($(#[$doc])* $name,)*
        }

        impl Encoding {
            #[inline]
            pub fn from_byte(byte: u8, family: Family) -> Result<Self, Cause> {
                match (byte, family) {
                    $(($byte, $family) => Ok(Self::$name),)*
                    _ => Err(Cause::UnknownType(byte)),
                }
            }

            #[inline]
            pub fn byte(self) -> u8 {
                match self {
                    $(Self::$name => $byte,)*
                }
            }

            #[inline]
            pub fn kind(self) -> Kind {
                match self {
                    $(Self::$name => Kind::$kind,)*
                }
            }
        }
    };
}

encodings! {
    String = 0, _, String;
    List = 1, _, List;
    Set = 2, _, Set;
    SortedSetText = 3, _, SortedSet;
    Hash = 4, _, Hash;
    SortedSet = 5, _, SortedSet;
    Module = 7, _, Module;
    HashZipmap = 9, _, Hash;
    ListZiplist = 10, _, List;
    SetIntset = 11, _, Set;
    SortedSetZiplist = 12, _, SortedSet;
    HashZiplist = 13, _, Hash;
    /// Nodes that are ziplists.
    ListZiplists = 14, _, List;
    Stream1 = 15, _, Stream;
    HashListpack = 16, _, Hash;
    SortedSetListpack = 17, _, SortedSet;
    /// Nodes that are listpacks or bare elements.
    ListNodes = 18, _, List;
    Stream2 = 19, _, Stream;
    SetListpack = 20, _, Set;
    Stream3 = 21, _, Stream;
    /// Each field is followed by its expiry.
    ExpiringHashValkey = 22, Family::Valkey, Hash;
    /// Each field follows its expiry. Written by previews of Redis 7.4.
    ExpiringHashPreview = 22, Family::Redis, Hash;
    ExpiringListpackPreview = 23, Family::Redis, Hash;
    /// Each field follows its expiry, which is relative to the earliest.
    ExpiringHash = 24, Family::Redis, Hash;
    ExpiringListpack = 25, Family::Redis, Hash;
    Stream4 = 26, Family::Redis, Stream;
    Stream5 = 27, Family::Redis, Stream;
    Array = 28, Family::Redis, Array;
}

impl Encoding {
    /// Whether the value is one string, and nothing else.
    #[inline]
    pub fn is_one_blob(self) -> bool {
        matches!(
            self,
            Self::String
                | Self::HashZipmap
                | Self::ListZiplist
                | Self::SetIntset
                | Self::SortedSetZiplist
                | Self::HashZiplist
                | Self::HashListpack
                | Self::SortedSetListpack
                | Self::SetListpack
                | Self::ExpiringListpackPreview
        )
    }

    /// Whether this is a hash whose fields may expire.
    #[inline]
    pub fn has_field_expiry(self) -> bool {
        self.kind() == Kind::Hash
            && !matches!(
                self,
                Self::Hash | Self::HashZipmap | Self::HashZiplist | Self::HashListpack
            )
    }
}
