//! Settings of Redis and Valkey that Holdfast does not have.

/// These would change behaviour, so only the value that describes what Holdfast does is accepted.
pub const PINNED: &[(&str, &str)] = &[
    ("aof-load-corrupt-tail-max-size", "0"),
    ("cluster-enabled", "no"),
    ("daemonize", "no"),
    ("enable-module-command", "no"),
    ("hash-seed", ""),
    ("import-mode", "no"),
    ("locale-collate", ""),
    ("log-format", "legacy"),
    ("log-timestamp-format", "legacy"),
    ("maxmemory-clients", "0"),
    ("mptcp", "no"),
    ("oom-score-adj", "no"),
    ("rdb-version-check", "strict"),
    ("rdma-port", "0"),
    ("replica-ignore-maxmemory", "yes"),
    ("replica-read-only", "yes"),
    ("shutdown-on-sigint", "default"),
    ("shutdown-on-sigterm", "default"),
    ("slave-ignore-maxmemory", "yes"),
    ("slave-read-only", "yes"),
    ("socket-mark-id", "0"),
    ("supervised", "no"),
    ("syslog-enabled", "no"),
    ("tls-auth-clients-user", "off"),
    ("tls-auto-reload-interval", "0"),
    ("tls-ciphers", ""),
    ("tls-ciphersuites", ""),
    ("tls-client-key-file-pass", ""),
    ("tls-key-file-pass", ""),
    ("unixsocketgroup", ""),
];

/// These are refused whatever their value.
pub const REFUSED: &[&str] = &["loadmodule", "sentinel"];

/// These tune machinery that Holdfast lacks, or a feature that a pinned setting keeps off.
///
/// They are spelled out, not matched by prefix, so that a typing mistake is still caught.
pub const IGNORED: &str = "
    active-defrag-cycle-max active-defrag-cycle-min active-defrag-cycle-us
    active-defrag-ignore-bytes active-defrag-max-scan-fields active-defrag-threshold-lower
    active-defrag-threshold-upper active-expire-effort activedefrag activerehashing always-show-logo
    aof-rewrite-cpulist aof-rewrite-incremental-fsync aof-timestamp-enabled aof_rewrite_cpulist
    array-slice-size array-sparse-kmax array-sparse-kmin availability-zone bgsave-cpulist
    bgsave_cpulist bind-source-addr bio-cpulist bio_cpulist cluster-allow-pubsubshard-when-down
    cluster-allow-reads-when-down cluster-allow-replica-migration cluster-announce-bus-port
    cluster-announce-hostname cluster-announce-ip cluster-announce-port cluster-announce-tls-port
    cluster-config-file cluster-migration-barrier cluster-node-timeout cluster-port
    cluster-preferred-endpoint-type cluster-replica-no-failover cluster-replica-validity-factor
    cluster-require-full-coverage commandlog-execution-slower-than commandlog-large-reply-max-len
    commandlog-large-request-max-len commandlog-reply-larger-than commandlog-request-larger-than
    commandlog-slow-execution-max-len crash-log-enabled crash-memcheck-enabled disable-thp
    dual-channel-replication-enabled dynamic-hz extended-redis-compatibility hide-user-data-from-log
    hll-sparse-max-bytes ignore-warnings io-threads-do-reads jemalloc-bg-thread
    key-memory-histograms lazyfree-lazy-eviction lazyfree-lazy-expire lazyfree-lazy-server-del
    lazyfree-lazy-user-del lazyfree-lazy-user-flush list-compress-depth lookahead
    lua-replicate-commands max-new-connections-per-cycle max-new-tls-connections-per-cycle
    maxmemory-eviction-tenacity no-appendfsync-on-rewrite oom-score-adj-values
    prefetch-batch-max-size proc-title-template propagation-error-behavior rdb-del-sync-files
    rdb-save-incremental-fsync repl-disable-tcp-nodelay replica-full-sync-buffer-limit
    replica-ignore-disk-write-errors replica-lazy-flush sanitize-dump-payload server-cpulist
    server_cpulist set-proc-title slave-lazy-flush slowlog-entry-max-argc
    slowlog-entry-max-string-len stream-idmp-duration stream-idmp-maxsize syslog-facility
    syslog-ident tls-dh-params-file tls-session-cache-size tls-session-cache-timeout
";
