//! Places in a replication stream.

use std::fmt;

/// Names one history of the data. Two servers at the same offset of it hold the same data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReplicationId(pub [u8; 20]);

impl ReplicationId {
    pub fn parse(text: &[u8]) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }
}

impl fmt::Display for ReplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// A point between two transactions of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamPoint {
    pub id: ReplicationId,
    /// How many bytes of the stream come before it.
    pub offset: u64,
    /// The database that the stream has selected there.
    pub db: u64,
}
