//! The argument of `--lowest` and `--highest`: a key, and the values that it may take.

use std::str::FromStr;
use std::time::Duration;

use crate::scenario::{Override, Variant, format_duration, parse_duration};
use crate::time::{millis, nanos};

/// The search is over when the higher side of the edge is at most this many times the lower.
pub const PRECISION: f64 = 1.1;
/// No ratio reaches zero, so a range from there is searched down to this share of its top.
const FLOOR: f64 = 0.001;
const FORM: &str = "write KEY=LOW..HIGH, such as lock.ttl=100ms..30s or load.rate=1..1000";

/// Values are milliseconds for a duration, and otherwise in the unit that they were written in.
#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    pub key: String,
    pub low: f64,
    pub high: f64,
    unit: Unit,
    is_whole: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Unit {
    Duration,
    /// Such as `%` or `kB/s`. A plain number's is empty.
    Suffix(String),
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, ends) = text.split_once('=').ok_or(format!("there is no `=`: {FORM}"))?;
        let (low, high) = ends.split_once("..").ok_or(format!("there is no `..`: {FORM}"))?;
        let ((low, low_unit), (high, unit)) = (end(low)?, end(high)?);
        if low_unit != unit && low != 0.0 {
            return Err(format!("its ends have different units: {FORM}"));
        } else if low >= high {
            return Err(format!("its first end must be below its second: {FORM}"));
        }
        let range = Self { key: key.trim().into(), low, high, unit, is_whole: false };
        format!("{}={}", range.key, range.text(high)).parse::<Override>()?;
        Ok(range)
    }
}

fn end(text: &str) -> Result<(f64, Unit), String> {
    let text = text.trim();
    if let Ok(duration) = parse_duration(text) {
        return Ok((millis(nanos(duration)), Unit::Duration));
    }
    let digits =
        text.trim_end_matches(|last: char| last.is_ascii_alphabetic() || "%/".contains(last));
    let number = digits.trim().replace('_', "").parse().ok();
    let number = number.filter(|number: &f64| (0.0..1e15).contains(number));
    let problem = || format!("{text:?} is not a number or a duration of zero or more: {FORM}");
    Ok((number.ok_or_else(problem)?, Unit::Suffix(text[digits.len()..].into())))
}

impl Range {
    /// A value as a scenario has it.
    pub fn text(&self, value: f64) -> String {
        match &self.unit {
            Unit::Duration => format_duration(Duration::from_nanos((value * 1e6).round() as u64)),
            Unit::Suffix(suffix) => format!("{value}{suffix}"),
        }
    }

    pub fn setting(&self, value: f64) -> Override {
        format!("{}={}", self.key, self.text(value))
            .parse()
            .expect("its key was read with the range")
    }

    /// That of its values, if they have one.
    pub fn unit(&self) -> Option<&str> {
        match &self.unit {
            Unit::Duration => Some("ms"),
            Unit::Suffix(suffix) => Some(suffix.as_str()).filter(|suffix| !suffix.is_empty()),
        }
    }

    /// Learns from a variant that has the key whether it takes only whole numbers, or whole milliseconds.
    pub(super) fn fitted_to(&self, variant: &Variant) -> Self {
        let takes_fractions = match self.unit {
            Unit::Duration => variant.with(&[self.setting(self.low.floor() + 0.5)]).is_ok(),
            // A driver's option or a directive takes any number, and means a whole one.
            Unit::Suffix(_) => self.written_in(variant).is_some_and(|value| value.is_float()),
        };
        let is_whole = !takes_fractions && self.low.fract() == 0.0 && self.high.fract() == 0.0;
        Self { is_whole, ..self.clone() }
    }

    fn written_in(&self, variant: &Variant) -> Option<toml::Value> {
        let file = toml::Value::Table(variant.to_toml().parse().ok()?);
        let value =
            self.key.split('.').try_fold(&file, |value, part| match part.parse::<usize>() {
                Ok(index) => value.get(index),
                Err(_) => value.get(part.trim()),
            });
        value.cloned()
    }

    /// Where a logarithmic scale of it starts.
    pub fn floor(&self) -> f64 {
        match self.low {
            0.0 if self.is_whole => 1.0,
            0.0 => self.high * FLOOR,
            low => low,
        }
    }

    /// A round value near the middle of two others by ratio, unless they are close enough.
    pub(super) fn between(&self, one: f64, other: f64) -> Option<f64> {
        let (low, high) = (one.min(other), one.max(other));
        let from = low.max(self.floor());
        if high <= from * PRECISION {
            return None;
        }
        let middle = (from * high).sqrt();
        let rounded = |figures: usize| {
            let value: f64 = format!("{middle:.*e}", figures - 1).parse().unwrap_or(middle);
            if self.is_whole { value.round() } else { value }
        };
        let is_central = |value: &f64| (value / middle).ln().abs() < (high / from).ln() / 8.0;
        let value = (1..3).map(rounded).find(is_central).unwrap_or_else(|| rounded(3));
        (low < value && value < high).then_some(value)
    }

    /// Its ends, then the values that halve it and its parts, `halvings` times over.
    pub(super) fn scan(&self, halvings: usize) -> Vec<f64> {
        let mut values = vec![self.low, self.high];
        for _ in 0..halvings {
            let mut sorted = values.clone();
            sorted.sort_by(f64::total_cmp);
            values.extend(sorted.windows(2).filter_map(|pair| self.between(pair[0], pair[1])));
        }
        values
    }
}
