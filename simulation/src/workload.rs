//! What clients send. Few keys, so that commands collide, and values that never repeat, so that no
//! two states of the data look alike.

use fastrand::Rng;

pub const DATABASES: usize = 3;

pub fn write(rng: &mut Rng) -> String {
    let (value, db) = (rng.u32(..), rng.usize(..DATABASES));
    let [key, other] = [(); 2].map(|()| rng.u8(..3));
    let ttl_ms = [1, 30, 400, 5000, 100_000][rng.usize(..5)];
    match rng.u8(..40) {
        0..8 => format!("SET k{key} {value}"),
        8..10 => format!("SET k{key} {}", value.to_string().repeat(rng.usize(..150))),
        // Data that looks like the start of a stock server's write, and like a frame.
        10 => format!("SET k{key} {value}\r\n*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n#HF"),
        11..14 => format!("SET k{key} {value} PX {ttl_ms}"),
        14..16 => format!("APPEND k{key} {value}"),
        16..19 => format!("INCRBY counter {value}"),
        19 => format!("PEXPIRE counter {ttl_ms}"),
        20 => format!("PEXPIRE k{key} {ttl_ms}"),
        21 => format!("PERSIST k{key}"),
        22..24 => format!("DEL k{key}"),
        24 => format!("RENAME k{key} k{other}"),
        25 => format!("MOVE k{key} {db}"),
        26..29 => format!("RPUSH list {value}"),
        29 => "LPOP list".into(),
        30..32 => format!("SADD set a{value} b{value} c{value}"),
        32..34 => "SPOP set 2".into(),
        34 => format!("HSET hash f{key} {value}"),
        // A field's own expiry, which a base keeps in commands after its RDB. It never comes.
        35 => format!("HSETEX hash EX 1000000 FIELDS 1 f{key} {value}"),
        36..38 => format!("ZINCRBY zset {value}.1 m{key}"),
        38 => format!("SWAPDB 0 {db}"),
        _ => "FLUSHDB".into(),
    }
}

fn read(rng: &mut Rng) -> String {
    match rng.u8(..8) {
        0 => "KEYS *".into(),
        1 => "GET counter".into(),
        2 => "LLEN list".into(),
        _ => format!("GET k{}", rng.u8(..3)),
    }
}

fn select(rng: &mut Rng) -> String {
    format!("SELECT {}", rng.usize(..DATABASES))
}

pub fn transaction(rng: &mut Rng) -> String {
    let middle = match rng.u8(..12) {
        0..3 => select(rng),
        3 => administration(rng, &[]),
        _ => write(rng),
    };
    format!("MULTI; {}; {middle}; {}; EXEC", write(rng), write(rng))
}

/// One of the commands that may run anywhere, or one of `others`.
fn administration(rng: &mut Rng, others: &[&str]) -> String {
    const ANYWHERE: &[&str] = &[
        "BGSAVE",
        "BGSAVE",
        "BGREWRITEAOF",
        "BGREWRITEAOF",
        "BGREWRITEAOF",
        "CONFIG SET appendonly no",
        "CONFIG SET appendonly yes",
        "CONFIG SET appendonly yes",
        "CONFIG SET appendfsync always",
        "CONFIG SET appendfsync everysec",
        "CONFIG SET appendfsync no",
        "CONFIG SET aof-use-rdb-preamble yes",
        "CONFIG SET aof-use-rdb-preamble no",
    ];
    let all = [ANYWHERE, others].concat();
    all[rng.usize(..all.len())].into()
}

/// Any request. About `administration_percent` of them are an operator's.
pub fn request(rng: &mut Rng, administration_percent: u8) -> String {
    if rng.u8(..100) < administration_percent {
        // Rare, since a story that has one can no longer be held to having no gaps.
        if rng.u8(..60) == 0 {
            return "PURGEHISTORY".into();
        }
        return administration(rng, &["SAVE", "SAVE"]);
    }
    match rng.u8(..20) {
        0..10 => write(rng),
        10..13 => transaction(rng),
        13..18 => read(rng),
        18 => select(rng),
        _ => "WAITAOF 1 0 0".into(),
    }
}
