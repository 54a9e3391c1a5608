//! How a run stands against its baseline.

use serde::{Deserialize, Serialize};

use super::Verdict;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunComparison {
    pub verdict: Verdict,
    pub tolerance: f64,
    /// What differs between the runs, and what was left out.
    pub notes: Vec<String>,
    pub variants: Vec<VariantComparison>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VariantComparison {
    pub scenario: String,
    pub name: String,
    pub verdict: Verdict,
    /// Why it did not pass, a sentence each.
    pub reasons: Vec<String>,
    pub figures: Vec<Shift>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    pub figure: String,
    /// Geometric means, in milliseconds where the figure is a duration.
    pub baseline: f64,
    pub candidate: f64,
    /// The candidate over the baseline, and the ends of its confidence interval.
    pub ratio: f64,
    pub ratio_low: f64,
    pub ratio_high: f64,
    pub higher_is_better: bool,
    /// One-sided, in the direction that it moved, and before the correction.
    pub p_value: f64,
    pub trend: Trend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    Improved,
    Steady,
    /// Too noisy to show a regression, or to rule one out.
    Unclear,
    Regressed,
}

impl Shift {
    /// Such as `+30.2% (+24.9% to +35.7%)`.
    pub fn change(&self) -> String {
        let [change, low, high] =
            [self.ratio, self.ratio_low, self.ratio_high].map(|ratio| (ratio - 1.0) * 100.0);
        format!("{change:+.1}% ({low:+.1}% to {high:+.1}%)")
    }
}
