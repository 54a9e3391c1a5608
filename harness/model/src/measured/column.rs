//! Finds the column of durations in a file, as a spreadsheet or an exporter saved it.

use std::mem;
use std::time::Duration;

use super::number::{DecimalMark, Hint, Number};
use super::summary::{self, Label};
use super::{Measured, psql};
use crate::delimited::{Header, TITLE_LIMIT_LINES, excerpt};
use crate::format::words;

/// A row that starts with one of these is no job, even where its value does not give it away.
const SUMMARIES: [&str; 6] = ["total", "totals", "grandtotal", "sum", "average", "mean"];

/// What exporters write for a value that they do not have.
const MISSING: [&str; 8] = ["", "na", "n/a", "nan", "null", "none", "inf", "infinity"];

/// What the scenario says of its file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout<'a> {
    pub column: Option<&'a str>,
    pub unit: Option<Duration>,
    pub decimal: Option<DecimalMark>,
}

/// What is wrong with a file, then a full stop and the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable(pub String);

impl Unreadable {
    fn at(line: u64, message: &str) -> Self {
        Self(format!("line {line}: {message}"))
    }
}

/// Where the durations are.
struct Column {
    header: Header,
    /// 0 in a file that has no header.
    header_line: u64,
    index: usize,
}

pub fn read(bytes: &[u8], layout: Layout<'_>) -> Result<Measured, Unreadable> {
    // A byte-order mark overrules UTF-8. Bytes that are neither matter only in the column itself.
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    if text.contains('\0') {
        return Err(Unreadable("it is not text. Export it as CSV, in UTF-8".into()));
    }
    let text = psql::undecorated(&text, has_duration);
    let lines = (1..).zip(text.lines().map(|line| line.trim_start_matches('\u{feff}')));
    let is_blank = |line: &str| Header::of(line).names.iter().all(String::is_empty);
    let top: Vec<_> =
        lines.filter(|(_, line)| !is_blank(line)).take(TITLE_LIMIT_LINES + 2).collect();
    let column = match layout.column {
        _ if top.is_empty() => Err(Unreadable("it is empty. Write one duration a row".into())),
        Some(name) => Column::named(name, &top),
        None => Column::only(&top, layout.decimal),
    }?;
    column.check_unit(layout.unit)?;

    // No cell can be read before all have been seen, since any of them may show the decimal mark.
    let (mut hints, mut cells, mut ends) = (Hints::default(), String::new(), Vec::new());
    let mut labels = Vec::new();
    column.cells(&text, |line, label, cell| {
        labels.push(label);
        hints.take(line, cell);
        cells.push_str(cell);
        ends.push((line, cells.len()));
    })?;
    let mark = layout.decimal.map_or_else(|| hints.decimal_mark(), Ok)?;
    let mut start = 0;
    let lengths = ends.iter().map(|&(line, end)| {
        let cell = &cells[mem::replace(&mut start, end)..end];
        Number::of(cell).duration(mark, layout.unit).map_err(|why| Unreadable::at(line, &why))
    });
    let lengths = lengths.collect::<Result<Vec<_>, _>>()?;
    if let Some((place, why)) = summary::find(&lengths, &labels) {
        let problem = format!(
            "{why}, so it looks like a summary of them. Remove it, or if it is a job, make it the \
             second row of values"
        );
        return Err(Unreadable::at(ends[place].0, &problem));
    }
    Measured::new(lengths.into_iter().map(|length| (length, 1)))
        .ok_or_else(|| Unreadable("its column has no values. Write one duration a row".into()))
}

impl Column {
    fn named(name: &str, top: &[(u64, &str)]) -> Result<Self, Unreadable> {
        let headers = top.iter().flat_map(|&(line, text)| {
            [(line, Header::of(text)), (line, Header::of_one_column(text))]
        });
        for (header_line, header) in headers {
            let places = |is_it: &dyn Fn(&str) -> bool| {
                Vec::from_iter((0..header.names.len()).filter(|&index| is_it(&header.names[index])))
            };
            let exact = places(&|one| one == name);
            let loose = places(&|one| words::fold(one) == words::fold(name));
            match (if exact.is_empty() { loose } else { exact })[..] {
                [] => {}
                [index] => return Ok(Self { header, header_line, index }),
                _ => {
                    let problem = format!("several columns are named `{name}`. Rename all but one");
                    return Err(Unreadable::at(header_line, &problem));
                }
            }
        }
        let fix = match above_values(top) {
            Some((_, text)) => format!("Its columns are: {}", listed(&Header::of(text))),
            None => "Give it a header, or leave `column` out if it has only one".into(),
        };
        Err(Unreadable(format!("it has no column `{name}`. {fix}")))
    }

    fn only(top: &[(u64, &str)], decimal: Option<DecimalMark>) -> Result<Self, Unreadable> {
        let Some((header_line, text)) = above_values(top) else {
            return Self::headless(top, decimal);
        };
        let header = Header::of(text);
        let named = (0..header.names.len()).filter(|&index| !header.names[index].is_empty());
        match Vec::from_iter(named)[..] {
            [index] => Ok(Self { header, header_line, index }),
            _ => Err(Unreadable(format!(
                "it has several columns. Say which has the durations with `column`: {}",
                listed(&header)
            ))),
        }
    }

    fn headless(top: &[(u64, &str)], decimal: Option<DecimalMark>) -> Result<Self, Unreadable> {
        let (line, first) = top[0];
        let is_cut = |&(_, text): &(u64, &str)| Header::of(text).names.len() > 1;
        let is_value = Header::of_one_column(first).names.iter().all(|one| is_duration(one));
        let fix = "Give it a header, and name the column with `column`";
        if !top.iter().all(is_cut) || (is_value && decimal.is_some()) {
            let header = Header { names: vec![String::new()], ..Header::of_one_column("") };
            Ok(Self { header, header_line: 0, index: 0 })
        } else if is_value {
            let problem = format!(
                "{:?} may be one number or two columns. {fix}, or set decimal = \",\"",
                excerpt(first)
            );
            Err(Unreadable::at(line, &problem))
        } else {
            Err(Unreadable(format!("it has several columns and no header. {fix}")))
        }
    }

    fn check_unit(&self, given: Option<Duration>) -> Result<(), Unreadable> {
        let name = &self.header.names[self.index];
        match crate::unit::in_name(name).zip(given) {
            Some(((named, word), given)) if named != given => Err(Unreadable(format!(
                "the column `{}` is in {word}, which contradicts `unit`. Set unit = \"{word}\", or \
                 rename the column if its name is wrong",
                excerpt(name)
            ))),
            _ => Ok(()),
        }
    }

    /// Gives `take` each cell that is not empty, with its line and its row's label.
    fn cells(&self, text: &str, mut take: impl FnMut(u64, Label, &str)) -> Result<(), Unreadable> {
        let above: usize =
            text.split_inclusive('\n').take(self.header_line as usize).map(str::len).sum();
        let row = |line, cells: &[&str]| match cells[self.index] {
            "" => Ok(()),
            _ if self.index > 0 && is_summary(cells[0]) => {
                Err(format!("the row {:?} looks like a summary of the jobs. Remove it", cells[0]))
            }
            cell => {
                take(line, if self.index > 0 { Label::of(cells[0]) } else { Label::None }, cell);
                Ok(())
            }
        };
        let rows = self.header.rows(&text.as_bytes()[above..], self.header_line, row);
        rows.map_err(|error| Unreadable(error.to_string()))
    }
}

/// The header: the last line before the first that has a duration in it.
fn above_values<'a>(top: &[(u64, &'a str)]) -> Option<(u64, &'a str)> {
    let above = top.iter().copied().take_while(|(_, text)| !has_duration(text));
    above.filter(|(_, text)| !is_bad_value(text)).last()
}

/// Taken for the header, such a line would be left out without a word.
fn is_bad_value(line: &str) -> bool {
    let is_number =
        |word: &str| word.trim_start_matches(['-', '~', '<', '>']).starts_with(char::is_numeric);
    let cell = line.trim().trim_matches('"');
    let is_spreadsheet_error = cell.starts_with('#') && cell.ends_with(['!', '?', 'A']);
    is_spreadsheet_error
        || MISSING.contains(&words::fold(cell).as_str())
        || (Header::of(line).names.len() == 1 && cell.split_whitespace().any(is_number))
}

fn is_summary(first_cell: &str) -> bool {
    // Most rows start with an id or a time, and need no folded copy.
    Label::of(first_cell) == Label::Word
        && SUMMARIES.contains(&words::fold(first_cell).trim_matches(':'))
}

fn has_duration(line: &str) -> bool {
    Header::of(line).names.iter().any(|cell| is_duration(cell))
}

fn is_duration(cell: &str) -> bool {
    Number::of(cell).is_duration()
}

fn listed(header: &Header) -> String {
    let names = header.names.iter().filter(|name| !name.is_empty());
    Vec::from_iter(names.map(|name| excerpt(name))).join(", ")
}

/// The first cell that gave each hint, with its line.
#[derive(Default)]
struct Hints(Vec<(Hint, u64, String)>);

impl Hints {
    fn take(&mut self, line: u64, cell: &str) {
        let hint = Number::of(cell).hint();
        if self.first(hint).is_none() {
            self.0.push((hint, line, excerpt(cell)));
        }
    }

    fn first(&self, hint: Hint) -> Option<(u64, &str)> {
        self.0.iter().find(|(one, ..)| *one == hint).map(|(_, line, cell)| (*line, cell.as_str()))
    }

    fn decimal_mark(&self) -> Result<DecimalMark, Unreadable> {
        use DecimalMark::{Comma, Point};
        match (self.first(Hint::Sure(Point)), self.first(Hint::Sure(Comma))) {
            (Some(_), None) => return Ok(Point),
            (None, Some(_)) => return Ok(Comma),
            (Some((line, one)), Some((other_line, other))) => {
                return Err(Unreadable(format!(
                    "{one:?} on line {line} and {other:?} on line {other_line} have different \
                     decimal marks. Write every value the same way"
                )));
            }
            (None, None) => {}
        }
        let either = |mark| Some((mark, self.first(Hint::Either(mark))?));
        let Some((mark, (line, cell))) = either(Comma).or_else(|| either(Point)) else {
            return Ok(Point);
        };
        let (own, other) = (mark.character(), mark.other().character());
        let (small, large) = (cell.replace(own, "."), cell.replace(own, ""));
        let problem = format!(
            "{cell:?} may have a decimal mark or a mark between thousands. Beside `file`, add \
             decimal = \"{own}\" if it has decimals, as in {small}, or decimal = \"{other}\" if it \
             means {large}"
        );
        Err(Unreadable::at(line, &problem))
    }
}
