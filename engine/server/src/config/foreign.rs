//! Settings of Redis and Valkey that Holdfast does not have.

/// These would change behaviour, so only the value that describes what Holdfast does is accepted.
pub const PINNED: &[(&str, &str)] = &[
    ("aof-disable-auto-gc", "no"),
    ("aof-load-corrupt-tail-max-size", "0"),
    ("bind-source-addr", ""),
    ("cluster-enabled", "no"),
    ("gopher-enabled", "no"),
    ("hash-seed", ""),
    ("import-mode", "no"),
    ("locale-collate", ""),
    ("lua-enable-deprecated-api", "no"),
    ("lua-enable-insecure-api", "no"),
    ("mptcp", "no"),
    ("rdb-version-check", "strict"),
    ("rdma-port", "0"),
    ("repl-mptcp", "no"),
    ("replica-ignore-disk-write-errors", "no"),
    ("replica-ignore-maxmemory", "yes"),
    ("replica-read-only", "yes"),
    ("slave-ignore-maxmemory", "yes"),
    ("slave-read-only", "yes"),
    ("socket-mark-id", "0"),
    ("tls-auth-clients-user", "off"),
    ("tls-auto-reload-interval", "0"),
    ("tls-ciphers", ""),
    ("tls-ciphersuites", ""),
    ("tls-client-key-file-pass", ""),
    ("tls-key-file-pass", ""),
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
    bgsave_cpulist bio-cpulist bio_cpulist cluster-allow-pubsubshard-when-down
    cluster-allow-reads-when-down cluster-allow-replica-migration cluster-announce-bus-port
    cluster-announce-client-ipv4 cluster-announce-client-ipv6 cluster-announce-client-port
    cluster-announce-client-tls-port cluster-announce-hostname cluster-announce-human-nodename
    cluster-announce-ip cluster-announce-port cluster-announce-tls-port cluster-blacklist-ttl
    cluster-compatibility-sample-ratio cluster-config-file cluster-config-save-behavior
    cluster-databases cluster-link-sendbuf-limit cluster-manual-failover-timeout
    cluster-migration-barrier cluster-node-timeout cluster-ping-interval cluster-port
    cluster-preferred-endpoint-type cluster-replica-no-failover cluster-replica-validity-factor
    cluster-require-full-coverage cluster-slave-no-failover cluster-slave-validity-factor
    cluster-slot-migration-handoff-max-lag-bytes cluster-slot-migration-log-max-len
    cluster-slot-migration-write-pause-timeout cluster-slot-stats-enabled
    commandlog-large-reply-max-len commandlog-large-request-max-len commandlog-reply-larger-than
    commandlog-request-larger-than crash-log-enabled crash-memcheck-enabled debug-context
    disable-thp dual-channel-replication-enabled dynamic-hz enable-debug-assert
    enable-module-command events-per-io-thread extended-redis-compatibility hide-user-data-from-log
    hll-sparse-max-bytes ignore-warnings io-threads-always-active io-threads-do-reads
    jemalloc-bg-thread key-load-delay key-memory-histograms lazyfree-lazy-eviction
    lazyfree-lazy-expire lazyfree-lazy-server-del lazyfree-lazy-user-del lazyfree-lazy-user-flush
    list-compress-depth list-max-ziplist-entries list-max-ziplist-value
    loading-process-events-interval-bytes lookahead lua-replicate-commands
    max-new-connections-per-cycle max-new-tls-connections-per-cycle maxmemory-eviction-tenacity
    min-io-threads-avoid-copy-reply min-string-size-avoid-copy-reply
    min-string-size-avoid-copy-reply-threaded no-appendfsync-on-rewrite prefetch-batch-max-size
    proc-title-template propagation-error-behavior rdb-del-sync-files rdb-key-save-delay
    rdb-save-incremental-fsync rdma-bind rdma-completion-vector rdma-rx-size
    repl-disable-tcp-nodelay replica-full-sync-buffer-limit replica-lazy-flush sanitize-dump-payload
    server-cpulist server_cpulist set-proc-title slave-lazy-flush
    slot-migration-max-failover-repl-bytes slowlog-entry-max-argc slowlog-entry-max-string-len
    stream-idmp-duration stream-idmp-maxsize tls-dh-params-file tls-session-cache-size
    tls-session-cache-timeout use-exit-on-panic vset-force-single-threaded-execution watchdog-period
";
