//! Attempts counted by their outcome, with their waits.

use super::Timings;
use crate::attempt::Outcome;
use crate::time::{Nanos, seconds};

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub acquired: u64,
    pub refused: u64,
    pub cancelled: u64,
    pub errors: u64,
    pub waits: Timings,
}

impl Tally {
    pub fn record(&mut self, outcome: Outcome, wait: Nanos) {
        *match outcome {
            Outcome::Acquired => &mut self.acquired,
            Outcome::Refused => &mut self.refused,
            Outcome::Cancelled => &mut self.cancelled,
            Outcome::Error => &mut self.errors,
        } += 1;
        self.waits.record(wait);
    }

    pub fn attempts(&self) -> u64 {
        self.acquired + self.refused + self.cancelled + self.errors
    }

    /// Acquisitions a second.
    pub fn throughput(&self, over: Nanos) -> f64 {
        if over == 0 { 0.0 } else { self.acquired as f64 / seconds(over) }
    }
}

/// Jain's index: 1 when all shares are equal, `1/n` when one client has everything.
pub fn fairness(shares: &[u64]) -> Option<f64> {
    let sum: f64 = shares.iter().map(|&share| share as f64).sum();
    let squares: f64 = shares.iter().map(|&share| (share as f64).powi(2)).sum();
    (sum > 0.0).then(|| sum * sum / (shares.len() as f64 * squares))
}
