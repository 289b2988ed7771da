//! The soak's clients. The data is bounded, but names never repeat, so whatever is kept by name must be let go.

use std::io::Read;

use fastrand::Rng;
use holdfast_testkit::{Client, ReplyExt, Server};

/// No key or field that [`Worker`] makes expire lives longer.
pub const LONGEST_TTL_MS: u64 = 3000;

const LIBRARY: &str = "#!lua name=soak\n\
    redis.register_function('bump', function(keys) return redis.call('INCR', keys[1]) end)";

/// A client that stays, and works on every type.
pub struct Worker {
    client: Client,
    rng: Rng,
    pub commands: u64,
}

impl Worker {
    pub fn new(server: &Server) -> Self {
        let mut client = server.client();
        assert!(!client.call(&["FUNCTION", "LOAD", LIBRARY]).is_error());
        // The cache of scripts and its garbage are bounded, but settle only after this many.
        let script = |n| {
            [
                "EVAL".into(),
                format!("return(redis.call('ECHO',{n}))"),
                "0".into(),
            ]
        };
        let replies = client.pipeline((0..100_000).map(script));
        assert!(!replies.iter().any(ReplyExt::is_error));
        Self {
            client,
            rng: Rng::with_seed(1),
            commands: 0,
        }
    }

    /// Sends one batch, and panics at an error reply.
    pub fn step(&mut self) {
        let lines = self.batch();
        let commands = lines.iter().map(|line| line.split(' ').collect::<Vec<_>>());
        for (line, reply) in lines.iter().zip(self.client.pipeline(commands)) {
            assert!(!reply.is_error(), "{line}: {reply:?}");
        }
        self.commands += lines.len() as u64;
    }

    fn batch(&mut self) -> Vec<String> {
        let (rng, unique) = (&mut self.rng, self.commands);
        // Of each type, a few keys outgrow the compact encoding and the rest keep it.
        let key = if rng.bool() {
            rng.u32(..4)
        } else {
            rng.u32(..500)
        };
        let (member, ttl) = (rng.u32(..1000), rng.u64(1..=LONGEST_TTL_MS));
        let noise: String = (0..rng.usize(..300)).map(|_| rng.alphanumeric()).collect();
        let value = format!("v{}", noise.repeat(4));

        let mut lines: Vec<_> = (0..8)
            .map(|n| format!("SET cached:{unique}:{n} {value}"))
            .collect();
        let others = format!(
            "GET cached:{recent}:0
             SET brief:{unique} {value} PX {ttl}
             HSET hash:{key} field{member} {unique}
             HPEXPIRE hash:{key} {ttl} FIELDS 1 field{other}
             RPUSH list:{key} v{noise}
             LTRIM list:{key} -200 -1
             SADD set:{key} m{member}
             SADD integers:{key} {member}
             ZADD zset:{key} {ttl} m{member}
             ZRANGE zset:{key} 0 9
             XGROUP CREATE stream:{unique} readers $ MKSTREAM
             XADD stream:{unique} * n {unique}
             XREADGROUP GROUP readers reader{unique} STREAMS stream:{unique} >
             PEXPIRE stream:{unique} {ttl}
             XADD journal MAXLEN ~ 1000 * text v{noise}
             PFADD visitors {unique}
             SETBIT bits {member} 1
             GEOADD places {longitude} 50 m{member}
             MULTI
             INCR counter:{key}
             UNLINK {doomed}:{key}
             EXEC
             EVAL return(redis.call('INCRBY',KEYS[1],{unique})) 1 scripted
             FCALL bump 1 called
             PUBLISH news:{unique} v{noise}",
            recent = rng.u64(..=unique),
            other = rng.u32(..1000),
            longitude = rng.u32(..180),
            doomed = match (rng.u32(..5), key >= 4 || rng.u32(..300) == 0) {
                (_, false) => "absent",
                (0, _) => "hash",
                (1, _) => "list",
                (2, _) => "set",
                (3, _) => "integers",
                _ => "zset",
            },
        );
        lines.extend(others.lines().map(|line| line.trim().to_owned()));
        lines
    }
}

/// Subscribes to messages and keyspace events, and gives a function that takes what has arrived and counts its bytes.
pub fn listener(server: &Server) -> impl FnMut() -> usize + use<> {
    let mut client = server.client();
    client.run_ok("PSUBSCRIBE news:*");
    client.run_ok("PSUBSCRIBE __keyevent@0__:*");
    (client.stream().set_nonblocking(true)).expect("an open socket");
    let mut buffer = vec![0; 1 << 20];
    move || client.stream().read(&mut buffer).unwrap_or(0)
}

/// Connects a client and leaves it in the middle of something, from which the server must clean up.
pub fn visitor(server: &Server, number: u64) -> Client {
    let errands = [
        format!("BLPOP empty:{number} 0\r\n"),
        format!("XREAD BLOCK 0 STREAMS empty:{number} $\r\n"),
        format!("SUBSCRIBE room:{number}\r\nPSUBSCRIBE room:{number}:*\r\nSSUBSCRIBE {number}\r\n"),
        format!("WATCH watched:{number}\r\nMULTI\r\nSET watched:{number} 1\r\n"),
        format!("HELLO 3\r\nCLIENT TRACKING ON BCAST PREFIX {number}:\r\n"),
        format!(
            "HELLO 3\r\nCLIENT TRACKING ON\r\nGET seen:{number}\r\nSET seen:{number} 1 PX 9\r\n"
        ),
        "WAIT 9 0\r\n".to_owned(),
        "XRANGE journal - +\r\n".to_owned(),
        "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100000\r\nunfinished".to_owned(),
        "QUIT\r\n".to_owned(),
    ];
    let mut client = server.client();
    client.run_ok(&format!("CLIENT SETNAME visitor{number}"));
    client.send_raw(errands[number as usize % errands.len()].as_bytes());
    client
}
