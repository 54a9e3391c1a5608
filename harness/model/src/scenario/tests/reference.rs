//! The manual, the schema and the starter stay in step with the reader.

use serde_json::Value;

use super::*;
use crate::scenario::{Figure, STARTER, json_schema};

const MANUAL: &str = include_str!("../../../../../docs/scenarios.md");

/// The manual's fenced blocks of one language.
pub fn blocks(language: &str) -> Vec<&'static str> {
    MANUAL
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language))
        .collect()
}

/// The dotted path and the schema of every key that a schema describes.
fn schema_keys(path: &str, schema: &Value) -> Vec<(String, Value)> {
    let mut found = Vec::new();
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        found.push((format!("{path}{name}"), inner.clone()));
        if name != "variant" {
            found.extend(schema_keys(&format!("{path}{name}."), inner));
        }
    }
    for choice in schema["anyOf"].as_array().into_iter().flatten() {
        found.extend(schema_keys(path, choice));
    }
    if let Some(numbered) = schema["patternProperties"].get("^[0-9]+$") {
        found.extend(schema_keys(&format!("{path}0."), numbered));
    }
    found
}

pub fn all_keys() -> Vec<(String, Value)> {
    schema_keys("", &serde_json::from_str(&json_schema()).unwrap())
}

/// Scenarios that, between them, give every key something to apply to.
fn settings_for_every_key() -> Vec<String> {
    let faults = [
        "kind = 'latency', delay = '1ms'",
        "kind = 'bandwidth', rate = '1kB/s'",
        "kind = 'drop_reply', op = 'renew'",
        "kind = 'error_reply', op = 'renew'",
        "kind = 'clock_jump', by = '1s'",
    ];
    let spreads = ["'exponential', mean = '1s'", "'lognormal', median = '1s', p99 = '1s'"];
    let spreads = spreads.map(|rest| format!("{{ distribution = {rest} }}"));
    let mut all = faults.map(|keys| format!("fault = [{{ {keys} }}]")).to_vec();
    all.extend(spreads.map(|spread| format!("load = {{ hold = {spread}, think = {spread} }}")));
    all.extend(["cluster", "quorum"].map(|name| format!("redis.topology = '{name}'")));
    all.push("app.command = ['service']".into());
    all.push("lock.driver.name = 'redisson'".into());
    all
}

#[test]
fn the_reader_reads_every_key_of_the_schema() {
    let (all, settings) = (all_keys(), settings_for_every_key());
    assert!(all.len() > 60, "{}", all.len());
    for (path, schema) in all {
        assert!(schema["description"].is_string(), "{path}");
        if path == "variant" || path == "matrix" {
            continue;
        }
        let wrong = format!("{path}=[[1]]");
        let objects = |text: &String| {
            parse(text, &[&wrong]).is_err_and(|error| {
                error.problem().starts_with(&format!("`{path}"))
                    && error.problem().contains("must be")
            })
        };
        assert!(settings.iter().any(objects), "nothing reads {path}");
    }
}

#[test]
fn the_reader_knows_no_key_that_the_schema_lacks() {
    let all = all_keys();
    let tables = [
        "redis.",
        "lock.",
        "lock.driver.",
        "app.",
        "load.",
        "load.hold.",
        "resource.",
        "fault.0.",
        "gate.",
    ];
    for table in tables {
        let error = parse("[[fault]]\nkind = 'reset'", &[&format!("{table}zzz=1")])
            .unwrap_err()
            .to_string();
        let mut known: Vec<_> =
            error.rsplit_once("the choices are ").unwrap().1.split(", ").collect();
        let described = all.iter().filter_map(|(path, _)| path.strip_prefix(table));
        let mut described: Vec<_> = described.filter(|name| !name.contains('.')).collect();
        known.sort_unstable();
        described.sort_unstable();
        assert_eq!(known, described, "{table}");
    }
}

#[test]
fn the_reader_knows_every_word_of_the_schema() {
    for (path, schema) in all_keys() {
        for word in schema["enum"].as_array().into_iter().flatten() {
            for text in settings_for_every_key() {
                let result = parse(&text, &[&format!("{path}={word}")]);
                assert!(
                    !result.is_err_and(|error| error.problem().contains("cannot be")),
                    "{path}={word}"
                );
            }
        }
    }
}

#[test]
fn the_manual_shows_a_real_error() {
    let shown = parse("[lock]\ntll = \"5s\"", &[]).unwrap_err().to_string();
    assert_eq!(blocks("text")[0].trim(), shown.replace("test.toml", "orders.toml"));
}

#[test]
fn the_manual_names_every_key_and_word() {
    let mut names = Vec::from_iter(Figure::all().map(Figure::name));
    let all = all_keys();
    for (path, schema) in &all {
        names.extend(path.rsplit('.').next());
        names.extend(schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str));
    }
    for name in names {
        let forms = [format!("`{name}`"), format!("[{name}]")];
        assert!(forms.iter().any(|form| MANUAL.contains(form)), "{name}");
    }
}

#[test]
fn the_starter_parses_with_and_without_its_matrix() {
    assert_eq!(variants(STARTER, &[]).len(), 2);
    let with_matrix = STARTER.replace("# [matrix]\n# ", "[matrix]\n");
    assert_eq!(variants(&with_matrix, &[]).len(), 6);
}
