//! Writes a finding as a short, commented scenario.

use toml::{Table, Value};

use super::Finding;
use crate::scenario::{Scenario, Source, Variant};

/// Said even at their defaults, since a reader wants them.
const ALWAYS_WRITTEN: [&str; 8] =
    ["driver", "expiry", "ttl", "workers", "hold", "target", "at", "duration"];

impl Finding {
    /// A file that `run` fails for this flaw.
    pub fn to_toml(&self) -> String {
        let mut comments = vec![format!("{}.", self.diagnosis.headline()), String::new()];
        comments.push(format!(
            "Found by `lockstorm explore`. It broke {} in {} of {} runs. In one of them:",
            self.criterion, self.reproduced, self.runs
        ));
        comments.extend(self.evidence.iter().map(|line| format!("  {line}")));
        let comments: String =
            comments.iter().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect();

        let mut file = Table::from_iter([("description".into(), self.diagnosis.headline().into())]);
        file.extend(without_defaults(&self.variant));
        let gate = format!("\n# Only {} fails the gate.\n[gate]\ntolerate", self.criterion);
        format!("{comments}\n{}", file.to_string().replace("\n[gate]\ntolerate", &gate))
    }
}

/// Drops each key that the file means the same without, so that the reader alone knows the defaults.
fn without_defaults(variant: &Variant) -> Table {
    let mut file = Value::Table(variant.to_toml().parse().expect("a variant is written as TOML"));
    let mut paths = Vec::new();
    list_paths(&file, &mut Vec::new(), &mut paths);
    for path in paths {
        let Some((key, parents)) = path.split_last() else { continue };
        let mut shorter = file.clone();
        let parent = parents.iter().try_fold(&mut shorter, |value, step| match value {
            Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
            table => table.get_mut(step),
        });
        let was_removed =
            parent.and_then(Value::as_table_mut).and_then(|table| table.remove(key)).is_some();
        if was_removed && !ALWAYS_WRITTEN.contains(&key.as_str()) && means(&shorter, variant) {
            file = shorter;
        }
    }
    file.try_into().expect("it is still a table")
}

/// Each after all that is inside it.
fn list_paths(value: &Value, path: &mut Vec<String>, paths: &mut Vec<Vec<String>>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Table(table) => table.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        _ => Vec::new(),
    };
    for (step, child) in children {
        path.push(step);
        list_paths(child, path, paths);
        path.pop();
    }
    paths.push(path.clone());
}

fn means(file: &Value, variant: &Variant) -> bool {
    let text = toml::to_string(file).unwrap_or_default();
    let source = Source { label: String::new(), default_name: "finding".into(), text };
    Scenario::parse(&source, &[])
        .is_ok_and(|scenario| scenario.variants == std::slice::from_ref(variant))
}
