//! Evaluates the queries of a shipped dashboard, with its variables filled in as Grafana does.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::prometheus::{Stack, now, number};
use super::shipped;

const RANGE_SECONDS: f64 = 600.0;
const SCRAPE_SECONDS: u32 = 1;

pub struct Dashboard(pub Value);

/// The choice in the variable `scenario`, or in a watch's `family`. The others are at "All".
pub struct Chosen<'a>(pub Option<&'a str>);

impl Dashboard {
    fn all() -> Vec<Self> {
        let paths = fs::read_dir(shipped("dashboards/grafana")).unwrap();
        let files = paths.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
        let read = |path| Self(serde_json::from_slice(&fs::read(path).unwrap()).unwrap());
        let all: Vec<Self> = files.map(read).collect();
        assert_eq!(all.len(), 4);
        all
    }

    pub fn of_runs() -> impl Iterator<Item = Self> {
        Self::all().into_iter().filter(|dashboard| dashboard.0["uid"] != "lockstorm-watch")
    }

    pub fn named(uid: &str) -> Self {
        Self::all().into_iter().find(|dashboard| dashboard.0["uid"] == uid).unwrap()
    }

    /// Rows are among them.
    pub fn panels(&self) -> &[Value] {
        list(&self.0["panels"])
    }

    pub fn panel(&self, title: &str) -> &Value {
        self.panels().iter().find(|panel| panel["title"] == title).unwrap()
    }

    /// Every panel, variable and annotation has something to show.
    pub fn assert_full(&self, stack: &Stack, chosen: &Chosen) {
        for panel in self.panels().iter().filter(|panel| panel["type"] != "row") {
            self.assert_panel_full(stack, panel, chosen);
        }
        for annotation in list(&self.0["annotations"]["list"]) {
            assert_finite(&annotation["name"], &self.evaluate(stack, annotation, chosen));
        }
        for variable in self.variables() {
            let query = self.fill_in(variable["query"].as_str().unwrap(), chosen);
            let arguments = query.strip_prefix("label_values(").unwrap().strip_suffix(')').unwrap();
            let (series, label) = arguments.rsplit_once(", ").unwrap();
            let values = stack.ask(&format!("label/{label}/values"), &[("match[]", series)]);
            assert!(!list(&values).is_empty(), "{query}");
        }
    }

    pub fn assert_panel_full(&self, stack: &Stack, panel: &Value, chosen: &Chosen) {
        let title = &panel["title"];
        assert!(panel["description"].is_string(), "{title}");
        assert!(panel["fieldConfig"]["defaults"]["unit"].is_string(), "{title}");
        assert!(!list(&panel["targets"]).is_empty(), "{title}");
        let mut columns = BTreeSet::new();
        for target in list(&panel["targets"]) {
            let all = self.evaluate(stack, target, chosen);
            assert_finite(&target["expr"], &all);
            let labels = all[0]["metric"].as_object().unwrap();
            columns.insert(labels.keys().cloned().collect::<Vec<_>>());
        }
        assert!(panel["type"] != "table" || columns.len() == 1, "{title} splits: {columns:?}");
    }

    /// The series of a panel's target, or of an annotation.
    pub fn evaluate(&self, stack: &Stack, target: &Value, chosen: &Chosen) -> Vec<Value> {
        let query = self.fill_in(target["expr"].as_str().unwrap(), chosen);
        if target["instant"] == true {
            return stack.query(&query);
        }
        let [start, end] = [now() - RANGE_SECONDS, now()].map(|time| time.ceil().to_string());
        let parameters = [("query", &*query), ("start", &start), ("end", &end), ("step", "1")];
        list(&stack.ask("query_range", &parameters)["result"]).into()
    }

    fn variables(&self) -> impl Iterator<Item = &Value> {
        list(&self.0["templating"]["list"]).iter().filter(|variable| variable["type"] == "query")
    }

    /// The panels of one dashboard agree on it.
    fn step_seconds(&self) -> u32 {
        let shortest = self.panels()[0]["interval"].as_str();
        shortest.map_or(SCRAPE_SECONDS, |text| text.trim_end_matches('s').parse().unwrap())
    }

    fn fill_in(&self, query: &str, Chosen(name): &Chosen) -> String {
        let step = self.step_seconds();
        let mut query = query
            .replace("$__range", &format!("{RANGE_SECONDS}s"))
            .replace(
                "$__rate_interval",
                &format!("{}s", (step + SCRAPE_SECONDS).max(4 * SCRAPE_SECONDS)),
            )
            .replace("$__interval", &format!("{step}s"));
        if let Some(name) = name.map(escaped) {
            query = query.replace("$scenario", &name).replace("$family", &name);
        }
        self.variables().fold(query, |query, variable| {
            let name = format!("${}", variable["name"].as_str().unwrap());
            query.replace(&name, variable["allValue"].as_str().unwrap())
        })
    }
}

/// As a regular expression that matches only itself, inside a double-quoted string.
fn escaped(name: &str) -> String {
    let spell = |character: char| match character {
        '\\' => r"\\\\".into(),
        '"' => r#"\\\""#.into(),
        _ if "$^*{}[]'+?.()|".contains(character) => format!(r"\\{character}"),
        _ => character.to_string(),
    };
    name.chars().map(spell).collect()
}

fn assert_finite(what: &Value, all: &[Value]) {
    assert!(!all.is_empty(), "no result for {what}");
    for series in all {
        let samples = series.get("values").map_or(std::slice::from_ref(&series["value"]), list);
        assert!(samples.iter().all(|sample| number(sample).is_finite()), "{what}: {series}");
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}
