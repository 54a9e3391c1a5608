//! Whether one figure has moved: Welch's t-test on the logarithms of the repetitions' values, so
//! that a change is a ratio, with Holm's correction over all the figures of a comparison.

use super::FEWEST_REPETITIONS;
use crate::estimate::Estimate;
use crate::result::{Shift, Trend};
use crate::scenario::Figure;

/// The most that chance alone fails a whole comparison, however many figures it has.
pub const FALSE_ALARM_RATE: f64 = 0.01;
/// A figure is steady only if its interval rules out a slowdown of this many tolerances.
const TOLERANCES_RULED_OUT: f64 = 3.0;

impl Shift {
    /// Nothing, if either side has too few values. Its trend is unclear until it is classified.
    pub(super) fn measure(figure: Figure, baseline: &[f64], candidate: &[f64]) -> Option<Self> {
        let estimate = |values: &[f64]| {
            let logarithms: Vec<f64> =
                values.iter().map(|value| value.ln()).filter(|value| value.is_finite()).collect();
            Estimate::of(&logarithms).filter(|_| logarithms.len() >= FEWEST_REPETITIONS)
        };
        let (before, after) = (estimate(baseline)?, estimate(candidate)?);
        let difference = after.minus(before);
        let interval = difference.interval();
        Some(Self {
            figure: figure.name().into(),
            baseline: before.mean.exp(),
            candidate: after.mean.exp(),
            ratio: interval.mean.exp(),
            ratio_low: interval.low.exp(),
            ratio_high: interval.high.exp(),
            higher_is_better: matches!(figure, Figure::Throughput | Figure::Fairness),
            p_value: difference.p_value(),
            trend: Trend::Unclear,
        })
    }

    fn is_worse(&self) -> bool {
        (self.ratio < 1.0) == self.higher_is_better
    }

    /// The largest slowdown that the interval allows, as a factor.
    fn worst_case(&self) -> f64 {
        if self.higher_is_better { self.ratio_low.recip() } else { self.ratio_high }
    }
}

/// Gives each of a comparison's shifts its trend.
pub fn classify(mut shifts: Vec<&mut Shift>, tolerance: f64) {
    for shift in &mut shifts {
        if shift.worst_case() < 1.0 + TOLERANCES_RULED_OUT * tolerance {
            shift.trend = Trend::Steady;
        }
    }
    shifts.sort_by(|one, other| one.p_value.total_cmp(&other.p_value));
    let count = shifts.len();
    for (is_worse, trend) in [(true, Trend::Regressed), (false, Trend::Improved)] {
        // Those that moved the other way have a p-value above a half here, so they rank last.
        let moved = shifts.iter_mut().filter(|shift| shift.is_worse() == is_worse).enumerate();
        let significant = moved
            .take_while(|(rank, shift)| shift.p_value * (count - rank) as f64 <= FALSE_ALARM_RATE);
        for (_, shift) in significant.filter(|(_, shift)| (shift.ratio - 1.0).abs() > tolerance) {
            shift.trend = trend;
        }
    }
}
