//! One value, read as the type that its key calls for.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::duration::{self, BadDuration, format_duration};
use super::error::{Mistake, Read};
use super::place::Place;
use super::tree::{Node, Value};
use super::words;
use crate::limits;

pub struct Field<'a> {
    /// Such as `lock.ttl` or `fault.0.delay`.
    pub path: String,
    pub node: &'a Node,
}

impl<'a> Field<'a> {
    pub fn place(&self) -> &'a Place {
        &self.node.place
    }

    pub fn mistake(&self, problem: impl Display, fix: impl Into<String>) -> Box<Mistake> {
        self.place().mistake(format!("`{}` {problem}", self.path), fix)
    }

    pub fn must_be(&self, expected: &str, fix: impl Into<String>) -> Box<Mistake> {
        let found = match self.node.value {
            Value::Text(_) => "a string",
            Value::Integer(_) | Value::Float(_) => "a number",
            Value::Flag(_) => "a boolean",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        self.mistake(format!("must be {expected}, not {found}"), fix)
    }

    pub fn text(&self) -> Read<&'a str> {
        match &self.node.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.must_be("a string", "write one value, in quotes")),
        }
    }

    /// A string, or a number as it was written: version 5.10 is not 5.1.
    pub fn text_or_digits(&self) -> Read<&'a str> {
        match self.node.value {
            Value::Integer(_) | Value::Float(_) => Ok(self.place().written()),
            _ => self.text(),
        }
    }

    pub fn flag(&self) -> Read<bool> {
        match self.node.value {
            Value::Flag(flag) => Ok(flag),
            _ => Err(self.must_be("a boolean", "write true or false, without quotes")),
        }
    }

    pub fn whole<T>(&self, range: RangeInclusive<T>) -> Read<T>
    where
        T: TryFrom<i128> + PartialOrd + Display,
    {
        let fix = format!("write a whole number from {} to {}", range.start(), range.end());
        let number = match self.node.value {
            Value::Integer(number) => number,
            // 1e6 is a float to TOML. Beyond 2^53 a float is no longer the number that was written.
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 9e15 => number as i128,
            Value::Float(_) => return Err(self.mistake("must be a whole number", fix)),
            _ => return Err(self.must_be("a number", format!("{fix}, without quotes"))),
        };
        let number = T::try_from(number).ok().filter(|number| range.contains(number));
        number.ok_or_else(|| self.mistake("is out of range", fix))
    }

    pub fn number(&self, range: RangeInclusive<f64>) -> Read<f64> {
        let fix = format!("write a number from {} to {}", range.start(), range.end());
        let number = match self.node.value {
            Value::Integer(number) => number as f64,
            Value::Float(number) => number,
            _ => return Err(self.must_be("a number", format!("{fix}, without quotes or a unit"))),
        };
        if range.contains(&number) { Ok(number) } else { Err(self.mistake("is out of range", fix)) }
    }

    pub fn ratio(&self) -> Read<f64> {
        let ratio = match &self.node.value {
            Value::Text(text) => parse_ratio(text),
            _ => self.number(0.0..=1.0).ok(),
        };
        ratio.ok_or_else(|| {
            self.mistake("must be from 0 to 1", "write a share such as 0.05 or \"5%\"")
        })
    }

    /// The text of a duration. A bare number is let through, to be refused with its fix.
    pub fn duration_text(&self) -> Read<&'a str> {
        let fix = "write one such as \"200ms\" or \"1.5s\"";
        self.text_or_digits().map_err(|_| self.must_be("a duration", fix))
    }

    pub fn duration(&self) -> Read<Duration> {
        self.duration_in(self.duration_text()?)
    }

    /// Reads a duration that is a part of this value.
    pub fn duration_in(&self, part: &str) -> Read<Duration> {
        duration::unsigned(part).map_err(|bad| self.bad_duration(bad))
    }

    pub fn bad_duration(&self, bad: BadDuration) -> Box<Mistake> {
        self.place().mistake(format!("`{}`: {}", self.path, bad.problem), bad.fix)
    }

    pub fn duration_from(&self, least: Duration) -> Read<Duration> {
        let duration = self.duration()?;
        if duration < least {
            let fix = format!("write {} or more", format_duration(least));
            return Err(self.mistake("is too short", fix));
        }
        Ok(duration)
    }

    /// Which of `names` a part of this value is.
    pub fn position_in(&self, part: &str, names: &[&str]) -> Read<usize> {
        words::position(part, names).ok_or_else(|| {
            self.mistake(format!("cannot be {part:?}"), words::suggestion(part, names))
        })
    }

    /// The one of `values` whose name, at the same position of `names`, it is.
    pub fn choice<T: Copy>(&self, names: &[&str], values: &[T]) -> Read<T> {
        let fix = || format!("write one of {}; to try several, use [matrix]", names.join(", "));
        let word = self.text().map_err(|_| self.must_be("a string", fix()))?;
        Ok(values[self.position_in(word, names)?])
    }

    /// The entries of a list. Anything else stands for a list of one.
    pub fn items(&self) -> Read<Vec<Self>> {
        self.items_up_to(limits::ENTRIES)
    }

    pub fn items_up_to(&self, limit: usize) -> Read<Vec<Self>> {
        let Value::List(items) = &self.node.value else {
            return Ok(vec![Self { path: self.path.clone(), node: self.node }]);
        };
        if let Some(excess) = items.get(limit) {
            let problem = format!("`{}` has more than the limit of {limit} entries", self.path);
            return Err(excess.place.mistake(problem, "remove some"));
        }
        Ok(items.iter().enumerate().map(|(index, node)| self.child(index, node)).collect())
    }

    pub fn child(&self, key: impl Display, node: &'a Node) -> Self {
        Self { path: format!("{}.{key}", self.path), node }
    }
}

/// Reads `0.05` or `5%`.
pub fn parse_ratio(text: &str) -> Option<f64> {
    let ratio = match text.trim().strip_suffix('%') {
        // Moving the point is exact, where dividing by 100 would round twice.
        Some(percent) => format!("{}e-2", percent.trim()).parse(),
        None => text.trim().parse(),
    };
    ratio.ok().filter(|ratio| (0.0..=1.0).contains(ratio))
}
