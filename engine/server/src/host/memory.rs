//! MEMORY, and the figures that it shares with INFO.

use std::fs;

use holdfast_commands::{Args, CommandError, CommandResult, Feed, HostCall, MemoryCommand};
use holdfast_format::resp::ReplyBuffer;
use holdfast_store::{Dict, Entry, ValueRef};

use super::ServerHost;
use crate::clients::{Client, Peer};
use crate::memory::log_buffer_bytes;
use crate::process::allocator::{self, HeapUsage};

/// Where the memory has gone, in bytes.
pub struct Breakdown {
    pub heap: HeapUsage,
    pub resident: usize,
    pub peak: usize,
    pub startup: usize,
    /// The buffers of every client but the caller and the replicas.
    pub clients: usize,
    pub replicas: usize,
    pub backlog: usize,
    pub log_buffers: usize,
    tables: usize,
}

impl Breakdown {
    pub fn measure(host: &mut ServerHost<'_>, call: &HostCall<'_>) -> Self {
        let heap = HeapUsage::measure();
        let peak = &mut host.services.stats.peak_memory_bytes;
        *peak = heap.allocated.max(*peak);
        let buffers = |of_replicas: bool| {
            let chosen = |client: &&Client| (client.profile.peer == Peer::Replica) == of_replicas;
            (host.others.iter().filter(chosen))
                .map(Client::buffer_bytes)
                .sum()
        };
        let backlog = allocator::rounded(call.engine.effects.feed().map_or(0, Feed::heap_bytes));
        let dicts = call.engine.store.dicts().iter();
        Self {
            heap,
            resident: resident_bytes().unwrap_or(heap.resident),
            peak: *peak,
            startup: host.services.memory.startup_bytes,
            clients: buffers(false),
            replicas: buffers(true),
            backlog,
            log_buffers: log_buffer_bytes(call.engine) - backlog,
            tables: dicts.map(Dict::table_bytes).sum(),
        }
    }

    pub fn overhead(&self) -> usize {
        self.startup + self.clients + self.replicas + self.backlog + self.log_buffers + self.tables
    }

    pub fn dataset(&self) -> usize {
        self.heap.allocated.saturating_sub(self.overhead())
    }

    fn since_startup(&self) -> usize {
        self.heap.allocated.saturating_sub(self.startup)
    }

    pub fn dataset_percentage(&self) -> f64 {
        100.0 * ratio(self.dataset(), self.since_startup())
    }

    pub fn peak_percentage(&self) -> f64 {
        100.0 * ratio(self.heap.allocated, self.peak)
    }

    /// Each layer against the one within it, as a ratio and in bytes: pages in use against
    /// allocations, the allocator's resident pages against those, the process's against the
    /// allocator's, and last the process's against allocations.
    pub fn waste(&self) -> [(f64, i64); 4] {
        let heap = self.heap;
        [
            (heap.active, heap.allocated),
            (heap.resident, heap.active),
            (self.resident, heap.resident),
            (self.resident, heap.allocated),
        ]
        .map(|(outer, inner)| (ratio(outer, inner), outer as i64 - inner as i64))
    }
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn resident_bytes() -> Option<usize> {
    let sizes = fs::read_to_string("/proc/self/statm").ok()?;
    let pages: usize = sizes.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}

pub fn run(
    command: MemoryCommand,
    host: &mut ServerHost<'_>,
    call: &mut HostCall<'_>,
    args: Args<'_>,
) -> CommandResult {
    match command {
        MemoryCommand::Doctor => doctor(&Breakdown::measure(host, call), call),
        MemoryCommand::MallocStats => call.reply.verbatim(&allocator::report()),
        MemoryCommand::Purge if allocator::purge() => call.reply.ok(),
        MemoryCommand::Purge => return Err(CommandError::fixed("ERR Error purging dirty pages")),
        MemoryCommand::Stats => stats(&Breakdown::measure(host, call), call),
        MemoryCommand::Usage => usage(call, args)?,
    }
    Ok(())
}

/// `MEMORY USAGE key [SAMPLES count]`. Each type chooses its own sample.
fn usage(call: &mut HostCall<'_>, mut args: Args<'_>) -> CommandResult {
    let key = args.bytes()?;
    while !args.is_empty() {
        if !args.accept("samples") || args.take::<i64>()? < 0 {
            return Err(CommandError::SYNTAX);
        }
    }
    let mut db = call.engine.store.db(call.session.db);
    db.contains(key);
    match db.again(key) {
        Some(entry) => {
            let value = match entry.value() {
                ValueRef::Raw(bytes) => allocator::rounded(bytes.len()),
                other => other.heap_bytes(),
            };
            let slot = size_of::<Entry>();
            (call.reply).count(slot + allocator::rounded(entry.own_bytes()) + value);
        }
        None => call.reply.null(),
    }
    Ok(())
}

/// Writes the pairs of a map, and counts them.
struct Pairs<'a>(&'a mut ReplyBuffer, usize);

impl Pairs<'_> {
    fn name(&mut self, name: &str) -> &mut ReplyBuffer {
        self.1 += 1;
        self.0.bulk(name.as_bytes());
        self.0
    }
}

fn stats(used: &Breakdown, call: &mut HostCall<'_>) {
    let store = &mut call.engine.store;
    store.observe_everything();
    let header = call.reply.defer();
    let mut map = Pairs(call.reply, 0);
    for (name, bytes) in [
        ("peak.allocated", used.peak),
        ("total.allocated", used.heap.allocated),
        ("startup.allocated", used.startup),
        ("replication.backlog", used.backlog),
        ("clients.slaves", used.replicas),
        ("clients.normal", used.clients),
        ("cluster.links", 0),
        ("aof.buffer", used.log_buffers),
    ] {
        map.name(name).count(bytes);
    }
    for (db, dict) in store.dicts().iter().enumerate() {
        if !dict.is_empty() {
            let mut tables = Pairs(map.name(&format!("db.{db}")), 0);
            tables.0.map(2);
            (tables.name("overhead.hashtable.main")).count(dict.table_bytes());
            // An expiry lives in its key's entry.
            tables.name("overhead.hashtable.expires").count(0);
        }
    }
    let keys = store.key_count();
    let bytes_per_key = used.since_startup().checked_div(keys).unwrap_or(0);
    map.name("overhead.total").count(used.overhead());
    map.name("keys.count").count(keys);
    map.name("keys.bytes-per-key").count(bytes_per_key);
    map.name("dataset.bytes").count(used.dataset());
    (map.name("dataset.percentage")).double(used.dataset_percentage());
    map.name("peak.percentage").double(used.peak_percentage());
    map.name("allocator.allocated").count(used.heap.allocated);
    map.name("allocator.active").count(used.heap.active);
    map.name("allocator.resident").count(used.heap.resident);
    let names = [
        (
            "allocator-fragmentation.ratio",
            "allocator-fragmentation.bytes",
        ),
        ("allocator-rss.ratio", "allocator-rss.bytes"),
        ("rss-overhead.ratio", "rss-overhead.bytes"),
        ("fragmentation", "fragmentation.bytes"),
    ];
    for ((ratio_name, bytes_name), (ratio, bytes)) in names.into_iter().zip(used.waste()) {
        map.name(ratio_name).double(ratio);
        map.name(bytes_name).int(bytes);
    }
    let pairs = map.1;
    call.reply.finish_map(header, pairs);
}

fn doctor(used: &Breakdown, call: &mut HostCall<'_>) {
    /// Less than this is not worth anyone's attention, whatever the ratio.
    const NOTABLE: usize = 16 << 20;
    let allocated = used.heap.allocated;
    let notable = |bytes: usize, share: usize| bytes > NOTABLE.max(allocated / share);
    let findings = [
        (
            used.peak - allocated,
            2,
            "were in use at the peak and are not now. The process may stay larger than its data.",
        ),
        (
            used.heap.active.saturating_sub(allocated),
            4,
            "lie unused in partly filled pages. New keys of like sizes fill them; so does a restart.",
        ),
        (
            used.heap.resident.saturating_sub(used.heap.active),
            4,
            "are free but not yet returned to the system. MEMORY PURGE returns them now.",
        ),
        (
            used.clients,
            10,
            "are in clients' buffers, which count against maxmemory. CLIENT LIST shows whose.",
        ),
    ];
    let lines: Vec<_> = (findings.into_iter())
        .filter(|&(bytes, share, _)| notable(bytes, share))
        .map(|(bytes, _, advice)| format!("{} MiB {advice}\n", bytes >> 20))
        .collect();
    if lines.is_empty() {
        call.reply.verbatim("No memory problems found.\n");
    } else {
        call.reply.verbatim(&lines.concat());
    }
}
