//! The series of one variant that move while it runs. No label names a key or a client.

use lockstorm_model::attempt::{Ending, Outcome, Release};
use lockstorm_model::cause::Cause;
use lockstorm_model::history::Answer;
use lockstorm_model::invariant::Invariant;
use lockstorm_model::scenario::{Fault, Variant};
use prometheus::proto::MetricFamily;
use prometheus::{
    Counter, Gauge, GaugeVec, Histogram, IntCounter, IntCounterVec, IntGauge, IntGaugeVec,
};
use strum::VariantArray;

use super::export::Export;
use super::outcome::OutcomeSeries;
use super::registrar::{FAULT_LABELS, Registrar};

pub struct Series {
    registrar: Registrar,
    pub start: Gauge,
    pub running: IntGauge,
    pub waiters: IntGauge,
    pub holders: IntGauge,
    attempts: Vec<IntCounter>,
    holds: Vec<IntCounter>,
    releases: Vec<IntCounter>,
    pub wait: Histogram,
    pub hold: Histogram,
    pub handoff: Histogram,
    pub renewals: IntCounter,
    pub renewal_margin: Histogram,
    pub losses: IntCounter,
    violations: IntCounterVec,
    overlapped_holds: IntCounterVec,
    pub lost_updates: IntCounter,
    pub dropped: IntCounter,
    jobs: IntCounterVec,
    redeliveries: IntCounterVec,
    pub lag: Histogram,
    pub commands: IntCounter,
    pub server_cpu: Counter,
    faults_active: IntGaugeVec,
    faults_started: IntCounterVec,
    fault_touches: IntCounterVec,
    fault_start: GaugeVec,
    pub outcome: OutcomeSeries,
}

/// Those of one `[[fault]]`.
pub struct FaultSeries {
    pub active: IntGauge,
    pub started: IntCounter,
    pub touches: IntCounter,
    pub start: Gauge,
}

impl Series {
    pub fn new(run: &str, scenario: &str, variant: &str) -> Self {
        let new = Registrar::new(run, scenario, variant);
        let attempts =
            new.counters("attempts_total", "Attempts to take a lock, by outcome", &["outcome"]);
        let holds = new.counters("holds_total", "Holds that ended, by how they did", &["ending"]);
        let releases = new.counters("releases_total", "What came of each release", &["result"]);
        Self {
            start: new.gauge("start_timestamp_seconds", "When the variant first started, or 0"),
            running: new.level("running", "Runs of the variant that are under way"),
            waiters: new.level("waiters", "Callers that are waiting for a lock"),
            holders: new.level("holders", "Callers that hold a lock"),
            attempts: one_for_each::<Outcome>(&attempts),
            holds: one_for_each::<Ending>(&holds),
            releases: one_for_each::<Release>(&releases),
            wait: new.histogram("wait_seconds", "Time from asking for a lock to any outcome"),
            hold: new.histogram("hold_seconds", "Time from acquiring a lock to releasing it"),
            handoff: new.histogram(
                "handoff_seconds",
                "Time from the end of a hold to the key's next entry, while a client waited",
            ),
            renewals: new.counter("renewals_total", "Renewals that Redis confirmed"),
            renewal_margin: new.histogram(
                "renewal_margin_seconds",
                "What was left of a lease when its renewal was confirmed",
            ),
            losses: new.counter("losses_total", "Holds whose lock was lost"),
            violations: new.counters(
                "violations_total",
                "Violations, by invariant and cause",
                &["invariant", "cause"],
            ),
            overlapped_holds: new.counters(
                "overlapped_holds_total",
                "Entries by another client upon a hold, by the holder's worker",
                &["worker"],
            ),
            lost_updates: new.counter("lost_updates_total", "Writes made from a stale read"),
            dropped: new.counter("dropped_arrivals_total", "Arrivals that found the queue full"),
            jobs: new.counters("jobs_total", "Jobs of an app that ended, by outcome", &["outcome"]),
            redeliveries: new.counters(
                "redeliveries_total",
                "Jobs that went to another worker too",
                &[],
            ),
            lag: new.histogram("harness_lag_seconds", "How late the harness was for its own timer"),
            commands: new.counter("redis_commands_total", "Commands that the workers sent"),
            server_cpu: new
                .fractional_counter("redis_cpu_seconds_total", "CPU time of private Redis servers"),
            faults_active: new.levels("faults_active", "Faults that are in place", &FAULT_LABELS),
            faults_started: new.counters("faults_total", "Faults that started", &FAULT_LABELS),
            fault_touches: new.counters(
                "fault_touches_total",
                "Chunks, commands, connections, processes or keys that healed faults acted on",
                &FAULT_LABELS,
            ),
            fault_start: new.gauges(
                "fault_start_timestamp_seconds",
                "When the fault last started, or 0",
                &FAULT_LABELS,
            ),
            outcome: OutcomeSeries::new(&new),
            registrar: new,
        }
    }

    /// Creates, at zero, the labelled series that this variant can come to move.
    pub fn expect(&self, variant: &Variant) {
        for invariant in Invariant::of_run(variant.app.is_some()) {
            Cause::all().for_each(|cause| drop(self.violations(invariant, cause)));
        }
        (0..variant.load.workers).for_each(|worker| drop(self.overlapped_holds(worker)));
        if variant.app.as_ref().is_some_and(|app| app.takes_jobs()) {
            [200, 400, 500].into_iter().for_each(|status| drop(self.jobs(Answer::Status(status))));
            self.redeliveries();
        }
        for fault in &variant.faults {
            self.fault(fault);
            self.outcome.expect(fault);
        }
    }

    pub fn attempts(&self, outcome: Outcome) -> &IntCounter {
        &self.attempts[outcome as usize]
    }

    pub fn holds(&self, ending: Ending) -> &IntCounter {
        &self.holds[ending as usize]
    }

    pub fn releases(&self, release: Release) -> &IntCounter {
        &self.releases[release as usize]
    }

    pub fn violations(&self, invariant: Invariant, cause: Cause) -> IntCounter {
        self.violations.with_label_values(&[invariant.name(), cause.name()])
    }

    pub fn jobs(&self, answer: Answer) -> IntCounter {
        let outcome = match answer {
            _ if answer.is_success() => "succeeded",
            _ if answer.is_error() => "error",
            _ => "refused",
        };
        self.jobs.with_label_values(&[outcome])
    }

    pub fn redeliveries(&self) -> IntCounter {
        self.redeliveries.with_label_values::<&str>(&[])
    }

    pub fn overlapped_holds(&self, worker: usize) -> IntCounter {
        self.overlapped_holds.with_label_values(&[worker.to_string()])
    }

    pub fn fault(&self, fault: &Fault) -> FaultSeries {
        let labels = [fault.kind.name(), &fault.to_string()];
        FaultSeries {
            active: self.faults_active.with_label_values(&labels),
            started: self.faults_started.with_label_values(&labels),
            touches: self.fault_touches.with_label_values(&labels),
            start: self.fault_start.with_label_values(&labels),
        }
    }
}

impl Export for Series {
    fn gather(&self) -> Vec<MetricFamily> {
        self.registrar.gather()
    }

    fn is_running(&self) -> bool {
        self.running.get() > 0
    }
}

/// In the order of the cases.
fn one_for_each<T: VariantArray + Copy + Into<&'static str>>(
    counters: &IntCounterVec,
) -> Vec<IntCounter> {
    T::VARIANTS.iter().map(|&case| counters.with_label_values(&[case.into()])).collect()
}
