//! A log's CSV as cells with names.

use std::io::Read;

use super::record::Cell;
use crate::delimited::{Header, RowError};
use crate::history::HistoryError;

/// The header's names, with no values.
pub fn columns(header: &Header) -> Vec<Cell<'_>> {
    cells(header, std::iter::repeat(""))
}

/// Whether this line has the columns of a row and a number or a date in one, as no title does.
pub fn fits(header: &Header, line: &str) -> bool {
    let texts = header.split(line);
    texts.len() == header.names.len()
        && texts.iter().filter(|text| !text.is_empty()).count() > 2
        && texts.iter().any(|text| text.starts_with(|first: char| first.is_ascii_digit()))
}

/// Reads the rows after the header, which was on line `header_line`.
pub fn rows(
    header: &Header,
    source: impl Read,
    header_line: u64,
    mut take: impl FnMut(u64, &[Cell<'_>]) -> Result<(), String>,
) -> Result<(), HistoryError> {
    let row = |line, texts: &[&str]| take(line, &cells(header, texts.iter().copied()));
    header.rows(source, header_line, row).map_err(|error| match error {
        RowError::Io(error) => error.into(),
        RowError::Line { line, message } => HistoryError::Line { line, message },
    })
}

fn cells<'a>(header: &'a Header, texts: impl IntoIterator<Item = &'a str>) -> Vec<Cell<'a>> {
    let cell = |(name, text): (&'a String, &'a str)| Cell {
        name: name.into(),
        text: text.into(),
        is_scalar: true,
    };
    header.names.iter().zip(texts).map(cell).collect()
}
