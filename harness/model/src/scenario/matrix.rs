//! Reads `[matrix]` into axes, and names their values.

use super::variant::Variant;
use crate::format::tree::{Node, PathPart, Value};
use crate::format::{Field, Place, Read, Settings, words};
use crate::limits;

/// A value that takes more than this to describe is named by its position instead.
const LABEL_BYTES: usize = 40;

/// One key, and the values that it takes in turn.
pub struct Axis<'a> {
    pub path: Vec<PathPart>,
    pub values: &'a [Node],
    pub place: &'a Place,
}

/// One value of an axis.
pub struct Point {
    /// Such as `acquire=try_lock`.
    pub label: String,
    pub tree: Node,
    pub place: Place,
}

pub fn axes<'a>(matrix: &Field<'a>) -> Read<Vec<Axis<'a>>> {
    if !matches!(matrix.node.value, Value::Table(_)) {
        return Err(matrix.must_be("a table", "write [matrix], with single brackets"));
    }
    let mut axes = Vec::new();
    collect(matrix.node, &[], &mut axes)?;
    Ok(axes)
}

/// A dotted key without quotes is nested tables to TOML, and means the same here.
fn collect<'a>(table: &'a Node, path: &[PathPart], axes: &mut Vec<Axis<'a>>) -> Read<()> {
    for entry in table.entries() {
        let path = PathPart::extend(path, &entry.key, &entry.key_place)?;
        let (name, place) = (dotted(&path), &entry.node.place);
        match &entry.node.value {
            Value::Table(_) => collect(&entry.node, &path, axes)?,
            Value::List(_) if axes.len() == limits::ENTRIES => {
                let problem = format!("the matrix has more than {} keys", limits::ENTRIES);
                return Err(place.mistake(problem, "remove some"));
            }
            Value::List(values) if !values.is_empty() => {
                if let Some(twin) = axes.iter().find(|axis| dotted(&axis.path) == name) {
                    let mistake =
                        place.mistake(format!("`{name}` is in the matrix twice"), "keep one");
                    return Err(mistake.against(Some(twin.place), "first here"));
                }
                axes.push(Axis { path, values, place });
            }
            _ => {
                let fix = "list one value or more, such as \"lock.ttl\" = [\"1s\", \"5s\"]";
                return Err(
                    place.mistake(format!("the matrix needs a list of values for `{name}`"), fix)
                );
            }
        }
    }
    Ok(())
}

pub fn dotted(path: &[PathPart]) -> String {
    path.iter().map(|step| step.key.as_str()).collect::<Vec<_>>().join(".")
}

impl Axis<'_> {
    /// Labels use the last part of the key, unless another of `all` ends in the same.
    pub fn points(&self, all: &[Axis<'_>]) -> Vec<Point> {
        let last = |axis: &Axis<'_>| dotted(&axis.path[axis.path.len() - 1..]);
        let is_shared = all.iter().filter(|other| last(other) == last(self)).count() > 1;
        let key = if is_shared { dotted(&self.path) } else { last(self) };
        let choices = self.choices();
        let point = |(index, value): (usize, &Node)| {
            let label = Some(describe(value, choices))
                .filter(|label| label.len() <= LABEL_BYTES && !label.contains(char::is_control))
                .unwrap_or_else(|| format!("#{}", index + 1));
            let tree = value.clone().nested(&self.path);
            Point { label: format!("{key}={label}"), tree, place: value.place.clone() }
        };
        self.values.iter().enumerate().map(point).collect()
    }

    /// The words that its key takes, so that their spelling does not change a variant's name.
    fn choices(&self) -> &'static [&'static str] {
        let (mut keys, mut words) = (Variant::keys(), &[][..]);
        for part in self.path.iter().filter(|part| part.key.parse::<usize>().is_err()) {
            let Some(key) = keys.iter().find(|key| key.name == part.key) else { return &[] };
            (keys, words) = (key.shape.keys(), key.shape.words());
        }
        words
    }
}

fn describe(node: &Node, choices: &[&str]) -> String {
    match &node.value {
        Value::Text(text) => {
            words::position(text, choices).map_or(text.trim(), |index| choices[index]).into()
        }
        Value::Integer(number) => number.to_string(),
        Value::Float(_) => node.place.written().to_owned(),
        Value::Flag(flag) => flag.to_string(),
        Value::List(items) if items.is_empty() => "none".into(),
        Value::List(items) => {
            items.iter().map(|item| describe(item, choices)).collect::<Vec<_>>().join("+")
        }
        Value::Table(entries) => {
            let entries = entries.iter();
            let entries =
                entries.map(|entry| format!("{}={}", entry.key, describe(&entry.node, &[])));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(" "))
        }
    }
}
