//! The safety properties that a run is judged by. Each has a file with its `DECLARATION` and its check.

mod bounded_wait;
mod check;
mod coverage;
mod floors;
mod lease_kept;
mod logged_tokens;
pub(crate) mod loss_reported;
mod mutual_exclusion;
mod no_leak;
pub(crate) mod no_lost_update;
pub(crate) mod rising_tokens;
mod stale_token;
mod state;
mod verified;
mod violation;

pub(crate) use check::{Check, Declaration, Scope};
pub(crate) use coverage::Coverage;
use serde::{Deserialize, Serialize};
pub(crate) use state::{CheckState, Clocks, Skew};
use strum::{Display, IntoStaticStr, VariantArray};
pub use violation::Violation;
pub(crate) use violation::{Names, Wording};

/// A property that a lock must keep, whatever the load and the faults.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Invariant {
    MutualExclusion,
    NoLostUpdate,
    RisingTokens,
    LossReported,
    BoundedWait,
    NoLeak,
    LeaseKept,
    Verified,
}

impl Invariant {
    pub(crate) fn declaration(self) -> Declaration {
        match self {
            Self::MutualExclusion => mutual_exclusion::DECLARATION,
            Self::NoLostUpdate => no_lost_update::DECLARATION,
            Self::RisingTokens => rising_tokens::DECLARATION,
            Self::LossReported => loss_reported::DECLARATION,
            Self::BoundedWait => bounded_wait::DECLARATION,
            Self::NoLeak => no_leak::DECLARATION,
            Self::LeaseKept => lease_kept::DECLARATION,
            Self::Verified => verified::DECLARATION,
        }
    }

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::VARIANTS.iter().copied()
    }

    /// Whether it is judged from a server's traffic, and not from clients' own stamps.
    pub fn is_of_traffic(self) -> bool {
        self.declaration().scope == Scope::Traffic
    }

    /// Whether a run of drivers is judged by it. An app is judged by the others.
    pub fn is_of_drivers(self) -> bool {
        !matches!(self.declaration().scope, Scope::Traffic | Scope::Data)
    }

    /// Those that a run is judged by.
    pub fn of_run(has_app: bool) -> impl Iterator<Item = Self> + Clone {
        Self::all().filter(move |one| one.is_of_drivers() != has_app)
    }

    /// Its name in scenarios, results and metrics.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What a violation of it means.
    pub fn headline(self) -> &'static str {
        self.declaration().headline
    }

    /// What keeping it means, after a variant's name.
    pub fn kept(self) -> &'static str {
        self.declaration().kept
    }
}
