//! The argument of `--set`.

use std::fmt;
use std::str::FromStr;

use toml::de::DeValue;

use super::error::Read;
use super::tree::{Layer, Node, Place, Step};

/// One setting from the command line, such as `lock.ttl=5s` or `fault.0.delay=5ms`.
///
/// The value is TOML, or else a string without its quotes.
#[derive(Clone, Debug)]
pub struct Override {
    /// The value, inside one table for each part of its key.
    pub(super) tree: Node,
}

impl FromStr for Override {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let tree = tree(&Place::whole("--set", text.to_owned(), Layer::Override));
        let tree = tree.map_err(|mistake| format!("{}: {}", mistake.problem, mistake.fix))?;
        Ok(Self { tree })
    }
}

impl fmt::Display for Override {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.tree.place.origin.text)
    }
}

fn tree(argument: &Place) -> Read<Node> {
    let text = argument.written();
    let Some((key, value)) = text.split_once('=') else {
        return Err(argument.mistake("there is no `=`", "write KEY=VALUE, such as lock.ttl=5s"));
    };
    let path = Step::extend(&[], key, &argument.part(0..key.len()))?;
    if matches!(path[0].key.as_str(), "variant" | "matrix") {
        let fix = "set the key itself, such as lock.ttl=5s, and pick a variant with --variant";
        return Err(argument.mistake(format!("`{}` cannot be set", path[0].key), fix));
    }
    let start = text.len() - value.trim_start().len();
    let value = value.trim();
    let place = argument.part(start..start + value.len());
    let node = match DeValue::parse(value) {
        Ok(toml) => Node::from_toml(&toml, &place)?,
        Err(error) if value.starts_with(['[', '{', '"', '\'']) => {
            let fix = "quote strings inside it, and the whole for the shell: \
                       --set 'gate.tolerate=[\"no_leak\"]'";
            return Err(place.mistake(format!("invalid TOML: {}", error.message()), fix));
        }
        Err(_) => Node::text(value, place)?,
    };
    Ok(node.nested(&path))
}
