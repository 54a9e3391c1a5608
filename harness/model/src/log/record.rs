//! Reads one line's fields, from either format, as a hold or as an event.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::layout::{Action, Field, Layout, Meaning};
use super::stamp::{self, Notation, Stamp};
use crate::delimited::excerpt;
use crate::format::Word;
use crate::history::HistoryError;

/// A field as the log has it. A JSON `null` has an empty text, as an empty cell does.
pub struct Cell<'a> {
    pub name: Cow<'a, str>,
    pub text: Cow<'a, str>,
    /// False for a JSON object, array or boolean.
    pub is_scalar: bool,
}

pub struct Record<'a> {
    pub key: Cow<'a, str>,
    pub owner: Cow<'a, str>,
    pub token: Option<u64>,
    pub notation: Notation,
    pub kind: Kind,
}

pub enum Kind {
    Hold { enter: Stamp, exit: Option<Stamp> },
    Event { at: Stamp, action: Action },
}

/// Remembers what each name means, since every line repeats them.
pub struct Meanings<'a> {
    pub layout: &'a Layout,
    known: FxHashMap<String, Option<Meaning>>,
}

impl<'a> Meanings<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, known: FxHashMap::default() }
    }

    pub fn line<'b>(&mut self, cells: &'b [Cell<'b>]) -> Line<'b>
    where
        'a: 'b,
    {
        let meant = cells.iter().filter_map(|cell| {
            let known = self.known.get(&*cell.name).copied();
            let meaning = known.unwrap_or_else(|| {
                *self.known.entry(cell.name.to_string()).or_insert(self.layout.meaning(&cell.name))
            });
            Some((meaning?, cell))
        });
        let meant = meant.collect();
        Line { layout: self.layout, cells, meant }
    }
}

pub struct Line<'a> {
    layout: &'a Layout,
    cells: &'a [Cell<'a>],
    meant: Vec<(Meaning, &'a Cell<'a>)>,
}

impl<'a> Line<'a> {
    /// Nothing, if the line is about something else.
    pub fn record(&self) -> Result<Option<Record<'a>>, String> {
        let (kind, notation) = if let Some((enter, notation)) = self.time(Field::Enter)? {
            let exit = self.time(Field::Exit)?;
            if exit.is_some_and(|(exit, _)| exit < enter) {
                let [exit, enter] = [Field::Exit, Field::Enter].map(|field| self.quote(field));
                return Err(format!(
                    "{exit} is before {enter}. For a hold that never ended, leave its exit out"
                ));
            }
            (Kind::Hold { enter, exit: exit.map(|(exit, _)| exit) }, notation)
        } else if let Some(action) = self.event()?.and_then(|word| self.layout.action(word)) {
            let (at, notation) =
                self.time(Field::Time)?.ok_or_else(|| self.lacks(Field::Time, 0))?;
            (Kind::Event { at, action }, notation)
        } else if self.has(Field::Key) && self.value(Field::Exit, 0)?.is_some() {
            return Err(self.lacks(Field::Enter, 0));
        } else {
            return Ok(None);
        };
        let (key, owner) = (self.name(Field::Key)?, self.name(Field::Owner)?);
        Ok(Some(Record { key, owner, token: self.token()?, notation, kind }))
    }

    pub fn has(&self, field: Field) -> bool {
        self.meant.iter().any(|(meaning, _)| meaning.field == field)
    }

    pub fn event(&self) -> Result<Option<&'a str>, String> {
        Ok(self.value(Field::Event, 0)?.map(|(_, cell)| &*cell.text))
    }

    /// Says what the line has, and how to name the field among those.
    pub fn lacks(&self, field: Field, part: usize) -> String {
        if let Some((_, cell)) = self.candidates(field, part).next() {
            return format!("`{}` is empty", excerpt(&cell.name));
        }
        let (ours, fields) = (field.word(), self.field_names());
        let name = self.layout.names(field).nth(part).unwrap_or(ours);
        format!(
            "it has no field `{name}`. Name one of its fields with --field {ours}=NAME: {fields}"
        )
    }

    pub fn field_names(&self) -> String {
        let names = self.cells.iter().filter(|cell| cell.is_scalar).map(|cell| excerpt(&cell.name));
        names.take(30).collect::<Vec<_>>().join(", ")
    }

    fn candidates(
        &self,
        field: Field,
        part: usize,
    ) -> impl Iterator<Item = (Meaning, &'a Cell<'a>)> {
        let all = self.meant.iter().copied();
        all.filter(move |(meaning, _)| (meaning.field, meaning.part) == (field, part))
    }

    fn value(&self, field: Field, part: usize) -> Result<Option<(Meaning, &'a Cell<'a>)>, String> {
        let filled = || self.candidates(field, part).filter(|(_, cell)| !cell.text.is_empty());
        let Some((best, cell)) = filled().min_by_key(|(meaning, _)| meaning.rank) else {
            return Ok(None);
        };
        if filled().any(|(other, twin)| other.rank == best.rank && twin.text != cell.text) {
            return Err(format!("it has `{}` twice, with different values", excerpt(&cell.name)));
        }
        Ok(Some((best, cell)))
    }

    fn quote(&self, field: Field) -> String {
        let cell = self.value(field, 0).ok().flatten();
        cell.map(|(_, cell)| format!("`{}` ({})", excerpt(&cell.name), excerpt(&cell.text)))
            .unwrap_or_default()
    }

    fn name(&self, field: Field) -> Result<Cow<'a, str>, String> {
        let part = |part| match self.value(field, part)? {
            None => Err(self.lacks(field, part)),
            Some((_, cell)) if !cell.is_scalar => {
                Err(cell.refuse("and must be a name or a number"))
            }
            Some((_, cell)) => Ok(&*cell.text),
        };
        let mut name = Cow::Borrowed(part(0)?);
        for index in 1..self.layout.names(field).count() {
            name = format!("{name}/{}", part(index)?).into();
        }
        Ok(name)
    }

    fn time(&self, field: Field) -> Result<Option<(Stamp, Notation)>, String> {
        let Some((meaning, cell)) = self.value(field, 0)? else { return Ok(None) };
        let parsed =
            stamp::parse(cell.text.trim(), self.layout.unit.or(meaning.unit), self.layout.offset);
        parsed.map(Some).map_err(|problem| cell.refuse(problem))
    }

    fn token(&self) -> Result<Option<u64>, String> {
        let Some((_, cell)) = self.value(Field::Token, 0)? else { return Ok(None) };
        // A data frame writes 7.0 in a column that has an empty cell.
        let text = cell.text.trim();
        text.strip_suffix(".0").unwrap_or(text).parse().map(Some).map_err(|_| {
            cell.refuse(
                "and must be a whole number that fits in 64 bits, in plain digits. If it is no \
                 fencing token, leave it out with --field token=",
            )
        })
    }
}

impl Cell<'_> {
    fn refuse(&self, problem: &str) -> String {
        format!("`{}` is {}, {problem}", excerpt(&self.name), excerpt(&self.text))
    }
}

pub fn at_line(line: u64) -> impl Fn(String) -> HistoryError + Copy {
    move |message| HistoryError::Line { line, message }
}
