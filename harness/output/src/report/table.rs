//! A table that stays whole on a phone and on paper, and says what its terms mean.

use maud::{Markup, html};

use super::words::{self, SENTENCE_CHARACTERS, clip};
use crate::rows::Row;

/// More columns than this do not fit a sheet of paper.
const NARROW_COLUMNS: usize = 8;

/// Explains a label, if it is a term.
pub type Meaning<'a> = &'a dyn Fn(&str) -> Option<String>;
/// For users' names, which are no terms even if they look like one.
pub const NAMES: Meaning = &|_| None;

/// Each cell repeats its column's name, which the style shows when it stacks a row. A row's meaning is
/// beside it, and a column's below the table.
pub fn render(columns: &[&str], rows: &[Row], of_column: Meaning, of_row: Meaning) -> Markup {
    let terms: Vec<_> = columns.iter().filter_map(|name| Some((name, of_column(name)?))).collect();
    html! {
        .scroll tabindex="0" {
            table.figures.wide[columns.len() > NARROW_COLUMNS] {
                thead { tr { td {} @for column in columns { th scope="col" { (words::name(column)) } } } }
                tbody { @for row in rows { tr {
                    th scope="row" {
                        (words::name(&row.label))
                        @if let Some(meaning) = of_row(&row.label) { small { (words::reason(&meaning)) } }
                    }
                    @for (cell, column) in row.cells.iter().zip(columns) {
                        td class=[words::class(cell.tone)] data-label=(words::clip_name(column)) {
                            (clip(&cell.text, SENTENCE_CHARACTERS))
                        }
                    }
                } } }
            }
        }
        @if !terms.is_empty() {
            dl.terms { @for (term, meaning) in terms { div { dt { (term) } dd { (words::reason(&meaning)) } } } }
        }
    }
}
