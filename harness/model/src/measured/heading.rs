//! The unit that a column's name ends in, as in `took (s)`, `took_ms` or `tookMillis`.

use std::time::Duration;

/// The first spelling of each is the one that `unit` takes.
const UNITS: [(Duration, &[&str]); 6] = [
    (Duration::from_nanos(1), &["ns", "nanos", "nanoseconds"]),
    (Duration::from_micros(1), &["us", "µs", "μs", "usec", "micros", "microseconds"]),
    (Duration::from_millis(1), &["ms", "msec", "msecs", "millis", "milliseconds"]),
    (Duration::from_secs(1), &["s", "sec", "secs", "seconds"]),
    (Duration::from_secs(60), &["m", "min", "mins", "minutes"]),
    (Duration::from_secs(3600), &["h", "hrs", "hours"]),
];

/// Outside brackets these may mean something else, as in `took_min` beside `took_max`.
const ONLY_IN_BRACKETS: [&str; 3] = ["m", "min", "h"];

/// The unit, and its word in a scenario.
pub fn unit(name: &str) -> Option<(Duration, &'static str)> {
    let bare = name.trim_end_matches([')', ']', '.', ' ']);
    let word = bare.rsplit([' ', '_', '-', '.', '/', '(', '[']).next()?;
    let after_capital = word.rfind(char::is_uppercase).map(|place| &word[place..]);
    let hump = after_capital.filter(|hump| hump.len() > 1);
    [word].into_iter().chain(hump).map(str::to_lowercase).find_map(|word| {
        let is_clear = name.ends_with([')', ']']) || !ONLY_IN_BRACKETS.contains(&word.as_str());
        let (unit, words) = UNITS.iter().find(|(_, words)| words.contains(&word.as_str()))?;
        is_clear.then_some((*unit, words[0]))
    })
}
