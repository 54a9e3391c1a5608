//! The names of the safety properties that a run is judged by.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A property that a lock must keep, whatever the load and the faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Invariant {
    /// No client enters while another holds the same key.
    MutualExclusion,
    /// The protected resource accepts no write made from a stale read.
    NoLostUpdate,
    /// A key's fencing tokens never repeat or go back.
    RisingTokens,
    /// When two holds overlap, at least one holder is told.
    LossReported,
    /// A `try_lock` returns within its wait.
    BoundedWait,
    /// No lock key outlives its last release.
    NoLeak,
}

impl Invariant {
    pub const ALL: [Self; 6] = [
        Self::MutualExclusion,
        Self::NoLostUpdate,
        Self::RisingTokens,
        Self::LossReported,
        Self::BoundedWait,
        Self::NoLeak,
    ];

    /// Its name in scenarios, results and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::MutualExclusion => "mutual_exclusion",
            Self::NoLostUpdate => "no_lost_update",
            Self::RisingTokens => "rising_tokens",
            Self::LossReported => "loss_reported",
            Self::BoundedWait => "bounded_wait",
            Self::NoLeak => "no_leak",
        }
    }
}

impl fmt::Display for Invariant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
