//! Says why a violation happened, from the timeline and the stamps, or that it cannot tell.

mod attribution;
mod candidate;
mod holders;
mod lease;
mod remedy;

pub(crate) use attribution::Causes;
pub use remedy::Remedy;
pub(crate) use remedy::{FENCE, Situation};
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use crate::history::HoldEnd;
use crate::timeline::ServerEventKind;

/// Each doc comment says when it is given, and is its row in the manual.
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
    EnumMessage,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// The holder had held for a whole lease when the other entered
    #[strum(message = "the lease ran out while the work went on")]
    LeaseRanOut,
    /// No renewal was confirmed for a ttl, and a fault or an outage stood in their way for as long as the
    /// lock's renewals leave
    #[strum(message = "the holder's renewals did not get through")]
    RenewalsBlocked,
    /// Under a watchdog, no renewal was confirmed for a ttl, while the worker ran and could reach Redis
    #[strum(message = "the lock did not renew its lease, though nothing stood in the way")]
    NotRenewed,
    /// The holder was paused for long enough to lose a lock that it would otherwise have kept or left in time
    #[strum(message = "the holder was paused until its lease ran out")]
    HolderPaused,
    /// The same, or a `try_lock` was late, with no pause: the worker reported nothing for that long, while the
    /// harness ran
    #[strum(message = "the client's process was blocked or starved for too long")]
    WorkerBlocked,
    /// A fault held up a grant's reply while its lease ran
    #[strum(message = "the grant's reply was held up while its lease ran")]
    GrantCameLate,
    /// A client that had lost the lock released it during the hold, and was not told "not the owner". Or a
    /// worker with no hold to release sent `DEL` or `UNLINK` for the key
    #[strum(message = "another owner released the holder's lock")]
    ReleasedByAnother,
    /// Two clients of one worker overlapped within a lease, while the lock kept other workers out
    #[strum(message = "two clients of one process count as one owner")]
    SharedOwner,
    /// The holds did not overlap, but the first one's write landed after the second had read
    #[strum(message = "the write landed after its lock was released")]
    WriteAfterRelease,
    /// During the hold, a primary restarted without `appendfsync always`, or evicted or flushed keys
    #[strum(message = "the server forgot the lock")]
    ServerForgot,
    /// A primary restarted from a snapshot, and then a released lock was back or a token fell
    #[strum(message = "the server restarted from an old snapshot")]
    OldSnapshot,
    /// A replica took over from a primary that was down or had stepped down, and the other entered sooner
    /// than a replicated lease would allow, or replication was cut
    #[strum(message = "a replica took over, and lacked the primary's last writes")]
    Failover,
    /// The same, while the old primary still ran: cut off, paused, or not yet told
    #[strum(message = "a replica took over while the old primary still ran")]
    SplitBrain,
    /// A primary's clock gained enough to end the lease. For a token, it went back
    #[strum(message = "the server's clock jumped")]
    ClockJumped,
    /// A fault or an outage kept a late `try_lock` from its answer
    #[strum(message = "Redis was kept from answering")]
    RedisUnreachable,
    /// A `try_lock` said "busy" well before its wait was over
    #[strum(message = "the lock gave up, and `tries` does not allow that")]
    GaveUpEarly,
    /// A leaked key's last holder did not release it
    #[strum(message = "its holder never called release")]
    NeverReleased,
    /// A leaked key's last holder was killed
    #[strum(message = "its holder was killed, and the key has no expiry")]
    HolderKilled,
    /// A leaked key's last release failed
    #[strum(message = "its release failed, and was not made good")]
    ReleaseFailed,
    /// A leaked key's last attempts ended without it, under a fault that can lose a grant
    #[strum(message = "an acquire took the key, and its caller never learned of it")]
    GrantUnclaimed,
    /// The driver is `none`
    #[strum(message = "the driver takes no lock")]
    NoLock,
    /// A stall of the whole machine is enough to explain it, and nothing else surely does. The run is then
    /// inconclusive, not failed
    #[strum(message = "the whole machine stalled")]
    MachineStalled,
    /// None of these fits, or several may and none surely does
    #[strum(message = "the evidence does not show why")]
    Unknown,
}

impl Cause {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    /// Its name in results and metrics.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// A clause that can follow "because" or "Why:".
    pub fn explanation(self) -> &'static str {
        self.get_message().unwrap_or_default()
    }

    /// Of an owner that came back after its hold had ended so.
    pub fn of_hold_end(how: HoldEnd) -> Self {
        match how {
            HoldEnd::Expired => Self::LeaseRanOut,
            HoldEnd::Deleted => Self::ReleasedByAnother,
            HoldEnd::Flushed => Self::ServerForgot,
            _ => Self::Unknown,
        }
    }

    /// Of a lock that was lost to it.
    pub(crate) fn of_server_event(kind: ServerEventKind) -> Self {
        match kind {
            ServerEventKind::Restart(_) | ServerEventKind::Eviction => Self::ServerForgot,
            ServerEventKind::ClockStep { .. } => Self::ClockJumped,
            ServerEventKind::Failover => Self::Failover,
            ServerEventKind::SplitBrain => Self::SplitBrain,
        }
    }
}
