//! A claim's last stage: releasing until Redis has nothing of it, or cannot have any more.

use std::time::Duration;

use super::acquiring::SILENCE_MAX;
use super::backoff::Backoff;
use super::{CallerId, Claim, Context, Effect, Operation, Reply, Time, earliest};
use crate::Error;

/// How long we try to head off an acquire that may be stuck in the network, and Redis remembers to.
pub(crate) const WITHDRAWAL_LIFE: Duration = Duration::from_secs(120);

/// The longest that a caller waits for its release, which goes on without it.
pub(super) const WAIT_MAX: Duration = Duration::from_secs(30);

/// How long a release that the primary has taken is waited for, in case that primary is being
/// replaced. A planned failover, or the loss of a replica, is over by then.
const REPLICATION_WAIT: Duration = Duration::from_secs(5);
const REPLICATION_PAUSE_MIN: Duration = Duration::from_millis(50);
const REPLICATION_PAUSE_MAX: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct Releasing {
    pub claim: Claim,
    ttl: Duration,
    entered: bool,
    in_flight: bool,
    resent: bool,
    /// When the primary first took the release without its replicas.
    unreplicated_since: Option<Time>,
    done: bool,
    send_at: Time,
    backoff: Backoff,
    began: Time,
    page: u64,
    lease_over_at: Time,
    /// Releases that await the outcome, when they stop waiting, and what they are told then.
    calls: Vec<CallerId>,
    settle_by: Time,
    warned: bool,
    error: Option<Error>,
}

impl Releasing {
    /// For a claim under which nobody entered.
    pub fn unused(context: &Context, claim: Claim, ttl: Duration) -> Self {
        let now = context.now;
        Self {
            claim,
            ttl,
            entered: false,
            in_flight: false,
            resent: false,
            unreplicated_since: None,
            done: false,
            send_at: now,
            backoff: Backoff::default(),
            began: now,
            page: context.receipts.latest(),
            lease_over_at: now + ttl + SILENCE_MAX,
            calls: Vec::new(),
            settle_by: now,
            warned: false,
            error: None,
        }
    }

    /// For a claim whose last holder could rely on its lease until `expires`.
    pub fn entered(context: &mut Context, claim: Claim, ttl: Duration, expires: Time) -> Self {
        // A renewal that was never confirmed may have run all the same.
        let lease_over_at = expires.max(context.now) + ttl;
        let page = context.receipts.begin(context.now);
        Self { entered: true, lease_over_at, page, ..Self::unused(context, claim, ttl) }
    }

    pub fn report_to(&mut self, calls: Vec<CallerId>, settle_by: Time, warned: bool) {
        (self.calls, self.warned) = (calls, warned);
        self.settle_by = settle_by.min(self.began + WAIT_MAX);
    }

    pub fn is_done(&self) -> bool {
        self.done
    }

    /// Whether a process that exits now may leave the lock taken.
    pub fn is_pending(&self, now: Time) -> bool {
        self.unreplicated_since.is_none_or(|since| now < since + REPLICATION_WAIT)
    }

    /// Whether this claim may be what a later one of ours finds in its way.
    pub fn may_block(&self) -> bool {
        !self.done && self.claim.left_trace && self.unreplicated_since.is_none()
    }

    /// The next connection may lead to a new primary, which has yet to hear of the release.
    pub fn disconnected(&mut self, now: Time) {
        if self.unreplicated_since.is_some() {
            self.send_at = now;
        }
    }

    pub fn answered(&mut self, context: &mut Context, reply: Reply) {
        self.in_flight = false;
        match reply {
            Reply::Failed(failure) if !failure.is_final() => {
                self.resent |= failure.may_have_run();
                self.error = Some(failure.error);
                self.send_at = context.now + self.backoff.next(self.ttl);
            }
            Reply::Failed(failure) => self.finish(context, Err(failure.error)),
            Reply::Held(true) => self.finish(context, Ok(())),
            Reply::Unreplicated { held } if held || self.resent => {
                if !held {
                    self.settle(context, Err(Error::Lost));
                }
                let since = *self.unreplicated_since.get_or_insert(context.now);
                let pause = context.now.saturating_sub(since) / 8;
                self.send_at =
                    context.now + pause.clamp(REPLICATION_PAUSE_MIN, REPLICATION_PAUSE_MAX);
                self.settle_by = self.settle_by.min(since + REPLICATION_WAIT);
                self.resent = true;
            }
            _ => self.finish(context, Err(Error::Lost)),
        }
    }

    pub fn poll(&mut self, context: &mut Context) -> Option<Time> {
        if !self.calls.is_empty() && context.now >= self.settle_by {
            let outcome = match self.unreplicated_since {
                _ if self.warned => Err(Error::Lost),
                Some(_) => Ok(()),
                None => Err(self.error.take().unwrap_or_else(Error::silent)),
            };
            self.settle(context, outcome);
        }
        let settle_by = (!self.calls.is_empty()).then_some(self.settle_by);
        // A release never overtakes its own acquire: it waits until that is answered or given up on.
        if self.done || self.in_flight || self.claim.asked_at.is_some() {
            return settle_by;
        }
        if self.claim.in_doubt {
            self.lease_over_at = self.lease_over_at.max(self.began + WITHDRAWAL_LIFE);
        }
        let has_failed_for_good = self.send_at > self.lease_over_at && self.calls.is_empty();
        if !self.claim.left_trace || has_failed_for_good {
            self.end(context);
            return None;
        }
        if self.send_at > context.now {
            return earliest([settle_by, Some(self.send_at)]);
        }
        let Self { entered, page, resent, .. } = *self;
        let withdraws = self.claim.in_doubt;
        context.send(&self.claim, Operation::Release { entered, page, withdraws, resent });
        self.in_flight = true;
        settle_by
    }

    fn finish(&mut self, context: &mut Context, outcome: Result<(), Error>) {
        self.end(context);
        self.settle(context, outcome);
    }

    fn end(&mut self, context: &mut Context) {
        if !std::mem::replace(&mut self.done, true) && self.entered {
            context.receipts.end(self.page);
        }
    }

    fn settle(&mut self, context: &mut Context, outcome: Result<(), Error>) {
        let calls = self.calls.drain(..);
        context.effects.extend(calls.map(|call| Effect::Settle { call, outcome: outcome.clone() }));
    }
}
