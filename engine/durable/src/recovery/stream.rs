//! Finds, in the log, where the replication stream had got to, and its last bytes.
//!
//! A primary's frames hold the very bytes of its stream. What the stream had between them (pings
//! and messages) changed no data, and comes back as line feeds, which replicas count and skip.

use holdfast_commands::Feed;
use holdfast_format::aof::{FileId, FrameHeader, StreamMark};
use holdfast_format::replication::StreamPoint;

use super::FileReport;

/// The stream at the end of the log, with a backlog of at most `backlog_bytes`.
pub(crate) fn recover_feed(last: &FileReport, backlog_bytes: usize) -> Option<Feed> {
    let point = last.ending.stream?.point;
    let contents = last.folder.read_existing(&last.listed.name).ok()?;
    let log = contents.get(..last.ending.good_len)?;
    Some(Feed::at(
        point,
        backlog(log, last.listed.id?, point, backlog_bytes),
    ))
}

fn backlog(log: &[u8], file: FileId, end: StreamPoint, most_bytes: usize) -> Vec<u8> {
    // Where frames are so small that headers are most of the log, the backlog comes back short.
    let tail_start = log.len().saturating_sub(most_bytes.saturating_mul(4));
    let frames: Vec<_> = FrameHeader::find_all(&log[tail_start..], file)
        .filter(|&(at, frame)| frame.offset == (tail_start + at) as u64)
        .map(|(_, frame)| frame)
        .collect();

    let mut pieces = Vec::new();
    let (mut start, mut frame_end) = (end.offset, log.len());
    for frame in frames.iter().rev() {
        let leads_up = |mark: &StreamMark| mark.point.id == end.id && mark.point.offset <= start;
        let commands = frame_end
            .checked_sub(frame.len as usize)
            .map(|at| &log[at..frame_end]);
        let (Some(stream), Some(commands)) = (frame.stream.filter(leads_up), commands) else {
            break;
        };
        // Even if its own commands are of no use, all that follows this frame is known.
        let commands_start = (stream.unlogged).and_then(|unlogged| {
            stream
                .point
                .offset
                .checked_sub(unlogged.saturating_add(frame.len))
        });
        let is_kept = |offset: u64| end.offset - offset <= most_bytes as u64;
        let Some(commands_start) = commands_start.filter(|&offset| is_kept(offset)) else {
            let is_own = stream.unlogged.is_some() || stream.point.offset == start;
            if is_own && is_kept(stream.point.offset) {
                start = stream.point.offset;
            }
            break;
        };
        pieces.push((commands_start, commands));
        (start, frame_end) = (commands_start, frame.offset as usize);
    }

    let mut backlog = vec![b'\n'; (end.offset - start) as usize];
    for (offset, commands) in pieces {
        backlog[(offset - start) as usize..][..commands.len()].copy_from_slice(commands);
    }
    backlog
}

#[cfg(test)]
mod tests {
    use holdfast_format::replication::ReplicationId;

    use super::*;

    /// Each frame is its commands, its history, its offset, and its bytes that are not logged.
    fn rebuilt(frames: &[(&str, u8, u64, Option<u64>)], most_bytes: usize) -> String {
        let (file, mut log, mut end) = (FileId::from_random(7), Vec::new(), None);
        for &(commands, id, offset, unlogged) in frames {
            let (id, db) = (ReplicationId([id; 20]), 0);
            let point = *end.insert(StreamPoint { id, offset, db });
            let frame = FrameHeader::new(log.len() as u64, commands.as_bytes(), 0, 0, 0);
            let stream = Some(StreamMark { point, unlogged });
            FrameHeader { stream, ..frame }.write(file, &mut log);
            log.extend(commands.bytes());
        }
        String::from_utf8(backlog(&log, file, end.unwrap(), most_bytes)).unwrap()
    }

    #[test]
    fn commands_keep_their_offsets_and_only_the_own_history_is_used() {
        let own = [
            ("aa", 1, 13, Some(1)),
            ("", 1, 15, Some(0)),
            ("bbb", 1, 21, Some(2)),
        ];
        assert_eq!(rebuilt(&own, 999), "aa\n\n\n\nbbb\n\n");
        for earlier in [("x", 2, 10, Some(0)), ("x", 1, 9, None)] {
            assert_eq!(
                rebuilt(&[&[earlier], &own[..]].concat(), 999),
                "aa\n\n\n\nbbb\n\n"
            );
        }
        assert_eq!(rebuilt(&[("aa", 1, 5, None), ("bb", 1, 9, None)], 999), "");
    }

    #[test]
    fn a_gap_in_the_stream_is_never_more_than_the_backlog_holds() {
        let frames = [("aa", 1, 2, Some(0)), ("bb", 1, 1 << 50, Some(0))];
        assert_eq!(rebuilt(&frames, 999), "bb");
    }
}
