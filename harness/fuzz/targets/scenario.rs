//! A scenario that is accepted means the same once it is saved, and a refusal says what to do.

use lockstorm_model::scenario::{Scenario, Source, format_duration, parse_duration};

/// The places that have a small language of their own, with `@` for the text.
const PLACES: [&str; 6] = [
    "gate.thresholds = [@]",
    "load.hold = @",
    "load.fail_ratio = @",
    "fault = [{ kind = 'bandwidth', rate = @ }]",
    "fault = [{ kind = 'clock_jump', by = @ }]",
    "fault = [{ kind = 'reset', target = @ }]",
];

pub fn check_file(input: &[u8]) -> Option<()> {
    let scenario = parse(str::from_utf8(input).ok()?)?;
    assert_eq!(parse(&scenario.to_toml()), Some(scenario));
    Some(())
}

/// Reaches thresholds, ranges, durations and the like without having to stay valid TOML.
pub fn check_values(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    if let Ok(duration) = parse_duration(text) {
        assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
    }
    let quoted = serde_json::to_string(text).unwrap();
    PLACES.map(|place| check_file(place.replace('@', &quoted).as_bytes())).into_iter().max()?
}

fn parse(text: &str) -> Option<Scenario> {
    let source = Source { label: "fuzz".into(), default_name: "fuzz".into(), text: text.into() };
    let explains = |error: String| assert!(error.contains("help: "), "{error}");
    Scenario::parse(&source, &[]).map_err(|error| explains(error.to_string())).ok()
}
