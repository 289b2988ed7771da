//! What a walk shows its visitor, and how the visitor stops it.

use std::io;

use holdfast_format::rdb::{Cause, Directive, Item, KeyRecord, Kind, Scratch};

use crate::{ExpiryEdit, Failure};

/// A key that has passed the filter.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a, 'n> {
    pub name: &'n [u8],
    /// Its expiry has been edited. Those of a hash's fields, inside the value, have not.
    pub record: KeyRecord<'a>,
    pub expiry: ExpiryEdit,
}

impl Key<'_, '_> {
    #[inline]
    pub fn db(&self) -> u64 {
        self.record.db
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        self.record.value.kind()
    }

    #[inline]
    pub fn expires_at(&self) -> Option<i64> {
        self.record.attributes.expires_at
    }

    /// The size that users see and filter by.
    #[inline]
    pub fn size(&self) -> Result<u64, Cause> {
        self.record.value.plain_size()
    }

    /// Like `Value::for_each_item`, with the expiry of each field edited.
    #[inline]
    pub fn for_each_item<E: From<Cause>>(
        &self,
        scratch: &mut Scratch,
        mut visit: impl FnMut(Item<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.record.value.for_each_item(scratch, |mut item| {
            if let Item::Field { expires_at, .. } = &mut item {
                *expires_at = self.expiry.apply(*expires_at);
            }
            visit(item)
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Found<'a, 'n> {
    Key(Key<'a, 'n>),
    /// No filter applies to these. The file's last record is not shown.
    Other(Directive<'a>),
}

/// Why a visitor ends a walk.
#[derive(Debug)]
pub enum Stop {
    /// The walk adds the offset and the key.
    Damaged(Cause),
    Failed(Failure),
}

impl From<Cause> for Stop {
    fn from(cause: Cause) -> Self {
        Self::Damaged(cause)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.into())
    }
}
