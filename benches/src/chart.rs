//! Draws the ratios of a table against their targets, as an SVG that needs no other file.
//!
//! It paints its own background, so it reads alike on any page, and a miss is told by its words as
//! well as its colour. Bars grow from a ratio of 1 on a logarithmic axis, so a loss points left.

use std::fmt;

use crate::report::Verdict;

const WIDTH: f64 = 920.0;
const TOP: f64 = 72.0;
const ROW_HEIGHT: f64 = 18.0;
const AXIS_LEFT: f64 = 440.0;
const AXIS_WIDTH: f64 = 350.0;
/// The axis runs between these powers of two. A longer bar ends at the edge.
const POWERS: (i32, i32) = (-2, 5);

const STYLE: &str = "\
text{font-family:system-ui,Helvetica,Arial,sans-serif;font-size:12px;fill:#1f2328}\
.page{fill:#fff}.grid{fill:#d8dee4}.mark{fill:#1f2328}.met{fill:#2f7fd1}.missed{fill:#d9640d}\
@media(prefers-color-scheme:dark){text,.mark{fill:#e6edf3}.page{fill:#0d1117}.grid{fill:#30363d}}";

pub struct Chart<'a>(pub &'a [Verdict]);

fn x_of(ratio: f64) -> f64 {
    let (least, most) = (f64::from(POWERS.0), f64::from(POWERS.1));
    AXIS_LEFT + (ratio.log2().clamp(least, most) - least) / (most - least) * AXIS_WIDTH
}

fn rect(f: &mut fmt::Formatter<'_>, class: &str, [x, y, width, height]: [f64; 4]) -> fmt::Result {
    writeln!(
        f,
        r#"<rect class="{class}" x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}"/>"#
    )
}

fn text(f: &mut fmt::Formatter<'_>, anchor: &str, [x, y]: [f64; 2], words: &str) -> fmt::Result {
    let words = words
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    writeln!(
        f,
        r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#
    )
}

impl fmt::Display for Chart<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const TITLE: &str = "Times better than the better of Redis and Valkey";

        let rows_height = self.0.len() as f64 * ROW_HEIGHT;
        let height = TOP + rows_height + 12.0;
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">"#
        )?;
        writeln!(f, "<title>{TITLE}</title>\n<style>{STYLE}</style>")?;
        rect(f, "page", [0.0, 0.0, WIDTH, height])?;
        text(f, "start", [12.0, 26.0], TITLE)?;
        for (place, class, width, meaning) in [
            (0.0, "met", 12.0, "target met"),
            (1.0, "missed", 12.0, "target missed"),
            (2.0, "mark", 2.0, "target"),
        ] {
            let x = AXIS_LEFT + place * 120.0;
            rect(f, class, [x, 16.0, width, 12.0])?;
            text(f, "start", [x + width + 6.0, 26.0], meaning)?;
        }
        for ratio in (POWERS.0..=POWERS.1).map(|power| 2f64.powi(power)) {
            rect(
                f,
                "grid",
                [x_of(ratio) - 0.5, TOP - 4.0, 1.0, rows_height + 4.0],
            )?;
            text(f, "middle", [x_of(ratio), TOP - 10.0], &format!("{ratio}×"))?;
        }

        for (index, row) in self.0.iter().enumerate() {
            let y = TOP + index as f64 * ROW_HEIGHT;
            let (even, end) = (x_of(1.0), x_of(row.ratio));
            let (class, note) = if row.is_met {
                ("met", "")
            } else {
                ("missed", ", missed")
            };
            text(f, "end", [AXIS_LEFT - 10.0, y + 13.0], &row.name)?;
            rect(
                f,
                class,
                [even.min(end), y + 4.0, (end - even).abs().max(1.0), 10.0],
            )?;
            rect(f, "mark", [x_of(row.target) - 1.0, y + 1.0, 2.0, 16.0])?;
            let figure = format!("{:.2}×{note}", row.ratio);
            text(
                f,
                "start",
                [AXIS_LEFT + AXIS_WIDTH + 14.0, y + 13.0],
                &figure,
            )?;
        }
        writeln!(f, "</svg>")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_points_left_and_its_name_stays_text() {
        let verdict = Verdict {
            name: "<b>&".into(),
            ratio: 0.5,
            target: 1.0,
            is_met: false,
        };
        let svg = Chart(&[verdict]).to_string();
        assert!(svg.contains(">&lt;b&gt;&amp;</text>"), "{svg}");
        assert!(
            svg.contains(r#"class="missed" x="490.0" y="76.0" width="50.0""#),
            "{svg}"
        );
    }
}
