//! Blocks of TOML, JSON and YAML.

use std::process::Command;

use lockstorm_drivers::protocol::{Order, Report};
use serde_json::{Deserializer, Value};

use super::{Reader, shell};
use crate::support::Finished;

pub fn scenario(reader: &Reader, text: &str) {
    // Beside the files that it may name, and hidden from a command that takes the whole folder.
    let path = reader.folder.join(".block.toml");
    std::fs::write(&path, text).unwrap();
    reader.sandbox.lockstorm(&["validate", path.to_str().unwrap()]).exits(0);
}

/// All of it must parse. A driver's message and an excerpt of a result must also be true to the code.
pub fn json(reader: &Reader, text: &str) {
    for value in Deserializer::from_str(text).into_iter::<Value>().map(Result::unwrap) {
        if value.get("type").is_some() {
            let line = value.to_string().into_bytes();
            assert!(Order::parse(&line).is_ok() || Report::parse(&line).is_ok(), "{value}");
        } else if let Some(name) = value["scenarios"][0]["name"].as_str() {
            let run = reader.sandbox.lockstorm(&["run", name, "--json"]);
            assert_has_fields(&run.exits(0).json(), &value);
        }
    }
}

fn assert_has_fields(real: &Value, shown: &Value) {
    for (name, inner) in shown.as_object().into_iter().flatten() {
        assert_has_fields(real.get(name).unwrap_or_else(|| panic!("no field {name}")), inner);
    }
    if let Some(first) = shown.get(0) {
        assert_has_fields(&real[0], first);
    }
}

/// A recipe for a CI system: its runs are made, and GitHub's is linted.
pub fn pipeline(reader: &Reader, text: &str) {
    if text.contains("\njobs:\n") {
        reader.sandbox.write("workflow.yml", text);
        let output = Command::new("actionlint").arg(reader.sandbox.path("workflow.yml")).output();
        Finished::from(output.expect("`make test-peers` installs actionlint")).exits(0);
    }
    let runs = text.lines().filter_map(|line| Some(&line[line.find("lockstorm run ")?..]));
    let runs: Vec<&str> = runs.collect();
    assert!(!runs.is_empty(), "nothing checks this block. Mark it, as CONTRIBUTING.md says.");
    shell::run(reader, &runs.join("\n"));
}
