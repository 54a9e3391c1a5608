//! A part of a run between the starts and ends of its faults.

use serde::{Deserialize, Serialize};

use super::figures::Quantiles;

/// Each attempt and each error of a run is in exactly one. The turns of a fault that repeats share theirs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Period {
    pub phase: Phase,
    /// The place in `faults` of the one whose start or end began it. None before the first.
    pub fault: Option<usize>,
    /// The other faults that were in force at some time in it.
    pub alongside: Vec<usize>,
    pub duration_s: f64,
    pub acquired: u64,
    pub refused: u64,
    /// Acquires that failed, and releases that failed or reported a loss.
    pub errors: u64,
    /// None if the period is too short to have a rate.
    pub throughput: Option<f64>,
    pub wait_ms: Option<Quantiles>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Before,
    During,
    After,
}
