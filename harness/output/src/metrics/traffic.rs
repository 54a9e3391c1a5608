//! The series of a watch, by family. The judge bounds the families, and no label names a key or a client.

use std::sync::Arc;

use lockstorm_model::cause::Cause;
use lockstorm_model::history::HoldEnd;
use lockstorm_model::invariant::Invariant;
use lockstorm_model::result::LockRisk;
use lockstorm_model::time::seconds;
use lockstorm_model::traffic::{Measure, Observer};
use prometheus::proto::MetricFamily;
use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec,
};
use strum::VariantArray;

use super::export::Export;
use super::registrar::{Registrar, duration_buckets};

const LEASE_BUCKETS: [f64; 7] = [0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 1.0];

pub struct TrafficSeries {
    registrar: Registrar,
    pub reading: IntGauge,
    gaps: IntCounter,
    attempts: IntCounterVec,
    holders: IntGaugeVec,
    holds: IntCounterVec,
    hold: HistogramVec,
    lease_used: HistogramVec,
    ttl: GaugeVec,
    renewals: IntCounterVec,
    risks: IntCounterVec,
    violations: IntCounterVec,
}

impl TrafficSeries {
    pub fn new(run: &str, server: &str) -> Self {
        let new = Registrar::with_labels(&[("run", run), ("server", server)]);
        Self {
            reading: new.level("watch_reading", "1 while every primary's traffic is being read"),
            gaps: new.counter("watch_gaps_total", "Stretches in which some traffic was not read"),
            attempts: new.counters(
                "watch_attempts_total",
                "Grants and refusals",
                &["family", "outcome"],
            ),
            holders: new.levels("watch_holders", "Locks that are held", &["family"]),
            holds: new.counters(
                "watch_holds_total",
                "Holds that ended, by how they did",
                &["family", "ending"],
            ),
            hold: new.histograms(
                "watch_hold_seconds",
                "Time from a grant to its release",
                &["family"],
                duration_buckets(),
            ),
            lease_used: new.histograms(
                "watch_lease_used_ratio",
                "The part of a lease that had passed at its renewal or release",
                &["family"],
                LEASE_BUCKETS.into(),
            ),
            ttl: new.gauges(
                "watch_ttl_seconds",
                "The ttl of the latest grant that had one, or 0",
                &["family"],
            ),
            renewals: new.counters("watch_renewals_total", "Renewals and re-entries", &["family"]),
            risks: new.counters(
                "watch_risks_total",
                "Holds that showed a risk",
                &["family", "risk"],
            ),
            violations: new.counters(
                "watch_violations_total",
                "Violations, by invariant and cause",
                &["family", "invariant", "cause"],
            ),
            registrar: new,
        }
    }

    /// Creates all of a family's series, at zero.
    fn family(&self, pattern: &str) -> FamilySeries {
        let each =
            |counters: &IntCounterVec, case: &str| counters.with_label_values(&[pattern, case]);
        for invariant in Invariant::all().filter(|one| one.is_of_traffic()) {
            for cause in HoldEnd::VARIANTS.iter().map(|how| Cause::of_hold_end(*how)) {
                self.violations.with_label_values(&[pattern, invariant.name(), cause.name()]);
            }
        }
        FamilySeries {
            acquired: each(&self.attempts, "acquired"),
            refused: each(&self.attempts, "refused"),
            holders: self.holders.with_label_values(&[pattern]),
            holds: HoldEnd::VARIANTS.iter().map(|how| each(&self.holds, how.into())).collect(),
            hold: self.hold.with_label_values(&[pattern]),
            lease_used: self.lease_used.with_label_values(&[pattern]),
            ttl: self.ttl.with_label_values(&[pattern]),
            renewals: self.renewals.with_label_values(&[pattern]),
            risks: LockRisk::VARIANTS.iter().map(|risk| each(&self.risks, risk.name())).collect(),
        }
    }
}

impl Export for TrafficSeries {
    fn gather(&self) -> Vec<MetricFamily> {
        self.registrar.gather()
    }

    fn is_running(&self) -> bool {
        true
    }
}

struct FamilySeries {
    acquired: IntCounter,
    refused: IntCounter,
    holders: IntGauge,
    holds: Vec<IntCounter>,
    hold: Histogram,
    lease_used: Histogram,
    ttl: Gauge,
    renewals: IntCounter,
    risks: Vec<IntCounter>,
}

/// Counts what a watch sees. The default counts nothing.
#[derive(Default)]
pub struct TrafficMeter {
    series: Option<Arc<TrafficSeries>>,
    families: Vec<FamilySeries>,
}

impl TrafficMeter {
    pub(super) fn new(series: Arc<TrafficSeries>) -> Self {
        Self { series: Some(series), families: Vec::new() }
    }

    pub fn set_reading(&self, is_reading: bool) {
        self.series.iter().for_each(|series| series.reading.set(is_reading.into()));
    }
}

impl Observer for TrafficMeter {
    fn measure(&mut self, family: usize, pattern: &str, measure: Measure) {
        let Some(series) = &self.series else { return };
        if family == self.families.len() {
            self.families.push(series.family(pattern));
        }
        let family = &self.families[family];
        match measure {
            Measure::Opened => family.holders.inc(),
            Measure::Acquired => family.acquired.inc(),
            Measure::Refused => family.refused.inc(),
            Measure::Renewed => family.renewals.inc(),
            Measure::Ttl(ttl) => family.ttl.set(seconds(ttl)),
            Measure::LeaseUsed(part) => family.lease_used.observe(part),
            Measure::Held(length) => family.hold.observe(seconds(length)),
            Measure::Closed(how) => {
                family.holders.dec();
                family.holds[how as usize].inc();
            }
            Measure::Risk(risk) => family.risks[risk as usize].inc(),
            Measure::Violation(invariant, cause) => series
                .violations
                .with_label_values(&[pattern, invariant.name(), cause.name()])
                .inc(),
        }
    }

    fn gap(&mut self, is_open: bool) {
        self.set_reading(!is_open);
        self.series.iter().for_each(|series| series.gaps.inc_by(is_open.into()));
    }
}
