//! Recognises a primary that has come back without its data, which a stock replica would copy.

use holdfast_format::replication::ReplicationId;

use crate::replication::wire::Info;

/// What an AOF of no keys takes on a stock server, and a little more.
const EMPTY_AOF_BYTES: u64 = 128;

/// What this server stands to lose.
pub struct Guard {
    pub keys: u64,
    pub id: Option<ReplicationId>,
    pub shunned_run: Option<String>,
}

impl Guard {
    /// Whether the server that gave `info` shares no history with us, and either has no keys, or
    /// started with none and still has fewer than we do. Once so, that run of it stays so, since
    /// clients soon refill it.
    pub fn objects_to(&self, info: &Info) -> bool {
        let text = |name: &str| info.get(name).map(String::as_str);
        let number = |name| text(name).and_then(|value| value.parse::<u64>().ok());
        let id = |name| text(name).and_then(|id| ReplicationId::parse(id.as_bytes()));
        let (current, earlier) = (id("master_replid"), id("master_replid2"));
        if text("role") != Some("master") || (self.id.is_some() && current == self.id) {
            return false;
        }
        let has_past = earlier.is_some_and(|id| id != ReplicationId::default());
        if has_past && earlier == self.id {
            return false;
        }
        // A stock server's count of loaded keys leaves out those that commands in its AOF made.
        let had_no_log = text("holdfast_version").is_some()
            || number("aof_base_size").is_none_or(|bytes| bytes < EMPTY_AOF_BYTES);
        let started_empty =
            !has_past && number("rdb_last_load_keys_loaded") == Some(0) && had_no_log;
        let keys = key_count(info);
        keys == 0
            || (started_empty && keys < self.keys)
            || (self.shunned_run.is_some() && text("run_id") == self.shunned_run.as_deref())
    }
}

fn key_count(info: &Info) -> u64 {
    let count = |line: &str| line.strip_prefix("keys=")?.split(',').next()?.parse().ok();
    let databases = info.iter().filter(|(name, _)| name.starts_with("db"));
    databases
        .filter_map(|(_, line)| count(line))
        .fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unrelated_primary_that_lost_its_data_is_shunned() {
        let guard = Guard {
            keys: 10,
            id: Some(ReplicationId([0x11; 20])),
            shunned_run: Some("bad".into()),
        };
        let (ours, other) = ("1".repeat(40), "2".repeat(40));
        let fresh = "rdb_last_load_keys_loaded:0";
        for (fields, is_shunned) in [
            (format!("master_replid:{other}"), true),
            (format!("master_replid:{ours}"), false),
            (format!("master_replid2:{ours}"), false),
            ("role:slave".into(), false),
            (format!("{fresh} db0:keys=4,expires=0 db3:keys=5"), true),
            (format!("{fresh} db0:keys=4,expires=0 db3:keys=6"), false),
            (format!("{fresh} db0:keys=99 run_id:bad"), true),
            (format!("{fresh} db0:keys=4 aof_base_size:4000"), false),
            (format!("{fresh} db0:keys=4 master_replid2:{other}"), false),
            ("rdb_last_load_keys_loaded:4 db0:keys=4".into(), false),
        ] {
            let fields = format!("role:master {fields}");
            let pairs = fields.split(' ').filter_map(|field| field.split_once(':'));
            let info = pairs
                .map(|(name, value)| (name.into(), value.into()))
                .collect();
            assert_eq!(guard.objects_to(&info), is_shunned, "{fields}");
        }
    }
}
