//! The words for units of time, alone or at the end of a name such as `took (s)`, `took_ms` or `tookMillis`.

use std::time::Duration;

/// A unit's length, and its word in a scenario or a flag.
pub type Named = (Duration, &'static str);

/// The first spelling of each is its own word.
const UNITS: [(Duration, &[&str]); 6] = [
    (Duration::from_nanos(1), &["ns", "nano", "nanos", "nanoseconds"]),
    (Duration::from_micros(1), &["us", "µs", "μs", "usec", "micros", "microseconds"]),
    (Duration::from_millis(1), &["ms", "msec", "msecs", "millis", "milliseconds"]),
    (Duration::from_secs(1), &["s", "sec", "secs", "seconds"]),
    (Duration::from_secs(60), &["m", "min", "mins", "minutes"]),
    (Duration::from_secs(3600), &["h", "hrs", "hours"]),
];

/// Outside brackets these may mean something else, as in `took_min` beside `took_max`.
const ONLY_IN_BRACKETS: [&str; 3] = ["m", "min", "h"];

pub fn named(word: &str) -> Option<Named> {
    let word = word.to_lowercase();
    let (length, words) = UNITS.iter().find(|(_, words)| words.contains(&word.as_str()))?;
    Some((*length, words[0]))
}

pub fn in_name(name: &str) -> Option<Named> {
    let bare = name.trim_end_matches([')', ']', '.', ' ', '_']);
    let word = bare.rsplit([' ', '_', '-', '.', ':', '/', '(', '[']).next()?;
    let capital =
        word.rfind(char::is_uppercase).filter(|&at| word[..at].ends_with(char::is_lowercase));
    let word = word[capital.unwrap_or(0)..].to_lowercase();
    named(&word)
        .filter(|_| name.ends_with([')', ']']) || !ONLY_IN_BRACKETS.contains(&word.as_str()))
}

#[cfg(test)]
mod tests {
    use super::in_name;

    #[test]
    fn a_name_has_a_unit_only_in_its_last_word() {
        let word = |name| in_name(name).map_or("", |(_, word)| word);
        let with = ["start_usec", "timeUnixNano", "startS", "TOOK_MS", "took (min)", "t [μs]"];
        assert_eq!(with.map(word), ["us", "ns", "s", "ms", "m", "us"]);
        assert_eq!(["ENDS", "k8s", "took_min", "ms_left", "items"].map(word), [""; 5]);
    }
}
