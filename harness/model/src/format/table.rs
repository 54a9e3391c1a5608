//! A table of the format, checked for keys that it does not have.

use super::error::{Mistake, Read};
use super::field::Field;
use super::key::Key;
use super::place::Place;
use super::tree::{Entry, Node, Value};
use super::words;

pub struct Table<'a> {
    path: String,
    /// None where the scenario leaves the whole table out.
    entries: &'a [Entry],
    place: &'a Place,
}

impl<'a> Table<'a> {
    /// `path` is empty for the top of a file or of a variant.
    pub fn open(path: &str, node: &'a Node, known: &[&[Key]]) -> Read<Self> {
        let names: Vec<_> = known.iter().copied().flatten().map(|key| key.name).collect();
        let Value::Table(entries) = &node.value else {
            let fix = format!("its keys are {}", names.join(", "));
            return Err(Field { path: path.to_owned(), node }.must_be("a table", fix));
        };
        let table = Self { path: path.to_owned(), entries, place: &node.place };
        match entries.iter().find(|entry| !names.contains(&entry.key.as_str())) {
            Some(entry) => Err(table.unknown(entry, &names)),
            None => Ok(table),
        }
    }

    pub fn of(field: &Field<'a>, known: &[Key]) -> Read<Self> {
        Self::open(&field.path, field.node, &[known])
    }

    /// The table under `key`, which is empty if it was left out.
    pub fn table(&self, key: &str, known: &[Key]) -> Read<Self> {
        match self.get(key) {
            Some(field) => Self::of(&field, known),
            None => Ok(Self { path: self.path_of(key), entries: &[], place: self.place }),
        }
    }

    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        let entry = self.entries.iter().find(|entry| entry.key == key)?;
        Some(Field { path: self.path_of(key), node: &entry.node })
    }

    pub fn place_of(&self, key: &str) -> Option<&'a Place> {
        self.get(key).map(|field| field.place())
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Field<'a>) -> Read<T>,
    ) -> Read<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    pub fn or<T>(
        &self,
        key: &str,
        default: T,
        read: impl FnOnce(&Field<'a>) -> Read<T>,
    ) -> Read<T> {
        Ok(self.optional(key, read)?.unwrap_or(default))
    }

    /// `example` is a value to suggest if the key is missing.
    pub fn required(&self, key: &str, example: &str) -> Read<Field<'a>> {
        self.get(key).ok_or_else(|| self.missing(key, example))
    }

    pub fn missing(&self, key: &str, example: &str) -> Box<Mistake> {
        let problem = format!("`{}` is missing", self.path_of(key));
        self.place.mistake(problem, format!("add it, such as {key} = \"{example}\""))
    }

    /// A mistake at the first of `keys` that is written, or else at the table itself.
    pub fn mistake(&self, keys: &[&str], problem: String, fix: impl Into<String>) -> Box<Mistake> {
        let mut places = keys.iter().filter_map(|key| self.place_of(key));
        places
            .next()
            .unwrap_or(self.place)
            .mistake(problem, fix)
            .against(places.next(), "with this")
    }

    fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    fn unknown(&self, entry: &Entry, names: &[&str]) -> Box<Mistake> {
        let key = &entry.key;
        let fix = if key.contains('.') {
            format!("outside [matrix], write a dotted key without quotes: {key} = ...")
        } else {
            words::suggestion(key, names)
        };
        let mut mistake =
            entry.key_place.mistake(format!("unknown key `{}`", self.path_of(key)), fix);
        mistake.unknown_key = Some(key.clone());
        mistake
    }
}
