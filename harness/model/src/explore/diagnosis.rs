//! What a violation says about the lock: that it has a flaw, or only that it is a lease lock.

use std::fmt;

use serde::Serialize;

use crate::invariant::Invariant;

/// What a scenario's gate catches a flaw by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    Of(Invariant),
    /// A threshold on that figure.
    StuckMax,
}

impl fmt::Display for Breach {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Of(invariant) => invariant.fmt(formatter),
            Self::StuckMax => formatter.write_str("stuck_max"),
        }
    }
}

/// The flaws come first, in the order that they are followed up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Diagnosis {
    ReleasedByAnother,
    TwoHolders,
    NoExpiry,
    NoReleaseOnFailure,
    KeyLeft,
    Stuck,
    TokenFell,
    WatchdogStopped,
    LossUntold,
    LateSignal,
    DeadlineMissed,
    LeaseRanOut,
    LateGrant,
    ServerForgot,
    FailedOver,
    OrphanExpires,
    MachineStalled,
}

impl Diagnosis {
    /// Whether a sound lock would have avoided it.
    pub fn is_flaw(self) -> bool {
        self < Self::LeaseRanOut
    }

    /// Whether a worker that was starved of CPU for a moment would look the same.
    pub fn rests_on_timing(self) -> bool {
        matches!(
            self,
            Self::Stuck | Self::WatchdogStopped | Self::LateSignal | Self::DeadlineMissed
        )
    }

    /// Whether a lock with the flaw `cause` shows this too, for that reason alone.
    pub fn follows_from(self, cause: Self) -> bool {
        let is_overlap =
            matches!(self, Self::WatchdogStopped | Self::LossUntold | Self::LateSignal);
        match cause {
            Self::ReleasedByAnother => is_overlap || self == Self::TwoHolders,
            Self::TwoHolders => is_overlap,
            Self::NoExpiry | Self::NoReleaseOnFailure => {
                matches!(self, Self::KeyLeft | Self::Stuck)
            }
            Self::KeyLeft => self == Self::Stuck,
            _ => false,
        }
    }

    /// For a file.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn headline(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::ReleasedByAnother => {
                ("released-by-another", "A late release frees the next owner's lock")
            }
            Self::TwoHolders => {
                ("two-holders", "Two owners hold a key while both leases still run")
            }
            Self::NoExpiry => ("no-expiry", "A lock with no expiry outlives its owner"),
            Self::NoReleaseOnFailure => {
                ("no-release-on-failure", "Work that fails never releases its lock")
            }
            Self::KeyLeft => ("key-left", "A key stays locked although nobody holds it"),
            Self::Stuck => ("stuck", "Nobody gets the lock again, long after the last fault"),
            Self::TokenFell => ("token-fell", "A fencing token repeats or goes back"),
            Self::WatchdogStopped => {
                ("watchdog-stopped", "The watchdog lets a lease run out that it could have renewed")
            }
            Self::LossUntold => ("loss-untold", "A holder loses its lock and is never told"),
            Self::LateSignal => {
                ("late-signal", "The loss signal comes after the next owner has entered")
            }
            Self::DeadlineMissed => ("deadline-missed", "try_lock does not keep to its wait"),
            Self::LeaseRanOut => {
                ("lease-ran-out", "A holder that was paused, cut off or slow outlived its lease")
            }
            Self::LateGrant => {
                ("late-grant", "A grant was delayed, and may have run out on its way")
            }
            Self::ServerForgot => {
                ("server-forgot", "Redis forgot the lock, or had its clock moved")
            }
            Self::FailedOver => {
                ("failed-over", "Two holders met when a replica may have taken over")
            }
            Self::OrphanExpires => {
                ("orphan-expires", "A lost command left a key locked until its ttl")
            }
            Self::MachineStalled => ("machine-stalled", "The whole machine stalled"),
        }
    }
}
