//! Generates commands from the rules in `grammars/`, whose syntax `README.md` describes.

use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::rc::Rc;

use fastrand::Rng;
use holdfast_testkit::Product;

use super::compare::Comparison;
use super::syntax::{Definitions, parse_file};

pub type Command = Vec<Vec<u8>>;

/// A pattern for zero or more arguments.
pub enum Node {
    Word(Vec<u8>),
    Integer(RangeInclusive<i64>),
    Text(RangeInclusive<i64>),
    Sequence(Vec<Rc<Node>>),
    /// Pieces that make one argument.
    Joined(Vec<Rc<Node>>),
    Choice(Vec<(u32, Rc<Node>)>),
    Optional(Rc<Node>),
    Repeat {
        body: Rc<Node>,
        most: usize,
        counted: bool,
    },
}

impl Node {
    fn generate(&self, rng: &mut Rng, out: &mut Command) {
        match self {
            Self::Word(word) => out.push(word.clone()),
            Self::Integer(range) => out.push(rng.i64(range.clone()).to_string().into()),
            Self::Text(lengths) => {
                // Few letters, so that texts compress and share subsequences.
                out.push(
                    (0..rng.i64(lengths.clone()))
                        .map(|_| rng.u8(b'a'..=b'f'))
                        .collect(),
                );
            }
            Self::Sequence(parts) => parts.iter().for_each(|part| part.generate(rng, out)),
            Self::Joined(parts) => {
                let mut pieces = Vec::new();
                parts
                    .iter()
                    .for_each(|part| part.generate(rng, &mut pieces));
                out.push(pieces.concat());
            }
            Self::Choice(options) => pick(rng, options, |option| option.0).1.generate(rng, out),
            Self::Optional(body) => {
                if rng.bool() {
                    body.generate(rng, out);
                }
            }
            Self::Repeat {
                body,
                most,
                counted,
            } => {
                let times = rng.usize(1..=*most);
                if *counted {
                    out.push(times.to_string().into());
                }
                (0..times).for_each(|_| body.generate(rng, out));
            }
        }
    }
}

/// One of `options`, with a chance in proportion to its weight.
pub fn pick<'a, T>(rng: &mut Rng, options: &'a [T], weight: impl Fn(&T) -> u32) -> &'a T {
    let mut ticket = rng.u32(..options.iter().map(&weight).sum::<u32>());
    for option in options {
        match ticket.checked_sub(weight(option)) {
            Some(rest) => ticket = rest,
            None => return option,
        }
    }
    unreachable!("the ticket is below the total weight")
}

/// One form of one or more commands.
pub struct Rule {
    pub weight: u32,
    pub pattern: Rc<Node>,
    pub comparison: Comparison,
    pub intact: bool,
    pub builds: bool,
}

impl Rule {
    /// A command exactly as the rule has it.
    pub fn generate(&self, rng: &mut Rng) -> Command {
        let mut command = Vec::new();
        self.pattern.generate(rng, &mut command);
        command
    }

    /// A command that is sometimes lower-cased, and sometimes has one mistake.
    pub fn generate_roughly(&self, rng: &mut Rng) -> Command {
        // No small positive number: as a time to live, it would run out during the test.
        const JUNK: [&str; 12] = [
            "",
            "junk",
            "0",
            "-1",
            "1.5",
            "+1",
            "01",
            " 1",
            "nan",
            "9223372036854775807",
            "9223372036854775808",
            "-9223372036854775808",
        ];

        let mut command = self.generate(rng);
        if rng.u8(..8) == 0 {
            command
                .iter_mut()
                .for_each(|word| word.make_ascii_lowercase());
        }
        if !self.intact && rng.u8(..8) == 0 {
            let junk = JUNK[rng.usize(..JUNK.len())].into();
            let at = rng.usize(1..=command.len());
            match rng.u8(..4) {
                _ if at == command.len() => command.push(junk),
                0 => command.insert(at, junk),
                1 => drop(command.remove(at)),
                2 if rng.bool() => command.extend_from_within(at..),
                _ => command[at] = junk,
            }
        }
        command
    }
}

/// The rules of one grammar file.
pub struct Family {
    pub name: String,
    pub rules: Vec<Rule>,
}

impl Family {
    /// The server that its commands are held against.
    pub fn oracle(&self) -> Product {
        match self.name.rsplit('.').next() {
            Some("redis88") => Product::Redis88,
            Some("valkey91") => Product::Valkey91,
            _ => Product::Redis72,
        }
    }
}

/// Every family, by name.
pub fn families() -> Vec<Family> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("grammars");
    let mut common = Definitions::new();
    parse_file(&folder.join("common.grammar"), &mut common);

    let mut families = Vec::new();
    for entry in fs::read_dir(&folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        if name != "common" {
            families.push(Family {
                name,
                rules: parse_file(&path, &mut common.clone()),
            });
        }
    }
    families.sort_by(|a, b| a.name.cmp(&b.name));
    families
}
