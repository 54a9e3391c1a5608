//! What a few repetitions say about a mean, by Student's t.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// The share of intervals that hold the true value.
pub const CONFIDENCE: f64 = 0.95;

/// A mean and its confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub mean: f64,
    squared_error: f64,
    freedom: f64,
}

impl Estimate {
    /// One sample says nothing about the spread, so it gives none.
    pub fn of(samples: &[f64]) -> Option<Self> {
        let count = samples.len() as f64;
        (samples.len() > 1).then(|| Self {
            mean: samples.mean(),
            squared_error: samples.variance().max(0.0) / count,
            freedom: count - 1.0,
        })
    }

    /// The difference of two means whose spreads may differ, by Welch's method.
    pub fn minus(self, other: Self) -> Self {
        let squared_error = self.squared_error + other.squared_error;
        let part = |side: Self| (side.squared_error / squared_error).powi(2) / side.freedom;
        // With no spread at all the formula is 0/0, which `max` passes over.
        let freedom = (part(self) + part(other)).recip().max(self.freedom.min(other.freedom));
        Self { mean: self.mean - other.mean, squared_error, freedom }
    }

    pub fn interval(self) -> Interval {
        let reach = self.student().inverse_cdf(0.5 + CONFIDENCE / 2.0) * self.squared_error.sqrt();
        Interval { mean: self.mean, low: self.mean - reach, high: self.mean + reach }
    }

    /// The chance of a mean at least this far from zero, on its side, if the true one is zero.
    pub fn p_value(self) -> f64 {
        if self.mean == 0.0 {
            return 0.5;
        }
        self.student().sf(self.mean.abs() / self.squared_error.sqrt())
    }

    fn student(self) -> StudentsT {
        StudentsT::new(0.0, 1.0, self.freedom).expect("there is a degree of freedom")
    }
}
