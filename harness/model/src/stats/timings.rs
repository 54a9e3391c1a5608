//! A distribution of durations, to three significant figures.

use hdrhistogram::Histogram;

use crate::result::Quantiles;
use crate::time::{Nanos, millis};

#[derive(Clone, Debug)]
pub struct Timings {
    histogram: Histogram<u64>,
    /// Exact, where the histogram would round it up to its bucket's edge.
    max: Nanos,
}

impl Default for Timings {
    fn default() -> Self {
        Self { histogram: Histogram::new(3).expect("three figures are in range"), max: 0 }
    }
}

impl Timings {
    pub fn record(&mut self, length: Nanos) {
        // The histogram grows to fit, short of lengths of centuries.
        if self.histogram.record(length).is_err() {
            self.histogram.saturating_record(length);
        }
        self.max = self.max.max(length);
    }

    /// In nanoseconds.
    pub fn histogram(&self) -> &Histogram<u64> {
        &self.histogram
    }

    pub fn quantiles(&self) -> Option<Quantiles> {
        let at = |quantile| millis(self.histogram.value_at_quantile(quantile).min(self.max));
        (!self.histogram.is_empty()).then(|| Quantiles {
            count: self.histogram.len(),
            mean: self.histogram.mean().min(self.max as f64) / 1e6,
            p50: at(0.5),
            p90: at(0.9),
            p99: at(0.99),
            p999: at(0.999),
            max: millis(self.max),
        })
    }
}
