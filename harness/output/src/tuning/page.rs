//! A page that needs no script and no other file: each variant's answer, its plot and its trials.

use lockstorm_model::result::Verdict;
use lockstorm_model::tune::{Point, Tuning};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{cells, top};
use crate::advice;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
const SIZE: (f64, f64) = (640.0, 290.0);
/// The edges of the area between the axes.
const LEFT: f64 = 72.0;
const RIGHT: f64 = 610.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 260.0;
/// The least distance between two labels of values.
const LABEL_WIDTH: f64 = 56.0;

pub fn page(scenario: &str, verdict: Verdict, tunings: &[Tuning]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (verdict) ": " (scenario) " · lockstorm tune" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (scenario) ": " span class=(verdict) { (verdict) } }
                @for tuning in tunings { (section(tuning)) }
            }
        }
    };
    page.into_string()
}

fn section(tuning: &Tuning) -> Markup {
    html! {
        section {
            h2 { (tuning.name) }
            p.answer { (tuning.answer) }
            @for note in &tuning.notes { p { (note) } }
            @if let Some(flags) = advice::flags(tuning.set.as_slice()) { p { "To run it: " code { (flags) } } }
            @if !tuning.points.is_empty() {
                (chart(tuning))
                table {
                    tr { @for head in [&tuning.key, "gate", "trials", tuning.plot.figure, "why"] { th { (head) } } }
                    @for point in &tuning.points {
                        @let [verdict, trials, figure] = cells(point, &tuning.plot);
                        @let decisive = point.trials.iter().find(|trial| trial.verdict == point.verdict);
                        tr {
                            td { (tuning.range.text(point.value)) }
                            td class=(point.verdict) { (verdict.text) }
                            td { (trials.text) }
                            td { (figure.text) }
                            td { (decisive.and_then(|trial| trial.reason.as_deref()).unwrap_or_default()) }
                        }
                    }
                }
            }
        }
    }
}

fn chart(tuning: &Tuning) -> Markup {
    let (plot, range, top) = (&tuning.plot, &tuning.range, top(tuning));
    // Zero has no logarithm, so it stands a little to the left of the least value that is tried.
    let least = if range.low == 0.0 { range.floor() / 2.0 } else { range.low };
    let x = |value: f64| {
        (LEFT + (RIGHT - LEFT) * (value.max(least) / least).ln() / (range.high / least).ln())
            .round()
    };
    let y = |figure: f64| (BOTTOM - (BOTTOM - TOP) * figure.min(top) / top).round();
    let placed = |point: &Point| Some((x(point.value), y(point.figure?)));
    let course = tuning.points.iter().filter_map(placed).map(|(x, y)| format!("{x},{y} "));
    let mut labelled: Vec<f64> = Vec::new();
    for value in tuning.passes.into_iter().chain(tuning.points.iter().map(|point| point.value)) {
        if labelled.iter().all(|&other| (x(other) - x(value)).abs() >= LABEL_WIDTH) {
            labelled.push(value);
        }
    }
    html! {
        figure {
            svg viewBox={ "0 0 " (SIZE.0) " " (SIZE.1) } role="img" aria-label={ (plot.figure) " against " (tuning.key) } {
                @for figure in [0.0, top / 2.0, top] {
                    line.grid x1=(LEFT) x2=(RIGHT) y1=(y(figure)) y2=(y(figure)) {}
                    text x=(LEFT - 10.0) y=(y(figure) + 4.0) text-anchor="end" { (plot.show(figure)) }
                }
                @for value in labelled {
                    line.grid x1=(x(value)) x2=(x(value)) y1=(TOP) y2=(BOTTOM) {}
                    text x=(x(value)) y=(BOTTOM + 22.0) text-anchor="middle" { (range.text(value)) }
                }
                @if let Some(limit) = plot.limit {
                    line.limit x1=(LEFT) x2=(RIGHT) y1=(y(limit)) y2=(y(limit)) {}
                }
                polyline.course points=(String::from_iter(course)) {}
                @for point in &tuning.points {
                    @if let Some((x, y)) = placed(point) {
                        path class={ "mark " (point.verdict) } d={ "M" (x) " " (y) (mark(point.verdict)) } {
                            title { (range.text(point.value)) ": " (point.verdict) }
                        }
                    }
                }
            }
            figcaption {
                "The worst " code { (plot.figure) } " of each value's trials, against " code { (tuning.key) }
                " on a logarithmic scale. A circle passes, a cross fails, and a square is inconclusive. "
                @if let Some(meaning) = plot.meaning() { (meaning) " " }
                @if let Some(limit) = plot.limit { "The dashed line is the limit, " (plot.show(limit)) ". " }
                @if tuning.points.iter().any(|point| point.figure > Some(top)) { "Higher figures are drawn at the top." }
            }
        }
    }
}

/// The rest of a path that has moved to its centre.
fn mark(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0",
        Verdict::Inconclusive => "m-4 -4h8v8h-8z",
        Verdict::Fail => "m-4 -4l8 8m0 -8l-8 8",
    }
}
