//! What a lock state says to Redis and to its callers, and what it hears back.

use std::time::Duration;

use super::{CallerId, Time};
use crate::Error;

/// Every request gets exactly one [`Reply`], if only a failure, and is safe to send again.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub claim: u64,
    pub sent: Time,
    pub operation: Operation,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operation {
    Acquire {
        ttl: Duration,
        tokens: u32,
        /// How to wait if the lock is busy. Without these, the claim does not join the queue.
        queue: Option<QueueTerms>,
        /// Send this before the release that goes with it, so that the hand-off sees this claim.
        ahead: bool,
    },
    /// Has a quorum store a grant's tokens.
    Confirm {
        ttl: Duration,
        last_token: u64,
    },
    Renew {
        ttl: Duration,
    },
    /// Asks whether the claim still holds the lock.
    Verify,
    Release {
        /// A caller entered under this claim.
        entered: bool,
        /// Where its receipt is written. It is the same in each resend.
        page: u64,
        /// An acquire of this claim may still arrive, and must be turned down.
        withdraws: bool,
        /// An earlier release of this claim may have run.
        resent: bool,
    },
    /// Asks who holds the lock.
    Inspect,
    /// Releases on another owner's behalf.
    Force {
        owner: String,
    },
}

/// All but `waited` are counted from when Redis gets the request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct QueueTerms {
    pub waited: Duration,
    /// For this long a hand-off grants the lock outright. After that it makes an offer.
    pub ready_for: Duration,
    /// After this long a hand-off skips the claim.
    pub silent_after: Duration,
    /// It will not ask again soon, so the next hand-off must wake it. It asks for the same caller
    /// as before, so it is not moved back in the queue.
    pub is_idle: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reply {
    Granted {
        token: u64,
    },
    Busy {
        free_in: Option<Duration>,
        /// The holder will announce its release on Redisson's channel, not hand the lock off.
        announced: bool,
    },
    /// Whether the claim held the lock when the request ran.
    Held(bool),
    /// A release ran, but a failover may undo it, since too few replicas have acknowledged it.
    Unreplicated {
        held: bool,
    },
    Holder(Option<String>),
    Failed(Failure),
}

impl Reply {
    pub fn failed(error: Error, execution: Execution) -> Self {
        Self::Failed(Failure { error, execution })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub error: Error,
    pub execution: Execution,
}

/// What became of a request that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Execution {
    Never,
    /// It may have run, or may still.
    Unknown,
    /// It ran, at least in part, and will not again.
    Done,
}

impl Failure {
    pub fn is_final(&self) -> bool {
        !matches!(self.error, Error::Unavailable(_))
    }

    pub fn may_have_run(&self) -> bool {
        self.execution != Execution::Never
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Grant {
    /// The lease began no earlier than this.
    pub since: Time,
    pub ttl: Duration,
    pub token: u64,
    pub tokens: u32,
}

impl Grant {
    pub(super) fn last_token(&self) -> u64 {
        self.token + u64::from(self.tokens) - 1
    }

    /// The earliest moment at which its lease can end.
    pub(super) fn ends(&self) -> Time {
        self.since + self.ttl
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Effect {
    Send(Request),
    /// Listen on Redisson's channel for as long as the lock state lasts.
    Listen,
    Enter {
        caller: CallerId,
        token: u64,
        valid_until: Time,
    },
    /// If the caller has not entered by now, call [`super::LockState::revoke`].
    EntryDue {
        caller: CallerId,
    },
    /// The caller is out of the line, and gets its place back by joining again.
    Rejoin {
        caller: CallerId,
    },
    Refuse {
        caller: CallerId,
        error: Error,
    },
    /// `margin` is what was left of the old lease.
    Renewed {
        caller: CallerId,
        valid_until: Time,
        margin: Duration,
    },
    Lost {
        caller: CallerId,
    },
    /// The outcome of a release or an extension that somebody awaits.
    Settle {
        call: CallerId,
        outcome: Result<(), Error>,
    },
}
