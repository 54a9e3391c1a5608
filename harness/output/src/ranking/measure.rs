//! The measures of speed. A lead counts only if it is large and has enough samples behind it.

use lockstorm_model::result::{Figures, VariantResult};
use lockstorm_model::scenario::{Figure, Quantile, Timing};
use lockstorm_model::time::show_millis;

use crate::rows;

/// Counts must differ by this many standard deviations.
const DEVIATIONS: f64 = 3.0;
/// Two runs of one variant can differ by less than these.
const THROUGHPUT_FACTOR: f64 = 1.2;
const WAIT_FACTOR: f64 = 1.5;
const WAIT_GAP_MS: f64 = 1.0;
const UNSERVED_GAP: f64 = 0.05;
const MEDIAN_SAMPLES: u64 = 30;
/// Ten samples beyond the 99th percentile.
const TAIL_SAMPLES: u64 = 1_000;

/// Each with the words that follow its leader's name.
pub const MEASURES: [(Measure, &str); 4] = [
    (Measure::Throughput, "has the highest throughput"),
    (Measure::Wait(Quantile::P50, MEDIAN_SAMPLES), "has the shortest median wait"),
    (Measure::Wait(Quantile::P99, TAIL_SAMPLES), "has the shortest wait for 99% of attempts"),
    (Measure::Unserved, "turns the fewest attempts away"),
];

#[derive(Clone, Copy)]
pub enum Measure {
    Throughput,
    /// With the attempts that each side needs.
    Wait(Quantile, u64),
    /// The share of arrivals that were refused, failed or were dropped.
    Unserved,
}

impl Measure {
    /// Lower is better.
    pub fn cost(self, figures: &Figures) -> f64 {
        match self {
            Self::Throughput => -figures.throughput,
            Self::Wait(quantile, _) => {
                figures.wait_ms.map_or(f64::INFINITY, |wait| wait.get(quantile))
            }
            Self::Unserved => 1.0 - served(figures) as f64 / offered(figures),
        }
    }

    pub fn show(self, figures: &Figures) -> String {
        match self {
            Self::Throughput => rows::per_second(figures.throughput),
            Self::Wait(..) => show_millis(self.cost(figures)),
            Self::Unserved => format!("{:.1}%", self.cost(figures) * 100.0),
        }
    }

    /// With repetitions, their confidence intervals must be apart as well.
    pub fn beats(self, better: &VariantResult, worse: &VariantResult) -> bool {
        let interval = |side: &VariantResult| {
            let range = side.repeated.as_ref()?.intervals.get(self.figure()?.name())?;
            Some((range.low, range.high))
        };
        let are_apart = |(one, other): ((f64, f64), (f64, f64))| one.1 < other.0 || other.1 < one.0;
        self.is_clear(&better.figures, &worse.figures)
            && interval(better).zip(interval(worse)).is_none_or(are_apart)
    }

    fn figure(self) -> Option<Figure> {
        match self {
            Self::Throughput => Some(Figure::Throughput),
            Self::Wait(quantile, _) => Some(Figure::Timing(Timing::Wait, quantile)),
            Self::Unserved => None,
        }
    }

    fn is_clear(self, better: &Figures, worse: &Figures) -> bool {
        let gap = self.cost(worse) - self.cost(better);
        let exceeds_noise = |variance: &dyn Fn(&Figures) -> f64| {
            gap > DEVIATIONS * (variance(better) + variance(worse)).sqrt()
        };
        match self {
            Self::Throughput => {
                better.throughput >= worse.throughput * THROUGHPUT_FACTOR
                    && exceeds_noise(&|side| side.throughput.powi(2) / served(side).max(1) as f64)
            }
            Self::Wait(_, samples) => {
                waits(better).min(waits(worse)) >= samples
                    && self.cost(worse) >= self.cost(better) * WAIT_FACTOR
                    && gap >= WAIT_GAP_MS
            }
            Self::Unserved => {
                gap >= UNSERVED_GAP
                    && offered(better).min(offered(worse)) >= MEDIAN_SAMPLES as f64
                    && exceeds_noise(&|side| {
                        self.cost(side) * (1.0 - self.cost(side)) / offered(side)
                    })
            }
        }
    }
}

fn waits(figures: &Figures) -> u64 {
    figures.wait_ms.map_or(0, |wait| wait.count)
}

fn served(figures: &Figures) -> u64 {
    figures.jobs.as_ref().map_or(figures.acquired, |jobs| jobs.succeeded)
}

fn offered(figures: &Figures) -> f64 {
    let ended =
        figures.jobs.as_ref().map_or(figures.attempts - figures.cancelled, |jobs| jobs.ended);
    (ended + figures.dropped).max(1) as f64
}
