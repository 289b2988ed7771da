//! The replication stream: its history, its offset, and its latest bytes.
//!
//! Invariant: the data is what the stream gives at `point`, once any pending effects are added. A
//! primary's stream is its effects, and a replica's is the very bytes that it has applied, so an
//! offset means the same on every server that shares the history.

use std::collections::VecDeque;

use holdfast_format::replication::{ReplicationId, StreamPoint};

pub struct Feed {
    point: StreamPoint,
    /// The history that this one branched from, and where.
    branched_from: Option<(ReplicationId, u64)>,
    /// The bytes just before `point`.
    backlog: VecDeque<u8>,
    /// No command beyond this offset is about the expiry of a hash's fields.
    field_expiry_until: u64,
}

impl Feed {
    /// `backlog` is the stream's last bytes before `point`, if any are known.
    pub fn at(point: StreamPoint, backlog: Vec<u8>) -> Self {
        Self {
            point,
            branched_from: None,
            backlog: backlog.into(),
            field_expiry_until: 0,
        }
    }

    pub fn point(&self) -> StreamPoint {
        self.point
    }

    pub fn branched_from(&self) -> Option<(ReplicationId, u64)> {
        self.branched_from
    }

    /// Goes on under a new name. The old one stays good for what came before.
    pub fn branch(&mut self, id: ReplicationId) {
        self.branched_from = Some((self.point.id, self.point.offset));
        self.point.id = id;
    }

    /// Adds whole transactions, after which `db` is selected.
    #[inline]
    pub fn extend(&mut self, bytes: &[u8], db: u64) {
        self.backlog.extend(bytes);
        self.point.offset += bytes.len() as u64;
        self.point.db = db;
    }

    pub(crate) fn note_field_expiry(&mut self) {
        self.field_expiry_until = self.point.offset;
    }

    /// Whether a reader that goes on from `offset` may meet the expiry of a hash's fields.
    pub fn has_field_expiry_from(&self, offset: u64) -> bool {
        offset < self.field_expiry_until
    }

    /// The offset of the oldest byte that is still here.
    pub fn start(&self) -> u64 {
        self.point.offset - self.backlog.len() as u64
    }

    pub fn heap_bytes(&self) -> usize {
        self.backlog.capacity()
    }

    /// Whether a replica that has got this far can be brought up to date from the backlog.
    pub fn can_continue(&self, id: ReplicationId, offset: u64) -> bool {
        let is_shared = id == self.point.id
            || (self.branched_from).is_some_and(|(old, until)| id == old && offset <= until);
        is_shared && (self.start()..=self.point.offset).contains(&offset)
    }

    /// Some of the bytes from `offset` on, which must be in the backlog. Empty only at its end.
    pub fn bytes_from(&self, offset: u64) -> &[u8] {
        let skipped = (offset - self.start()) as usize;
        let (front, back) = self.backlog.as_slices();
        match skipped.checked_sub(front.len()) {
            Some(skipped) => &back[skipped..],
            None => &front[skipped..],
        }
    }

    /// Forgets what comes before `offset`.
    pub fn trim_to(&mut self, offset: u64) {
        const SPARE_BYTES: usize = 4 << 20;
        let excess = offset.min(self.point.offset).saturating_sub(self.start());
        self.backlog.drain(..excess as usize);
        if self.backlog.capacity() > 4 * self.backlog.len() + SPARE_BYTES {
            self.backlog.shrink_to(2 * self.backlog.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_history_continues_only_up_to_its_branch_and_within_the_backlog() {
        let [old, new, other] = [1, 2, 3].map(|byte| ReplicationId([byte; 20]));
        let start = StreamPoint {
            id: old,
            offset: 10,
            db: 0,
        };
        let mut feed = Feed::at(start, b"abcd".into());
        feed.branch(new);
        feed.extend(b"efg", 0);
        feed.trim_to(7);
        let reach = |id| Vec::from_iter((0..20).filter(|&at| feed.can_continue(id, at)));
        assert_eq!(reach(old), [7, 8, 9, 10]);
        assert_eq!(reach(new), [7, 8, 9, 10, 11, 12, 13]);
        assert_eq!(reach(other), []);
        assert!(feed.bytes_from(8).starts_with(b"cd") && feed.bytes_from(13).is_empty());
    }
}
