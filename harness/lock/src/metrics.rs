//! Prometheus metrics, under the names that the lockstorm harness exports, so that its dashboards
//! and alerts serve production too.

use std::time::Duration;

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry};

use crate::{Error, Event, Observer};

/// An [`Observer`] that counts. No series is labelled with a lock's name, as names are unbounded.
///
/// ```no_run
/// # use lockstorm_lock::{Locks, Metrics, Servers};
/// # async fn example(servers: Servers) -> Result<(), Box<dyn std::error::Error>> {
/// let metrics = Metrics::register(prometheus::default_registry())?;
/// let locks = Locks::builder(servers).observer(metrics).connect().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Metrics {
    acquired: IntCounter,
    refused: IntCounter,
    cancelled: IntCounter,
    errors: IntCounter,
    waiters: IntGauge,
    holders: IntGauge,
    wait: Histogram,
    hold: Histogram,
    renewals: IntCounter,
    renewal_margin: Histogram,
    losses: IntCounter,
    unreplicated: IntGauge,
}

impl Metrics {
    /// Registers every series at zero, so that `increase()` sees the first event. Clone the result
    /// for further clients: registering twice fails.
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(
            registry: &Registry,
            collector: prometheus::Result<C>,
        ) -> prometheus::Result<C> {
            let collector = collector?;
            registry.register(Box::new(collector.clone())).map(|()| collector)
        }
        let counter = |name, help| add(registry, IntCounter::new(name, help));
        let gauge = |name, help| add(registry, IntGauge::new(name, help));
        let histogram = |name, help| {
            // From 50 microseconds to 7 minutes.
            let buckets = prometheus::exponential_buckets(0.000_05, 2.0, 24)?;
            add(registry, Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets)))
        };
        let attempts = Opts::new("lockstorm_attempts_total", "Attempts to take a lock, by outcome");
        let attempts = add(registry, IntCounterVec::new(attempts, &["outcome"]))?;
        Ok(Self {
            acquired: attempts.with_label_values(&["acquired"]),
            refused: attempts.with_label_values(&["refused"]),
            cancelled: attempts.with_label_values(&["cancelled"]),
            errors: attempts.with_label_values(&["error"]),
            waiters: gauge("lockstorm_waiters", "Callers that are waiting for a lock")?,
            holders: gauge("lockstorm_holders", "Callers that hold a lock")?,
            wait: histogram(
                "lockstorm_wait_seconds",
                "Time from asking for a lock to any outcome",
            )?,
            hold: histogram(
                "lockstorm_hold_seconds",
                "Time from acquiring a lock to releasing it",
            )?,
            renewals: counter("lockstorm_renewals_total", "Renewals that Redis confirmed")?,
            renewal_margin: histogram(
                "lockstorm_renewal_margin_seconds",
                "What was left of a lease when its renewal was confirmed",
            )?,
            losses: counter("lockstorm_losses_total", "Holds whose lock was lost")?,
            unreplicated: gauge(
                "lockstorm_unreplicated_primaries",
                "Primaries that have lost their replicas and grant without one",
            )?,
        })
    }

    fn end_wait(&self, outcome: &IntCounter, waited: Duration) {
        outcome.inc();
        self.waiters.dec();
        self.wait.observe(waited.as_secs_f64());
    }
}

impl Observer for Metrics {
    fn observe(&self, _name: &str, event: Event<'_>) {
        match event {
            Event::Waiting => self.waiters.inc(),
            Event::Acquired { waited } => {
                self.end_wait(&self.acquired, waited);
                self.holders.inc();
            }
            Event::Failed { waited, error: Error::Busy } => self.end_wait(&self.refused, waited),
            Event::Failed { waited, .. } => self.end_wait(&self.errors, waited),
            Event::Cancelled { waited } => self.end_wait(&self.cancelled, waited),
            Event::Renewed { margin } => {
                self.renewals.inc();
                self.renewal_margin.observe(margin.as_secs_f64());
            }
            Event::Lost => self.losses.inc(),
            Event::Unreplicated => self.unreplicated.inc(),
            Event::UnreplicatedEnded => self.unreplicated.dec(),
            Event::Released { held } => {
                self.holders.dec();
                self.hold.observe(held.as_secs_f64());
            }
        }
    }
}
