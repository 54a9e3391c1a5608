//! Tests of the scenario format, through its public face.

mod apps;
mod layers;
mod mistakes;
mod reference;
mod robustness;
mod round_trip;
mod values;

use std::time::Duration;

use super::{Override, Scenario, ScenarioError, Source, Variant};

const DEFAULTS: &str = "# Nothing but the defaults";

fn parse(text: &str, overrides: &[&str]) -> Result<Scenario, ScenarioError> {
    let source =
        Source { label: "test.toml".into(), default_name: "test".into(), text: text.into() };
    let overrides: Vec<Override> = overrides.iter().map(|each| each.parse().unwrap()).collect();
    Scenario::parse(&source, &overrides)
}

#[track_caller]
fn variants(text: &str, overrides: &[&str]) -> Vec<Variant> {
    parse(text, overrides).unwrap_or_else(|error| panic!("{error}")).variants
}

#[track_caller]
fn only(text: &str) -> Variant {
    let [variant] = variants(text, &[]).try_into().expect("one variant");
    variant
}

#[track_caller]
fn assert_refused(text: &str, overrides: &[&str], expected: &[&str]) {
    let Err(error) = parse(text, overrides) else { panic!("accepted:\n{text}") };
    let shown = error.to_string();
    for part in expected {
        assert!(shown.contains(part), "{part:?} is not in:\n{shown}");
    }
}

fn milliseconds(count: u64) -> Duration {
    Duration::from_millis(count)
}
