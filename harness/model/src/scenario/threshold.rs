//! A limit on one of a run's figures.

use std::fmt;

use crate::format::{Field, Read, Setting, Shape, parse_ratio, words};

/// Longer signs come first, so that `<=` is not taken for `<`.
const SIGNS: [(&str, Comparison); 6] = [
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("≤", Comparison::AtMost),
    ("≥", Comparison::AtLeast),
    ("<", Comparison::Below),
    (">", Comparison::Above),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Threshold {
    pub figure: Figure,
    pub comparison: Comparison,
    /// In milliseconds where the figure is a duration.
    pub limit: f64,
    /// As the scenario has it, such as `wait_p99 < 50ms`.
    pub text: String,
}

impl Threshold {
    /// Whether it wants this figure to be high. Like `expect_violated`, that says a flaw is known.
    pub fn expects(&self, figure: Figure) -> bool {
        self.figure == figure && !self.comparison.holds(0.0, self.limit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Below,
    AtMost,
    Above,
    AtLeast,
}

impl Comparison {
    pub fn holds(self, value: f64, limit: f64) -> bool {
        match self {
            Self::Below => value < limit,
            Self::AtMost => value <= limit,
            Self::Above => value > limit,
            Self::AtLeast => value >= limit,
        }
    }
}

/// A number that a run measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    Acquired,
    Throughput,
    RefusedRatio,
    ErrorRatio,
    Dropped,
    Timing(Timing, Quantile),
    StuckMax,
    Fairness,
    CommandsPerAcquire,
    Duplicates,
    KeysLeft,
    ChannelsLeft,
}

impl Figure {
    /// Each with its name in thresholds and results.
    const NAMED: [(&str, Self); 26] = [
        ("acquired", Self::Acquired),
        ("throughput", Self::Throughput),
        ("refused_ratio", Self::RefusedRatio),
        ("error_ratio", Self::ErrorRatio),
        ("dropped", Self::Dropped),
        ("wait_p50", Self::Timing(Timing::Wait, Quantile::P50)),
        ("wait_p90", Self::Timing(Timing::Wait, Quantile::P90)),
        ("wait_p99", Self::Timing(Timing::Wait, Quantile::P99)),
        ("wait_p999", Self::Timing(Timing::Wait, Quantile::P999)),
        ("wait_max", Self::Timing(Timing::Wait, Quantile::Max)),
        ("hold_p50", Self::Timing(Timing::Hold, Quantile::P50)),
        ("hold_p90", Self::Timing(Timing::Hold, Quantile::P90)),
        ("hold_p99", Self::Timing(Timing::Hold, Quantile::P99)),
        ("hold_p999", Self::Timing(Timing::Hold, Quantile::P999)),
        ("hold_max", Self::Timing(Timing::Hold, Quantile::Max)),
        ("handoff_p50", Self::Timing(Timing::Handoff, Quantile::P50)),
        ("handoff_p90", Self::Timing(Timing::Handoff, Quantile::P90)),
        ("handoff_p99", Self::Timing(Timing::Handoff, Quantile::P99)),
        ("handoff_p999", Self::Timing(Timing::Handoff, Quantile::P999)),
        ("handoff_max", Self::Timing(Timing::Handoff, Quantile::Max)),
        ("stuck_max", Self::StuckMax),
        ("fairness", Self::Fairness),
        ("commands_per_acquire", Self::CommandsPerAcquire),
        ("duplicates", Self::Duplicates),
        ("keys_left", Self::KeysLeft),
        ("channels_left", Self::ChannelsLeft),
    ];

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::NAMED.into_iter().map(|(_, figure)| figure)
    }

    pub fn name(self) -> &'static str {
        let named = Self::NAMED.into_iter().find(|(_, figure)| *figure == self);
        named.expect("every figure is named").0
    }

    pub fn is_duration(self) -> bool {
        matches!(self, Self::Timing(..) | Self::StuckMax)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Wait,
    Hold,
    Handoff,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantile {
    P50,
    P90,
    P99,
    P999,
    Max,
}

impl Quantile {
    /// With fewer samples, none lies beyond it, and it is only the largest one.
    pub fn samples_needed(self) -> u64 {
        match self {
            Self::Max => 1,
            Self::P50 => 2,
            Self::P90 => 10,
            Self::P99 => 100,
            Self::P999 => 1_000,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

pub(super) fn setting() -> Setting<Threshold> {
    Setting::new(
        || Shape::Text,
        |field, _| threshold(field),
        |one: &Threshold| one.text.as_str().into(),
    )
}

fn threshold(field: &Field<'_>) -> Read<Threshold> {
    let fix = "write a figure, one of <, <=, > or >=, and a limit, such as \"wait_p99 < 50ms\"";
    let text = field.text().map_err(|_| field.must_be("a string", fix))?.trim();
    let parts =
        SIGNS.iter().find_map(|(sign, comparison)| Some((text.split_once(sign)?, *comparison)));
    let Some(((name, limit), comparison)) = parts.filter(|_| !text.contains(char::is_control))
    else {
        return Err(field.mistake("is not a threshold", fix));
    };
    let (name, names) = (name.trim(), Figure::NAMED.map(|(name, _)| name));
    let figure = words::position(&name.replace("99.9", "999"), &names).ok_or_else(|| {
        field.place().mistake(format!("unknown figure `{name}`"), words::suggestion(name, &names))
    })?;
    let figure = Figure::NAMED[figure].1;
    let limit = self::limit(field, figure, limit.trim())?;
    let is_impossible = match comparison {
        Comparison::Below => limit == 0.0,
        Comparison::Above => limit == 1.0 && is_ratio(figure),
        Comparison::AtMost | Comparison::AtLeast => false,
    };
    if is_impossible {
        let fix = "to allow the limit itself, write <= or >=";
        return Err(field.place().mistake(format!("`{text}` can never hold"), fix));
    }
    Ok(Threshold { figure, comparison, limit, text: text.to_owned() })
}

fn is_ratio(figure: Figure) -> bool {
    matches!(figure, Figure::RefusedRatio | Figure::ErrorRatio | Figure::Fairness)
}

fn limit(field: &Field<'_>, figure: Figure, text: &str) -> Read<f64> {
    if figure.is_duration() {
        return Ok(field.duration_in(text)?.as_nanos() as f64 / 1e6);
    }
    let (limit, fix) = if is_ratio(figure) {
        (parse_ratio(text), "write a share from 0 to 1, such as 0.05 or 5%")
    } else {
        let digits =
            text.strip_suffix("/s").filter(|_| figure == Figure::Throughput).unwrap_or(text);
        let number = digits.trim().replace('_', "").parse().ok();
        let number = number.filter(|number: &f64| number.is_finite() && *number >= 0.0);
        (number, "write a plain number of zero or more, such as 100")
    };
    limit.ok_or_else(|| {
        field.place().mistake(format!("{text:?} is not a limit for `{figure}`"), fix)
    })
}
