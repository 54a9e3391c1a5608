//! TOML values that remember where they were written.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::Read;
use super::place::{Layer, Place};
use crate::limits;

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub place: Place,
}

/// Lists and tables are shared, so that each variant copies only what it changes.
#[derive(Clone, Debug)]
pub enum Value {
    Text(Arc<str>),
    Integer(i128),
    Float(f64),
    Flag(bool),
    List(Arc<Vec<Node>>),
    Table(Arc<Vec<Entry>>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub key_place: Place,
    pub node: Node,
}

impl Node {
    pub fn parse_file(label: &str, text: String) -> Read<Self> {
        let file = Place::whole(label, text, Layer::Base);
        let table = DeTable::parse(file.written()).map_err(|error| {
            let place = file.part(error.span().unwrap_or(0..0));
            place.mistake(format!("invalid TOML: {}", error.message()), syntax_fix(&error, &place))
        })?;
        let value = Value::Table(Arc::new(entries(table.get_ref(), &file, 0)?));
        Ok(Self { value, place: file.part(0..0) })
    }

    /// Converts a value whose spans count from the start of `within`. The file is at depth 0.
    pub fn from_toml(toml: &Spanned<DeValue<'_>>, within: &Place, depth: usize) -> Read<Self> {
        let place = within.part(toml.span());
        if depth > limits::NESTING {
            let problem = format!("this is nested deeper than the limit of {}", limits::NESTING);
            return Err(place.mistake(problem, "flatten it"));
        }
        let bad_number = || {
            place.mistake(
                format!("{} is not a usable number", place.written()),
                "write a finite one of ordinary size",
            )
        };
        let value = match toml.get_ref() {
            DeValue::String(text) => return Self::text(text, place),
            DeValue::Integer(integer) => Value::Integer(
                i128::from_str_radix(integer.as_str(), integer.radix())
                    .map_err(|_| bad_number())?,
            ),
            DeValue::Float(float) => Value::Float(
                float
                    .as_str()
                    .parse()
                    .ok()
                    .filter(|x: &f64| x.is_finite())
                    .ok_or_else(bad_number)?,
            ),
            DeValue::Boolean(flag) => Value::Flag(*flag),
            DeValue::Datetime(_) => return Self::text(place.written(), place.clone()),
            DeValue::Array(items) => {
                let items = items.iter().map(|item| Self::from_toml(item, within, depth + 1));
                Value::List(Arc::new(items.collect::<Read<_>>()?))
            }
            DeValue::Table(table) => Value::Table(Arc::new(entries(table, within, depth)?)),
        };
        Ok(Self { value, place })
    }

    pub fn text(text: &str, place: Place) -> Read<Self> {
        if text.len() > limits::STRING_BYTES {
            let problem =
                format!("this is longer than the limit of {} bytes", limits::STRING_BYTES);
            return Err(place.mistake(problem, "shorten it"));
        }
        Ok(Self { value: Value::Text(text.into()), place })
    }

    /// None unless it is a table.
    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            Value::Table(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }

    /// This table without the entries that `unwanted` picks by their keys.
    pub fn without(&self, unwanted: impl Fn(&str) -> bool) -> Self {
        let kept = self.entries().iter().filter(|entry| !unwanted(&entry.key)).cloned();
        Self { value: Value::Table(Arc::new(kept.collect())), place: self.place.clone() }
    }

    /// Puts it inside one table for each step of `path`, the first outermost.
    pub fn nested(self, path: &[PathPart]) -> Self {
        path.iter().rev().fold(self, |node, step| {
            let entry = Entry { key: step.key.clone(), key_place: step.place.clone(), node };
            Self { value: Value::Table(Arc::new(vec![entry])), place: step.place.clone() }
        })
    }
}

/// One part of a dotted key.
#[derive(Clone, Debug)]
pub struct PathPart {
    pub key: String,
    pub place: Place,
}

impl PathPart {
    /// Appends the parts of `dotted` to `path`.
    pub fn extend(path: &[Self], dotted: &str, place: &Place) -> Read<Vec<Self>> {
        let step = |key: &str| Self { key: key.trim().to_owned(), place: place.clone() };
        let path: Vec<_> = path.iter().cloned().chain(dotted.split('.').map(step)).collect();
        if path.len() > limits::NESTING || path.iter().any(|step| step.key.is_empty()) {
            let fix = "write one such as lock.ttl or fault.0.delay";
            return Err(place.mistake(format!("`{dotted}` is not a key"), fix));
        }
        Ok(path)
    }
}

fn entries(table: &DeTable<'_>, within: &Place, depth: usize) -> Read<Vec<Entry>> {
    let mut entries = Vec::new();
    for (key, value) in table {
        let key_place = within.part(key.span());
        if entries.len() == limits::ENTRIES {
            let problem = format!("this table has more than {} keys", limits::ENTRIES);
            return Err(key_place.mistake(problem, "remove some"));
        }
        let layer = match key.get_ref().as_ref() {
            "variant" if depth == 0 => Layer::Variant,
            "matrix" if depth == 0 => Layer::Matrix,
            _ => within.layer,
        };
        let node = Node::from_toml(value, &Place { layer, ..within.clone() }, depth + 1)?;
        entries.push(Entry { key: key.get_ref().to_string(), key_place, node });
    }
    Ok(entries)
}

fn syntax_fix(error: &toml::de::Error, place: &Place) -> &'static str {
    let text = &place.origin.text;
    let line_start = text[..place.span.start].rfind('\n').map_or(0, |index| index + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    if line.contains(['“', '”', '‘', '’']) {
        "use straight quotes"
    } else if line.contains(|each: char| each.is_whitespace() && !each.is_ascii()) {
        "this line has a no-break space or the like: replace it with a plain one"
    } else if line.contains('\r') {
        "save the file with LF or CRLF line ends"
    } else if line.starts_with("```") {
        "remove the Markdown fence"
    } else if error.message().contains("duplicate") {
        "write each key and each [table] once; [[fault]] and [[variant]] take double brackets"
    } else {
        "write `key = value`, with words and durations in quotes, such as ttl = \"5s\""
    }
}
