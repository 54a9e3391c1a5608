//! A history on disk: JSON lines in a Zstandard stream, readable as far as it was flushed.

use std::io::{self, BufRead, BufReader, Read, Write};

use serde::Deserialize;

use super::{Event, FORMAT, Header, HistoryError, row};

const CHUNK_BYTES: usize = 1 << 17;
const LINE_LIMIT_BYTES: u64 = 1 << 26;
/// The fastest level that still entropy-codes the digits of the stamps.
const COMPRESSION_LEVEL: i32 = 1;

pub struct Writer<W: Write> {
    encoder: zstd::Encoder<'static, W>,
    chunk: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(sink: W, header: &Header) -> io::Result<Self> {
        let mut encoder = zstd::Encoder::new(sink, COMPRESSION_LEVEL)?;
        encoder.include_checksum(true)?;
        let mut writer = Self { encoder, chunk: serde_json::to_vec(header)? };
        writer.chunk.push(b'\n');
        writer.flush()?;
        Ok(writer)
    }

    pub fn write(&mut self, event: &Event) -> io::Result<()> {
        row::encode(event, &mut self.chunk)?;
        self.chunk.push(b'\n');
        if self.chunk.len() >= CHUNK_BYTES { self.compress() } else { Ok(()) }
    }

    /// Makes everything so far readable, even if the stream is never finished.
    pub fn flush(&mut self) -> io::Result<()> {
        self.compress()?;
        self.encoder.flush()
    }

    pub fn sink(&self) -> &W {
        self.encoder.get_ref()
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.compress()?;
        self.encoder.finish()
    }

    fn compress(&mut self) -> io::Result<()> {
        self.encoder.write_all(&self.chunk)?;
        self.chunk.clear();
        Ok(())
    }
}

/// Yields a history's events. One that was cut short just ends early, without `Note::Ended`.
pub struct Reader<R: Read> {
    lines: BufReader<zstd::Decoder<'static, BufReader<R>>>,
    line: Vec<u8>,
    line_number: u64,
}

impl<R: Read> Reader<R> {
    pub fn open(source: R) -> Result<(Header, Self), HistoryError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        let lines = BufReader::with_capacity(CHUNK_BYTES, zstd::Decoder::new(source)?);
        let mut reader = Self { lines, line: Vec::new(), line_number: 0 };
        if !reader.advance()? {
            return Err(HistoryError::Invalid("it ends before its header does".into()));
        }
        let Versioned { format } = serde_json::from_slice(&reader.line).map_err(|_| {
            HistoryError::Invalid(
                "it is not a run's history. For a compressed log of holds, use `zstdcat FILE | lockstorm check -`".into(),
            )
        })?;
        if format != FORMAT {
            return Err(HistoryError::Format(format));
        }
        Ok((reader.parse(|line| serde_json::from_slice(line))?, reader))
    }

    /// An error about the event that was read last.
    pub fn error(&self, message: impl ToString) -> HistoryError {
        HistoryError::Line { line: self.line_number, message: message.to_string() }
    }

    fn parse<T>(&self, parse: fn(&[u8]) -> serde_json::Result<T>) -> Result<T, HistoryError> {
        parse(&self.line).map_err(|error| self.error(error))
    }

    /// Reads the next line, and says whether there was a whole one.
    fn advance(&mut self) -> Result<bool, HistoryError> {
        self.line.clear();
        self.line_number += 1;
        match self.lines.by_ref().take(LINE_LIMIT_BYTES).read_until(b'\n', &mut self.line) {
            Ok(length) if length as u64 == LINE_LIMIT_BYTES => Err(self.error("it is too long")),
            Ok(_) => Ok(self.line.ends_with(b"\n")),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Event, HistoryError>;

    fn next(&mut self) -> Option<Self::Item> {
        // All but one line in thousands lie whole in the buffer, and need no copy.
        let buffered = self.lines.buffer();
        if let Some(length) = memchr::memchr(b'\n', buffered) {
            let event = row::decode(&buffered[..length]);
            self.lines.consume(length + 1);
            self.line_number += 1;
            return Some(event.map_err(|error| self.error(error)));
        }
        match self.advance() {
            Ok(true) => Some(self.parse(row::decode)),
            Ok(false) => None,
            Err(error) => Some(Err(error)),
        }
    }
}
