//! Turns samples into the rows of a Markdown table, and reads such rows back.

use std::fmt;

use crate::CONTENDERS;

/// One number that a measure yields.
pub struct Figure {
    pub label: String,
    pub more_is_better: bool,
    /// The least ratio to the better peer that we aim for.
    pub target: Option<f64>,
}

impl Figure {
    pub fn cost(label: impl Into<String>, target: f64) -> Self {
        Self {
            label: label.into(),
            more_is_better: false,
            target: Some(target),
        }
    }

    /// A figure that explains others, and is neither better nor worse for being larger.
    pub fn aside(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            more_is_better: false,
            target: None,
        }
    }

    pub fn rate(label: impl Into<String>, target: f64) -> Self {
        Self {
            label: label.into(),
            more_is_better: true,
            target: Some(target),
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
    let names = CONTENDERS.map(|product| product.to_string()).join(" | ");
    println!("| Measure | Figure | {names} | Ratio | Target |");
    println!("|---|---|{}", "---:|".repeat(CONTENDERS.len() + 2));
}

/// Three significant digits, or every whole one, in groups of three.
fn rounded(value: f64) -> String {
    let decimals = [99.95, 9.995, 0.9995]
        .iter()
        .filter(|&&bound| value < bound)
        .count();
    let mut text = format!("{value:.decimals$}");
    if decimals == 0 {
        (1..text.len())
            .rev()
            .skip(2)
            .step_by(3)
            .for_each(|at| text.insert(at, ','));
    }
    text
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = self.figure.label.replace('*', r"\*");
        let medians = self.medians().map(rounded).join(" | ");
        write!(f, "| `{}` | {label} | {medians} |", self.measure)?;
        let Some(target) = self.figure.target else {
            return write!(f, " | |");
        };
        let ratio = self.ratio();
        let bold = if ratio >= target { "" } else { "**" };
        write!(
            f,
            " {bold}{ratio:.2}{bold} | {} |",
            (target * 100.0).round() / 100.0
        )
    }
}

/// What a printed row says of its target.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub name: String,
    pub ratio: f64,
    pub target: f64,
    pub is_met: bool,
}

impl Verdict {
    /// Those of every row in `text` that has one. A row replaces an earlier one of the same name.
    pub fn read_all(text: &str) -> Vec<Self> {
        let mut verdicts = Vec::<Self>::new();
        for verdict in text.lines().filter_map(Self::read) {
            match verdicts.iter_mut().find(|old| old.name == verdict.name) {
                Some(old) => *old = verdict,
                None => verdicts.push(verdict),
            }
        }
        verdicts
    }

    fn read(line: &str) -> Option<Self> {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let ["", measure, label, .., ratio, target, ""] = cells[..] else {
            return None;
        };
        Some(Self {
            name: format!(
                "{}: {}",
                measure.trim_matches('`'),
                label.replace(r"\*", "*")
            ),
            ratio: ratio
                .trim_matches('*')
                .parse()
                .ok()
                .filter(|r: &f64| *r >= 0.0)?,
            target: target.parse().ok().filter(|t: &f64| *t > 0.0)?,
            is_met: !ratio.starts_with("**"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_miss_is_bold_and_the_last_row_of_a_name_is_read_back() {
        let figure = Figure::cost("KEYS *", 2.0);
        let row = |ours| {
            let samples = [vec![ours], vec![1234567.0], vec![0.5]];
            Row {
                measure: "m",
                figure: &figure,
                samples,
            }
            .to_string()
        };
        let (met, missed) = (row(0.25), row(12.5));
        assert_eq!(
            met,
            r"| `m` | KEYS \* | 0.250 | 1,234,567 | 0.500 | 2.00 | 2 |"
        );
        assert_eq!(
            missed,
            r"| `m` | KEYS \* | 12.5 | 1,234,567 | 0.500 | **0.04** | 2 |"
        );
        assert_eq!(
            Verdict::read_all(&format!(
                "Prose\r\n|---|---|---|---|\r\n{met}\r\n{missed}\r\n"
            )),
            [Verdict {
                name: "m: KEYS *".into(),
                ratio: 0.04,
                target: 2.0,
                is_met: false
            }]
        );
    }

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
