//! Cuts CSV into cells, under the names in its header. Logs and measured durations both come in it.

use std::io::{self, Read};

use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// No text has it, so a row of one column keeps its decimal comma.
const NO_SEPARATOR: u8 = 0x1f;
const QUOTE_LIMIT_CHARACTERS: usize = 80;
/// How many lines of text may stand above a header.
pub const TITLE_LIMIT_LINES: usize = 20;

pub struct Header {
    pub names: Vec<String>,
    pub separator: u8,
}

#[derive(Debug, thiserror::Error)]
pub enum RowError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line}: {message}")]
    Line { line: u64, message: String },
}

impl Header {
    /// This line as a header, with the separator that gives it the most columns.
    pub fn of(line: &str) -> Self {
        let headers = SEPARATORS.map(|separator| Self { names: split(line, separator), separator });
        let widest = headers.into_iter().rev().max_by_key(|header| header.names.len());
        widest.filter(|header| header.names.len() > 1).unwrap_or_else(|| Self::of_one_column(line))
    }

    pub fn of_one_column(line: &str) -> Self {
        Self { names: split(line, NO_SEPARATOR), separator: NO_SEPARATOR }
    }

    pub fn split(&self, line: &str) -> Vec<String> {
        split(line, self.separator)
    }

    /// Reads the rows after the header, which was on line `header_line`. Blank ones are left out.
    pub fn rows(
        &self,
        source: impl Read,
        header_line: u64,
        mut take: impl FnMut(u64, &[&str]) -> Result<(), String>,
    ) -> Result<(), RowError> {
        let source = Watched { source: source.chain(&b"\n"[..]), has_ended: false };
        let (mut reader, mut row) = (reader(source, self.separator), ByteRecord::new());
        while reader.read_byte_record(&mut row).map_err(io::Error::from)? {
            // The row's own position is that of any blank lines before it.
            let breaks = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
            let line = header_line + reader.position().line() - breaks;
            if reader.get_ref().has_ended {
                let message = "a quote opens and is never closed".into();
                return Err(RowError::Line { line, message });
            }
            let at_line = |message| RowError::Line { line: line - 1, message };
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
            take(line - 1, &texts).map_err(at_line)?;
        }
        Ok(())
    }
}

/// The start of a log's text, on one line, for a message.
pub fn excerpt(text: &str) -> String {
    let mut characters = text.chars().map(|each| if each.is_control() { ' ' } else { each });
    let start: String = characters.by_ref().take(QUOTE_LIMIT_CHARACTERS).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

pub fn decode(bytes: &[u8]) -> Result<&str, String> {
    let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8. Save the log as UTF-8")?;
    // Files that were joined have a byte-order mark wherever one began.
    Ok(text.trim_start_matches('\u{feff}').trim())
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
