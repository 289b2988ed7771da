//! The data sets. A key's contents follow from its number alone, so any key can be checked later.

use std::ops::Range;

use fastrand::Rng;
use holdfast_testkit::{Client, Reply, ReplyExt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Small,
    Mix,
}

impl Shape {
    pub const ALL: [Self; 2] = [Self::Small, Self::Mix];

    pub fn name(self) -> &'static str {
        match self {
            Self::Small => "small",
            Self::Mix => "mix",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct DataSet {
    shape: Shape,
    pub keys: u64,
}

impl DataSet {
    pub fn new(shape: Shape, small_keys: u64) -> Self {
        let keys = match shape {
            Shape::Small => small_keys,
            Shape::Mix => small_keys / 3,
        };
        Self { shape, keys }
    }

    /// Creates the keys with these numbers.
    pub fn write(self, client: &mut Client, numbers: Range<u64>) {
        const BATCH: u64 = 20_000;

        for start in numbers.clone().step_by(BATCH as usize) {
            let batch = start..numbers.end.min(start + BATCH);
            let replies = client.pipeline(batch.map(|number| self.command(number)));
            assert_eq!(replies.iter().find(|reply| reply.is_error()), None);
        }
    }

    /// Panics unless the server has as many keys as it should, and a spread of them is right.
    pub fn check(self, client: &mut Client) {
        assert_eq!(client.run("DBSIZE").int(), self.keys as i64, "keys held");
        let mut rng = Rng::with_seed(self.keys);
        for number in (0..500)
            .map(|_| rng.u64(..self.keys))
            .chain([0, self.keys - 1])
        {
            let command = self.command(number);
            let (key, items) = (&command[1][..], command.len() as i64 - 2);
            let (question, answer) = match &command[0][..] {
                "SET" => ("GET", Reply::Bulk(command[2].clone().into())),
                "RPUSH" => ("LLEN", Reply::Int(items)),
                "SADD" => ("SCARD", Reply::Int(items)),
                "HSET" => ("HLEN", Reply::Int(items / 2)),
                _ => ("ZCARD", Reply::Int(items / 2)),
            };
            assert_eq!(client.call(&[question, key]), answer, "{question} {key}");
        }
    }

    /// The one command that creates a key.
    pub fn command(self, number: u64) -> Vec<String> {
        let mut rng = Rng::with_seed(number);
        match self.shape {
            Shape::Small => {
                let value = format!("value:{:08x}", rng.u32(..));
                vec!["SET".into(), small_key(number), value]
            }
            Shape::Mix => mixed_command(number, &mut rng),
        }
    }
}

pub fn small_key(number: u64) -> String {
    format!("key:{number:010}")
}

fn mixed_command(number: u64, rng: &mut Rng) -> Vec<String> {
    const FIELDS: [&str; 10] = [
        "name", "email", "city", "plan", "locale", "status", "team", "theme", "source", "note",
    ];
    const YEAR_2100_MS: u64 = 4_102_444_800_000;

    let (name, prefix, items): (_, _, Vec<String>) = match rng.u8(..100) {
        _ if number.is_multiple_of(50_000) => {
            let pair = |i| [format!("{:.2}", rng.f64() * 1e6), format!("player:{i}")];
            ("ZADD", "ranking", (0..20_000).flat_map(pair).collect())
        }
        0..70 => {
            let mut items = vec![json(rng)];
            if rng.u8(..3) == 0 {
                items.extend([
                    "PXAT".into(),
                    (YEAR_2100_MS + rng.u64(..86_400_000)).to_string(),
                ]);
            }
            ("SET", "cache:item", items)
        }
        70..90 => {
            let fields = FIELDS[..rng.usize(3..=FIELDS.len())].iter();
            (
                "HSET",
                "user",
                fields
                    .flat_map(|field| [field.to_string(), phrase(rng)])
                    .collect(),
            )
        }
        90..95 => (
            "RPUSH",
            "feed",
            (0..rng.u8(1..60)).map(|_| phrase(rng)).collect(),
        ),
        _ => {
            let tag = if rng.bool() { "tag:" } else { "" };
            let members =
                (0..rng.u32(1..60)).map(|i| format!("{tag}{}", i * 1000 + rng.u32(..1000)));
            ("SADD", "group", members.collect())
        }
    };
    [name.into(), format!("{prefix}:{number}")]
        .into_iter()
        .chain(items)
        .collect()
}

const WORDS: [&str; 16] = [
    "order",
    "account",
    "pending",
    "shipped",
    "customer",
    "invoice",
    "north",
    "premium",
    "review",
    "basket",
    "delivery",
    "active",
    "warehouse",
    "discount",
    "mobile",
    "return",
];

fn word(rng: &mut Rng) -> &'static str {
    WORDS[rng.usize(..WORDS.len())]
}

fn phrase(rng: &mut Rng) -> String {
    format!("{} {}", word(rng), rng.u32(..100_000))
}

/// An object of 50 to 500 bytes.
fn json(rng: &mut Rng) -> String {
    let least = rng.usize(50..460);
    let mut text = format!(r#"{{"id":"{:016x}""#, rng.u64(..));
    while text.len() < least {
        text += &format!(r#","{}_{}":"{}""#, word(rng), text.len(), phrase(rng));
    }
    text + "}"
}
