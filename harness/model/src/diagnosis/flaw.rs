//! The flaws that `explore` can find in a lock.

use serde::Serialize;
use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// Each doc comment says what shows it, and is its row in the manual.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Flaw {
    /// Two holders within their leases, after a release that outlasted its own lease
    #[strum(message = "A late release frees the next owner's lock")]
    ReleasedByAnother,
    /// Two holders within their leases, and no server was seen to do anything that could lose either grant
    #[strum(message = "Two owners hold a key while both leases still run")]
    TwoHolders,
    /// The same across a planned failover, in which every server was up and in reach
    #[strum(message = "A planned failover gives a key two holders")]
    UnsafeFailover,
    /// A lock key with no ttl is left at the end
    #[strum(message = "A lock with no expiry outlives its owner")]
    NoExpiry,
    /// A key is left after work that failed and did not release
    #[strum(message = "Work that fails never releases its lock")]
    NoReleaseOnFailure,
    /// A key that nobody holds outlives its ttl, or is left although Redis was always reachable
    #[strum(message = "A key stays locked although nobody holds it")]
    KeyLeft,
    /// A key is left after such a failover
    #[strum(message = "A planned failover leaves a key locked that nobody holds")]
    LeftByFailover,
    /// Clients wait and nobody enters, for three ttls and 10 s after the last fault, or 30 s after a possible
    /// failover
    #[strum(message = "Nobody gets the lock again, long after the last fault")]
    Stuck,
    /// A token repeats or goes back, with no clock jump and no delayed grant to explain it
    #[strum(message = "A fencing token repeats or goes back")]
    TokenFell,
    /// A lease runs out under a watchdog that met no obstacle, or only one plain error reply
    #[strum(message = "The watchdog lets a lease run out that it could have renewed")]
    WatchdogStopped,
    /// Two holds overlap, and both releases succeed with neither holder told
    #[strum(message = "A holder loses its lock and is never told")]
    LossUntold,
    /// With `on_loss = "abort"`, a holder that was not paused is still working when the next one enters
    #[strum(message = "The loss signal comes after the next owner has entered")]
    LateSignal,
    /// A `try_lock` returns over 500 ms after its wait, or `gate.wait_tolerance` if that is longer. Or it says
    /// "busy" well before its wait is over
    #[strum(message = "try_lock does not keep to its wait")]
    DeadlineMissed,
    /// An [app](app.md#the-verdict)'s `verify` finds the data wrong
    #[strum(message = "The app's data ends up wrong")]
    WrongData,
}

impl Flaw {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub(super) fn headline(self) -> &'static str {
        self.get_message().unwrap_or_default()
    }

    pub(super) fn follows_from(self, other: Self) -> bool {
        let is_overlap =
            matches!(self, Self::WatchdogStopped | Self::LossUntold | Self::LateSignal);
        match other {
            Self::ReleasedByAnother => {
                is_overlap || matches!(self, Self::TwoHolders | Self::UnsafeFailover)
            }
            Self::TwoHolders => is_overlap || self == Self::UnsafeFailover,
            Self::NoExpiry | Self::NoReleaseOnFailure => {
                matches!(self, Self::KeyLeft | Self::LeftByFailover | Self::Stuck)
            }
            Self::KeyLeft => matches!(self, Self::LeftByFailover | Self::Stuck),
            Self::LeftByFailover => self == Self::Stuck,
            _ => false,
        }
    }
}
