//! A claim's last stage: releasing until Redis has nothing of it, or cannot have any more.

use std::time::Duration;

use super::backoff::Backoff;
use super::{CallerId, Claim, Context, Effect, Operation, Reply, Time, earliest};
use crate::Error;

/// A queued claim can be handed the lock for this long after it was last heard from.
const SILENCE: Duration = Duration::from_secs(1);

/// How long we try to head off an acquire that may be stuck in the network.
const DOUBT_MAX: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub(super) struct Parting {
    pub claim: Claim,
    ttl: Duration,
    last_token: u64,
    pub passed: bool,
    /// The holds were sound, whatever has become of the key since.
    pub is_proven: bool,
    /// The seat wants to know whether the callers come straight back.
    pub counts_returns: bool,
    releasing: bool,
    resent: bool,
    done: bool,
    send_at: Time,
    backoff: Backoff,
    began: Time,
    lease_over_at: Time,
    /// Releases that await the outcome, when they stop waiting, and what they are told then.
    calls: Vec<CallerId>,
    settle_by: Time,
    warned: bool,
    trouble: Option<Error>,
}

impl Parting {
    pub fn new(now: Time, claim: Claim, ttl: Duration, last_token: u64) -> Self {
        Self {
            claim,
            ttl,
            last_token,
            passed: false,
            is_proven: false,
            counts_returns: false,
            releasing: false,
            resent: false,
            done: false,
            send_at: now,
            backoff: Backoff::default(),
            began: now,
            lease_over_at: now + ttl + SILENCE,
            calls: Vec::new(),
            settle_by: now,
            warned: false,
            trouble: None,
        }
    }

    pub fn outlast(&mut self, time: Time) {
        self.lease_over_at = self.lease_over_at.max(time);
    }

    pub fn report_to(&mut self, calls: Vec<CallerId>, settle_by: Time, warned: bool) {
        (self.calls, self.settle_by, self.warned) = (calls, settle_by, warned);
    }

    pub fn is_done(&self) -> bool {
        self.done
    }

    /// Whether this claim may be what a later one of ours found in its way.
    pub fn may_block(&self) -> bool {
        !self.done && self.claim.left_trace
    }

    pub fn answered(&mut self, context: &mut Context, reply: Reply) {
        self.releasing = false;
        match reply {
            Reply::Failed(failure) if !failure.is_final() => {
                self.resent |= failure.may_have_run;
                self.trouble = Some(failure.error);
                self.send_at = context.now + self.backoff.next(self.ttl);
            }
            Reply::Failed(failure) => self.finish(context, Err(failure.error)),
            Reply::Held(true) => self.finish(context, Ok(())),
            _ => self.finish(context, Err(Error::Lost)),
        }
    }

    pub fn poll(&mut self, context: &mut Context) -> Option<Time> {
        if !self.calls.is_empty() && context.now >= self.settle_by {
            let trouble = self.trouble.take().unwrap_or_else(Error::silent);
            self.settle(context, Err(if self.warned { Error::Lost } else { trouble }));
        }
        let settle_by = (!self.calls.is_empty()).then_some(self.settle_by);
        // A release never overtakes its own acquire: it waits until that is answered or given up on.
        if self.done || self.releasing || self.claim.asked_at.is_some() {
            return settle_by;
        }
        if self.claim.in_doubt {
            self.outlast(self.began + DOUBT_MAX);
        }
        let has_failed_for_good = self.send_at > self.lease_over_at && self.calls.is_empty();
        if !self.claim.left_trace || has_failed_for_good {
            self.done = true;
            return None;
        }
        if self.send_at > context.now {
            return earliest([settle_by, Some(self.send_at)]);
        }
        let Self { last_token, passed, began, resent, .. } = *self;
        let withdraws = self.claim.in_doubt;
        context
            .send(&self.claim, Operation::Release { last_token, passed, began, withdraws, resent });
        self.releasing = true;
        settle_by
    }

    fn finish(&mut self, context: &mut Context, outcome: Result<(), Error>) {
        self.done = true;
        self.settle(context, outcome);
    }

    fn settle(&mut self, context: &mut Context, outcome: Result<(), Error>) {
        let outcome = if self.is_proven && outcome == Err(Error::Lost) { Ok(()) } else { outcome };
        let calls = self.calls.drain(..);
        context.effects.extend(calls.map(|call| Effect::Settle { call, outcome: outcome.clone() }));
    }
}
