//! A claim's second stage: holding the lock, renewing it, and handing it off among local callers.

use std::time::Duration;

use super::backoff::Backoff;
use super::holder::Holder;
use super::local_hand_off::LocalHandOff;
use super::releasing::Releasing;
use super::waiters::{Waiter, Waiters};
use super::{CallerId, Claim, Context, Effect, Grant, Operation, Reply, Request, Time, earliest};
use crate::Error;

#[derive(Debug)]
pub(super) struct Holding {
    pub claim: Claim,
    grant: Grant,
    holder: Holder,
    hand_off: LocalHandOff,
    /// Redis said that the claim does not hold the lock.
    gone: bool,
    renewing: bool,
    verifying: bool,
    /// Something happened at this time that may have cost us the lock.
    suspect_since: Option<Time>,
    retry_at: Time,
    backoff: Backoff,
    /// Calls of `extend`, with the moment that each wants the lease to reach.
    extensions: Vec<(CallerId, Time)>,
}

impl Holding {
    pub fn begin(
        context: &mut Context,
        claim: Claim,
        grant: Grant,
        first: &Waiter,
        hand_off: LocalHandOff,
    ) -> Self {
        Self {
            claim,
            grant,
            holder: Holder::enter(context, first, grant.token, grant.ends()),
            hand_off,
            gone: false,
            renewing: false,
            verifying: false,
            suspect_since: None,
            retry_at: Time::ZERO,
            backoff: Backoff::default(),
            extensions: Vec::new(),
        }
    }

    pub fn is_held_by(&self, caller: CallerId) -> bool {
        self.holder.caller == caller
    }

    pub fn suspect(&mut self, now: Time) {
        self.suspect_since = Some(now);
        self.hand_off.stop();
    }

    pub fn extend(&mut self, context: &mut Context, call: CallerId, ttl: Duration) {
        self.extensions.push((call, context.now + ttl));
        self.hand_off.stop();
        self.warn_if_due(context);
    }

    /// The holder has left. Says whether the lock was handed off to the next caller.
    pub fn leave(&mut self, context: &mut Context, waiters: &mut Waiters, awaited: bool) -> bool {
        self.warn_if_due(context);
        if awaited {
            self.hand_off.await_proof(self.holder.caller, context.now);
        }
        // The next holder must have a fresh token and a full lease.
        let ttl = self.holder.expiry.ttl();
        let hands_off = !self.holder.warned
            && self.holder.token < self.grant.last_token()
            && context.now + ttl <= self.grant.ends()
            && waiters.first().is_some_and(|next| next.ttl() == ttl)
            && self.hand_off.admit();
        if hands_off && let Some(next) = waiters.pop() {
            self.holder = Holder::enter(context, &next, self.holder.token + 1, self.grant.ends());
        }
        hands_off
    }

    /// Does what the time calls for. Says whether the hold goes on.
    pub fn advance(&mut self, context: &mut Context) -> bool {
        self.warn_if_due(context);
        !self.gone && context.now < self.holder.ends()
    }

    pub fn answered(&mut self, context: &mut Context, request: &Request, reply: Reply) {
        match request.operation {
            Operation::Renew { .. } => self.renewing = false,
            Operation::Verify => self.verifying = false,
            _ => return,
        }
        match reply {
            Reply::Held(true) => self.confirmed(context, request),
            Reply::Held(false) => self.gone = true,
            _ => {
                self.hand_off.stop();
                self.retry_at = context.now + self.backoff.next(self.holder.expiry.ttl());
            }
        }
        self.warn_if_due(context);
    }

    fn confirmed(&mut self, context: &mut Context, request: &Request) {
        self.backoff = Backoff::default();
        self.suspect_since.take_if(|since| *since <= request.sent);
        self.hand_off.proven(context, request.sent);

        // A renewal that is confirmed too late is no use: the holder may have seen the time run out.
        self.warn_if_due(context);
        if let (Operation::Renew { ttl }, false) = (&request.operation, self.holder.warned) {
            let margin = self.holder.expires.saturating_sub(context.now);
            let expires = self.holder.expires.max(request.sent + *ttl);
            self.holder.expires = expires;
            let (caller, valid_until) = (self.holder.caller, self.holder.valid_until());
            context.effects.push(Effect::Renewed { caller, valid_until, margin });
            let reached = self.extensions.extract_if(.., |(_, wanted)| *wanted <= expires);
            context
                .effects
                .extend(reached.map(|(call, _)| Effect::Settle { call, outcome: Ok(()) }));
        }
    }

    fn warn_if_due(&mut self, context: &mut Context) {
        if !self.holder.warned && (self.gone || context.now >= self.holder.valid_until()) {
            self.holder.warned = true;
            // The time between the signal and the release is for a caller that is inside.
            if self.holder.entry_due.take().is_some() {
                context.effects.push(Effect::EntryDue { caller: self.holder.caller });
            }
            context.effects.push(Effect::Lost { caller: self.holder.caller });
        }
        if self.holder.warned {
            self.fail_extensions(context);
        }
    }

    fn fail_extensions(&mut self, context: &mut Context) {
        let failed = self.extensions.drain(..);
        context
            .effects
            .extend(failed.map(|(call, _)| Effect::Settle { call, outcome: Err(Error::Lost) }));
    }

    pub fn poll(&mut self, context: &mut Context) -> Option<Time> {
        if self.holder.warned {
            return Some(self.holder.ends());
        }
        let wanted = self.extensions.iter().map(|(_, wanted)| *wanted).max();
        let due = |time: Option<Time>| time.map(|time| time.max(self.retry_at));
        let renewal_due =
            wanted.map(|_| context.now).or(self.holder.renewal_due(self.holder.expires));
        let mut renew_at = due(renewal_due).filter(|_| !self.renewing);
        let verify_due = self.suspect_since.or(self.hand_off.unproven_since());
        let mut verify_at = due(verify_due).filter(|_| !self.verifying);

        if renew_at.take_if(|time| *time <= context.now).is_some() {
            let ttl = wanted.map_or(self.holder.expiry.ttl(), |wanted| {
                let left = wanted.saturating_sub(context.now);
                Duration::from_millis(left.as_nanos().div_ceil(1_000_000).max(1) as u64)
            });
            context.send(&self.claim, Operation::Renew { ttl });
            self.renewing = true;
            // When the next one is due if this one succeeds, which then need not move the timer.
            renew_at = self.holder.renewal_due(context.now + self.holder.expiry.ttl());
        }
        if verify_at.take_if(|time| *time <= context.now).is_some() {
            context.send(&self.claim, Operation::Verify);
            self.verifying = true;
        }
        if self.holder.entry_due.take_if(|time| *time <= context.now).is_some() {
            context.effects.push(Effect::EntryDue { caller: self.holder.caller });
        }
        earliest([Some(self.holder.valid_until()), renew_at, verify_at, self.holder.entry_due])
    }

    pub fn end(mut self, context: &mut Context) -> Releasing {
        self.fail_extensions(context);
        let mut releasing =
            Releasing::entered(context, self.claim, self.grant.ttl, self.holder.expires);
        let settle_by = if self.gone { context.now } else { self.holder.ends() };
        releasing.report_to(self.hand_off.end(), settle_by, self.holder.warned);
        releasing
    }
}
