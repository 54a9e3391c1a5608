//! Scenarios: what to run, resolved into types that cannot be wrong.

mod duration;
mod fault;
mod gate;
mod keys;
pub mod limits;
mod load;
mod lock;
mod names;
mod read;
mod redis;
mod schema;
#[cfg(test)]
mod tests;
mod write;

use std::time::Duration;

pub use duration::{format_duration, parse_duration};
pub use fault::{CommandAction, Direction, Fault, FaultKind, Operation, Target};
pub use gate::{Comparison, Figure, Gate, Quantile, Threshold, Timing};
pub(crate) use keys::FAULT_KINDS;
pub use load::{Arrivals, KeyChoice, Load, Pace, Resource, ResourceKind, Spread, Work};
pub use lock::{Acquire, Driver, Expiry, Lock, OnLoss};
pub use read::{Override, ScenarioError, Source};
pub use redis::{Redis, Topology};
pub use schema::json_schema;

/// A commented scenario to start from, which passes with the native lock.
pub const STARTER: &str = include_str!("starter.toml");

/// One question about a lock, as a list of variants to run and compare.
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    pub name: String,
    pub description: String,
    /// Every `[[variant]]` times every combination of the matrix. Never empty; names are unique.
    pub variants: Vec<Variant>,
}

/// One run's complete settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    pub name: String,
    /// No attempt starts after this. Faults count their `at` from its start.
    pub duration: Duration,
    /// Load before `duration`: checked for safety, left out of the figures.
    pub warmup: Duration,
    /// How long holds may run on after `duration`, and acquires may take to return.
    pub drain: Duration,
    pub seed: u64,
    pub redis: Redis,
    pub lock: Lock,
    pub load: Load,
    pub resource: Resource,
    pub faults: Vec<Fault>,
    pub gate: Gate,
}

impl Scenario {
    /// Sends every variant's traffic through the proxy.
    pub fn proxy_all(&mut self) {
        self.variants.iter_mut().for_each(|variant| variant.redis.proxy = true);
    }
}

impl Variant {
    /// Whether it can pass without testing exclusion. One client under a fault is asked only how it
    /// recovers.
    pub fn asks_more_than_exclusion(&self) -> bool {
        let Gate { expect_violated, thresholds, speed_only, .. } = &self.gate;
        *speed_only
            || !thresholds.is_empty()
            || !expect_violated.is_empty()
            || (self.load.total_clients() == 1 && !self.faults.is_empty())
    }

    /// Why it must not be run, if a fault cannot last as long as it says. The reader allows that,
    /// so that a run which was saved with such a fault still opens.
    pub fn overlong_fault(&self) -> Option<String> {
        let fault = self.faults.iter().find(|fault| fault.outlasts(self.duration))?;
        Some(format!(
            "the fault `{fault}` would be cut short, because the load ends at {}. Raise `duration` \
             to {} or more, lower `at` or `for`, or leave `for` out to make it last to the end",
            format_duration(self.duration),
            format_duration(fault.at + fault.lasts?)
        ))
    }

    /// Whether its traffic goes through the proxy.
    pub fn has_proxy(&self) -> bool {
        self.redis.proxy || self.needs_proxy()
    }

    /// Only the proxy can apply a fault to a link, or count the commands on it: a server's own count
    /// includes those inside scripts.
    pub fn needs_proxy(&self) -> bool {
        let counts = |threshold: &Threshold| threshold.figure == Figure::CommandsPerAcquire;
        self.faults.iter().any(|fault| fault.kind.acts_on_links())
            || self.gate.thresholds.iter().any(counts)
    }
}

impl Default for Variant {
    fn default() -> Self {
        Self {
            name: "default".into(),
            duration: Duration::from_secs(3),
            warmup: Duration::ZERO,
            drain: Duration::from_secs(30),
            seed: 1,
            redis: Redis::default(),
            lock: Lock::default(),
            load: Load::default(),
            resource: Resource::default(),
            faults: Vec::new(),
            gate: Gate::default(),
        }
    }
}
