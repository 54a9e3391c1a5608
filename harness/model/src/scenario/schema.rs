//! The scenario format as a JSON Schema, which gives editors completion and help.

use serde_json::{Map, Value, json};

use super::Driver;
use super::keys::{self, Key, Shape};
use crate::invariant::Invariant;

/// The schema has each value's usual spelling. The reader takes more, and checks more.
pub fn json_schema() -> String {
    let mut schema = table(&[keys::FILE, keys::SETTINGS]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("lockstorm scenario");
    format!("{schema:#}\n")
}

fn table(groups: &[&[Key]]) -> Value {
    let property = |key: &Key| {
        let mut schema = of_shape(key.shape);
        schema["description"] = json!(key.about);
        (key.name.to_owned(), schema)
    };
    let properties: Map<_, _> = groups.iter().copied().flatten().map(property).collect();
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn of_shape(shape: Shape) -> Value {
    match shape {
        Shape::Text => json!({"type": "string"}),
        Shape::Texts => list(of_shape(Shape::Text)),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Whole => json!({"type": "integer", "minimum": 0}),
        Shape::Number => json!({"type": "number", "minimum": 0}),
        Shape::Ratio => {
            json!({"type": ["number", "string"], "minimum": 0, "maximum": 1, "pattern": "%$"})
        }
        Shape::Duration => {
            json!({"type": "string", "pattern": "[0-9].*[a-zA-Z]", "examples": ["200ms", "1.5s"]})
        }
        Shape::Spread => json!({"anyOf": [
            of_shape(Shape::Duration),
            {"type": "string", "pattern": "\\.\\.", "examples": ["10ms..50ms"]},
            table(&[keys::SPREAD]),
        ]}),
        Shape::Choice(names) => json!({"type": "string", "enum": names}),
        Shape::Drivers => {
            let (name, own) = (of_shape(Shape::Choice(&Driver::NAMES)), table(&[keys::DRIVER]));
            json!({"anyOf": [name, own, list(json!({"anyOf": [name, own]}))]})
        }
        Shape::Target => json!({"anyOf": [
            of_shape(Shape::Choice(keys::TARGETS)),
            {"type": "string", "pattern": r"^(worker|node|primary\+worker):[0-9]+$"},
        ]}),
        Shape::Invariants => list(json!({"enum": Invariant::ALL.map(Invariant::name)})),
        Shape::Directives => json!({
            "type": "object",
            "additionalProperties": {"type": ["string", "number", "boolean"]},
        }),
        Shape::Options => json!({"type": "object"}),
        Shape::Table(keys) => table(&[keys]),
        Shape::Faults => {
            let fault = table(&[keys::FAULT]);
            // A variant may change one fault by its number instead of replacing the list.
            json!({
                "type": ["array", "object"],
                "items": fault,
                "patternProperties": {"^[0-9]+$": fault},
                "additionalProperties": false,
            })
        }
        Shape::Variants => {
            let mut variant = table(&[keys::VARIANT, keys::SETTINGS]);
            variant["required"] = json!(["name"]);
            list(variant)
        }
        Shape::Matrix => json!({
            "type": "object",
            "additionalProperties": {"type": ["array", "object"], "minItems": 1},
        }),
    }
}
