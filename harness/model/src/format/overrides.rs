//! The argument of `--set`.

use std::fmt;
use std::str::FromStr;

use toml::de::DeValue;

use super::error::Read;
use super::place::{Layer, Place};
use super::tree::{Node, PathPart, Value};

/// One setting from the command line, such as `lock.ttl=5s` or `fault.0.delay=5ms`.
///
/// The value is TOML, or else a string without its quotes.
#[derive(Clone, Debug)]
pub struct Override {
    /// The value, inside one table for each part of its key.
    pub(crate) tree: Node,
    /// How many parts its key has.
    depth: usize,
}

impl Override {
    /// Whether it gives the whole value at `path`, rather than a part of it or none.
    pub(crate) fn decides(&self, path: &[PathPart]) -> bool {
        let found = path.iter().try_fold(&self.tree, |node, step| match node.value {
            Value::Table(_) => node.get(&step.key),
            _ => Some(node),
        });
        found.is_some() && self.depth <= path.len()
    }
}

impl FromStr for Override {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        read(&Place::whole("--set", text.to_owned(), Layer::Override))
            .map_err(|mistake| format!("{}: {}", mistake.problem, mistake.fix))
    }
}

impl fmt::Display for Override {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.tree.place.origin.text)
    }
}

fn read(argument: &Place) -> Read<Override> {
    let text = argument.written();
    let Some((key, value)) = text.split_once('=') else {
        return Err(argument.mistake("there is no `=`", "write KEY=VALUE, such as lock.ttl=5s"));
    };
    let path = PathPart::extend(&[], key, &argument.part(0..key.len()))?;
    if matches!(path[0].key.as_str(), "variant" | "matrix") {
        let fix = "set the key itself, such as lock.ttl=5s, and pick a variant with --variant";
        return Err(argument.mistake(format!("`{}` cannot be set", path[0].key), fix));
    }
    let start = text.len() - value.trim_start().len();
    let value = value.trim();
    let place = argument.part(start..start + value.len());
    let node = match DeValue::parse(value) {
        Ok(toml) => Node::from_toml(&toml, &place, path.len())?,
        Err(error) if value.starts_with(['[', '{', '"', '\'']) => {
            let fix = "quote strings inside it, and the whole for the shell: \
                       --set 'gate.tolerate=[\"no_leak\"]'";
            return Err(place.mistake(format!("invalid TOML: {}", error.message()), fix));
        }
        Err(_) => Node::text(value, place)?,
    };
    Ok(Override { tree: node.nested(&path), depth: path.len() })
}
