//! Says why a violation happened, from the faults and the stamps, or that it cannot tell.

mod circumstances;
mod expiry;
mod holders;
mod servers;
mod timeline;

pub use circumstances::Circumstances;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    LeaseRanOut,
    RenewalsBlocked,
    HolderPaused,
    GrantCameLate,
    ReleasedByAnother,
    ServerForgot,
    Failover,
    SplitBrain,
    ClockJumped,
    RedisUnreachable,
    GaveUpEarly,
    NeverReleased,
    HolderKilled,
    ReleaseFailed,
    GrantUnclaimed,
    NoLock,
    MachineStalled,
    Unknown,
}

impl Cause {
    pub const ALL: [Self; 18] = [
        Self::LeaseRanOut,
        Self::RenewalsBlocked,
        Self::HolderPaused,
        Self::GrantCameLate,
        Self::ReleasedByAnother,
        Self::ServerForgot,
        Self::Failover,
        Self::SplitBrain,
        Self::ClockJumped,
        Self::RedisUnreachable,
        Self::GaveUpEarly,
        Self::NeverReleased,
        Self::HolderKilled,
        Self::ReleaseFailed,
        Self::GrantUnclaimed,
        Self::NoLock,
        Self::MachineStalled,
        Self::Unknown,
    ];

    /// Its name in results and metrics.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// A clause that can follow "because" or "Why:".
    pub fn explanation(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::LeaseRanOut => ("lease_ran_out", "the lease ran out while the work went on"),
            Self::RenewalsBlocked => {
                ("renewals_blocked", "the holder's renewals did not get through")
            }
            Self::HolderPaused => {
                ("holder_paused", "the holder was paused until its lease ran out")
            }
            Self::GrantCameLate => {
                ("grant_came_late", "the grant's reply was held up while its lease ran")
            }
            Self::ReleasedByAnother => {
                ("released_by_another", "another owner released the holder's lock")
            }
            Self::ServerForgot => ("server_forgot", "the server forgot the lock"),
            Self::Failover => (
                "failover",
                "the primary died, and the replica that took over lacked its last writes",
            ),
            Self::SplitBrain => {
                ("split_brain", "the primary was cut off, and a replica took over beside it")
            }
            Self::ClockJumped => ("clock_jumped", "the server's clock jumped"),
            Self::RedisUnreachable => ("redis_unreachable", "a fault kept Redis from answering"),
            Self::GaveUpEarly => {
                ("gave_up_early", "the lock gave up, and `tries` does not allow that")
            }
            Self::NeverReleased => ("never_released", "its holder never called release"),
            Self::HolderKilled => {
                ("holder_killed", "its holder was killed, and the key has no expiry")
            }
            Self::ReleaseFailed => ("release_failed", "its release failed, and was not made good"),
            Self::GrantUnclaimed => {
                ("grant_unclaimed", "an acquire took the key, and its caller never learned of it")
            }
            Self::NoLock => ("no_lock", "the driver takes no lock"),
            Self::MachineStalled => ("machine_stalled", "the whole machine stalled"),
            Self::Unknown => ("unknown", "the evidence does not show why"),
        }
    }
}

/// A cause that the evidence supports.
#[derive(Clone, Copy)]
enum Suspect {
    /// It happened, and is enough to explain the violation.
    Sure(Cause),
    /// It may have happened, and would be enough.
    Possible(Cause),
}

/// The first sure cause; else a stall, so that it is never blamed on the lock; else the only
/// possible one.
fn settle(suspects: &[Suspect]) -> Cause {
    let mut possible = Vec::new();
    for suspect in suspects {
        match *suspect {
            Suspect::Sure(cause) => return cause,
            Suspect::Possible(cause) => possible.push(cause),
        }
    }
    match possible.first() {
        _ if possible.contains(&Cause::MachineStalled) => Cause::MachineStalled,
        Some(&first) if possible.iter().all(|&cause| cause == first) => first,
        _ => Cause::Unknown,
    }
}
