//! Picks the figure that explains an edge, to be plotted against the value.

use serde::Serialize;

use super::trial::Trial;
use crate::scenario::{Figure, Quantile, Threshold, Timing};
use crate::time::show_millis;

/// A figure far beyond its limit would flatten all that happens near it.
const LIMITS_SHOWN: f64 = 3.0;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Plot {
    /// As a threshold names it, or `lease_used` or `violations`.
    pub figure: &'static str,
    pub scale: Scale,
    pub limit: Option<f64>,
    #[serde(skip)]
    source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    Milliseconds,
    Share,
    Number,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    /// With whether it must be high.
    Figure(Figure, bool),
    /// The share of a lease that the slowest holder used up.
    LeaseUsed,
    Violations,
}

impl Plot {
    /// `failure` is the trial that failed nearest to the edge.
    pub(super) fn explaining(
        failure: Option<&Trial>,
        thresholds: &[Threshold],
        bears_on_lease: bool,
    ) -> Self {
        let is_missed = |threshold: &&Threshold| {
            failure.is_some_and(|trial| trial.results[0].figures.meets(threshold) == Some(false))
        };
        let has_violations = failure.is_some_and(|trial| violations(trial) > 0);
        let of = |figure, scale, limit, source| Self { figure, scale, limit, source };
        match (thresholds.iter().find(is_missed), thresholds.first()) {
            (None, _) if bears_on_lease => {
                of("lease_used", Scale::Share, Some(1.0), Source::LeaseUsed)
            }
            (None, _) if has_violations => {
                of("violations", Scale::Number, None, Source::Violations)
            }
            (Some(one), _) | (None, Some(one)) => Self {
                limit: Some(one.limit),
                ..Self::of_figure(one.figure, one.expects(one.figure))
            },
            (None, None) => Self::of_figure(Figure::Timing(Timing::Wait, Quantile::P99), false),
        }
    }

    fn of_figure(figure: Figure, must_be_high: bool) -> Self {
        let scale = match figure {
            Figure::RefusedRatio | Figure::ErrorRatio => Scale::Share,
            _ if figure.is_duration() => Scale::Milliseconds,
            _ => Scale::Number,
        };
        Self {
            figure: figure.name(),
            scale,
            limit: None,
            source: Source::Figure(figure, must_be_high),
        }
    }

    /// The worst that the figure was in these trials.
    pub(super) fn worst<'a>(&self, trials: impl Iterator<Item = &'a Trial>) -> Option<f64> {
        let read = |trial: &Trial| match self.source {
            Source::Figure(figure, _) => trial.results[0].figures.get(figure),
            Source::Violations => Some(violations(trial) as f64),
            Source::LeaseUsed => {
                let margins = trial.results.iter().filter_map(|result| result.margin.as_ref());
                margins.map(|one| 1.0 - one.least_lease_left_ms / one.ttl_ms).reduce(f64::max)
            }
        };
        let must_be_high = matches!(self.source, Source::Figure(_, true));
        trials.filter_map(read).reduce(if must_be_high { f64::min } else { f64::max })
    }

    /// The top of an axis that starts at zero. Higher figures are drawn there.
    pub fn top(&self, figures: impl Iterator<Item = f64>) -> f64 {
        let most = figures.fold(0.0, f64::max);
        match self.limit {
            Some(limit) if limit > 0.0 => most.clamp(limit, LIMITS_SHOWN * limit),
            _ if most > 0.0 => most,
            _ => 1.0,
        }
    }

    /// A sentence, for a figure that no threshold names.
    pub fn meaning(&self) -> Option<&'static str> {
        (self.source == Source::LeaseUsed)
            .then_some("lease_used is the largest share of one lease that any holder used up.")
    }

    pub fn show(&self, figure: f64) -> String {
        match self.scale {
            Scale::Milliseconds => show_millis(figure),
            Scale::Share => format!("{:.1}%", figure * 100.0),
            Scale::Number => ((figure * 100.0).round() / 100.0).to_string(),
        }
    }
}

fn violations(trial: &Trial) -> u64 {
    trial.results.iter().flat_map(|result| result.violations.values()).sum()
}
