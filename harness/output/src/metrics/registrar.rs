//! Makes the metrics of one variant: prefixed, labelled with its names, and registered.

use std::collections::HashMap;

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{
    Counter, Gauge, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec,
    IntGauge, IntGaugeVec, Opts, Registry,
};

pub const FAULT_LABELS: [&str; 2] = ["kind", "fault"];

pub struct Registrar {
    registry: Registry,
    labels: HashMap<String, String>,
}

impl Registrar {
    pub fn new(run: &str, scenario: &str, variant: &str) -> Self {
        Self::with_labels(&[("run", run), ("scenario", scenario), ("variant", variant)])
    }

    pub fn with_labels(labels: &[(&str, &str)]) -> Self {
        let labels = labels.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Self { registry: Registry::new(), labels }
    }

    pub fn gather(&self) -> Vec<MetricFamily> {
        self.registry.gather()
    }

    pub fn counter(&self, name: &str, help: &str) -> IntCounter {
        self.add(IntCounter::with_opts(self.options(name, help)))
    }

    pub fn counters(&self, name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
        self.add(IntCounterVec::new(self.options(name, help), labels))
    }

    pub fn fractional_counter(&self, name: &str, help: &str) -> Counter {
        self.add(Counter::with_opts(self.options(name, help)))
    }

    pub fn level(&self, name: &str, help: &str) -> IntGauge {
        self.add(IntGauge::with_opts(self.options(name, help)))
    }

    pub fn levels(&self, name: &str, help: &str, labels: &[&str]) -> IntGaugeVec {
        self.add(IntGaugeVec::new(self.options(name, help), labels))
    }

    pub fn gauge(&self, name: &str, help: &str) -> Gauge {
        self.add(Gauge::with_opts(self.options(name, help)))
    }

    pub fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
        self.add(GaugeVec::new(self.options(name, help), labels))
    }

    pub fn histogram(&self, name: &str, help: &str) -> Histogram {
        let options = HistogramOpts::from(self.options(name, help));
        self.add(Histogram::with_opts(options.buckets(duration_buckets())))
    }

    pub fn histograms(
        &self,
        name: &str,
        help: &str,
        labels: &[&str],
        buckets: Vec<f64>,
    ) -> HistogramVec {
        let options = HistogramOpts::from(self.options(name, help));
        self.add(HistogramVec::new(options.buckets(buckets), labels))
    }

    fn options(&self, name: &str, help: &str) -> Opts {
        Opts::new(name, help).namespace("lockstorm").const_labels(self.labels.clone())
    }

    fn add<C: Collector + Clone + 'static>(&self, collector: prometheus::Result<C>) -> C {
        let collector = collector.expect("the names of metrics and labels are valid");
        self.registry.register(Box::new(collector.clone())).expect("each metric has its own name");
        collector
    }
}

/// Those of the lock library, from 50 microseconds to 7 minutes.
pub fn duration_buckets() -> Vec<f64> {
    prometheus::exponential_buckets(0.000_05, 2.0, 24).expect("the buckets grow")
}

pub fn unix_seconds() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}
