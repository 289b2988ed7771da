//! Loads every file of the shared corpus, and compares the result with what a real server held.

use std::fs;
use std::io::read_to_string;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use holdfast_testkit::{Exit, Launch, Product, Server, abridged};

use crate::{output_of, python, shared};

/// Something that we cannot hold or replay. A file with it must be refused by one of its names.
pub struct Unsupported {
    /// In lower case: the type, and the commands that make one.
    pub names: &'static [&'static str],
    /// Prefixes of `SOURCE/FILE`.
    files: &'static [&'static str],
}

const UNSUPPORTED: &[Unsupported] = &[
    Unsupported {
        names: &["xnack", "idempotency"],
        files: &["redis-8.8/only-stream"],
    },
    Unsupported {
        names: &["array", "armset", "arinsert"],
        files: &["redis-8.8/only-array"],
    },
    Unsupported {
        names: &["vectorset"],
        files: &["redis-8.8/only-vectorset"],
    },
];

const EXPECTED_SUFFIX: &str = ".expected.jsonl.gz";

/// A file or multi-part folder of the corpus.
pub struct Sample {
    /// `SOURCE/FILE`
    pub name: String,
    pub path: PathBuf,
}

impl Sample {
    pub fn expected_state(&self) -> Option<String> {
        let mut path = self.path.clone().into_os_string();
        path.push(EXPECTED_SUFFIX);
        let read = || read_to_string(GzDecoder::new(fs::File::open(&path).unwrap())).unwrap();
        Path::new(&path).exists().then(read)
    }

    fn launch(&self) -> Launch {
        let (name, appendonly) = match self.path.extension().and_then(|e| e.to_str()) {
            _ if self.path.is_dir() => ("appendonlydir", "yes"),
            Some("aof") => ("appendonly.aof", "yes"),
            _ => ("dump.rdb", "no"),
        };
        let launch = Product::Holdfast.launch().set("appendonly", appendonly);
        launch.folder().copy_in(&self.path, name);
        launch
    }

    pub fn unsupported(&self) -> Option<&Unsupported> {
        UNSUPPORTED
            .iter()
            .find(|entry| entry.files.iter().any(|file| self.name.starts_with(file)))
    }
}

pub fn samples() -> Vec<Sample> {
    let list = |dir: &Path| {
        fs::read_dir(dir)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let mut samples = Vec::new();
    for part in [shared("corpus/generated"), shared("corpus/public")] {
        for path in list(&part)
            .filter(|source| source.is_dir())
            .flat_map(|source| list(&source))
        {
            let name = path
                .strip_prefix(&part)
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned();
            if path.is_dir() || name.ends_with(".rdb") || name.ends_with(".aof") {
                samples.push(Sample { name, path });
            }
        }
    }
    samples.sort_by(|a, b| a.name.cmp(&b.name));
    samples
}

#[test]
fn each_file_loads_to_its_expected_state_or_is_refused_by_name() {
    let (mut checked, mut failures) = (0, Vec::new());
    for sample in samples() {
        let Some(expected) = sample.expected_state() else {
            continue;
        };
        checked += 1;
        let verdict = match (sample.launch().try_start(), sample.unsupported()) {
            (Ok(server), None) => compare(&server, &expected),
            (Ok(_), Some(_)) => Err("it is listed as unsupported, but the server started".into()),
            (Err(exit), None) => Err(format!("refused: {exit}")),
            (Err(exit), Some(unsupported)) => check_refusal(&exit, unsupported.names),
        };
        failures.extend(
            verdict
                .err()
                .map(|problem| format!("{}: {problem}", sample.name)),
        );
    }
    assert!(checked > 100, "only {checked} files found");
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn files_that_no_server_loads_are_refused_with_a_cause() {
    let unloadable: Vec<_> = samples()
        .into_iter()
        .filter(|s| s.expected_state().is_none())
        .collect();
    assert!(!unloadable.is_empty());
    for sample in unloadable {
        let cause = ["module", "version", "zipmap"];
        let verdict = match sample.launch().try_start() {
            // Its only oddity is Redis Enterprise's hint about key use, which can be passed over.
            Ok(server) if sample.name.contains("redis_ent_opcode") => {
                assert!(!server.state().0.is_empty());
                Ok(())
            }
            Ok(_) => Err("the server started".into()),
            Err(exit) => check_refusal(&exit, &cause),
        };
        assert_eq!(verdict, Ok(()), "{}", sample.name);
    }
}

#[test]
fn every_file_listed_as_unsupported_exists() {
    let samples = samples();
    for file in UNSUPPORTED.iter().flat_map(|entry| entry.files) {
        assert!(
            samples.iter().any(|sample| sample.name.starts_with(file)),
            "{file}"
        );
    }
}

pub fn compare(server: &Server, expected: &str) -> Result<(), String> {
    let (state, _) = output_of(
        python()
            .arg(shared("tools/dumpstate.py"))
            .arg(server.port().to_string()),
    );
    if state == expected {
        return Ok(());
    }
    let ends = |text| str::lines(text).chain(["(the end)"]);
    let first = ends(&state)
        .zip(ends(expected))
        .find(|(got, wanted)| got != wanted);
    Err(format!("(got, expected) = {}", abridged(first)))
}

/// A refusal is an ordinary failing exit, not a crash, and ends by naming the cause.
fn check_refusal(exit: &Exit, names: &[&str]) -> Result<(), String> {
    let output = exit.output.to_lowercase();
    let ordinary = exit.status.code().is_some_and(|code| code != 0) && !output.contains("panicked");
    // The first line is the greeting, which has a version in it.
    let named = output
        .lines()
        .skip(1)
        .any(|line| names.iter().any(|name| line.contains(name)));
    if ordinary && named {
        Ok(())
    } else {
        Err(format!(
            "expected a refusal naming one of {names:?}: {exit}"
        ))
    }
}
