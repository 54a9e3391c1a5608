//! What `tune` found: for the terminal, and as a page.

mod page;

use console::style;
use lockstorm_model::tune::{Plot, Point, Tuning};
pub use page::page;

use crate::advice;
use crate::rows::{self, Cell, Row};
use crate::terminal::{paragraph, plain, titled_table};

const BAR_CHARACTERS: usize = 30;

/// A variant's values with a bar for each, then its answer.
pub fn render(tuning: &Tuning) -> String {
    let mut text = format!("{}\n\n", style(plain(&tuning.name)).bold());
    if !tuning.points.is_empty() {
        let (plot, top) = (&tuning.plot, top(tuning));
        let row = |point: &Point| {
            let bar = point.figure.map(|figure| bar(figure, plot.limit, top)).unwrap_or_default();
            let bar = Cell { text: bar, tone: rows::verdict(point.verdict).tone };
            Row {
                label: tuning.range.text(point.value),
                cells: cells(point, plot).into_iter().chain([bar]).collect(),
            }
        };
        let limit = plot.limit.map(|limit| format!("| is the limit, {}", plot.show(limit)));
        let columns = ["gate", "trials", plot.figure, limit.as_deref().unwrap_or_default()];
        text += &titled_table(&plain(&tuning.key), columns, tuning.points.iter().map(row));
        text += "\n\n";
        text += &paragraph(&Vec::from_iter(plot.meaning().map(String::from)));
    }
    let flags = advice::flags(tuning.set.as_slice()).map(|flags| format!("To run it: {flags}"));
    let lines = [tuning.answer.clone()].into_iter().chain(tuning.notes.clone()).chain(flags);
    text + &paragraph(&Vec::from_iter(lines))
}

/// Its verdict, how many trials it had, and its figure.
fn cells(point: &Point, plot: &Plot) -> [Cell; 3] {
    let figure = point.figure.map_or("-".into(), |figure| plot.show(figure));
    [rows::verdict(point.verdict), Cell::plain(point.trials.len().to_string()), Cell::plain(figure)]
}

fn top(tuning: &Tuning) -> f64 {
    tuning.plot.top(tuning.points.iter().filter_map(|point| point.figure))
}

fn bar(figure: f64, limit: Option<f64>, top: f64) -> String {
    let length = |figure: f64| (figure.min(top) / top * BAR_CHARACTERS as f64).round() as usize;
    let mut bar = vec!['█'; length(figure)];
    if let Some(place) = limit.map(length) {
        bar.resize(bar.len().max(place), ' ');
        bar.insert(place, '|');
    }
    bar.extend((figure > top).then_some('>'));
    bar.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::bar;

    #[test]
    fn a_bar_shows_its_limit_and_that_it_was_cut() {
        let shown = [4.0, 12.0, 99.0].map(|figure| bar(figure, Some(10.0), 30.0).replace('█', "#"));
        assert_eq!(shown, ["####      |", "##########|##", "##########|####################>"]);
    }
}
