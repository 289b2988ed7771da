//! Every setting, declared once: the field that holds it, its names, kind, default and help.

use std::path::PathBuf;

use holdfast_commands::Limits;
use holdfast_durable::{Compression, FsyncPolicy, RecoverFrom, SavePoint};
use holdfast_store::{Among, EvictionSettings, Order, Policy};
use holdfast_tls::Protocols;
use tracing::level_filters::LevelFilter;

use super::address::{Address, Primary};
use super::kinds::{
    Choice, FileName, Integer, Kind, Mode, OptionalPath, Shape, Share, Size, SizeOrPercentage,
    Switch, Text,
};
use super::lists::{
    Addresses, BindAddress, LimitsByClass, OutputLimits, SavePoints, Shutdown, ShutdownOptions,
};
use super::tls::{ClientCertificate, Tls, Versions};
use crate::diagnostics::Percentiles;
use crate::messaging::{EventLetters, Notifications};
use crate::process::logging::{Format, TimeFormat};
use crate::process::oom_score::{Adjustment, Scores};
use crate::process::supervisor::Supervision;

/// When a setting may be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// At start-up, and by `CONFIG SET`.
    Live,
    /// As `Live`, for clients that `enable-protected-configs` lets in.
    Protected,
    AtStart,
    /// It answers one question at one start, so a file must not keep it.
    CommandLine,
}

/// Which clients may do something risky.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allow {
    Nobody,
    Local,
    Everybody,
}

impl Allow {
    pub fn lets_in(self, is_local: bool) -> bool {
        self == Self::Everybody || (self == Self::Local && is_local)
    }
}

/// Where a replica keeps a snapshot until it has loaded: in a scratch file, or else in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DisklessLoad {
    Disabled,
    OnEmptyDb,
    SwapDb,
    FlushBeforeLoad,
}

/// One row of the table.
pub struct Setting {
    /// The current name, then any old ones.
    pub names: &'static [&'static str],
    pub default: &'static str,
    pub change: Change,
    pub help: &'static str,
    pub shape: Shape,
    pub syntax: fn() -> String,
    pub get: fn(&Config) -> Vec<u8>,
    pub(super) set: fn(&mut Config, &[u8]) -> Result<(), String>,
}

const fn shape<K: Kind>(_: &K) -> Shape {
    K::SHAPE
}

macro_rules! settings {
    ($(
        #[doc = $help:literal]
        $field:ident: $type:ty = $($name:literal)|+, $kind:expr, $default:literal, $change:ident;
    )*) => {
        /// The value of every setting.
        #[derive(Clone, PartialEq)]
        pub struct Config {
            $(#[doc = $help] pub $field: $type,)*
            /// The names of the settings that were given, as opposed to left at their defaults.
            pub(super) given: Vec<&'static str>,
            /// What `load_tls` last read.
            pub tls: Tls,
        }

        impl Default for Config {
            fn default() -> Self {
                Self {
                    $($field: $kind.parse($default.as_bytes(), None).expect("a valid default"),)*
                    given: Vec::new(),
                    tls: Tls::default(),
                }
            }
        }

        pub static SETTINGS: &[Setting] = &[$(Setting {
            names: &[$($name),+],
            default: $default,
            change: Change::$change,
            help: $help.trim_ascii(),
            shape: shape(&$kind),
            syntax: || $kind.syntax(),
            get: |config| $kind.show(&config.$field),
            set: |config, text| {
                config.$field = $kind.parse(text, Some(&config.$field))?;
                Ok(())
            },
        }),*];
    };
}

const MIB: usize = 1 << 20;
const LARGEST: usize = isize::MAX as usize;
const COUNT: Integer<usize> = Integer(0, LARGEST);
const SIZE: Size = Size(0, LARGEST);
const NON_NEGATIVE: Integer<u32> = Integer(0, i32::MAX as u32);
const POSITIVE: Integer<u32> = Integer(1, i32::MAX as u32);
const DISKLESS_LOAD: Choice<DisklessLoad> = Choice(&[
    ("disabled", DisklessLoad::Disabled),
    ("on-empty-db", DisklessLoad::OnEmptyDb),
    ("swapdb", DisklessLoad::SwapDb),
    ("flush-before-load", DisklessLoad::FlushBeforeLoad),
]);
const ALLOW: Choice<Allow> = Choice(&[
    ("no", Allow::Nobody),
    ("yes", Allow::Everybody),
    ("local", Allow::Local),
]);
const CLIENT_AUTH: Choice<ClientCertificate> = Choice(&[
    ("yes", ClientCertificate::Required),
    ("no", ClientCertificate::NotAsked),
    ("optional", ClientCertificate::Optional),
]);
const COMPRESSION: Choice<Compression> = Choice(&[
    ("yes", Compression::Lzf),
    ("no", Compression::None),
    ("lz4", Compression::Lz4),
]);
const FSYNC: Choice<FsyncPolicy> = Choice(&[
    ("everysec", FsyncPolicy::EverySec),
    ("always", FsyncPolicy::Always),
    ("no", FsyncPolicy::No),
]);
const SOURCE: Choice<Option<RecoverFrom>> = Choice(&[
    ("", None),
    ("rdb", Some(RecoverFrom::Rdb)),
    ("aof", Some(RecoverFrom::Aof)),
]);
const LEVEL: Choice<LevelFilter> = Choice(&[
    ("debug", LevelFilter::TRACE),
    ("verbose", LevelFilter::DEBUG),
    ("notice", LevelFilter::INFO),
    ("warning", LevelFilter::WARN),
    ("nothing", LevelFilter::OFF),
]);
const LOG_FORMAT: Choice<Format> = Choice(&[
    ("legacy", Format::Legacy),
    ("logfmt", Format::Logfmt),
    ("json", Format::Json),
]);
const TIME_FORMAT: Choice<TimeFormat> = Choice(&[
    ("legacy", TimeFormat::Legacy),
    ("iso8601", TimeFormat::Iso8601),
    ("milliseconds", TimeFormat::Milliseconds),
]);
const FACILITY: Choice<i32> = Choice(&[
    ("user", libc::LOG_USER),
    ("daemon", libc::LOG_DAEMON),
    ("local0", libc::LOG_LOCAL0),
    ("local1", libc::LOG_LOCAL1),
    ("local2", libc::LOG_LOCAL2),
    ("local3", libc::LOG_LOCAL3),
    ("local4", libc::LOG_LOCAL4),
    ("local5", libc::LOG_LOCAL5),
    ("local6", libc::LOG_LOCAL6),
    ("local7", libc::LOG_LOCAL7),
]);
const SUPERVISION: Choice<Supervision> = Choice(&[
    ("no", Supervision::No),
    ("systemd", Supervision::Systemd),
    ("auto", Supervision::Auto),
]);
const ADJUSTMENT: Choice<Adjustment> = Choice(&[
    ("no", Adjustment::None),
    ("yes", Adjustment::Relative),
    ("relative", Adjustment::Relative),
    ("absolute", Adjustment::Absolute),
]);
const POLICY: Choice<Policy> = Choice(&[
    ("volatile-lru", Some((Among::Volatile, Order::LeastRecent))),
    (
        "volatile-lfu",
        Some((Among::Volatile, Order::LeastFrequent)),
    ),
    ("volatile-random", Some((Among::Volatile, Order::Random))),
    (
        "volatile-ttl",
        Some((Among::Volatile, Order::SoonestExpiry)),
    ),
    ("allkeys-lru", Some((Among::AllKeys, Order::LeastRecent))),
    ("allkeys-lfu", Some((Among::AllKeys, Order::LeastFrequent))),
    ("allkeys-random", Some((Among::AllKeys, Order::Random))),
    ("noeviction", None),
]);

impl Config {
    pub fn eviction(&self) -> EvictionSettings {
        EvictionSettings {
            max_bytes: self.max_memory_bytes,
            policy: self.eviction_policy,
            samples: self.eviction_samples,
            log_factor: self.lfu_log_factor,
            decay_minutes: self.lfu_decay_minutes,
        }
    }

    pub fn eviction_policy_name(&self) -> Vec<u8> {
        POLICY.show(&self.eviction_policy)
    }
}

settings! {
    /// Port for plain TCP; 0 turns it off.
    port: u16 = "port", Integer(0, u16::MAX), "6379", AtStart;
    /// Addresses to listen on. `*` and `::*` mean all; a leading `-` makes one optional.
    bind: Vec<BindAddress> = "bind", Addresses, "127.0.0.1 -::1", AtStart;
    /// Refuse clients on other machines while no password is set.
    protected_mode: bool = "protected-mode", Switch, "yes", Live;
    /// The default user's password, which clients must give with AUTH or HELLO.
    password: Vec<u8> = "requirepass", Text, "", Live;
    /// File of users, for start-up, ACL LOAD and ACL SAVE.
    acl_file: Option<PathBuf> = "aclfile", OptionalPath, "", AtStart;
    /// Whether a new user may use every channel, or none.
    acl_all_channels: bool = "acl-pubsub-default", Choice(&[("allchannels", true), ("resetchannels", false)]), "resetchannels", Live;
    /// Most refusals that ACL LOG keeps.
    acl_log_entries: usize = "acllog-max-len", COUNT, "128", Live;
    /// Unix socket to listen on as well.
    unix_socket: Option<PathBuf> = "unixsocket", OptionalPath, "", AtStart;
    /// Permissions of the Unix socket; 0 leaves them to the umask.
    unix_socket_mode: u32 = "unixsocketperm", Mode, "0", AtStart;
    /// Group of the Unix socket, by name or number.
    unix_socket_group: Vec<u8> = "unixsocketgroup", Text, "", AtStart;
    /// Threads that read and write sockets, counting the one that runs commands.
    io_threads: usize = "io-threads", Integer(1, 128), "1", AtStart;
    /// Connections that may wait to be accepted.
    tcp_backlog: i32 = "tcp-backlog", Integer(0, i32::MAX), "511", AtStart;
    /// Seconds of silence before a peer is probed; 0 never probes.
    tcp_keepalive_seconds: u32 = "tcp-keepalive", NON_NEGATIVE, "300", Live;
    /// Seconds after which an idle client is closed; 0 never closes one.
    idle_timeout_seconds: u32 = "timeout", NON_NEGATIVE, "0", Live;
    /// Milliseconds after which a running script lets others be answered `BUSY`; 0 is never.
    busy_threshold_ms: usize = "busy-reply-threshold" | "lua-time-limit", COUNT, "5000", Live;
    /// Most clients connected at once.
    max_clients: usize = "maxclients", Integer(1, u32::MAX as usize), "10000", Live;
    /// Longest argument that a client may send, and longest string.
    max_bulk_bytes: usize = "proto-max-bulk-len", Size(MIB, Limits::LONGEST_STRING), "512mb", Live;
    /// Unexecuted input at which a client is closed.
    max_input_bytes: usize = "client-query-buffer-limit", Size(MIB, LARGEST), "1gb", Live;
    /// Unread replies at which a client is closed: at once, or after some seconds. 0 is no limit.
    output_limits: OutputLimits = "client-output-buffer-limit", LimitsByClass, "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60", Live;
    /// Unexecuted input and unread replies of all clients together, above which the largest are closed. A percentage is of `maxmemory`. 0 is no limit.
    client_memory: Share = "maxmemory-clients", SizeOrPercentage, "0", Live;
    /// Keyspace events to publish: `K` and `E` choose the channels, and other letters the classes.
    notifications: Notifications = "notify-keyspace-events", EventLetters, "", Live;
    /// Most keys remembered for client-side caching; 0 is no limit.
    tracked_keys: usize = "tracking-table-max-keys", COUNT, "1000000", Live;
    /// Microseconds from which a command enters the slow log; -1 turns it off.
    slowlog_micros: i64 = "slowlog-log-slower-than" | "commandlog-execution-slower-than", Integer(-1, i64::MAX), "10000", Live;
    /// Commands kept in the slow log.
    slowlog_entries: usize = "slowlog-max-len" | "commandlog-slow-execution-max-len", COUNT, "128", Live;
    /// Milliseconds from which LATENCY records a delay; 0 turns it off.
    latency_threshold_ms: u64 = "latency-monitor-threshold", Integer(0, i64::MAX as u64), "0", Live;
    /// Keep a histogram of the durations of each command.
    latency_tracking: bool = "latency-tracking", Switch, "yes", Live;
    /// Percentiles that INFO latencystats shows.
    latency_percentiles: Vec<f64> = "latency-tracking-info-percentiles", Percentiles, "50 99 99.9", Live;
    /// Number of databases.
    databases: usize = "databases", Integer(1, 65_536), "16", AtStart;

    /// Port for TLS; 0 turns it off.
    tls_port: u16 = "tls-port", Integer(0, u16::MAX), "0", AtStart;
    /// The server's certificate in PEM, followed by any intermediate ones.
    tls_certificate: Option<PathBuf> = "tls-cert-file", OptionalPath, "", Live;
    /// Its private key in PEM, with no passphrase.
    tls_key: Option<PathBuf> = "tls-key-file", OptionalPath, "", Live;
    /// Certificate to show to other servers; empty is `tls-cert-file`.
    tls_client_certificate: Option<PathBuf> = "tls-client-cert-file", OptionalPath, "", Live;
    /// Its private key.
    tls_client_key: Option<PathBuf> = "tls-client-key-file", OptionalPath, "", Live;
    /// Authorities whose certificates are trusted, from clients and from other servers.
    tls_ca_file: Option<PathBuf> = "tls-ca-cert-file", OptionalPath, "", Live;
    /// Folder of more such authorities, named as `openssl rehash` names them.
    tls_ca_dir: Option<PathBuf> = "tls-ca-cert-dir", OptionalPath, "", Live;
    /// Whether TLS clients must show a certificate.
    tls_client_auth: ClientCertificate = "tls-auth-clients", CLIENT_AUTH, "yes", Live;
    /// Versions of TLS to speak.
    tls_protocols: Protocols = "tls-protocols", Versions, "TLSv1.2 TLSv1.3", Live;
    /// Reach the primary over TLS.
    tls_replication: bool = "tls-replication", Switch, "no", Live;
    /// Reach the target of MIGRATE over TLS.
    tls_migrate: bool = "tls-cluster", Switch, "no", Live;
    /// Seconds after which a client that has not finished its handshake is closed.
    tls_handshake_seconds: u32 = "tls-handshake-timeout", POSITIVE, "10", Live;
    /// Let clients resume recent sessions, with a shorter handshake.
    tls_resumes_sessions: bool = "tls-session-caching", Switch, "yes", Live;
    /// Choose the cipher by the server's order instead of the client's.
    tls_prefers_own_ciphers: bool = "tls-prefer-server-ciphers", Switch, "no", Live;

    /// Memory above which keys are evicted, or commands that need more are refused. 0 is no limit.
    max_memory_bytes: usize = "maxmemory", SIZE, "0", Live;
    /// Which keys to evict at `maxmemory`.
    eviction_policy: Policy = "maxmemory-policy", POLICY, "noeviction", Live;
    /// Keys compared for each eviction. More than 64 count as 64.
    eviction_samples: usize = "maxmemory-samples", Integer(1, i32::MAX as usize), "5", Live;
    /// The higher, the more uses it takes to raise a key's frequency.
    lfu_log_factor: u32 = "lfu-log-factor", NON_NEGATIVE, "10", Live;
    /// Minutes unused for each step that a key's frequency falls; 0 never lowers it.
    lfu_decay_minutes: u32 = "lfu-decay-time", NON_NEGATIVE, "1", Live;

    /// Folder for the data files. Other relative paths start from it.
    dir: Option<PathBuf> = "dir", OptionalPath, ".", Protected;
    /// Name of the snapshot.
    rdb_file_name: String = "dbfilename", FileName, "dump.rdb", Protected;
    /// Take a snapshot after this many seconds, given this many changes. `""` never does.
    save_points: Vec<SavePoint> = "save", SavePoints, "3600 1 300 100 60 10000", Live;
    /// Refuse writes while snapshots fail.
    stop_writes_on_save_error: bool = "stop-writes-on-bgsave-error", Switch, "yes", Live;
    /// `yes` packs strings with LZF. `lz4` packs the whole file, which Redis reads after `lz4 -d`.
    rdb_compression: Compression = "rdbcompression", COMPRESSION, "yes", Live;
    /// End snapshots with a checksum.
    rdb_checksum: bool = "rdbchecksum", Switch, "yes", AtStart;
    /// Log every write to the append-only file.
    append_only: bool = "appendonly", Switch, "yes", Live;
    /// Sync the log before each reply, once a second, or when convenient.
    fsync: FsyncPolicy = "appendfsync", FSYNC, "always", Live;
    /// Start of the names of the log's files.
    aof_file_name: String = "appendfilename", FileName, "appendonly.aof", AtStart;
    /// Name of the log's folder.
    aof_dir_name: String = "appenddirname", FileName, "appendonlydir", AtStart;
    /// Write the log's base as a snapshot, not as commands.
    aof_rdb_base: bool = "aof-use-rdb-preamble", Switch, "yes", Live;
    /// Set a torn tail of the log aside and start, instead of refusing.
    aof_load_truncated: bool = "aof-load-truncated", Switch, "yes", Live;
    /// Keep the files that a rewrite replaces, so that mistakes can be undone.
    keeps_history: bool = "aof-history", Switch, "yes", Live;
    /// Seconds for which replaced files are kept.
    history_seconds: u32 = "aof-history-retention", NON_NEGATIVE, "86400", Live;
    /// Most that history may take; 0 allows 2gb, or four times its largest generation if that is more.
    history_bytes: usize = "aof-history-max-size", SIZE, "0", Live;
    /// Rewrite the log when it has grown by this percentage; 0 never does.
    rewrite_percentage: u32 = "auto-aof-rewrite-percentage", NON_NEGATIVE, "100", Live;
    /// Size below which the log is not rewritten unasked.
    rewrite_min_bytes: usize = "auto-aof-rewrite-min-size", SIZE, "64mb", Live;
    /// Which to load when snapshot and log disagree. The other is moved aside.
    recover_from: Option<RecoverFrom> = "recover-from", SOURCE, "", CommandLine;

    /// The primary to replicate. `REPLICAOF` changes it.
    primary: Option<Address> = "replicaof" | "slaveof", Primary, "", AtStart;
    /// Password with which a replica logs in to its primary.
    primary_password: Vec<u8> = "masterauth" | "primaryauth", Text, "", Live;
    /// User for that; empty is the default user.
    primary_user: Vec<u8> = "masteruser" | "primaryuser", Text, "", Live;
    /// Replicas that must have synced a change before any client sees it. With fewer, writes are refused.
    replicas_to_ack: u32 = "min-replicas-to-ack", NON_NEGATIVE, "0", Live;
    /// Good replicas without which writes are refused.
    replicas_to_write: u32 = "min-replicas-to-write" | "min-slaves-to-write", NON_NEGATIVE, "0", Live;
    /// Seconds of silence up to which a replica is good; 0 turns `min-replicas-to-write` off.
    max_lag_seconds: u32 = "min-replicas-max-lag" | "min-slaves-max-lag", NON_NEGATIVE, "10", Live;
    /// How much of the stream is kept for replicas that reconnect.
    backlog_bytes: usize = "repl-backlog-size", Size(1, LARGEST), "1mb", Live;
    /// Seconds without replicas after which a primary drops that; 0 is never.
    backlog_ttl_seconds: u32 = "repl-backlog-ttl", NON_NEGATIVE, "3600", Live;
    /// Seconds of silence after which either side gives a link up.
    replication_timeout_seconds: u32 = "repl-timeout", POSITIVE, "60", Live;
    /// Seconds between a primary's pings.
    ping_period_seconds: u32 = "repl-ping-replica-period" | "repl-ping-slave-period", POSITIVE, "10", Live;
    /// Send a snapshot while it is being written, instead of from a scratch file.
    diskless_sync: bool = "repl-diskless-sync", Switch, "yes", Live;
    /// Seconds for which such a snapshot waits for more replicas.
    diskless_delay_seconds: u32 = "repl-diskless-sync-delay", NON_NEGATIVE, "0", Live;
    /// Replicas at which that wait ends early; 0 is no limit.
    diskless_max_replicas: u32 = "repl-diskless-sync-max-replicas", NON_NEGATIVE, "0", Live;
    /// Any value but `disabled` receives a snapshot into memory, instead of a scratch file.
    diskless_load: DisklessLoad = "repl-diskless-load", DISKLESS_LOAD, "disabled", Live;
    /// Answer reads while the link to the primary is down.
    serve_stale_data: bool = "replica-serve-stale-data" | "slave-serve-stale-data", Switch, "yes", Live;
    /// Sentinel promotes the lowest first, and never a 0.
    replica_priority: u32 = "replica-priority" | "slave-priority", NON_NEGATIVE, "100", Live;
    /// Let Sentinel list this replica to clients.
    is_announced: bool = "replica-announced", Switch, "yes", Live;
    /// Address that a replica gives as its own; empty is the one it connects from.
    announced_host: Vec<u8> = "replica-announce-ip" | "slave-announce-ip", Text, "", Live;
    /// Port that it gives; 0 is `port`, or `tls-port` under `tls-replication`.
    announced_port: u16 = "replica-announce-port" | "slave-announce-port", Integer(0, u16::MAX), "0", Live;
    /// Seconds for which a stopping server goes on sending its replicas what they lack.
    shutdown_timeout_seconds: u32 = "shutdown-timeout", NON_NEGATIVE, "10", Live;
    /// Options of SHUTDOWN for `SIGTERM`: `save` or `nosave`, `now` and `force`.
    on_sigterm: Shutdown = "shutdown-on-sigterm", ShutdownOptions, "default", Live;
    /// The same for `SIGINT`.
    on_sigint: Shutdown = "shutdown-on-sigint", ShutdownOptions, "default", Live;

    /// Who may change protected settings with CONFIG SET.
    protected_configs: Allow = "enable-protected-configs", ALLOW, "no", AtStart;
    /// Who may run DEBUG.
    debug_command: Allow = "enable-debug-command", ALLOW, "no", AtStart;
    /// How much to log.
    log_level: LevelFilter = "loglevel", LEVEL, "notice", Live;
    /// File to log to, instead of standard output.
    log_file: Option<PathBuf> = "logfile", OptionalPath, "", AtStart;
    /// Form of each line of the log.
    log_format: Format = "log-format", LOG_FORMAT, "legacy", Live;
    /// Form of its time.
    log_time_format: TimeFormat = "log-timestamp-format", TIME_FORMAT, "legacy", Live;
    /// Send the log to syslog as well.
    uses_syslog: bool = "syslog-enabled", Switch, "no", AtStart;
    /// The program's name there.
    syslog_ident: Vec<u8> = "syslog-ident", Text, "holdfast", AtStart;
    /// Its facility there.
    syslog_facility: i32 = "syslog-facility", FACILITY, "local0", AtStart;
    /// Datagram socket on which syslog listens.
    syslog_path: Option<PathBuf> = "syslog-socket", OptionalPath, "/dev/log", AtStart;
    /// Go into the background once the data has loaded, unless systemd supervises.
    daemonizes: bool = "daemonize", Switch, "no", AtStart;
    /// Tell systemd when the data has loaded. `auto` does not warn if systemd is not listening.
    supervision: Supervision = "supervised", SUPERVISION, "no", AtStart;
    /// Adjust the kernel's out-of-memory score. `yes` and `relative` add to the inherited one.
    oom_adjustment: Adjustment = "oom-score-adj", ADJUSTMENT, "no", AtStart;
    /// The adjustments for a primary, a replica, and a child that writes a snapshot.
    oom_scores: [i32; 3] = "oom-score-adj-values", Scores, "0 200 800", AtStart;
    /// File that holds the process id while the server runs.
    pid_file: Option<PathBuf> = "pidfile", OptionalPath, "", AtStart;
    /// Rounds of background work a second, kept between 1 and 500.
    hz: u32 = "hz", NON_NEGATIVE, "10", Live;

    /// Most fields in a compact hash.
    hash_entries: usize = "hash-max-listpack-entries" | "hash-max-ziplist-entries", COUNT, "512", Live;
    /// Longest field or value in a compact hash.
    hash_value_bytes: usize = "hash-max-listpack-value" | "hash-max-ziplist-value", SIZE, "64", Live;
    /// Elements in a chunk of a list; -1 to -5 mean 4, 8, 16, 32 and 64 KiB.
    list_chunk_size: i32 = "list-max-listpack-size" | "list-max-ziplist-size", Integer(i32::MIN, i32::MAX), "-2", Live;
    /// Most members in a compact set of integers.
    intset_entries: usize = "set-max-intset-entries", COUNT, "512", Live;
    /// Most members in any other compact set.
    set_entries: usize = "set-max-listpack-entries", COUNT, "128", Live;
    /// Longest member in a compact set.
    set_value_bytes: usize = "set-max-listpack-value", SIZE, "64", Live;
    /// Most bytes in a node of a stream, or 0 for no limit.
    stream_node_bytes: usize = "stream-node-max-bytes", SIZE, "4096", Live;
    /// Most entries in a node of a stream, or 0 for no limit.
    stream_node_entries: usize = "stream-node-max-entries", COUNT, "100", Live;
    /// Most members in a compact sorted set.
    zset_entries: usize = "zset-max-listpack-entries" | "zset-max-ziplist-entries", COUNT, "128", Live;
    /// Longest member in a compact sorted set.
    zset_value_bytes: usize = "zset-max-listpack-value" | "zset-max-ziplist-value", SIZE, "64", Live;
}
