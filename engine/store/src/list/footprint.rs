//! What a list would take once loaded: the cuts that `ListBuilder` makes, with nothing stored.

use holdfast_format::listpack::{Element, OVERHEAD};
use holdfast_format::rdb::{self, Cause, Encoding, ListNode, Scratch};
use holdfast_format::slack::size_class;

use super::chunk::{Chunk, Item};
use super::chunked::Chunked;
use super::limit::Limit;
use crate::Thresholds;
use crate::footprint::{Footprint, allocation};

#[derive(Default)]
struct Chunks {
    len: usize,
    count: usize,
    /// Of every chunk but the last.
    closed_bytes: usize,
    last_len: usize,
    last_bytes: usize,
}

impl Chunks {
    fn start(&mut self, len: usize, bytes: usize) {
        self.closed_bytes += allocation(self.last_bytes);
        (self.last_len, self.last_bytes) = (len, bytes);
        self.count += 1;
        self.len += len;
    }

    fn push(&mut self, element: Element<'_>, limit: Limit) {
        let bytes = match Item::new(element) {
            Item::Bare(bytes) => return self.start(1, bytes.len()),
            Item::Packed(encoded) => encoded.size(),
        };
        if self.count > 0 && limit.admits(self.last_len + 1, self.last_bytes + bytes) {
            self.len += 1;
            self.last_len += 1;
            self.last_bytes += bytes;
        } else {
            self.start(1, bytes);
        }
    }
}

pub fn footprint(
    value: &rdb::Value<'_>,
    thresholds: &Thresholds,
    scratch: &mut Scratch,
) -> Result<Footprint, Cause> {
    let (mut chunks, limit) = (Chunks::default(), Limit::new(thresholds));
    match value.encoding() {
        Encoding::ListNodes => value.for_each_list_node(scratch, |node| {
            match node {
                ListNode::Bare(element) => chunks.push(element.into(), limit),
                ListNode::Listpack(node) if limit.admits(node.len(), node.entries().len()) => {
                    chunks.start(node.len(), node.entries().len());
                }
                ListNode::Listpack(node) => node.iter().for_each(|each| chunks.push(each, limit)),
            }
            Ok::<_, Cause>(())
        }),
        _ => value.for_each_item(scratch, |item| {
            chunks.push(item.name(), limit);
            Ok(())
        }),
    }?;
    let bytes = if chunks.count == 1 && limit.admits(chunks.len, chunks.last_bytes) {
        size_class(chunks.last_bytes + OVERHEAD)
    } else {
        let deque = chunks.count.next_power_of_two().max(4) * size_of::<Chunk>();
        let parts = [size_of::<Chunked>(), deque, chunks.last_bytes];
        parts.map(allocation).iter().sum::<usize>() + chunks.closed_bytes
    };
    Ok(Footprint {
        bytes,
        len: chunks.len,
    })
}
