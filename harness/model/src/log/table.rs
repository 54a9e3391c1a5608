//! Cuts CSV into cells, under the names in its header.

use std::io::{self, Read};

use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};

use super::record::{Cell, at_line, decode};
use crate::history::HistoryError;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

pub struct Header {
    names: Vec<String>,
    separator: u8,
}

impl Header {
    /// This line as a header, with the separator that gives it the most columns.
    pub fn of(line: &str) -> Self {
        let headers = SEPARATORS.map(|separator| Self { names: split(line, separator), separator });
        headers.into_iter().rev().max_by_key(|header| header.names.len()).expect("there are three")
    }

    /// Its names, with no values.
    pub fn columns(&self) -> Vec<Cell<'_>> {
        self.cells(std::iter::repeat(""))
    }

    /// Whether this line has the columns of a row and a number or a date in one, as no title does.
    pub fn fits(&self, line: &str) -> bool {
        let texts = split(line, self.separator);
        texts.len() == self.names.len()
            && texts.iter().filter(|text| !text.is_empty()).count() > 2
            && texts.iter().any(|text| text.starts_with(|first: char| first.is_ascii_digit()))
    }

    /// Reads the rows after the header, which was on line `header_line`.
    pub fn rows(
        &self,
        source: impl Read,
        header_line: u64,
        mut take: impl FnMut(u64, &[Cell<'_>]) -> Result<(), String>,
    ) -> Result<(), HistoryError> {
        let source = Watched { source: source.chain(&b"\n"[..]), has_ended: false };
        let (mut reader, mut row) = (reader(source, self.separator), ByteRecord::new());
        while reader.read_byte_record(&mut row).map_err(io::Error::from)? {
            // The row's own position is that of any blank lines before it.
            let breaks = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
            let line = header_line + reader.position().line() - breaks;
            if reader.get_ref().has_ended {
                return Err(at_line(line)("a quote opens and is never closed".into()));
            }
            let at_line = at_line(line - 1);
            let texts: Vec<&str> =
                row.iter().map(decode).collect::<Result<_, _>>().map_err(at_line)?;
            // Files that were joined have a header wherever one began.
            if texts.iter().all(|text| text.is_empty()) || texts == self.names {
                continue;
            }
            if texts.len() != self.names.len() {
                return Err(at_line(format!(
                    "the header has {} columns, and this row has {}. Write every column, and put a \
                     value that has the separator in quotes",
                    self.names.len(),
                    texts.len()
                )));
            }
            take(line - 1, &self.cells(texts)).map_err(at_line)?;
        }
        Ok(())
    }

    fn cells<'a>(&'a self, texts: impl IntoIterator<Item = &'a str>) -> Vec<Cell<'a>> {
        let cell = |(name, text): (&'a String, &'a str)| Cell {
            name: name.into(),
            text: text.into(),
            is_scalar: true,
        };
        self.names.iter().zip(texts).map(cell).collect()
    }
}

fn split(line: &str, separator: u8) -> Vec<String> {
    let row = reader(line.as_bytes(), separator).into_records().flatten().next();
    row.iter().flatten().map(|text| text.trim().into()).collect()
}

/// A row ends at the line feed, so that lines are counted right. A return before it is trimmed.
fn reader<R: Read>(source: R, separator: u8) -> Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator);
    builder.terminator(Terminator::Any(b'\n')).from_reader(source)
}

/// `csv` lets a quote that is never closed take in the rest of the file. Only such a row reads past
/// the last line feed.
struct Watched<R> {
    source: R,
    has_ended: bool,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|&count| self.has_ended = count == 0)
    }
}
