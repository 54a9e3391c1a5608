//! The `[gate]` table: what a variant must show in order to pass.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::invariant::Invariant;

#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    /// Must be broken, or the gate fails.
    pub expect_violated: BTreeSet<Invariant>,
    /// May be broken.
    pub tolerate: BTreeSet<Invariant>,
    pub thresholds: Vec<Threshold>,
    /// How far past its wait a `try_lock` may return.
    pub wait_tolerance: Duration,
    /// It may pass without testing exclusion.
    pub speed_only: bool,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            expect_violated: BTreeSet::new(),
            tolerate: BTreeSet::new(),
            thresholds: Vec::new(),
            wait_tolerance: Duration::from_millis(250),
            speed_only: false,
        }
    }
}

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
