//! A claim's second stage: holding the lock, renewing it, and passing it among local callers.

use std::time::Duration;

use super::backoff::Backoff;
use super::holder::Holder;
use super::parting::Parting;
use super::passing::Passing;
use super::waiters::{Waiter, Waiters};
use super::{CallerId, Claim, Context, Effect, Grant, Operation, Reply, Request, Time, earliest};
use crate::Error;

#[derive(Debug)]
pub(super) struct Tenure {
    pub claim: Claim,
    grant: Grant,
    /// While the lock lingers, the one that left last.
    holder: Holder,
    pub passing: Passing,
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

impl Tenure {
    pub fn begin(
        context: &mut Context,
        claim: Claim,
        grant: Grant,
        first: &Waiter,
        passing: Passing,
    ) -> Self {
        Self {
            claim,
            grant,
            holder: Holder::enter(context, first, grant.token, grant.ends()),
            passing,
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
        self.holder.caller == caller && !self.passing.is_lingering()
    }

    pub fn suspect(&mut self, now: Time) {
        self.suspect_since = Some(now);
        self.passing.stop();
    }

    pub fn extend(&mut self, context: &mut Context, call: CallerId, ttl: Duration) {
        self.extensions.push((call, context.now + ttl));
        self.passing.stop();
        self.warn_if_due(context);
    }

    /// The holder has left. Says whether the tenure goes on.
    pub fn leave(&mut self, context: &mut Context, waiters: &mut Waiters, awaited: bool) -> bool {
        self.warn_if_due(context);
        let call = awaited.then_some(self.holder.caller);
        self.passing.note_hold(context.now, self.holder.entered, call);
        if !waiters.is_empty() {
            return self.pass(context, waiters);
        }
        awaited && !self.renewing && self.can_pass(context.now) && self.passing.linger(context)
    }

    /// Does what the time and the waiters call for. Says whether the tenure goes on.
    pub fn advance(&mut self, context: &mut Context, waiters: &mut Waiters) -> bool {
        self.warn_if_due(context);
        if !self.passing.is_lingering() {
            !self.gone && context.now < self.holder.ends()
        } else if waiters.is_empty() {
            self.can_pass(context.now) && !self.passing.gives_up(context.now)
        } else {
            self.pass(context, waiters)
        }
    }

    /// Whether one more holder could have a fresh token and a full lease.
    fn can_pass(&self, now: Time) -> bool {
        !self.holder.warned
            && self.holder.token < self.grant.last_token()
            && now + self.holder.expiry.ttl() <= self.grant.ends()
    }

    fn pass(&mut self, context: &mut Context, waiters: &mut Waiters) -> bool {
        let passes = self.can_pass(context.now)
            && waiters.first().is_some_and(|next| next.ttl() == self.holder.expiry.ttl())
            && self.passing.admit(context, waiters.len());
        if passes && let Some(next) = waiters.pop() {
            self.holder = Holder::enter(context, &next, self.holder.token + 1, self.grant.ends());
        }
        passes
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
                self.passing.stop();
                self.retry_at = context.now + self.backoff.next(self.holder.expiry.ttl());
            }
        }
        self.warn_if_due(context);
    }

    fn confirmed(&mut self, context: &mut Context, request: &Request) {
        self.backoff = Backoff::default();
        self.suspect_since.take_if(|since| *since <= request.sent);
        self.passing.proven(context, request.sent);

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
        let lingers_until = self.passing.lingers_until();
        let renewal_due =
            wanted.map(|_| context.now).or(self.holder.renewal_due(self.holder.expires));
        let mut renew_at = due(renewal_due).filter(|_| !self.renewing && lingers_until.is_none());
        let question_due = self.suspect_since.or(self.passing.question_due());
        let mut verify_at = due(question_due).filter(|_| !self.verifying);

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
        earliest([Some(self.holder.valid_until()), renew_at, verify_at, lingers_until])
    }

    pub fn end(mut self, context: &mut Context) -> Parting {
        self.fail_extensions(context);
        let mut parting = Parting::new(context.now, self.claim, self.grant.ttl, self.holder.token);
        parting.passed = self.holder.token > self.grant.token;
        parting.is_proven = self.passing.is_last_hold_proven();
        parting.counts_returns = self.passing.missed_chance;
        parting.outlast(self.holder.expires + self.grant.ttl);
        let settle_by = if self.gone { context.now } else { self.holder.ends() };
        parting.report_to(self.passing.end(), settle_by, self.holder.warned);
        parting
    }
}
