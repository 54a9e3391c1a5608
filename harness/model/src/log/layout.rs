//! What a log calls its fields and events, and how it writes its times.

use std::str::FromStr;

use strum::{IntoStaticStr, VariantArray};

use super::stamp::{Unit, UtcOffset};
use crate::format::Word;

/// What the user says of a log that is not in the default layout.
#[derive(Clone, Default)]
pub struct Layout {
    pub fields: Vec<Alias<Field>>,
    pub events: Vec<Alias<Action>>,
    /// Of every time that is a number, whatever its field's name says.
    pub unit: Option<Unit>,
    /// Of every date that has none.
    pub offset: Option<UtcOffset>,
    /// Whether text between JSON lines, and a file with no hold, are skipped and not refused.
    pub skips_unrelated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    Key,
    Owner,
    Token,
    Enter,
    Exit,
    Time,
    Event,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Acquired,
    Released,
}

/// `OURS=THEIRS`.
#[derive(Clone, Debug)]
pub struct Alias<T> {
    ours: T,
    theirs: String,
}

impl<T: Word + PartialEq> FromStr for Alias<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let alias = text.split_once('=').and_then(|(ours, theirs)| {
            let ours = *T::VARIANTS.iter().find(|case| case.word() == ours.trim())?;
            Some(Self { ours, theirs: theirs.trim().into() })
        });
        alias.ok_or_else(|| {
            format!("write one of {}, then `=` and what your log calls it", T::words().join(", "))
        })
    }
}

/// What one of a log's fields is read as.
#[derive(Clone, Copy)]
pub struct Meaning {
    pub field: Field,
    /// Its place among the log's fields that make up a key or an owner.
    pub part: usize,
    /// Of a line's fields with the same meaning, the lowest rank is read.
    pub rank: (usize, bool),
    /// The one that its name gives.
    pub unit: Option<Unit>,
}

impl Layout {
    /// A name that the user gave has only that meaning, even if it is one of ours.
    pub(super) fn meaning(&self, name: &str) -> Option<Meaning> {
        let (unit, folded) = (Unit::in_name(name), fold(name));
        let given = |&field: &Field| {
            let is_it = |theirs: &&str| !theirs.is_empty() && fold(theirs) == folded;
            let (index, theirs) = self.names(field).enumerate().find(|(_, name)| is_it(name))?;
            let (part, place) = if field.has_parts() { (index, 0) } else { (0, index) };
            Some(Meaning { field, part, rank: (place, theirs != name), unit })
        };
        let is_nested = name.contains('.');
        let usual = |&field: &Field| {
            let names =
                (!is_nested && self.names(field).count() == 0).then(|| field.usual_names())?;
            let place = names.iter().position(|usual| fold(usual) == folded)?;
            let unit = Unit::in_name(&names[place]);
            Some(Meaning { field, part: 0, rank: (place, names[place] != name), unit })
        };
        Field::VARIANTS.iter().find_map(given).or_else(|| Field::VARIANTS.iter().find_map(usual))
    }

    /// The names that the user gave for this field.
    pub(super) fn names(&self, field: Field) -> impl Iterator<Item = &str> {
        aliases(&self.fields, field)
    }

    pub(super) fn action(&self, word: &str) -> Option<Action> {
        let is_it = |theirs: &str| theirs.eq_ignore_ascii_case(word.trim());
        let found = Action::VARIANTS.iter().find(|&&action| {
            let mut given = aliases(&self.events, action).peekable();
            if given.peek().is_some() { given.any(is_it) } else { is_it(action.word()) }
        });
        found.copied()
    }
}

impl Field {
    /// Whether several names for it are joined. For any other field they are alternatives.
    fn has_parts(self) -> bool {
        matches!(self, Self::Key | Self::Owner)
    }

    /// The most exact first.
    fn usual_names(self) -> Vec<String> {
        let stems: &[&str] = match self {
            Self::Enter | Self::Exit => &[self.word()],
            Self::Time => &["time", "timestamp", "ts"],
            _ => return vec![self.word().into()],
        };
        let endings =
            Unit::words().into_iter().rev().map(|unit| format!("_{unit}")).chain([String::new()]);
        endings.flat_map(|end| stems.iter().map(move |stem| format!("{stem}{end}"))).collect()
    }
}

fn aliases<T: Word + PartialEq>(all: &[Alias<T>], ours: T) -> impl Iterator<Item = &str> {
    all.iter().filter(move |alias| alias.ours == ours).map(|alias| alias.theirs.as_str())
}

/// Makes `enter_ms`, `enterMs` and `Enter (ms)` the same.
fn fold(name: &str) -> String {
    name.chars().filter(|each| each.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
