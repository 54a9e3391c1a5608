//! A comparison with a baseline as rows and sentences, for every output that shows one.

use lockstorm_model::compare::{RunComparison, Shift, Trend};
use lockstorm_model::estimate::CONFIDENCE;
use lockstorm_model::scenario::Figure;
use lockstorm_model::time::show_millis;

use super::rows::{self, Cell, Row, Tone};

pub const COLUMNS: [&str; 4] = ["baseline", "candidate", "change", "trend"];

pub fn row(shift: &Shift) -> Row {
    let figure = Figure::all().find(|figure| figure.name() == shift.figure);
    let value = |value: f64| match figure {
        Some(Figure::Throughput) => rows::per_second(value),
        Some(figure) if figure.is_duration() => show_millis(value),
        _ => rows::rate(value),
    };
    let (trend, tone) = match shift.trend {
        Trend::Improved => ("improved", Tone::Good),
        Trend::Steady => ("steady", Tone::Plain),
        Trend::Unclear => ("too noisy to tell", Tone::Notable),
        Trend::Regressed => ("regressed", Tone::Bad),
    };
    let plain = [value(shift.baseline), value(shift.candidate), shift.change()];
    let plain = plain.into_iter().map(Cell::plain);
    Row {
        label: shift.figure.clone(),
        cells: plain.chain([Cell { text: trend.into(), tone }]).collect(),
    }
}

pub fn footnotes(comparison: &RunComparison) -> Vec<String> {
    let rule = format!(
        "A regression is a change for the worse that is significant and over {}%. \
         Each change has its {:.0}% confidence interval.",
        (comparison.tolerance * 1e4).round() / 100.0,
        CONFIDENCE * 100.0
    );
    comparison.notes.iter().cloned().chain([rule]).collect()
}
