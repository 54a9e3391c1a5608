//! The forms of value that many keys have.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use toml::Value;

use super::duration::{self, format_duration, format_step};
use super::error::Read;
use super::field::Field;
use super::key::Shape;
use super::settings::{Setting, Settings, defaults};
use super::table::Table;
use super::words::Word;

pub const DURATION: Shape = Shape::Pattern("[0-9].*[a-zA-Z]", &["200ms", "1.5s"]);
pub const RANGE: Shape = Shape::Pattern(r"\.\.", &["10ms..50ms"]);
pub const RANGE_FIX: &str = "write a range as \"10ms..50ms\"";

pub fn text() -> Setting<String> {
    Setting::new(
        || Shape::Text,
        |field, _| Ok(field.text()?.into()),
        |text: &String| text.as_str().into(),
    )
}

pub fn flag() -> Setting<bool> {
    Setting::new(|| Shape::Flag, |field, _| field.flag(), |&flag| flag.into())
}

pub fn whole<T>(range: RangeInclusive<T>) -> Setting<T>
where
    T: TryFrom<i128> + TryInto<i64> + PartialOrd + Display + Copy + 'static,
{
    Setting::new(
        || Shape::Whole,
        move |field, _| field.whole(range.clone()),
        |&number| whole_value(number),
    )
}

/// TOML's integers stop at 63 bits, so a larger one goes in quotes.
pub fn whole_value(number: impl TryInto<i64> + ToString + Copy) -> Value {
    number.try_into().map_or_else(|_| Value::String(number.to_string()), Value::Integer)
}

pub fn number(range: RangeInclusive<f64>) -> Setting<f64> {
    Setting::new(
        || Shape::Number,
        move |field, _| field.number(range.clone()),
        |&number| number.into(),
    )
}

pub fn ratio() -> Setting<f64> {
    Setting::new(|| Shape::Ratio, |field, _| field.ratio(), |&ratio| ratio.into())
}

pub fn duration() -> Setting<Duration> {
    duration_from(Duration::ZERO)
}

pub fn duration_from(least: Duration) -> Setting<Duration> {
    let write = |&duration: &Duration| format_duration(duration).into();
    Setting::new(|| DURATION, move |field, _| field.duration_from(least), write).such_as("10ms")
}

/// Whole milliseconds, forwards or backwards.
pub fn step() -> Setting<i64> {
    let read = |field: &Field<'_>| {
        let step =
            duration::signed(field.duration_text()?).map_err(|bad| field.bad_duration(bad))?;
        if step.is_zero() || step.subsec_nanos() % 1_000_000 != 0 {
            let fix = "write a step such as \"+5s\" or \"-500ms\"";
            return Err(field.mistake("must be whole milliseconds, and not zero", fix));
        }
        Ok(step.as_millis() as i64)
    };
    Setting::new(|| Shape::Text, move |field, _| read(field), |&step| format_step(step).into())
        .such_as("+5s")
}

pub fn word<T: Word>() -> Setting<T> {
    let read = |field: &Field<'_>, _: &mut _| field.choice(&T::words(), T::VARIANTS);
    Setting::new(|| Shape::Word(T::words()), read, |word: &T| word.word().into())
        .such_as(T::VARIANTS[0].word())
}

/// A table that may be left out.
pub fn table<T: Settings + 'static>() -> Setting<T> {
    Setting::new(
        || Shape::Table(T::keys().to_vec()),
        |field, usage| T::read(&Table::of(field, T::keys())?, usage),
        |settings: &T| settings.write().into(),
    )
    .or(defaults())
}

/// The two ends of `"10ms..50ms"`, or nothing for a single duration.
pub fn range(field: &Field<'_>) -> Read<Option<(Duration, Duration)>> {
    let text = field.duration_text()?;
    let Some((low, high)) = text.split_once("..") else {
        if text.trim_start().trim_start_matches('-').contains(['-', '–']) {
            return Err(field.mistake(format!("cannot be {text:?}"), RANGE_FIX));
        }
        return Ok(None);
    };
    let ends = (field.duration_in(low)?, field.duration_in(high)?);
    if ends.0 > ends.1 {
        let fix = format!("write \"{}..{}\"", high.trim(), low.trim());
        return Err(field.mistake("is a backwards range", fix));
    }
    Ok(Some(ends))
}

pub fn format_range(low: Duration, high: Duration) -> String {
    format!("{}..{}", format_duration(low), format_duration(high))
}
