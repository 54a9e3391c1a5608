//! Throughput and waits over time, from the start of the load to the last answer.

use hdrhistogram::Histogram;
use lockstorm_model::attempt::Outcome;
use lockstorm_model::time::Nanos;
use serde::Serialize;

use super::buckets::{Bucket, Buckets};

/// With fewer acquisitions than this to a step, a rate shows its rounding and not the run.
const ACQUIRED_PER_STEP: u64 = 8;
/// A slow run gets up to this many steps all the same, so that a fault still shows in it.
const SLOW_RUN_STEPS: u64 = 20;

pub struct Series(Buckets<Step>);

struct Step {
    acquired: u64,
    waits: Histogram<u64>,
    longest: Nanos,
}

#[derive(Serialize)]
pub struct SeriesData {
    step: f64,
    acquired: Vec<u64>,
    median: Vec<Option<Nanos>>,
    longest: Vec<Option<Nanos>>,
}

impl Default for Step {
    fn default() -> Self {
        Self {
            acquired: 0,
            waits: Histogram::new(2).expect("two figures are in range"),
            longest: 0,
        }
    }
}

impl Bucket for Step {
    fn absorb(&mut self, next: Self) {
        self.acquired += next.acquired;
        self.waits += next.waits;
        self.longest = self.longest.max(next.longest);
    }
}

impl Series {
    pub fn new(planned: Nanos) -> Self {
        Self(Buckets::new(planned))
    }

    /// For an app that drives itself, whose waits are not known.
    pub fn granted(&mut self, moment: Nanos) {
        self.0.at(moment).acquired += 1;
    }

    pub fn answered(&mut self, moment: Nanos, outcome: Outcome, wait: Nanos) {
        let step = self.0.at(moment);
        step.acquired += u64::from(outcome == Outcome::Acquired);
        step.longest = step.longest.max(wait);
        if step.waits.record(wait).is_err() {
            step.waits.saturating_record(wait);
        }
    }

    /// `length` is how long the load ran.
    pub fn finish(mut self, length: Nanos) -> SeriesData {
        self.0.at(length.saturating_sub(1));
        let acquired: u64 = self.0.all().iter().map(|step| step.acquired).sum();
        let most = (acquired / ACQUIRED_PER_STEP).max((acquired / 2).clamp(5, SLOW_RUN_STEPS));
        while self.0.all().len() as u64 > most {
            self.0.widen();
        }
        let steps = self.0.all();
        let waits = |pick: fn(&Step) -> Nanos| {
            steps.iter().map(|step| (!step.waits.is_empty()).then(|| pick(step))).collect()
        };
        SeriesData {
            step: self.0.width_ns(),
            acquired: steps.iter().map(|step| step.acquired).collect(),
            median: waits(|step| step.waits.value_at_quantile(0.5).min(step.longest)),
            longest: waits(|step| step.longest),
        }
    }
}
