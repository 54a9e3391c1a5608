//! The keys around a variant's own, and the schema of a whole file.

use std::sync::LazyLock;

use serde_json::json;

use super::variant::Variant;
use crate::format::{Key, Settings, Shape, schema};

/// What only the top of a file has.
pub static FILE: LazyLock<[Key; 4]> = LazyLock::new(|| {
    let variants = Shape::List(Box::new(Shape::Table([&*VARIANT, Variant::keys()].concat())));
    let anything = || Box::new(Shape::AnyOf(Vec::new()));
    let axes =
        Shape::Map(Box::new(Shape::AnyOf(vec![Shape::List(anything()), Shape::Map(anything())])));
    [
        Key::new("name", Shape::Text, "The scenario's name. By default, the file's stem"),
        Key::new("description", Shape::Text, "The question that the scenario answers"),
        Key::new("variant", variants, "Named changes to the settings, each run in turn"),
        Key::new(
            "matrix",
            axes,
            "Lists of values by key. Every combination runs, for every variant",
        ),
    ]
});

/// What only a `[[variant]]` has.
pub static VARIANT: LazyLock<[Key; 1]> =
    LazyLock::new(|| [Key::new("name", Shape::Text, "The variant's name, unique in its file")]);

pub fn json_schema() -> String {
    let mut schema = schema::of(&Shape::Table([&*FILE, Variant::keys()].concat()));
    schema["properties"]["variant"]["items"]["required"] = json!(["name"]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("lockstorm scenario");
    format!("{schema:#}\n")
}

/// Where to move a key that the format has somewhere else.
pub fn home_of(name: &str) -> Option<String> {
    let has = |keys: &[Key]| keys.iter().any(|key| key.name == name);
    if has(&*FILE) || has(Variant::keys()) {
        return Some(format!("`{name}` belongs at the top of the file, before any [table]"));
    }
    let homes = Variant::keys().iter().filter(|table| has(table.shape.keys()));
    let homes: Vec<_> = homes
        .map(|table| match table.shape {
            Shape::Numbered(_) => format!("a [[{}]]", table.name),
            _ => format!("[{0}], as `{0}.{name}`", table.name),
        })
        .collect();
    (!homes.is_empty()).then(|| format!("`{name}` belongs in {}", homes.join(", or in ")))
}
