//! A shape as a JSON Schema, which gives editors completion and help.

use serde_json::{Map, Value, json};

use super::key::{Key, Shape};

/// It has each value's usual spelling. The reader takes more, and checks more.
pub fn of(shape: &Shape) -> Value {
    match shape {
        Shape::Text => json!({"type": "string"}),
        Shape::Pattern(pattern, examples) => {
            json!({"type": "string", "pattern": pattern, "examples": examples})
        }
        Shape::Word(words) => json!({"type": "string", "enum": words}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Whole => json!({"type": "integer", "minimum": 0}),
        Shape::Number => json!({"type": "number", "minimum": 0}),
        Shape::Ratio => {
            json!({"type": ["number", "string"], "minimum": 0, "maximum": 1, "pattern": "%$"})
        }
        Shape::List(item) => json!({"type": "array", "items": of(item)}),
        Shape::Numbered(item) => json!({
            "type": ["array", "object"],
            "items": of(item),
            "patternProperties": {"^[0-9]+$": of(item)},
            "additionalProperties": false,
        }),
        Shape::Table(keys) => {
            let properties: Map<_, _> = keys.iter().map(property).collect();
            json!({"type": "object", "properties": properties, "additionalProperties": false})
        }
        Shape::Map(value) => json!({"type": "object", "additionalProperties": of(value)}),
        Shape::AnyOf(choices) if choices.is_empty() => json!({}),
        Shape::AnyOf(choices) => json!({"anyOf": Vec::from_iter(choices.iter().map(of))}),
    }
}

fn property(Key { name, about, shape, default, .. }: &Key) -> (String, Value) {
    let default = default.as_ref().map(|default| format!(" Default: {default}."));
    let mut schema = of(shape);
    schema["description"] = json!(format!("{about}.{}", default.unwrap_or_default()));
    ((*name).into(), schema)
}
