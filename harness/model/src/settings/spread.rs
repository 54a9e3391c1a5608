//! A distribution of durations.

use std::time::Duration;

use strum::{IntoStaticStr, VariantArray};

use super::measurements::Measurements;
use crate::format::tree::Value;
use crate::format::{
    Field, Read, Setting, Settings, Shape, Table, Usage, form, format_duration, group, settings,
};
use crate::limits;
use crate::measured::Measured;

/// Percentiles of the standard normal distribution.
const NORMAL_P99: f64 = 2.326_347_874;
const NORMAL_P999: f64 = 3.090_232_306;

#[derive(Clone, Debug, PartialEq)]
pub enum Spread {
    Fixed(Duration),
    Uniform {
        low: Duration,
        high: Duration,
    },
    Exponential {
        mean: Duration,
    },
    /// Long-tailed. Draws above `max` are cut to it.
    LogNormal {
        median: Duration,
        p99: Duration,
        max: Option<Duration>,
    },
    /// Each measurement is as likely as any other.
    Measured(Measured),
}

settings! {
    #[derive(Default)]
    struct Keys {
        /// `exponential` takes `mean`. `lognormal` takes `median`, `p99` and `max`.
        distribution: Option<Distribution> = form::word().optional(),
        /// The mean of an exponential distribution.
        mean: Option<Duration> = form::duration_from(Duration::from_nanos(1)).optional(),
        /// The median of a lognormal distribution.
        median: Option<Duration> = form::duration_from(Duration::from_nanos(1)).optional(),
        /// The 99th percentile of a lognormal distribution.
        p99: Option<Duration> = form::duration_from(Duration::from_nanos(1)).optional(),
        /// Longer lognormal draws are cut to this.
        max: Option<Duration> = form::duration().optional(),
        measurements: Measurements = group(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
enum Distribution {
    Exponential,
    Lognormal,
}

impl Spread {
    /// The shortest and the longest that it can give.
    pub fn bounds(&self) -> (Duration, Duration) {
        match *self {
            Self::Fixed(length) => (length, length),
            Self::Uniform { low, high } => (low, high),
            Self::LogNormal { max, .. } => (Duration::ZERO, max.unwrap_or(Duration::MAX)),
            Self::Exponential { .. } => (Duration::ZERO, Duration::MAX),
            Self::Measured(ref measured) => measured.bounds(),
        }
    }

    /// The longest that it can give, or its p999 if it has no bound.
    pub fn nearly_longest(&self) -> Duration {
        let seconds = match *self {
            Self::Exponential { mean } => mean.as_secs_f64() * 1_000_f64.ln(),
            Self::LogNormal { median, p99, max: None } => {
                median.as_secs_f64() * (Self::sigma(median, p99) * NORMAL_P999).exp()
            }
            _ => return self.bounds().1,
        };
        Duration::from_secs_f64(seconds.min(limits::DURATION.as_secs_f64()))
    }

    /// The standard deviation of the logarithm of a lognormal distribution.
    pub(crate) fn sigma(median: Duration, p99: Duration) -> f64 {
        p99.div_duration_f64(median).ln() / NORMAL_P99
    }
}

pub(super) fn setting() -> Setting<Spread> {
    let shape =
        || Shape::AnyOf(vec![form::DURATION, form::RANGE, Shape::Table(Keys::keys().to_vec())]);
    Setting::new(shape, read, write)
}

fn read(field: &Field<'_>, usage: &mut Usage) -> Read<Spread> {
    match field.node.value {
        Value::Table(_) => distribution(&Table::of(field, Keys::keys())?, usage),
        Value::List(_) => Err(field.must_be("a duration, a range or a table", form::RANGE_FIX)),
        _ => match form::range(field)? {
            Some((low, high)) => Ok(Spread::Uniform { low, high }),
            None => field.duration().map(Spread::Fixed),
        },
    }
}

fn distribution(table: &Table<'_>, usage: &mut Usage) -> Read<Spread> {
    let Keys { distribution, mean, median, p99, max, measurements } = Keys::read(table, usage)?;
    if let Some(measured) = measurements.resolve(table, usage)? {
        let mut foreign = ["distribution", "mean", "median", "p99", "max"].into_iter();
        return match foreign.find_map(|key| table.get(key)) {
            Some(field) => Err(field.mistake("does not go with measured durations", "remove it")),
            None => Ok(Spread::Measured(measured)),
        };
    }
    let distribution = distribution.ok_or_else(|| table.missing("distribution", "lognormal"))?;
    let is_exponential = distribution == Distribution::Exponential;
    let foreign: &[&str] = if is_exponential { &["median", "p99", "max"] } else { &["mean"] };
    if let Some(field) = foreign.iter().find_map(|key| table.get(key)) {
        let fix = "exponential takes `mean`; lognormal takes `median`, `p99` and `max`";
        return Err(
            field.mistake(format!("is not a parameter of {}", <&str>::from(distribution)), fix)
        );
    }
    let required = |value: Option<Duration>, key| value.ok_or_else(|| table.missing(key, "10ms"));
    if is_exponential {
        return Ok(Spread::Exponential { mean: required(mean, "mean")? });
    }
    let (median, p99) = (required(median, "median")?, required(p99, "p99")?);
    for (key, value) in [("p99", Some(p99)), ("max", max)] {
        if value.is_some_and(|value| value < median) {
            let problem = format!("`{key}` is below the median");
            return Err(table.mistake(&[key, "median"], problem, format!("raise `{key}`")));
        }
    }
    Ok(Spread::LogNormal { median, p99, max })
}

fn write(spread: &Spread) -> toml::Value {
    let none = |distribution| Keys { distribution: Some(distribution), ..Keys::default() };
    let keys = match *spread {
        Spread::Fixed(duration) => return format_duration(duration).into(),
        Spread::Uniform { low, high } => return form::format_range(low, high).into(),
        Spread::Exponential { mean } => {
            Keys { mean: Some(mean), ..none(Distribution::Exponential) }
        }
        Spread::LogNormal { median, p99, max } => {
            Keys { median: Some(median), p99: Some(p99), max, ..none(Distribution::Lognormal) }
        }
        // Not its file, so that a saved run needs nothing beside it.
        Spread::Measured(ref measured) => {
            let durations = Some(measured.clone());
            Keys {
                measurements: Measurements { durations, ..Measurements::default() },
                ..Keys::default()
            }
        }
    };
    keys.write().into()
}
