//! Times and durations as histories count them and as people read them.

use std::time::Duration;

/// Nanoseconds: a length of time, or a moment counted from the start of a history.
pub type Nanos = u64;

pub fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

pub fn millis(nanos: Nanos) -> f64 {
    nanos as f64 / 1e6
}

pub fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / 1e9
}

/// To two figures, and to whole milliseconds.
pub fn round_up(duration: Duration) -> Duration {
    let millis = nanos(duration).div_ceil(1_000_000);
    let step = 10_u64.pow(millis.max(1).ilog10().saturating_sub(1));
    Duration::from_millis(millis.next_multiple_of(step))
}

/// A length of time to three figures, in the unit that suits it.
pub fn show_millis(millis: f64) -> String {
    let (value, unit) = match millis {
        0.0 => return "0".into(),
        ..0.000_999_5 => return format!("{:.0} ns", millis * 1e6),
        ..0.999_5 => (millis * 1e3, "µs"),
        ..999.5 => (millis, "ms"),
        _ => (millis / 1e3, "s"),
    };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

pub fn show(length: Nanos) -> String {
    show_millis(millis(length))
}

/// A stamp as a date, so that it can be looked up in an application's log.
pub fn show_date(started_unix_ms: i64, at: Nanos) -> String {
    let unix_ms = started_unix_ms.saturating_add_unsigned(at / 1_000_000);
    jiff::Timestamp::from_millisecond(unix_ms)
        .map_or_else(|_| show(at), |date| format!("{date:.3}"))
}

/// The part of a run that its figures cover: after the warm-up, until attempts stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub from: Nanos,
    pub until: Nanos,
}

impl Window {
    /// The window of a run whose load has not started.
    pub const PENDING: Self = Self { from: Nanos::MAX, until: Nanos::MAX };

    pub fn length(self) -> Nanos {
        self.until.saturating_sub(self.from)
    }

    /// How much of the stretch from `from` to `until` lies inside.
    pub fn overlap(self, from: Nanos, until: Nanos) -> Nanos {
        until.min(self.until).saturating_sub(from.max(self.from))
    }
}

#[cfg(test)]
mod tests {
    use super::show;

    #[test]
    fn lengths_keep_three_figures_across_a_change_of_unit() {
        let shown = [0, 17, 999_400, 999_600, 9_996_000, 20_450_000, 1_500_000_000].map(show);
        assert_eq!(shown, ["0", "17 ns", "999 µs", "1.00 ms", "10.0 ms", "20.4 ms", "1.50 s"]);
    }
}
