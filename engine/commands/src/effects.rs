//! The stream of changes, as commands that repeat them exactly.
//!
//! The log, replicas and replay consume this one stream. Invariant: between top-level commands it holds only
//! whole transactions, so it may be cut into frames there.

use holdfast_format::aof::{OWN_SELECT, StreamMark};
use holdfast_format::number::IntText;
use holdfast_format::replication::StreamPoint;
use holdfast_format::resp::write_command;

use crate::feed::Feed;

const MULTI: &[u8] = b"*1\r\n$5\r\nMULTI\r\n";
const EXEC: &[u8] = b"*1\r\n$4\r\nEXEC\r\n";

#[derive(Default)]
pub struct Effects {
    /// Whether anything consumes the stream. If not, nothing is encoded.
    wanted: bool,
    logged: bool,
    /// The replication stream, while there is one.
    feed: Option<Feed>,
    /// On a primary, where the pending effects start that are to join the feed. A replica's own
    /// effects never do, even if it is promoted while they are pending.
    fed_from: Option<usize>,
    /// Commands for replicas alone. They join the feed behind the pending effects, so that a frame
    /// of the log is one run of the stream.
    asides: Vec<u8>,
    /// Field expiry has been recorded, and the feed has yet to hear of it. That includes the replay
    /// at the start, whose commands may come back as the backlog.
    has_field_expiry: bool,
    pending: Vec<u8>,
    /// The database that a reader of the stream has selected at its end, if known.
    selected: Option<usize>,
    /// What the running handler has recorded. It waits here because the removal of any key that
    /// the handler found expired must come first.
    recorded: Vec<u8>,
    recorded_count: usize,
    /// Where the running top-level command's effects start, and how many there are.
    unit_start: usize,
    unit_count: usize,
    changes: u64,
}

impl Effects {
    pub fn set_logged(&mut self, logged: bool) {
        self.logged = logged;
        self.wanted = logged || self.fed_from.is_some();
    }

    /// Whether anything is kept of what is recorded, for a handler whose record is costly to build.
    pub fn is_wanted(&self) -> bool {
        self.wanted
    }

    /// How many changes have been made since the start. Save points count these.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    #[inline]
    pub fn pending(&self) -> &[u8] {
        &self.pending
    }

    /// Whether the running top-level command has effects, so that the stream cannot be cut here.
    pub fn is_mid_transaction(&self) -> bool {
        self.unit_count > 0
    }

    /// Passes the pending effects on to replicas and forgets them, once the log has no need of them.
    pub fn clear(&mut self) {
        /// One huge command should not leave a huge buffer behind.
        const KEPT_CAPACITY: usize = 4 << 20;
        self.feed_pending();
        if let Some(feed) = &mut self.feed
            && std::mem::take(&mut self.has_field_expiry)
        {
            feed.note_field_expiry();
        }
        self.fed_from = self.fed_from.and(Some(0));
        for buffer in [&mut self.pending, &mut self.recorded, &mut self.asides] {
            buffer.clear();
            buffer.shrink_to(KEPT_CAPACITY);
        }
    }

    /// The sizes of the buffers, used or not.
    #[inline]
    pub fn capacities(&self) -> [usize; 3] {
        let backlog = self.feed.as_ref().map_or(0, Feed::heap_bytes);
        [self.pending.capacity(), self.recorded.capacity(), backlog]
    }

    /// Makes the next effect name its database, for a reader that starts here.
    pub fn restate_database(&mut self) {
        self.selected = None;
    }

    /// The database that a reader of the stream has selected at its end, if known.
    pub fn selected(&self) -> Option<usize> {
        self.selected
    }

    #[inline]
    pub(crate) fn count_changes(&mut self, count: u64) {
        self.changes += count;
    }

    #[inline]
    pub(crate) fn record(&mut self, argv: &[impl AsRef<[u8]>]) {
        self.has_field_expiry |= matches!(argv[0].as_ref(), b"HPEXPIREAT" | b"HPERSIST");
        self.record_with(|out| write_command(out, argv));
    }

    /// Like `record`, for a command whose words are not all at hand. `encode` must write one.
    #[inline]
    pub(crate) fn record_with(&mut self, encode: impl FnOnce(&mut Vec<u8>)) {
        self.recorded_count += 1;
        if self.wanted {
            encode(&mut self.recorded);
        }
    }

    /// Appends what the handler recorded or, if it changed data and recorded nothing, `argv`.
    #[inline]
    pub(crate) fn finish_handler(&mut self, db: usize, argv: &[&[u8]], changed: bool) {
        if self.recorded_count == 0 {
            if changed {
                self.append(db, argv);
            }
            return;
        }
        if self.wanted {
            self.enter_unit(db, self.recorded_count);
            self.pending.append(&mut self.recorded);
        }
        self.recorded_count = 0;
    }

    #[inline]
    pub(crate) fn append(&mut self, db: usize, argv: &[&[u8]]) {
        if self.wanted {
            self.enter_unit(db, 1);
            write_command(&mut self.pending, argv);
        }
    }

    /// Appends the removal of something that expired. It stands alone, so it needs no transaction.
    pub(crate) fn append_removal(&mut self, db: usize, argv: &[&[u8]]) {
        if self.wanted {
            self.select(db);
            write_command(&mut self.pending, argv);
        }
    }

    #[inline]
    fn enter_unit(&mut self, db: usize, count: usize) {
        self.select(db);
        if self.unit_count == 0 {
            self.unit_start = self.pending.len();
        }
        self.unit_count += count;
    }

    #[inline]
    fn select(&mut self, db: usize) {
        if self.selected != Some(db) {
            let index = IntText::new(db as i64);
            write_command(&mut self.pending, &[OWN_SELECT, index.as_bytes()]);
            self.selected = Some(db);
        }
    }

    /// Ends a top-level command. Several effects become one transaction.
    #[inline]
    pub(crate) fn finish_unit(&mut self) {
        if std::mem::take(&mut self.unit_count) > 1 {
            let start = self.unit_start;
            self.pending.splice(start..start, MULTI.iter().copied());
            self.pending.extend_from_slice(EXEC);
        }
    }
}

/// The replication stream. None of these may be called in the middle of a transaction, apart from
/// `send_aside`.
impl Effects {
    pub fn feed(&self) -> Option<&Feed> {
        self.feed.as_ref()
    }

    pub fn feed_mut(&mut self) -> Option<&mut Feed> {
        self.feed.as_mut()
    }

    /// Replaces the stream with one that effects do not join, as on a replica.
    pub fn set_feed(&mut self, feed: Option<Feed>) {
        self.stop_feeding();
        self.feed = feed;
    }

    /// Has effects join the stream from here on, as on a primary.
    pub fn start_feeding(&mut self) {
        self.fed_from = self.feed.as_ref().map(|_| self.pending.len());
        self.set_logged(self.logged);
        self.restate_database();
    }

    pub fn stop_feeding(&mut self) {
        self.feed_pending();
        self.fed_from = None;
        self.set_logged(self.logged);
    }

    /// Sends replicas a command that changes no data, and that the log does not get.
    pub fn send_aside(&mut self, argv: &[&[u8]]) {
        if self.fed_from.is_some() {
            write_command(&mut self.asides, argv);
        }
    }

    /// The point of the stream that the data in memory is at.
    pub fn stream_point(&self) -> Option<StreamPoint> {
        let mut point = self.feed.as_ref()?.point();
        if let Some(from) = self.fed_from {
            point.offset += (self.pending.len() - from) as u64;
            point.db = self.selected.map_or(point.db, |db| db as u64);
        }
        Some(point)
    }

    /// What a frame of the pending effects says of the stream.
    pub fn stream_mark(&self) -> Option<StreamMark> {
        let (mut point, asides) = (self.stream_point()?, self.asides.len() as u64);
        point.offset += asides;
        let unlogged = (self.fed_from == Some(0)).then_some(asides);
        Some(StreamMark { point, unlogged })
    }

    fn feed_pending(&mut self) {
        if let (Some(point), Some(feed), Some(from)) =
            (self.stream_point(), &mut self.feed, self.fed_from)
        {
            feed.extend(&self.pending[from..], point.db);
            feed.extend(&self.asides, point.db);
            self.asides.clear();
        }
    }
}
