//! What a seat says to Redis and to its callers, and what it hears back.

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
        /// Join the queue if the lock is busy.
        joins: bool,
        waited: Duration,
        /// Send this before the release that goes with it, so that the hand-off sees this claim.
        ahead: bool,
    },
    /// Has a grant acknowledged by replicas, or its token stored by a quorum.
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
        /// Zero if nobody entered under this claim.
        last_token: u64,
        /// More than one caller entered under it.
        passed: bool,
        /// The same in each resend.
        began: Time,
        withdraws: bool,
        resent: bool,
    },
    /// Asks who holds the lock.
    Inspect,
    /// Releases on another owner's behalf.
    Force {
        owner: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reply {
    Granted {
        token: u64,
        confirmed: bool,
    },
    Busy {
        free_in: Option<Duration>,
        /// The holder will announce its release on Redisson's channel, not hand the lock off.
        announced: bool,
    },
    /// Whether the claim held the lock when the request ran.
    Held(bool),
    Holder(Option<String>),
    Failed(Failure),
}

impl Reply {
    pub fn failed(error: Error, may_have_run: bool) -> Self {
        Self::Failed(Failure { error, may_have_run })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub error: Error,
    /// The request may have run, or may still.
    pub may_have_run: bool,
}

impl Failure {
    pub fn is_final(&self) -> bool {
        !matches!(self.error, Error::Unavailable(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Grant {
    /// The lease began no earlier than this.
    pub since: Time,
    pub ttl: Duration,
    pub token: u64,
    pub tokens: u32,
    /// False while a replica or a quorum has yet to vouch for it.
    pub confirmed: bool,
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
    /// Listen on Redisson's channel for as long as the seat lasts.
    Watch,
    /// Let the callers that were just answered run, and then call [`super::Seat::recalled`].
    Recall,
    Enter {
        caller: CallerId,
        token: u64,
        valid_until: Time,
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
