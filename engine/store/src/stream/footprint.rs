//! What a stream would take once loaded.

use holdfast_format::rdb::stream::Part;
use holdfast_format::rdb::{self, Cause};
use holdfast_format::slack::size_class;

use super::node::Node;
use super::{Consumer, ConsumerId, Group, Groups, Id, Messages, Pending};
use crate::footprint::{Footprint, allocation, branches_over};

/// The pairs in a node of the standard library's B-tree.
const TREE_CAPACITY: usize = 11;
/// Ascending keys leave six pairs in each node, and one more in its parent.
const TREE_FILL: usize = 7;

type Name = Box<[u8]>;

/// What a `BTreeMap<K, V>` of `len` pairs takes.
fn tree<K, V>(len: usize) -> usize {
    let leaf = 2 * size_of::<usize>() + TREE_CAPACITY * (size_of::<K>() + size_of::<V>());
    let branch = leaf + (TREE_CAPACITY + 1) * size_of::<usize>();
    let leaves = usize::from(len > 0) + len.saturating_sub(TREE_CAPACITY).div_ceil(TREE_FILL);
    leaves * allocation(leaf) + branches_over(leaves, TREE_FILL) * allocation(branch)
}

/// Counts of what the group and the consumer being read hold.
#[derive(Default)]
struct Open {
    pending: usize,
    consumers: usize,
    owned: usize,
}

impl Open {
    fn close_consumer(&mut self) -> usize {
        tree::<Id, ()>(std::mem::take(&mut self.owned))
    }

    fn close_group(&mut self) -> usize {
        let last_consumer = self.close_consumer();
        let closed = std::mem::take(self);
        let slab = match closed.consumers {
            0 => 0,
            count => count.next_power_of_two().max(4) * size_of::<Consumer>(),
        };
        let names = tree::<Name, ConsumerId>(closed.consumers);
        last_consumer + allocation(slab) + names + tree::<Id, Pending>(closed.pending)
    }
}

pub fn footprint(value: &rdb::Value<'_>) -> Result<Footprint, Cause> {
    let (mut open, mut buffer) = (Open::default(), Vec::new());
    let (mut bytes, mut len, mut nodes, mut groups) = (0, 0, 0, 0);
    value.for_each_stream_part(|part| {
        match part {
            Part::Node(node) => {
                nodes += 1;
                bytes += size_class(node.listpack.bytes(&mut buffer)?.len());
            }
            Part::Totals { length, .. } => len = length as usize,
            Part::Group { name, .. } => {
                groups += 1;
                bytes += open.close_group() + allocation(name.bytes(&mut buffer)?.len());
            }
            Part::Pending { .. } => open.pending += 1,
            Part::Consumer { name, .. } => {
                open.consumers += 1;
                bytes += open.close_consumer() + 2 * allocation(name.bytes(&mut buffer)?.len());
            }
            Part::Owned(_) => open.owned += 1,
            _ => {}
        }
        Ok::<_, Cause>(())
    })?;
    bytes += open.close_group() + allocation(size_of::<(Messages, Groups)>());
    bytes += tree::<Id, Node>(nodes) + tree::<Name, Group>(groups);
    Ok(Footprint { bytes, len })
}
