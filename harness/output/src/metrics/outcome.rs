//! The series of one variant that are set when it is judged: its verdict and its exact figures.
//!
//! They are zero until then. A figure that has no samples becomes NaN, as zero would be a claim.

use lockstorm_model::invariant::Invariant;
use lockstorm_model::repeat::repetitions;
use lockstorm_model::result::{FaultResult, Figures, Quantiles, Untested, VariantResult, Verdict};
use lockstorm_model::scenario::{Fault, Figure, Quantile};
use prometheus::{Gauge, GaugeVec, IntGauge};

use super::registrar::{FAULT_LABELS, Registrar, unix_seconds};

type Percentiles = [(Gauge, Quantile); 5];
type Reading<T> = fn(&Figures) -> Option<T>;

const FIGURES: [(&str, &str, Reading<f64>); 9] = [
    ("result_throughput", "Acquisitions a second", |figures| Some(figures.throughput)),
    ("result_fairness", "Jain's index over acquisitions per client", |figures| figures.fairness),
    ("result_refused_ratio", "Refusals per decided attempt", |figures| figures.refused_ratio),
    ("result_error_ratio", "Errors per decided attempt", |figures| figures.error_ratio),
    ("result_stuck_max_seconds", "The longest that a wanted key had no holder", |figures| {
        figures.stuck_max_ms.map(|millis| millis / 1e3)
    }),
    ("result_commands_per_acquire", "Redis commands per acquisition", |figures| {
        figures.commands_per_acquire
    }),
    ("result_duplicates", "Work done twice on a once resource", |figures| {
        figures.duplicates.map(|count| count as f64)
    }),
    ("result_keys_left", "Keys with no expiry that were left at the end", |figures| {
        figures.keys_left.map(|count| count as f64)
    }),
    ("result_channels_left", "Channels that were left at the end", |figures| {
        figures.channels_left.map(|count| count as f64)
    }),
];
const TIMINGS: [(&str, &str, Reading<Quantiles>); 3] = [
    ("result_wait_seconds", "Percentiles of the wait", |figures| figures.wait_ms),
    ("result_hold_seconds", "Percentiles of the hold", |figures| figures.hold_ms),
    ("result_handoff_seconds", "Percentiles of the hand-off", |figures| figures.handoff_ms),
];
const STATISTICS: [(&str, Quantile); 5] = [
    ("p50", Quantile::P50),
    ("p90", Quantile::P90),
    ("p99", Quantile::P99),
    ("p999", Quantile::P999),
    ("max", Quantile::Max),
];
const PHASES: [&str; 3] = ["before", "during", "after"];
const PHASE_LABELS: [&str; 3] = [FAULT_LABELS[0], FAULT_LABELS[1], "phase"];

/// What is known of a variant only beside the others and the baseline.
#[derive(Clone, Copy)]
pub struct Judgement {
    /// The worse of its gate's and its comparison's.
    pub verdict: Verdict,
    pub is_winner: bool,
}

pub struct OutcomeSeries {
    figures: [(Gauge, Reading<f64>); 9],
    timings: [(Percentiles, Reading<Quantiles>); 3],
    phase_throughput: GaugeVec,
    phase_wait: GaugeVec,
    recovery: GaugeVec,
    judged: Gauge,
    winner: IntGauge,
    untested: Vec<(IntGauge, &'static str)>,
    verdicts: [(IntGauge, Verdict); 3],
}

impl OutcomeSeries {
    pub fn new(new: &Registrar) -> Self {
        let verdicts = new.levels("verdict", "1 for the variant's verdict", &["verdict"]);
        let untested = new.levels("result_untested", "1 for what the run did not test", &["name"]);
        let is_percentile = |figure: &Figure| matches!(figure, Figure::Timing(_, quantile) if *quantile != Quantile::Max);
        let testable = Invariant::of_run(false)
            .map(Invariant::name)
            .chain([Untested::BETWEEN_PROCESSES])
            .chain(Figure::all().filter(is_percentile).map(Figure::name));
        Self {
            figures: FIGURES.map(|(name, help, read)| (new.gauge(name, help), read)),
            timings: TIMINGS.map(|(name, help, read)| {
                let gauges = new.gauges(name, help, &["statistic"]);
                let gauge = |(name, quantile)| (gauges.with_label_values(&[name]), quantile);
                (STATISTICS.map(gauge), read)
            }),
            phase_throughput: new.gauges(
                "result_fault_throughput",
                "Acquisitions a second before, during and after a fault",
                &PHASE_LABELS,
            ),
            phase_wait: new.gauges(
                "result_fault_wait_p99_seconds",
                "The 99th percentile of the wait before, during and after a fault",
                &PHASE_LABELS,
            ),
            recovery: new.gauges(
                "result_fault_recovery_seconds",
                "The longest time from a heal to the next entry by a worker that the fault struck",
                &FAULT_LABELS,
            ),
            judged: new.gauge("result_timestamp_seconds", "When the variant was judged, or 0"),
            untested: testable.map(|name| (untested.with_label_values(&[name]), name)).collect(),
            winner: new.level("result_winner", "1 if the variant clearly won its scenario"),
            verdicts: [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail]
                .map(|verdict| (verdicts.with_label_values(&[verdict.to_string()]), verdict)),
        }
    }

    pub fn expect(&self, fault: &Fault) {
        let (kind, description) = (fault.kind.name(), fault.to_string());
        self.recovery.with_label_values(&[kind, &description]);
        for phase in PHASES {
            self.phase_throughput.with_label_values(&[kind, &description, phase]);
            self.phase_wait.with_label_values(&[kind, &description, phase]);
        }
    }

    pub fn publish(&self, result: &VariantResult, judgement: Judgement) {
        // A variant that did not run has no throughput, rather than one of zero.
        let figures = Some(&result.figures).filter(|_| result.setting.is_some());
        self.figures.iter().for_each(|(gauge, read)| set(gauge, figures.and_then(read)));
        for (gauges, read) in &self.timings {
            for (gauge, quantile) in gauges {
                set(gauge, figures.and_then(read).map(|millis| millis.get(*quantile) / 1e3));
            }
        }
        result.faults.iter().for_each(|fault| self.publish_fault(fault));
        for (gauge, verdict) in &self.verdicts {
            gauge.set((*verdict == judgement.verdict).into());
        }
        self.untested.iter().for_each(|(gauge, name)| gauge.set(is_untested(result, name).into()));
        self.winner.set(judgement.is_winner.into());
        self.judged.set(unix_seconds());
    }

    fn publish_fault(&self, fault: &FaultResult) {
        let FaultResult { kind, description, before, during, after, recovery_ms, .. } = fault;
        let recovery = self.recovery.with_label_values(&[kind, description]);
        set(&recovery, recovery_ms.map(|millis| millis / 1e3));
        for (phase, figures) in PHASES.into_iter().zip([before, during, after]) {
            let (labels, figures) = ([kind, description, phase], figures.as_ref());
            let wait = figures.and_then(|figures| Some(figures.wait_ms?.p99 / 1e3));
            set(&self.phase_wait.with_label_values(&labels), wait);
            let throughput = figures.map(|figures| figures.throughput);
            set(&self.phase_throughput.with_label_values(&labels), throughput);
        }
    }
}

/// Unlike the other outputs, the metrics have every invariant and every percentile.
fn is_untested(result: &VariantResult, name: &str) -> bool {
    match Figure::all().find(|figure| figure.name() == name) {
        Some(Figure::Timing(timing, quantile)) => {
            repetitions(result).iter().all(|one| one.figures.has_too_few_samples(timing, quantile))
        }
        _ if name == Untested::BETWEEN_PROCESSES => {
            result.left_untested(name) || !result.tested_exclusion()
        }
        // For an app, another invariant stands for it.
        _ if name == Invariant::MutualExclusion.name() => !result.tested_exclusion(),
        _ => result.violations.keys().all(|tested| tested.name() != name),
    }
}

fn set(gauge: &Gauge, value: Option<f64>) {
    gauge.set(value.unwrap_or(f64::NAN));
}
