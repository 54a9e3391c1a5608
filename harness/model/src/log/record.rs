//! Reads one line's fields, from either format, as a hold or as an event.

use std::borrow::Cow;
use std::cmp::Ordering;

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
    /// The latest name at each place of a line. Most lines have them in the order of the last.
    by_place: Vec<(String, Option<Meaning>)>,
}

impl<'a> Meanings<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, known: FxHashMap::default(), by_place: Vec::new() }
    }

    pub fn line<'b>(&mut self, cells: &'b [Cell<'b>]) -> Line<'b>
    where
        'a: 'b,
    {
        let mut meant = Vec::with_capacity(cells.len());
        for (place, cell) in cells.iter().enumerate() {
            if let Some(meaning) = self.meaning(place, &cell.name) {
                meant.push((meaning, cell));
            }
        }
        Line { layout: self.layout, cells, meant }
    }

    /// Places are asked for in their order.
    fn meaning(&mut self, place: usize, name: &str) -> Option<Meaning> {
        if let Some((latest, meaning)) = self.by_place.get(place)
            && latest == name
        {
            return *meaning;
        }
        let meaning =
            self.known.get(name).copied().unwrap_or_else(|| {
                *self.known.entry(name.into()).or_insert(self.layout.meaning(name))
            });
        if place == self.by_place.len() {
            self.by_place.push(Default::default());
        }
        let (latest, latest_meaning) = &mut self.by_place[place];
        name.clone_into(latest);
        *latest_meaning = meaning;
        meaning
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
    ) -> impl Iterator<Item = &(Meaning, &'a Cell<'a>)> {
        self.meant.iter().filter(move |(meaning, _)| meaning.field == field && meaning.part == part)
    }

    fn value(&self, field: Field, part: usize) -> Result<Option<&(Meaning, &'a Cell<'a>)>, String> {
        let mut filled = self.candidates(field, part).filter(|(_, cell)| !cell.text.is_empty());
        let Some(mut best) = filled.next() else { return Ok(None) };
        let mut is_disputed = false;
        for other in filled {
            match other.0.rank.cmp(&best.0.rank) {
                Ordering::Less => (best, is_disputed) = (other, false),
                Ordering::Equal => is_disputed |= other.1.text != best.1.text,
                Ordering::Greater => {}
            }
        }
        if is_disputed {
            return Err(format!("it has `{}` twice, with different values", excerpt(&best.1.name)));
        }
        Ok(Some(best))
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
