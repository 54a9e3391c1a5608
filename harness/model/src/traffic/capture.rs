//! Reads saved traffic: the output of `redis-cli monitor`, plain or under gzip, a file for each server.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;

use super::line::{LINE_LIMIT_BYTES, Line, Outline};
use super::recogniser::Recogniser;
use crate::history::HistoryError;
use crate::time::Nanos;

const GZIP_FIRST_BYTE: u8 = 0x1f;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// How many lines of other text, such as a prompt or a warning, may stand above the traffic.
const TITLE_LIMIT_LINES: u64 = 20;

/// Whether a file that starts so is a capture. A pipe may have given little more than its `OK` so far.
pub fn is_capture(start: &[u8]) -> bool {
    let mut text = Vec::new();
    // It is only the start, so it may end in an error after all that is needed.
    let _ = decoded(start).and_then(|source| source.take(1 << 16).read_to_end(&mut text));
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text);
    let mut lines = text.split(|&byte| byte == b'\n').take(TITLE_LIMIT_LINES as usize + 1);
    let after_greeting =
        text.strip_prefix(b"OK").filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace));
    let is_stamp = |rest: &[u8]| rest.trim_ascii().iter().take(10).all(u8::is_ascii_digit);
    after_greeting.is_some_and(is_stamp) || lines.any(|line| Line::parse(line).is_some())
}

fn decoded<'a>(mut source: impl BufRead + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    Ok(if source.fill_buf()?.first() == Some(&GZIP_FIRST_BYTE) {
        Box::new(BufReader::new(MultiGzDecoder::new(source)))
    } else {
        Box::new(source)
    })
}

/// One server's traffic, with its next line read ahead so that several can be merged.
pub struct Capture {
    source: Box<dyn BufRead>,
    text: Vec<u8>,
    number: u64,
    next: Option<Outline>,
    /// `MONITOR` was started again before the next line.
    has_restarted: bool,
}

impl Capture {
    pub fn open(source: impl BufRead + 'static) -> Result<Self, HistoryError> {
        let source = decoded(source)?;
        let mut capture =
            Self { source, text: Vec::new(), number: 0, next: None, has_restarted: false };
        capture.advance()?;
        capture.has_restarted = false;
        Ok(capture)
    }

    /// That of the next line, unless the file has ended.
    pub fn stamp(&self) -> Option<Nanos> {
        self.next.map(|next| next.stamp)
    }

    /// Gives the recogniser the next line.
    pub fn feed(&mut self, server: usize, recogniser: &mut Recogniser) -> Result<(), HistoryError> {
        if self.has_restarted {
            recogniser.interrupt(server, "the capture was started again");
        }
        self.next.inspect(|next| recogniser.read(server, &next.line(&self.text)));
        if std::mem::take(&mut self.has_restarted) {
            recogniser.resume();
        }
        self.advance()
    }

    fn advance(&mut self) -> Result<(), HistoryError> {
        let has_begun = self.next.take().is_some();
        loop {
            self.text.clear();
            self.number += 1;
            let mut line = self.source.by_ref().take(LINE_LIMIT_BYTES as u64);
            let is_long = line.read_until(b'\n', &mut self.text)? == LINE_LIMIT_BYTES;
            let is_whole = self.text.ends_with(b"\n");
            if !is_whole && self.text.trim_ascii_end().contains(&b'\r') {
                let message =
                    "it has a carriage return with no line feed. End lines with LF or CRLF";
                return Err(HistoryError::Line { line: self.number, message: message.into() });
            } else if is_long && !is_whole {
                self.source.skip_until(b'\n')?;
            } else if !is_whole && !self.text.trim_ascii_end().ends_with(b"\"") {
                // The end, or a last line that was cut when the capture was stopped.
                return Ok(());
            }
            if self.text.starts_with(BYTE_ORDER_MARK) {
                self.text.drain(..BYTE_ORDER_MARK.len());
            }
            self.next = Line::parse(&self.text).map(|line| line.outline());
            if self.next.is_some() {
                return Ok(());
            }
            match self.text.trim_ascii() {
                b"" | b"^C" => {}
                b"OK" | b"+OK" => self.has_restarted = true,
                text if text.starts_with(b"Error: ") => self.has_restarted = true,
                _ if !has_begun && self.number <= TITLE_LIMIT_LINES => {}
                // The line is not quoted, since it may have a value in it.
                _ => {
                    let message = "it is not a line of MONITOR, such as 1700000000.123456 \
                        [0 10.0.0.7:51234] \"GET\" \"key\". Save the output of `redis-cli monitor` as it is";
                    return Err(HistoryError::Line { line: self.number, message: message.into() });
                }
            }
        }
    }
}
