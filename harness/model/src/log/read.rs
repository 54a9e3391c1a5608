//! Reads one file of a log: JSON lines or CSV, plain or under gzip.

use std::io::{BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;

use super::layout::{Field, Layout};
use super::record::{Cell, Meanings, Record, at_line};
use super::{json, table};
use crate::delimited::{Header, TITLE_LIMIT_LINES, decode, excerpt};
use crate::history::HistoryError;

const LINE_LIMIT_BYTES: u64 = 1 << 20;
const EVENTS_SHOWN: usize = 10;
/// No text starts with it.
const GZIP_FIRST_BYTE: u8 = 0x1f;

/// The lines that were neither a hold nor an acquire or a release.
#[derive(Default)]
pub struct Skipped {
    pub lines: u64,
    /// The first few events of those that had a key and an owner.
    pub events: Vec<String>,
}

pub fn file(
    mut source: impl BufRead,
    layout: &Layout,
    skipped: &mut Skipped,
    mut take: impl FnMut(Record<'_>),
) -> Result<(), HistoryError> {
    let mut file = File {
        meanings: Meanings::new(layout),
        skipped,
        take: &mut take,
        has_records: false,
        has_events: false,
        events: Vec::new(),
        first_skipped: None,
        first_incomplete: None,
    };
    if source.fill_buf()?.first() == Some(&GZIP_FIRST_BYTE) {
        file.read(&mut BufReader::new(MultiGzDecoder::new(source)))?;
    } else {
        file.read(&mut source)?;
    }
    file.finish()
}

struct File<'a> {
    meanings: Meanings<'a>,
    skipped: &'a mut Skipped,
    take: &'a mut dyn FnMut(Record<'_>),
    has_records: bool,
    /// Whether any line has a field for its event.
    has_events: bool,
    /// The first few that were skipped.
    events: Vec<String>,
    /// With its fields' names.
    first_skipped: Option<(u64, String)>,
    /// The first line with a key and an owner that was skipped, with what it lacks to be a hold.
    first_incomplete: Option<(u64, String)>,
}

impl File<'_> {
    /// The first JSON object or header decides the format.
    fn read(&mut self, source: &mut dyn BufRead) -> Result<(), HistoryError> {
        let (mut bytes, mut title, mut is_json) = (Vec::new(), Vec::new(), false);
        let (skips_text, mut text_lines) = (self.meanings.layout.skips_unrelated, 0);
        for line in 1.. {
            bytes.clear();
            if Read::take(&mut *source, LINE_LIMIT_BYTES).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            let text = whole_line(&bytes).map_err(at_line(line))?;
            if text.starts_with('{') {
                is_json = true;
                if skips_text || title.is_empty() {
                    let cells = json::cells(text).map_err(at_line(line))?;
                    self.line(line, &cells).map_err(at_line(line))?;
                }
            } else if !text.is_empty() {
                text_lines += 1;
                if title.len() < TITLE_LIMIT_LINES {
                    let header = Header::of(text);
                    if !is_json && self.is_header(&header) {
                        return self.table(source, line, &header, &title);
                    }
                    title.push((line, text.to_owned()));
                }
            }
            if !skips_text && !title.is_empty() && (is_json || title.len() == TITLE_LIMIT_LINES) {
                break;
            }
        }
        self.skipped.lines += text_lines;
        match title.first().filter(|_| !skips_text) {
            Some((line, text)) => Err(at_line(*line)(self.refuse_text(text, is_json))),
            None => Ok(()),
        }
    }

    fn is_header(&mut self, header: &Header) -> bool {
        let columns = table::columns(header);
        let line = self.meanings.line(&columns);
        line.has(Field::Key) && line.has(Field::Owner)
    }

    fn table(
        &mut self,
        source: &mut dyn BufRead,
        header_line: u64,
        header: &Header,
        title: &[(u64, String)],
    ) -> Result<(), HistoryError> {
        if let Some((line, _)) = title.iter().find(|(_, text)| table::fits(header, text)) {
            let problem = format!("it is a row above the header, which is on line {header_line}");
            return Err(at_line(*line)(problem + ". Put the header first"));
        }
        table::rows(header, source, header_line, |line, cells| self.line(line, cells))
    }

    fn line(&mut self, number: u64, cells: &[Cell<'_>]) -> Result<(), String> {
        let line = self.meanings.line(cells);
        self.has_events |= line.has(Field::Event);
        if let Some(record) = line.record()? {
            self.has_records = true;
            (self.take)(record);
            return Ok(());
        }
        self.first_skipped.get_or_insert_with(|| (number, line.field_names()));
        if line.has(Field::Key) && line.has(Field::Owner) {
            self.first_incomplete.get_or_insert_with(|| (number, line.lacks(Field::Enter, 0)));
            sample(&mut self.skipped.events, line.event()?);
        }
        sample(&mut self.events, line.event()?);
        self.skipped.lines += 1;
        Ok(())
    }

    /// A file in another layout must not be taken for one in which no lock was used.
    fn finish(self) -> Result<(), HistoryError> {
        let must_have_records = !self.meanings.layout.skips_unrelated;
        let (line, problem) = match (self.first_incomplete, self.first_skipped) {
            (Some((line, lacks)), _) if !self.has_events => {
                (line, format!("{lacks}. If each line is an event, give --field event=NAME"))
            }
            (_, Some((line, fields))) if must_have_records && !self.has_records => {
                let advice = if !self.events.is_empty() {
                    format!(
                        "Say which events they are with --event acquired=WORD and --event \
                         released=WORD. Among the events are: {}",
                        self.events.join(", ")
                    )
                } else {
                    format!(
                        "Name the fields with --field enter=NAME and --field exit=NAME, or with \
                         --field event=NAME. This line has: {fields}"
                    )
                };
                (
                    line,
                    format!(
                        "neither this line nor any other is a hold, an acquire or a release. {advice}. \
                     To skip a file in which no lock was used, give --skip-unrelated"
                    ),
                )
            }
            _ => return Ok(()),
        };
        Err(at_line(line)(problem))
    }

    fn refuse_text(&mut self, text: &str, is_json: bool) -> String {
        let header = Header::of(text);
        let columns = table::columns(&header);
        if text
            .strip_prefix('[')
            .is_some_and(|rest| rest.is_empty() || rest.trim().starts_with('{'))
        {
            "it starts a JSON array. Write one object a line, as `jq -c '.[]'` does".into()
        } else if is_json {
            format!(
                "it is not a JSON object. To skip such lines, give --skip-unrelated: {}",
                excerpt(text)
            )
        } else if columns.len() > 2 && !text.contains('{') {
            let line = self.meanings.line(&columns);
            let absent = if line.has(Field::Key) { Field::Owner } else { Field::Key };
            format!("if this is the header of a CSV file, {}", line.lacks(absent, 0))
        } else {
            format!(
                "it is neither a JSON object, such as {{\"key\": \"order:17\", \"owner\": \"pod-a/3\", \
                 \"enter_ns\": 1000, \"exit_ns\": 5000}}, nor a CSV header with such names: {}",
                excerpt(text)
            )
        }
    }
}

fn sample(events: &mut Vec<String>, event: Option<&str>) {
    let event = event.filter(|_| events.len() < EVENTS_SHOWN).map(excerpt);
    events.extend(event.filter(|event| !events.contains(event)));
}

fn whole_line(bytes: &[u8]) -> Result<&str, String> {
    if bytes.len() as u64 == LINE_LIMIT_BYTES {
        return Err("it is over 1 MiB. Write one hold or event a line".into());
    }
    let text = decode(bytes)?;
    if text.contains('\r') {
        return Err("it has a carriage return with no line feed. End lines with LF or CRLF".into());
    }
    Ok(text)
}
