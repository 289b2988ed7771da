//! Turns samples into the rows of a Markdown table.

use std::fmt;

use crate::CONTENDERS;

/// One number that a measure yields.
pub struct Figure {
    pub label: String,
    pub more_is_better: bool,
    /// The least ratio to the better peer that we aim for.
    pub target: f64,
}

impl Figure {
    pub fn cost(label: impl Into<String>, target: f64) -> Self {
        Self {
            label: label.into(),
            more_is_better: false,
            target,
        }
    }

    pub fn rate(label: impl Into<String>, target: f64) -> Self {
        Self {
            label: label.into(),
            more_is_better: true,
            target,
        }
    }
}

/// The samples of one figure, for each contender.
pub struct Row<'a> {
    measure: &'a str,
    figure: &'a Figure,
    samples: [Vec<f64>; CONTENDERS.len()],
}

impl<'a> Row<'a> {
    pub fn new(measure: &'a str, figure: &'a Figure) -> Self {
        Self {
            measure,
            figure,
            samples: Default::default(),
        }
    }

    pub fn add(&mut self, contender: usize, value: f64) {
        self.samples[contender].push(value);
    }

    fn medians(&self) -> [f64; CONTENDERS.len()] {
        self.samples.clone().map(|mut values| {
            values.sort_by(f64::total_cmp);
            values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
        })
    }

    /// How many times better we are than the better peer.
    fn ratio(&self) -> f64 {
        let [ours, peers @ ..] = self.medians();
        let against = |peer| {
            if self.figure.more_is_better {
                ours / peer
            } else {
                peer / ours
            }
        };
        peers.map(against).into_iter().fold(f64::INFINITY, f64::min)
    }
}

pub fn print_header() {
    let names = CONTENDERS
        .map(|product| format!("{product:>10}"))
        .join(" | ");
    println!(
        "| {:24} | {:20} | {names} |  Ratio | Target | Met |",
        "Measure", "Figure"
    );
    println!(
        "|---|---|{}---:|---:|---|",
        "---:|".repeat(CONTENDERS.len())
    );
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Figure { label, target, .. } = self.figure;
        let medians = self
            .medians()
            .map(|value| format!("{value:10.2}"))
            .join(" | ");
        let ratio = self.ratio();
        let met = if ratio >= *target { "yes" } else { "NO" };
        write!(
            f,
            "| {:24} | {label:20} | {medians} | {ratio:5.2}x | {target:5.2}x | {met:3} |",
            self.measure
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratio_is_of_medians_against_the_better_peer() {
        let samples = [vec![9.0, 2.0, 1.0], vec![3.0, 5.0], vec![8.0]];
        let ratio = |figure| {
            Row {
                measure: "",
                figure: &figure,
                samples: samples.clone(),
            }
            .ratio()
        };
        assert_eq!(ratio(Figure::cost("ms", 1.0)), 2.0);
        assert_eq!(ratio(Figure::rate("/s", 1.0)), 0.25);
    }
}
