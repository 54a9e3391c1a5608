//! How long a fault lasts: always the same, or drawn anew for each turn.

use std::fmt;
use std::time::Duration;

use rand::{Rng, RngExt};

use crate::format::{Field, Read, Setting, Shape, form, format_duration};

const SHORTEST: Duration = Duration::from_micros(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Length {
    pub shortest: Duration,
    pub longest: Duration,
}

impl Length {
    pub fn draw(self, random: &mut impl Rng) -> Duration {
        random.random_range(self.shortest..=self.longest)
    }
}

impl From<Duration> for Length {
    fn from(length: Duration) -> Self {
        Self { shortest: length, longest: length }
    }
}

impl fmt::Display for Length {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match self.shortest == self.longest {
            true => format_duration(self.longest),
            false => form::format_range(self.shortest, self.longest),
        })
    }
}

pub fn setting() -> Setting<Length> {
    let shape = || Shape::AnyOf(vec![form::DURATION, form::RANGE]);
    Setting::new(shape, |field, _| read(field), |length| length.to_string().into())
}

fn read(field: &Field<'_>) -> Read<Length> {
    match form::range(field)? {
        None => field.duration_from(SHORTEST).map(Length::from),
        Some((shortest, longest)) if shortest >= SHORTEST => Ok(Length { shortest, longest }),
        Some(_) => Err(field.mistake("is too short", "start the range at 1us or more")),
    }
}
