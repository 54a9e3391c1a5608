//! What a run measured, as thresholds name it.

use serde::{Deserialize, Serialize};

use super::JobFigures;
use crate::scenario::{Figure, Quantile, Threshold, Timing};

/// A figure that has no samples is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub duration_s: f64,
    pub attempts: u64,
    pub acquired: u64,
    pub refused: u64,
    pub cancelled: u64,
    /// Acquires that failed, and `release_errors`.
    pub errors: u64,
    /// Releases that failed or reported a loss.
    pub release_errors: u64,
    /// Those of them that found the lock expired, or another's.
    #[serde(default)]
    pub leases_gone: u64,
    /// Clients that went without the lock, and got under a tenth of an even share of the grants.
    #[serde(default)]
    pub starved: u64,
    pub dropped: u64,
    pub contended: u64,
    pub renewals: u64,
    pub losses: u64,
    pub throughput: f64,
    pub refused_ratio: Option<f64>,
    pub error_ratio: Option<f64>,
    pub fairness: Option<f64>,
    pub wait_ms: Option<Quantiles>,
    pub hold_ms: Option<Quantiles>,
    pub handoff_ms: Option<Quantiles>,
    pub stuck_max_ms: Option<f64>,
    pub commands: Option<u64>,
    pub commands_per_acquire: Option<f64>,
    pub server_cpu_s: Option<f64>,
    pub duplicates: Option<u64>,
    pub keys_left: Option<u64>,
    pub channels_left: Option<u64>,
    /// Present for an app that takes jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jobs: Option<JobFigures>,
}

impl Figures {
    /// Nothing, if its figure has too few samples to tell.
    pub fn meets(&self, threshold: &Threshold) -> Option<bool> {
        let holds = |value| threshold.comparison.holds(value, threshold.limit);
        match threshold.figure {
            // All that is known of it is that it is no less than a lower percentile.
            Figure::Timing(timing, quantile) if self.has_too_few_samples(timing, quantile) => {
                let mut lower = [Quantile::P99, Quantile::P90, Quantile::P50].into_iter();
                let known = lower.find(|&lower| !self.has_too_few_samples(timing, lower))?;
                let least = self.timing(timing)?.get(known);
                Some(holds(least)).filter(|&is_met| is_met == holds(f64::INFINITY))
            }
            figure => self.get(figure).map(holds),
        }
    }

    pub fn misses_any(&self, thresholds: &[Threshold]) -> bool {
        thresholds.iter().any(|threshold| self.meets(threshold) == Some(false))
    }

    pub fn timing(&self, timing: Timing) -> Option<Quantiles> {
        match timing {
            Timing::Wait => self.wait_ms,
            Timing::Hold => self.hold_ms,
            Timing::Handoff => self.handoff_ms,
        }
    }

    pub fn has_too_few_samples(&self, timing: Timing, quantile: Quantile) -> bool {
        self.timing(timing).is_none_or(|samples| samples.count < quantile.samples_needed())
    }

    /// A threshold's figure, in milliseconds where it is a duration.
    pub fn get(&self, figure: Figure) -> Option<f64> {
        let count = |count: u64| count as f64;
        match figure {
            Figure::Acquired => Some(count(self.acquired)),
            Figure::Throughput => Some(self.throughput),
            Figure::RefusedRatio => self.refused_ratio,
            Figure::ErrorRatio => self.error_ratio,
            Figure::Dropped => Some(count(self.dropped)),
            Figure::Timing(timing, quantile) => Some(self.timing(timing)?.get(quantile)),
            Figure::StuckMax => self.stuck_max_ms,
            Figure::Fairness => self.fairness,
            Figure::CommandsPerAcquire => self.commands_per_acquire,
            Figure::Duplicates => self.duplicates.map(count),
            Figure::KeysLeft => self.keys_left.map(count),
            Figure::ChannelsLeft => self.channels_left.map(count),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quantiles {
    pub count: u64,
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

impl Quantiles {
    pub fn get(self, quantile: Quantile) -> f64 {
        match quantile {
            Quantile::P50 => self.p50,
            Quantile::P90 => self.p90,
            Quantile::P99 => self.p99,
            Quantile::P999 => self.p999,
            Quantile::Max => self.max,
        }
    }
}
