//! What a violation says about the lock: that it has a flaw, or only that it is a lease lock.

use serde::Serialize;

/// The flaws come first, in the order that they are followed up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Diagnosis {
    ReleasedByAnother,
    TwoHolders,
    NoExpiry,
    NoReleaseOnFailure,
    KeyLeft,
    TokenFell,
    WatchdogStopped,
    LossUntold,
    LateSignal,
    DeadlineMissed,
    LeaseRanOut,
    LateGrant,
    ServerForgot,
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
        matches!(self, Self::WatchdogStopped | Self::LateSignal | Self::DeadlineMissed)
    }

    /// Whether a lock with the flaw `cause` shows this too, for that reason alone.
    pub fn follows_from(self, cause: Self) -> bool {
        let is_overlap =
            matches!(self, Self::WatchdogStopped | Self::LossUntold | Self::LateSignal);
        match cause {
            Self::ReleasedByAnother => is_overlap || self == Self::TwoHolders,
            Self::TwoHolders => is_overlap,
            Self::NoExpiry | Self::NoReleaseOnFailure => self == Self::KeyLeft,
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
            Self::TokenFell => ("token-fell", "A fencing token repeats or goes back"),
            Self::WatchdogStopped => {
                ("watchdog-stopped", "The watchdog lets a lease run out that it could have renewed")
            }
            Self::LossUntold => ("loss-untold", "A holder loses its lock and is never told"),
            Self::LateSignal => {
                ("late-signal", "The loss signal comes after the next owner has entered")
            }
            Self::DeadlineMissed => ("deadline-missed", "try_lock returns long after its wait"),
            Self::LeaseRanOut => {
                ("lease-ran-out", "A holder that was paused, cut off or slow outlived its lease")
            }
            Self::LateGrant => {
                ("late-grant", "A grant was delayed, and may have run out on its way")
            }
            Self::ServerForgot => {
                ("server-forgot", "Redis forgot the lock, failed over, or had its clock moved")
            }
            Self::OrphanExpires => {
                ("orphan-expires", "A lost command left a key locked until its ttl")
            }
            Self::MachineStalled => ("machine-stalled", "The whole machine stalled"),
        }
    }
}
