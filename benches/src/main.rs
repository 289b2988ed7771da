//! Runs Holdfast, Redis and Valkey in turns, and prints how they compare. See `README.md`.

mod background;
mod bench;
mod chart;
mod data;
mod measures;
mod process;
mod pump;
mod report;
mod soak;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use holdfast_format::glob;
use holdfast_testkit::{Product, project_root};

use bench::Bench;
use chart::Chart;
use measures::Measure;
use report::{Row, Verdict};

/// Ours comes first.
const CONTENDERS: [Product; 3] = [Product::Holdfast, Product::Redis88, Product::Valkey91];

/// Compares Holdfast with Redis 8.8 and Valkey 9.1, which HOLDFAST_PEERS must hold.
#[derive(Parser)]
struct Options {
    /// Names of measures, or glob patterns such as 'small/load-*'
    #[arg(default_value = "*")]
    measures: Vec<String>,
    /// Leave out the measures that match; may be repeated
    #[arg(long, value_name = "PATTERN")]
    skip: Vec<String>,
    /// Run nothing, and print an SVG chart of the tables in these files
    #[arg(long, value_name = "TABLE", num_args = 1.., exclusive = true)]
    chart: Vec<PathBuf>,
    /// Compare nothing, and check that Holdfast's use of resources levels off under mixed load
    #[arg(long, value_name = "MINUTES", value_parser = clap::value_parser!(u64).range(1..=100_000))]
    soak: Option<u64>,
    /// Print the names, and run nothing
    #[arg(long)]
    list: bool,
    /// The number of small keys, and of pipelined requests; other sizes follow from it
    #[arg(long, default_value_t = 3_000_000, value_parser = clap::value_parser!(u64).range(10_000..))]
    keys: u64,
    /// How many times each server runs each measure
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Where servers keep their files; its disk decides the cost of a sync [default: target]
    #[arg(long)]
    dir: Option<PathBuf>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = if let Some(minutes) = options.soak {
        soak::run(
            minutes,
            &options.dir.unwrap_or(project_root().join("target")),
        )
    } else if options.chart.is_empty() {
        compare(options)
    } else {
        chart(&options.chart)
    };
    if let Err(message) = outcome {
        eprintln!("compare: {message}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn chart(tables: &[PathBuf]) -> Result<(), String> {
    let mut text = String::new();
    for path in tables {
        let table = fs::read_to_string(path).map_err(|e| format!("{}: {e}", path.display()))?;
        if Verdict::read_all(&table).is_empty() {
            return Err(format!(
                "{} has no row with a ratio and a target",
                path.display()
            ));
        }
        text = text + &table + "\n";
    }
    print!("{}", Chart(&Verdict::read_all(&text)));
    Ok(())
}

fn compare(options: Options) -> Result<(), String> {
    let mut measures = measures::all();
    let matches =
        |pattern: &String, m: &Measure| glob::matches(pattern.as_bytes(), m.name.as_bytes());
    let mut patterns = options.measures.iter().chain(&options.skip);
    if let Some(stray) = patterns.find(|p| !measures.iter().any(|m| matches(p, m))) {
        return Err(format!("no measure is named {stray:?}; see --list"));
    }
    measures.retain(|measure| {
        let is_among = |patterns: &[String]| patterns.iter().any(|p| matches(p, measure));
        is_among(&options.measures) && !is_among(&options.skip)
    });
    if options.list {
        measures
            .iter()
            .for_each(|measure| println!("{}", measure.name));
        return Ok(());
    }

    let dir = options.dir.unwrap_or_else(|| project_root().join("target"));
    let mut bench = Bench::new(options.keys, dir);
    println!(
        "{} keys, medians of {} rounds\n",
        options.keys, options.rounds
    );
    report::print_header();
    for measure in &measures {
        for row in run(measure, &mut bench, options.rounds.into()) {
            println!("{row}");
        }
    }
    Ok(())
}

fn run<'a>(measure: &'a Measure, bench: &mut Bench, rounds: usize) -> Vec<Row<'a>> {
    let mut rows: Vec<_> = measure
        .figures
        .iter()
        .map(|f| Row::new(&measure.name, f))
        .collect();
    for round in 0..rounds {
        for turn in 0..CONTENDERS.len() {
            // A different server goes first each round, so that none always follows the same one.
            let contender = (round + turn) % CONTENDERS.len();
            let values = (measure.round)(bench, CONTENDERS[contender]);
            for (row, value) in rows.iter_mut().zip(values) {
                row.add(contender, value);
            }
        }
    }
    rows
}
